"""The Fortran gold."""

from hybrid.harness.adapters import register_gold as _register
from hybrid.port.fortran.library import load
from hybrid.spmv import comparison as _sparse
from hybrid.spmv.gold import spmtv, spmv

__all__ = ["load", "spmtv", "spmv"]

_register(spmv, _sparse.SpmvGold())
_register(spmtv, _sparse.SpmtvGold())
