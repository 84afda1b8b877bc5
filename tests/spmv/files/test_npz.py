import io
import zipfile

import numpy as np
import pytest
import scipy.sparse

from hybrid.errors import InputError, TooLargeError
from spmv.files.samples import DENSE, assert_is, npz


def changed(form, **changes):
    arrays = {**np.load(io.BytesIO(npz(form))), **changes}
    saved = io.BytesIO()
    np.savez(saved, **{name: array for name, array in arrays.items() if array is not None})
    return saved.getvalue()


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
def test_formats(read, form, compressed):
    assert_is(read(npz(form, compressed)), DENSE)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float32, np.longdouble, np.complex64])
def test_blocks_of_any_type_load_in_double_precision(read, dtype):
    dense = (np.arange(24).reshape(4, 6) % 5).astype(dtype)
    saved = io.BytesIO()
    scipy.sparse.save_npz(saved, scipy.sparse.bsr_array(dense, blocksize=(2, 3)))

    assert_is(read(saved.getvalue()), dense, complex if dtype is np.complex64 else float)


def test_duplicates_are_summed_without_wrapping(read):
    coords = np.array([[2, 2], [3, 3]], np.uint64)
    matrix = read(changed("coo", row=None, col=None, coords=coords, data=np.array([100, 100], np.int8)))

    assert_is(matrix, [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 200]])


@pytest.mark.parametrize(
    ("form", "changes", "message"),
    [
        ("csr", {"indices": [0, 4, 0, 2]}, r"indices\[1\] is 4, which is out of the range 0 to 3"),
        ("csc", {"indices": [0, -1, 0, 2]}, r"indices\[1\] is -1"),
        ("csr", {"indices": [0, 2**32 + 1, 0, 2]}, r"indices\[1\] is 4294967297"),
        ("csr", {"indices": [0.0, 1.5, 0.0, 2.0]}, "indices cannot be float64"),
        ("csr", {"indices": [0]}, "indices has 1 elements, but data has 4"),
        ("csr", {"indptr": [0, 10**9, 2, 4]}, "indptr must be 4 numbers that run in order from 0 to 4"),
        ("csr", {"indptr": [0, 4]}, "indptr must be"),
        ("csr", {"indptr": [1, 2, 2, 4]}, "indptr must be"),
        ("csr", {"indptr": [0, 2, 2, 3]}, "indptr must be"),
        ("coo", {"row": [0, 0, 3, 0]}, r"row\[2\] is 3"),
        ("bsr", {"data": np.ones((4, 2, 2))}, "blocks of 2 by 2 do not tile"),
        ("dia", {"offsets": [0]}, "offsets has 1 elements"),
        ("csr", {"shape": [4]}, "a matrix has rows and columns"),
        ("csr", {"format": "lil"}, "the format is 'lil'"),
        ("csr", {"format": None}, "no array 'format'"),
        ("csr", {"data": np.array([1, 2, 3, 4], object)}, "pickle"),
        ("csr", {"data": np.full(4, np.longdouble("1e400"))}, "overflows float64"),
    ],
)
def test_bad_arrays(read, form, changes, message):
    with pytest.raises(InputError, match=f"input: .*{message}"):
        read(changed(form, **changes))


def test_shape_that_claims_more_than_memory_holds(read):
    with pytest.raises(TooLargeError, match=r"input: .* needs"):
        read(changed("coo", shape=[10**15, 4]))


def test_array_that_claims_more_than_memory_holds(read):
    saved = io.BytesIO(changed("csr", data=None))
    with zipfile.ZipFile(saved, "a") as archive, archive.open("data.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f8", "fortran_order": False, "shape": (10**17,)}
        )

    with pytest.raises(TooLargeError, match="input: the file needs more memory"):
        read(saved.getvalue())
