"""Files as their authors saved them, against the description that comes with them."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest

from hybrid.errors import InputError
from hybrid.spmv.files import read_matrix

FOLDER = os.environ.get("HYBRID_MATRICES")
pytestmark = pytest.mark.skipif(not FOLDER, reason="HYBRID_MATRICES is unset")


def descriptions():
    if not FOLDER:
        return [{"file": "unset"}]
    return list(csv.DictReader(Path(FOLDER, "EXPECTED.tsv").read_text().splitlines(), delimiter="\t"))


@pytest.mark.parametrize("expected", descriptions(), ids=lambda expected: expected["file"])
def test_file_reads_as_described(expected):
    matrix = read_matrix(Path(FOLDER, expected["file"]))

    assert matrix.shape == (int(expected["rows"]), int(expected["columns"]))
    assert matrix.nnz == int(expected["nonzeros"])
    assert np.abs(matrix.data).sum() == pytest.approx(float(expected["sum_abs"]), rel=1e-9, abs=0)
    entries = matrix.tocoo()
    checksum = np.sum(entries.data * (entries.row + 1) * np.cos(entries.col + 1))
    assert checksum.real == pytest.approx(float(expected["checksum_re"]), rel=1e-9, abs=0)
    assert checksum.imag == pytest.approx(float(expected["checksum_im"]), rel=1e-9, abs=0)


def test_float32_refuses_overflow_and_allows_underflow():
    with pytest.raises(InputError, match=r"temp\.mtx, line \d+: .* overflows float32"):
        read_matrix(Path(FOLDER, "temp.mtx"), dtype="float32")

    assert read_matrix(Path(FOLDER, "bayer10.mtx.gz"), dtype="float32").data.all()
