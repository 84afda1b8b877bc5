"""The sparse product. Run it with ``python -m hybrid.spmv``."""

import typing as _typing

if _typing.TYPE_CHECKING:
    from hybrid.spmv.files import read_matrix

__all__ = ["read_matrix"]


def __getattr__(name: str) -> _typing.Any:
    if name == "read_matrix":
        from hybrid.spmv.files import read_matrix

        return read_matrix
    raise AttributeError(f"module 'hybrid.spmv' has no attribute {name!r}")
