"""A loaded routine, called as f2py's are."""

import functools
import inspect
import keyword
import math
from typing import Any, NamedTuple

import numpy as np

from hybrid.memory import require_host_memory
from hybrid.port.fortran.build import Build
from hybrid.port.fortran.signature import Argument, Signature
from hybrid.port.fortran.sizes import check_shape, inferences, is_made_here
from hybrid.port.fortran.values import Array, blank, can_take_update, from_buffer, lost_update, to_buffer

_F_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x2, 0x100, 0x400
_READY = _F_CONTIGUOUS | _ALIGNED | _WRITEABLE


class _Slot(NamedTuple):
    """What each call needs to know of an argument, worked out once."""

    place: int
    argument: Argument
    dtype: np.dtype[Any] | None
    """That of an array that can be passed as it is."""
    scalar_type: type | None
    """That of a Python number that needs no check but of its size, which must be under `limit`."""
    limit: float
    sets_size: bool
    may_change: bool


class _Plan(NamedTuple):
    """What follows from the shapes and sizes of a call."""

    inferred: list[tuple[int, Array]]
    outputs: list[tuple[int, Argument, tuple[int, ...], int | None]]
    flattened: list[int]


class Routine:
    """It returns a function's result and then its intent(out) arguments, and updates the others in place."""

    def __init__(self, build: Build, signature: Signature) -> None:
        self._build = build
        self._signature = signature
        self._entry = build.entry(signature.qualified_name)
        self._inferences = inferences(signature)
        self._slots = {a.name: _slot(place, a, signature) for place, a in enumerate(signature.buffers)}
        self._outputs = [
            self._slots[a.name] for a in (signature.result, *signature.arguments) if a and a.intent == "out"
        ]
        self._slots_for = functools.lru_cache(64)(self._match)
        self._plans: dict[tuple[Any, ...], _Plan] = {}

        self.__name__ = signature.name
        self.__signature__ = _python_signature(signature)
        results = ", ".join(slot.argument.name for slot in self._outputs)
        call = f"{results}{' = ' * bool(results)}{signature.name}{self.__signature__}"
        self.__doc__ = f"{call}\n\nFrom {signature.file.name}:\n\n{signature}"

    def __repr__(self) -> str:
        return f"<Fortran routine {self.__name__}{self.__signature__}>"

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        slots = self._slots_for(len(positional), *named)
        buffers: list[Any] = [None] * len(self._slots)
        sizes: list[Any] = [len(positional), *named]
        numbers, copies = [], []
        for slot, value in zip(slots, (*positional, *named.values()) if named else positional, strict=True):
            place, argument, dtype, scalar_type, limit, sets_size, may_change = slot
            kind = type(value)
            if kind is np.ndarray and value.dtype is dtype and value.flags.num & _READY == _READY:
                buffer = value
            elif kind is scalar_type and -limit < value < limit:
                buffer = np.array(value, dtype)
                if may_change:
                    numbers.append((argument, value, buffer, buffer.item()))
            elif value is None:
                sizes.append(None)
                continue
            else:
                buffer = self._convert(argument, value)
                if may_change and buffer is not value:
                    copies.append((argument, value, buffer))
            buffers[place] = buffer
            sizes.append((buffer.shape, buffer.tobytes()) if sets_size else buffer.shape)

        inferred, outputs, flattened = self._plan(sizes, buffers)
        for place, buffer in inferred:
            buffers[place] = buffer.copy()
        for place, argument, shape, length in outputs:
            buffers[place] = blank(argument, shape, length)
        passed = buffers.copy()
        for place in flattened:
            passed[place] = buffers[place].reshape(-1, order="F")
        self._entry(tuple(passed))

        if copies:
            self._copy_back(copies)
        for argument, value, buffer, before in numbers:
            if buffer.item() != before:
                raise lost_update(argument, value, f"{self.__name__} changed")
        results = [
            from_buffer(s.argument, buffers[s.place]) for s in self._outputs if buffers[s.place] is not None
        ]
        return tuple(results) if len(results) > 1 else results[0] if results else None

    def _bind(self, /, *positional: Any, **named: Any) -> dict[str, Any]:
        """The values of a call, under their Fortran names."""
        pairs = zip(self._slots_for(len(positional), *named), (*positional, *named.values()), strict=True)
        return {slot.argument.name: value for slot, value in pairs if value is not None}

    def _match(self, count: int, /, *names: str) -> list[_Slot]:
        """The argument that each value of a call is for."""
        keywords = [_python_name(name.lower()) for name in names]
        try:
            if len(set(keywords)) < len(keywords):
                raise TypeError("an argument is named twice")
            self.__signature__.bind(*range(count), **dict.fromkeys(keywords))
        except TypeError as error:
            raise TypeError(f"{self.__name__}{self.__signature__}: {error}.") from None
        slots = {_python_name(name): slot for name, slot in self._slots.items()}
        return [slots[name] for name in (*list(self.__signature__.parameters)[:count], *keywords)]

    def _convert(self, argument: Argument, value: Any) -> Array:
        must_update = argument.intent == "inout" or (
            argument.intent == "out" and isinstance(value, np.ndarray)
        )
        if must_update and not can_take_update(argument, value):
            raise lost_update(argument, value, f"{self.__name__} updates")
        buffer = to_buffer(argument, value)
        # A view of something else, such as read-only memory, must not be written without a check.
        if argument.intent != "in" and not buffer.flags.writeable:
            return buffer.copy("F")
        return buffer

    def _copy_back(self, copies: list[tuple[Argument, Any, Array]]) -> None:
        # Look at all first: one array may have been passed twice, and only the copy that changed counts.
        changed = [
            (argument, value, buffer)
            for argument, value, buffer in copies
            if not _is_same(to_buffer(argument, value), buffer)
        ]
        for argument, value, buffer in changed:
            if can_take_update(argument, value):
                value[...] = (
                    np.strings.rstrip(buffer) if value.dtype.kind == "S" else from_buffer(argument, buffer)
                )
        for argument, value, _ in changed:
            if argument.intent != "out" and not can_take_update(argument, value):
                raise lost_update(argument, value, f"{self.__name__} changed")

    def _plan(self, sizes: list[Any], buffers: list[Any]) -> _Plan:
        outer = {}
        for name, variable in self._signature.outer_sizes.items():
            outer[name] = value = self._build.get(variable)
            sizes.append((np.shape(value), np.asarray(value).tobytes()))
        key = tuple(sizes)
        if (plan := self._plans.get(key)) is None:
            if len(self._plans) > 1000:
                self._plans.clear()
            known = {name: value for name, value in outer.items() if value is not None}
            plan = self._plans[key] = self._new_plan(buffers, known)
        return plan

    def _new_plan(self, buffers: list[Any], values: dict[str, Any]) -> _Plan:
        plan = _Plan([], [], [])
        given = {
            name: buffers[slot.place] for name, slot in self._slots.items() if buffers[slot.place] is not None
        }
        for name, (place, argument, *_) in self._slots.items():
            if name not in given:
                if not (argument.optional or is_made_here(argument) or name in self._inferences):
                    raise TypeError(f"{self.__name__} needs a value for {name}, but got None.")
                continue
            # Fortran lets any array stand for a vector, unless the vector takes its shape from it.
            if argument.rank == 1 < given[name].ndim and argument.layout != "assumed_shape":
                plan.flattened.append(place)
                given[name] = given[name].reshape(-1, order="F")
            if given[name].ndim != argument.rank:
                wanted = f"an array of rank {argument.rank}" if argument.rank else "a scalar"
                raise ValueError(f"{argument} must be {wanted}, but has shape {given[name].shape}.")
            values[name] = given[name] if argument.rank else given[name].item()

        for name, inference in self._inferences.items():
            if name not in given:
                values[name] = inference.solve(given[inference.array].shape)
                plan.inferred.append(
                    (self._slots[name].place, to_buffer(self._slots[name].argument, values[name]))
                )
        for name, (place, argument, *_) in self._slots.items():
            if name in given:
                check_shape(argument, given[name], values, set(given))
            elif is_made_here(argument):
                shape = tuple(extent or 0 for extent in argument.shape(values))
                length = argument.length.evaluate(values) if argument.length else None
                require_host_memory(
                    math.prod(shape) * (length or argument.dtype.itemsize), f"The output {name}"
                )
                plan.outputs.append((place, argument, shape, length))
        return plan


def _slot(place: int, argument: Argument, signature: Signature) -> _Slot:
    dtype = argument.dtype if argument.type in ("integer", "real", "complex") else None
    scalar_type: type | None = None
    limit: float = 0
    if argument.intent in ("in", None) and argument.type == "integer":
        scalar_type, limit = int, np.iinfo(argument.dtype).max
    elif argument.intent in ("in", None) and argument.type == "real":
        scalar_type, limit = float, float(np.finfo(np.float32).max)
    sizes = {name for other in signature.buffers for name in other.sized_by}
    sets_size = argument.type == "character" or (argument.type == "integer" and argument.name in sizes)
    return _Slot(place, argument, dtype, scalar_type, limit, sets_size, argument.intent != "in")


def _is_same(a: Array, b: Array) -> bool:
    return np.array_equal(a, b, equal_nan=a.dtype.kind in "fc") and (
        a.dtype.kind != "f" or np.array_equal(np.signbit(a), np.signbit(b))
    )


def _python_signature(signature: Signature) -> inspect.Signature:
    """Required arguments, then optional ones, then sizes. An output's own array goes by keyword."""
    inferred, parameter = inferences(signature), inspect.Parameter
    passed = [a for a in signature.arguments if not is_made_here(a) and a.name not in inferred]
    groups: list[tuple[list[str], Any, Any]] = [
        ([a.name for a in passed if not a.optional], parameter.POSITIONAL_OR_KEYWORD, parameter.empty),
        ([*(a.name for a in passed if a.optional), *inferred], parameter.POSITIONAL_OR_KEYWORD, None),
        ([a.name for a in signature.arguments if is_made_here(a)], parameter.KEYWORD_ONLY, None),
    ]
    return inspect.Signature(
        [
            parameter(_python_name(name), kind, default=default)
            for names, kind, default in groups
            for name in names
        ]
    )


def _python_name(name: str) -> str:
    return name.replace("$", "_") + "_" * keyword.iskeyword(name)
