"""The quickest way from a small host vector, through one kernel, to another host vector."""

import threading
from collections.abc import Callable

import numpy as np

from hybrid._native.copy import copy_bytes
from hybrid.device.base import Device, ceil_div
from hybrid.device.source import SHARED_HEADERS, Source
from hybrid.operands import HostArray

SOURCE = Source(SHARED_HEADERS / "fetch.cu", ("fetch",))
# Past this, the copy engines' higher rate outweighs their delay.
MOST_BYTES = 4 * 2**20
_BLOCK, _VECTOR_BYTES = 256, 16


class RoundTrip:
    """Kernels read and write pinned memory themselves, so the result crosses the bus as it is computed."""

    def __init__(self, gpu: Device) -> None:
        import cupyx

        self._current_stream = gpu.xp.cuda.get_current_stream
        self._fetch = gpu.kernel(SOURCE)
        self._lock = threading.Lock()
        self._inbox, self._outbox = cupyx.empty_pinned((2, MOST_BYTES), np.int8)
        self._on_gpu = gpu.xp.empty(MOST_BYTES, np.int8)
        self._addresses = (self._inbox.ctypes.data, self._on_gpu.data.ptr, self._outbox.ctypes.data)
        # The pool may have lent that memory to work that is still queued.
        gpu.synchronize()

    def run(self, launch: Callable[[int, int], None], x: HostArray, y: HostArray) -> None:
        """`launch` takes the addresses of x and y, and must write y once, in order.

        Requires: the GPU is current. The vectors are contiguous, and hold at most `MOST_BYTES` each.
        """
        inbox, on_gpu, outbox = self._addresses
        vectors = ceil_div(x.nbytes, _VECTOR_BYTES)
        with self._lock:
            copy_bytes(x.nbytes, x.view(np.int8), self._inbox)
            try:
                self._fetch(ceil_div(vectors, _BLOCK), _BLOCK, inbox, on_gpu, vectors)
                launch(on_gpu, outbox)
            finally:
                self._current_stream().synchronize()
            copy_bytes(y.nbytes, self._outbox, y.view(np.int8))
