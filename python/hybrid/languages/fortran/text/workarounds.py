"""Edits for the clauses that gfortran drops in silence, which would make a right port look wrong."""

import re
from collections.abc import Collection, Iterable, Sequence

from hybrid.languages.fortran.text.directives import (
    Directive,
    as_rows,
    directives_of,
    end_of,
    last_row,
    loop_after,
    surround,
)
from hybrid.languages.fortran.text.draft import Draft

_OPTIONS = ("async", "wait", "if")
_THROUGH_POINTER = """\
      block
      use iso_c_binding, only: c_f_pointer, c_ptr
      integer(1), pointer, contiguous :: hybrid_bytes(:)
      integer(8) :: hybrid_size(1)
      type(c_ptr) :: hybrid_at
      hybrid_size = sizeof({name})
      hybrid_at = transfer(loc({name}), hybrid_at)
      call c_f_pointer(hybrid_at, hybrid_bytes, hybrid_size)
{update}
      end block"""


def keep_updates(draft: Draft, declared: Collection[str]) -> list[str]:
    """It drops OpenACC's update of a whole variable that is `declared`, but not that of a pointer to it.

    Returns the variables that needed one.
    """
    mended = []
    for directive in directives_of(draft):
        if directive.dialect != "acc" or directive.clauses[0][0] != "update":
            continue
        options = [
            f"{word}({text})" if text else word for word, text in directive.clauses if word in _OPTIONS
        ]
        for way in ("device", "host", "self"):
            for name in (each for each in ",".join(directive.arguments(way)).split(",") if each in declared):
                update = " ".join([f"!$acc update {way}(hybrid_bytes)", *options])
                surround(draft, directive, [], _THROUGH_POINTER.format(name=name, update=update).split("\n"))
                mended.append(name)
    return mended


def repeat_dependences(draft: Draft, directives: Iterable[Directive]) -> None:
    """gfortran 12 drops those of a combined target construct. Empty regions tell the emulated device."""
    for directive in directives:
        if directive.has("target") and directive.has("teams", "parallel", "simd"):
            for dependence in directive.arguments("depend"):
                surround(
                    draft,
                    directive,
                    [f"!$omp target device(9999) depend({dependence})", "!$omp end target"],
                    [],
                )


def keep_scalars_in_place(draft: Draft, directives: Sequence[Directive]) -> None:
    """gfortran passes a scalar to KERNELS in a temporary that it reads back at once, even under ASYNC.

    One whose address is taken is passed as it is, so that only the port's own uses of it are seen.
    """
    for directive in (each for each in directives if each.has("kernels") and each.has("async")):
        end, loop = end_of(draft, directive, directives), loop_after(draft, directive)
        last = end.row if end else last_row(draft, loop) if loop else directive.row
        code = draft.code[draft.starts[directive.row] : draft.starts[last]]
        if not re.search(r"\b(block|associate|select *type)\b", code):
            for name in sorted(set(re.findall(r"(?m)(?:^|[;)]) *([a-z]\w*) *=[^=>]", code)) - {"loc"}):
                statements = f"block; intrinsic loc; if (loc({name}) == 0) continue; end block"
                surround(draft, directive, as_rows(statements), [])


def call_of(name: str, number: int, directives: Iterable[Directive]) -> str:
    """Statements that pass a number to the emulated device, from any procedure."""
    # gfortran 12 crashes on a BLOCK that comes before such a loop, in the same parallel region.
    if any(
        each.dialect == "omp" and each.construct in (("do", "simd"), ("loop",)) and each.has("reduction")
        for each in directives
    ):
        return f"call {name}(%val({number}_4))"
    # A BLOCK that came first in an OpenMP construct would end it.
    return (
        f"continue; block; interface; pure subroutine {name}(n); integer(4), value :: n; end subroutine; "
        f"end interface; call {name}({number}_4); end block"
    )
