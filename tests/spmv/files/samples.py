"""One small matrix in each format, and ways to pack a file."""

import io
import tarfile

import numpy as np
import scipy.sparse

DENSE = np.array([[1.5, 0, 0, -250], [0, 0, 0, 0], [0.125, 0, 4, 0]])

MATRIX_MARKET = """\
%%MatrixMarket matrix coordinate real general
% a comment
3 4 4
1 1 1.5
3 1 1.25e-01
3 3 4
1 4 -2.5e+02
"""

HARWELL_BOEING = """\
A title                                                                 KEY
             4             1             1             2             0
RUA                        3             4             4             0
(5I3)           (4I3)           (3E12.4)
  1  3  3  4  5
  1  3  3  1
  0.1500E+01  0.1250E+00  0.4000E+01
 -0.2500E+03
"""


def market(kind, *lines):
    return "\n".join([f"%%MatrixMarket matrix {kind}", *lines, ""])


def boeing(kind, sizes, formats, *cards):
    """The cards start on line 5."""
    header = ["Title", f"{len(cards):14}{1:14}{1:14}{1:14}", f"{kind:14}" + "".join(f"{n:14}" for n in sizes)]
    return "\n".join([*header, formats, *cards, ""])


def npz(form="csr", compressed=False):
    saved = io.BytesIO()
    scipy.sparse.save_npz(saved, scipy.sparse.csr_array(DENSE).asformat(form), compressed)
    return saved.getvalue()


def tar(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def assert_is(matrix, dense, dtype=None):
    """`matrix` is `dense` in canonical CSR."""
    expected = np.array(dense, dtype or np.result_type(np.array(dense), float))
    assert type(matrix) is scipy.sparse.csr_array
    np.testing.assert_array_equal(matrix.toarray(), expected, strict=True)
    np.testing.assert_array_equal(matrix.indices, np.nonzero(expected)[1].astype(np.int32), strict=True)
    assert matrix.indptr.dtype == np.int32
