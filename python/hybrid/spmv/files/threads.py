"""The readers use Python's threads, which unlike OpenMP's leave a process safe to fork."""

import os

# More gain nothing: one thread reads the file.
MOST_THREADS = 8


def thread_count() -> int:
    return min(len(os.sched_getaffinity(0)), MOST_THREADS)
