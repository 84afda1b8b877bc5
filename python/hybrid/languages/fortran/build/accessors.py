"""Write the Fortran through which Python finds, allocates and points variables and components.

One template serves them all. Its one buffer is a record of 64-bit integers, which Python fills with a
request, and in which the accessor leaves the entity's address, bounds and strides.
"""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from hybrid.languages.fortran.build.spelling import TypeNames, axes, entry
from hybrid.languages.fortran.interface.catalog import Catalog
from hybrid.languages.fortran.interface.signature import (
    BLANK_COMMON,
    Component,
    DerivedType,
    Entity,
    Variable,
)
from hybrid.languages.fortran.text.directives import directives_of
from hybrid.languages.fortran.text.draft import Draft


class Action(enum.IntEnum):
    LOCATE, FREE, ALLOCATE, POINT = range(4)


# The places in a record. TYPE counts among the concrete types of a class, and FOUND is 0 for no value.
WHICH, ACTION, PARENT, ADDRESS, SIZE, TYPE, FOUND, LOWER = range(8)
EXTENTS, STRIDES, RECORD_LENGTH = LOWER + 15, LOWER + 30, LOWER + 45
PROTOTYPE, ASSIGN = -1, -2
"""For WHICH, in a type's accessor: find a new object's bytes, or copy the object at ADDRESS to PARENT."""


@dataclass(frozen=True)
class Group:
    """The entities that share one accessor: a module's variables, a COMMON block's, or a type's
    components."""

    owner: str
    common: tuple[Entity, ...] = ()
    is_type: bool = False

    def entities(self, catalog: Catalog) -> list[Entity]:
        if self.is_type:
            return [each for each in catalog.types[self.owner].components.values() if not each.unsupported]
        variables = (
            each for each in catalog.variables.values() if each.owner == self.owner and not each.common
        )
        return [each for each in self.common or variables if not each.unsupported]


def group_of(variable: Variable) -> Group:
    return Group(variable.owner, variable.common)


def group_accessor(name: str, group: Group, catalog: Catalog) -> str:
    types, entities = TypeNames(), group.entities(catalog)
    if group.is_type:
        return _type_accessor(name, catalog.types[group.owner], entities, catalog)
    names = [f"hybrid_{number}" for number in range(len(entities))]
    if not group.common:
        renames = ", ".join(f"{new} => {each.name}" for new, each in zip(names, entities, strict=True))
        return accessor(
            name, list(zip(names, entities, strict=True)), catalog, [f"use {group.owner}, only: {renames}"]
        )
    declarations = [
        f"{types.of(each, each.length)} :: {new}{str(each).removeprefix(each.name)}"
        for new, each in zip(names, entities, strict=True)
    ]
    declarations += [f"common /{'' if group.owner == BLANK_COMMON else group.owner}/ {new}" for new in names]
    if _is_per_thread(group.owner, catalog):
        declarations.append(f"!$omp threadprivate(/{group.owner}/)")
    return accessor(name, list(zip(names, entities, strict=True)), catalog, declarations=declarations)


def _is_per_thread(block: str, catalog: Catalog) -> bool:
    """The catalog was read with directives off, so only the text tells."""
    drafts = (Draft(unit.text, unit.form) for unit in catalog.units if "threadprivate" in unit.text.lower())
    lists = (
        text for draft in drafts for each in directives_of(draft) for text in each.arguments("threadprivate")
    )
    return any(f"/{block}/" in text for text in lists)


def _type_accessor(name: str, derived: DerivedType, components: Sequence[Entity], catalog: Catalog) -> str:
    # A type's own .mod file is the one in which its components are public, so ancestors are read first.
    types = TypeNames()
    views = {key: f"hybrid_as_{types[key]}" for key in reversed(derived.ancestors)} | {
        derived.key: "hybrid_object"
    }
    own = types[derived.key]
    declarations = [f"class({types[key]}), pointer :: {views[key]}" for key in derived.ancestors]
    declarations += [
        f"type({own}), pointer :: hybrid_object, hybrid_other",
        f"type({own}), save :: hybrid_new",
    ]
    first = [
        f"if ({_at(WHICH)} == {PROTOTYPE}) then",
        f"{_at(ADDRESS)} = loc(hybrid_new); {_at(SIZE)} = storage_size(hybrid_new, 8) / 8; return",
        "end if",
        f"call c_f_pointer(transfer({_at(PARENT)}, c_null_ptr), hybrid_object)",
        f"if ({_at(WHICH)} == {ASSIGN}) then",
        f"call c_f_pointer(transfer({_at(ADDRESS)}, c_null_ptr), hybrid_other); hybrid_object = hybrid_other",
        "end if",
        *(f"{views[key]} => hybrid_object" for key in derived.ancestors),
    ]
    named = [(f"{views[each.owner]}%{each.name}", each) for each in components if isinstance(each, Component)]
    return accessor(name, named, catalog, declarations=declarations, first=first, types=types)


def accessor(
    name: str,
    entities: Sequence[tuple[str, Entity]],
    catalog: Catalog,
    uses: Sequence[str] = (),
    declarations: Sequence[str] = (),
    first: Sequence[str] = (),
    types: TypeNames | None = None,
) -> str:
    """`entities` holds each one's spelling too."""
    types = types or TypeNames()
    body = [
        f"call c_f_pointer(hybrid_addresses(1), hybrid_record, [{RECORD_LENGTH}])",
        *first,
        f"select case ({_at(WHICH)})",
    ]
    for number, (spelled, entity) in enumerate(entities):
        body += [f"case ({number})", *_access(spelled, entity, catalog, types)]
    declarations = ["integer(8), pointer :: hybrid_record(:)", "integer :: hybrid_status", *declarations]
    return entry(name, [*types.uses, *uses], declarations, [*body, "end select"])


def _access(name: str, entity: Entity, catalog: Catalog, types: TypeNames) -> list[str]:
    if isinstance(entity, Variable) and entity.is_parameter:
        # A parameter has no address, but a copy of it has.
        copy = f"{types.of(entity, ':')}, allocatable, save :: hybrid_copy{axes(entity.rank)}"
        return ["block", copy, f"hybrid_copy = {name}", *_locate("hybrid_copy", entity), "end block"]
    concrete = [types[each.key] for each in catalog.concrete_types(entity)] if entity.type == "class" else []
    lines = _change(name, entity, concrete, types) if entity.storage else []
    if entity.type != "class":
        return [*lines, *_locate(name, entity)]
    lines.append(f"select type (hybrid_whole => {name})")
    for number, type_name in enumerate(concrete):
        lines += [f"type is ({type_name})", f"{_at(TYPE)} = {number}", *_locate("hybrid_whole", entity)]
    return [*lines, "end select"]


def _change(name: str, entity: Entity, concrete: Sequence[str], types: TypeNames) -> list[str]:
    is_pointer = entity.storage == "pointer"
    bounds = ", ".join(
        f"{_at(LOWER + n)}:{_at(LOWER + n)} + {_at(EXTENTS + n)} - 1" for n in range(entity.rank)
    )
    bounded = f"{name}({bounds})" if bounds else name
    is_there = f"{'associated' if is_pointer else 'allocated'}({name})"
    free = f"nullify({name})" if is_pointer else f"deallocate({name})"
    lines = [f"if ({_at(ACTION)} /= {Action.LOCATE} .and. {is_there}) {free}"]
    declared = types.of(entity, entity.length or _at(SIZE))
    prefix = f"{declared} :: " if entity.type == "character" and not entity.length else ""
    choices = (
        [(f"{each} :: ", f"type({each})") for each in concrete]
        if entity.type == "class"
        else [(prefix, declared)]
    )
    for number, (prefix, spelled) in enumerate(choices):
        chosen = f"{_at(TYPE)} == {number} .and. {_at(ACTION)} =="
        lines.append(f"if ({chosen} {Action.ALLOCATE}) allocate({prefix}{bounded}, stat=hybrid_status)")
        if is_pointer:
            count = (
                f", [product(hybrid_record({EXTENTS + 1}:{EXTENTS + entity.rank}))]" if entity.rank else ""
            )
            lines += [
                f"if ({chosen} {Action.POINT}) then; block",
                f"{spelled}, pointer{', contiguous' * bool(count)} :: hybrid_flat{axes(bool(count))}",
                f"call c_f_pointer(transfer({_at(ADDRESS)}, c_null_ptr), hybrid_flat{count})",
                f"{bounded} => hybrid_flat",
                "end block; end if",
            ]
    return [*lines, f"if (.not. {is_there}) return"]


def _locate(name: str, entity: Entity) -> list[str]:
    def element(moved: int | None = None) -> str:
        indices = ", ".join(f"{_at(LOWER + n)}{' + 1' * (n == moved)}" for n in range(entity.rank))
        return f"loc({name}({indices}))"

    has_strides = entity.storage == "pointer" and entity.rank
    lines = [f"{_at(FOUND)} = 1; {_at(SIZE)} = storage_size({name}, 8) / 8"]
    for start, inquiry in ((LOWER, "lbound"), (EXTENTS, "shape")) if entity.rank else ():
        lines.append(f"hybrid_record({start + 1}:{start + entity.rank}) = {inquiry}({name}, kind=8)")
    lines.append(f"{_at(ADDRESS)} = {element() if has_strides else f'loc({name})'}")
    return lines + [
        f"{_at(STRIDES + n)} = {element(n)} - {_at(ADDRESS)}" for n in range(entity.rank) if has_strides
    ]


def _at(place: int) -> str:
    return f"hybrid_record({place + 1})"
