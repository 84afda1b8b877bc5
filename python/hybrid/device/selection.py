"""Turn a ``device=`` or ``--device`` value into a device."""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TypeAlias

from hybrid.device.base import Device
from hybrid.device.discovery import gpu_count
from hybrid.errors import NoGpuError
from hybrid.operands import Array, gpu_number_of

DeviceChoice: TypeAlias = Device | str | int

_default: ContextVar[Device | None] = ContextVar("default_device", default=None)


def select_device(choice: DeviceChoice) -> Device:
    """The device for ``auto``, ``gpu``, ``emulator`` or a GPU's number."""
    if isinstance(choice, Device):
        return choice
    if choice == "emulator":
        return _emulator("It was asked for.")
    if choice == "auto":
        try:
            return _current_gpu()
        except NoGpuError as error:
            return _emulator(str(error))
    if choice == "gpu":
        return _current_gpu()
    if str(choice).isdecimal():
        return _gpu(int(choice))
    raise ValueError(f"device is {choice!r}. Use auto, gpu, emulator or a GPU's number.")


def device_for(choice: DeviceChoice | None, *arrays: Array) -> Device:
    """The device of a port's call: the one named, the enclosing default, the arrays' own, or the GPU."""
    if choice is None:
        choice = _default.get() or "gpu"
    if choice in ("gpu", "auto"):
        for array in arrays:
            if (number := gpu_number_of(array)) is not None:
                return _gpu(number)
    return select_device(choice)


@contextlib.contextmanager
def default_device(device: Device) -> Iterator[None]:
    """A block in which ports that are given no device run on this one."""
    token = _default.set(device)
    try:
        with device.active():
            yield
    finally:
        _default.reset(token)


def _current_gpu() -> Device:
    gpu_count()
    import cupy

    return _gpu(cupy.cuda.runtime.getDevice())


@functools.cache
def _gpu(number: int) -> Device:
    count = gpu_count()
    if number >= count:
        raise NoGpuError(f"There is no GPU {number}. Use a number from 0 to {count - 1}.")
    from hybrid.device.cuda import Gpu

    return Gpu(number)


@functools.cache
def _emulator(reason: str) -> Device:
    from hybrid.device.emulator import Emulator

    return Emulator(reason)
