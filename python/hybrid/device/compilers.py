"""Run a compiler of C, C++ or CUDA, and tell a fault of the source from a fault of the machine."""

import ctypes
import functools
import os
import re
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hybrid.errors import UnavailableError
from hybrid.process.tools import Finished, broken_tool, environment_words, require_success, run_tool

EXPORTS = Path(__file__).with_name("exports.map")
LINKER_OPTIONS = ("--gc-sections", f"--version-script={EXPORTS}")

_OUT_OF_RESOURCES = re.compile(
    r"No space left|Disk quota|out of memory|memory exhausted|Cannot allocate|File size limit|Killed|"
    r"Too many open files|internal compiler error"
)


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    suffix: str
    """Of its sources."""
    remedy: str

    @property
    def version(self) -> str:
        return _version(self)

    @property
    def key(self) -> list[str]:
        """What a build depends on, for the cache."""
        paths = (os.environ.get(name, "") for name in ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"))
        return [shlex.join(self.command), self.version, os.uname().machine, *paths]

    def run(self, arguments: Sequence[str | Path], problem: str, text: str = "") -> str:
        """What it printed. Raises `CompileError` only if the compiler itself is sound."""
        done = run_tool([*self.command, *arguments], None, text, self.remedy)
        if done.returncode < 0 or (done.returncode and _OUT_OF_RESOURCES.search(done.stderr)):
            raise self.broken(done)
        if done.returncode:
            self.require_sound()
        return require_success(done, problem)

    def require_sound(self) -> None:
        if (done := _build_nothing(self)).returncode:
            raise self.broken(done)

    def broken(self, done: Finished) -> UnavailableError:
        return broken_tool(self.command, done, self.remedy)


def cxx_compiler() -> Compiler:
    return Compiler(
        environment_words("CXX") or ("g++",),
        ".cpp",
        "Install a C++ compiler with `sudo apt-get install g++` or `sudo dnf install gcc-c++`, or set CXX.",
    )


def c_compiler() -> Compiler:
    return Compiler(
        environment_words("CC") or ("gcc",),
        ".c",
        "Install a C compiler with `sudo apt-get install gcc` or `sudo dnf install gcc`, or set CC.",
    )


def load_built(path: Path, mode: int = ctypes.RTLD_LOCAL) -> ctypes.CDLL:
    """A library from the cache. Raises `OSError` only for a symbol that it lacks."""
    try:
        return ctypes.CDLL(str(path), mode)
    except OSError as error:
        if "undefined symbol" in str(error):
            raise
        if os.statvfs(path.parent).f_flag & os.ST_NOEXEC:
            raise UnavailableError(
                f"The compile cache in {path.parents[1]} is mounted noexec, so no code loads from it. "
                "Set XDG_CACHE_HOME to a folder that allows it."
            ) from None
        raise UnavailableError(f"What was compiled cannot be loaded: {error}") from None


@functools.cache
def _version(compiler: Compiler) -> str:
    done = run_tool([*compiler.command, "--version"], remedy=compiler.remedy)
    if done.returncode or not done.stdout.strip():
        raise compiler.broken(done)
    return done.stdout


@functools.cache
def _build_nothing(compiler: Compiler) -> Finished:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, f"nothing{compiler.suffix}")
        source.write_text(f"#include <{'math.h' if compiler.suffix == '.c' else 'cmath'}>\n")
        return run_tool([*compiler.command, "-shared", source, "-o", source.with_suffix(".so")])
