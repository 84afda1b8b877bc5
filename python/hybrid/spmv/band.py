"""The original SpMV timer's matrix and vector."""

from dataclasses import dataclass

import numpy as np

from hybrid.operands import HostArray
from hybrid.spmv.csr import INT32_MAX


@dataclass(frozen=True)
class Band:
    """Row i has `bandwidth` slots, for columns i to i + bandwidth - 1.

    A slot whose column is `columns` or more is unused, so the last column is never read.
    """

    rows: int = 200_000
    columns: int = 200_000
    bandwidth: int = 100

    @property
    def slot_count(self) -> int:
        return self.rows * self.bandwidth

    def slots(self, rows: range | None = None) -> tuple[HostArray, HostArray, HostArray]:
        """``x``, ``r`` and ``v`` of the whole band, or of a range of its rows, which count from 0."""
        rows = range(self.rows) if rows is None else rows
        count = len(rows) * self.bandwidth
        index = np.int32 if max(count, self.rows + self.bandwidth) < INT32_MAX else np.int64
        x = 1 + self.bandwidth * np.arange(len(rows) + 1, dtype=index)
        r = np.add.outer(
            np.arange(rows.start, rows.stop, dtype=index), np.arange(1, self.bandwidth + 1, dtype=index)
        )
        r[r >= self.columns] = 0
        return x, r.ravel(), sawtooth(rows.start * self.bandwidth, count)

    def vector(self) -> HostArray:
        return sawtooth(0, self.columns)


def sawtooth(skipped: int, count: int) -> HostArray:
    """``real(mod(i, 1000)) / 1000 - 0.5`` in FP32, for `count` values of i from ``skipped + 1``."""
    period = ((skipped + 1 + np.arange(1000)) % 1000).astype(np.float32) / np.float32(1000) - np.float32(0.5)
    return np.resize(period, count)
