"""Runs chapters side by side, and keeps each one's outputs while they still hold.

They hold until its code cells change, or any file that it imported, or the data beside those.
Usage: python -m publish.runs [NOTEBOOK...]
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

from publish.kernel_forks import ForkedKernel
from publish.pages import ROOT, pages

FOLDER = ROOT / "_build" / "runs"
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_ENVIRONMENT = {
    "COMPANION_STRICT_BOOK": "1",  # So that book_says raises where it would only remark.
    "COMPANION_COMPILE_AT_ONCE": "1",
    "OMP_NUM_THREADS": "1",  # The chapters fill the cores between them.
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
}
# The file of each module of the package, and of the top of every other. Each has its own line,
# since nbclient's time grows as the square of a line's length.
_LIST_IMPORTS = """
import json, sys
print(json.dumps([
    vars(module).get("__file__") for name, module in [*sys.modules.items()]
    if ("." not in name or name.startswith("companion.")) and hasattr(module, "__dict__")
], indent=0))
"""


def notebooks() -> list[Path]:
    return [page.source for page in pages() if page.source.suffix == ".ipynb"]


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def _data_in(folder: Path) -> Iterable[bytes]:
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.suffix != ".py":
            yield from (path.name.encode(), path.read_bytes())
        elif path.is_dir() and path.name != "__pycache__" and not (path / "__init__.py").exists():
            yield from _data_in(path)


@functools.cache
def _state_of(name: str) -> str:
    """Ours are known by their content, and a library by when it was installed."""
    path = Path(name)
    if not path.is_file():
        return "missing"
    if not path.is_relative_to(ROOT / "companion"):
        return f"{path.stat().st_size} {path.stat().st_mtime_ns}"
    return _digest([path.read_bytes(), *(_data_in(path.parent) if path.stem == "__init__" else ())])


def _code_cells(notebook: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _key(notebook: nbformat.NotebookNode) -> str:
    here = Path(__file__)
    texts = [sys.executable, sys.version, str(ROOT), *(c.source for c in _code_cells(notebook))]
    runner = here.read_bytes(), here.with_name("kernel_forks.py").read_bytes()
    return _digest([*runner, *(text.encode() for text in texts)])


def _record_of(source: Path) -> Path:
    return FOLDER / f"{source.parent.name}-{source.stem}.json"


def _last_run(source: Path) -> dict[str, Any]:
    try:
        return json.loads(_record_of(source).read_bytes())
    except (OSError, ValueError):
        return {}


def with_outputs(source: Path) -> nbformat.NotebookNode | None:
    """The notebook as it is now, with the outputs of its last run; or None if those are stale."""
    notebook, run = nbformat.read(source, as_version=4), _last_run(source)
    if run.get("key") != _key(notebook):
        return None
    if any(_state_of(name) != state for name, state in run["imported"].items()):
        return None
    for cell, (count, outputs) in zip(_code_cells(notebook), run["cells"], strict=True):
        cell.execution_count, cell.outputs = count, nbformat.from_dict(outputs)
    return notebook


def _run(source: Path) -> bool:
    notebook, start = nbformat.read(source, as_version=4), time.monotonic()
    key, listing = _key(notebook), nbformat.v4.new_code_cell(_LIST_IMPORTS)
    notebook.cells.append(listing)
    try:
        NotebookClient(
            notebook,
            kernel_name="python3",
            kernel_manager_class=ForkedKernel,
            shutdown_kernel="immediate",
            timeout=900,
            record_timing=False,
            coalesce_streams=True,
            resources={"metadata": {"path": str(source.parent)}},
        ).execute()
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        print(f"{os.path.relpath(source)} failed.\n{error}", file=sys.stderr, flush=True)
        return False
    files = filter(None, json.loads(listing.outputs[0].text))
    run = {
        "key": key,
        "imported": {name: _state_of(name) for name in files},
        "cells": [(cell.execution_count, cell.outputs) for cell in _code_cells(notebook)[:-1]],
        "seconds": (seconds := time.monotonic() - start),
    }
    _record_of(source).write_text(json.dumps(run), "utf-8")
    print(f"{os.path.relpath(source)} ran in {seconds:.0f} s", flush=True)
    return True


def _expected_seconds(source: Path) -> float:
    """With no run to go by, a chapter that trains a model is taken to be long."""
    return _last_run(source).get("seconds", 100 * ("torch.optim" in source.read_text("utf-8")))


def _run_all(sources: Sequence[Path]) -> bool:
    os.environ.update(_ENVIRONMENT)
    FOLDER.mkdir(parents=True, exist_ok=True)
    for path in (ROOT / "companion").rglob("*.py"):
        _state_of(str(path))  # Before any run, so that an edit during one outdates it.
    stale = [source for source in sources if with_outputs(source) is None]
    with ThreadPoolExecutor(CORES) as pool:
        return all([*pool.map(_run, sorted(stale, key=_expected_seconds, reverse=True))])


def executed(sources: Sequence[Path]) -> dict[Path, nbformat.NotebookNode]:
    """Each notebook with today's outputs. Those that need it are run, in a process of their own."""
    _state_of.cache_clear()
    found = {source: with_outputs(source) for source in sources}
    if stale := [source for source in sources if found[source] is None]:
        command = [sys.executable, "-m", "publish.runs", *(str(s.resolve()) for s in stale)]
        subprocess.run(command, cwd=ROOT)
        _state_of.cache_clear()
        found |= {source: with_outputs(source) for source in stale}
    if failed := [os.path.relpath(source) for source in sources if found[source] is None]:
        raise SystemExit(f"These failed, or were outdated while they ran: {', '.join(failed)}")
    return {source: notebook for source, notebook in found.items() if notebook is not None}


if __name__ == "__main__":
    sys.exit(not _run_all([Path(name) for name in sys.argv[1:]] or notebooks()))
