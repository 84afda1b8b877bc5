import functools
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from hybrid import fortran, gpu
from hybrid.device.nvrtc import compile_binary
from hybrid.spmv import read_matrix, sources
from hybrid.spmv.band import Band
from hybrid.spmv.problems import random_vector
from hybrid.testing import assert_matches
from spmv.spmv_samples import DTYPES, OUR_KERNELS, STRUCTURES, from_rows, random_values, sample

ALL_KERNELS = (*OUR_KERNELS, pytest.param("vendor", marks=pytest.mark.gpu))


def check(matrix, x, kernel, device, **options):
    return assert_matches(
        fortran.spmv, functools.partial(gpu.spmv, kernel=kernel), (matrix, x), device=device, **options
    )


@pytest.mark.parametrize("kernel", ALL_KERNELS)
@pytest.mark.parametrize("structure", [name for name in STRUCTURES if name != "no entries"])
def test_every_kernel_matches_on_every_structure(structure, kernel, device):
    matrix = sample(structure)
    check(matrix, random_values(matrix.shape[1], "float32"), kernel, device)


@pytest.mark.parametrize("kernel", ALL_KERNELS)
@pytest.mark.parametrize(
    ("dtype", "index"), list(zip(DTYPES, ["int64", "int32", "int32", "int64"], strict=True))
)
def test_every_kernel_matches_in_every_type(dtype, index, kernel, device):
    matrix = sample("uneven", dtype, index)
    check(matrix, random_values(matrix.shape[1], dtype), kernel, device)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("structure", STRUCTURES)
def test_exact_gives_the_bits_of_the_gold(structure, dtype, device):
    matrix = sample(structure, dtype)
    # Small enough that many products are subnormal.
    x = random_values(matrix.shape[1], dtype) * np.float32(1e-37)
    assert gpu.spmv(matrix, x, kernel="exact", device=device).tobytes() == fortran.spmv(matrix, x).tobytes()


@st.composite
def whole_number_problems(draw):
    columns = draw(st.sampled_from([1, 5, 40, 70_000]))
    row = st.lists(st.integers(0, columns - 1), max_size=6) | st.builds(
        lambda first, length: [(first + k) % columns for k in range(length)],
        st.integers(0, 50),
        st.integers(0, 300),
    )
    rows = draw(st.lists(row, max_size=20)) * draw(st.sampled_from([1, 3, 9]))
    matrix = from_rows(rows, columns)
    matrix.data = np.round(matrix.data * 9)
    return matrix, np.round(random_values(columns, "float32") * 9)


@given(problem=whole_number_problems(), kernel=st.sampled_from(OUR_KERNELS))
def test_whole_numbers_are_exact_in_any_pattern(problem, kernel, device):
    matrix, x = problem
    np.testing.assert_array_equal(gpu.spmv(matrix, x, kernel=kernel, device=device), matrix @ x, strict=True)


@pytest.mark.parametrize("structure", ["stencil", "near blocks", "far", "uneven", "hot"])
def test_padding_never_meets_an_infinity(structure, device):
    matrix = abs(sample(structure))
    x = abs(random_values(matrix.shape[1], "float32"))
    x[[0, matrix.indices.min(), matrix.indices[-1], -1]] = np.inf
    check(matrix, x, "auto", device)


@pytest.mark.parametrize("kernel", ALL_KERNELS)
@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 4)])
def test_empty_matrices(shape, kernel, device):
    y = gpu.spmv(
        sp.csr_array(shape, dtype="float32"), np.ones(shape[1], "float32"), kernel=kernel, device=device
    )
    np.testing.assert_array_equal(y, np.zeros(shape[0], "float32"), strict=True)


def test_one_huge_row_among_many_empty_ones(device):
    size = 4_000_000 if device.kind == "gpu" else 100_000
    indptr = np.where(np.arange(size + 1) > size // 2, size, 0).astype("int32")
    matrix = sp.csr_array((random_values(size, "float32"), np.arange(size, dtype="int32"), indptr))
    check(matrix, random_values(size, "float32", seed=4), "auto", device)


@pytest.mark.parametrize("kernel", ALL_KERNELS)
def test_spmtv_on_the_irregular_case_of_the_original(kernel, device):
    v, a = np.arange(1, 7, dtype="float32"), np.float32([1, 10, 100, 1000, 10000])
    b = gpu.spmtv([1, 3, 6, 6, 7], [1, 2, 2, 3, 1, 5], v, a, kernel=kernel, device=device)
    np.testing.assert_array_equal(b, np.float32([21, 435, 0, 60000]), strict=True)


def test_spmtv_ignores_the_value_in_an_unused_slot(device):
    band = Band(300, 250, 7)
    x, r, v = band.slots()
    v[r == 0] = np.nan
    assert_matches(fortran.spmtv, gpu.spmtv, (x, r, v, band.vector()), device=device, strict=True)


def test_an_unknown_kernel_is_refused_with_the_choices(device):
    with pytest.raises(ValueError, match="auto, exact, thread, lanes, sliced, vendor"):
        gpu.spmv(sample("near"), np.ones(5000), kernel="fast", device=device)


def _public_matrices():
    folder = os.environ.get("HYBRID_MATRICES")
    if not folder:
        return [pytest.param(None, marks=pytest.mark.skip("HYBRID_MATRICES is not set"))]
    names = [line.split("\t")[0] for line in (Path(folder) / "EXPECTED.tsv").read_text().splitlines()[1:]]
    return [pytest.param(Path(folder) / name, id=name) for name in names]


@pytest.mark.parametrize("path", _public_matrices())
def test_every_kernel_matches_on_the_public_matrices(path, device):
    matrix = read_matrix(path)
    x = random_vector(matrix.shape[1], matrix.dtype)
    for kernel in (*OUR_KERNELS, "exact", *["vendor"] * (device.kind == "gpu")):
        check(matrix, x, kernel, device, strict=kernel == "exact")


@pytest.mark.nvrtc
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize(("scalar", "index"), [("float32", "int32"), ("complex128", "int64")])
@pytest.mark.parametrize("file", sources.KERNELS)
def test_every_kernel_compiles_with_nvrtc(file, scalar, index, architecture):
    binary, symbols = compile_binary(sources.source(file, np.dtype(scalar), np.dtype(index)), architecture)
    assert all(symbols[name].encode() in binary.read_bytes() for name in sources.KERNELS[file])
