"""Which kernel ``"auto"`` stands for."""

import numpy as np

from hybrid.matmul import split, vendor
from hybrid.operands import DType

# With fewer terms, cuBLAS's rounding errors have not yet grown to the split's.
_FEWEST_SPLIT_TERMS = 256
# cuBLAS at its best on an H100: the operations each second on one multiprocessor, and the time to start.
_VENDOR_FLOP_RATE, _VENDOR_START_SECONDS = 0.39e12, 5e-6
# The host takes about this long to queue the split's three kernels, so nothing shorter can gain.
_SPLIT_HOST_SECONDS = 40e-6


def choose_kernel(m: int, k: int, n: int, dtype: DType, architecture: str, multiprocessors: int) -> str:
    """The fastest kernel that is as accurate as the gold, for an m by k matrix times a k by n."""
    if architecture == "emulator" or max(m, k, n) > vendor.LARGEST_EXTENT:
        return "tiled"
    if dtype != np.float32 or architecture != split.ARCHITECTURE or k < _FEWEST_SPLIT_TERMS or m * n == 0:
        return "vendor"
    vendor_seconds = _VENDOR_START_SECONDS + 2 * m * k * n / (_VENDOR_FLOP_RATE * multiprocessors)
    split_seconds = max(split.best_tiling(m, k, n, multiprocessors).estimated_seconds(), _SPLIT_HOST_SECONDS)
    return "split" if split_seconds < vendor_seconds else "vendor"
