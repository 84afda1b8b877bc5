"""The vendor's product: cuBLAS, or hipBLAS on AMD.

It is called directly because ``cupy.matmul`` can be switched to TF32 from the environment, and does some
thin products with kernels of its own, which flush subnormals.
"""

from typing import Any

import numpy as np

from hybrid.device import Device
from hybrid.device.arrays import address, contiguous
from hybrid.device.dense_launch import Launch
from hybrid.errors import UnavailableError
from hybrid.operands import Array

LARGEST_EXTENT = 2**31 - 1

_ROUTINES = {"f": "sgemm", "d": "dgemm", "F": "cgemm", "D": "zgemm"}
_ONES, _ZEROS = ({code: np.full(1, value, code) for code in _ROUTINES} for value in (1, 0))


def vendor(device: Device, a: Array, b: Array, c: Array) -> Launch:
    if device.kind != "gpu":
        raise UnavailableError("The vendor's library needs a GPU, and cannot be emulated.")
    if max(*a.shape, *b.shape) > LARGEST_EXTENT:
        raise UnavailableError(f"The vendor's library takes no extent over {LARGEST_EXTENT:,}. Use auto.")
    if a.size == 0:
        return lambda a, b, c: c.fill(0)
    if a.flags.forc and b.flags.forc and c.flags.c_contiguous:
        return _gemm(device, a, b)

    def through_copies(a: Array, b: Array, c: Array) -> None:
        a, b, result = (contiguous(device, array, "The vendor's product") for array in (a, b, c))
        _gemm(device, a, b)(a, b, result)
        if result is not c:
            c[...] = result

    return through_copies


def _gemm(device: Device, a: Array, b: Array) -> Launch:
    """For a result in C order. BLAS reads such a matrix as its transpose, so this asks for C' = B' A'."""
    blas, (m, k), n = _library(), a.shape, b.shape[1]
    a_form, a_step = (blas.CUBLAS_OP_N, k) if a.flags.c_contiguous else (blas.CUBLAS_OP_T, m)
    b_form, b_step = (blas.CUBLAS_OP_N, n) if b.flags.c_contiguous else (blas.CUBLAS_OP_T, k)
    routine, handle = getattr(blas, _ROUTINES[a.dtype.char]), device.xp.cuda.device.get_cublas_handle
    one, zero = (address(scalars[a.dtype.char]) for scalars in (_ONES, _ZEROS))
    return lambda a, b, c: routine(
        handle(), b_form, a_form, n, m, k, one, b.data.ptr, b_step, a.data.ptr, a_step, zero, c.data.ptr, n
    )


def _library() -> Any:
    try:
        from cupy.cuda import cublas
    except ImportError as error:
        raise UnavailableError(
            'cuBLAS cannot be loaded. Install it with: pip install "cupy-cuda13x[ctk]" (cupy-cuda12x for a '
            "CUDA 12 driver), or use the kernel tiled."
        ) from error
    return cublas
