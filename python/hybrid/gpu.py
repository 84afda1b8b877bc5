"""The GPU ports of the routines in `hybrid.fortran`."""

from hybrid.harness.adapters import register_port as _register
from hybrid.spmv import comparison as _sparse
from hybrid.spmv.ports import spmtv, spmv
from hybrid.spmv.sparse_operator import SparseOperator

__all__ = ["SparseOperator", "spmtv", "spmv"]

_register(spmv, _sparse.OperatorPort)
_register(spmtv, _sparse.OperatorPort)
