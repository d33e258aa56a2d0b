"""Strings of handwritten digits, to be read from left to right, one column of pixels a frame.

The images are the "Optical Recognition of Handwritten Digits" data of E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, 1998), as scikit-learn ships them. This package holds no copy.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch

from companion.checks import integer_array, one_of, whole_number

_SIDE = 8
_FULL_INK = 16
_MAX_DIGITS = 6
_MAX_GAP = 2
_HELD_OUT_EVERY = 5


@dataclass(frozen=True, eq=False)
class DigitStrings:
    """A padded batch of strings. Class 0 is the blank, so the digit d is the token d + 1.

    Attributes:
        frames: ``(N, T, 8)``, float32: columns of pixels, from 0 (paper) to 1 (ink). The padding
            is 0.
        lengths: Each string's number of columns.
        targets: ``(N, U)``: each string's tokens, padded with 0.
        target_lengths: Each string's number of digits.
    """

    frames: torch.Tensor
    lengths: torch.Tensor
    targets: torch.Tensor
    target_lengths: torch.Tensor

    @property
    def transcripts(self) -> list[list[int]]:
        """Each string's tokens, without the padding."""
        rows = zip(self.targets.tolist(), self.target_lengths.tolist(), strict=True)
        return [row[:length] for row, length in rows]

    def __repr__(self) -> str:
        return f"<DigitStrings: {len(self.frames)} strings, up to {self.frames.shape[1]} frames>"


@cache
def _images(split: str) -> tuple[np.ndarray, np.ndarray]:
    """A split's images, as (image, column, row), and the digit in each."""
    try:
        from sklearn.datasets import load_digits
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "the handwritten digits come with scikit-learn, which is part of the book extra. In a "
            'checkout, run: pip install ".[book]". Anywhere else: pip install scikit-learn',
            name=error.name,
        ) from error
    pixels, digits = load_digits(return_X_y=True)
    held_out = np.zeros(len(digits), bool)
    for digit in range(10):
        held_out[np.flatnonzero(digits == digit)[::_HELD_OUT_EVERY]] = True
    chosen = held_out if split == "test" else ~held_out
    columns = pixels[chosen].reshape(-1, _SIDE, _SIDE).transpose(0, 2, 1) / _FULL_INK
    return columns.astype(np.float32), digits[chosen]


def _source(split: str, seed: int) -> tuple[np.random.RandomState, np.ndarray, np.ndarray]:
    one_of(split, "split", ("train", "test"))
    # Unlike NumPy's newer generators, this one promises the same numbers in every version.
    return np.random.RandomState(whole_number(seed, "seed", 0, 2**32 - 1)), *_images(split)


def _batch(
    choices: Iterable[np.ndarray],
    images: np.ndarray,
    digits: np.ndarray,
    random: np.random.RandomState,
) -> DigitStrings:
    """Lays each list of image numbers out as a string, with random gaps."""
    strings, gaps = [], []
    for string in choices:
        strings.append(string)
        gaps += [0, *random.randint(_MAX_GAP + 1, size=len(string) - 1).tolist()]
    sizes, chosen = np.array([len(string) for string in strings]), np.concatenate(strings)
    used = np.arange(sizes.max()) < sizes[:, None]
    widths, targets = np.zeros((2, *used.shape), np.int64)
    widths[used], targets[used] = _SIDE + np.array(gaps), digits[chosen] + 1
    ends, rows = widths.cumsum(axis=1), used.nonzero()[0]
    frames = np.zeros((len(sizes), ends.max(), _SIDE), np.float32)
    frames[rows[:, None], ends[used][:, None] - _SIDE + np.arange(_SIDE)] = images[chosen]
    return DigitStrings(*map(torch.tensor, (frames, widths.sum(axis=1), targets, sizes)))


def digit_strings(count: int, split: str = "train", *, seed: int = 0) -> DigitStrings:
    """Random strings of one to six handwritten digits, with up to two empty columns between.

    The 1,797 images, 8 pixels square, are E. Alpaydin's and C. Kaynak's, from scikit-learn. Every
    fifth image of each digit is kept for the test split. No image is in both splits, though the
    same people wrote both.

    Args:
        count: How many strings.
        split: "train" or "test".
        seed: The same seed gives the same strings. No global generator is used.

    >>> from companion import data
    >>> batch = data.digit_strings(3)
    >>> batch.frames.shape, batch.lengths.tolist()
    (torch.Size([3, 53, 8]), [44, 53, 8])
    """
    count = whole_number(count, "count", 1)
    random, images, digits = _source(split, seed)
    sizes = random.randint(1, _MAX_DIGITS + 1, count)
    return _batch((random.randint(len(images), size=n) for n in sizes), images, digits, random)


def handwritten(transcripts: Iterable[Any], split: str = "train", *, seed: int = 0) -> DigitStrings:
    """The strings that you ask for, with a random image for each digit.

    Args:
        transcripts: Each string's tokens, at least one. The digit d is the token d + 1.
        split: "train" or "test", as for :func:`digit_strings`.
        seed: The same seed gives the same images. No global generator is used.

    >>> from companion import data
    >>> data.handwritten([[2, 3, 4], [10]]).transcripts
    [[2, 3, 4], [10]]
    """
    random, images, digits = _source(split, seed)
    strings = []
    for row, given in enumerate(transcripts):
        tokens = integer_array(given, f"transcripts[{row}]")
        if tokens.ndim != 1 or not len(tokens) or tokens.min() < 1 or tokens.max() > 10:
            raise ValueError(
                f"transcripts[{row}] is {tokens.tolist()}, but must be a list of one or more "
                "tokens in 1..10; the digit d is the token d + 1"
            )
        strings.append(tokens - 1)
    if not strings:
        raise ValueError("transcripts is empty, but must hold at least one")
    wanted, counts = np.concatenate(strings), np.bincount(digits)
    places = (counts.cumsum() - counts)[wanted] + random.randint(counts[wanted])
    chosen = digits.argsort(kind="stable")[places]
    return _batch(np.split(chosen, np.cumsum([*map(len, strings)])[:-1]), images, digits, random)
