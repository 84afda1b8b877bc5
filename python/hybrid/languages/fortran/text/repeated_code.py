"""Mark the code that every gang, team or thread of a region repeats, and the parts that are shared out."""

import re
from collections.abc import Iterator, Sequence

from hybrid.languages.fortran.text.directives import (
    Directive,
    as_rows,
    end_of,
    last_row,
    loop_after,
    put_after,
    shares_its_end,
    surround,
)
from hybrid.languages.fortran.text.draft import Draft, Edit, marker
from hybrid.languages.fortran.text.workarounds import call_of

# offload.cpp has the same list.
_REPEAT, _END_REPEAT, _END_REPEAT_AND_SUM, _END_SHARE, _END_SHARE_AND_WAIT = range(5)
_SHARE_LOOP, _SHARE_MASTER, _SHARE_OTHER = range(5, 8)
_WITH_BARRIER = ("do", "loop", "single", "sections", "workshare")
_WITHOUT_BARRIER = ("distribute", "master", "masked")


def mark_repeats(draft: Draft, directives: Sequence[Directive], implies_gang: bool) -> Iterator[Edit]:
    """`implies_gang` is whether gangs share out an outermost worker or vector loop. gfortran's do not."""

    def call(mark: int) -> str:
        return call_of("hybrid_mark", mark, directives)

    starts = [each for each in directives if each.construct and not each.is_end]
    shares = [each for each in starts if each.dialect == "omp" and _shares_out(each)]
    shares += _gang_loops(draft, starts, implies_gang)
    for each in starts:
        end = end_of(draft, each, directives) if each.construct[-1] in ("parallel", "teams") else None
        if end and _has_several(each, [share for share in shares if each.row < share.row < end.row]):
            surround(draft, each, [], as_rows(call(_REPEAT)))
            rows = as_rows(call(_END_REPEAT_AND_SUM if _sums_a_loop(draft, each, end) else _END_REPEAT))
            # So that a finding names the region's first line.
            here = marker(draft.lines[each.first_row].file, draft.lines[each.first_row].number)
            surround(draft, end, [part for row in rows for part in (here, row)], [])
    for each in shares:
        # One whose end is not found stays open, which can hide a race but never make one up.
        surround(
            draft,
            each,
            as_rows(
                call(
                    _SHARE_LOOP
                    if each.is_for_loop
                    else _SHARE_MASTER
                    if each.has("master", "masked")
                    else _SHARE_OTHER
                )
            ),
            [],
        )
        end = end_of(draft, each, directives)
        waits = each.dialect == "omp" and each.construct[0] in _WITH_BARRIER
        waits = waits and not (each.has("nowait") or (end and end.has("nowait")))
        mark = _END_SHARE_AND_WAIT if waits else _END_SHARE
        if end:
            surround(draft, end, [], as_rows(call(mark)))
        elif each.is_for_loop and (loop := loop_after(draft, each)) and not shares_its_end(loop):
            yield from put_after(draft, loop, None, call(mark))


def _shares_out(directive: Directive) -> bool:
    return directive.construct[0] in (*_WITH_BARRIER, *_WITHOUT_BARRIER)


def _gang_loops(draft: Draft, starts: Sequence[Directive], implies_gang: bool) -> Iterator[Directive]:
    covered = -1
    for each in starts:
        if each.dialect != "acc" or not each.is_for_loop or each.row <= covered:
            continue
        is_combined = len(each.construct) > 1
        if each.has("seq") and not is_combined:
            continue
        if not is_combined and (each.has("gang") or implies_gang or not each.has("worker", "vector")):
            yield each
        if loop := loop_after(draft, each):
            covered = last_row(draft, loop)


def _has_several(region: Directive, shares: Sequence[Directive]) -> bool:
    counts = region.arguments("num_gangs", "num_teams", "num_threads")
    # Compilers start one gang where no loop needs more.
    return counts != ["1"] and bool(region.dialect == "omp" or counts or shares)


def _sums_a_loop(draft: Draft, region: Directive, end: Directive) -> bool:
    """With no loop, it may only be counting its threads."""
    code = draft.code[draft.starts[region.row] : draft.starts[end.row]]
    return bool(re.search(r"\bdo\b", code)) and any(
        each.startswith("+") for each in region.arguments("reduction")
    )
