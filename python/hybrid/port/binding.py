"""Turn named inputs into the arguments of a loaded routine, and the state that it starts from."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hybrid.errors import InputError
from hybrid.harness.protocol import Arguments, Blank
from hybrid.operands import host_array
from hybrid.port.fortran.build import Build
from hybrid.port.fortran.signature import Signature, matches
from hybrid.port.fortran.sizes import check_shape, inferences, is_made_here
from hybrid.port.fortran.values import Array, blank, to_buffer
from hybrid.port.program import STATE, State, is_same, read_variable, settable, start


def bind(
    build: Build, routine: Signature, setup: Signature | None, inputs: Mapping[str, Any], inherited: Arguments
) -> Arguments:
    """A name binds wherever it occurs. One that the Fortran does not know is kept for the ports."""
    values = dict(inputs)
    for name, value in values.items():
        if np.ma.is_masked(value):
            host_array(value, name)
    state = starting_state(build, routine, setup, values, inherited)
    started, after_setup = start(build, state)
    values |= set_up_outputs(state, after_setup)
    arguments = complete(routine, values, started)

    for name, value in inputs.items():
        if name in state.given and name not in arguments:
            # Read back, since a scalar fills an array.
            buffer = np.asarray(read_variable(started, settable(name, build.catalog)[0]))
            arguments[name] = buffer if buffer.ndim else buffer[()]
        elif name not in arguments and name not in state.setup_values:
            arguments[name] = np.asfortranarray(value) if np.ndim(value) else value
    return arguments | {STATE: state}


def starting_state(
    build: Build, routine: Signature, setup: Signature | None, values: Mapping[str, Any], inherited: Arguments
) -> State:
    catalog = build.catalog
    dummies = {a.name: a for signature in (setup, routine) if signature for a in signature.buffers}
    given = {}
    for name, value in (sizes_from_arrays(routine, values) | dict(values)).items():
        variables = [catalog.variables[key] for key in settable(name, catalog)]
        if name in dummies:
            # An argument may share its name with a variable that has nothing to do with it.
            dummy = dummies[name]
            if variables and all((v.rank, dummy.rank, v.dtype) == (0, 0, dummy.dtype) for v in variables):
                given[name] = value
        elif variables:
            given[name] = value
        elif (keys := matches(name, catalog.variables)) and not np.array_equal(build.get(keys[0]), value):
            raise InputError(f"Cannot set {name}: it is a parameter or is protected.")
    if setup is None:
        return State(inherited, given)

    before = start(build, State(inherited, given))[0] if setup.outer_sizes else build
    buffers = complete(setup, sizes_from_arrays(routine, values) | dict(values), before)
    return State(inherited, given, setup.qualified_name, {k: _filled(v) for k, v in buffers.items()})


def set_up_outputs(state: State, after_setup: Mapping[str, Array]) -> dict[str, Any]:
    """What the set-up routine leaves in its own arguments, such as a table, goes on to the routine."""
    return {
        name: value if value.ndim else value[()]
        for name, value in after_setup.items()
        if not is_same(state.setup_values[name], value)
    }


def sizes_from_arrays(signature: Signature, values: Mapping[str, Any]) -> dict[str, int]:
    ranks = {argument.name: argument.rank for argument in signature.arguments}
    shapes = {
        name: (np.size(value),) if ranks[name] == 1 else np.shape(value)
        for name, value in values.items()
        if ranks.get(name) and np.ndim(value)
    }
    return {
        name: inference.solve(shapes[inference.array])
        for name, inference in inferences(signature).items()
        if name not in values and len(shapes.get(inference.array, ())) == ranks[inference.array]
    }


def outer_sizes(signature: Signature, build: Build) -> dict[str, Any]:
    found = {name: build.get(key) for name, key in signature.outer_sizes.items()}
    return {name: value for name, value in found.items() if value is not None}


def complete(signature: Signature, values: Mapping[str, Any], build: Build) -> Arguments:
    """The routine's arguments in their own types and order, with sizes inferred and outputs blank."""
    buffers: dict[str, Array] = {}
    for argument in signature.arguments:
        if argument.name in values:
            buffer = to_buffer(argument, values[argument.name])
            if argument.rank == 1 < buffer.ndim and argument.layout != "assumed_shape":
                buffer = buffer.reshape(-1, order="F")
            if buffer.ndim != argument.rank:
                wanted = f"an array of rank {argument.rank}" if argument.rank else "a scalar"
                raise ValueError(f"{argument} must be {wanted}, but has shape {buffer.shape}.")
            buffers[argument.name] = buffer
    stated, dummies = set(buffers), {argument.name: argument for argument in signature.arguments}
    buffers |= {
        name: to_buffer(dummies[name], n) for name, n in sizes_from_arrays(signature, buffers).items()
    }
    if missing := [
        name for name, a in dummies.items() if not (name in buffers or a.optional or is_made_here(a))
    ]:
        raise TypeError(f"{signature.name} needs {', '.join(missing)}. Add them to the inputs.")

    sizes = outer_sizes(signature, build) | {k: v if v.ndim else v.item() for k, v in buffers.items()}
    arguments: Arguments = {}
    for argument in signature.buffers:
        name = argument.name
        if name in buffers:
            buffer = buffers[name]
            check_shape(argument, buffer, sizes, stated)
            is_plain = argument.intent == "in" or (
                argument.intent is None and not isinstance(values.get(name), np.ndarray)
            )
            if argument.intent == "out":
                arguments[name] = Blank(buffer.shape, buffer.dtype, "F")
            else:
                arguments[name] = buffer[()] if is_plain and not argument.rank else buffer
        elif is_made_here(argument):
            length = argument.length.evaluate(sizes) if argument.length else None
            shape = tuple(extent or 0 for extent in argument.shape(sizes))
            arguments[name] = Blank(shape, blank(argument, (), length).dtype, "F")
    return arguments


def _filled(value: Any) -> Array:
    return np.zeros(value.shape, value.dtype, "F") if isinstance(value, Blank) else np.asarray(value)
