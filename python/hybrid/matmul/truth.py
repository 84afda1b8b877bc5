"""An FP32 product in FP64, and the size of its terms."""

import math
from typing import Any

import numpy as np

from hybrid.device import Device, select_device
from hybrid.device.arrays import converted
from hybrid.errors import TooLargeError
from hybrid.matmul.shapes import product_shape
from hybrid.operands import HostArray

# With fewer multiplications than this, the host is done before the GPU has loaded its library.
_GPU_MULTIPLICATIONS = 2**35


def wide_product(a: HostArray, b: HostArray, device: Device, *, with_truth: bool) -> tuple[Any, HostArray]:
    """``A B`` if it is wanted, and ``|A| |B|``, both in FP64 by a library that the gold has no part in."""
    wide = np.result_type(a.dtype, b.dtype, np.float64)
    elements = math.prod(product_shape(a.shape, b.shape))
    needed = wide.itemsize * (2 * (a.size + b.size) + elements)
    if elements * len(b) < _GPU_MULTIPLICATIONS or not _has_room(device, needed):
        device = select_device("emulator")
        device.require_memory(needed, "The product in FP64")

    def product(x: Any, y: Any) -> HostArray:
        result = x @ y
        return device.copy_out(result) if device.kind == "gpu" else np.asarray(result)

    with device.active(), np.errstate(all="ignore"):
        x, y = (
            converted(device, device.asarray(array, "An operand"), wide, "An operand") for array in (a, b)
        )
        return product(x, y) if with_truth else None, product(abs(x), abs(y))


def _has_room(device: Device, needed: int) -> bool:
    try:
        device.require_memory(needed, "The product in FP64")
    except TooLargeError:
        return False
    return True
