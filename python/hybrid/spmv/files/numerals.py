"""What the two text formats share: the Fortran checks and respells their reals, and SciPy converts them.

SciPy's parser is fast and rounds correctly, but it stops without a word at the first character that it
does not know: 1.5D+02 is 1.5, and 1,5 is 1. So it sees only what the Fortran wrote.
"""

import io
import re
from typing import NamedTuple

import numpy as np
import scipy.io

from hybrid.operands import HostArray
from hybrid.spmv.files.source import Source, quoted


class Progress(NamedTuple):
    """The Fortran's `scan_progress`."""

    size: int
    lines: int
    items: int
    written: int
    bad_field: int


class LineNumbers:
    """The line on which each item of a file stands."""

    def __init__(self) -> None:
        self.count = 0
        self._blocks: list[tuple[int, HostArray]] = []

    def extend(self, first_line: int, offsets: HostArray) -> None:
        self._blocks.append((first_line, offsets.copy()))
        self.count += offsets.size

    def __getitem__(self, item: int) -> int:
        for first_line, offsets in self._blocks:
            if item < offsets.size:
                return first_line + int(offsets[item])
            item -= offsets.size
        raise IndexError(item)


def space_for_reals(text_size: int, count: int) -> HostArray:
    return np.empty(text_size + 16 * count, np.int8)


def convert_reals(
    respelled: HostArray, source: Source, lines: LineNumbers, items: int, each: int
) -> HostArray:
    """The values of the last `items` items in `lines`, which have `each` reals apiece."""
    if items * each == 0:
        return np.empty(0)
    header = b"%%%%MatrixMarket matrix array real general\n%d 1\n" % (items * each)
    values: HostArray = scipy.io.mmread(io.BytesIO(header + respelled.data))[:, 0]
    if np.isinf(values).any():
        words = respelled.tobytes().split()
        for k in np.flatnonzero(np.isinf(values)).tolist():
            if not words[k].lstrip(b"-").isalpha():
                line = lines[lines.count - items + k // each]
                raise source.error(f"{quoted(words[k])} is too large for float64. Scale the matrix.", line)
    return values


def why_not_a_number(word: bytes) -> str:
    if re.fullmatch(rb"[-+]?\d*,\d+([a-zA-Z][-+]?\d+)?", word):
        return f"{quoted(word)} has a decimal comma. Write a point instead, and no separators of thousands."
    if b"," in word or b";" in word:
        return (
            f"{quoted(word)} is not a number. Write a decimal point, not a comma, and blanks between numbers."
        )
    if set(word) == set(b"*"):
        return f"{quoted(word)} is a number that did not fit its format. Write the file with wider fields."
    return f"{quoted(word)} is not a number."


def why_out_of_range(axis: str, index: int, bound: int) -> str:
    advice = "Indices count from 1, not from 0." if index == 0 else "Check it against the header."
    return f"{axis} index {index} is out of range: the matrix has {axis}s 1 to {bound}. {advice}"
