"""Turn what a user passes to `compare` into a `Gold` or a `Port`.

A public function is known by its identity. An attribute would not do: `functools.wraps` copies those to a
wrapper, and the harness would then judge the original in the wrapper's place.
"""

import functools
from collections.abc import Callable
from typing import Any

from hybrid.device import Device
from hybrid.harness.protocol import Arguments, Gold, Port, Ready

_golds: dict[int, Gold] = {}
_ports: dict[int, Callable[..., Port]] = {}


def register_gold(function: Callable[..., Any], gold: Gold) -> None:
    _golds[id(function)] = gold


def register_port(function: Callable[..., Any], make_port: Callable[..., Port]) -> None:
    """`make_port` takes the function, and may take the keyword ``kernel``."""
    _ports[id(function)] = functools.partial(make_port, function)


def as_gold(value: Any) -> Gold:
    if id(value) in _golds:
        return _golds[id(value)]
    raise TypeError(f"gold is a {type(value).__name__}. Pass a routine of hybrid.fortran.")


def as_port(value: Any) -> Port:
    if id(value) in _ports:
        return _ports[id(value)]()
    if (
        type(value) is functools.partial
        and id(value.func) in _ports
        and not value.args
        and set(value.keywords) == {"kernel"}
    ):
        return _ports[id(value.func)](**value.keywords)
    if not callable(value):
        raise TypeError(f"port is a {type(value).__name__}. Pass a function, or a kernel from gpu.load.")
    return FunctionPort(value, on_host=id(value) in _golds)


class FunctionPort(Port):
    """A Python function, called like the gold with the device's arrays."""

    def __init__(self, function: Callable[..., Any], name: str | None = None, on_host: bool = False) -> None:
        self.name = name or str(getattr(function, "__name__", type(function).__name__))
        self.on_host = on_host
        self._function = function

    def prepare(self, gold: Gold, arguments: Arguments, device: Device) -> Ready:
        return Ready(gold.prepare_function(self._function, arguments))
