"""Prepare the arrays of a dense routine ``c = f(a, b)``."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from hybrid.memory import require_host_memory
from hybrid.operands import Array, DType, HostArray, check_out, host_array, promoted_dtype

Shape: TypeAlias = tuple[int, ...]
ShapeRule: TypeAlias = Callable[[Shape, Shape], Shape]
"""Gives the result's shape from those of the operands, or raises `ValueError`."""


def host_operands(
    a: Any, b: Any, out: HostArray | None, rule: ShapeRule, purpose: str
) -> tuple[HostArray, HostArray, HostArray]:
    """Return `a`, `b` and an array for the result: of one type, and each in C or Fortran order.

    The last is `out` where that can be written directly. Pass it to `deliver` afterwards.
    """
    a, b = host_array(a, "a"), host_array(b, "b")
    shape, dtype = describe_result(a, b, out, rule)
    direct = out is not None and _is_ready(out, dtype)
    direct = direct and not (np.may_share_memory(out, a) or np.may_share_memory(out, b))
    copies = sum(x.size for x in (a, b) if not _is_ready(x, dtype))
    require_host_memory(dtype.itemsize * (copies + (0 if direct else math.prod(shape))), purpose)
    a, b = (x if _is_ready(x, dtype) else x.astype(dtype, order="K" if x.ndim < 3 else "A") for x in (a, b))
    return a, b, out if direct and out is not None else np.empty(shape, dtype, order=result_order(a, b))


def describe_result(a: Array, b: Array, out: Array | None, rule: ShapeRule) -> tuple[Shape, DType]:
    """The result's shape and type, once it is sure that the arguments fit together."""
    shape, dtype = rule(a.shape, b.shape), promoted_dtype(a=a.dtype, b=b.dtype)
    if out is not None:
        check_out(out, shape, dtype)
    return shape, dtype


def result_order(a: Array, b: Array) -> Any:
    return "F" if a.flags.f_contiguous and b.flags.f_contiguous else "C"


def _is_ready(array: HostArray, dtype: DType) -> bool:
    return array.dtype == dtype and array.flags.aligned and array.flags.forc
