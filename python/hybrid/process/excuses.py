"""Tell a child that hung from one that the machine held up."""

import contextlib
import os
import resource
import time
from pathlib import Path

_LONGEST_GAP_SECONDS = 1
# OpenBLAS tries for ever to map a buffer, which may take 128 MiB.
_ROOM_BYTES = 256 * 2**20
# The field of /proc/PID/statm that each limit bounds.
_FIELDS = {resource.RLIMIT_AS: 0, resource.RLIMIT_DATA: 5}


class Excuses:
    """`look` must be called many times a second, until the child has ended."""

    def __init__(self, child: int, timeout: float) -> None:
        self.found: str | None = None
        """Why the child may have run out of time through no fault of its own."""
        self._child, self._looked = child, time.monotonic()
        self._longest_gap = min(_LONGEST_GAP_SECONDS, timeout / 2)
        limits = {field: resource.getrlimit(kind)[0] for kind, field in _FIELDS.items()}
        self._limits = {field: limit for field, limit in limits.items() if limit != resource.RLIM_INFINITY}

    def look(self) -> None:
        now = time.monotonic()
        # A batch system stops or freezes this process too, and the child's alarm runs on.
        if now - self._looked > self._longest_gap or self._is_stopped():
            self.found = "the job was suspended. Run it again."
        elif not self.found and self._limits and self._is_nearly_full():
            self.found = "it was near its limit of memory, for which a library may wait for ever."
        self._looked = now

    def _is_stopped(self) -> bool:
        change = os.waitid(os.P_PID, self._child, os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT)
        return change is not None and change.si_code == os.CLD_STOPPED

    def _is_nearly_full(self) -> bool:
        with contextlib.suppress(OSError):
            pages = Path(f"/proc/{self._child}/statm").read_text().split()
            room = (
                limit - int(pages[field]) * resource.getpagesize() for field, limit in self._limits.items()
            )
            return min(room) < _ROOM_BYTES
        return False
