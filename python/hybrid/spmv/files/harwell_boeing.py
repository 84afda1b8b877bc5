"""Assembled Harwell-Boeing and Rutherford-Boeing files: a header, then a matrix in compressed columns."""

import re

import numpy as np

from hybrid._native.matrix_files import read_cards
from hybrid.operands import HostArray
from hybrid.spmv.files import numerals
from hybrid.spmv.files.card_format import CardFormat, parse_format, split_formats
from hybrid.spmv.files.entries import Entries, Header
from hybrid.spmv.files.source import quoted
from hybrid.spmv.files.symmetry import Symmetry
from hybrid.spmv.files.text import Text

# The title is free text and may be blank. The counts of lines follow it, and then the type.
HEADER = re.compile(
    rb"(?P<title>(?:.*+\n){0,9}?)[ \t]*+\d++(?:[ \t]++\d++){2,4}[ \t]*+\n\s*+[a-z]{3}[ \t]++\d", re.IGNORECASE
)

_VALUES = {"r": 1, "i": 1, "c": 2, "p": 0, "q": 0}
_SYMMETRIES = {
    "u": Symmetry.GENERAL,
    "r": Symmetry.GENERAL,
    "s": Symmetry.SYMMETRIC,
    "z": Symmetry.SKEW,
    "h": Symmetry.HERMITIAN,
}


def read(text: Text) -> Entries:
    title = match["title"] if (match := HEADER.match(text.start())) else b""
    text.advance(len(title), title.count(b"\n"))
    _header_line(text)  # The counts of lines follow from the sizes and formats.
    header = _read_type(text)
    formats = _read_formats(text, 3 if header.reals_per_entry else 2)
    has_right_hand_sides = re.match(rb"\s*+[FMfm]", text.start())
    if has_right_hand_sides:
        _header_line(text)

    columns = _read_columns(text, formats[0], header)
    rows, lines = _read_section(text, formats[1], header.count, "row indices")
    if (outside := np.flatnonzero((rows < 1) | (rows > header.shape[0]))).size:
        cause = numerals.why_out_of_range("row", rows[outside[0]], header.shape[0])
        raise text.source.error(cause, lines[outside[0]])
    if header.reals_per_entry:
        values, lines = _read_section(text, formats[2], header.count * header.reals_per_entry, "values")
        values = values.view(header.value_dtype)
    else:
        values = np.ones(header.count)

    if has_right_hand_sides:
        while block := text.block():
            text.advance(len(block), bytes(block).count(b"\n"))
    elif extra := text.next_line():
        raise text.error(f"{quoted(extra)} follows the last entry. Correct the header, or remove the line.")
    return Entries(header, rows - 1, columns, values, lambda k: lines[k * max(header.reals_per_entry, 1)])


def _header_line(text: Text) -> bytes:
    line = text.next_line()
    if line is None:
        raise text.error("the file ends inside its header. It is cut short.")
    return line


def _read_type(text: Text) -> Header:
    line = _header_line(text)
    code, *sizes = line.decode(errors="replace").lower().split()
    if code[0] not in _VALUES or code[1] not in _SYMMETRIES or code[2] not in "ae":
        raise text.error(f"{quoted(code)} is not a matrix type such as RUA, RSA, CHA or PSA.")
    if code[2] == "e":
        raise text.error(f"type {code.upper()} is a list of finite elements. Assemble the matrix first.")
    if len(sizes) < 3 or not all(re.fullmatch(r"[0-9]{1,99}", size) for size in sizes[:3]):
        raise text.error(f"{quoted(line)} is not a type followed by the counts of rows, columns and entries.")
    rows, columns, count = map(int, sizes[:3])
    header = Header(text.source, text.line, (rows, columns), count, _VALUES[code[0]], _SYMMETRIES[code[1]])
    text.source.require_memory(40 * columns, f"a matrix of {columns:,} compressed columns", text.line)
    return header


def _read_formats(text: Text, count: int) -> list[CardFormat]:
    line = _header_line(text)
    formats = []
    for declared in split_formats(line.decode(errors="replace"))[:count]:
        if not (parsed := parse_format(declared)):
            raise text.error(
                f"{quoted(declared)} is not a format for numbers, such as (16I5) or (1P,4E20.12)."
            )
        formats.append(parsed)
    if len(formats) < count:
        raise text.error(
            f"{quoted(line)} lacks some of the {count} formats, such as (16I5), that are needed."
        )
    return formats


def _read_columns(text: Text, card: CardFormat, header: Header) -> HostArray:
    """The column of each entry."""
    pointers, lines = _read_section(text, card, header.shape[1] + 1, "column pointers")
    wrong = np.diff(pointers, prepend=1) < 0
    wrong |= pointers > header.count + 1
    wrong[0] |= pointers[0] != 1
    wrong[-1] |= pointers[-1] != header.count + 1
    if wrong.any():
        k = int(wrong.argmax())
        raise text.source.error(
            f"column pointer {k + 1} is {pointers[k]}, but the pointers must run in order from 1 to "
            f"{header.count + 1}, one more than the header's count of entries.",
            lines[k],
        )
    return np.repeat(np.arange(header.shape[1], dtype=header.index_dtype), np.diff(pointers))


def _read_section(
    text: Text, card: CardFormat, count: int, what: str
) -> tuple[HostArray, numerals.LineNumbers]:
    are_reals = what == "values"
    numbers = np.empty(count, np.float64 if are_reals else np.int64)
    lines = numerals.LineNumbers()
    layout = np.array(card.fields, np.int64).ravel()
    while (first := lines.count) < count:
        if not (block := text.block()):
            raise text.error(f"the file ends after {first:,} of its {count:,} {what}. It is cut short.")
        room = min(count - first, len(block) + len(card.fields))
        integers, reals, line = np.empty(room, np.int64), np.empty(room), np.empty(room, np.int32)
        progress = read_cards(
            len(block), np.frombuffer(block, np.int8), len(card.fields), layout, are_reals,
            room, integers, reals, line,
        )  # fmt: skip
        done = numerals.Progress(*progress.tolist())
        lines.extend(text.line + 1, line[: done.items])
        text.advance(done.size, done.lines)
        if done.bad_field:
            raise text.source.error(_fault(text.coming_line(), done.bad_field, card, what), text.line + 1)
        numbers[first : lines.count] = (reals if are_reals else integers)[: done.items]
    if count and text.lacks_last_newline:
        _require_whole_last_number(text, card, count)
    return numbers, lines


def _require_whole_last_number(text: Text, card: CardFormat, count: int) -> None:
    """What is left of a number that was cut is usually a number too, but it does not fill its field."""
    line = text.last_line()
    is_short = len(line) < card.fields[(count - 1) % len(card.fields)].last
    if is_short and not re.search(rb"[EeDd][-+ ]\d\d+$|\s$", line) and not text.block():
        raise text.error(
            "the file ends inside a field, so it seems cut short. If it is whole, add a newline."
        )


def _fault(line: bytes, number: int, card: CardFormat, what: str) -> str:
    field = card.fields[number - 1]
    word = line[field.first - 1 : field.last].strip()
    if b"," in line:
        return numerals.why_not_a_number(next(word for word in line.split() if b"," in word))
    if not word:
        cause = "are blank. Is the file cut short?"
    elif what != "values":
        cause = f"are wrong: {quoted(word)} is not a positive whole number."
    elif re.fullmatch(rb"[-+]?\d+([EeDd][-+]?\d+)?", word) and field.decimals:
        cause = (
            f"are ambiguous: {quoted(word)} has no decimal point, so Fortran would divide it by "
            f"1e{field.decimals}. Write the point."
        )
    else:
        cause = f"are wrong: {numerals.why_not_a_number(word)}"
    return f"for {what} in the format {quoted(card.text)}, columns {field.first} to {field.last} {cause}"
