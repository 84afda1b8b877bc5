"""Shrink an array of any size to a small map of where its marked elements lie."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hybrid.report.record import Map

MOST_BANDS = 64
LEVELS = 9
_MOST_AXES = 64


def map_of_mask(name: str, mask: NDArray[np.bool_], lower_bounds: Sequence[int] = ()) -> Map:
    """Requires: at least one axis, and one true element. Axes past the second are summed over."""
    grid = mask[np.newaxis] if mask.ndim == 1 else mask
    rows, columns = band_edges(grid.shape[0]), band_edges(grid.shape[1])
    counts = [
        [np.count_nonzero(grid[top:bottom, left:right]) for left, right in itertools.pairwise(columns)]
        for top, bottom in itertools.pairwise(rows)
    ]
    marks = _map(name, mask.shape, np.array(counts), _areas(rows, columns) * grid[0, 0, ...].size)
    return dataclasses.replace(marks, lower_bounds=[int(bound) for bound in lower_bounds])


def map_of_csr(
    name: str, shape: tuple[int, int], indptr: NDArray[np.integer], indices: NDArray[np.integer]
) -> Map:
    """Requires: at least one entry."""
    rows, columns = band_edges(shape[0]), band_edges(shape[1])
    counts = [
        np.histogram(indices[indptr[top] : indptr[bottom]], columns)[0]
        for top, bottom in itertools.pairwise(rows)
    ]
    return _map(name, shape, np.array(counts), _areas(rows, columns))


def is_drawable(marks: Map) -> bool:
    """For a map that was read from a file."""
    if not marks.cells or not 1 <= len(marks.shape) <= _MOST_AXES:
        return False
    rows, columns = (1, *marks.shape) if len(marks.shape) == 1 else marks.shape[:2]
    width = len(marks.cells[0])
    are_digits = all(len(row) == width and row.isascii() and row.isdigit() for row in marks.cells)
    return are_digits and len(marks.cells) <= rows and width <= columns


def band_edges(extent: int, most_bands: int = MOST_BANDS) -> list[int]:
    bands = min(extent, most_bands)
    return [extent * band // bands for band in range(bands + 1)]


def _areas(rows: list[int], columns: list[int]) -> NDArray[np.float64]:
    return np.outer(np.diff(rows).astype(float), np.diff(columns))


def _map(name: str, shape: tuple[int, ...], counts: NDArray[np.integer], areas: NDArray[np.float64]) -> Map:
    shares = counts / areas
    # Rounded up, so that one wrong element among millions still shows.
    levels = np.ceil(LEVELS * (shares / shares.max())).astype(int)
    return Map(
        name=name,
        shape=[int(extent) for extent in shape],
        count=int(counts.sum()),
        densest=float(shares.max()),
        cells=["".join(map(str, row)) for row in levels],
    )
