"""A host function as a port: one in CUDA, C or C++, or in a library that is already built."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from hybrid.case import Case, within
from hybrid.check.ports.compiled_port import CompiledPort
from hybrid.check.ports.examination import Examination, examine
from hybrid.check.ports.passing import Passing, Results, names_taken
from hybrid.device import HOST, Device, DeviceChoice, Memory, select_device
from hybrid.device.context import uses_gpu
from hybrid.device.emulator.conditions import is_afresh
from hybrid.errors import LaunchError, UnavailableError
from hybrid.harness.execution import Ready, Runner
from hybrid.harness.protocol import Gold, Judge
from hybrid.harness.timing import time_on_host, with_times
from hybrid.harness.verdict.rules import Rules
from hybrid.languages.c.host_function import HostFunction, Prototype
from hybrid.languages.c.slot import Slot, holds
from hybrid.languages.c.types import VOID, Pointer, Scalar
from hybrid.languages.fortran.interface.signature import Signature
from hybrid.operands import HostArray
from hybrid.process import watchdog
from hybrid.report.record import Result

Builder = Callable[[Device, bool], HostFunction]
"""For a device, given whether that is the first."""

UNTESTED_DIRECTIVES = "The races and the data movement of its directives are untested."
_STREAMS = ("CUstream_st", "ihipStream_t", "cudaStream_t")
_WHOLE_CALL = (
    "Its time is that of the whole call, with its own copies. With --pointers device it is compute alone."
)


class HostPort(CompiledPort):
    """Only a function in CUDA source `is_emulable`."""

    def __init__(
        self,
        name: str,
        signature: Signature,
        build: Builder,
        device: DeviceChoice,
        pointers: str,
        is_emulable: bool,
    ) -> None:
        self.name, self._signature, self._build = name, signature, build
        self._is_emulable, self._takes_device_arrays = is_emulable, pointers == "device"
        # A port that takes host arrays is handed the emulator for its device, even where there is a GPU.
        self._chosen = select_device(device)
        self.on_host = not self._takes_device_arrays and not (is_emulable and self._chosen.kind == "emulator")
        self._functions: dict[tuple[str, bool], HostFunction] = {}
        self._launches_nothing = False

    def compile(self, device: Device) -> None:
        function = self._function(self._chosen)
        self.names = names_taken(function.prototype, function.globals)

    def prepare(self, gold: Gold, buffers: Case, device: Device) -> Ready:
        return self._prepare(gold, buffers, self._chosen)

    def _examination(
        self, gold: Gold, device: Device, is_right: Judge = lambda outputs: False
    ) -> Examination:
        if not self._is_emulable:
            may_race = self._takes_device_arrays or self._function(self._chosen).needs_gpu
            return Examination(notes=["Races were not looked for: that needs its CUDA source."] * may_race)
        examination = examine(self._prepare, gold, self._chosen, is_right)
        self._launches_nothing = examination.launches_nothing
        return examination

    def _function(self, device: Device) -> HostFunction:
        if (key := (device.kind, is_afresh.get())) not in self._functions:
            with watchdog.paused():
                self._functions[key] = self._build(device, not self._functions)
        return self._functions[key]

    def _prepare(self, gold: Gold, buffers: Case, device: Device) -> Ready:
        function = self._function(device)
        is_emulated = self._is_emulable and device.kind == "emulator"
        if (
            device.kind == "emulator"
            and not is_emulated
            and (function.needs_gpu or self._takes_device_arrays)
        ):
            why = "is linked to a GPU's runtime" if function.needs_gpu else "takes device pointers"
            raise UnavailableError(
                f"{self.name} {why}, and the emulator runs only CUDA source. Check it on a GPU."
            )
        memory: Memory = device if self._takes_device_arrays else HOST
        prototype, returned = function.prototype, self._returned(function.prototype, buffers)
        arguments = dataclasses.replace(
            buffers, positions=tuple(name for name in buffers.positions if name != returned)
        )
        new_pinned = _pinned_allocator(device) if self._takes_device_arrays else None
        passing = Passing(prototype, arguments, memory, self._given(prototype, buffers), new_pinned)
        lent = passing.packing.regions if self._takes_device_arrays else []
        # What the function is handed, it must upload itself.
        handed = passing.taken | {name for name in buffers if name.partition("%")[0] in buffers.positions}
        for each in function.globals:
            regions = passing.set_global(
                each, device if each.is_on_device else memory, handed, is_needed=False
            ).regions
            lent = [*lent, *regions] if each.is_on_device or self._takes_device_arrays else lent
        result = np.zeros(prototype.result.size, np.uint8)

        def call_function() -> None:
            passing.packing.copy_in()
            function.call(passing.arguments, result, lent)
            if function.needs_gpu and not self._takes_device_arrays:
                device.synchronize()
            passing.packing.copy_out()
            if str(prototype.result) == "cudaError" and not returned and result.any():
                raise LaunchError(f"{self.name} returns the CUDA error {result.view(np.int32)[0]}.")

        def call() -> Results:
            inputs = passing.around(call_function)
            value = {returned: self._as_gold(prototype, result, buffers[returned])} if returned else {}
            return Results(lambda: {**inputs, **value})

        explained = self._explained(within(buffers, call), passing, gold, device)
        sentences = [function.method, passing.method(), self._unlike_the_gold(prototype, buffers)]
        method = " ".join(filter(None, sentences)) or None
        if is_emulated:
            return Ready(explained, method, ran_on="emulator")
        if self._takes_device_arrays:
            return Ready(explained, method, ran_on="gpu")
        timed = functools.partial(self._timed, gold, function)
        return Ready(explained, method, ran_on="gpu" if function.needs_gpu else "cpu", time=timed)

    def _unlike_the_gold(self, prototype: Prototype, buffers: Case) -> str | None:
        """A name that ends in an underscore is meant for a Fortran caller, which goes by position."""
        if not prototype.name.endswith("_"):
            return None
        for (name, type), argument in zip(prototype.parameters, self._signature.arguments, strict=False):
            is_moved = buffers.path_of(name) not in (None, argument.name)
            if is_moved or isinstance(type, Pointer) == argument.by_value:
                how = f"in the place of {argument.name}" if is_moved else "in another way than the gold"
                return f"It takes {name} {how}, so a call from the gold's Fortran caller is untested."
        return None

    def _returned(self, prototype: Prototype, buffers: Case) -> str | None:
        """The gold's result, if the function returns it and takes no parameter for it."""
        result = self._signature.result
        if not result or result.rank or prototype.result == VOID or str(prototype.result) == "cudaError":
            return None
        if any(buffers.path_of(name) == result.name for name, _ in prototype.parameters):
            return None
        is_whole = (
            isinstance(prototype.result, Scalar)
            and prototype.result.kind in "biu"
            and result.dtype.kind in "bi"
        )
        if not is_whole and not (
            holds(prototype.result, result.dtype) and prototype.result.size == result.dtype.itemsize
        ):
            raise Slot(self.name, "its result", prototype.result).refusal(
                f"of type {result.dtype}", result.dtype
            )
        return result.name

    @staticmethod
    def _as_gold(prototype: Prototype, result: HostArray, buffer: Any) -> HostArray:
        type = prototype.result
        if isinstance(type, Scalar) and type.kind in "biu":
            return result.view(f"{type.kind}{type.size}").astype(buffer.dtype).reshape(())
        return np.array(result.view(buffer.dtype)[0])

    def _given(self, prototype: Prototype, buffers: Case) -> dict[str, Any]:
        """Null for a stream and for an absent optional argument, and the lengths that Fortran appends."""
        arguments = self._signature.arguments
        absent = {each.name for each in arguments if each.optional and each.name not in buffers}
        given: dict[str, Any] = {
            name: None
            for name, type in prototype.parameters
            if isinstance(type, Pointer) and (str(type.target) in _STREAMS or name.lower() in absent)
        }
        lengths = [_length(buffers.get(each.name)) for each in arguments if each.type == "character"]
        last = prototype.parameters[len(arguments) :]
        if len(last) == len(lengths) and all(
            isinstance(type, Scalar) and buffers.find(name) is None for name, type in last
        ):
            given |= {name: length for (name, _), length in zip(last, lengths, strict=True)}
        return given

    def _timed(
        self, gold: Gold, function: HostFunction, result: Result, gold_seconds: float, rules: Rules
    ) -> Result:
        runner = Runner(lambda buffers: self.prepare(gold, buffers, self._chosen), gold.case, HOST)
        runner.run()
        runner.workspace.fill(gold.case, runner.uploads)
        on_gpu = self._chosen.kind == "gpu" and not self._launches_nothing
        with watchdog.one_call():
            on_gpu = on_gpu and uses_gpu(self._chosen, runner.ready.call, function.needs_gpu)
        timing = time_on_host(runner, gold.case.outputs, rules)
        result = with_times(result, gold_seconds, timing, timing if on_gpu else None)
        if on_gpu:
            return dataclasses.replace(result, ran_on="gpu", findings=[_WHOLE_CALL])
        findings = ["It did no work on the GPU, so this is a time on the CPU."] * function.needs_gpu
        return dataclasses.replace(result, ran_on="cpu", findings=findings)


def _length(text: Any) -> int:
    return len(text) if isinstance(text, bytes) else 0 if text is None else int(text.dtype.itemsize)


def _pinned_allocator(device: Device) -> Callable[[int], HostArray]:
    if device.kind == "emulator":
        return lambda size: np.empty(size, np.uint8)
    from hybrid.device.gpu_module import pinned_bytes

    return pinned_bytes
