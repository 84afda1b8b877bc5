"""Symmetry and dtype, which all formats share."""

import numpy as np
import pytest

from hybrid.errors import InputError
from spmv.files.samples import DENSE, MATRIX_MARKET, assert_is, market


def square(kind, *entries):
    """The entries start on line 3."""
    return market(f"coordinate {kind}", f"3 3 {len(entries)}", *entries)


@pytest.mark.parametrize(
    "entries",
    [
        ["2 1 2", "3 1 3"],
        ["1 2 2", "1 3 3"],
        ["1 2 2", "3 1 3"],
        ["2 1 2", "3 1 3", "1 2 2", "1 3 3"],
        ["2 1 2", "1 3 3", "1 2 2"],
        ["2 1 1.5", "2 1 0.5", "1 2 2", "3 1 1", "3 1 2"],
    ],
    ids=["lower", "upper", "mixed", "both", "partly both", "duplicates"],
)
def test_symmetric_file_may_list_either_triangle_or_both(read, entries):
    assert_is(read(square("real symmetric", "1 1 7", *entries)), [[7, 2, 3], [2, 0, 0], [3, 0, 0]])


@pytest.mark.parametrize("listed", [[0], [1], [0, 1]], ids=["lower", "upper", "both"])
@pytest.mark.parametrize(
    ("kind", "entries", "lower", "upper"),
    [
        ("pattern symmetric", ["2 1", "1 2"], 1, 1),
        ("real skew-symmetric", ["2 1 5", "1 2 -5"], 5, -5),
        ("real hermitian", ["2 1 5", "1 2 5"], 5, 5),
        ("real symmetric", ["2 1 nan", "1 2 nan"], np.nan, np.nan),
        ("complex symmetric", ["2 1 1 2", "1 2 1 2"], 1 + 2j, 1 + 2j),
        ("complex skew-symmetric", ["2 1 1 2", "1 2 -1 -2"], 1 + 2j, -1 - 2j),
        ("complex hermitian", ["2 1 1 2", "1 2 1 -2"], 1 + 2j, 1 - 2j),
    ],
)
def test_each_symmetry(read, kind, entries, lower, upper, listed):
    assert_is(read(square(kind, *(entries[k] for k in listed))), [[0, upper, 0], [lower, 0, 0], [0, 0, 0]])


def test_skew_file_may_list_zeros_on_its_diagonal(read):
    assert_is(read(square("real skew-symmetric", "2 2 0")), np.zeros((3, 3)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (square("real symmetric", "2 1 2", "3 3 1", "1 2 4"), "line 5: .* is 4.0, but .* line 3 is 2.0"),
        (square("real symmetric", "2 1 2", "1 2 0"), "line 4: .* not symmetric"),
        (square("real skew-symmetric", "2 1 2", "1 2 2"), "line 4: .* not skew-symmetric"),
        (square("complex hermitian", "2 1 2 1", "1 2 2 1"), "line 4: .* not hermitian"),
        (market("array real symmetric", "2 2", *"1023"), "line 5: .* not symmetric"),
        (square("real skew-symmetric", "2 1 2", "2 2 1"), "line 4: .* diagonal .* is zero"),
        (square("complex hermitian", "2 2 1 1"), "line 3: .* diagonal .* is real"),
        (square("pattern skew-symmetric", "2 1"), "line 2: a pattern has no signs"),
        (market("coordinate real symmetric", "2 3 0"), "line 2: .* must be square"),
    ],
)
def test_entries_that_contradict_the_symmetry(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("dtype", ["float32", np.float64, np.dtype("complex64"), "complex128"])
def test_dtype(read, dtype):
    assert_is(read(MATRIX_MARKET, dtype=dtype), DENSE, dtype)


@pytest.mark.parametrize("dtype", ["int32", "float16", ">f8"])
def test_other_dtypes_are_refused(read, dtype):
    with pytest.raises(ValueError, match="Use float32, float64"):
        read(MATRIX_MARKET, dtype=dtype)


def test_narrowing_that_loses_nothing_that_matters(read):
    text = square("complex general", "1 1 1e-70 0", "2 2 3.4e38 0", "3 3 inf 0", "1 2 1e39 0", "1 2 -1e39 0")

    assert_is(read(text, dtype="float32"), np.diag([0, 3.4e38, np.inf]), "float32")


@pytest.mark.parametrize(
    ("text", "dtype", "message"),
    [
        (
            square("real general", "1 1 inf", "2 1 4e38"),
            "float32",
            "line 4: .* overflows float32. Use float64",
        ),
        (
            square("real symmetric", "1 1 1", "2 1 -4e38"),
            "float32",
            "line 4: .* row 2, column 1 .* overflows",
        ),
        (square("real general", "1 1 3e38", "1 1 3e38"), "float32", "line 3: .* overflows float32"),
        (square("real general", "1 1 1e308", "1 1 1e308"), None, "line 3: .* sum overflows float64"),
        (square("complex general", "1 1 1 4e38"), "complex64", "line 3: .* overflows complex64"),
        (
            square("complex general", "1 1 1 0", "2 2 1 1e-99"),
            "float64",
            "line 4: .* drop its imaginary part",
        ),
        (market("array real general", "2 1", "0", "4e38"), "float32", "line 4: .* overflows"),
    ],
)
def test_dtype_that_would_spoil_a_value(read, text, dtype, message):
    with pytest.raises(InputError, match=message):
        read(text, dtype=dtype)
