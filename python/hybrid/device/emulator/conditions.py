"""The ways in which a GPU is free to run a port. A right port gives one answer under them all."""

import contextlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass

# As a float or a double, these bytes make a NaN and two huge numbers.
NAN_BYTE, POSITIVE_BYTE, NEGATIVE_BYTE = 0xFF, 0x7E, 0xFE


@dataclass(frozen=True)
class Conditions:
    """findings.hpp has the same fields."""

    is_reversed: bool = False
    """Whether blocks, threads and streams run from last to first."""
    is_watched: bool = False
    """Whether to look for races, which is slower."""
    is_eager: bool = False
    """Whether a stream does its work at once, and not as late as it may."""
    unset_byte: int = NAN_BYTE
    """What fills shared memory and new allocations."""
    most_steps: int = 2**62
    """A step is the start of a thread, or a use of memory."""


@dataclass
class Observations:
    """What the launches under some conditions showed, short of a fault."""

    steps: int = 0
    launches: int = 0
    doubtful_race: str | None = None
    """A race that is harmless in some idioms, such as a flag that is read while it is raised."""
    unset_read: str | None = None
    has_allocated: bool = False
    may_lack_a_wait: bool = False
    is_watch_full: bool = False


current: ContextVar[tuple[Conditions, Observations] | None] = ContextVar("conditions", default=None)
is_afresh = ContextVar("is_afresh", default=False)
"""Whether a port must be loaded anew. What an earlier call left in its variables would hide a race."""


@contextlib.contextmanager
def under(conditions: Conditions) -> Iterator[Observations]:
    token = current.set((conditions, observations := Observations()))
    try:
        yield observations
    finally:
        current.reset(token)


def reverse_order() -> AbstractContextManager[Observations]:
    """Run blocks and threads from last to first, so that a race cannot pass for the serial loop."""
    return under(Conditions(is_reversed=True))
