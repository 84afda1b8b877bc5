"""`hybrid.gpu.SparseOperator`."""

import copy
import math
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import scipy.sparse

from hybrid.device import Device, DeviceChoice
from hybrid.device.arrays import converted
from hybrid.device.round_trip import MOST_BYTES
from hybrid.operands import Array, DType, check_out, deliver, is_on_gpu, promoted_dtype
from hybrid.spmv.csr import Csr, check_matrix, check_vector, is_gpu_matrix
from hybrid.spmv.family import Family, Form
from hybrid.spmv.plan import Plan
from hybrid.spmv.planning import check_kernel, device_of, upload

if TYPE_CHECKING:
    from hybrid.device.cuda import Gpu


class SparseOperator:
    """A sparse matrix that is analysed and uploaded once, and then multiplied many times.

    It serves as the operator of the solvers in `scipy.sparse.linalg` and `cupyx.scipy.sparse.linalg`.
    With any kernel but the vendor's, the same input gives the same bits on every run.

    Parameters
    ----------
    m : SciPy or CuPy sparse matrix
        Any format. The operator keeps its own copy. Integers become floats, by NumPy's rules.
    kernel : {"auto", "exact", "vendor", "thread", "lanes", "sliced"}
        ``"auto"`` is the fastest, ``"exact"`` gives the gold's bits, and ``"vendor"`` is cuSPARSE.
    device : {"gpu", "auto", "emulator"} or int, optional
        The default is the GPU.

    Raises
    ------
    ValueError
        If the row pointers decrease, or a column is out of range.
    NoGpuError
        If the device is a GPU, and there is none.
    """

    ndim = 2
    # So that NumPy refuses `x @ operator`, where it would else try to make an array of the operator.
    __array_ufunc__ = None

    def __init__(self, m: Any, /, *, kernel: str = "auto", device: DeviceChoice | None = None) -> None:
        check_kernel(kernel)
        check_matrix(m)
        dtype = promoted_dtype(m=np.result_type(m.dtype, np.float32))
        chosen = device_of(device, m)
        with chosen.active():
            self._adopt(chosen, upload(chosen, m, dtype), kernel, m.format)

    @classmethod
    def _from_csr(cls, device: Device, matrix: Csr, kernel: str) -> "SparseOperator":
        """Requires: `matrix` is sound and on `device`, which is active."""
        operator = cls.__new__(cls)
        operator._adopt(device, matrix, kernel, "csr")
        return operator

    def _adopt(self, device: Device, matrix: Csr, kernel: str, source_format: str) -> None:
        self._family = Family(device, matrix, kernel)
        self._plan = self._family.original
        self._form = Form(self._plan.dtype)
        self._source_format = source_format

    @property
    def shape(self) -> tuple[int, int]:
        return self._plan.shape

    @property
    def dtype(self) -> DType:
        return self._form.dtype

    @property
    def T(self) -> "SparseOperator":  # noqa: N802
        """The transpose. It is analysed on first use, and follows `update`."""
        return self._transposed(conjugate=False)

    @property
    def H(self) -> "SparseOperator":  # noqa: N802
        """The conjugate transpose. It is analysed on first use, and follows `update`."""
        return self._transposed(conjugate=self.dtype.kind == "c")

    def matvec(self, x: Any, /, out: Array | None = None) -> Array:
        """Compute ``A @ x``, for one vector or for the columns of an array.

        NumPy in gives NumPy out. An array on the GPU gives a CuPy array, on the current stream. With
        contiguous vectors of the operator's type on the GPU, and `out` apart from `x`, a call allocates
        nothing, never waits, and can be captured in a CUDA graph.
        """
        device, plan = self._family.device, self._plan
        # Two short ways for a solver's loop: a product can take less time than the general checks.
        (rows, columns), dtype = plan.shape, plan.dtype
        if plan.writes_y_in_order and device.kind == "gpu" and _is_small_host_vector(x, columns, dtype):
            y: Any = np.empty(rows, dtype) if out is None and rows * dtype.itemsize <= MOST_BYTES else out
            if _is_small_host_vector(y, rows, dtype) and y.flags.writeable:
                with device.active():
                    cast("Gpu", device).round_trip.run(plan.multiply, x, y)
                return y
        x_at, out_at = device.address_of_vector(x, columns, dtype), device.address_of_vector(out, rows, dtype)
        if x_at and out_at and not -rows * dtype.itemsize < out_at - x_at < columns * dtype.itemsize:
            plan.multiply(x, out)
            return out
        return self._general_product(x, out)

    def _general_product(self, x: Any, out: Array | None) -> Array:
        device = self._family.device
        xp = device.xp
        with device.active():
            returns_to_host = device.kind == "gpu" and not is_on_gpu(x if out is None else out)
            x = device.asarray(x, "x")
            check_vector(self.shape, x)
            plan = self._plan_for(x.dtype)
            x, shape = converted(device, x, plan.dtype, "x"), (self.shape[0], *x.shape[1:])
            if out is not None:
                out = device.asarray(out, "out") if is_on_gpu(out) else out
                check_out(out, shape, plan.dtype)

            is_direct = isinstance(out, xp.ndarray) and out.flags.forc and not xp.may_share_memory(out, x)
            if not is_direct:
                device.require_memory(math.prod(shape) * plan.dtype.itemsize, "The result")
            y = out if is_direct else xp.empty(shape, plan.dtype)
            if x.ndim == 1 or x.shape[1] == 1:
                plan.multiply(xp.ascontiguousarray(x), y)
            else:
                plan.multiply_several(x, y)

            return device.copy_out(y, out) if returns_to_host else deliver(y, out)

    def rmatvec(self, x: Any, /, out: Array | None = None) -> Array:
        """Compute ``A.H @ x``."""
        return self.H.matvec(x, out)

    # The solvers ask for a product with several vectors by these names.
    matmat = matvec
    rmatmat = rmatvec

    def __matmul__(self, x: Any) -> Array:
        return self.matvec(x)

    def update(self, values: Any, /) -> None:
        """Give the matrix new values on the same pattern, with no new analysis.

        Parameters
        ----------
        values : array or sparse matrix
            One value for each stored entry, in the order of ``m.data`` for the CSR matrix `m` that the
            operator was made from. Or else a sparse matrix with the same pattern, in any format.
        """
        if self._plan is not self._family.original:
            raise ValueError("This operator is the T or H of another. Update that one, and this one follows.")
        device = self._family.device
        is_matrix = scipy.sparse.issparse(values) or is_gpu_matrix(values)
        if not is_matrix and self._source_format != "csr":
            raise ValueError(
                f"The operator was made from a {self._source_format.upper()} matrix, so the order of the "
                "values is ambiguous. Pass the new matrix itself, or make the operator from m.tocsr()."
            )
        with device.active():
            values = self._values_of(values) if is_matrix else device.asarray(values, "values")
            if values.shape != (self._plan.entries,):
                raise ValueError(
                    f"values has shape {values.shape}, but the matrix has {self._plan.entries} entries."
                )
            if np.result_type(values.dtype, self.dtype) != self.dtype:
                raise TypeError(
                    f"values is {values.dtype}, but the operator is {self.dtype}. Convert it with astype."
                )
            self._family.update(device.xp.ascontiguousarray(values))

    def __repr__(self) -> str:
        device = self._family.device.name
        return f"<SparseOperator of shape {self.shape}, {self.dtype}, on {device}. {self._plan.method}>"

    def _plan_for(self, dtype: DType) -> Plan:
        if dtype == self._form.dtype:
            return self._plan
        return self._family.plan(self._form._replace(dtype=promoted_dtype(m=self.dtype, x=dtype)))

    def _transposed(self, conjugate: bool) -> "SparseOperator":
        view, form = copy.copy(self), self._form
        view._form = Form(form.dtype, not form.is_transposed, form.is_conjugated != conjugate)
        view._plan = self._family.plan(view._form)
        return view

    def _values_of(self, matrix: Any) -> Array:
        check_matrix(matrix)
        device = self._family.device
        new, old = upload(device, matrix, matrix.dtype), self._plan.to_csr()
        pattern = ((new.indptr, old.indptr), (new.indices, old.indices))
        if new.shape != old.shape or not all(device.xp.array_equal(*pair) for pair in pattern):
            raise ValueError("The new matrix has another pattern. Make a new SparseOperator from it.")
        return new.values


def _is_small_host_vector(value: Any, length: int, dtype: DType) -> bool:
    is_vector = type(value) is np.ndarray and value.dtype == dtype and value.shape == (length,)
    return is_vector and value.strides == (dtype.itemsize,) and value.nbytes <= MOST_BYTES
