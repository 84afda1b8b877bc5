"""The OpenACC and OpenMP directives of a draft, each as its words and their arguments."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from hybrid.languages.fortran.compilers import FIXED, FREE
from hybrid.languages.fortran.text.draft import Draft, Edit, marker
from hybrid.languages.fortran.text.outline import PROCEDURES, declared_by, scopes_of

_LOOPS = {"loop", "do", "distribute", "simd", "taskloop"}
_CONSTRUCTS = {*_LOOPS, "parallel", "kernels", "serial", "target", "teams"}
_CONSTRUCTS |= {"single", "master", "masked", "sections", "workshare"}


@dataclass(frozen=True)
class Directive:
    dialect: str
    """acc or omp."""
    clauses: tuple[tuple[str, str], ...]
    """The words of its name too, which have no argument."""
    row: int
    """The index of its last line in the draft."""
    first_row: int

    def has(self, *words: str) -> bool:
        return any(word in words for word, _ in self.clauses)

    @property
    def is_end(self) -> bool:
        return self.clauses[0][0].startswith("end")

    @property
    def is_for_loop(self) -> bool:
        words = {word.removeprefix("end") for word, _ in self.clauses}
        return bool(words & _LOOPS) and self.clauses[0][0] not in ("declare", "ordered", "cancel")

    @property
    def construct(self) -> tuple[str, ...]:
        """The words of its name, without END, if it starts or shares out parallel work."""
        words = filter(None, (word.removeprefix("end") for word, _ in self.clauses))
        return tuple(itertools.takewhile(_CONSTRUCTS.__contains__, words))

    def arguments(self, *words: str) -> list[str]:
        return [argument for word, argument in self.clauses if word in words]

    def names(self, *words: str) -> list[str]:
        """The variables in those clauses, with no subscripts."""
        names = []
        for word, argument in (each for each in self.clauses if each[0] in words):
            while (flat := re.sub(r"\([^()]*\)", "", argument)) != argument:
                argument = flat
            names += re.findall(r"[a-z][\w$%]*", argument.split(":")[0 if word == "linear" else -1])
        return names


def directives_of(draft: Draft) -> list[Directive]:
    texts: list[tuple[str, str, int, int]] = []
    continues = False
    for row, line in enumerate(draft.lines):
        if dialect := line.directive:
            whole = line.rows[0].lower()[: 72 if draft.form == FIXED else None]
            text = whole.partition(f"${dialect}")[2].partition("!")[0].rstrip()
            if draft.form != FREE:
                continues, text = text[:1] not in " 0\t", text[1:]
            _, before, _, first_row = texts.pop() if continues and texts else ("", "", 0, row)
            continues = text.endswith("&")
            texts.append((dialect, before + re.sub(r"^\s*&|&$", "", text), row, first_row))
    return [
        Directive(dialect, clauses, *rows) for dialect, text, *rows in texts if (clauses := clauses_of(text))
    ]


def clauses_of(text: str) -> tuple[tuple[str, str], ...]:
    clauses: list[list[str]] = []
    depth = 0
    for token in re.findall(r"[\w$]+|\S", text):
        depth -= token == ")"
        if depth and clauses:
            clauses[-1][1] += token
        elif token[0].isalpha():
            clauses.append([token, ""])
        depth += token == "("
    return tuple((word, argument) for word, argument in clauses)


def declared_variables(draft: Draft, dialect: str | None) -> Iterator[str]:
    """The module variables that the device has for the life of the program, each as ``module.name``."""
    declares = [each for each in directives_of(draft) if each.dialect == dialect and each.has("declare")]
    for scope in scopes_of(draft)[1:] if declares else ():
        procedures = (part.start_point.row for part in scope.parts if part.type in PROCEDURES)
        rows = range(scope.node.start_point.row, next(procedures, scope.node.end_point.row))
        for directive in (each for each in declares if each.row in rows):
            names = directive.names("create", "copyin", "device_resident", "target", "to", "enter")
            yield from (f"{scope.name}.{name}" for name in names)


def procedure_at(draft: Draft, row: int) -> str | None:
    """The name of the outermost procedure in which a line lies."""
    for part in (part for scope in scopes_of(draft) for part in scope.parts if part.type in PROCEDURES):
        if part.start_byte <= draft.starts[row] < part.end_byte:
            return declared_by(draft, part)[0]
    return None


def loop_after(draft: Draft, directive: Directive) -> Node | None:
    rows = range(directive.row + 1, len(draft.lines))
    row = next((row for row in rows if draft.lines[row].text), directive.row)
    text = draft.lines[row].text
    last = draft.starts[row] + len(text.partition(";")[0].rstrip())
    node = draft.root.named_descendant_for_byte_range(last - 1, last)
    while node and node.type != "do_loop":
        node = node.parent
    return node if node and node.start_point.row == row else None


def last_row(draft: Draft, node: Node) -> int:
    return draft.code[: node.end_byte].rstrip().count("\n")


def end_of(draft: Draft, directive: Directive, directives: Sequence[Directive]) -> Directive | None:
    """Its END directive, which a loop need not have."""
    if directive.is_for_loop:
        last = last_row(draft, loop) if (loop := loop_after(draft, directive)) else len(draft.lines)
        end = next((each for each in directives if each.row > last), None)
        is_own = end and end.is_end and end.construct == directive.construct
        return (
            end if end and is_own and not any(line.text for line in draft.lines[last + 1 : end.row]) else None
        )
    depth = 0
    for each in directives:
        if each.row >= directive.row and each.construct == directive.construct:
            depth += -1 if each.is_end else 1
            if not depth:
                return each
    return None


def shares_its_end(loop: Node) -> bool:
    """Whether its last statement ends another loop too, so that nothing can be put after it."""
    return any(each.type == "do_label_virtual" for each in loop.children[-1].children)


def as_rows(statements: str) -> list[str]:
    """For `surround`, in either form."""
    return [f"      {each}" for each in statements.split("; ")]


def put_after(draft: Draft, loop: Node, end: Directive | None, statements: str) -> list[Edit]:
    """After a loop and its END directive."""
    if end:
        surround(draft, end, [], as_rows(statements))
        return []
    offset = len(draft.code[: loop.end_byte].rstrip())
    return [(offset, offset, f"; {statements}")]


def surround(draft: Draft, directive: Directive, before: list[str], after: list[str]) -> None:
    """Put rows of source on each side of it. They show in `Draft.edited`."""
    first, last = draft.lines[directive.first_row], draft.lines[directive.row]
    first.rows[:0] = [*before, marker(first.file, first.number)]
    last.rows += [*after, marker(last.file, last.number + 1)]
