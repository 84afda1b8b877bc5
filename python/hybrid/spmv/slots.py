"""The original's form of a matrix: 1-based slots, where column 0 marks an unused one."""

from typing import Any

import numpy as np

from hybrid.operands import Array, DType, promoted_dtype
from hybrid.spmv.csr import INT32_MAX, Csr, check_range, check_rising


def check_slots(x: Array, r: Array, v: Array, a: Array) -> DType:
    """Check all that takes no pass over the arrays, and return the type of the result."""
    for name, array in zip("xrva", (x, r, v, a), strict=True):
        if array.ndim != 1:
            raise ValueError(f"{name} has shape {array.shape}. Pass a vector.")
    for name, array in (("x", x), ("r", r)):
        if array.size and array.dtype.kind not in "iu":
            raise TypeError(f"{name} is {array.dtype}. Pass an array of integers.")
    if r.size != v.size:
        raise ValueError(f"r has {r.size} slots and v has {v.size}. Give each slot a column and a value.")
    if not x.size or int(x[0]) != 1 or int(x[-1]) != r.size + 1:
        found = f"runs from {x[0]} to {x[-1]}" if x.size else "is empty"
        raise ValueError(f"x {found}, but it must run from 1 to {r.size + 1}: one past the last slot.")
    return promoted_dtype(v=v.dtype, a=a.dtype)


def check_slot_structure(x: Array, r: Array, columns: int) -> None:
    check_rising("x", x)
    check_range("r", r, 0, columns)


def slots_to_csr(x: Array, r: Array, v: Array, columns: int, xp: Any = np) -> Csr:
    check_slot_structure(x, r, columns)
    index = np.int32 if max(x.size, r.size, columns) <= INT32_MAX else np.int64
    used = r != 0
    used_before = xp.zeros(r.size + 1, index)
    used_before[1:] = xp.cumsum(used, dtype=index)
    return Csr((x.size - 1, columns), used_before[x - 1], (r[used] - 1).astype(index, copy=False), v[used])
