"""All that a set of sources declares."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from hybrid.errors import InputError
from hybrid.languages.fortran.interface.signature import DerivedType, Entity, Signature, Variable
from hybrid.languages.fortran.interface.units import Unit
from hybrid.languages.fortran.text.expansion import find_directives
from hybrid.languages.fortran.text.repair import SUPPLY_ADVICE, Gap

Found = TypeVar("Found")


@dataclass(frozen=True, kw_only=True)
class Catalog:
    """Keys are `module.name`, `block.name`, `procedure.name` for a saved local, or an external's name."""

    description: str
    routines: Mapping[str, Signature]
    variables: Mapping[str, Variable]
    types: Mapping[str, DerivedType]
    saved: Mapping[str, Variable]
    typed_names: Mapping[str, set[str]]
    """The derived types that each name has, in whichever scope."""
    statement_functions: frozenset[str]
    units: tuple[Unit, ...]
    modules: Mapping[str, bytes]
    """The .mod files, with all that is private still so."""
    gaps: tuple[Gap, ...]
    """What was cut for want of a module."""
    notes: tuple[str, ...]
    cut_words: frozenset[str]
    """The names in the procedures that the roots cannot reach, each as ``module.name``."""

    def routine(self, name: str) -> Signature:
        if not matches(name, self.routines):
            if specifics := self.specifics(name):
                if len(specifics) > 1:
                    choice = " or ".join(sorted(routine.name for routine in specifics))
                    raise InputError(f"{name} is a generic name. Choose {choice}.")
                return specifics[0]
            self.require_whole(name)
        return self._find(name, self.routines, "routine")

    def require_whole(self, routine: str) -> None:
        """A CALL that was cut matters only if it is reached."""
        for gap in self.gaps:
            if gap.procedure == routine.lower().rpartition(".")[2] and not gap.is_call:
                raise InputError(f"{gap.message}. {SUPPLY_ADVICE}")

    def specifics(self, generic: str) -> list[Signature]:
        module, _, name = generic.lower().rpartition(".")
        return [
            each for each in self.routines.values() if name in each.generics and module in ("", each.module)
        ]

    def variable(self, name: str) -> Variable:
        return self._find(name, self.variables, "module variable or COMMON member")

    def variable_keys(self, name: str) -> list[str]:
        """Those that `name` may mean. A port may keep a variable in a module of another name."""
        keys = [name] if name in self.variables else self._variables_by_name.get(name.rpartition(".")[2], [])
        return [key for key in keys if not self.variables[key].is_private] or keys

    def concrete_types(self, entity: Entity) -> list[DerivedType]:
        """The types that it can have, its declared one first."""
        family = [
            each
            for each in self.types.values()
            if entity.type == "class" and entity.derived in each.ancestors
        ]
        return [each for each in (self.types[str(entity.derived)], *family) if not each.is_abstract]

    def types_in(self, entities: Iterable[Entity]) -> list[DerivedType]:
        """Those of the entities, and of their components at any depth."""
        found: dict[str, DerivedType] = {}
        waiting = list(entities)
        for entity in waiting:
            for derived in self.concrete_types(entity) if entity.derived and not entity.unsupported else ():
                if derived.key not in found:
                    found[derived.key] = derived
                    waiting += derived.components.values()
        return list(found.values())

    @cached_property
    def directives(self) -> frozenset[str]:
        return find_directives(unit.text for unit in self.units)

    @cached_property
    def _variables_by_name(self) -> dict[str, list[str]]:
        keys: dict[str, list[str]] = {}
        for key, variable in self.variables.items():
            keys.setdefault(variable.name, []).append(key)
        return keys

    def _find(self, name: str, table: Mapping[str, Found], what: str) -> Found:
        found = matches(name, table)
        if len(found) == 1:
            return table[found[0]]
        if found:
            raise InputError(f"{name} is ambiguous in {self.description}. Write {' or '.join(found)}.")
        names = sorted({key.rpartition(".")[2] for key in table})
        shown = names if len(names) <= 12 else difflib.get_close_matches(name.lower(), names, 5, cutoff=0)
        choice = f" Choose from {', '.join(shown)}{', ...' * (shown is not names)}." if names else ""
        raise InputError(f"There is no {what} named {name} in {self.description}.{choice}")


def matches(name: str, table: Mapping[str, object]) -> list[str]:
    """The keys that `name` may mean, with or without its module or block, in any case. Private ones count
    only if there is no public one."""
    name = name.lower()
    keys = [name] if name in table else [key for key in table if key.rpartition(".")[2] == name]
    return [key for key in keys if not getattr(table[key], "is_private", False)] or keys
