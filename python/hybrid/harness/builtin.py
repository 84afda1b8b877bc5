"""What the built-in routines share: arrays by position, one result, and ``out=``."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import threadpoolctl

from hybrid.device import Device
from hybrid.harness.buffers import map_floats
from hybrid.harness.chunks import map_chunks, memory_order
from hybrid.harness.protocol import Arguments, Blank, Call, Gold, Inputs, Outputs, Port, Ready, Reference
from hybrid.operands import HostArray


class BuiltinGold(Gold):
    function: Callable[..., Any]
    """Called with the operands, and with ``out=`` if it takes that."""
    parameters: tuple[str, ...]
    output: str

    @abstractmethod
    def check(self, *operands: Any) -> tuple[tuple[Any, ...], Blank]:
        """The operands as arrays and CSR matrices, and the form of the result. Raises as `function` would."""

    @abstractmethod
    def reference(self, operands: tuple[Any, ...], result: HostArray, device: Device) -> Reference: ...

    def operands(self, arguments: Arguments) -> tuple[Any, ...]:
        return tuple(arguments[name] for name in self.parameters)

    def bind(self, inputs: Inputs) -> Arguments:
        given = set(inputs) if isinstance(inputs, Mapping) else None
        if len(inputs) != len(self.parameters) or given not in (None, set(self.parameters)):
            found = f"{len(inputs)} values" if given is None else ", ".join(map(str, inputs))
            raise TypeError(f"{self.name} takes {', '.join(self.parameters)}, but inputs holds {found}.")
        ordered = [inputs[name] for name in self.parameters] if isinstance(inputs, Mapping) else inputs
        operands, blank = self.check(*ordered)
        return {**dict(zip(self.parameters, operands, strict=True)), self.output: blank}

    def prepare(self, arguments: Arguments) -> Call:
        return self.prepare_function(self.function, arguments)

    def prepare_function(self, function: Callable[..., Any], arguments: Arguments) -> Call:
        operands = self.operands(arguments)
        keywords = {"out": arguments[self.output]} if _takes_out(function) else {}

        def call() -> dict[str, Any] | None:
            result = function(*operands, **keywords)
            return None if result is None else {self.output: result}

        return call

    def references(self, arguments: Arguments, outputs: Outputs, device: Device) -> dict[str, Reference]:
        return {self.output: self.reference(self.operands(arguments), outputs[self.output], device)}

    def vary(self, arguments: Arguments, random: np.random.Generator) -> Arguments:
        def rescaled(values: HostArray) -> HostArray:
            # No factor is 1, and none can cause an overflow.
            factors = random.choice(np.array([-1, -0.75, -0.5, 0.625, 0.875], values.real.dtype), 4099)
            varied = np.empty(values.shape, values.dtype, memory_order(values))
            map_chunks(
                lambda old, new: np.multiply(old, np.resize(factors, old.size), out=new), values, varied
            )
            return varied

        return map_floats(arguments, rescaled)

    def threads(self) -> int:
        return openmp_threads()


def openmp_threads() -> int:
    pools = threadpoolctl.ThreadpoolController().select(user_api="openmp").info()
    return max((int(pool["num_threads"]) for pool in pools), default=1)


class BuiltinPort(Port):
    """A public ``gpu`` function, with one of its kernels."""

    def __init__(self, function: Callable[..., Any], kernel: str = "auto") -> None:
        self.name = self.kernel = kernel
        self.function = function

    def prepare(self, gold: Gold, arguments: Arguments, device: Device) -> Ready:
        def port(*operands: Any, out: Any = None) -> Any:
            return self.function(*operands, out=out, kernel=self.kernel, device=device)

        return Ready(gold.prepare_function(port, arguments))


def product_reference(
    gold: HostArray, truth: HostArray, magnitude: HostArray, terms: HostArray | int
) -> Reference:
    """The standard for a product whose elements each sum `terms` terms. `magnitude` is ``|A| |x|``."""
    precision = np.finfo(gold.dtype)
    scale = np.empty(gold.shape, truth.real.dtype, memory_order(gold))
    u, tiny = scale.dtype.type(precision.eps) / 2, scale.dtype.type(precision.smallest_normal)

    def fill(gold: HostArray, truth: HostArray, magnitude: HostArray, counts: Any, scale: HostArray) -> int:
        counts = terms if counts is None else counts
        error = np.abs(gold - truth)
        scale[:] = np.maximum(error, u * (magnitude + np.sqrt(counts) * np.abs(truth))) + tiny
        # No order of summation can be this far off, so the gold or the truth would be at fault.
        possible = (error <= 4 * (counts + 2.0) * (u * magnitude + tiny)) & np.isfinite(scale)
        return int(np.count_nonzero(~possible & np.isfinite(gold)))

    per_element = terms if isinstance(terms, np.ndarray) else None
    impossible = sum(map_chunks(fill, gold, truth, magnitude, per_element, scale))
    doubt = f"In {impossible:,} elements, rounding cannot explain how far the gold is from the truth."
    return Reference(truth, scale, doubts=(doubt,) if impossible else ())


def _takes_out(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind_partial(out=None)
    except (TypeError, ValueError):
        return False
    return True
