"""Match the parameters of a kernel or of a rewritten routine to the gold's arguments."""

from collections.abc import Sequence
from typing import Any

from hybrid.errors import InputError
from hybrid.harness.protocol import Arguments, Gold


def key_of(name: str, arguments: Arguments) -> str | None:
    """As Fortran does, this ignores case."""
    return name if name in arguments else next((k for k in arguments if k.lower() == name.lower()), None)


def value_of(name: str, gold: Gold, arguments: Arguments) -> Any:
    key = key_of(name, arguments)
    return gold.look_up(name.lower(), arguments) if key is None else arguments[key]


def match(
    port: str, parameters: Sequence[str], gold: Gold, arguments: Arguments
) -> tuple[list[str], str | None]:
    """The name of each parameter's value, and a note on those that were matched by position.

    Parameters whose names mean nothing to the gold take, in order, the arguments that are left.
    """
    names = [key_of(name, arguments) or name for name in parameters]
    unknown = [n for n, name in enumerate(names) if value_of(name, gold, arguments) is None]
    if not unknown:
        return names, None
    left = [name for name in gold.positions(arguments) if name not in names]
    if len(left) != len(unknown):
        left = [name for name in left if name not in gold.scratch]
    if len(left) != len(unknown):
        spare = f" The arguments of {gold.name} that it does not name are {', '.join(left)}." if left else ""
        raise InputError(
            f"{port} has no value for {', '.join(parameters[n] for n in unknown)}.{spare} "
            "Use the gold's names, or add the values to the inputs."
        )
    for n, name in zip(unknown, left, strict=True):
        names[n] = name
    return names, f"Matched by position: {', '.join(f'{parameters[n]} is {names[n]}' for n in unknown)}."
