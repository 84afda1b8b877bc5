"""Find the Fortran compilers."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hybrid.errors import CompileError, UnavailableError
from hybrid.process.tools import broken_tool, environment_words, run_tool, version_of

OLDEST = 10
CHOICE = "HYBRID_GFORTRAN"
INSTALL = (
    "Install it with `sudo apt-get install gfortran`, `sudo dnf install gcc-gfortran` "
    "or `conda install -c conda-forge gfortran`."
)
INSTALL_OFFLOAD = (
    "Install its offload compiler with `sudo apt-get install gcc-offload-nvptx` or `sudo dnf install "
    "gcc-offload-nvptx`, or name another compiler with --port-compiler."
)
INSTALL_PLUGIN = (
    "For gfortran, install libgomp-plugin-nvptx1 or libgomp-offload-nvptx. For another compiler, give its "
    "flags for offloading in --port-flags or FFLAGS."
)
# What old codes need from gfortran. None of it changes the meaning of a standard program.
LENIENT = ("-std=legacy", "-fcray-pointer", "-fdollar-ok", "-fno-range-check", "-fallow-invalid-boz", "-w")
FREE, FIXED, FIXED_LONG = "free", "fixed", "fixed, with long lines"
FORM_FLAGS = {
    FREE: ("-ffree-form", "-ffree-line-length-none"),
    FIXED: ("-ffixed-form",),
    FIXED_LONG: ("-ffixed-form", "-ffixed-line-length-none"),
}


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str

    @property
    def is_gnu(self) -> bool:
        return "GNU Fortran" in self.version

    @property
    def release(self) -> int:
        """A gfortran's major version, or else 0."""
        found = re.search(r"^GNU Fortran .*?\) (\d+)\.\d", self.version)
        return int(found[1]) if found else 0

    @property
    def key(self) -> list[str]:
        """What a build depends on, beyond its sources and flags: this compiler, and our own code."""
        return [*self.command, self.version, os.uname().machine, _own_code()]

    def require_sound(self) -> None:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            source = write_source(folder / "nothing.f90", "subroutine nothing\nend")
            done = run_tool([*self.command, "-fPIC", "-shared", source, "-o", "nothing.so"], folder)
            if done.returncode or not (folder / "nothing.so").exists():
                remedy = "Check it, and the assembler and the linker that it runs, or choose another."
                raise broken_tool(self.command, done, remedy)

    @contextlib.contextmanager
    def blamed_if_broken(self) -> Iterator[None]:
        """A block in which an error, or a product that is missing, may be the fault of this compiler."""
        try:
            yield
        except (CompileError, FileNotFoundError):
            self.require_sound()
            raise


def gfortran() -> Compiler:
    """The compiler that reads the gold, and builds it."""
    if words := environment_words(CHOICE):
        compiler = _find(words)
        if compiler and not compiler.is_gnu:
            compiler.require_sound()
        if not (compiler and compiler.is_gnu):
            raise UnavailableError(
                f"{CHOICE} names {words[0]}, which is not a gfortran. Correct it, or unset it."
            )
        candidates: Iterable[Compiler] = [compiler]
    else:
        candidates = _installed()
    refused = None
    for compiler in candidates:
        if compiler.release >= OLDEST:
            return compiler
        refused = refused or compiler
    if refused is None:
        raise UnavailableError(f"Loading Fortran needs gfortran, which is not on the PATH. {INSTALL}")
    if not refused.release:
        refused.require_sound()
        raise UnavailableError(f"{refused.command[0]} does not say which gfortran it is. {INSTALL}")
    raise UnavailableError(
        f"{refused.command[0]} is gfortran {refused.release}, and hybrid needs {OLDEST} or later. "
        f"Load a newer one, or name it in {CHOICE}. "
        "`conda install -c conda-forge gfortran` installs one without root."
    )


def _installed() -> Iterator[Compiler]:
    """``gfortran``, then FC if it is one, and then such as ``gfortran-14``, the newest first."""
    if usual := _find(["gfortran"]):
        yield usual
    if (words := environment_words("FC")) and (chosen := _find(words)) and chosen.is_gnu:
        yield chosen
    yield from filter(None, (_find([f"gfortran-{release}"]) for release in range(30, OLDEST - 1, -1)))


def port_compiler(command: Sequence[str] = ()) -> Compiler:
    """That of ``--port-compiler``, or of FC, or else gfortran."""
    origin, words = ("--port-compiler", command) if command else ("FC", environment_words("FC"))
    if compiler := _find(words) if words else gfortran():
        return compiler
    raise UnavailableError(
        f"{origin} names {words[0]}, which is not on the PATH. Correct it, or leave it out."
    )


@functools.cache
def offload_targets(compiler: Compiler) -> list[str]:
    """Those of a gfortran's targets, such as nvptx-none, whose offload compilers are installed."""
    named = re.search(r"OFFLOAD_TARGET_NAMES=(\S+)", run_tool([*compiler.command, "-v"]).stderr)

    def is_installed(target: str) -> bool:
        found = run_tool([*compiler.command, f"-print-prog-name=accel/{target}/mkoffload"]).stdout
        return found.startswith("/")

    return list(filter(is_installed, named[1].split(":") if named else ()))


def write_source(path: Path, text: str) -> str:
    path.write_text(f"{text}\n", "utf-8", "surrogateescape")
    return str(path)


def _find(words: Sequence[str]) -> Compiler | None:
    path = shutil.which(words[0])
    # Links are not followed, since a link's name can choose the compiler.
    return _identify((str(Path(path).absolute()), *words[1:])) if path else None


@functools.cache
def _identify(command: tuple[str, ...]) -> Compiler:
    return Compiler(command, version_of(command))


@functools.cache
def _own_code() -> str:
    files = sorted(Path(__file__).parent.rglob("*.*"))
    code = b"".join(path.read_bytes() for path in files if path.suffix in (".py", ".c", ".h"))
    return hashlib.sha256(code).hexdigest()
