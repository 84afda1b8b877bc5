"""Refuse work that cannot fit, before anything is allocated."""

import contextlib
import re
from pathlib import Path

from hybrid.errors import TooLargeError

# Asking costs more than an allocation this small.
SMALL_BYTES = 64 * 2**20


def require_host_memory(needed: int, purpose: str) -> None:
    """Raise `TooLargeError` unless `needed` more bytes fit in this machine's memory."""
    if needed > SMALL_BYTES:
        require_memory(needed, free_host_memory(), purpose, "host memory")


def require_memory(needed: int, free: int, purpose: str, where: str) -> None:
    if needed > free:
        raise TooLargeError(
            f"{purpose} needs {format_bytes(needed)} of {where}, but {format_bytes(free)} is free. "
            "Use a smaller problem, or a machine with more memory."
        )


def free_host_memory() -> int:
    """The bytes that can still be allocated, within the limits of this container or batch job."""
    free = 1024 * _field(Path("/proc/meminfo"), "MemAvailable")
    for group in _control_groups():
        # A group without a limit has no such file, or holds "max" in it.
        with contextlib.suppress(OSError, ValueError):
            limit = int((group / "memory.max").read_text())
            free = min(free, limit - _field(group / "memory.stat", "anon"))
    return free


def format_bytes(count: int) -> str:
    for power, unit in ((18, "EB"), (15, "PB"), (12, "TB"), (9, "GB"), (6, "MB"), (3, "kB")):
        if count >= 10**power:
            return f"{count / 10**power:,.1f} {unit}"
    return f"{count} bytes"


def _control_groups() -> list[Path]:
    membership = Path("/proc/self/cgroup")
    found = membership.exists() and re.search(r"^0::/(.*)$", membership.read_text(), re.MULTILINE)
    own = Path(found[1] if found else "")
    return [Path("/sys/fs/cgroup") / group for group in (own, *own.parents)]


def _field(table: Path, name: str) -> int:
    (value,) = re.findall(rf"^{name}:?\s+(\d+)", table.read_text(), re.MULTILINE)
    return int(value)
