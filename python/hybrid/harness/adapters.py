"""Turn what a user passes to `compare` into a `Gold` or a `Port`.

A public function is known by its identity. An attribute would not do: `functools.wraps` copies those to a
wrapper, and the harness would then judge the original in the wrapper's place.
"""

import functools
from collections.abc import Callable, Collection
from contextvars import ContextVar
from typing import Any

from hybrid.device import Device
from hybrid.harness.function_gold import FunctionGold
from hybrid.harness.protocol import Arguments, Call, Gold, Port, Ready

_golds: dict[int, Gold] = {}
_ports: dict[int, Callable[..., Port]] = {}
_gold_types: dict[type, Callable[[Any, Collection[str], str | None], Gold]] = {}
_port_types: dict[type, Callable[[Any], Port]] = {}

running_call: ContextVar[tuple[Gold, Arguments] | None] = ContextVar("running_call", default=None)
"""While a port runs, where the kernels that it launches find their ``__constant__`` values."""


def register_gold(function: Callable[..., Any], gold: Gold) -> None:
    _golds[id(function)] = gold


def register_port(function: Callable[..., Any], make_port: Callable[..., Port]) -> None:
    """`make_port` takes the function, and may take the keyword ``kernel``."""
    _ports[id(function)] = functools.partial(make_port, function)


def register_type(
    kind: type,
    make_port: Callable[[Any], Port],
    make_gold: Callable[[Any, Collection[str], str | None], Gold] | None = None,
) -> None:
    """For what a ``load`` returns. `make_gold` also takes the scratch arrays and the set-up routine."""
    _port_types[kind] = make_port
    if make_gold:
        _gold_types[kind] = make_gold


def as_gold(value: Any, scratch: Collection[str] = (), setup: str | None = None) -> Gold:
    if type(value) in _gold_types:
        return _gold_types[type(value)](value, scratch, setup)
    if not callable(value):
        raise TypeError(f"gold is a {type(value).__name__}. Pass a routine of hybrid.fortran, or a function.")
    if setup is not None:
        raise ValueError("setup names a Fortran routine, so it needs a gold from fortran.load.")
    if id(value) not in _golds:
        return FunctionGold(value, scratch)
    if scratch:
        raise ValueError(f"{value.__name__} has no work arrays. Leave scratch out.")
    return _golds[id(value)]


def as_port(value: Any) -> Port:
    if type(value) in _port_types:
        return _port_types[type(value)](value)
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
        return Ready(with_running_call(gold.prepare_function(self._function, arguments), gold, arguments))


def with_running_call(call: Call, gold: Gold, arguments: Arguments) -> Call:
    def call_in_context() -> Any:
        token = running_call.set((gold, arguments))
        try:
            return call()
        finally:
            running_call.reset(token)

    return call_in_context
