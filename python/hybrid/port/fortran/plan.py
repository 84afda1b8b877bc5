"""Work out how the values of a call become a routine's buffers. Calls that look alike share one plan."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hybrid.memory import require_host_memory
from hybrid.port.fortran.signature import Argument, Signature
from hybrid.port.fortran.sizes import check_shape, inferences, is_made_here
from hybrid.port.fortran.values import Array, blank, can_take_update, lost_update, to_buffer


@dataclass
class Plan:
    """A place counts among the routine's buffers, and an index among the values of the call."""

    sources: list[tuple[int | None, Array | None]] = field(default_factory=list)
    """For each place, as `gather` in calls.c takes them."""
    converted: list[tuple[int, int, Argument]] = field(default_factory=list)
    """The place and index of each array that needs a copy."""
    updated: list[tuple[int, int, Argument]] = field(default_factory=list)
    """Likewise for the copies that go back after the call."""
    watched: list[tuple[int, int, Argument]] = field(default_factory=list)
    """Likewise for copies with no intent. They go back only if they change: one array may be passed twice."""
    outputs: list[tuple[int, Callable[[], Array]]] = field(default_factory=list)
    """The place of each new array, and what makes it."""
    results: list[tuple[int, Argument, bool]] = field(default_factory=list)
    """The place of each value to return, and whether its buffer will do as it is."""
    flattened: list[int] = field(default_factory=list)


def depends_on_contents(argument: Argument, signature: Signature) -> bool:
    """Whether a plan holds only for the same contents, and not just for the same type and shape."""
    if argument.type == "integer":
        return any(argument.name in other.sized_by for other in signature.buffers)
    return argument.type == "logical" and not argument.rank


def returned(signature: Signature) -> list[Argument]:
    return [a for a in (signature.result, *signature.arguments) if a and a.intent == "out"]


def private_buffer(argument: Argument, value: Any) -> Array:
    """A buffer that the routine may write, as far as its intent lets it."""
    buffer = to_buffer(argument, value)
    return buffer if argument.intent == "in" or buffer.flags.writeable else buffer.copy("F")


def make_plan(
    signature: Signature, arguments: Sequence[Argument], values: Sequence[Any], outer: Sequence[Array | None]
) -> Plan:
    """Check a call that gives `values` for `arguments`. `outer` holds the values of its `outer_sizes`."""
    plan, inferred = Plan(), inferences(signature)
    indices = {argument.name: index for index, argument in enumerate(arguments) if values[index] is not None}
    given: dict[str, Array] = {}
    for place, argument in enumerate(signature.buffers):
        if (index := indices.get(argument.name)) is not None:
            given[argument.name] = _take(plan, place, index, argument, values[index], signature.name)
        elif argument.optional or is_made_here(argument) or argument.name in inferred:
            plan.sources.append((None, None))
        else:
            raise TypeError(f"{signature.name} needs a value for {argument.name}, but got None.")

    buffers = dict(zip(signature.outer_sizes, outer, strict=True)) | given
    known = {name: b if b.ndim else b.item() for name, b in buffers.items() if b is not None}
    known |= {
        name: rule.solve(given[rule.array].shape) for name, rule in inferred.items() if name not in given
    }
    for place, argument in enumerate(signature.buffers):
        if argument.name in given:
            check_shape(argument, given[argument.name], known, set(given))
        elif argument.name in inferred:
            plan.sources[place] = None, to_buffer(argument, known[argument.name])
        elif is_made_here(argument):
            if missing := argument.sized_by - known.keys():
                raise ValueError(
                    f"The size of {argument} needs {', '.join(sorted(missing))}. Give it a value."
                )
            shape = tuple(extent or 0 for extent in argument.shape(known))
            length = argument.length.evaluate(known) if argument.length else None
            size = math.prod(shape) * (length or argument.dtype.itemsize)
            require_host_memory(size, f"The output {argument.name}")
            if argument.type == "character":
                plan.outputs.append((place, functools.partial(blank, argument, shape, length)))
            else:
                plan.outputs.append((place, functools.partial(np.zeros, shape, argument.dtype, "F")))
    for argument in returned(signature):
        if argument.name in given or is_made_here(argument):
            is_ready = argument.rank > 0 and argument.type not in ("character", "logical")
            plan.results.append((signature.buffers.index(argument), argument, is_ready))
    return plan


def _take(plan: Plan, place: int, index: int, argument: Argument, value: Any, routine: str) -> Array:
    """Add one value to the plan, and return its buffer."""
    must_update = argument.intent == "inout" or (argument.intent == "out" and isinstance(value, np.ndarray))
    if must_update and not can_take_update(argument, value):
        raise lost_update(argument, value, f"{routine} updates")
    buffer = private_buffer(argument, value)

    # The contents of strings and logicals are checked, so an array of them is converted anew in each call.
    is_checked = argument.type in ("character", "logical")
    if buffer is value and not is_checked:
        plan.sources.append((index, None))
    else:
        if isinstance(value, int | float | str | np.number):
            plan.sources.append((None if is_checked else index, buffer))
        else:
            plan.sources.append((None, None))
            plan.converted.append((place, index, argument))
        if must_update:
            plan.updated.append((place, index, argument))
        elif argument.intent is None:
            plan.watched.append((place, index, argument))

    # Fortran lets any array stand for a vector, unless the vector takes its shape from it.
    if argument.rank == 1 < buffer.ndim and argument.layout != "assumed_shape":
        plan.flattened.append(place)
        return buffer.reshape(-1, order="F")
    if buffer.ndim != argument.rank:
        wanted = f"an array of rank {argument.rank}" if argument.rank else "a scalar"
        raise ValueError(f"{argument} must be {wanted}, but has shape {buffer.shape}.")
    return buffer
