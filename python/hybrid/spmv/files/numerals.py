"""What the two text formats share: the Fortran's account of what it read, and why a number was refused."""

import re
from typing import NamedTuple

from hybrid.operands import HostArray
from hybrid.spmv.files.source import quoted


class Progress(NamedTuple):
    """The Fortran's `scan_progress`."""

    size: int
    lines: int
    items: int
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


def why_not_a_number(word: bytes) -> str:
    if re.fullmatch(rb"[-+]?\d*,\d+([a-zA-Z][-+]?\d+)?", word):
        return f"{quoted(word)} has a decimal comma. Write a point instead, and no separators of thousands."
    if b"," in word or b";" in word:
        return (
            f"{quoted(word)} is not a number. Write a decimal point, not a comma, and blanks between numbers."
        )
    if set(word) == set(b"*"):
        return f"{quoted(word)} is a number that did not fit its format. Write the file with wider fields."
    if re.fullmatch(rb"[-+]?(\d++\.?\d*+|\.\d++)([DEQdeq][+ ]?\d++|\+\d{3,}+)|[-+]?\d{309,}+\.?\d*+", word):
        return f"{quoted(word)} overflows float64. Scale the matrix."
    return f"{quoted(word)} is not a number."


def why_out_of_range(axis: str, index: int, bound: int) -> str:
    advice = "Indices count from 1, not from 0." if index == 0 else "Check it against the header."
    return f"{axis} index {index} is out of range: the matrix has {axis}s 1 to {bound}. {advice}"
