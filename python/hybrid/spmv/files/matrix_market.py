"""Matrix Market files, in coordinate and array form.

SciPy's parser stops without a word at a character that it does not know, so that 1.5D+02 is 1.5 and 1,5
is 1. Checking the text for it costs as much as parsing it, so the Fortran does both at once.
"""

import functools
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from hybrid._native.matrix_files import read_entries
from hybrid.operands import HostArray
from hybrid.spmv.files import numerals
from hybrid.spmv.files.entries import Entries, Header
from hybrid.spmv.files.source import quoted
from hybrid.spmv.files.symmetry import Symmetry
from hybrid.spmv.files.text import Text
from hybrid.spmv.files.threads import thread_count

# Some collections write the banner with one percent sign.
_BANNER = re.compile(rb"%++[ \t]*+MatrixMarket", re.IGNORECASE)
HEADER = re.compile(rb"\s*+(?:%.*+\s*+)*?" + _BANNER.pattern, re.IGNORECASE)

_INDICES = {"coordinate": 2, "array": 0}
_VALUES = {"real": 1, "double": 1, "integer": 1, "unsigned-integer": 1, "complex": 2, "pattern": 0}
_BANNER_WORDS = (["matrix"], list(_INDICES), list(_VALUES), [symmetry.value for symmetry in Symmetry])


@dataclass(frozen=True)
class _Layout:
    """The count of each kind of field on an entry's line."""

    indices: int
    values: int

    @property
    def names(self) -> list[str]:
        values = [[], ["value"], ["real part", "imaginary part"]][self.values]
        return ["row", "column"][: self.indices] + values


def read(text: Text) -> Entries:
    layout, symmetry = _read_banner(text)
    header = _read_sizes(text, layout, symmetry)
    # An array may list both triangles, which only the count of its values shows.
    most = header.count if layout.indices else header.shape[0] * header.shape[1]
    at, values, lines = _read_body(text, layout, header, most)
    if lines.count < header.count:
        raise text.error(
            f"the file ends after {lines.count:,} of its {header.count:,} entries. "
            "It is cut short, or the count in its header is wrong."
        )
    if lines.count not in (header.count, most):
        raise text.source.error(
            f"the file has more than the {header.count:,} entries that its header declares. "
            "Correct the header, or remove what does not belong.",
            lines[header.count],
        )
    values = values.ravel().view(header.value_dtype) if layout.values else np.ones(most)
    if layout.indices:
        return Entries(header, at[0], at[1], values, lines.__getitem__)
    return _array_entries(header, values, lines.__getitem__)


def _read_banner(text: Text) -> tuple[_Layout, Symmetry]:
    while not (banner := _BANNER.match(text.next_line() or b"")):
        pass
    words = banner.string[banner.end() :].decode(errors="replace").lower().split()
    if len(words) < len(_BANNER_WORDS):
        raise text.error(
            "the banner needs four words, as in '%%MatrixMarket matrix coordinate real general'."
        )
    for word, known in zip(words, _BANNER_WORDS, strict=False):
        if word not in known:
            raise text.error(f"the banner has {quoted(word)} where it needs one of: {', '.join(known)}.")
    layout = _Layout(_INDICES[words[1]], _VALUES[words[2]])
    if not layout.names:
        raise text.error("an array has values, so it cannot be a pattern. Correct the banner.")
    return layout, Symmetry(words[3])


def _read_sizes(text: Text, layout: _Layout, symmetry: Symmetry) -> Header:
    while (line := text.next_line()) and line.startswith(b"%"):
        pass
    if line is None:
        raise text.error("the file ends before the line with its sizes. It is cut short.")
    words = line.partition(b"%")[0].split()
    if len(words) != (3 if layout.indices else 2) or not all(re.fullmatch(rb"\+?\d{1,99}", w) for w in words):
        needed = "rows, columns and entries" if layout.indices else "rows and columns"
        raise text.error(f"{quoted(line)} is not the counts of {needed}, as whole numbers between blanks.")
    rows, columns, *count = map(int, words)
    if not count:
        side = rows - _first_row(symmetry)
        count = [rows * columns if symmetry is Symmetry.GENERAL else side * (side + 1) // 2]
    return Header(text.source, text.line, (rows, columns), count[0], layout.values, symmetry)


def _read_body(
    text: Text, layout: _Layout, header: Header, most: int
) -> tuple[HostArray, HostArray, numerals.LineNumbers]:
    """Read to the end of the file, or until there are more than `most` entries."""
    lines = numerals.LineNumbers()
    indices, values = np.empty((layout.indices, most), header.index_dtype), np.empty((most, layout.values))
    threads = thread_count()
    scan = functools.partial(_scan, layout, header.shape)
    with ThreadPoolExecutor(threads) as pool:
        while text.block():
            scans = pool.map(scan, text.block_in_parts(2 * threads))
            text.read_ahead()
            for done, at, reals, line in scans:
                first = lines.count
                lines.extend(text.line + 1, line)
                text.advance(done.size, done.lines)
                if lines.count > most:
                    return indices, values, lines
                if done.bad_field:
                    cause = _fault(text.coming_line(), done.bad_field, layout, header)
                    raise text.source.error(cause, text.line + 1)
                indices[:, first : lines.count], values[first : lines.count] = at.T, reals
    return indices, values[: lines.count], lines


def _scan(
    layout: _Layout, shape: tuple[int, int], part: memoryview
) -> tuple[numerals.Progress, HostArray, HostArray, HostArray]:
    # A field takes two bytes at least.
    room = len(part) // (2 * len(layout.names)) + 1
    at, reals = np.empty((room, layout.indices), np.int64), np.empty((room, layout.values))
    line = np.empty(room, np.int32)
    progress = read_entries(
        len(part), np.frombuffer(part, np.int8), layout.indices, layout.values, shape,
        room, at.ravel(), reals.ravel(), line,
    )  # fmt: skip
    done = numerals.Progress(*progress.tolist())
    return done, at[: done.items], reals[: done.items], line[: done.items]


def _fault(line: bytes, field: int, layout: _Layout, header: Header) -> str:
    words = re.findall(rb"[^ \t]+", line.partition(b"%")[0])
    if field <= min(len(words), len(layout.names)):
        word, name = words[field - 1], layout.names[field - 1]
        if field > layout.indices or re.search(rb"[,;]", word):
            return numerals.why_not_a_number(word)
        if re.fullmatch(rb"[-+]?\d{1,99}", word):
            return numerals.why_out_of_range(name, int(word), header.shape[field - 1])
        return f"{quoted(word)} is not a {name} index. Write a whole number, with digits alone."
    return (
        f"{quoted(line.strip())} has {len(words)} field{'s' * (len(words) != 1)}, but the banner asks for "
        f"{len(layout.names)} on each line: {', '.join(layout.names)}. "
        + ("Correct the line or the banner." if len(words) > len(layout.names) else "Is the file cut short?")
    )


def _first_row(symmetry: Symmetry) -> int:
    """Where each column of a triangle starts, counted from the diagonal."""
    return int(symmetry is Symmetry.SKEW)


def _array_entries(header: Header, values: HostArray, line_of: Callable[[int], int]) -> Entries:
    """Place values that run down each column in turn: the whole column, or its part in the lower triangle."""
    height, width = header.shape
    is_whole = values.size == height * width
    # With both triangles listed, a zero can disagree with its mirror image.
    keep_zeros = is_whole and header.symmetry is not Symmetry.GENERAL
    kept = np.arange(values.size) if keep_zeros else np.flatnonzero(values)
    # Placing them takes 64-bit indices, which the header's estimate does not allow for.
    header.source.require_memory(kept.size * (72 + 4 * values.itemsize), "placing its values", header.line)
    if is_whole:
        columns, rows = np.divmod(kept, max(height, 1))
    else:
        ends = np.cumsum(height - _first_row(header.symmetry) - np.arange(width))
        columns = np.searchsorted(ends, kept, side="right")
        rows = height - (ends[columns] - kept)
    return Entries(header, rows, columns, values[kept], lambda entry: line_of(kept[entry]))
