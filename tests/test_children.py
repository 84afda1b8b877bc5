"""A child that runs out of time has hung, unless the machine held it up."""

import os
import resource
import signal
import time
from pathlib import Path

import pytest

from hybrid.errors import UnavailableError
from hybrid.process.children import ChildDiedError, in_child

TIMEOUT = 0.6


@pytest.mark.parametrize("stopped", [os.getpid, os.getppid], ids=["the child", "its parent"])
def test_a_suspended_job_has_not_hung(stopped):
    def suspended(progress):
        process = stopped()
        signal.setitimer(signal.ITIMER_REAL, TIMEOUT)
        if not os.fork():
            os.kill(process, signal.SIGSTOP)
            time.sleep(TIMEOUT + 0.1)
            os.kill(process, signal.SIGCONT)
            os._exit(0)
        time.sleep(60)

    def job(progress):
        in_child(suspended, timeout=TIMEOUT)

    with pytest.raises(UnavailableError, match="the job was suspended"):
        in_child(job, timeout=0)


@pytest.mark.parametrize(
    ("room", "error", "words"),
    [(2**27, UnavailableError, "near its limit of memory.*ulimit -v"), (2**30, ChildDiedError, "hung")],
    ids=["tight", "generous"],
)
def test_only_a_tight_limit_on_memory_excuses_a_hang(room, error, words):
    def hang_briefly(progress):
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        time.sleep(60)

    def job(progress):
        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + room, size + room))
        in_child(hang_briefly, timeout=2)

    with pytest.raises(error, match=words):
        in_child(job, timeout=0)
