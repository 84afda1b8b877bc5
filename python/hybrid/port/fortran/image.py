"""A private copy of a compiled library in this process."""

import ctypes
import functools
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hybrid._native.calls import run
from hybrid.errors import UnavailableError
from hybrid.port.fortran.linker import SONAME

_STACK = "OMP_STACKSIZE"
_LIBM = ctypes.CDLL("libm.so.6")


class Image:
    """Loading one file twice would share its saved variables, so each image loads a copy under a new name."""

    def __init__(self, library: Path) -> None:
        self._soname = f"hybrid-{secrets.token_hex(16)}"
        self.library = self._open(library, os.RTLD_LOCAL)
        self.call: Callable[[int, tuple[Any, ...]], str | None] = functools.partial(
            run, _address(self.library, "hybrid_run")
        )
        """Call an entry on a tuple of arrays. It returns why the Fortran failed, or None."""

    def attach(self, shim: Path) -> Callable[[str], int]:
        """Load a shim against this copy, and return a way to look up the addresses of its entries."""
        # Deep binding finds the user's `step` or `index` before the C library's.
        return functools.partial(_address, self._open(shim, os.RTLD_DEEPBIND))

    def _open(self, path: Path, mode: int) -> ctypes.CDLL:
        # A library that was linked with fast-math would switch off subnormal numbers for all of Python.
        environment = ctypes.create_string_buffer(256)
        _LIBM.fegetenv(environment)
        # OpenMP reads this as it loads. It moves local arrays to the stacks of its threads.
        os.putenv(_STACK, os.environ.get(_STACK, "512M"))
        try:
            with os.fdopen(os.memfd_create("hybrid"), "wb") as copy:
                copy.write(path.read_bytes().replace(SONAME.encode(), self._soname.encode()))
                copy.flush()
                return ctypes.CDLL(_unique_path(copy.fileno()), mode | os.RTLD_NOW)
        except OSError as error:
            raise UnavailableError(
                f"Cannot load the compiled Fortran: {error}. "
                "If a library is missing, add its folder to LD_LIBRARY_PATH."
            ) from None
        finally:
            _LIBM.fesetenv(environment)
            if _STACK not in os.environ:
                os.unsetenv(_STACK)


def _address(library: ctypes.CDLL, name: str) -> int:
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


def _unique_path(descriptor: int) -> str:
    """The loader knows a library by the spelling of its path, and descriptors are used again."""
    detour = "".join("./" if bit == "1" else "/" for bit in f"{secrets.randbits(64):b}")
    return f"/proc/self/fd/{detour}{descriptor}"
