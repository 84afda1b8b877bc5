"""Infer a routine's sizes from its arrays, and hold the arrays against their bounds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hybrid.port.fortran.expression import is_affine
from hybrid.port.fortran.signature import Argument, Signature
from hybrid.port.fortran.values import Array


@dataclass(frozen=True)
class Inference:
    """An extent of `array` is `slope * size + offset`."""

    array: str
    axis: int
    slope: int
    offset: int

    def solve(self, shape: tuple[int, ...]) -> int:
        return (shape[self.axis] - self.offset) // self.slope


def is_made_here(argument: Argument) -> bool:
    """Whether it is an output whose size is known before the call, so that the caller need not pass it."""
    return argument.intent == "out" and all(axis.upper for axis in argument.dimensions)


def inferences(signature: Signature) -> dict[str, Inference]:
    """The integer arguments that the shape of a required array gives away."""
    scalars = {a.name for a in signature.arguments if a.intent in ("in", None) and not a.optional}
    found: dict[str, Inference] = {}
    for array in signature.arguments:
        if array.optional or is_made_here(array):
            continue
        for number, axis in enumerate(array.dimensions):
            if axis.upper and len(axis.names) == 1 and is_affine(axis.lower) and is_affine(axis.upper):
                (name,) = axis.names
                at_0, at_1 = (
                    axis.upper.evaluate({name: n}) - axis.lower.evaluate({name: n}) + 1 for n in (0, 1)
                )
                if name in scalars and at_1 != at_0:
                    found.setdefault(name, Inference(array.name, number, at_1 - at_0, at_0))
    return {argument.name: found[argument.name] for argument in signature.arguments if argument.name in found}


def check_shape(array: Argument, buffer: Array, values: Mapping[str, Any], given: set[str]) -> None:
    """Raise unless `buffer` fits. `given` names the sizes that the caller stated.

    Fortran lets a routine work on the start of a longer array. That counts as meant only when it was stated.
    """
    if not array.sized_by <= values.keys():
        return
    if array.length and buffer.itemsize < (length := array.length.evaluate(values)):
        raise ValueError(
            f"{array.name} has {buffer.itemsize} characters, but needs {array.length} = {length}."
        )
    shape, wanted = buffer.shape, array.shape(values)
    fits = [extent in (None, actual) for extent, actual in zip(wanted, shape, strict=True)]
    if array.rank and array.dimensions[-1].names & given and shape[-1] >= (wanted[-1] or 0):
        fits[-1] = True
    if not all(fits):
        sizes = [f"{name} = {values[name]}" for name in sorted(array.sized_by) if np.ndim(values[name]) == 0]
        extents = ", ".join("any" if extent is None else str(extent) for extent in wanted)
        raise ValueError(
            f"{array.name} has shape {shape}, but {array} needs ({extents}{',' * (array.rank == 1)})"
            f"{' when ' * bool(sizes)}{' and '.join(sizes)}."
        )
