"""Finds an exercise's check, and gives its verdict."""

import importlib
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from companion.tutor.compare import Wrong

# The first words of the labels that each module checks. A chapter imports only its own module, so
# that an edit to another does not rerun it.
_FIRST_WORDS = {
    "attention_checks": "attention",
    "ctc_checks": "by three gradients fast",
    "graph_checks": "function set weights compose intersect invert epsilons",
    "language_checks": "language",
    "loss_checks": "hmm asg rnnt mmi mwer",
    "pattern_checks": "patterns",
    "piece_checks": "pieces",
    "rnn_checks": "dynamic unrolled parallel",
    "score_checks": "scores",
    "speech_checks": "align decode search lattices",
    "toolbox_checks": "edit smaller",
    "training_checks": "recogniser change",
    "transducer_checks": "transducers",
}


def checks_in(*modules: str) -> dict[str, Callable[..., None]]:
    """A check is a public function of one of these modules of ``tutor``."""
    return {
        name: function
        for module in (importlib.import_module(f"companion.tutor.{own}") for own in modules)
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    }


def check_of(exercise: str) -> Callable[..., None]:
    """Each is named after its exercise's label."""
    first = str(exercise).partition("-")[0]
    modules = (module for module, words in _FIRST_WORDS.items() if first in words.split())
    for name, check in checks_in(*modules).items():
        if name.replace("_", "-") == exercise:
            return check
    raise ValueError(f"there is no exercise {exercise!r}; its answer cell has the right label")


@dataclass(frozen=True)
class Verdict:
    """What :func:`check_answer` found. It is true if the answer is right.

    Attributes:
        problem: What is wrong, or None.
        arguments: From :func:`check_problem`, those of the call that went wrong.
    """

    problem: str | None
    arguments: tuple[Any, ...] = field(default=(), compare=False)

    def __bool__(self) -> bool:
        return self.problem is None

    def __repr__(self) -> str:
        return "✓ Right." if self else textwrap.fill(f"✗ Not yet: {self.problem}", 78)


def _is_unanswered(answer: Any) -> bool:
    return answer is ... or (isinstance(answer, list | tuple) and any(map(_is_unanswered, answer)))


def check_answer(exercise: str, *answers: Any) -> Verdict:
    """Checks your answer to an exercise, and says what is wrong with it.

    Each exercise's answer cell ends with the call. A number may be a fraction, or rounded to two
    figures (three, from 1 up). A function or a graph is tried on several inputs.

    Args:
        exercise: The exercise's label.
        answers: Your values, graphs or functions, in the order that the answer cell has them.

    >>> check_answer("epsilons-count", 12, 1)
    ✓ Right.
    >>> check_answer("epsilons-count", ..., 1)
    ✗ Not yet: without_filter is still to be filled in.
    """
    check = check_of(exercise)
    names = list(inspect.signature(check).parameters)
    if len(answers) != len(names):
        raise TypeError(f"{exercise} takes ({', '.join(names)}), but was given {len(answers)}")
    for name, answer in zip(names, answers, strict=True):
        if _is_unanswered(answer):
            return Verdict(f"{name} is still to be filled in.")
    try:
        check(*answers)
    except Wrong as wrong:
        return Verdict(str(wrong))
    except (TypeError, ValueError) as error:  # Such as a graph whose total diverges.
        return Verdict(f"trying your answer raised {type(error).__name__}: {error}")
    return Verdict(None)
