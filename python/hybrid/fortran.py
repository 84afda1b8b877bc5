"""The Fortran gold."""

from hybrid.port.fortran.library import load

__all__ = ["load"]
