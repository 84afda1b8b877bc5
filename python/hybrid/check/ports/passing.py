"""Pair the parameters and variables of a port in C or CUDA with a case, and pack them."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hybrid.case import ON_DEVICE, Case
from hybrid.check.ports.matching import match
from hybrid.device import Memory
from hybrid.errors import InputError
from hybrid.languages.c.case_values import CaseValues, set_by_name
from hybrid.languages.c.host_function import Global, Prototype
from hybrid.languages.c.leaves import all_leaves, fits_whole, has_value, struct_behind
from hybrid.languages.c.packing import Packing, no_value
from hybrid.languages.c.slot import WrongTypeError, is_array
from hybrid.languages.c.types import CType, Pointer
from hybrid.operands import HostArray
from hybrid.report.wording import first_few
from hybrid.sizes import root_of

_MOST_LISTED = 12


def names_taken(prototype: Prototype, globals: Sequence[Global]) -> set[str]:
    """Of its parameters and variables, and each end of the path of each of their members."""
    roots = [*prototype.parameters, *((each.variable.name, each.variable.type) for each in globals)]
    paths = (leaf.path for name, type in roots for leaf in all_leaves((name,), type, lambda path: None))
    return {name.lower() for name, _ in roots} | {
        "%".join(path[k:]).lower() for path in paths for k in range(len(path))
    }


class Passing:
    """`given` has the parameters that take no value from the case. None is a null pointer."""

    def __init__(
        self,
        prototype: Prototype,
        buffers: Case,
        memory: Memory,
        given: Mapping[str, Any] | None = None,
        new_pinned: Callable[[int], HostArray] | None = None,
    ) -> None:
        self.packing = Packing(prototype.name, memory, new_pinned)
        self._buffers, self._values = buffers, CaseValues(buffers, memory)
        self._parts = [(self.packing, self._values)]
        self._set: list[str] = []
        given = given or {}
        self._note = self._pair(
            prototype.name, [each for each in prototype.parameters if each[0] not in given]
        )
        try:
            self.arguments = [
                self.packing.argument(
                    name,
                    type,
                    (lambda path: given.get("%".join(path))) if name in given else self._values,
                    may_pin=not ON_DEVICE.search(name.lower()),
                )
                for name, type in prototype.parameters
            ]
        except WrongTypeError as error:
            if not self._note:
                raise
            raise WrongTypeError(f"{error} {self._note} If that is wrong, pair them with --bind.") from None

    @property
    def taken(self) -> set[str]:
        """The entries of the case that the port gets."""
        return {entry for _, values in self._parts for entry in values.entries.values()}

    def set_global(self, each: Global, memory: Memory, excluded: Collection[str], is_needed: bool) -> Packing:
        """Returns what copies the variable in and out. A value in the source gives way to an entry alone."""
        packing, values = (
            Packing(self.packing.owner, memory),
            CaseValues(self._buffers, memory, each.has_value, excluded),
        )
        if set_by_name(packing, each, values, is_needed):
            self._set.append(each.variable.name)
        self._parts.append((packing, values))
        return packing

    def around(self, call: Callable[[], None]) -> "Results":
        """Make the call between the copies that the variables need."""
        for packing, _ in self._parts[1:]:
            packing.copy_in()
        call()
        for packing, _ in self._parts[1:]:
            packing.copy_out()
        return Results(self._changed_inputs)

    @property
    def null_members(self) -> list[str]:
        return [
            leaf.name
            for packing, _ in self._parts
            for leaf in packing.unfilled
            if isinstance(leaf.type, Pointer)
        ]

    def method(self) -> str:
        unfilled = [
            leaf.name for packing, _ in self._parts for leaf in packing.unfilled if len(leaf.path) > 1
        ]
        gathered = [name for packing, _ in self._parts for name in packing.gathered]
        sentences = [
            self._note,
            self._set and f"Set by name: {first_few(self._set, _MOST_LISTED)}.",
            unfilled
            and f"Left zero or null, for want of a value in the gold: {first_few(unfilled, _MOST_LISTED)}.",
            gathered
            and f"Any time includes gathering {first_few(gathered)} from its members' arrays, and back.",
        ]
        return " ".join(sentence for sentence in sentences if sentence)

    def _pair(self, port: str, parameters: Sequence[tuple[str, CType]]) -> str | None:
        """Structs go by their members' names. Then what the gold does not know goes by position."""
        buffers, values = self._buffers, self._values
        plain = {name: type for name, type in parameters if not self._is_filled_by_member(port, name, type)}
        roots = {root_of(entry) for entry in values.entries.values()} | {*values.entries.values()}
        roots -= {values.entries.get((name,)) for name in plain}
        left = dataclasses.replace(
            buffers, positions=tuple(name for name in buffers.positions if name not in roots)
        )
        read_only = [name for name, type in plain.items() if not isinstance(type, Pointer) or type.is_const]
        unknown = {name: type for name, type in plain.items() if buffers.find(name) is None}
        try:
            names, note = match(port, list(plain), left, read_only)
        except InputError:
            if structs := [
                name for name, type in unknown.items() if (each := struct_behind(type)) and not each.uniform
            ]:
                raise self._no_members(port, structs[0], unknown[structs[0]]) from None
            raise
        for name, entry in zip(plain, names, strict=True):
            if name in unknown:
                values.entries[name,] = entry
            struct, value = struct_behind(plain[name]), values((name,))
            if struct and (value is None or name in unknown) and not fits_whole(struct, value):
                raise self._no_members(port, name, plain[name])
        return note

    def _is_filled_by_member(self, port: str, name: str, type: CType) -> bool:
        struct, own = struct_behind(type), self._values((name,))
        if not struct or fits_whole(struct, own) or not has_value((name,), type, self._values):
            return False
        found = list(all_leaves((name,), type, self._values))
        self._values.entries.pop((name,), None)
        if is_array(own) and not any(leaf.value is own for leaf in found):
            member = next((leaf.name for leaf in found if leaf.value is None), f"{name}%MEMBER")
            raise InputError(
                f"{port} takes {name} as {type}, but the gold's {name} is an array. "
                f"Say which member takes it, as in --bind '{member}={name}'."
            )
        return True

    @staticmethod
    def _no_members(port: str, name: str, type: CType) -> InputError:
        advice = f"Use the gold's names, or pair them with --bind '{name}%MEMBER=GOLD_NAME'."
        return InputError(f"{no_value(port, name, type, None)} {advice}")

    def _changed_inputs(self) -> dict[str, HostArray]:
        return {
            values.entries[path]: np.array(scalar)
            for packing, values in self._parts
            for path, scalar in packing.changed_scalars().items()
            if path in values.entries
        }


class Results(Mapping[str, Any]):
    """What a call returns. Reading it may wait for the GPU, so that is put off until it is asked for."""

    def __init__(self, read: Callable[[], dict[str, Any]]) -> None:
        self._read = read

    @cached_property
    def _values(self) -> dict[str, Any]:
        return self._read()

    def __getitem__(self, path: str) -> Any:
        return self._values[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
