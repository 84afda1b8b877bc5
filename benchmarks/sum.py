"""gpu.sum against cupy.add, in FP32, with out= given and the data on the GPU: python benchmarks/sum.py"""

import sys
from collections.abc import Callable

import cupy
from turns import median_seconds, train_seconds

from hybrid import gpu
from hybrid.device import select_device
from hybrid.device.clock import GpuClock

device = select_device("gpu")


def race(order: int, b_order: str, measure: Callable[[Callable[[], object]], float]) -> None:
    a, b = cupy.random.default_rng(0).standard_normal((2, order, order), "float32")
    b, c = b.copy(b_order), cupy.full_like(a, cupy.nan)
    if not (gpu.sum(a, b, out=c) == a + b).all():
        sys.exit(f"The sum of order {order} is wrong.")
    ours, theirs = median_seconds(
        measure, lambda: gpu.sum(a, b, out=c), lambda: cupy.add(a, b, out=c), turns=9
    )
    our_rate, their_rate = (3 * c.nbytes / seconds / 1e12 for seconds in (ours, theirs))
    print(
        f"{order:5} C + {b_order} {ours * 1e6:8.1f} {theirs * 1e6:8.1f} "
        f"{our_rate:6.2f} {their_rate:6.2f} {theirs / ours:6.2f}"
    )


print(f"{device.name}, CuPy {cupy.__version__}")
print(f"{'microseconds':>29} {'TB/s':>13}\norder           ours     CuPy   ours   CuPy  ratio")
for b_order in "CF":
    race(16384, b_order, GpuClock(device, 3 * 4 * 16384**2).seconds)
print("On the host's clock, for each call in a train of 1000:")
for b_order in "CF":
    race(10, b_order, train_seconds(1000, device.synchronize))
