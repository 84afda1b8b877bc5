import numpy as np
import pytest

from hybrid.spmv.files import row_order


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
@pytest.mark.parametrize("unit", [1.0, 1 - 2j])
@pytest.mark.parametrize("shape", [(60, 90), (2, 500)])
def test_threads_gather_long_short_and_empty_rows(monkeypatch, threads, unit, shape):
    monkeypatch.setattr(row_order, "SMALLEST_PART", 1)
    monkeypatch.setattr(row_order, "thread_count", lambda: threads)
    random = np.random.default_rng(0)
    rows = (random.geometric(0.15, 1001) % shape[0]).astype(np.int32)
    columns = random.integers(shape[1], size=1001, dtype=np.int32)
    values = random.integers(1, 1000, size=1001) * unit
    dense = np.zeros(shape, values.dtype)
    np.add.at(dense, (rows, columns), values)

    matrix = row_order.summed_rows(shape, rows, columns, values)

    np.testing.assert_array_equal(matrix.toarray(), dense, strict=True)
    np.testing.assert_array_equal(matrix.indices, np.nonzero(dense)[1].astype(np.int32), strict=True)
