"""The Fortran sum."""

from typing import Any

import numpy as np

import hybrid._native.sum as native
from hybrid.dense_operands import host_operands
from hybrid.memory import require_host_memory
from hybrid.operands import HostArray, deliver
from hybrid.sum.shapes import sum_shape


def sum(a: Any, b: Any, /, *, out: HostArray | None = None) -> HostArray:
    """Compute ``a + b`` with the Fortran gold routine.

    Parameters
    ----------
    a, b : array_like
        Arrays of the same shape. They are not changed.
    out : ndarray, optional
        Where to put the result. It may overlap `a` or `b`.

    Returns
    -------
    ndarray of float32, float64, complex64 or complex128
        The sum of each pair of elements: `out`, or else a new array.

    Raises
    ------
    ValueError, TypeError
        If the shapes or types do not fit.
    """
    a, b, c = host_operands(a, b, out, sum_shape, "The sum")
    if c.flags.f_contiguous:
        _add_in_fortran_order(a, b, c)
    else:
        _add_in_fortran_order(a.T, b.T, c.T)
    return deliver(c, out)


def _add_in_fortran_order(a: HostArray, b: HostArray, c: HostArray) -> None:
    if not a.flags.f_contiguous:
        a, b = b, a
    a = _in_fortran_order(a)
    if b.ndim == 2 and not b.flags.f_contiguous:
        getattr(native, f"add_transposed_{c.dtype.name}")(*c.shape, a.ravel("F"), b.ravel("C"), c.ravel("F"))
    else:
        b = _in_fortran_order(b)
        getattr(native, f"add_{c.dtype.name}")(c.size, a.ravel("F"), b.ravel("F"), c.ravel("F"))


def _in_fortran_order(array: HostArray) -> HostArray:
    if not array.flags.f_contiguous:
        require_host_memory(array.nbytes, "The sum")
    return np.asarray(array, order="F")
