"""The package as it is installed, and the rules that its layout keeps."""

import ast
import graphlib
import os
import shutil
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from publish.wheel import build_wheel
from tests.own_process import printed_by

ROOT = Path(__file__).resolve().parent.parent
LAYERS = [
    "files",
    "kernels",
    "fst",
    "dense",
    "lm",
    "reference",
    "ctc",
    "losses",
    "transducer",
    "rnn",
    "data",
    "speech",
    "viz",
    "tutor",
]
ROOMS = {
    "kernels": ["runtime", "graphs", "frames", "words"],
    "fst": ["devices", "core", "scores", "ops", "formats", "fsa", "build", "query"],
    "ctc": ["topology", "tokens", "loss", "alignment", "decoding"],
}
SOURCES = sorted((ROOT / "companion").rglob("*.py"))


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


@cache
def import_graph():
    files = {module_name(path): path for path in SOURCES}
    imports = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imports[name] |= {alias.name for alias in node.names} & files.keys()
            elif isinstance(node, ast.ImportFrom) and node.module in files:
                targets = (f"{node.module}.{alias.name}" for alias in node.names)
                imports[name] |= {target if target in files else node.module for target in targets}
    return imports


def test_there_are_no_import_circles():
    imports = import_graph()
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_each_folder_imports_only_from_those_before_it():
    def layer(name):
        return next((LAYERS.index(part) for part in name.split(".")[1:2] if part in LAYERS), None)

    for name, imported in import_graph().items():
        used = {layer(other) for other in imported} - {None, layer(name)}
        if layer(name) is not None:
            assert max(used, default=-1) < layer(name), name
        if name.startswith("companion.rnn"):
            assert not used, name


@pytest.mark.parametrize("folder", ROOMS)
def test_each_room_imports_only_from_those_before_it(folder):
    def layer(name):
        is_inside = name.startswith(f"companion.{folder}.")
        return ROOMS[folder].index(name.split(".")[2]) if is_inside else -1

    for name, imported in import_graph().items():
        assert layer(name) < 0 or max(map(layer, imported), default=-1) <= layer(name), name


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_names(tree):
    """Those that a file defines, and those that it takes from something other than itself."""
    defined, used = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined.add(node.name)
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            defined.add(node.target.id)
        elif isinstance(node, ast.Attribute):
            own = isinstance(node.value, ast.Name) and node.value.id in ("self", "cls")
            if not own or isinstance(node.ctx, ast.Store):
                (defined if own else used).add(node.attr)
        elif isinstance(node, ast.ImportFrom):
            used |= {alias.name for alias in node.names}
    return set(filter(is_private, defined)), set(filter(is_private, used))


def test_no_file_reaches_into_the_private_names_of_another():
    assert private_names(ast.parse("self._own = graph._layout")) == ({"_own"}, {"_layout"})
    names = {path: private_names(ast.parse(path.read_text(encoding="utf-8"))) for path in SOURCES}
    ours = set().union(*(defined for defined, _ in names.values()))
    reached = {module_name(path): used & ours - own for path, (own, used) in names.items()}
    assert {name: found for name, found in reached.items() if found} == {}


def test_file_names_follow_one_rule():
    assert [path for path in SOURCES if is_private(path.stem)] == []


def test_a_name_stands_for_one_file_or_class():
    # The files of reference and viz are named after what they show, and both Spans are public.
    own = [path for path in SOURCES if not {"reference", "viz"} & {*path.relative_to(ROOT).parts}]
    files = Counter(path.stem for path in own if path.stem != "__init__")
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in SOURCES)
    classes = Counter(
        node.name
        for tree in trees
        for node in tree.body
        if isinstance(node, ast.ClassDef) and not is_private(node.name)
    )
    assert [name for name, count in (files + classes).items() if count > 1] == ["Span"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder into which the package was installed from a wheel, without its dependencies."""
    wheel, site = build_wheel(tmp_path_factory.mktemp("wheel")), tmp_path_factory.mktemp("site")
    options = ["--no-deps", "--no-index", "--no-compile", "--target", site]
    pip = [sys.executable, "-m", "pip", "install", *options, wheel]
    subprocess.run(pip, check=True, capture_output=True)
    return site


def test_the_wheel_draws_and_has_its_data_with_no_extra(installed):
    code = """
import sys
for name in ["IPython", "sklearn", "transformers", "av", "soxr", "triton", "sphinx"]:
    sys.modules[name] = None
import companion as k2
from companion import ctc, data, lm, rnn, speech, tutor, viz
print(k2.__file__, "<svg" in k2.ctc_topo(2)._repr_svg_(), data.clip("cards-002").log_probs.ndim)
"""
    env = os.environ | {"PYTHONPATH": str(installed), "PATH": ""}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=installed.parent, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    location, drawn, dimensions = done.stdout.split()
    assert Path(location).is_relative_to(installed) and (drawn, dimensions) == ("True", "2")

    def files(root):
        found = (path for path in (root / "companion").rglob("*") if path.is_file())
        return {path.relative_to(root) for path in found if "__pycache__" not in path.parts}

    assert files(installed) == files(ROOT)


KERNEL_CALL = """
import os, tempfile
tempfile.tempdir = None
import companion as k2
from companion.kernels.graphs.walks import _group
assert k2.__file__.startswith(os.getcwd())
assert k2.arc_sort(k2.linear_fsa([1])).num_arcs == 2
print(len(_group.stats.cache_hits), len(_group.stats.cache_misses))
"""


def compiles(site, **env):
    """Whether a new process has to compile a kernel, and does not load it."""
    counts = printed_by(KERNEL_CALL, site, NUMBA_CACHE_DIR=None, PATH="", **env)
    return {"1 0": False, "0 1": True}[counts.strip()]


def test_kernels_are_cached_when_neither_the_install_nor_the_home_is_writable(installed, tmp_path):
    # A file in a folder's place stops every user, where permissions would not stop root.
    site, blocked = shutil.copytree(installed, tmp_path / "site"), tmp_path / "file"
    shutil.rmtree(site / "companion/kernels/graphs/__pycache__", ignore_errors=True)
    for path in (site / "companion/kernels/graphs/__pycache__", blocked):
        path.touch()
    env = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked), "TMPDIR": str(tmp_path)}
    assert compiles(site, **env)
    assert not compiles(site, **env)
    assert list(tmp_path.glob("companion-kernels-*/**/*.code"))


def test_a_damaged_or_outdated_cache_is_compiled_again(installed, tmp_path):
    site = shutil.copytree(installed, tmp_path / "site")
    kernels = site / "companion/kernels"
    compiles(site)
    for path in kernels.rglob("*.code"):
        os.truncate(path, 100)
    assert compiles(site)
    for edited, is_imported in [("runtime/wide.py", False), ("runtime/jit.py", True)]:
        with open(kernels / edited, "a") as source:
            source.write("# upgraded\n")
        assert compiles(site) == is_imported
    assert len(list(kernels.rglob("walks._group.*"))) == 1
