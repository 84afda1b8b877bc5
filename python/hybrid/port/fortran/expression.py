"""The integer expressions that bound arrays."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hybrid.errors import InputError


def _divide(a: int, b: int) -> int:
    """Fortran's division, which rounds towards zero."""
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _power(base: int, exponent: int) -> int:
    if abs(base) > 1 and exponent > 64:
        raise OverflowError("the power is too large")
    return int(base**exponent)


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "**": _power,
    "max": max,
    "min": min,
    "abs": abs,
    "mod": lambda a, b: a - b * _divide(a, b),
    "modulo": operator.mod,
}
FUNCTIONS = frozenset(name for name in _OPERATIONS if name.isalpha())
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 3}


class Expression:
    """`str` gives it as Fortran."""

    @property
    def names(self) -> frozenset[str]:
        """The arguments and variables that it reads."""
        return frozenset()

    def evaluate(self, values: Mapping[str, Any]) -> int:
        """Its value. Raises `KeyError` if one of `names` is not in `values`."""
        raise NotImplementedError


@dataclass(frozen=True)
class Constant(Expression):
    value: int

    def evaluate(self, values: Mapping[str, Any]) -> int:
        return self.value

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True)
class Name(Expression):
    """An integer scalar, or an element of an integer vector whose first index is `first`."""

    name: str
    index: int | None = None
    first: int = 1

    @property
    def names(self) -> frozenset[str]:
        return frozenset({self.name})

    def evaluate(self, values: Mapping[str, Any]) -> int:
        value = values[self.name]
        if self.index is None:
            return int(value)
        if not 0 <= self.index - self.first < np.size(value):
            raise InputError(f"{self} sets the size of an array, but {self.name} has no such element.")
        return int(np.ravel(value)[self.index - self.first])

    def __str__(self) -> str:
        return self.name if self.index is None else f"{self.name}({self.index})"


@dataclass(frozen=True)
class Size(Expression):
    """The size of an array, or its extent along `axis`, which counts from 1. It reads only `.shape`."""

    name: str
    axis: int | None

    @property
    def names(self) -> frozenset[str]:
        return frozenset({self.name})

    def evaluate(self, values: Mapping[str, Any]) -> int:
        shape = values[self.name].shape
        return int(math.prod(shape) if self.axis is None else shape[self.axis - 1])

    def __str__(self) -> str:
        return f"size({self.name})" if self.axis is None else f"size({self.name}, {self.axis})"


@dataclass(frozen=True)
class Operation(Expression):
    symbol: str
    operands: tuple[Expression, ...]

    @property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(operand.names for operand in self.operands))

    def evaluate(self, values: Mapping[str, Any]) -> int:
        operands = [operand.evaluate(values) for operand in self.operands]
        try:
            return int(_OPERATIONS[self.symbol](*operands))
        except ArithmeticError as error:
            raise InputError(f"Cannot work out the bound {self}: {error}. Check the sizes.") from None

    def __str__(self) -> str:
        if self.symbol in FUNCTIONS:
            return f"{self.symbol}({', '.join(map(str, self.operands))})"
        left, right = self.operands
        level = _PRECEDENCE[self.symbol]
        if self.symbol == "-" and left == Constant(0):
            return f"-{_grouped(right, level + 1)}"
        return f"{_grouped(left, level + (self.symbol == '**'))}{self.symbol}{_grouped(right, level + 1)}"


def is_affine(expression: Expression) -> bool:
    """Whether it is a constant plus multiples of scalars."""
    if isinstance(expression, Operation):
        varying = sum(bool(operand.names) for operand in expression.operands)
        is_linear = expression.symbol in ("+", "-") or (expression.symbol == "*" and varying < 2)
        return is_linear and all(map(is_affine, expression.operands))
    return isinstance(expression, Constant) or (isinstance(expression, Name) and expression.index is None)


def _grouped(expression: Expression, level: int) -> str:
    own = _PRECEDENCE.get(expression.symbol, 4) if isinstance(expression, Operation) else 4
    is_negative = isinstance(expression, Constant) and expression.value < 0
    return f"({expression})" if (1 if is_negative else own) < level else str(expression)
