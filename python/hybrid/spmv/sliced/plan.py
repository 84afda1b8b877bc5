"""Products, updates and the way back to CSR, in the sliced layout."""

import functools
from typing import Any

import numpy as np

from hybrid.device import Device, ceil_div
from hybrid.device.scratch import ScratchLock
from hybrid.operands import Array
from hybrid.spmv.csr import Csr
from hybrid.spmv.plan import Plan
from hybrid.spmv.sliced.analysis import analyse
from hybrid.spmv.sources import BLOCK, WARP, launch, load

_HOT_BLOCK = 1024
_BUNDLE = 4
_FEW_STEPS = 8
# A grid's second axis, which numbers the vectors, ends at 65535.
_MOST_VECTORS = 32768


class SlicedPlan(Plan):
    def __init__(self, device: Device, matrix: Csr) -> None:
        super().__init__(device, matrix)
        analysis = analyse(device, matrix)
        self.method, self.matrix_bytes = analysis.method, analysis.bytes_read
        self._layout = layout = analysis.layout
        self._struct = layout.struct(device)
        self._index = matrix.indices.dtype
        self._kernels = load(device, "sliced_multiply", self.dtype)

        self._threads = WARP * layout.slice_count
        self._long_row_threads = WARP * layout.long_row_count
        self._cleared = layout.rows if layout.leaves_out_rows else 0
        self._partials = device.xp.empty(layout.partial_count, self.dtype)
        self._partials_struct = device.struct(self._partials, 1, 0, 1)
        self._hot_x = device.xp.empty(layout.hot_count, self.dtype)
        self._scratch = ScratchLock(device)
        self._is_one_launch = not (self._cleared or layout.partial_count or layout.hot_count)
        self.writes_y_in_order = self._is_one_launch and layout.natural_slices > 0
        self._blocks = ceil_div(self._threads, BLOCK)
        if layout.lines.size:
            self._multiply = self._kernels["multiply<false>"]
        elif len(layout.values) <= _FEW_STEPS * layout.slice_count:
            self._multiply = self._kernels["multiply_few_diagonals"]
        else:
            self._multiply = self._kernels["multiply<true>"]

    def multiply(self, x: Array, y: Array) -> None:
        if self._is_one_launch:
            self._multiply(self._blocks, BLOCK, self._struct, x, y, None)
            return
        kernels, layout, hot_x, partials = self._kernels, self._struct, self._hot_x, self._partials
        with self._scratch:
            launch(kernels["begin"], max(self._cleared, hot_x.size), layout, x, hot_x, y, self._cleared)
            if hot_x.size:
                blocks = self.device.multiprocessors
                kernels["multiply_hot"](
                    blocks, _HOT_BLOCK, layout, x, hot_x, y, partials, shared=hot_x.nbytes
                )
            else:
                self._multiply(self._blocks, BLOCK, layout, x, y, partials)
            launch(kernels["add_partials"], self._long_row_threads, layout, self._partials_struct, y, 1, 0)

    def multiply_several(self, x: Array, y: Array) -> None:
        if self._cleared:
            y.fill(0)
        for first in range(0, x.shape[1], _MOST_VECTORS):
            self._multiply_columns(x[:, first : first + _MOST_VECTORS], y[:, first : first + _MOST_VECTORS])

    def _multiply_columns(self, x: Array, y: Array) -> None:
        count = x.shape[1]
        partials = self.device.xp.empty((self._layout.partial_count, count), self.dtype)
        vectors = [self.device.struct(array, *_strides(array), count) for array in (x, y, partials)]
        grid = (self._blocks, ceil_div(count, _BUNDLE))
        self._kernels["multiply_several"](grid, BLOCK, self._struct, *vectors)
        grid = (ceil_div(self._long_row_threads, BLOCK), count)
        self._kernels["add_partials"](grid, BLOCK, self._struct, vectors[2], y, *_strides(y))

    def update(self, values: Array) -> None:
        self._decode("replace_values", self._indptr, self._layout.limit, values)

    def to_csr(self) -> Csr:
        indices, values = (self.device.xp.empty(self.entries, dtype) for dtype in (self._index, self.dtype))
        self._decode("read_entries", self._indptr, self._layout.limit, indices, values)
        return Csr(self.shape, self._indptr, indices, values)

    @functools.cached_property
    def _indptr(self) -> Array:
        """Recovered on first use, since products do not need it."""
        lengths = self.device.xp.zeros(self.shape[0] + 1, np.int64)
        self._decode("measure_rows", lengths[1:])
        indptr = self.device.xp.cumsum(lengths).astype(self._index)
        # Any stream may use it from now on.
        self.device.synchronize()
        return indptr

    def _decode(self, name: str, *arguments: Any) -> None:
        kernel = load(self.device, "sliced_decode", self.dtype, self._index)[name]
        launch(kernel, self._threads, self._struct, *arguments)


def _strides(array: Array) -> list[int]:
    return [stride // array.itemsize for stride in array.strides]
