"""A Sphinx extension that gives each notebook the outputs of a run of today's code."""

from pathlib import Path
from typing import Any

import nbformat
from sphinx.application import Sphinx

from publish.garbage import collect_garbage_seldom
from publish.runs import CORES, executed, notebooks

_texts: dict[Path, str] = {}


def _run(app: Sphinx) -> None:
    _texts.update({source: nbformat.writes(run) for source, run in executed(notebooks()).items()})


def _outdated(app: Sphinx, env: Any, *_: object) -> list[str]:
    """Sphinx goes by a notebook's own file, which says nothing of the code under it."""
    before, env.run_texts = getattr(env, "run_texts", {}), dict(_texts)
    return [env.path2doc(str(path)) for path in _texts if before.get(path) != _texts[path]]


def _read(app: Sphinx, docname: str, source: list[str]) -> None:
    source[0] = _texts.get(Path(app.env.doc2path(docname)).resolve(), source[0])


def _write_side_by_side(app: Sphinx, env: Any) -> None:
    """Jupyter Book has no option for it. Reading stays serial, as one extension needs."""
    app.parallel = CORES + 1  # Sphinx counts its main process, which mostly waits.


def setup(app: Sphinx) -> dict[str, Any]:
    collect_garbage_seldom()
    app.connect("builder-inited", _run)
    app.connect("env-get-outdated", _outdated)
    app.connect("env-updated", _write_side_by_side)
    app.connect("source-read", _read, priority=100)
    return {"parallel_read_safe": True}
