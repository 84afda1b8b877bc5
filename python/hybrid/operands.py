"""The rules for arguments that every built-in gold and port shares."""

import ctypes
from collections.abc import Collection
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""A NumPy array, or a CuPy array."""

HostArray: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

ArrayT = TypeVar("ArrayT")

DTYPES: tuple[DType, ...] = tuple(map(np.dtype, ("float32", "float64", "complex64", "complex128")))

# DLPack's codes for CUDA, ROCm and CUDA managed memory.
_GPU_MEMORY = (2, 10, 13)


def gpu_number_of(value: object) -> int | None:
    locate = None if isinstance(value, np.ndarray) else getattr(value, "__dlpack_device__", None)
    kind, number = locate() if locate else (None, None)
    return number if kind in _GPU_MEMORY else None


def is_on_gpu(value: object) -> bool:
    return gpu_number_of(value) is not None


def host_array(value: Any, name: str) -> HostArray:
    """`value` as a NumPy array of numbers, with no copy where it already is one."""
    if is_on_gpu(value):
        raise TypeError(f"{name} is on a GPU, but this call runs on the CPU. Pass a NumPy array.")
    if np.ma.is_masked(value):
        raise TypeError(f"{name} has masked elements, which would be used as they are. Pass {name}.filled().")
    if hasattr(value, "tocsr"):
        raise TypeError(f"{name} is a sparse matrix, but it must be dense. Pass {name}.toarray().")
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} is a {type(value).__name__} of {array.dtype}. Pass an array of numbers.")
    return array


def promoted_dtype(**dtypes: DType) -> DType:
    """The type of the result for operands of these types, by NumPy's rules."""
    result = np.result_type(*dtypes.values())
    if result not in DTYPES:
        given = " and ".join(f"{name} is {dtype}" for name, dtype in dtypes.items())
        raise TypeError(
            f"{given}, so the result would be {result}. "
            "Convert to float32, float64, complex64 or complex128 with astype."
        )
    return result


def check_out(out: Any, shape: tuple[int, ...], dtype: DType) -> None:
    """Raise unless `out` is an array that can take a result of this shape and type."""
    if not isinstance(out, np.ndarray) and not is_on_gpu(out):
        raise TypeError(f"out is a {type(out).__name__}. Pass an array, or leave it out.")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}.")
    if out.dtype != dtype:
        raise TypeError(f"out is {out.dtype}, but the result is {dtype}. Pass an array of {dtype}.")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise ValueError("out is read-only. Pass an array that can be written.")
    if 0 not in shape and any(step == 0 and size > 1 for step, size in zip(out.strides, shape, strict=True)):
        raise ValueError("out is a broadcast view, so its elements share memory. Pass a full array.")


def deliver(result: ArrayT, out: Array | None) -> ArrayT:
    """`result`, in `out` if there is one."""
    if out is None or out is result:
        return result
    out[...] = result
    return cast(ArrayT, out)


def bytes_at(address: int, size: int) -> HostArray:
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))


def check_kernel(kernel: str, known: Collection[str]) -> None:
    if kernel not in known:
        raise ValueError(f"kernel is {kernel!r}. Use one of: {', '.join(known)}.")


def count_flops(terms: int, dtype: DType) -> int:
    """Of that many products, each added to a sum."""
    return (8 if dtype.kind == "c" else 2) * terms
