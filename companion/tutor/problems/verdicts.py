"""Finds a problem's check, and gives its verdict."""

from collections.abc import Callable
from functools import cache
from typing import Any

from companion.tutor.answers import Verdict, checks_in
from companion.tutor.compare import Wrong
from companion.tutor.problems.trial import Trial

_TOPICS = "graph", "ctc", "piece", "rnn", "training", "speech", "speed", "toolbox", "loss"


@cache
def problems() -> dict[str, Callable[..., None]]:
    """A check has the name of the function that its problem asks for."""
    return checks_in(*(f"problems.{topic}_problems" for topic in _TOPICS))


def check_problem(name: str, function: Callable[..., Any], *, seed: int = 0) -> Verdict:
    """Tries your function for a problem set on random inputs, and says where it first goes wrong.

    The verdict's ``arguments`` are then those of the call that failed, so that you can repeat it.

    Args:
        name: The name that the problem gives the function.
        function: Yours.
        seed: Chooses the inputs. A right answer passes with any, and marking uses another.

    >>> verdict = check_problem("length_distribution", lambda probs: [1.0])
    >>> bool(verdict), len(verdict.arguments[0])
    (False, 1)
    """
    if name not in problems():
        raise ValueError(f"there is no problem {name!r}; its answer cell has the right name")
    if not callable(function):
        return Verdict(f"{name} must be a function. Pass it without calling it.")
    trial = Trial(name, function, seed)
    try:
        problems()[name](trial)
    except Wrong as wrong:
        return Verdict(str(wrong), trial.arguments)
    except (TypeError, ValueError, RuntimeError) as error:  # Such as a graph with endless paths.
        fault = f"trying what {name} returned raised {type(error).__name__}: {error}"
        return Verdict(fault, trial.arguments)
    return Verdict(None)
