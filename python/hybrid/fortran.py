"""The Fortran gold."""

from hybrid.harness.adapters import register_gold as _register
from hybrid.harness.adapters import register_type as _register_type
from hybrid.matmul.comparison import MatmulGold as _MatmulGold
from hybrid.matmul.gold import matmul
from hybrid.port.fortran.library import load
from hybrid.port.fortran.routine import Routine as _Routine
from hybrid.port.fortran_port import loaded_port as _loaded_port
from hybrid.port.gold import loaded_gold as _loaded_gold
from hybrid.spmv import comparison as _sparse
from hybrid.spmv.gold import spmtv, spmv
from hybrid.sum.comparison import SumGold as _SumGold
from hybrid.sum.gold import sum

__all__ = ["load", "matmul", "spmtv", "spmv", "sum"]

_register(matmul, _MatmulGold())
_register(sum, _SumGold())
_register(spmv, _sparse.SpmvGold())
_register(spmtv, _sparse.SpmtvGold())
_register_type(_Routine, _loaded_port, _loaded_gold)
