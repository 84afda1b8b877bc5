"""The builds of one gold that a check needs."""

import contextlib
import dataclasses
import functools
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, get_args

from hybrid.errors import CompileError, UnavailableError
from hybrid.port.fortran.build import Build
from hybrid.port.program import compile_entries

Name = Literal["bounds", "truth", "tuned", "plain", "coverage"]
_READS = re.compile(rb"(?i)\b(?:read|open)[\s&]*[(*]")


class Builds:
    """`routines` are the gold, and then any set-up routine."""

    def __init__(self, plain: Build, routines: Sequence[str]) -> None:
        self._plain, self._routines = plain, routines
        self._made: dict[Name, Build | UnavailableError] = {}

    @functools.cached_property
    def may_read_files(self) -> bool:
        """All builds share Fortran's units, so two calls that read must not run at once."""
        return any(_READS.search(path.read_bytes()) for path, _ in self._plain.sources.checksums)

    def compile_all(self) -> None:
        """Make them at once, and outside any call's time limit."""
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(self._make, get_args(Name)))

    def __getitem__(self, name: Name) -> Build:
        """Raises `UnavailableError` for a truth or a coverage build that cannot be had."""
        if isinstance(made := self._make(name), UnavailableError):
            raise made
        return made

    def _make(self, name: Name) -> Build | UnavailableError:
        if name not in self._made:
            try:
                build = self._truth() if name == "truth" else self._plain.variant(name)
                compile_entries(build, self._routines)
                self._made[name] = build
            except (UnavailableError, CompileError) as error:
                if name not in ("truth", "coverage"):
                    raise
                self._made[name] = UnavailableError(str(error))
        return self._made[name]

    def _truth(self) -> Build:
        """A routine that takes both FP32 and FP64 values rounds in both, so both are promoted."""
        truth = self._plain.truth(*self._routines)
        buffers = self._plain.catalog.routine(self._routines[0]).buffers
        is_mixed = {each.kind for each in buffers if each.type in ("real", "complex")} == {4, 8}
        if is_mixed and not any(truth.catalog.routine(name).converted_kinds for name in self._routines):
            both = dataclasses.replace(truth.recipe, flags=(*truth.recipe.flags, "-freal-4-real-8"))
            with contextlib.suppress(CompileError):
                return Build(truth.sources, both)
        return truth
