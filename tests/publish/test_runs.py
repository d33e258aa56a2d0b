"""A chapter runs again when its outputs could differ, and only then."""

import os
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from publish.outputs import VARIES, differences
from publish.pages import ROOT
from tests.own_process import printed_by

ASK = """
from pathlib import Path
from publish.runs import executed
for run in executed([Path("book/one.ipynb"), Path("book/two.ipynb")]).values():
    print("shows", run.cells[0].source, run.cells[1].outputs[0].text.strip())
"""
READ = "import pathlib; print(pathlib.Path(companion.__file__).with_name('data.txt').read_text())"


def write(path, prose, code):
    nbformat.write(new_notebook(cells=[new_markdown_cell(prose), new_code_cell(code)]), path)


@pytest.mark.skipif(os.name == "nt", reason="slow where kernels cannot be forked")
def test_only_what_is_stale_is_run(tmp_path):
    shutil.copytree(ROOT / "publish", tmp_path / "publish")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    forks = tmp_path / "publish/kernel_forks.py"
    forks.write_text(forks.read_text().replace("preload(_SLOW)", "preload(_SLOW[:3])"))
    # jsonschema spends seconds on this parser, in each of a dozen processes.
    (tmp_path / "publish/__init__.py").write_text(
        "import sys; sys.modules['rfc3987_syntax'] = None"
    )
    (package := tmp_path / "companion").mkdir(), (book := tmp_path / "book").mkdir()
    for name, text in [("__init__.py", ""), ("part.py", "X = 1"), ("data.txt", "old")]:
        (package / name).write_text(text)
    write(book / "one.ipynb", "first", "from companion.part import X; print(X)")
    write(book / "two.ipynb", "second", f"import companion; {READ}")

    def ask():
        env = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-c", ASK]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        lines = [line.split() for line in done.stdout.splitlines()]
        ran = sorted(words[0][5:8] for words in lines if words[1] == "ran")
        return ran, [" ".join(words[1:]) for words in lines if words[0] == "shows"] or done.stderr

    assert ask() == (["one", "two"], ["first 1", "second old"])
    write(book / "one.ipynb", "reworded", "from companion.part import X; print(X)")
    assert ask() == ([], ["reworded 1", "second old"])
    (package / "part.py").write_text("X = 2")
    assert ask() == (["one"], ["reworded 2", "second old"])
    (package / "data.txt").write_text("new")
    assert ask()[1] == ["reworded 2", "second new"]
    write(book / "two.ipynb", "second", "print(1 / 0)")
    ran, complaint = ask()
    assert ran == [] and "ZeroDivisionError" in complaint and "two.ipynb" in complaint


@pytest.mark.parametrize(("tags", "found"), [([], 1), ([VARIES], 0)])
def test_a_changed_output_is_found_unless_its_cell_says_that_it_varies(tags, found):
    def notebook(text):
        outputs = [new_output("stream", name="stdout", text=text)]
        return new_notebook(cells=[new_code_cell("x", outputs=outputs, metadata={"tags": tags})])

    assert [*differences(notebook("1\n"), notebook("1\n"))] == []
    assert len([*differences(notebook("1\n"), notebook("2\n"))]) == found


def test_a_chapter_imports_no_figures_or_checks_that_it_does_not_use():
    code = """
import sys
from companion import viz
from companion.tutor import check_answer
assert "attention" in dir(viz) and not hasattr(viz, "nothing")
assert viz.graphs.grid and check_answer("epsilons-count", 12, 1)
print(*(name.removeprefix("companion.") for name in sys.modules if name.startswith("companion.")))
"""
    imported = set(printed_by(code).split())
    assert {name for name in imported if name.endswith(("_checks", "_problems"))} == {
        "tutor.graph_checks"
    }
    assert "viz.graphs" in imported
    assert not imported & {"viz.attention", "viz.play", "rnn", "speech", "transducer"}
