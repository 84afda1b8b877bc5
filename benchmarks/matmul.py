"""gpu.matmul against cuBLAS, in FP32 on normal random data: python benchmarks/matmul.py [M,K,N ...]

Each ratio is cupy.matmul's time over ours, with out= given and the data on the GPU.
"GPU" times one call with events, the two sides taking turns. "Wall" times a train of calls on the host's
clock, so it also counts Python's share, and the lower clock rate of a card that is kept busy.
Errors are the largest against FP64, relative to |A||B|, in units of 2^-24.
"""

import os
import sys
from collections.abc import Callable, Iterator

os.environ["CUPY_TF32"] = "0"

import cupy
from turns import median_seconds, train_seconds

from hybrid import gpu
from hybrid.device import select_device
from hybrid.device.clock import GpuClock
from hybrid.matmul.choice import choose_kernel
from hybrid.matmul.inputs import pattern
from hybrid.operands import Array

SHAPES = [
    *((n, n, n) for n in (16384, 8192, 4096, 2048, 1024, 512, 64)),
    (6001, 5003, 7001),
    (4096, 256, 4096),
    (8192, 64, 8192),
    (256, 8192, 256),
    (32, 8192, 16384),
    (16384, 16384, 1),
]
LADDER, LADDER_ORDER = ("naive", "mfma", "exact", "tiled", "vendor", "split"), 4096

device = select_device("gpu")


def normal(m: int, k: int, n: int) -> tuple[Array, Array]:
    random = cupy.random.default_rng(0)
    return random.standard_normal((m, k), "float32"), random.standard_normal((k, n), "float32")


class Product:
    def __init__(self, a: Array, b: Array) -> None:
        self.a, self.b = a, b
        (m, k), n = a.shape, b.shape[1]
        self.c = cupy.empty((m, n), "float32")
        self.flops = 2 * m * k * n
        self.clock = GpuClock(device, self.a.nbytes + self.b.nbytes + self.c.nbytes)
        a, b = self.a.astype("float64"), self.b.astype("float64")
        self._truth, self._magnitude = a @ b, abs(a) @ abs(b)

    def error(self, call: Callable[[], Array]) -> float:
        self.c.fill(cupy.nan)
        c = call()
        agrees = (c == self._truth) | (cupy.isnan(c) & cupy.isnan(self._truth))
        return float(cupy.where(agrees, 0, abs(c - self._truth) / self._magnitude).max()) * 2**24

    def ours(self, kernel: str = "auto") -> Callable[[], Array]:
        return lambda: gpu.matmul(self.a, self.b, out=self.c, kernel=kernel)

    def theirs(self) -> Array:
        return cupy.matmul(self.a, self.b, out=self.c)


def race(m: int, k: int, n: int) -> None:
    product = Product(*normal(m, k, n))
    calls = (product.ours(), product.theirs)
    our_error, their_error = map(product.error, calls)
    if not our_error <= max(their_error, 8):
        sys.exit(f"{m},{k},{n}: our error is {our_error:.1f}, and cuBLAS's is {their_error:.1f}.")
    # Events tick in steps of half a microsecond, so a short product needs many turns.
    ours, theirs = median_seconds(product.clock.seconds, *calls, turns=7 if product.flops > 1e11 else 100)
    count = min(max(round(0.2 / theirs), 3), 500)
    our_wall, their_wall = median_seconds(train_seconds(count, device.synchronize), *calls, turns=3)
    kernel = choose_kernel(m, k, n, product.c.dtype, device.architecture, device.multiprocessors)
    print(
        f"{f'{m},{k},{n}':18} {kernel:6} {ours * 1e6:9.1f} {theirs * 1e6:9.1f} "
        f"{product.flops / ours / 1e12:7.1f} {product.flops / theirs / 1e12:7.1f} "
        f"{theirs / ours:5.2f} {their_wall / our_wall:5.2f} {our_error:6.1f} {their_error:6.1f}"
    )


def climb_ladder() -> None:
    product = Product(*normal(*[LADDER_ORDER] * 3))
    print(f"\nOrder {LADDER_ORDER}   TFLOP/s  error")
    for kernel in LADDER if device.architecture == "sm_90" else LADDER[:-1]:
        error = product.error(product.ours(kernel))
        if not error <= 16:
            sys.exit(f"{kernel}: the error is {error:.1f}.")
        (seconds,) = median_seconds(product.clock.seconds, product.ours(kernel), turns=3)
        print(f"{kernel:12} {product.flops / seconds / 1e12:7.1f} {error:6.1f}")


def other_data() -> Iterator[tuple[str, Array, Array]]:
    a, b = normal(*[LADDER_ORDER] * 3)
    yield "the original's pattern", *map(cupy.asarray, pattern(*[LADDER_ORDER] * 3, a.dtype))
    yield "half zeros", a * (a > 0), b
    yield "diagonal A", cupy.diag(a[0]), b
    yield "two diagonals in A", cupy.diag(a[0]) + cupy.diag(a[1, 40:] / 100, 40), b
    for width in (16, 128, 256):
        yield f"positive band of {width}", cupy.triu(cupy.tril(abs(a), width - 1)), abs(b)
    yield "both triangular", cupy.triu(a), cupy.triu(b)
    spread = 2 ** (60 * cupy.random.default_rng(1).random((2, *a.shape), "float32") - 30)
    yield "lines that span 2^60", a * spread[0], b * spread[1]
    a[5, 7] = cupy.nan
    yield "one NaN", a, b


def race_on_other_data() -> None:
    print(f"\nOrder {LADDER_ORDER}{'ratio':>19}   ours cuBLAS (errors)")
    for name, a, b in other_data():
        product = Product(a, b)
        our_error, their_error = map(product.error, calls := (product.ours(), product.theirs))
        if not our_error <= max(their_error, 8):
            print(f"{name:23} {'-':>5} {our_error:6.1f} {their_error:6.1f}  less accurate, so not timed")
            continue
        ours, theirs = median_seconds(product.clock.seconds, *calls, turns=3)
        print(f"{name:23} {theirs / ours:5.2f} {our_error:6.1f} {their_error:6.1f}")


print(f"{device.name}, CuPy {cupy.__version__}")
print(f"{'':25} {'microseconds':>19} {'TFLOP/s':>15} {'ratio':>11} {'error':>13}")
print(f"{'M,K,N':18} kernel {'ours':>9} {'cuBLAS':>9} {'ours':>7} {'cuBLAS':>7}   GPU  wall   ours cuBLAS")
for shape in [tuple(map(int, word.split(","))) for word in sys.argv[1:]] or SHAPES:
    race(*shape)
if not sys.argv[1:]:
    climb_ladder()
    race_on_other_data()
