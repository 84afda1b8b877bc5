import hashlib

import numpy as np
import pytest
import scipy.sparse as sp
import threadpoolctl

from hybrid import fortran, gpu
from hybrid.spmv.band import Band
from hybrid.spmv.gold import spmtv_twin, spmv_twin
from spmv.spmv_samples import DTYPES, random_values, sample


def test_the_default_band_gives_the_values_of_the_original():
    x, r, v = Band().slots()
    b = fortran.spmtv(x, r, v, Band().vector())
    assert np.count_nonzero(r) == 19_994_950
    assert b[[0, 999, -1]].tolist() == np.float32([20.288347, -19.810696, 0]).tolist()
    assert b[-2] == pytest.approx(0.150199, abs=5e-7)
    assert b.sum(dtype="float64") == -13.646048630122095
    assert hashlib.sha256(b).hexdigest() == "bc9b1cd4896300b13c11e645a9713395d01dab2de1614e84e759140ca47013e7"


@pytest.mark.parametrize(
    "band", [Band(1_000_000, 1_000_000), Band(40_000, 50_000, 200), Band(4, 5, 2)], ids=str
)
def test_the_c_twin_agrees_at_the_other_sizes_of_the_original(band):
    operands = (*band.slots(), band.vector())
    b = fortran.spmtv(*operands)
    assert b.any()
    assert b.tobytes() == spmtv_twin(*operands).tobytes()


@pytest.mark.parametrize("routine", [fortran.spmtv, spmtv_twin])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_spmtv_with_an_empty_row_an_unused_slot_and_the_last_column(routine, dtype):
    v, a = np.array([1, 2, 3, np.nan, 5, 6], dtype), np.array([1, 10, 100, 1000, 10000], dtype)
    b = routine([1, 3, 6, 6, 7], [1, 2, 2, 0, 1, 5], v, a)
    np.testing.assert_array_equal(b, np.array([21, 35, 0, 60000], dtype), strict=True)


@pytest.mark.parametrize("routine", [fortran.spmv, spmv_twin])
@pytest.mark.parametrize("index", ["int32", "int64"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_each_product_and_sum_is_rounded_in_storage_order(dtype, index, routine):
    matrix = sample("uneven", dtype, index)
    x = random_values(matrix.shape[1], dtype)
    v, a = matrix.data, x[matrix.indices]
    # NumPy may fuse a complex product, so it is spelled out.
    terms = (
        v * a
        if v.dtype.kind == "f"
        else (v.real * a.real - v.imag * a.imag) + 1j * (v.real * a.imag + v.imag * a.real)
    )
    expected = [np.cumsum(row)[-1] if row.size else 0 for row in np.split(terms, matrix.indptr[1:-1])]
    np.testing.assert_array_equal(routine(matrix, x), np.array(expected, dtype), strict=True)


def test_the_bits_do_not_depend_on_the_threads():
    matrix, band = sample("hot"), Band(5000, 5000)
    x, results = random_values(matrix.shape[1], "float32"), set()
    for threads in (1, 2, 7):
        with threadpoolctl.threadpool_limits(threads, "openmp"):
            results.add(
                (fortran.spmv(matrix, x).tobytes(), fortran.spmtv(*band.slots(), band.vector()).tobytes())
            )
    assert len(results) == 1


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_the_transposed_product_has_the_bits_of_a_converted_matrix(dtype):
    transposed, y = sample("uneven", dtype).T, random_values(270, dtype)
    assert fortran.spmv(transposed, y).tobytes() == fortran.spmv(transposed.tocsr(), y).tobytes()


def test_types_promote_and_any_strides_work():
    matrix = sp.coo_array([[0, 2, 0, 7], [0, 0, 0, 0], [5, 0, 3, 0]])
    x = np.array([1000, 0, 100, 0, 10, 0, 1], ">f4")[::-2]
    np.testing.assert_array_equal(fortran.spmv(matrix, x), [7020.0, 0.0, 305.0], strict=True)
    np.testing.assert_array_equal(fortran.spmv(matrix, np.stack([x, 1j * x], 1))[2], [305, 305j])
    assert fortran.spmv(sp.csr_array((0, 0)), []).shape == (0,)


def test_out_may_be_x_itself():
    x = np.array([1.0, 10.0])
    assert fortran.spmv(sp.csr_array([[0.0, 2.0], [3.0, 0.0]]), x, out=x) is x
    assert x.tolist() == [20, 3]


@pytest.fixture(params=["gold", "port"])
def routines(request, device):
    if request.param == "gold":
        return fortran.spmv, fortran.spmtv
    return (
        lambda *operands, **options: gpu.spmv(*operands, device=device, **options),
        lambda *operands: gpu.spmtv(*operands, device=device),
    )


@pytest.mark.parametrize(
    ("format", "part", "position", "value", "message"),
    [
        ("csr", "indices", 5, 5000, r"indices\[5\] is 5000, which is out of range. Use 0 to 4999"),
        ("csr", "indices", 5, -1, r"indices\[5\] is -1"),
        ("csr", "indptr", 3, 2, "indptr decreases from 12 to 2 at position 3"),
        ("csr", "indptr", 3, 2**30, "indptr decreases"),
        ("csr", "indptr", 0, 1, "indptr runs from 1 to 600"),
        ("csr", "indptr", -1, 601, "indptr runs from 0 to 601"),
        ("csc", "indices", 5, 2**30, "out of range. Use 0 to 99"),
        ("coo", "row", 5, 2**30, r"row\[5\] is 1073741824"),
        ("bsr", "indices", 5, 2**30, "column index values must be <"),
    ],
)
def test_a_broken_matrix_is_refused_and_out_is_kept(routines, format, part, position, value, message):
    matrix, out = sample("near").asformat(format), np.full(100, 7, "float32")
    getattr(matrix, part)[position] = value
    with pytest.raises(ValueError, match=message):
        routines[0](matrix, np.ones(5000, "float32"), out=out)
    assert (out == 7).all()


def test_a_list_of_lists_with_more_rows_than_its_shape_is_refused():
    matrix = sp.lil_array(np.eye(3))
    matrix.rows, matrix.data = np.tile(matrix.rows, 2), np.tile(matrix.data, 2)
    with pytest.raises(ValueError, match="Rebuild the matrix"):
        fortran.spmv(matrix, np.ones(3))


@pytest.mark.parametrize(
    ("x", "out", "error", "message"),
    [
        (np.ones(4), None, ValueError, r"x has shape \(4,\), but the matrix has shape \(2, 3\)"),
        (np.ones(3, "int32"), None, TypeError, "the result would be int64"),
        (sp.eye_array(3), None, TypeError, "x is a sparse matrix, but it must be dense"),
        (["a", "b", "c"], None, TypeError, "Pass an array of numbers"),
        (np.ones(3), np.ones(3), ValueError, r"out has shape \(3,\)"),
        (np.ones(3), np.ones(2, "float32"), TypeError, "out is float32, but the result is float64"),
    ],
)
def test_bad_vectors_are_refused(routines, x, out, error, message):
    with pytest.raises(error, match=message):
        routines[0](sp.csr_array(np.ones((2, 3), "int64")), x, out=out)


@pytest.mark.parametrize(
    ("x", "r", "message"),
    [
        ([0, 1, 2], [1, 2], "x runs from 0 to 2, but it must run from 1 to 3"),
        (np.int32([1, 9, 3]), np.int32([1, 2]), "x decreases from 9 to 3"),
        (np.int32([1, 2, 3]), np.int32([1, 3]), r"r\[1\] is 3"),
        (np.int32([1, 2, 3]), np.int32([-1, 2]), r"r\[0\] is -1"),
        ([1, 2, 3], [1, 2**32 + 1], r"r\[1\] is 4294967297"),
        ([1, 2, 4], [1, 2, 2], "r has 3 slots and v has 2"),
    ],
)
def test_broken_slots_are_refused(routines, x, r, message):
    with pytest.raises(ValueError, match=message):
        routines[1](x, r, np.ones(2, "float32"), np.ones(2, "float32"))
