"""A rewritten Fortran routine as a port."""

import dataclasses
from typing import Any

import numpy as np

from hybrid.device import Device
from hybrid.errors import GoldError, InputError, LaunchError
from hybrid.harness import watchdog
from hybrid.harness.protocol import Arguments, Gold, Port, Ready
from hybrid.port import program
from hybrid.port.fortran.build import Build
from hybrid.port.fortran.routine import Routine
from hybrid.port.fortran.signature import Argument, Signature, matches
from hybrid.port.fortran.values import to_buffer
from hybrid.port.gold import inherited_state
from hybrid.port.matching import match, value_of
from hybrid.port.program import STATE, State


def loaded_port(routine: Routine) -> "FortranPort":
    """Built again as a port is, with the variables that its own library has now."""
    build = routine._build.variant("port")
    name = routine._signature.qualified_name
    return FortranPort(build, build.catalog.routine(name), inherited=inherited_state(routine._build))


class FortranPort(Port):
    on_host = True

    def __init__(
        self, build: Build, signature: Signature, name: str | None = None, inherited: Arguments | None = None
    ) -> None:
        self.name = name or signature.name
        self._build, self._signature, self._inherited = build, signature, inherited or {}
        program.compile_entries(build, [signature.qualified_name])
        if build.sources.has_offload:
            self.findings = ["It ran on the CPU, so the data movement of its offload directives is untested."]

    def prepare(self, gold: Gold, arguments: Arguments, device: Device) -> Ready:
        dummies = [
            a
            for a in self._signature.buffers
            if not a.optional or value_of(a.name, gold, arguments) is not None
        ]
        names, note = match(self.name, [dummy.name for dummy in dummies], gold, arguments)
        values = {
            dummy.name: self._fitted(dummy, name, value_of(name, gold, arguments))
            for dummy, name in zip(dummies, names, strict=True)
        }
        renamed = {dummy.name: name for dummy, name in zip(dummies, names, strict=True)}
        variables = {
            name: value for name, value in arguments.items() if name not in gold.positions(arguments)
        }
        started = self._as_port(lambda: program.start(self._build, self._state(arguments))[0])
        call = program.prepare_call(started, self._signature, values, variables)
        method = " ".join(filter(None, [f"Built with {' '.join(self._build.recipe.flags)}.", note]))
        return Ready(lambda: {renamed.get(k, k): v for k, v in self._as_port(call).items()}, method)

    def _state(self, arguments: Arguments) -> State:
        state: State = arguments.get(STATE, State())
        setup = state.setup
        if setup:
            routines = self._build.catalog.routines
            setup = next(iter(matches(setup, routines) or matches(setup.rpartition(".")[2], routines)), None)
            with watchdog.paused():
                program.compile_entries(self._build, [setup] if setup else [])
        return dataclasses.replace(state, setup=setup, inherited={**state.inherited, **self._inherited})

    def _fitted(self, dummy: Argument, name: str, value: Any) -> Any:
        if not isinstance(value, np.ndarray | np.generic):
            return to_buffer(dummy, value)[()]
        if dummy.rank == 1 < value.ndim and dummy.layout != "assumed_shape" and value.flags.f_contiguous:
            value = value.reshape(-1, order="F")
        is_text = dummy.type == "character" and value.dtype.kind == "S" and not dummy.dtype.itemsize
        is_text |= dummy.type == "character" and np.isscalar(value)
        if value.ndim != dummy.rank or not (is_text or value.dtype == dummy.dtype):
            raise InputError(
                f"{self.name} declares {dummy.declared_type} :: {dummy}, but {name} is {value.dtype} "
                f"of rank {value.ndim}. A port must take the gold's types."
            )
        if not value.flags.f_contiguous:
            raise InputError(f"{self.name} needs {name} in Fortran order. Pass np.asfortranarray({name}).")
        return value

    @staticmethod
    def _as_port(call: Any) -> Any:
        try:
            return call()
        except GoldError as error:
            raise LaunchError(str(error)) from None
