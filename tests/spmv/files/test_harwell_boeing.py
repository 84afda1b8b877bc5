import numpy as np
import pytest
import scipy.io
import scipy.sparse

from hybrid.errors import InputError, TooLargeError
from hybrid.spmv.files import read_matrix
from spmv.files.samples import DENSE, HARWELL_BOEING, assert_is, boeing


def pair(value_format, *cards, kind="RUA"):
    """A column of two values, whose cards start on line 7."""
    return boeing(kind, (2, 1, 2), f"(2I1) (2I1) {value_format}", "13", "12", *cards)


@pytest.mark.parametrize(
    ("value_format", "cards", "values"),
    [
        ("(2E8.2)", ["-.15E+010.25E+03"], [-1.5, 250]),
        ("(1P2D10.2)", ["  1.50D+00  2.50D-01"], [1.5, 0.25]),
        ("(1P,2D10.2)", ["  1.50D 01  0.0"], [15, 0]),
        ("(1p, 2f6.1)", ["  15.0  25.0"], [1.5, 2.5]),
        ("(-2P2F6.1)", ["   1.5   2.5"], [150, 250]),
        ("(2F6.3)", [" 12345    -5"], [12.345, -0.005]),
        ("(2E10.3)", [" 0.150-299    1.0+02"], [1.5e-300, 100]),
        ("(2(1X,ES9.2E3))", [" 1.50E+000 2.50E+000"], [1.5, 2.5]),
        ("(E10.2,G12.4)", ["  0.15E+01   2.500    "], [1.5, 2.5]),
        ("(E10.2)", ["  0.15E+01", "", "         0"], [1.5, 0]),
        ("(3E10.2)", ["  0.15E+01  0.25E+01  57D 01 leftovers"], [1.5, 2.5]),
        ("(2E8.2)", ["0.15E+010.25E+01CARD0007"], [1.5, 2.5]),
        ("(20I3)", ["-12345"], [-12, 345]),
        ("(2E20.12)", ["1.5 2.5"], [1.5, 2.5]),
        ("(E9.2)", ["  0.15E+02", "  0.25E+03"], [15, 250]),
    ],
)
def test_values_follow_the_declared_format(read, value_format, cards, values):
    assert_is(read(pair(value_format, *cards)), np.transpose([values]))


@pytest.mark.parametrize(
    ("kind", "cards", "dense"),
    [
        ("rsa", [" 1. 2."], [[1, 2], [2, 0]]),
        ("RZA", [" 0. 2."], [[0, -2], [2, 0]]),
        ("ira", [" 1. 2."], [[1, 0], [2, 0]]),
        ("PSA", [], [[1, 1], [1, 0]]),
        ("qua", [], [[1, 0], [1, 0]]),
        ("CUA", [" 1. 2. 3.", " 4."], [[1 + 2j, 0], [3 + 4j, 0]]),
        ("cha", [" 1. 0. 3.", " 4."], [[1, 3 - 4j], [3 + 4j, 0]]),
    ],
)
def test_types(read, kind, cards, dense):
    formats = "(3I1)           (2I1)           " + "(3F3.0)" * bool(cards)
    assert_is(read(boeing(kind, (2, 2, 2, 0), formats, "133", "12", *cards)), dense)


@pytest.mark.parametrize("declared_lines", ["1", ""])
def test_right_hand_sides_are_skipped(read, declared_lines):
    lines = HARWELL_BOEING.splitlines()
    lines[1] = lines[1][:-1] + declared_lines
    lines.insert(4, "F                          1             0")

    assert_is(read("\n".join([*lines, "  0.9000E+01  0.9000E+01  0.9000E+01"])), DENSE)


@pytest.mark.parametrize("title", ["", "1 2 3 4", "% RUA 1 1 1"])
def test_title_is_free_text(read, title):
    assert_is(read(title + HARWELL_BOEING[HARWELL_BOEING.index("\n") :]), DENSE)


def test_matrix_without_entries(read):
    assert_is(read(boeing("RUA", (1, 2, 0), "(3I2) (3I2) (3E9.2)", " 1 1 1")), [[0, 0]])


def test_file_from_scipy_whose_fields_are_narrower_than_it_declares(tmp_path):
    dense = np.random.default_rng(0).normal(size=(20, 20)) * np.logspace(-150, 150, 20)
    scipy.io.hb_write(tmp_path / "scipy.hb", scipy.sparse.csc_array(dense))

    assert_is(read_matrix(tmp_path / "scipy.hb"), dense)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("RUA", "RUE", "line 3: .* finite elements"),
        ("RUA", "XUA", "line 3: 'xua' is not a matrix type"),
        ("RUA", "RSA", "line 3: .* must be square"),
        ("(3E12.4)", "", "line 4: .* lacks some of the 3 formats"),
        ("  1  3  3  4  5", "  0  2  2  3  4", "line 5: column pointer 1 is 0"),
        ("  1  3  3  4  5", "  1  3  2  4  5", "line 5: column pointer 3 is 2"),
        ("  1  3  3  4  5", "  1  3  3  4  4", "line 5: column pointer 5 is 4"),
        ("  1  3  3  1", "  1  4  3  1", "line 6: row index 4 is out of range"),
        ("  1  3  3  1", "  1  0  3  1", "line 6: .* count from 1"),
        ("  1  3  3  1", "  1 -3  3  1", "line 6: .* '-3' is not a positive whole number"),
        ("  1  3  3  1", "  11 3  3  1", "line 6: "),
        ("  1  3  3  1", "  1  3  3", "line 6: .* columns 10 to 12 are blank"),
        ("0.1250", "0,1250", r"line 7: '0,1250E\+00' has a decimal comma"),
        ("  0.1250E+00", "************", "line 7: .* did not fit its format"),
        ("0.1250E+00", "       125", "line 7: .* '125' has no decimal point"),
        ("0.1250E+00", "0.125E+999", "line 7: .* overflows float64"),
        (" -0.2500E+03\n", "", "line 7: the file ends after 3 of its 4 values"),
        ("E+03\n", "E+0", "line 8: .* cut short"),
        ("E+03\n", "E+03\n 1.0\n", "line 9: '1.0' follows the last entry"),
    ],
)
def test_bad_file_names_the_line_and_the_cause(read, old, new, message):
    with pytest.raises(InputError, match=f"input, {message}"):
        read(HARWELL_BOEING.replace(old, new))


@pytest.mark.parametrize(
    "declared",
    [
        *(
            "()",
            "(1P)",
            "(0E9.2)",
            "(2E0.0)",
            "(2A9)",
            "(5Hhello)",
            "(*(1X))",
            "(T99999999,E9.2)",
            "(BZ,2E9.2)",
        ),
        *("(2147483648E9.2)", "(2E99999999999.2)", "(99999(99999(99999(E9.2))))", "(" * 999 + ")" * 999),
    ],
    ids=lambda declared: declared[:30],
)
def test_hostile_format(read, declared):
    with pytest.raises(InputError, match=r"line 4: .* is not a format for numbers"):
        read(pair(declared, " 1.50E+00 2.50E+00"))


def test_sign_in_a_skipped_column_is_not_lost(read):
    assert_is(read(pair("(2(1X,F3.1))", "-1.5 2.5")), [[-1.5], [2.5]])


def test_complex_value_is_traced_to_its_line(read):
    with pytest.raises(InputError, match=r"line 8: .* row 2, column 1 .* imaginary"):
        read(pair("(2F3.0)", " 1. 0.", " 3. 4.", kind="CUA"), dtype="float64")


@pytest.mark.parametrize("sizes", [(10**12, 1, 1), (1, 10**12, 1), (1, 1, 10**12)])
def test_header_that_claims_more_than_memory_holds(read, sizes):
    with pytest.raises(TooLargeError, match="input, line 3: "):
        read(boeing("RUA", sizes, "(2I1) (2I1) (2E9.2)"))
