"""From entries in any order to compressed rows. On one thread that takes as long as parsing their text."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.sparse import coo_array, csr_array

from hybrid._native.matrix_files import count_rows, place_entries, sort_short_rows
from hybrid.operands import HostArray
from hybrid.spmv.files.threads import thread_count

SMALLEST_PART = 2**17


def summed_rows(shape: tuple[int, int], rows: HostArray, columns: HostArray, values: HostArray) -> csr_array:
    """Columns are sorted, duplicates are summed and zeros are kept. The indices must be in range."""
    # Each part has a counter for every row, so it should have more entries than that.
    parts = min(thread_count(), values.size // max(shape[0], SMALLEST_PART))
    if parts < 2 or max(*shape, values.size) >= 2**31 or values.dtype not in (np.float64, np.complex128):
        return coo_array((values, (rows, columns)), shape=shape).tocsr()
    matrix = csr_array(_gathered(shape[0], rows, columns, np.ascontiguousarray(values), parts), shape=shape)
    matrix.sum_duplicates()
    return matrix


def _gathered(
    height: int, rows: HostArray, columns: HostArray, values: HostArray, parts: int
) -> tuple[HostArray, HostArray, HostArray]:
    indptr, indices, data = np.zeros(height + 1, np.int32), np.empty_like(columns), np.empty_like(values)
    slots = (values.size, values.itemsize // 8, indices, data.view(np.float64))
    listed = list(zip(*(np.array_split(array, parts) for array in (rows, columns, values)), strict=True))
    counts = np.zeros((parts, height), np.int32)

    def count(part: int) -> None:
        count_rows(height, listed[part][0].size, listed[part][0], counts[part])

    def place(part: int) -> None:
        rows, columns, values = listed[part]
        place_entries(height, rows.size, rows, columns, values.view(np.float64), starts[part], *slots)

    def sort(part: int) -> None:
        first, last = height * part // parts, height * (part + 1) // parts
        sort_short_rows(last - first, indptr[first : last + 1], *slots)

    with ThreadPoolExecutor(parts) as pool:
        list(pool.map(count, range(parts)))
        np.cumsum(counts.sum(axis=0, dtype=np.int32), out=indptr[1:])
        # Within a row, each part's entries follow those of the part before.
        starts = list(itertools.accumulate(counts[:-1], initial=indptr[:-1].copy()))
        list(pool.map(place, range(parts)))
        list(pool.map(sort, range(parts)))
    return data, indices, indptr
