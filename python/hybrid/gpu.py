"""The GPU ports of the routines in `hybrid.fortran`."""

from hybrid.harness.adapters import register_port as _register
from hybrid.harness.adapters import register_type as _register_type
from hybrid.matmul.comparison import MatmulPort as _MatmulPort
from hybrid.matmul.port import matmul
from hybrid.port.cuda.kernel import LoadedKernel as _LoadedKernel
from hybrid.port.cuda.kernel import load
from hybrid.port.cuda.port import KernelPort as _KernelPort
from hybrid.spmv import comparison as _sparse
from hybrid.spmv.ports import spmtv, spmv
from hybrid.spmv.sparse_operator import SparseOperator
from hybrid.sum.comparison import SumPort as _SumPort
from hybrid.sum.port import sum

__all__ = ["SparseOperator", "load", "matmul", "spmtv", "spmv", "sum"]

_register(matmul, _MatmulPort)
_register(sum, _SumPort)
_register(spmv, _sparse.OperatorPort)
_register(spmtv, _sparse.OperatorPort)
_register_type(_LoadedKernel, _KernelPort)
