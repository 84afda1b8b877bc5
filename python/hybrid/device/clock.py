"""Time work on a GPU with events, and measure the limit of its memory."""

import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hybrid.device.source import Source

if TYPE_CHECKING:
    from hybrid.device.cuda import Gpu

SOURCE = Source(Path(__file__).parent / "kernels" / "clock.cu", ("hold", "read_through"))

_HOLD_CYCLES = 400_000
# A device-wide wait that takes longer than this was waiting for work.
_IDLE_WAIT_SECONDS = 30e-6


class GpuClock:
    """Times one call at a time, as the GPU sees it."""

    def __init__(self, gpu: "Gpu", working_set_bytes: int) -> None:
        self._gpu = gpu
        self._kernels = gpu.load(SOURCE)
        self._start, self._end = gpu.xp.cuda.Event(), gpu.xp.cuda.Event()
        self.flushes = working_set_bytes <= gpu.l2_bytes
        self._sweep = gpu.xp.zeros(gpu.l2_bytes // 2 if self.flushes else 0, "int32")

    def seconds(self, call: Callable[[], object]) -> float:
        if self.flushes:
            self._kernels["read_through"](8 * self._gpu.multiprocessors, 256, self._sweep, self._sweep.size)
        # While the GPU is held the host queues the call, so the events do not time the interpreter.
        self._kernels["hold"](1, 1, _HOLD_CYCLES)
        self._start.record()
        call()
        self._end.record()
        self._end.synchronize()
        ended = time.perf_counter()
        self._gpu.synchronize()
        on_other_streams = time.perf_counter() - ended
        seconds: float = self._gpu.xp.cuda.get_elapsed_time(self._start, self._end) / 1000
        return seconds + (on_other_streams if on_other_streams > _IDLE_WAIT_SECONDS else 0)


@functools.cache
def copy_rate(gpu: "Gpu") -> float:
    """The bytes read and written each second by a large copy."""
    size = min(2**30, gpu.xp.cuda.runtime.memGetInfo()[0] // 4)
    source, destination = gpu.xp.empty((2, size), "uint8")
    clock = GpuClock(gpu, 2 * size)
    samples = [
        clock.seconds(lambda: destination.data.copy_from_device_async(source.data, size)) for _ in range(7)
    ]
    return float(2 * size / statistics.median(samples))
