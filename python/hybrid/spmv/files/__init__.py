"""Read sparse matrices from the files in which people keep them."""

from hybrid.spmv.files.read import read_matrix

__all__ = ["read_matrix"]
