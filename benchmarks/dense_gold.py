"""The gold's product and sum against NumPy's, in FP32: python benchmarks/dense_gold.py

Each ratio is NumPy's time over the gold's, with out= given and the same number of threads on both sides.
numpy.add has only one.
"""

import os
import sys
import time
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits
from turns import median_seconds, wall_seconds

from hybrid import fortran
from hybrid.matmul.gold import instruction_sets, packed_product, plain_product

random = np.random.default_rng(0)


def rested_seconds(call: Callable[[], object]) -> float:
    """Each side's threads spin for a while after a call, and would slow the other side."""
    time.sleep(0.15)
    return min(wall_seconds(call) for _ in range(2))


def race_product(order: int, instruction_set: str, threads: int) -> None:
    a, b, c = random.standard_normal((3, order, order), np.float32)
    with threadpool_limits(threads):
        packed_product(a, b, c, instruction_set)
        if not np.array_equal(c[-4:], plain_product(a[-4:], b)):
            sys.exit(f"The {instruction_set} product does not have the bits of the plain loop.")
        ours, theirs = median_seconds(
            rested_seconds,
            lambda: packed_product(a, b, c, instruction_set),
            lambda: np.matmul(a, b, out=c),
            turns=3,
        )
    our_rate, their_rate = (2 * order**3 / seconds / 1e9 for seconds in (ours, theirs))
    print(
        f"matmul {order}, {instruction_set}, {threads} threads: "
        f"{our_rate:.0f} against {their_rate:.0f} GFLOP/s, ratio {theirs / ours:.2f}"
    )


def race_sum(order: int, b_order: str) -> None:
    a, b, c = random.random((3, order, order), np.float32)
    b = np.asarray(b, order=b_order)
    if not np.array_equal(fortran.sum(a, b), a + b):
        sys.exit("The sum is wrong.")
    with threadpool_limits(1):
        ours, theirs = median_seconds(
            wall_seconds, lambda: fortran.sum(a, b, out=c), lambda: np.add(a, b, out=c), turns=7
        )
    print(
        f"sum {order}, C + {b_order}: {ours * 1e3:.1f} against {theirs * 1e3:.1f} ms, "
        f"ratio {theirs / ours:.2f}"
    )


for instruction_set in instruction_sets():
    race_product(2048, instruction_set, 1)
race_product(2048, instruction_sets()[0], len(os.sched_getaffinity(0)))
for b_order in "CF":
    race_sum(4096, b_order)
