"""``--sweep``: the option, and the sizes that it stands for."""

import functools
import itertools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import click

_FEWEST_STEPS, _MOST_STEPS = 5, 15
# No memory holds more elements, and the search for a prime stays instant.
_LARGEST_SIZE = 2**40
_RANGE = re.compile(r"\s*(\d{1,18})\s*:\s*(\d{1,18})\s*")

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class SweepRange:
    names: tuple[str, ...]
    """What takes each size in turn."""
    sizes: tuple[int, ...]

    @property
    def name(self) -> str:
        return ", ".join(self.names)

    def at_each_size(self, function: Callable[..., _Value]) -> dict[str, Callable[..., _Value]]:
        """`function` with each size as its first argument, under a label."""
        return {f"{self.name} {size:,}": functools.partial(function, size) for size in self.sizes}


def sweep_option(name: str | None = None) -> Callable[[Any], Any]:
    """``--sweep LO:HI`` over `name`. With no name it is ``--sweep NAME=LO:HI``, and the user gives one."""
    return click.option(
        "--sweep",
        metavar="LO:HI" if name else "NAME[,NAME]=LO:HI",
        callback=lambda ctx, param, text: None if text is None else _parse(text, name),
        help=f"Run a geometric range of {'sizes' if name else 'values of NAME'}, awkward ones among them, "
        "and find the one from which the GPU wins.",
    )


def _parse(text: str, own_name: str | None) -> SweepRange:
    given, _, bounds = (own_name, "", text) if own_name else text.rpartition("=")
    names = tuple(dict.fromkeys(name.strip() for name in given.split(",")))
    match = _RANGE.fullmatch(bounds)
    if not match or not all(names):
        form, example = ("", "") if own_name else ("NAME=", "n=")
        raise click.BadParameter(
            f"{text!r} is not {form}LO:HI. Write whole numbers with no separators, as in {example}100:10000."
        )
    low, high = int(match[1]), int(match[2])
    if not 1 <= low < high <= _LARGEST_SIZE:
        raise click.BadParameter(
            f"{text!r} is not a range of sizes. LO must be 1 or more, and HI above it, up to {_LARGEST_SIZE}."
        )
    return SweepRange(names, sweep_sizes(low, high))


def sweep_sizes(low: int, high: int) -> tuple[int, ...]:
    """Both ends, and between them sizes that about double. Ports break where tiles do not fit, so these are
    in turn a prime, one past a whole number of tiles, a whole number of them, and one short."""
    steps = min(max(math.ceil(math.log2(high / low)), _FEWEST_STEPS), _MOST_STEPS)
    ratio = (high / low) ** (1 / steps)
    sizes = {low, high}
    for step, offset in zip(range(1, steps), itertools.cycle((None, 1, 0, -1))):
        target = round(low * ratio**step)
        # The largest power of two that leaves a size near its target.
        tile = 2 ** max(math.floor(math.log2(target * min(ratio - 1, 1) / 3)), 0)
        size = _next_prime(target) if offset is None else round(target / tile) * tile + offset
        sizes.add(size if low < size < high else target)
    return tuple(sorted(sizes))


def _next_prime(start: int) -> int:
    return next(n for n in itertools.count(max(start, 2)) if all(n % k for k in range(2, math.isqrt(n) + 1)))
