import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from dense_cases import DTYPES, assert_same_bits, laid_out, layouts, random_array
from hard_products import hard_product
from hybrid.errors import TooLargeError
from hybrid.matmul.gold import instruction_sets, matmul, packed_product, plain_product
from hybrid.matmul.inputs import corner_checksum, pattern

FLOAT32 = np.dtype("float32")
ORIGINALS = {
    64: (3088.493652, "262b9720379808b73900c3c96bbc9d70497ca9315cd26e124bbb0e8a58bf7326"),
    512: (29895.25391, "9b586f2eddc83c31bebfb7b7674c30b025c8c6f6b670e47020cecb3a18fdedad"),
    1000: (59050.84375, "e92d79edcec69776314794ecc3fc4ef48f3152e4232e1e37629b50748c705c20"),
}


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def instruction_set(request):
    if request.param not in instruction_sets():
        pytest.skip(f"this processor has no {request.param}")
    return request.param


def packed(a, b, instruction_set, threads):
    c = np.full((len(a), b.shape[1]), np.nan, a.dtype)
    with threadpool_limits(threads, "openmp"):
        packed_product(a, b, c, instruction_set)
    return c


def digest(c):
    return hashlib.sha256(c.tobytes("F")).hexdigest()


def test_a_product_worked_on_paper():
    c = matmul([[1.0, 2, 3], [4, 5, 6]], [[1, 2], [10, 20], [100, 0]])

    np.testing.assert_array_equal(c, np.array([[321.0, 42], [654, 108]]), strict=True)


def test_the_plain_loop_gives_the_originals_digest():
    assert digest(plain_product(*pattern(64, 64, 64, FLOAT32))) == ORIGINALS[64][1]


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_the_originals_digests_and_checksums(instruction_set, threads):
    for n, (checksum, expected) in ORIGINALS.items():
        c = packed(*pattern(n, n, n, FLOAT32), instruction_set, threads)

        assert (np.float32(corner_checksum(c)), digest(c)) == (np.float32(checksum), expected)


def test_the_originals_checksum_at_order_16384():
    assert corner_checksum(matmul(*pattern(16, 16384, 16, FLOAT32))) == 983590.875


def test_the_pattern_is_right_where_the_originals_indices_overflowed():
    _, b = pattern(1, 50_000, 101, FLOAT32)

    assert b[49_999, 49_999 % 101] == np.float32(49_999**2 % 101 + 1) * np.float32(0.01)


@pytest.mark.parametrize("dtype", DTYPES)
def test_packing_keeps_the_bits_of_the_plain_loop(instruction_set, dtype):
    for m, k, n in [(19, 270, 790), (790, 70, 41)]:
        a, b = random_array((m, k), dtype), random_array((k, n), dtype)
        expected = plain_product(a, b)

        for threads in (1, 2, 7):
            assert packed(a, b, instruction_set, threads).tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_plain_loop_rounds_every_product_and_every_sum(dtype):
    a, b = random_array((5, 40), dtype), random_array((40, 7), dtype)
    expected = np.zeros((5, 7), dtype)
    for x, y in zip(a.T[:, :, None], b, strict=True):
        expected.real += x.real * y.real - x.imag * y.imag
        if expected.dtype.kind == "c":
            expected.imag += x.real * y.imag + x.imag * y.real

    assert_same_bits(plain_product(a, b), expected)


@pytest.mark.parametrize("name", ["infinities_and_nans", "subnormal_results", "products_that_overflow"])
def test_padding_changes_nothing_on_hard_data(instruction_set, name):
    a, b = hard_product(name, 37, 29, 43)

    assert_same_bits(packed(a, b, instruction_set, 1), plain_product(a, b))


@given(st.tuples(*[st.integers(0, 40)] * 3), st.sampled_from(DTYPES), layouts, layouts, layouts)
def test_any_shape_and_layout(sizes, dtype, a_layout, b_layout, out_layout):
    m, k, n = sizes
    a, b = random_array((m, k), dtype), random_array((k, n), dtype, seed=1)
    out, _ = laid_out(np.full((m, n), np.nan, dtype), out_layout)

    assert matmul(laid_out(a, a_layout)[0], laid_out(b, b_layout)[0], out=out) is out

    assert_same_bits(out, plain_product(a, b))
    np.testing.assert_allclose(out, a @ b, atol=1e-4)


@pytest.mark.parametrize(("left", "right"), [((3,), (3, 4)), ((2, 3), (3,)), ((3,), (3,))])
def test_vectors_follow_numpy(left, right):
    a, b = (np.round(10 * random_array(shape)) for shape in (left, right))

    np.testing.assert_array_equal(matmul(a, b), a @ b, strict=True)


def test_types_promote_as_in_numpy():
    a, b = np.arange(6, dtype=">f4").reshape(2, 3), np.arange(3, dtype="int64")

    np.testing.assert_array_equal(matmul(a, b), np.array([5.0, 14.0]), strict=True)
    with pytest.raises(TypeError, match="would be int64"):
        matmul(b, b)


def test_out_may_be_an_operand():
    a = random_array((300, 300))
    expected = matmul(a, a.T)

    assert_same_bits(matmul(a, a.T, out=a), expected)


def test_a_mismatch_names_both_shapes():
    with pytest.raises(ValueError, match=r"\(2, 3\).*\(4, 5\)"):
        matmul(np.ones((2, 3)), np.ones((4, 5)))
    with pytest.raises(ValueError, match=r"\(2, 2, 2\).*\(2, 2\).*one matrix"):
        matmul(np.ones((2, 2, 2)), np.ones((2, 2)))


def test_a_result_that_cannot_fit_is_refused_with_both_figures():
    column = np.ones((10**6, 1))

    with pytest.raises(TooLargeError, match=r"needs 8\.0 TB .* is free"):
        matmul(column, column.T)
