"""``--set``, ``--shape`` and ``--range``: the value that they make for a path, or the option that it
lacks."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from hybrid.check.gold.routine import GoldRoutine
from hybrid.check.inputs import literals
from hybrid.check.request import Request
from hybrid.errors import InputError
from hybrid.harness.comparison import host_bytes_needed
from hybrid.languages.fortran.interface.signature import Entity
from hybrid.languages.fortran.interface.values import to_buffer
from hybrid.memory import require_host_memory
from hybrid.sizes import parse_sizes, size_of, split_outside_brackets, without_subscripts

RANDOM = "random numbers"
Bounds = tuple[tuple[int, ...], tuple[int, ...]]
"""The lower bounds, and the shape."""


class Options:
    """A path with no subscripts stands for that component in every element."""

    def __init__(self, request: Request, gold: GoldRoutine) -> None:
        texts, self.shapes, self.ranges = (
            {gold.full_path(name): text for name, text in table.items()}
            for table in (request.values, request.shapes, request.ranges)
        )
        self.inherited = {(flag, gold.path(name)): name for flag, name in request.defaults.names}
        """The suite's own spelling of each of its defaults."""
        self.idle_shapes = [
            path for path in self.shapes if ("shape", path) in self.inherited and not gold.entity(path)
        ]
        # The sizes of another routine's array are neither needed nor used.
        for path in self.idle_shapes:
            del self.shapes[path]
        self.types = {
            path: text.strip().lower()
            for path, text in texts.items()
            if getattr(gold.entity(path), "type", "") == "class"
        }
        """The dynamic type of each class."""
        self.values = {
            path: _parsed(path, text, gold.entity(path))
            for path, text in texts.items()
            if path not in self.types
        }
        self.short = {
            name: self.values[path]
            for name in request.values
            if (path := gold.full_path(name)) != gold.path(name) and path in self.values
        }
        """What sizes and a function of inputs may also read: what was set, by the ends of its paths."""
        for path, value in self.values.items():
            with contextlib.suppress(InputError):
                if (end := path.rpartition("%")[2]) != path and gold.full_path(end) == path:
                    self.short[end] = value
        self._bytes = 0

    @property
    def names(self) -> set[str]:
        return {*self.values, *self.types, *self.shapes, *self.ranges}

    def names_in_shapes(self) -> set[str]:
        return {
            name
            for text in self.shapes.values()
            for size in parse_sizes(text.replace(":", ","))
            for name in size.names
        } - self.short.keys()

    def bounds(self, path: str, sizes: Mapping[str, Any]) -> Bounds | None:
        """None until all the sizes that its ``--shape`` reads are known."""
        sizes = {**self.short, **sizes}
        if not (text := find(self.shapes, path)) or not all(
            size.names <= sizes.keys() for size in parse_sizes(text.replace(":", ","))
        ):
            return None
        lower, shape = [], []
        for axis in split_outside_brackets(text, ","):
            first, _, last = axis.rpartition(":")
            lower.append(parse_sizes(first or "1")[0].evaluate(sizes))
            shape.append(size_of(parse_sizes(f"({last})-({lower[-1] - 1})" if first else last)[0], sizes.get))
        return tuple(lower), tuple(shape)

    def make(self, path: str, entity: Entity, shape: tuple[int, ...]) -> tuple[Any, str]:
        """A value, and where it came from. Requires: `lacking` names no option for it."""
        self._bytes += math.prod(shape) * entity.dtype.itemsize
        require_host_memory(self._bytes + host_bytes_needed(self._bytes, 0), "This check")
        if (value := find(self.values, path)) is not None:
            return np.full(shape, to_buffer(entity, value), order="F") if shape else value, "--set"
        return _random(path, entity, shape, find(self.ranges, path))[()], RANDOM

    def lacking(self, path: str, entity: Entity, is_array: bool) -> list[str]:
        if find(self.values, path) is not None or find(self.ranges, path):
            return []
        if not is_array or entity.type == "character":
            return [option("set", path, "N" if entity.type == "integer" else "VALUE")]
        return [option("range", path, "LO:HI")] * (entity.type == "integer")


def find(table: Mapping[str, Any], path: str) -> Any:
    return table.get(path, table.get(without_subscripts(path)))


def option(name: str, path: str, placeholder: str) -> str:
    quote = "'" * ("%" in path)
    return f"--{name} {quote}{without_subscripts(path)}={placeholder}{quote}"


def shape_option(path: str, entity: Entity) -> str:
    return option("shape", path, ",".join("NMLKJIHGFEDCBAZ"[: entity.rank]))


def _parsed(path: str, text: str, entity: Entity | None) -> Any:
    if entity and entity.derived:
        raise InputError(
            f"--set {path}: that is of {entity.declared_type}. Set its components, as in --set "
            f"'{path}%NAME=VALUE'."
        )
    return literals.parse(text, entity.type if entity and not entity.unsupported else None, f"--set {path}")


def _random(path: str, entity: Entity, shape: tuple[int, ...], bounds: str | None) -> Any:
    """Seeded by the name, so that an array's values do not depend on which others there are."""
    random = np.random.default_rng(list((path if "%" in path else entity.name).encode()))
    default = "0:1" if entity.type == "logical" else "-1:1"
    low, high = literals.parse_range(bounds or default, entity.type, path)
    if entity.type in ("integer", "logical"):
        return to_buffer(entity, np.asarray(random.integers(low, high, shape[::-1], endpoint=True)).T)
    values = np.asarray(random.uniform(low, high, shape[::-1]))
    if entity.type == "complex":
        values = values + 1j * random.uniform(low, high, shape[::-1])
    return np.asarray(values).T.astype(entity.dtype, copy=False)
