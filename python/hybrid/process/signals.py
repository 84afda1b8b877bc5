"""Leave nothing running when this process is told to end."""

import contextlib
import os
import signal
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Terminated(KeyboardInterrupt):
    """Its argument is the signal's number. Whatever gives way to Ctrl-C gives way to this too."""


def raise_on_termination() -> Callable[[], None]:
    """A batch system ends a job with SIGTERM, and a lost login with SIGHUP. Returns a way to undo this."""
    # Under nohup, SIGHUP stays ignored.
    taken = [number for number in ENDINGS[1:] if signal.getsignal(number) == signal.SIG_DFL]

    def handle(handler: Callable[[int, object], None] | signal.Handlers) -> None:
        # Only the main thread may.
        with contextlib.suppress(ValueError):
            for number in taken:
                signal.signal(number, handler)

    handle(_terminate)
    return lambda: handle(signal.SIG_DFL)


def exit_on_termination() -> None:
    """For a pool's worker, which would catch an exception and then wait for more work."""

    def leave(number: int, frame: object) -> None:
        _end_descendants()
        os._exit(128 + number)

    for number in ENDINGS[1:]:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, leave)


def _terminate(number: int, frame: object) -> None:
    _end_descendants()
    raise Terminated(number)


def _end_descendants() -> None:
    # A compiler's driver does not pass the signal on to what it has started.
    # Each is stopped first, or it could start another while they are being listed.
    stopped: set[int] = set()
    while found := set(_descendants()) - stopped:
        _send(found, signal.SIGSTOP)
        stopped |= found
    _send(stopped, signal.SIGTERM)
    _send(stopped, signal.SIGCONT)


def _send(processes: set[int], number: int) -> None:
    for process in processes:
        with contextlib.suppress(OSError):
            os.kill(process, number)


def _descendants() -> list[int]:
    children = defaultdict(list)
    for status in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            parent = (status / "stat").read_bytes().rpartition(b")")[2].split()[1]
            children[int(parent)].append(int(status.name))
    found = children[os.getpid()]
    for process in found:
        found += children[process]
    return found
