"""The split product. All but its last kernel need a Hopper GPU."""

import functools

import numpy as np
import pytest

from dense_cases import assert_as_accurate, assert_same_bits, call_on_views, random_array
from hard_products import HARD_PRODUCTS, hard_product
from hybrid.device.dense_launch import matrix_form
from hybrid.errors import UnavailableError
from hybrid.matmul import gold, inputs, split
from hybrid.matmul.port import matmul, multiply_with

UNIT_ROUNDOFF = 2.0**-24


@pytest.fixture(scope="module")
def hopper(device):
    if device.architecture != split.ARCHITECTURE:
        pytest.skip("split needs a Hopper GPU")
    return device


def largest_error(c, a, b):
    a, b = a.astype("float64"), b.astype("float64")
    return (abs(c - a @ b) / (abs(a) @ abs(b))).max()


@pytest.mark.parametrize("sizes", [(300, 260, 410), (1100, 1030, 1300)])
@pytest.mark.parametrize("name", HARD_PRODUCTS)
def test_hard_data(hopper, name, sizes):
    a, b = hard_product(name, *sizes)

    assert_as_accurate(matmul(a, b, kernel="split", device=hopper), gold.matmul(a, b), a, b)


@pytest.mark.parametrize("width", split.STAGES)
@pytest.mark.parametrize("layout_names", ["CCC", "FFF", "CFF", ("slice", "reversed", "stepped")])
@pytest.mark.parametrize("sizes", [(2049, 300, 2111), (4224, 40, 768), (200, 2100, 300)])
def test_each_tile_width_on_many_tiles_and_many_terms(hopper, width, sizes, layout_names):
    m, k, n = sizes
    a, b = random_array((m, k)), random_array((k, n))
    port = functools.partial(multiply_with, functools.partial(split.split, width=width), device=hopper)

    assert_as_accurate(call_on_views(port, hopper, a, b, (m, n), layout_names), gold.matmul(a, b), a, b)


@pytest.mark.parametrize("terms", [256, 512, 4096])
@pytest.mark.parametrize("data", inputs.DATA)
def test_it_is_as_accurate_as_the_vendor(hopper, data, terms):
    a, b = inputs.DATA[data](2048, terms, 2048, np.dtype("float32"))

    ours, theirs = (
        largest_error(matmul(a, b, kernel=name, device=hopper), a, b) for name in ("split", "vendor")
    )

    assert ours <= max(theirs, 8 * UNIT_ROUNDOFF)


def test_lone_products_are_within_8_units_of_roundoff(hopper):
    a, b = hard_product("diagonal", 4096, 4096, 4096)

    assert largest_error(matmul(a, b, kernel="split", device=hopper), a, b) <= 8 * UNIT_ROUNDOFF


@pytest.mark.parametrize("diagonals", [2, 16, 100])
def test_short_sums_are_within_8_units_of_roundoff(hopper, diagonals):
    a, b = abs(random_array((2048, 2048))), abs(random_array((2048, 2048), seed=1))
    a = np.triu(np.tril(a, diagonals - 1))

    assert largest_error(matmul(a, b, kernel="split", device=hopper), a, b) <= 8 * UNIT_ROUNDOFF


def test_it_gives_the_same_bits_on_each_run_and_stream(hopper):
    a, b = (hopper.xp.asarray(random_array((2500, 2500), seed=seed)) for seed in (0, 1))
    first = matmul(a, b, kernel="split").get()

    with hopper.xp.cuda.Stream(non_blocking=True):
        for _ in range(5):
            assert_same_bits(matmul(a, b, kernel="split").get(), first)


def test_the_repair_computes_again_what_was_doubted_and_nothing_else(device):
    a, b = random_array((130, 37)), random_array((37, 140))
    truth = (a.astype("float64") @ b).astype("float32")
    marked = np.full((130, 140), 7, "float32")
    marked[5, 9] = marked[5, 10] = marked[127, 127] = np.nan
    few, many, out_of_range, none = 3, 65, 2**31, 0
    arrays = [device.xp.array(x) for x in (a, b, marked)]
    doubts = device.xp.array([few, many, out_of_range, none], "uint32")
    views, unused_operands = [field for x in arrays for field in (x, *matrix_form(x))], [0] * 10

    device.kernel(split.REPAIR)(4, 256, device.struct(*views, *unused_operands, doubts))

    expected = np.where(np.isnan(marked), truth, marked)
    expected[:128, 128:] = truth[:128, 128:]
    expected[128:, :128] = gold.matmul(a, b)[128:, :128]
    assert_same_bits(device.copy_out(arrays[2]), expected)


def test_other_devices_are_told_what_to_use():
    with pytest.raises(UnavailableError, match=r"needs a Hopper GPU.*auto"):
        matmul(np.ones(2, "f"), np.ones(2, "f"), kernel="split", device="emulator")
