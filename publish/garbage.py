"""One setting for the long processes that build and test the book."""

import gc


def collect_garbage_seldom() -> None:
    """By default, much of their time goes on scanning all the objects that torch holds."""
    gc.set_threshold(100_000)
