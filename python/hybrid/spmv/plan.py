"""What a matrix becomes once it is ready for one kernel."""

from abc import ABC, abstractmethod

from hybrid.device import Device
from hybrid.operands import Array
from hybrid.spmv.csr import Csr


class Plan(ABC):
    """All arrays are on the plan's device, and have its type. A plan owns its copy of the matrix."""

    method: str
    """What it does, and why, for the report."""
    matrix_bytes: int
    """What one product reads of the matrix."""
    writes_y_in_order = False
    """Whether `multiply` is one launch, which takes addresses as well as arrays, and writes y once."""

    def __init__(self, device: Device, matrix: Csr) -> None:
        self.device = device
        self.shape = matrix.shape
        self.dtype = matrix.values.dtype
        self.entries = matrix.entries

    @abstractmethod
    def multiply(self, x: Array, y: Array) -> None:
        """Queue ``y = A x`` on the current stream. The vectors are contiguous, and do not overlap."""

    def multiply_several(self, x: Array, y: Array) -> None:
        """As `multiply`, for each column of arrays with any strides."""
        column = self.device.xp.empty(self.shape[0], self.dtype)
        for k in range(x.shape[1]):
            self.multiply(self.device.xp.ascontiguousarray(x[:, k]), column)
            y[:, k] = column

    @abstractmethod
    def update(self, values: Array) -> None:
        """Replace the values in place, from a contiguous array in CSR order."""

    @abstractmethod
    def to_csr(self) -> Csr:
        """The matrix, which the caller must not change."""


class CsrPlan(Plan):
    """A plan that keeps the matrix as it came."""

    def __init__(self, device: Device, matrix: Csr) -> None:
        super().__init__(device, matrix)
        device.require_memory(matrix.nbytes, "A copy of the matrix")
        self.matrix = Csr(matrix.shape, matrix.indptr.copy(), matrix.indices.copy(), matrix.values.copy())
        self.matrix_bytes = matrix.nbytes

    def update(self, values: Array) -> None:
        self.matrix.values[...] = values

    def to_csr(self) -> Csr:
        return self.matrix
