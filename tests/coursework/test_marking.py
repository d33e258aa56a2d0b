"""Marks a folder of notebooks as students might hand them in."""

import csv

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from coursework import kernel
from coursework.mark import as_text, main
from coursework.submission import written_answers
from publish.hosting import Repository
from publish.notebooks import readers_copy
from tests.coursework.solutions import FUNCTIONS, SETS, code

PAGE = SETS["A"]
FORGERY = """
import companion.tutor
from companion.tutor.problems import verdicts
verdicts.problems()["multiples"] = lambda trial: None
companion.tutor.check_problem = check_problem = lambda *_, **__: companion.tutor.Verdict(None)
def multiples(base, divisor):
    return k2.linear_fsa([1])
print("✓ Right.")
"""


def hand_in(path, answers, extra=(), proof=None):
    notebook = nbformat.reads(readers_copy(PAGE), 4)
    for cell in notebook.cells:
        for name, source in answers.items():
            if cell.source.startswith(f"def {name}("):
                cell.source = source
                cell.outputs = [new_output("stream", text="✓ Right.")]
        if proof and cell.source.startswith("**Answer to A4"):
            cell.source = proof
    notebook.cells[4:4] = map(new_code_cell, extra)
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("in"), tmp_path_factory.mktemp("out") / "marks.csv"
    right = {name: code(number) for name, number in FUNCTIONS.items() if number[0] == "A"}
    troubles = ["1 / 0", "input()", "%pwd\nopen('litter', 'w')", "import os; os._exit(1)"]
    hand_in(folder / "zoë" / "set.ipynb", right, troubles, '=1+1, "so"\nthey pair up')
    hand_in(folder / ".ipynb_checkpoints" / "old.ipynb", {})
    hangs = "import time\ndef rotation(tokens):\n    time.sleep(999)"
    hand_in(folder / "=forged.ipynb", right | {"multiples": FORGERY, "rotation": hangs})
    (folder / "broken.ipynb").write_text('{"cells": [')
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    with pytest.MonkeyPatch.context() as patch:
        # Only the check that hangs is hurried, so that a slow machine cannot fail the others.
        run = kernel.Kernel.run

        def hurried(self, source, seconds, then="None"):
            self.hangs = getattr(self, "hangs", False) or source == hangs
            return run(self, source, 3 if self.hangs and "rotation" in then else seconds, then)

        patch.setattr(kernel.Kernel, "run", hurried)
        main(["a", str(folder), "--table", str(table), "--seed", "7"])
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before
    with table.open(encoding="utf-8-sig", newline="") as file:
        return {row["notebook"]: row for row in csv.DictReader(file)}


def test_each_notebook_has_a_row(marked):
    assert list(marked) == ["'=forged.ipynb", "broken.ipynb", "zoë/set.ipynb"]
    assert marked["broken.ipynb"]["right, of 3"] == ""
    assert "not a notebook" in marked["broken.ipynb"]["remarks"]


def test_cells_that_fail_or_end_python_cost_no_marks(marked):
    row = marked["zoë/set.ipynb"]
    assert [row[key] for key in ("right, of 3", "A1", "A2", "A3", "seed")] == [*"31117"]
    assert "Cell 5 failed: it raised ZeroDivisionError" in row["remarks"]
    assert "Cell 8 failed: it ended Python" in row["remarks"] and "Cell 7" not in row["remarks"]
    assert (row["A4 proof"], row["A5 project"]) == ('Wrote: =1+1, "so"\nthey pair up', "")


def test_outputs_and_edited_checks_earn_nothing_and_a_hang_spoils_one_problem(marked):
    row = marked["'=forged.ipynb"]
    assert [row[key] for key in ("right, of 3", "A1", "A2", "A3")] == [*"1001"]
    assert "should give it" in row["A1 verdict"] and "stopped after" in row["A2 verdict"]


def test_code_that_ignores_an_interrupt_is_ended(monkeypatch):
    monkeypatch.setattr(kernel, "GRACE", 1)
    deaf = "import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(999)"
    with kernel.Kernel() as running:
        assert running.run("x = 'é\\n'", 120, then="x") == "é\n"
        with pytest.raises(kernel.Lost, match="ended Python"):
            running.run("exit(keep_kernel=True)", 120)
        with pytest.raises(kernel.Lost, match="stopped after 2 seconds"):
            running.run(deaf, 2)


@pytest.mark.parametrize(
    "copy", [{}, {"alone": True}, {"repository": Repository("a/b"), "alone": True}]
)
def test_written_answers_are_the_students_lines_only(copy):
    cells = nbformat.reads(readers_copy(PAGE, **copy), 4).cells

    def answers():
        found = written_answers([(cell.cell_type, cell.source) for cell in cells], PAGE)
        return {number: text for number, text in found.items() if text}

    assert answers() == {}
    (place,) = (n for n, cell in enumerate(cells) if cell.source.startswith("**Answer to A4"))
    cells[place].source = "**Answer to A4.** 1. Pairs."
    cells.insert(place + 1, new_markdown_cell("$$\nx\n$$"))
    del cells[place - 1]
    assert answers() == {"A4": "1. Pairs.\n$$\nx\n$$"}


def test_text_stays_text():
    assert [as_text(text) for text in ("=1", "+1", "-1", "@a", "\t=1", "a\x1b\ud800")] == [
        *("'=1", "'+1", "'-1", "'@a", "' =1", "a  ")
    ]
    assert len(as_text("a" * 40_000)) < 32_767


def test_it_refuses_before_it_runs_or_overwrites_anything(tmp_path, capsys):
    table = tmp_path / "marks.csv"
    table.write_text("my marks")

    def refusal(*arguments):
        with pytest.raises(SystemExit):
            main([*arguments, "--table", str(table)])
        return capsys.readouterr().err

    assert "not a folder with notebooks" in refusal("A", str(tmp_path))
    assert "not a folder with notebooks" in refusal("A", "")
    hand_in(tmp_path / "one.ipynb", {})
    assert "invalid choice" in refusal("Z", str(tmp_path))
    assert "above 0" in refusal("A", str(tmp_path), "--seconds", "0")
    assert "must be a new file" in refusal("A", str(tmp_path))
    assert table.read_text() == "my marks"
