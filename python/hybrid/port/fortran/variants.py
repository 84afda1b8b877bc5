"""The ways in which one set of sources is built."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hybrid.port.fortran.reader import LENIENT
from hybrid.port.fortran.sources import Sources
from hybrid.port.fortran.toolchain import Compiler, environment_words, gfortran, port_compiler

Variant = Literal["plain", "bounds", "coverage", "tuned", "port"]

# Old codes index past bounds that they declare as 1, which the optimiser would otherwise take at their word.
_AS_WRITTEN = ("-fno-aggressive-loop-optimizations", "-fno-semantic-interposition")
# Vectorised loops would call other versions of sin and exp, which round differently.
_EXACT = ("-ffp-contract=off", "-fno-tree-vectorize", "-fno-frontend-optimize", *_AS_WRITTEN)
_FLAGS = {
    "plain": ("-O2", *_EXACT),
    "bounds": ("-O0", "-fcheck=bounds,do,mem,pointer", *_EXACT),
    "coverage": ("-O0", "--coverage", *_EXACT),
    "tuned": ("-O3", "-march=native", *_AS_WRITTEN),
}
_PROMOTIONS = {4: "-freal-4-real-8", 8: "-freal-8-real-16"}
# Other compilers' flags that change what a source declares, as gfortran spells them.
_SPELLINGS = {
    **dict.fromkeys(("-r8", "-Mr8", "-autodouble"), ("-fdefault-real-8", "-fdefault-double-8")),
    **dict.fromkeys(("-i8", "-Mi8"), ("-fdefault-integer-8",)),
    **dict.fromkeys(("-mp", "-qopenmp", "-fiopenmp"), ("-fopenmp",)),
    "-acc": ("-fopenacc",),
}
_DIALECT = re.compile(r"-f(default-|dec|backslash|d-lines|convert=|no-automatic|init-local-zero)")
_CHANGES_DECLARATIONS = re.compile(r"-[DUI].|-f(real-|integer-|openmp$|openacc$)")


@dataclass(frozen=True)
class Recipe:
    name: str
    compiler: Compiler
    flags: tuple[str, ...]
    """The flags to show beside a timing."""
    libraries: tuple[str, ...]
    processor: str = ""

    @property
    def command(self) -> list[str]:
        return [*self.compiler.command, *(LENIENT if self.compiler.is_gnu else ()), *self.flags, "-fPIC"]

    @property
    def reading_flags(self) -> list[str]:
        """The flags with which gfortran sees the declarations that this build has."""
        flags = _spelled_for_gfortran(self.flags)
        return [flag for flag in flags if _DIALECT.match(flag) or _CHANGES_DECLARATIONS.match(flag)]

    @property
    def key(self) -> list[str]:
        return [
            *self.compiler.key,
            *self.flags,
            "",
            *self.libraries,
            *_stamps(self.libraries),
            self.processor,
        ]


def recipe(variant: Variant, sources: Sources) -> Recipe:
    libraries = _anchored(environment_words("LDFLAGS"))
    threads = ("-fopenmp",) if sources.has_openmp else ()
    dialect = _dialect()
    if variant == "port":
        compiler = port_compiler()
        default = (*_FLAGS["tuned"], *threads) if compiler.is_gnu else ("-O2",)
        return Recipe(
            variant, compiler, _anchored(environment_words("FFLAGS")) or default, libraries, _processor()
        )
    if variant == "tuned":
        return Recipe(variant, gfortran(), (*_FLAGS[variant], *threads, *dialect), libraries, _processor())
    return Recipe(variant, gfortran(), (*_FLAGS[variant], *dialect), libraries)


def truth_recipe(real_kind: int) -> Recipe | None:
    """A build with that kind promoted, if it can be. It links no library, since none is promoted."""
    if real_kind not in _PROMOTIONS:
        return None
    dialect = _dialect()
    if real_kind == 8 and "-fdefault-real-8" in dialect:
        dialect = [flag for flag in dialect if not flag.startswith(("-fdefault-real", "-fdefault-double"))]
        dialect.append("-fdefault-real-16")
    return Recipe("truth", gfortran(), (*_FLAGS["plain"], *dialect, _PROMOTIONS[real_kind]), ())


def _dialect() -> list[str]:
    """The FFLAGS that say what a source means. The gold takes them too: many codes are wrong without."""
    return [flag for flag in _spelled_for_gfortran(environment_words("FFLAGS")) if _DIALECT.match(flag)]


def _spelled_for_gfortran(flags: tuple[str, ...]) -> list[str]:
    return [new for flag in flags for new in _SPELLINGS.get(flag.partition("=")[0], (flag,))]


def _anchored(flags: tuple[str, ...]) -> tuple[str, ...]:
    """Make the paths in `flags` absolute, since the compiler runs in the cache."""
    words: list[str] = []
    for flag in flags:
        if words and words[-1] in ("-I", "-L", "-D", "-U"):
            flag = words.pop() + flag
        if flag[:2] in ("-I", "-L") and flag[2:]:
            flag = flag[:2] + str(Path(flag[2:]).absolute())
        elif flag.endswith((".a", ".o", ".so")) and flag[0] != "-":
            flag = str(Path(flag).absolute())
        words.append(flag)
    return tuple(words)


def _stamps(libraries: tuple[str, ...]) -> list[str]:
    """When each archive or object that would be copied into the build last changed."""
    folders = [Path(flag[2:]) for flag in libraries if flag.startswith("-L")]
    paths = [folder / f"lib{flag[2:]}.a" for flag in libraries if flag.startswith("-l") for folder in folders]
    paths += [Path(flag) for flag in libraries if flag.startswith("/")]
    return [str(path.stat().st_mtime_ns) for path in paths if path.exists()]


def _processor() -> str:
    """Its features, since a home folder may be shared by unlike machines."""
    with Path("/proc/cpuinfo").open() as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")
