"""Time rivals in turns, so that a change in clocks or load falls on all alike."""

import statistics
import time
from collections.abc import Callable


def median_seconds(
    measure: Callable[[Callable[[], object]], float], *calls: Callable[[], object], turns: int
) -> list[float]:
    """The median of each call's time, after one turn to warm up."""
    samples = [[measure(call) for call in calls] for _ in range(turns + 1)]
    return [statistics.median(times) for times in zip(*samples[1:], strict=True)]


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
