"""Find and run the compiler and its tools."""

import functools
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hybrid.errors import CompileError, InputError, UnavailableError

INSTALL = (
    "Install it with `sudo apt-get install gfortran`, `sudo dnf install gcc-gfortran` "
    "or `conda install -c conda-forge gfortran`."
)
MAX_SECONDS = 600
MAX_MESSAGE_LINES = 40


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str

    @property
    def is_gnu(self) -> bool:
        return "GNU Fortran" in self.version

    @property
    def key(self) -> list[str]:
        """What a build depends on, beyond its sources and flags: this compiler, and our own code."""
        return [*self.command, self.version, os.uname().machine, *_own_code()]


def gfortran() -> Compiler:
    """The compiler that reads all sources and builds the gold."""
    if path := shutil.which("gfortran"):
        return _identify((os.path.abspath(path),))  # noqa: PTH100 (a link's name can choose the compiler)
    if environment_words("FC") and (chosen := port_compiler()).is_gnu:
        return chosen
    raise UnavailableError(f"Loading Fortran needs gfortran, which is not on the PATH. {INSTALL}")


def port_compiler() -> Compiler:
    """The compiler that FC names, or else gfortran."""
    words = environment_words("FC")
    if not words:
        return gfortran()
    if path := shutil.which(words[0]):
        return _identify((os.path.abspath(path), *words[1:]))  # noqa: PTH100
    raise UnavailableError(f"FC names {words[0]}, which is not on the PATH. Correct FC, or unset it.")


def environment_words(name: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(os.environ.get(name, "")))
    except ValueError as error:
        raise InputError(f"Cannot split {name} into words: {error}. Correct it, or unset it.") from None


def run(command: Sequence[str | Path], folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Run a tool to its end. Its messages are in English, since some of them are parsed."""
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=MAX_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise CompileError(f"{command[0]} ran for over {MAX_SECONDS} seconds. Load fewer files.") from None
    except OSError as error:
        raise UnavailableError(f"Cannot run {command[0]}: {error.strerror}. {INSTALL}") from None


def require_success(done: subprocess.CompletedProcess[str], problem: str, advice: str = "") -> None:
    if done.returncode != 0:
        lines = [line for line in (done.stderr or done.stdout).splitlines() if line.strip()]
        shown = ("".join(c if c.isprintable() else " " for c in line[:400]) for line in lines)
        raise CompileError("\n".join([f"{problem}:", *list(shown)[:MAX_MESSAGE_LINES], advice]).rstrip())


@functools.cache
def _identify(command: tuple[str, ...]) -> Compiler:
    return Compiler(command, run([*command, "--version"]).stdout.strip().partition("\n")[0])


@functools.cache
def _own_code() -> list[str]:
    files = sorted(Path(__file__).parent.glob("*.*"))
    return [path.read_text(encoding="utf-8") for path in files if path.suffix in (".py", ".c", ".h")]
