"""Find the loops whose iterations may run at once, and add the calls through which they are watched.

The compiler makes the private copies, so most variables are private or shared by where they lie. The calls
name the exceptions. They also take each variable's address, without which its uses could not be seen.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tree_sitter import Node

from hybrid.languages.fortran.text.directives import (
    Directive,
    clauses_of,
    directives_of,
    end_of,
    procedure_at,
    put_after,
    shares_its_end,
)
from hybrid.languages.fortran.text.draft import Draft, Edit
from hybrid.languages.fortran.text.outline import declared_by, words_in
from hybrid.languages.fortran.text.reductions import can_split, reduced_by, splits
from hybrid.languages.fortran.text.repeated_code import mark_repeats
from hybrid.languages.fortran.text.workarounds import call_of, keep_scalars_in_place, repeat_dependences

# loops.hpp has the same two lists.
_SHARED, _PRIVATE, _FIRSTPRIVATE, _EXEMPT, _AS_IT_LIES = range(5)
_HAS_NO_BARRIER, _MAY_ACCUMULATE, _IS_CONCURRENT, _OUTLASTS_THREADS = 1, 2, 4, 8

_MOST_INDICES = 4
_ROLES = {
    _PRIVATE: ("private", "lastprivate", "local"),
    _FIRSTPRIVATE: ("firstprivate", "local_init"),
    _EXEMPT: ("reduction", "in_reduction", "linear", "reduce"),
}
_COMPUTE = ("parallel", "kernels", "serial", "teams", "target")
_BEGIN = (
    "block; interface; pure subroutine hybrid_iteration(first, loop, flags, i, j, k, l); "
    "integer(4), intent(out) :: first; integer(4), value :: loop, flags, i, j, k, l; end subroutine; "
    "pure subroutine hybrid_variable(x, scalar, array); type(*), optional, target, intent(in) :: x(..); "
    "integer(4), value :: scalar, array; end subroutine; end interface; "
    "integer(4) :: hybrid_first; intrinsic int"
)
# With one thread every schedule is the same, and this one needs nothing from libgomp.
_SCHEDULE = re.compile(r"(?im)^(\s*[!c*]\$omp.*?\bschedule)\s*\((?:[^()\n]|\([^()\n]*\))*\)")


@dataclass(frozen=True)
class Loop:
    place: str
    """Such as heat.f90:12."""
    procedure: str | None
    indices: tuple[str, ...] = ()
    """Empty if it cannot be watched."""
    assumed_private: tuple[str, ...] = ()
    """The scalars that OpenMP's rules would share, but that the compiler keeps in each lane."""
    reduced: tuple[str, ...] = ()
    """The variables of which each iteration can be given a copy."""


@dataclass
class Loops:
    """Those of all the files of a build. A loop's number is its index."""

    dialect: str | None
    implies_gang: bool
    all: list[Loop] = field(default_factory=list)

    def watch(self, draft: Draft) -> str:
        """The draft's text, with the calls."""
        directives = [each for each in directives_of(draft) if each.dialect == self.dialect]
        found = list(_parallel_loops(draft, directives))
        edits = [edit for each in found for edit in self._edits(each, found)]
        rows = {each.directive.row for each in found}
        self.all += [
            _loop(draft, each.row)
            for each in directives
            if each.is_for_loop
            and not each.is_end
            and each.row not in rows
            and not _is_serial(each, directives)
        ]
        edits += mark_repeats(draft, directives, self.implies_gang)
        repeat_dependences(draft, directives)
        keep_scalars_in_place(draft, directives)
        return _SCHEDULE.sub(r"\1(static)", draft.edited(edits))

    def _edits(self, loop: "_Found", all_loops: list["_Found"]) -> Iterator[Edit]:
        draft, number, nest = loop.draft, len(self.all), loop.nest
        known = _loop(draft, loop.node.start_point.row)
        needs_end = loop.is_concurrent or not loop.directive.has(*_COMPUTE)
        is_ordered = any(loop.directive.arguments("ordered")) or "inscan" in str(loop.directive.clauses)
        indices = [name for each in nest for name in _indices(draft, each)]
        if is_ordered or (needs_end and shares_its_end(loop.node)) or not indices or loop.node.has_error:
            self.all.append(known)
            return
        has_inner = any(
            loop.node.start_byte < each.node.start_byte < loop.node.end_byte for each in all_loops
        )
        is_inner = any(each.node.start_byte < loop.node.start_byte < each.node.end_byte for each in all_loops)
        roles = loop.roles(has_inner, is_inner) | dict.fromkeys(indices, (_EXEMPT, _EXEMPT))
        assumed = [name for name, role in roles.items() if role == (_PRIVATE, _AS_IT_LIES) and loop.is_lanes]
        reduced = loop.reduced(is_inner) if can_split(draft, nest[-1]) else {}
        self.all.append(
            Loop(known.place, known.procedure, tuple(indices[:_MOST_INDICES]), tuple(assumed), tuple(reduced))
        )

        values = [*(f"int({name}, 4)" for name in indices), *["0_4"] * _MOST_INDICES][:_MOST_INDICES]
        flags = loop.flags(has_inner, is_inner)
        statements = [
            _BEGIN,
            f"call hybrid_iteration(hybrid_first, {number}_4, {flags}_4, {', '.join(values)})",
            "if (hybrid_first > 0) then",
            *(f"call hybrid_variable({name}, {one}_4, {many}_4)" for name, (one, many) in roles.items()),
            "end if; end block",
        ]
        start = _head(nest[-1]).end_byte
        yield start, start, "; " + "; ".join(statements)
        if reduced:
            yield from splits(nest[-1], start, number, reduced)
        if needs_end:
            yield from put_after(
                draft, loop.node, loop.end, call_of("hybrid_loop_end", number, loop.all_directives)
            )


@dataclass(frozen=True)
class _Found:
    draft: Draft
    node: Node
    directive: Directive
    """For DO CONCURRENT, its own locality."""
    all_directives: list[Directive]

    @property
    def is_concurrent(self) -> bool:
        return not self.directive.dialect

    @property
    def is_lanes(self) -> bool:
        """Whether it is an offloaded OpenMP loop with `simd`."""
        return self.directive.has("simd") and self.directive.has("target", "teams", "distribute")

    @property
    def nest(self) -> list[Node]:
        counts = [int(each) for each in self.directive.arguments("collapse") if each.isdigit()]
        counts += [each.count(",") + 1 for each in self.directive.arguments("tile")]
        nest = [self.node]
        for _ in range(max(counts, default=1) - 1):
            nest += [each for each in nest[-1].named_children if each.type == "do_loop"][:1]
        return nest

    @property
    def end(self) -> Directive | None:
        return None if self.is_concurrent else end_of(self.draft, self.directive, self.all_directives)

    def reduced(self, is_inner: bool) -> dict[str, int]:
        own, others = self.directive, self.all_directives
        region = _region(own, others) or _team_around(self.draft, own, others)
        return reduced_by(filter(None, (None if is_inner else region, own)), _objects(self.draft, self.node))

    def is_for_gangs(self, has_inner: bool) -> bool:
        return not self.directive.has("worker", "vector") and (self.directive.has("gang") or has_inner)

    def flags(self, has_inner: bool, is_inner: bool) -> int:
        directive = self.directive
        if directive.construct[:2] == ("distribute", "parallel"):
            return _OUTLASTS_THREADS
        if self.is_concurrent or directive.has(*_COMPUTE):
            return _IS_CONCURRENT * self.is_concurrent
        if directive.dialect == "omp":
            is_open = any(each.has("nowait") for each in (directive, self.end) if each)
            is_open |= directive.has("distribute")
            return _HAS_NO_BARRIER * is_open + _MAY_ACCUMULATE * (not directive.has("simd"))
        region = _region(directive, self.all_directives)
        has_gangs = region and region.has("parallel") and region.arguments("num_gangs") != ["1"]
        is_open = not is_inner and (directive.has("gang") or not directive.has("worker", "vector"))
        may_accumulate = not is_inner and self.is_for_gangs(has_inner)
        return _HAS_NO_BARRIER * bool(has_gangs and is_open) + _MAY_ACCUMULATE * may_accumulate

    def roles(self, has_inner: bool, is_inner: bool) -> dict[str, tuple[int, int]]:
        """For each variable that needs a call, its role if it is a scalar and if it is an array."""
        directive, draft = self.directive, self.draft
        region = _region(directive, self.all_directives)
        is_kernels = bool(region and region.has("kernels"))
        # What is private to a gang, or to a thread, is shared among its lanes.
        is_for_lanes = directive.clauses[0][0] == "simd" or self.is_concurrent
        is_for_lanes |= directive.dialect == "acc" and not self.is_for_gangs(has_inner)
        array = _SHARED if is_for_lanes else _AS_IT_LIES
        scalar = _PRIVATE if is_kernels or self.is_lanes else _AS_IT_LIES

        rows = range(self.node.start_point.row, self.node.end_point.row)
        inner = [each for each in self.all_directives if each.row in rows]
        unseen = {name for each in inner for name in each.names("private", "firstprivate", "lastprivate")}
        roles: dict[str, tuple[int, int]] = {}
        for node in _walk(self.nest[-1]):
            if node.type in ("variable_declaration", "associate_statement", "select_type_statement"):
                unseen.update(words_in(draft.text_of(node).partition("\n")[0]))
            elif node.type == "assignment_statement":
                target = draft.text_of(node.children[0]).strip()
                is_whole = target.isidentifier() and target not in directive.names("map")
                if "%" not in target:
                    roles[words_in(target)[0]] = (scalar if is_whole else _AS_IT_LIES, array)
            elif node.type == "do_loop" and is_kernels and not inner:
                roles |= dict.fromkeys(_indices(draft, node), (_PRIVATE, _PRIVATE))
        roles = {name: role for name, role in roles.items() if name not in unseen}
        for role, clauses in _ROLES.items():
            named = [name for name in directive.names(*clauses) if role == _EXEMPT or name in roles]
            roles |= dict.fromkeys(named, (role, role))
        if region and not is_inner and directive.dialect == "acc":
            roles |= dict.fromkeys(region.names("reduction"), (_EXEMPT, _EXEMPT))
        # An object with procedures bound to it cannot be passed as any type.
        objects = _objects(draft, self.node)
        return {name: role for name, role in roles.items() if name not in objects}


def _parallel_loops(draft: Draft, directives: list[Directive]) -> Iterator[_Found]:
    opening = {each.row: each for each in directives if each.is_for_loop and not each.is_end}
    if not opening and "concurrent" not in draft.code:
        return
    for node in (each for each in _walk(draft.root) if each.type == "do_loop"):
        row = node.start_point.row - 1
        while row > 0 and row not in opening and not draft.lines[row].text:
            row -= 1
        head = draft.text_of(_head(node))
        if (directive := opening.pop(row, None)) and not _is_serial(directive, directives):
            yield _Found(draft, node, directive, directives)
        elif found := re.search(r"\bconcurrent *\(", head):
            yield _Found(draft, node, Directive("", clauses_of(head[found.start() :]), -1, -1), directives)


def _is_serial(directive: Directive, directives: list[Directive]) -> bool:
    """Whether the compiler must prove that an OpenACC loop is parallel before it makes it so."""
    region = _region(directive, directives)
    if directive.dialect != "acc" or directive.has("seq", "auto"):
        return directive.dialect == "acc"
    return bool(
        region and (region.has("serial") or (region.has("kernels") and not directive.has("independent")))
    )


def _region(directive: Directive, directives: list[Directive]) -> Directive | None:
    """The latest compute construct of OpenACC, unless it has ended or another procedure has begun."""
    for each in reversed(directives if directive.dialect == "acc" else []):
        if each.row <= directive.row and each.has("routine", *_COMPUTE):
            return None if each.is_end or each.has("routine") else each
    return None


def _team_around(draft: Draft, directive: Directive, directives: list[Directive]) -> Directive | None:
    """The OpenMP region among whose threads or teams a loop is shared out."""
    if directive.dialect != "omp" or directive.construct[:1] not in (("do",), ("distribute",)):
        return None
    for each in reversed(directives):
        if (
            each.row < directive.row
            and not each.is_end
            and each.construct[-1:] in (("parallel",), ("teams",))
        ):
            end = end_of(draft, each, directives)
            if end and end.row > directive.row:
                return each
    return None


def _walk(node: Node) -> Iterator[Node]:
    waiting = node.named_children[::-1]
    while waiting:
        yield (node := waiting.pop())
        if node.type != "assignment_statement":
            waiting += node.named_children[::-1]


def _head(loop: Node) -> Node:
    return next((each for each in loop.children if each.type == "do_statement"), loop)


def _indices(draft: Draft, loop: Node) -> list[str]:
    controls = [
        each for each in _walk(_head(loop)) if each.type in ("loop_control_expression", "concurrent_control")
    ]
    return [draft.text_of(each.children[0]) for each in controls]


def _objects(draft: Draft, node: Node) -> set[str]:
    """The variables of derived types that are declared around `node`."""
    own = [each for each in node.named_children if each.type == "variable_declaration"]
    derived = [each for each in own if re.match(r"\s*(type|class)\b", draft.text_of(each))]
    names = {name for each in derived for name in declared_by(draft, each)}
    return names | _objects(draft, node.parent) if node.parent else names


def _loop(draft: Draft, row: int) -> Loop:
    line = draft.lines[row]
    return Loop(f"{Path(line.file).name}:{line.number}", procedure_at(draft, row))
