"""The Fortran gold."""

from hybrid.harness.adapters import register_gold as _register
from hybrid.matmul.comparison import MatmulGold as _MatmulGold
from hybrid.matmul.gold import matmul
from hybrid.port.fortran.library import load
from hybrid.spmv import comparison as _sparse
from hybrid.spmv.gold import spmtv, spmv
from hybrid.sum.comparison import SumGold as _SumGold
from hybrid.sum.gold import sum

__all__ = ["load", "matmul", "spmtv", "spmv", "sum"]

_register(matmul, _MatmulGold())
_register(sum, _SumGold())
_register(spmv, _sparse.SpmvGold())
_register(spmtv, _sparse.SpmtvGold())
