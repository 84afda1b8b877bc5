"""Feed damaged files to `read_matrix`, with its Fortran rebuilt to check every bound and every overflow.

    python tests/spmv/files/fuzz.py CASES [SEED]

A fault in the Fortran aborts this process. The input that caused it is then left in the folder it printed.
"""

import bz2
import ctypes
import faulthandler
import gzip
import io
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from samples import HARWELL_BOEING, MATRIX_MARKET, boeing, market, npz, tar

from hybrid import memory
from hybrid.errors import InputError, TooLargeError
from hybrid.spmv.files import harwell_boeing, matrix_market, read_matrix, row_order, text

FORTRAN = Path(__file__).parents[3] / "fortran" / "matrix_files"

TEXTS = [
    MATRIX_MARKET,
    market("coordinate complex hermitian", "3 3 3", "1 1 1. 0", "2 1 1.5D+2 -inf", "1 2 150 inf"),
    market("coordinate pattern symmetric", "9 9 3", "1 1", "9 2", "3 4"),
    market("coordinate integer general", "2 5 6", "2 5 1", "1 3 2", "2 1 3", "1 3 4", "1 1 5", "2 2 6"),
    market("array real skew-symmetric", "3 3", "1", "1.5-300", "9007199254740993"),
    HARWELL_BOEING,
    boeing(
        "cha", (2, 2, 2, 0), "(3I1) (2I1) (1P,3(1X,D8.1))", "133", "12", "  1.0D 00       0.     3.+2", " 4."
    ),
    boeing("PSA", (2, 2, 2), "(2I2) (9I1)", " 1 3", " 3", "12"),
    boeing("IRA", (2, 1, 2), "(2I1) (2I1) (2F3.1)", "13", "12", "-12345"),
]
ARCHIVES = [*map(npz, ["csr", "coo", "bsr", "dia"]), npz("csc", True), tar({"a/a.mtx": MATRIX_MARKET})[:2048]]
WORDS = [
    *(str(n).encode() for n in (0, 1, 2, 3, -1, 999, 2**31 - 1, 2**31, 2**63 - 1, 2**64, 10**17, 10**400)),
    *b"nan inf 1e308 4e38 1e-999 . , + - E D P X I ( ) % * symmetric array complex pattern RZA".split(),
    *(b"", b" ", b"\t", b"\n", b"\r", b"\0", b"\f", b"\xff", b"\xef\xbb\xbf", b"9" * 5000, b" " * 300),
]


def use_checked_fortran(folder):
    sources = [
        FORTRAN / f"{name}.f90" for name in ("numerals", "matrix_market", "harwell_boeing", "row_order")
    ]
    flags = ["-g", "-shared", "-fPIC", "-fcheck=bounds,do,mem,pointer,bits", "-ftrapv", "-frecursive"]
    subprocess.run(
        [os.environ.get("FC", "gfortran"), *flags, *sources, "-o", "checked.so"], cwd=folder, check=True
    )
    library = ctypes.CDLL(str(folder / "checked.so"))

    def wrapped(routine):
        def call(*arguments):
            # The readers fill in `progress`. The other routines ignore it.
            progress = np.zeros(4, np.int64)
            arrays = [np.asarray(argument) for argument in (*arguments, progress)]
            routine(*(ctypes.c_void_p(a.ctypes.data) if a.ndim else ctypes.c_int64(int(a)) for a in arrays))
            return progress

        return call

    matrix_market.read_entries = wrapped(library.read_entries)
    harwell_boeing.read_cards = wrapped(library.read_cards)
    for name in ("count_rows", "place_entries", "sort_short_rows"):
        setattr(row_order, name, wrapped(getattr(library, name)))


def damaged(content, chance):
    for _ in range(chance.choice([1, 1, 1, 2, 5])):
        start = chance.randrange(len(content) + 1)
        words = [word.span() for word in re.finditer(rb"\d+|[a-zA-Z]+", content)] or [(0, 0)]
        start, end, new = chance.choice(
            [
                (start, start + 1, chance.randbytes(1)),
                (start, start + chance.randrange(3), chance.choice(WORDS)),
                (*chance.choice(words), chance.choice(WORDS)),
                (*chance.choice(words), str(chance.randrange(10)).encode()),
                (start, start, content[start - chance.randrange(40) : start]),
                (start, start + chance.choice([8, len(content)]), b""),
            ]
        )
        content = content[:start] + new + content[end:]
    return content


def damaged_arrays(chance):
    """Damage inside an .npz file that its checksums do not catch."""
    arrays = dict(np.load(io.BytesIO(chance.choice(ARCHIVES[:-1]))))
    for name in chance.sample(sorted(arrays.keys() - {"format"}), chance.choice([1, 2])):
        array = arrays[name].astype(np.int64)
        array.flat[chance.randrange(array.size)] = chance.choice([-(2**63), -1, 0, 1, 2, 4, 2**31, 2**63 - 1])
        array = chance.choice([array, array, array, array[None], array.ravel()[1:], array.ravel()[:0]])
        arrays[name] = array.astype(chance.choice(["i8", "i8", ">i4", "u8", "i1", "u1", "f4", "?", "S3"]))
    saved = io.BytesIO()
    np.savez(saved, **arrays)
    return saved.getvalue()


def any_file(chance):
    if chance.random() < 0.1:
        return damaged_arrays(chance)
    content = chance.choice(TEXTS).encode()
    if chance.random() < 0.25:
        content = chance.choice([*ARCHIVES, gzip.compress(content, mtime=0), bz2.compress(content)])
    return damaged(content, chance)


def main(cases, seed=0):
    folder = Path(tempfile.mkdtemp(prefix="hybrid-fuzz-"))
    print(folder, flush=True)
    use_checked_fortran(folder)
    warnings.simplefilter("error", RuntimeWarning)
    # A claim that this machine could meet would only be slow.
    memory.free_host_memory = lambda: 0
    row_order.SMALLEST_PART = 1
    chance, path, accepted = random.Random(seed), folder / "input", 0
    for _ in range(cases):
        faulthandler.dump_traceback_later(30, exit=True)
        path.write_bytes(any_file(chance))
        text.BLOCK_BYTES, text.SMALLEST_PART = chance.choice([(2**16, 2**16), (220, 5)])
        try:
            matrix = read_matrix(path, dtype=chance.choice([None, None, "float32"]))
        except (InputError, TooLargeError) as error:
            message = str(error)
        else:
            matrix.check_format(full_check=True)
            assert matrix.data.all()
            accepted += 1
            continue
        assert message.startswith(str(path)), message
        assert message.isprintable(), message
        assert len(message) < 1000, message
    shutil.rmtree(folder)
    print(f"{accepted} read, {cases - accepted} refused")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
