"""Add the calls through which each iteration of a loop can have its own copy of what the loop reduces."""

import re
from collections.abc import Collection, Iterable, Iterator

from tree_sitter import Node

from hybrid.languages.fortran.text.directives import Directive
from hybrid.languages.fortran.text.draft import Draft, Edit

# reductions.hpp has the same numbers.
_OPERATORS = {"+": 0, "-": 0, "*": 1, "max": 2, "min": 3}
# The calls need temporaries, which the watch must not see. It is off while a loop is split.
_CALLS = (
    "block; interface; pure integer(4) function hybrid_splits(loop); integer(4), value :: loop; "
    "end function; pure subroutine hybrid_reduce(x, how, is_end); "
    "type(*), optional, target, intent(in) :: x(..); integer(4), value :: how, is_end; "
    "end subroutine; end interface; "
    "if (hybrid_splits({}_4) > 0) then; {}; end if; end block"
)
_JUMP = re.compile(r"\b(cycle|go *to)\b")


def reduced_by(directives: Iterable[Directive], objects: Collection[str]) -> dict[str, int]:
    """The operator of each whole variable of an intrinsic type."""
    clauses = (text.partition(":") for each in directives for text in each.arguments("reduction", "reduce"))
    return {
        name: _OPERATORS[operator]
        for operator, _, names in clauses
        if operator in _OPERATORS and "(" not in names
        for name in names.split(",")
        if name.isidentifier() and name not in objects
    }


def can_split(draft: Draft, loop: Node) -> bool:
    """Whether each iteration reaches an END DO that has no label."""
    end = loop.children[-1]
    is_plain = re.match(r"\s*end *do", draft.code[draft.starts[end.start_point.row] :])
    return bool(end.type == "end_do_loop_statement" and is_plain and not _JUMP.search(draft.text_of(loop)))


def splits(loop: Node, body_start: int, number: int, reduced: dict[str, int]) -> Iterator[Edit]:
    def calls(names: Iterable[str], is_end: bool) -> str:
        each = (f"call hybrid_reduce({name}, {reduced[name]}_4, {is_end:d}_4)" for name in names)
        return _CALLS.format(number, "; ".join(each))

    end = loop.children[-1].start_byte
    yield body_start, body_start, f"; {calls(reduced, False)}"
    yield end, end, f"{calls(reversed(reduced), True)}; "
