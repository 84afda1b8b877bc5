"""What a routine and all that it calls do with precision, and with variables outside them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hybrid.port.fortran.dump import Scope, Symbol, Tree, parse_tree

_PROCEDURE = re.compile(r"CALL ([\w.$]+)|(?<![\w:.$])([a-z][\w$]*)\[")
_REFERENCE = re.compile(r":([a-z][\w$]*)")
_ASSIGNED = re.compile(r"ASSIGN [\w$]+:([a-z][\w$]*)")
_LITERAL = re.compile(r"(?<![\w.])\d\.\d+(?:e-?\d+)?")
_UNFORMATTED = re.compile(r"(?m)^(?:\d+ +)?READ UNIT=(?!.*(?:FMT|NML)=)")
_REINTERPRETS = re.compile(r"\b_*transfer\d*\[")


@dataclass
class _Body:
    """What one scope does by itself."""

    callees: list[Scope] = field(default_factory=list)
    foreign: set[str] = field(default_factory=set)
    single_precision: list[str] = field(default_factory=list)
    real_kinds: set[int] = field(default_factory=set)
    converted_kinds: set[int] = field(default_factory=set)
    unpromotable: str | None = None
    used_variables: set[str] = field(default_factory=set)
    assigned_variables: set[str] = field(default_factory=set)


class CallGraph:
    def __init__(self, scopes: list[Scope]) -> None:
        self._scopes: dict[str, list[Scope]] = {}
        for scope in scopes:
            entries = [line.split()[1] for line in scope.code if line.startswith("ENTRY ")]
            own = scope.find(scope.name)
            for name in {scope.name, *entries, own and own[1].binding} - {None}:
                self._scopes.setdefault(str(name), []).append(scope)
        self._bodies = {id(scope): self._study(scope) for scope in scopes}

    def facts(self, scope: Scope, signature: dict[str, Any]) -> dict[str, Any]:
        """The fields of a `Signature` that depend on the code."""
        bodies, seen = [self._bodies[id(scope)]], {id(scope)}
        for body in bodies:
            for callee in body.callees:
                if id(callee) not in seen:
                    seen.add(id(callee))
                    bodies.append(self._bodies[id(callee)])
        buffers = filter(None, [*signature["arguments"], signature["result"]])
        kinds = {argument.kind for argument in buffers if argument.type in ("real", "complex")}
        return {
            "single_precision": tuple(dict.fromkeys(item for b in bodies for item in b.single_precision)),
            "foreign_calls": frozenset().union(*(body.foreign for body in bodies)),
            "converted_kinds": frozenset().union(*(body.converted_kinds for body in bodies)),
            "used_variables": frozenset().union(*(body.used_variables for body in bodies)),
            "assigned_variables": frozenset().union(*(body.assigned_variables for body in bodies)),
            "unpromotable": next((body.unpromotable for body in bodies if body.unpromotable), None),
            "real_kind": max(kinds or {kind for body in bodies for kind in body.real_kinds}, default=None),
        }

    def _study(self, scope: Scope) -> _Body:
        body, code = _Body(), "\n".join(scope.code)
        called = ["".join(groups) for groups in _PROCEDURE.findall(code)]
        for name in dict.fromkeys([*called, *_REFERENCE.findall(code)]):
            found = scope.find(name)
            symbol = found[1] if found else Symbol(name)
            if "PROCEDURE" in symbol.attributes or not found:
                self._add_call(body, symbol)
            if found and _is_shared(*found):
                body.used_variables.add(name)
            if (kind := _real_kind(symbol)) and "VARIABLE" in symbol.attributes:
                body.real_kinds.add(kind)
                if kind == 4:
                    body.single_precision.append(f"the variable {name} in {scope.name}")
        body.assigned_variables = body.used_variables.intersection(_ASSIGNED.findall(code))
        for literal in filter(_was_rounded_to_single, map(float, dict.fromkeys(_LITERAL.findall(code)))):
            body.single_precision.append(f"the literal {np.float32(literal)!s} in {scope.name}")

        for line in (line for level in scope.lineage() for line in level.equivalences):
            members = [found[1] for found in map(scope.find, _REFERENCE.findall(line)) if found]
            if len(set(map(_real_kind, members))) > 1:
                body.unpromotable = f"{scope.name} lays reals over another type with EQUIVALENCE"
        if body.real_kinds and _REINTERPRETS.search(code):
            body.unpromotable = f"{scope.name} reinterprets bits with TRANSFER"
        if body.real_kinds and _UNFORMATTED.search(code):
            body.unpromotable = f"{scope.name} reads a binary file"

        unchecked = {name for name in called if (found := scope.find(name)) and _has_no_interface(found[1])}
        for line in scope.code:
            if any(name in line for name in unchecked):
                kinds = map(_stated_kind, _arguments(parse_tree(line), unchecked))
                body.converted_kinds.update(filter(None, kinds))
        return body

    def _add_call(self, body: _Body, symbol: Symbol) -> None:
        attributes = symbol.attributes
        if attributes & {"INTRINSIC", "INTRINSIC-PROC", "STATEMENT-PROC"} or any(
            "DUMMY" in a for a in attributes
        ):
            return
        if scopes := self._scopes.get(symbol.binding or symbol.name) or self._scopes.get(symbol.name):
            body.callees += scopes
        elif "PROCEDURE" in attributes and not symbol.name.startswith(("_", "omp_", "acc_", "ieee_", "c_")):
            body.foreign.add(symbol.name)


def _is_shared(home: Scope, symbol: Symbol) -> bool:
    """Whether it is a variable of a module or of a COMMON block."""
    unit = home.symbols.get(home.name)
    is_outside = symbol.home or "IN-COMMON" in symbol.attributes or (unit and "MODULE" in unit.attributes)
    return bool(is_outside) and "VARIABLE" in symbol.attributes


def _has_no_interface(symbol: Symbol) -> bool:
    is_intrinsic = symbol.attributes & {"INTRINSIC", "INTRINSIC-PROC"}
    return "PROCEDURE" in symbol.attributes and not is_intrinsic and "Formal arglist" not in symbol.fields


def _arguments(trees: list[Tree], procedures: set[str]) -> Iterator[Tree]:
    """The actual arguments in each call of one of `procedures`."""
    match trees:
        case [*_, "CALL", str(name), ["", *arguments]] | [str(name), ["", ["", *arguments]]] if (
            name in procedures
        ):
            yield from arguments
    for tree in trees:
        if isinstance(tree, list):
            yield from _arguments(tree, procedures)


def _stated_kind(tree: Tree) -> int | None:
    """The kind of an expression that takes it from a constant, or from REAL or CMPLX."""
    if isinstance(tree, str):
        digits = re.match(r"-?\d\.(\d+)", tree)
        return {8: 4, 16: 8}.get(len(digits[1])) if digits else None
    if tree[0] == "":
        return next(filter(None, map(_stated_kind, tree[1:])), None)
    conversion = re.match(r"__(?:real|cmplx\d)_(\d+)_", str(tree[0]))
    return int(conversion[1]) if conversion else None


def _real_kind(symbol: Symbol) -> int | None:
    found = re.match(r"\((?:REAL|COMPLEX) (\d+)", symbol.fields.get("type spec", ""))
    return int(found[1]) if found else None


def _was_rounded_to_single(value: float) -> bool:
    """The compiler shows 0.1 in FP64 code as 0.10000000149: an FP32 value that needs most of its bits."""
    if not 1e-37 < value < 1e38:
        return False
    single = np.float32(value)
    is_single = float(single) == value or float(f"{single:.8e}") == value != float(str(single))
    return is_single and float(str(single)) != float(single) and bool(single.view(np.uint32) & 0xFFF)
