"""The first two rungs of the ladder, which read CSR as it is."""

import numpy as np

from hybrid.device import Device
from hybrid.operands import Array
from hybrid.spmv.csr import Csr
from hybrid.spmv.plan import CsrPlan
from hybrid.spmv.sources import WARP, launch, load


class ThreadPlan(CsrPlan):
    method = "CSR, one thread to a row."

    def __init__(self, device: Device, matrix: Csr) -> None:
        super().__init__(device, matrix)
        self._kernel = load(device, "thread", self.dtype, matrix.indices.dtype)["spmv_thread"]

    def multiply(self, x: Array, y: Array) -> None:
        matrix, rows = self.matrix, self.shape[0]
        launch(self._kernel, rows, rows, matrix.indptr, matrix.indices, matrix.values, x, y)


class LanesPlan(CsrPlan):
    def __init__(self, device: Device, matrix: Csr) -> None:
        super().__init__(device, matrix)
        self._kernel = load(device, "lanes", self.dtype, matrix.indices.dtype)["spmv_lanes"]
        # About four entries to a lane: enough loads in flight, and few idle lanes.
        mean_length = matrix.entries // max(self.shape[0], 1)
        self._group_bits = min(max(mean_length // 4, 2), WARP).bit_length() - 1
        self.method = f"CSR, {1 << self._group_bits} lanes to a row."

    def multiply(self, x: Array, y: Array) -> None:
        matrix, rows, bits = self.matrix, self.shape[0], self._group_bits
        launch(
            self._kernel,
            rows << bits,
            rows,
            matrix.indptr,
            matrix.indices,
            matrix.values,
            x,
            y,
            np.int32(bits),
        )
