import numpy as np
import pytest
import scipy.io
import scipy.sparse

from hybrid.errors import InputError, TooLargeError
from hybrid.spmv.files import read_matrix
from spmv.files.samples import DENSE, MATRIX_MARKET, assert_is, market

GENERAL = "coordinate real general"


@pytest.mark.parametrize(
    ("kind", "lines", "dense"),
    [
        ("coordinate integer general", ["1 2 1", "1 2 -7"], [[0, -7]]),
        ("coordinate pattern general", ["2 1 1", "2 1"], [[0], [1]]),
        ("coordinate complex general", ["1 2 1", "1 2 1. -2."], [[0, 1 - 2j]]),
        (GENERAL, ["1 3 5", "1 3 1", "1 1 2", "1 3 4", "1 2 0", "1 1 -2"], [[0, 0, 5]]),
        (GENERAL, ["2 1 0"], [[0], [0]]),
        (GENERAL, ["0 0 0"], np.zeros((0, 0))),
        (GENERAL, ["1 2 2", "% between", "+1 01 +3 % after", "", "1 2 4%"], [[3, 4]]),
        ("array real general", ["3 2", *"123056"], [[1, 0], [2, 5], [3, 6]]),
        ("array double general", ["0 2"], np.zeros((0, 2))),
        ("array complex general", ["1 2", "1 2", "0 4"], [[1 + 2j, 4j]]),
        ("array real symmetric", ["3 3", *"123406"], [[1, 2, 3], [2, 4, 0], [3, 0, 6]]),
        ("array integer skew-symmetric", ["3 3", *"123"], [[0, -1, -2], [1, 0, -3], [2, 3, 0]]),
        ("array complex hermitian", ["2 2", "1 0", "2 3", "4 0"], [[1, 2 - 3j], [2 + 3j, 4]]),
        ("array real symmetric", ["2 2", *"1223"], [[1, 2], [2, 3]]),
    ],
)
def test_fields_and_forms(read, kind, lines, dense):
    assert_is(read(market(kind, *lines)), dense)


@pytest.mark.parametrize("start", ["%MatrixMarket", "\n\n  %% MatrixMarket", "% made by\n%%MatrixMarket"])
def test_banner_as_collections_write_it(read, start):
    assert_is(read(MATRIX_MARKET.replace("%%MatrixMarket", start)), DENSE)


@pytest.mark.parametrize(
    ("kind", "lines", "message"),
    [
        (GENERAL, ["2 2 2", "1 1 1"], "line 3: the file ends after 1 of its 2 entries"),
        (GENERAL, ["2 2 1", "1 1 1", "", "2 2 1"], "line 5: .* more than the 1 entries"),
        (GENERAL, ["2 2 1", "1 1"], "line 3: '1 1' has 2 fields, but the banner asks for 3"),
        (GENERAL, ["2 2 1", "1 1 1 2"], "line 3: '1 1 1 2' has 4 fields"),
        (GENERAL, ["2 2 1", "1 1.5"], "line 3: '1.5' is not a column index"),
        (GENERAL, ["2 2 1", "1 1 1,5"], "line 3: '1,5' has a decimal comma"),
        (GENERAL, ["2 2 1", "1,1,1.5"], "line 3: .* blanks between numbers"),
        (GENERAL, ["2 3 1", "3 1 1"], "line 3: row index 3 is out of range: .* rows 1 to 2"),
        (GENERAL, ["3 2 1", "1 3 1"], "line 3: column index 3 is out of range"),
        (GENERAL, ["2 2 1", "0 1 1"], "line 3: .* count from 1"),
        (GENERAL, ["2 2 1", "-1 1 1"], "line 3: row index -1 is out of range"),
        (GENERAL, ["2 2 1", f"{2**32 + 1} 1 1"], "line 3: row index 4294967297"),
        (GENERAL, ["2 2 1", f"{2**64 + 1} 1 1"], "line 3: row index 18446744073709551617"),
        (GENERAL, ["2 2"], "line 2: '2 2' is not the counts of rows, columns and entries"),
        (GENERAL, ["2 -2 0"], "line 2: .* is not the counts"),
        (GENERAL, [f"1 {10**19} 0"], "line 2: a matrix can have"),
        (GENERAL, ["% only this"], "line 2: the file ends before"),
        ("coordinate pattern general", ["2 2 1", "1 1 5"], "line 3: .* has 3 fields"),
        ("coordinate complex general", ["2 2 1", "1 1 5"], "line 3: .* imaginary part"),
        ("coordinate real", ["1 1 0"], "line 1: the banner needs four words"),
        ("coordinate rael general", ["1 1 0"], "line 1: the banner has 'rael'"),
        ("array pattern general", ["1 1"], "line 1: .* cannot be a pattern"),
        ("array real general", ["2 2", "1 2", "3 4"], "line 3: .* has 2 fields"),
        ("array real general", ["2 2", *"123"], "line 5: the file ends after 3 of its 4"),
        ("array real symmetric", ["3 3", *"1234567"], "line 9: .* more than the 6 entries"),
    ],
)
def test_bad_file_names_the_line_and_the_cause(read, kind, lines, message):
    with pytest.raises(InputError, match=f"input, {message}"):
        read(market(kind, *lines))


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [(GENERAL, f"5 5 {10**15}"), (GENERAL, f"{10**15} 1 0"), ("array real general", f"{10**8} {10**8}")],
)
def test_header_that_claims_more_than_memory_holds(read, kind, sizes):
    with pytest.raises(TooLargeError, match=r"input, line 2: .* needs .* of host memory, but .* is free"):
        read(market(kind, sizes))


def test_indices_are_64_bit_only_where_they_must_be(read):
    matrix = read(market(GENERAL, f"1 {2**40} 1", f"1 {2**32 + 7} 3"))

    assert matrix.indices.tolist() == [2**32 + 6]
    assert read(market(GENERAL, f"1 {2**31 - 1} 1", "1 1 3")).indices.dtype == np.int32


def test_file_that_threads_share(tmp_path):
    path = tmp_path / "large.mtx"
    random = np.random.default_rng(0)
    written = scipy.sparse.csr_array(random.normal(size=(300, 200)))
    scipy.io.mmwrite(path, written)
    assert_is(read_matrix(path), written.toarray())

    lines = path.read_text().splitlines()
    lines[50_000] += " spare"
    path.write_text("\n".join(lines))
    with pytest.raises(InputError, match="line 50001: "):
        read_matrix(path)
