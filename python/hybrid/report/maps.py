"""Shrink an array of any size to a small map of where its marked elements lie."""

import itertools

import numpy as np
from numpy.typing import NDArray

from hybrid.report.record import Map

MOST_BANDS = 64
LEVELS = 9


def map_of_mask(name: str, mask: NDArray[np.bool_]) -> Map:
    """Requires: at least one axis, and one true element. Axes past the second are summed over."""
    grid = mask[np.newaxis] if mask.ndim == 1 else mask
    rows, columns = band_edges(grid.shape[0]), band_edges(grid.shape[1])
    counts = [
        [np.count_nonzero(grid[top:bottom, left:right]) for left, right in itertools.pairwise(columns)]
        for top, bottom in itertools.pairwise(rows)
    ]
    return _map(name, mask.shape, np.array(counts), _areas(rows, columns) * grid[0, 0, ...].size)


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


def band_edges(extent: int) -> list[int]:
    bands = min(extent, MOST_BANDS)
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
