import bz2
import gzip
import os
import tarfile

import pytest

from hybrid.errors import InputError
from hybrid.spmv.files import read_matrix
from spmv.files.samples import DENSE, HARWELL_BOEING, MATRIX_MARKET, assert_is, market, npz, tar

VECTOR = market("array real general", "1 1", "9")
CONTENTS = {
    "market": MATRIX_MARKET.encode(),
    "boeing": HARWELL_BOEING.encode(),
    "npz": npz(),
    "tar": tar({"a/a.mtx": MATRIX_MARKET}),
}


@pytest.mark.parametrize("content", CONTENTS)
@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lambda raw: gzip.compress(gzip.compress(raw))])
def test_compressed(read, pack, content):
    assert_is(read(pack(CONTENTS[content])), DENSE)


@pytest.mark.parametrize(
    "members",
    [
        {"a/a_b.mtx": VECTOR, "a/a.mtx": MATRIX_MARKET, "a/a_coord.mtx": VECTOR, "a/a_name.txt": "x"},
        {"./g/a.1/a.1.rb": HARWELL_BOEING, "./g/a.1/a.1_b.mtx": VECTOR},
        {"README": "x", "._only.mtx": "x", "only.mtx": MATRIX_MARKET},
    ],
)
def test_archive_gives_its_matrix_and_not_the_extras(read, members):
    assert_is(read(gzip.compress(tar(members))), DENSE)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"README": "x"}, "input: the archive holds no matrix file"),
        ({"a.mtx": VECTOR, "b.mtx": VECTOR}, "holds 2 matrix files, such as 'a.mtx', 'b.mtx'"),
        ({"a/a.mtx": VECTOR, "b/b.mtx": VECTOR}, "holds 2 matrix files"),
        ({"a/a.mtx": VECTOR + "x"}, "input, member 'a/a.mtx', line 4: "),
    ],
)
def test_bad_archive(read, members, message):
    with pytest.raises(InputError, match=message):
        read(tar(members))


def test_archive_whose_member_points_backwards(read):
    member = tarfile.TarInfo("loop")
    member.size = -512
    with pytest.raises(InputError, match=r"damaged|no matrix file"):
        read(tarfile.TarInfo("first").tobuf() + member.tobuf(tarfile.GNU_FORMAT) + bytes(1024))


@pytest.mark.parametrize("content", CONTENTS)
@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
@pytest.mark.parametrize("kept", [5, 100, -1])
def test_download_that_was_cut_short(read, pack, content, kept):
    with pytest.raises(InputError, match=r"input.*: the file is cut short or damaged"):
        read(pack(CONTENTS[content])[:kept])


def test_cut_in_a_compressed_file_is_traced_to_its_line(read):
    stored = gzip.compress(MATRIX_MARKET.encode(), compresslevel=0)
    with pytest.raises(InputError, match="line 6: the file is cut short"):
        read(stored[: stored.index(b"3 3 4") + 2])


@pytest.mark.parametrize("content", ["market", "boeing", "tar"])
def test_changed_value_fails_the_checksum(read, content):
    with pytest.raises(InputError, match=r"damaged.*CRC"):
        read(
            gzip.compress(CONTENTS[content], compresslevel=0)
            .replace(b"1.5", b"2.5")
            .replace(b"0.15", b"0.25")
        )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "input: the file is empty"),
        (b"\n<!DOCTYPE html>\n", "input, line 2: '<!DOCTYPE html>' starts no Matrix Market"),
        (b"3 3 1\n1 1 1.0\n", "input, line 1: .* starts like '%%MatrixMarket"),
        (b"MATLAB 5.0 MAT-file", "input: this is a MATLAB file"),
    ],
)
def test_other_files(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(("name", "cause"), [("absent.mtx", "No such file"), (".", "Is a directory")])
def test_path_that_cannot_be_read(tmp_path, name, cause):
    with pytest.raises(InputError, match=f"Cannot read .*: {cause}"):
        read_matrix(str(tmp_path / name))


def test_pipe():
    reader, writer = os.pipe()
    os.write(writer, gzip.compress(MATRIX_MARKET.encode()))
    os.close(writer)
    with os.fdopen(reader, "rb"):
        assert_is(read_matrix(f"/dev/fd/{reader}"), DENSE)
