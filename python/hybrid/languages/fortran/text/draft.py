"""An expanded source that can be parsed and edited, while each statement keeps the user's file and line.

The parser is given one statement a line, in lower case, with no comments and with blank strings. So it
need know nothing of source forms, and a search of `code` finds only code.
"""

import bisect
import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import tree_sitter_fortran
from tree_sitter import Language, Node, Parser

from hybrid.languages.fortran.compilers import FIXED, FREE

MARKER = re.compile(r'# (\d+) (".*")')

Edit = tuple[int, int, str]
"""A range of `Draft.code`, and the text that takes its place."""

DECLARATIVE = re.compile(r"(?im)^[ \t]*+[!c*]\$(?:acc|omp)[ \t]+(?:declare|routine|threadprivate|requires)")
"""The directives that stand among declarations, and go into .mod files."""

_STRING = re.compile(r"""'[^']*'|"[^"]*["]""")
_CODE = re.compile(r"""(?:[^'"!]++|'[^']*+'?|"[^"]*+"?)*+""")
_STATEMENT = re.compile(r"""(?=[^;\s])(?:[^;'"]++|'[^']*+'?|"[^"]*+"?)++""")
_DIRECTIVE = re.compile(r"(?i)\s*[!c*]\$(omp|acc)\b")


def marker(file: str, number: int) -> str:
    escaped = re.sub(r'(["\\])', r"\\\1", file).replace("\n", " ")
    return f'# {number} "{escaped}"'


def unquoted(file: str) -> str:
    return re.sub(r"\\(.)", r"\1", file[1:-1])


@dataclass
class Line:
    """A statement with its continuations, or one row that holds no code."""

    file: str
    number: int
    rows: list[str]
    text: str = ""
    """Its code in one piece, as it was written."""
    numbers: list[tuple[str, int]] = field(default_factory=list)
    """The file and number of each row that holds code."""

    @property
    def directive(self) -> str | None:
        """For an OpenMP or OpenACC directive, omp or acc."""
        found = None if self.text else _DIRECTIVE.match(self.rows[0])
        return found[1].lower() if found else None


class Draft:
    def __init__(self, text: str, form: str, with_openmp: bool = False) -> None:
        """`with_openmp` makes code of the lines that start with ``!$``."""
        self.form = form
        self.lines = list(_lines(text.split("\n"), form, with_openmp))
        masked = [
            _STRING.sub(_blanked, line.text).encode("ascii", "replace").decode().lower()
            for line in self.lines
        ]
        self.code = "".join(f"{line}\n" for line in masked)
        self.starts = [0, *itertools.accumulate(len(line) + 1 for line in masked)]
        """Where in `code` each line starts."""

    @functools.cached_property
    def root(self) -> Node:
        return Parser(Language(tree_sitter_fortran.language())).parse(self.code.encode()).root_node

    def text_of(self, node: Node | None) -> str:
        return self.code[node.start_byte : node.end_byte] if node else ""

    def line_at(self, offset: int) -> Line:
        return self.lines[min(bisect.bisect_right(self.starts, offset), len(self.lines)) - 1]

    def offsets_of(self, file: str, number: int) -> list[int]:
        """Where the statement on that line of the user's starts, for each time that its file is included."""
        pairs = zip(self.lines, self.starts, strict=False)
        return [
            start + len(line.text) - len(line.text.lstrip())
            for line, start in pairs
            if (file, number) in line.numbers
        ]

    def edited(self, edits: Iterable[Edit]) -> str:
        """The source with those edits, of which any that lies inside another is dropped.

        A new statement may be put before or after another with a semicolon.
        """
        by_line: dict[int, list[Edit]] = {}
        done = 0
        for start, end, new in sorted(edits, key=lambda edit: (edit[0], edit[1] > edit[0], -edit[1])):
            if start >= done:
                done, first = end, bisect.bisect_right(self.starts, start) - 1
                for index in range(first, max(bisect.bisect_left(self.starts, end), first + 1)):
                    offset = self.starts[index]
                    by_line.setdefault(index, []).append(
                        (max(start - offset, 0), end - offset, new * (index == first))
                    )
        rows = []
        for index, line in enumerate(self.lines):
            rows += self._rewritten(line, by_line[index]) if index in by_line else line.rows
        return "\n".join(rows)

    def _rewritten(self, line: Line, edits: list[Edit]) -> list[str]:
        text = line.text
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        blanks = [row if MARKER.match(row) else "" for row in line.rows]
        label, statement = re.findall(r"(?s)\s*(\d*)[\s;]*(.*)", text)[0]
        if not (label or statement):
            return blanks
        rows = _folded(label, statement or "continue", self.form)
        here = marker(line.file, line.number)
        kept = line.rows if line.directive else []
        return [*kept, *itertools.chain.from_iterable((here, row) for row in rows), here, *blanks]


def _folded(label: str, statements: str, form: str) -> list[str]:
    ending = "&" if form == FREE else ""
    # In fixed form, gfortran refuses a continuation line that starts a statement.
    parts = [statements] if ending else _STATEMENT.findall(statements)
    rows = []
    for part in parts:
        # Past the end of a short fixed-form line stand blanks, so all but the last are filled to column 72.
        pieces = re.findall(r".{1,60}" if ending else r".{1,66}", part)
        rows += [
            f"{'     &' if n else label:6}{piece}{ending * (n + 1 < len(pieces))}"
            for n, piece in enumerate(pieces)
        ]
        label = ""
    return rows


def _blanked(string: re.Match[str]) -> str:
    return f"'{' ' * (len(string[0]) - 2)}'"


def _lines(rows: list[str], form: str, with_openmp: bool) -> Iterator[Line]:
    file, number = "", 1
    statement: Line | None = None
    held: list[Line] = []
    continues = False
    for row in rows:
        line = Line(file, number, [row])
        found = MARKER.match(row)
        file, number = (unquoted(found[2]), int(found[1])) if found else (file, number + 1)
        active = re.sub(r"^(\s*)[!cC*]\$(?=[\s&])", r"\1  ", row) if with_openmp else row
        text, is_continuation = _free_row(active, continues) if form == FREE else _fixed_row(active, form)
        if not text.strip() and not (is_continuation and form != FREE):
            held.append(line)
            continue
        if statement and is_continuation:
            statement.rows += [each.rows[0] for each in (*held, line)]
        else:
            yield from filter(None, [statement, *held])
            statement = line
        held = []
        statement.numbers.append((line.file, line.number))
        joined = statement.text + text
        joined = (_CODE.findall(joined)[0] if "!" in text else joined).rstrip()
        continues = form == FREE and joined.endswith("&")
        statement.text = joined.removesuffix("&") if continues else joined
    yield from filter(None, [statement, *held])


def _free_row(row: str, continues: bool) -> tuple[str, bool]:
    text = row.lstrip()
    if text[:1] in "!#":
        return "", False
    return (text[1:] or " ") if continues and text[0] == "&" else row, continues


def _fixed_row(row: str, form: str) -> tuple[str, bool]:
    row = re.sub(r"^([ \d]{0,5})\t([1-9]?)", lambda tab: f"{tab[1]:5}{tab[2]:1}", row)
    row = row[:72] if form == FIXED else row
    if row[:1] in "cCdD*!#" or (row.lstrip()[:1] == "!" and row.find("!") != 5):
        return "", False
    is_continuation = not row[:5].strip() and row[5:6] not in " 0"
    return row[6:] if is_continuation else f"{row[:5]} {row[6:]}", is_continuation
