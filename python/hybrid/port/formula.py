"""Sizes written as arithmetic on names, such as ``nx-2`` or ``nx*ny``."""

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

from hybrid.errors import InputError

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.FloorDiv: operator.floordiv,
}
_LONGEST = 200


def names_in(formula: str) -> set[str]:
    return {node.id.lower() for node in ast.walk(_parse(formula)) if isinstance(node, ast.Name)}


def evaluate(formula: str | int, find: Callable[[str], Any]) -> int:
    """`find` gives the value of a name, or None."""

    def value(node: Any) -> int:
        if isinstance(node, ast.BinOp):
            return _OPERATORS[type(node.op)](value(node.left), value(node.right))
        found: Any = node.value if isinstance(node, ast.Constant) else find(node.id)
        try:
            return operator.index(found.item() if getattr(found, "shape", None) == () else found)
        except TypeError:
            problem = "has no value" if found is None else "is not a whole number"
            raise InputError(f"Cannot work out the size {formula}: {node.id} {problem}.") from None

    try:
        size = value(_parse(formula)) if isinstance(formula, str) else operator.index(formula)
    except ZeroDivisionError:
        raise InputError(f"Cannot work out the size {formula}: it divides by zero.") from None
    if size < 0:
        raise InputError(f"The size {formula} comes to {size}. It must be 0 or more.")
    return size


@functools.lru_cache(256)
def _parse(formula: str) -> ast.expr:
    try:
        tree = ast.parse(formula.strip(), mode="eval").body if len(formula) <= _LONGEST else None
    except (SyntaxError, ValueError):
        tree = None
    allowed = (ast.BinOp, ast.Name, ast.Load, *_OPERATORS)
    if tree is None or not all(
        isinstance(node, allowed) or (isinstance(node, ast.Constant) and type(node.value) is int)
        for node in ast.walk(tree)
    ):
        raise InputError(f"{formula!r} is not a size. Use whole numbers, names and + - * /, as in nx-2.")
    return tree
