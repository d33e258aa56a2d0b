"""Tables, plots and interactive figures."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from companion.viz.overview import pipeline, prerequisites
from companion.viz.text import source, table

if TYPE_CHECKING:
    from companion.viz import (
        attention,
        ctc,
        evaluation,
        graphs,
        losses,
        ngrams,
        pieces,
        play,
        rnn,
        scores,
        search,
        speech,
        speed,
        training,
        transducers,
    )

__all__ = [
    "attention",
    "ctc",
    "evaluation",
    "graphs",
    "losses",
    "ngrams",
    "pieces",
    "pipeline",
    "play",
    "prerequisites",
    "rnn",
    "scores",
    "search",
    "source",
    "speech",
    "speed",
    "table",
    "training",
    "transducers",
]


def __getattr__(name: str) -> ModuleType:
    """A submodule is imported at its first use, so an edit to it reruns only its own chapters."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return __all__
