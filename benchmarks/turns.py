"""Time rivals in turns, so that a change in clocks or load falls on all alike."""

import statistics
import time
from collections.abc import Callable


def median_seconds(
    measure: Callable[[Callable[[], object]], float], *calls: Callable[[], object], turns: int
) -> list[float]:
    """The median of each call's time, after one turn to warm up."""
    samples: list[list[float]] = [[] for _ in calls]
    for turn in range(turns + 1):
        # The order alternates: of two equal kernels of a few microseconds, one place was a tenth slower.
        for k in range(len(calls))[:: -1 if turn % 2 else 1]:
            samples[k].append(measure(calls[k]))
    return [statistics.median(times[1:]) for times in samples]


def wall_seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def train_seconds(count: int, wait: Callable[[], None]) -> Callable[[Callable[[], object]], float]:
    """A measure of the time for each of `count` calls that are queued in a row, and then waited for."""

    def measure(call: Callable[[], object]) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    return measure
