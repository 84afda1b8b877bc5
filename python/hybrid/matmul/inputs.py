"""The operands of the matmul command, and the original program's checksum."""

from collections.abc import Callable
from typing import cast

import numpy as np

from hybrid.operands import DType, HostArray

_SEED = 0


def pattern(m: int, k: int, n: int, dtype: DType) -> tuple[HostArray, HostArray]:
    """The Fortran program's data: from 0, A is (i + j) % 97 + 1 hundredths, and B is i j % 101 + 1."""
    return _periodic(np.add, 97, (m, k), dtype), _periodic(np.multiply, 101, (k, n), dtype)


def integers(m: int, k: int, n: int, dtype: DType) -> tuple[HostArray, HostArray]:
    """The CUDA program's data: whole numbers from 0 to 49."""
    random = np.random.default_rng(_SEED)
    a, b = (random.integers(50, size=shape, dtype=np.uint8).astype(dtype) for shape in ((m, k), (k, n)))
    return a, b


def normal(m: int, k: int, n: int, dtype: DType) -> tuple[HostArray, HostArray]:
    random = np.random.default_rng(_SEED)
    a, b = np.empty((m, k), dtype), np.empty((k, n), dtype)
    for parts in (a.view(a.real.dtype), b.view(b.real.dtype)):
        random.standard_normal(dtype=parts.dtype, out=parts)
    return a, b


DATA: dict[str, Callable[[int, int, int, DType], tuple[HostArray, HostArray]]] = {
    "pattern": pattern,
    "integers": integers,
    "normal": normal,
}


def corner_checksum(c: HostArray) -> complex:
    """The sum of the top left 16 by 16 corner, row by row, in the result's own precision."""
    corner = np.atleast_2d(c)[:16, :16].ravel()
    return cast(complex, np.cumsum(corner)[-1].item()) if corner.size else 0.0


def _periodic(combine: np.ufunc, period: int, shape: tuple[int, int], dtype: DType) -> HostArray:
    residues = np.arange(period)
    real = dtype.type(0).real.dtype.type
    table = ((combine.outer(residues, residues) % period + 1).astype(real) * real(0.01)).astype(dtype)
    rows, columns = shape
    first_rows: HostArray = table[:rows].take(np.arange(columns) % period, axis=1)
    return first_rows.take(np.arange(rows) % period, axis=0)
