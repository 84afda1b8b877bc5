"""Run work in a child process, so that a crash, a hang or its printing cannot touch the report.

The child is forked. CUDA does not survive that once it is used, so a parent whose children need it must leave
it alone. A child may have children of its own. They share its process group, and so end with it.
"""

import contextlib
import ctypes
import gc
import os
import resource
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn, TypeVar

from hybrid.errors import HybridError, UnavailableError
from hybrid.failures import SIGNALS_OF_THE_MACHINE, is_shortage, limits, may_be_a_shortage
from hybrid.process import turns, watchdog
from hybrid.process.excuses import Excuses
from hybrid.process.signals import ENDINGS

_Value = TypeVar("_Value")
Progress = Callable[[str], None]

_KEPT_BYTES, _KEPT_LINES = 4096, 20
_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)
_is_child = False


class ChildDiedError(HybridError):
    """Its text completes a sentence such as "The gold ..."."""


def in_child(
    work: Callable[[Progress], _Value],
    *,
    timeout: float,
    progress: Progress = lambda step: None,
    printed: Callable[[str], None] = lambda text: None,
) -> _Value:
    """Return or raise what `work` does. `timeout` is for each call of a gold or a port.

    `printed` is given the last lines of the child's output, if there are any.
    """
    turns.give_way()
    receiver, sender = Pipe(duplex=False)
    output, child_output = os.pipe()
    parent, child, tail = os.getpid(), 0, bytearray()
    try:
        # Ctrl-C must wait until the child is known, and has left the terminal's process group.
        with interrupts_held():
            if not (child := fork()):
                be_child(work, timeout, sender, child_output, parent)
            with contextlib.suppress(OSError):
                os.setpgid(child, os.getpgrp() if _is_child else child)
        sender.close()
        os.close(child_output)
        excuses = Excuses(child, timeout)
        outcome = _listen(child, receiver, output, tail, progress, excuses)
    finally:
        with interrupts_held():
            status = end_child(child) if child else 0
            receiver.close()
            os.close(output)
    if lines := tail.decode(errors="replace").rstrip().splitlines()[-_KEPT_LINES:]:
        printed("\n".join(f"    {line}" for line in lines))
    if outcome is None:
        if status == -signal.SIGALRM and excuses.found:
            raise UnavailableError(f"A call ran out of time, but {excuses.found} {limits()}".strip())
        cause = cause_of_death(status, timeout)
        if shortage := next(filter(is_shortage, lines), None):
            cause = f"ran short: {shortage.strip().rstrip('.')}."
        if shortage or -status in SIGNALS_OF_THE_MACHINE or may_be_a_shortage(cause):
            raise UnavailableError(f"A child process {cause} {limits()}".strip())
        raise ChildDiedError(cause)
    kind, value = outcome
    if kind == "raised":
        raise value
    return value  # type: ignore[no-any-return]


def is_child() -> bool:
    """Whether this process can be thrown away."""
    return _is_child


def end_with_parent(number: int) -> None:
    """Have this process sent that signal when its parent ends, however it does."""
    _LIBC.prctl(_PR_SET_PDEATHSIG, number)


def fork() -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        # The parent's garbage may hold what only the parent can free, such as code on a GPU.
        gc.freeze()
    return child


def _listen(
    child: int, receiver: Connection, output: int, tail: bytearray, progress: Progress, excuses: Excuses
) -> tuple[str, Any] | None:
    """Wait for the child's last message, and give None if it dies first."""
    sources: list[Any] = [receiver, output]
    outcome, is_over = None, False
    # A process that the child started may hold its pipes open, so their end is not waited for.
    while (ready := wait(sources, 0 if is_over else 0.05)) or not is_over:
        if output in ready:
            chunk = os.read(output, 65536)
            tail[:] = (tail + chunk)[-_KEPT_BYTES:]
            if not chunk or is_over:
                sources.remove(output)
        if receiver in ready:
            try:
                message = receiver.recv()
            except (EOFError, OSError):
                sources.remove(receiver)
            else:
                if message[0] == "step":
                    progress(message[1])
                else:
                    outcome = message
        is_over = outcome is not None or _has_ended(child)
        excuses.look()
    return outcome


def _has_ended(child: int) -> bool:
    return os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def end_child(child: int) -> int:
    """End the child and all that it started, and return its status."""
    for send, number in ((os.killpg, signal.SIGTERM), (os.kill, signal.SIGKILL)):
        with contextlib.suppress(OSError):
            send(child, number)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    # A compiler gets a moment to remove its temporary files. This ends as soon as the group is empty.
    with contextlib.suppress(OSError):
        for _ in range(30):
            os.killpg(child, 0)
            time.sleep(0.01)
        os.killpg(child, signal.SIGKILL)
    return status


def cause_of_death(status: int, timeout: float) -> str:
    if status == -signal.SIGALRM:
        return f"hung: one call took over {timeout:g} s. If it needs longer, raise --timeout."
    if status == -signal.SIGKILL:
        return "was killed, probably because memory ran out."
    if -status in SIGNALS_OF_THE_MACHINE:
        return f"was ended from outside: {signal.strsignal(-status)}."
    if status < 0:
        return f"crashed: {signal.strsignal(-status)}."
    return f"ended the process, with status {status}: it called exit."


def be_child(
    work: Callable[[Progress], Any], timeout: float, sender: Connection, output: int, parent: int
) -> NoReturn:
    global _is_child
    status = 1
    try:
        if not _is_child:
            os.setpgid(0, 0)
        _is_child = True
        end_with_parent(signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(status)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        sys.stdout = sys.stderr = os.fdopen(output, "w", buffering=1, errors="backslashreplace")
        sys.dont_write_bytecode = True
        watchdog.arm(timeout)
        message: tuple[str, Any]
        try:
            message = "returned", work(lambda step: sender.send(("step", step)))
        except HybridError as error:
            message = "raised", error
        except MemoryError as error:
            message = "raised", MemoryError(str(error))
        except Exception as error:
            # Only the built-in kinds are sure to cross the pipe.
            sent = error if type(error).__module__ == "builtins" else RuntimeError(repr(error))
            sent.add_note(traceback.format_exc())
            message = "raised", sent
        sys.stdout.flush()
        _LIBC.fflush(None)
        sender.send(message)
        status = 0
    except SystemExit as request:
        status = request.code if isinstance(request.code, int) else int(request.code is not None)
    finally:
        os._exit(status)


@contextlib.contextmanager
def interrupts_held() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
