"""Move ordinary host memory to and from a GPU through pinned buffers, which the bus can reach directly."""

import threading

import cupy
import cupyx
import numpy as np

from hybrid._native.copy import copy_bytes
from hybrid.operands import Array, HostArray

# Below this the driver's own staging is quicker.
_SMALL_BYTES = 128 * 1024
_BUFFER_BYTES = 8 * 2**20


class Staging:
    """Two buffers take turns: the host works on one while the bus works on the other.

    Both sides of a copy are contiguous, in the same order, and of the same type.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._buffers = [_Buffer(), _Buffer()]

    def copy_in(self, destination: Array, source: HostArray) -> None:
        stream = cupy.cuda.get_current_stream()
        if _goes_directly(source):
            destination.set(source, stream)
            stream.synchronize()
            return
        source = _as_bytes(source)
        with self._lock:
            for turn, start in enumerate(range(0, source.size, _BUFFER_BYTES)):
                buffer, size = self._buffers[turn % 2], min(_BUFFER_BYTES, source.size - start)
                buffer.is_free.synchronize()
                copy_bytes(size, source[start:], buffer.bytes)
                (destination.data + start).copy_from_host_async(buffer.address, size, stream)
                buffer.is_free.record(stream)

    def copy_out(self, source: Array, destination: HostArray) -> None:
        if _goes_directly(destination):
            source.get(out=destination)
            return
        stream, destination = cupy.cuda.get_current_stream(), _as_bytes(destination)
        pieces = [
            (self._buffers[turn % 2], start, min(_BUFFER_BYTES, destination.size - start))
            for turn, start in enumerate(range(0, destination.size, _BUFFER_BYTES))
        ]

        def fetch(buffer: _Buffer, start: int, size: int) -> None:
            stream.wait_event(buffer.is_free)
            (source.data + start).copy_to_host_async(buffer.address, size, stream)
            buffer.is_free.record(stream)

        with self._lock:
            fetch(*pieces[0])
            for turn, (buffer, start, size) in enumerate(pieces, 1):
                if turn < len(pieces):
                    fetch(*pieces[turn])
                buffer.is_free.synchronize()
                copy_bytes(size, buffer.bytes, destination[start:])


class _Buffer:
    def __init__(self) -> None:
        self.bytes = cupyx.empty_pinned(_BUFFER_BYTES, np.int8)
        self.address = self.bytes.ctypes.data
        self.is_free = cupy.cuda.Event(disable_timing=True)
        """Passed when the bus has finished with the buffer."""


def _goes_directly(array: HostArray) -> bool:
    return array.nbytes < _SMALL_BYTES or bool(cupy.cuda.runtime.pointerGetAttributes(array.ctypes.data).type)


def _as_bytes(array: HostArray) -> HostArray:
    return array.ravel("K").view(np.int8)
