"""Every real is the FP64 number nearest to what the file says. Python's `float` is the reference."""

import decimal
import math
import re

import numpy as np
import pytest

from hybrid.errors import InputError
from spmv.files.samples import market


def column(words):
    return market("array real general", f"{len(words)} 1", *words)


def assert_read_as_python_does(read, words):
    np.testing.assert_array_equal(read(column(words)).toarray()[:, 0], [float(word) for word in words])


def any_doubles(count):
    doubles = np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64).view(np.float64)
    return doubles[np.abs(doubles) < 1e308].tolist()


@pytest.mark.parametrize("style", ["", ".0e", ".6e", ".15e", ".16e", ".17e", ".18e", ".30e", ".20f"])
def test_printed_doubles(read, style):
    ordinary = np.random.default_rng(1).normal(size=5000).tolist()
    assert_read_as_python_does(read, [format(x, style) for x in any_doubles(5000) + ordinary])


@pytest.mark.parametrize("digits", [17, 18, 19, 20, 25, 800])
def test_numbers_close_to_halfway_between_two_doubles(read, digits):
    with decimal.localcontext(prec=800):
        middles = [
            (decimal.Decimal(x) + decimal.Decimal(math.nextafter(x, 0))) / 2 for x in any_doubles(4000)
        ]
        assert_read_as_python_does(read, [f"{middle:.{digits - 1}e}" for middle in middles])


def test_edges(read):
    words = [
        *("9007199254740993", "9007199254740993.0000000000000000000001", "1e23", "123456789012345678901234"),
        *("1.7976931348623157e308", "2.2250738585072011e-308", "5e-324", "2.4e-324", "2.5e-324", "1e-400"),
        *("1e-99999999999999999999", "0e99999999999999999999", "0." + "0" * 20_000 + "1e20001"),
        *("5.", ".5", "-.5", "+5", "005", "1e0000000000000000000000001", "nan", "-INF", "+Infinity"),
    ]
    assert_read_as_python_does(read, words)


@pytest.mark.parametrize(
    ("word", "value"),
    [("1.5D+02", 150), ("1.5d2", 150), ("1.5Q-1", 0.15), ("1.5-300", 1.5e-300), ("-.15+301", -1.5e300)],
)
def test_fortran_exponents(read, word, value):
    assert read(column([word])).data.tolist() == [value]


@pytest.mark.parametrize(
    "word",
    [
        "1.5.5",
        "1e",
        "1e+",
        "1e++1",
        "e5",
        ".",
        "-",
        "--1",
        "1-2",
        "1.5f",
        "0x10",
        "1_0",
        "infinite",
        "1:",
        "1/",
    ],
)
def test_what_is_not_a_number(read, word):
    with pytest.raises(InputError, match=f"line 3: '{re.escape(word)}' is not a number"):
        read(column([word, "1.00000000"]))


@pytest.mark.parametrize("word", ["1e309", "-1.8D+308", "1.0+999", "1e99999999999999999999", "9" * 400])
def test_overflow_is_not_taken_for_infinity(read, word):
    with pytest.raises(InputError, match=r"line 3: .* overflows float64"):
        read(column([word]))
