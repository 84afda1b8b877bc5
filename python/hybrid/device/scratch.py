"""Share one set of work arrays between threads and streams, with no allocation and no wait on the host."""

import threading
from typing import Any

from hybrid.device.base import Device


class ScratchLock:
    """Held while kernels that use the work arrays are queued. They then run after all that used them before.

    A CUDA graph that is being captured cannot wait for outside work, so its user must order its launches.
    """

    def __init__(self, device: Device) -> None:
        self._cuda = device.xp.cuda if device.kind == "gpu" else None
        self._lock = threading.Lock()
        self._stream: Any = None

    def __enter__(self) -> None:
        self._lock.acquire()
        try:
            if self._cuda:
                self._follow(self._cuda.get_current_stream())
        except BaseException:
            self._lock.release()
            raise

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def _follow(self, stream: Any) -> None:
        last = self._stream
        if last is not None and last.ptr != stream.ptr:
            if stream.is_capturing() or last.is_capturing():
                return
            stream.wait_event(last.record())
        self._stream = stream
