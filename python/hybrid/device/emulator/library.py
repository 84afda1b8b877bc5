"""A library that was built for the emulator: launch its kernels, and call its host function."""

import contextlib
import ctypes
import json
import math
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from hybrid.device.base import Extent, Kernel
from hybrid.device.compilers import load_built
from hybrid.device.elf import Symbol, demangled
from hybrid.device.emulator import conditions, faults, structs
from hybrid.device.emulator.build import SHARED_ALIGNMENT, load_runtime, load_scheduler
from hybrid.device.emulator.places import Places
from hybrid.errors import CompileError, LaunchError
from hybrid.operands import Array, HostArray

# The limits of an H100. Other GPUs allow the same grids and blocks, but many have less shared memory.
_GRID_LIMITS = (2**31 - 1, 65535, 65535)
_BLOCK_LIMITS = (1024, 1024, 64)
_THREAD_LIMIT = 1024
SHARED_LIMIT = 227 * 1024

_launches: ContextVar[int] = ContextVar("launch_count", default=0)
_scheduler_lock = threading.Lock()


def launch_count() -> int:
    """How many kernels this thread has emulated."""
    return _launches.get()


class Library:
    def __init__(self, path: Path, subject: Path, has_host_code: bool = False) -> None:
        self._scheduler = load_scheduler()
        if has_host_code:
            load_runtime()
        try:
            self._library = _load_copy(path) if conditions.is_afresh.get() else load_built(path)
        except OSError as error:
            name = demangled(str(error).rpartition(": ")[2])
            raise CompileError(
                f"{subject} does not compile for the emulator:\n{name} is not defined"
            ) from None
        listed = path.with_name("symbols.json")
        symbols = [Symbol(*row) for row in json.loads(listed.read_text())] if listed.exists() else []
        layout = self._entry(0).library.contents
        self._places = Places(path, layout.start, symbols, _declare_storage(layout, symbols))

    def kernel(self, number: int, name: str) -> Kernel:
        entry = self._entry(number)

        def launch(grid: Extent, block: Extent, /, *arguments: Any, shared: int = 0) -> None:
            grid, block = _three_axes(grid), _three_axes(block)
            if 0 not in grid:
                _check_limits(name, grid, block, shared)
                values = _arguments(name, entry, arguments)
                self._run_blocks(
                    structs.Launch(
                        entry.call, values, entry.library, name.encode(), grid, block, shared, SHARED_LIMIT
                    )
                )

        return launch

    def variable(self, number: int, size: int) -> Array:
        address = ctypes.c_size_t.in_dll(self._library, f"hybrid_address_{number}").value
        return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))

    def call_host(
        self, name: str, arguments: Sequence[bytes], result: HostArray, lent: Sequence[tuple[Array, bool]]
    ) -> None:
        """Call the first function. Each array in `lent` is device memory for the while, or else pinned."""
        runtime, entry = load_runtime(), self._entry(0)
        values = _arguments(name, entry, arguments)
        with self._run(name):
            for array, is_pinned in lent:
                runtime.hybrid_lend(array.ctypes, ctypes.c_size_t(array.nbytes), is_pinned)
            runtime.hybrid_call_host(ctypes.byref(entry), values, result.ctypes)
            for array, _ in lent:
                runtime.hybrid_take_back(array.ctypes)

    def _entry(self, number: int) -> structs.Entry:
        return structs.Entry.in_dll(self._library, f"hybrid_entry_{number}")

    def _run_blocks(self, launch: structs.Launch) -> None:
        # In short batches, so that Python can act on Ctrl-C between them.
        done, batch, blocks = 0, 1, math.prod(launch.grid)
        with self._run(launch.name.decode()) as findings:
            while done < blocks and not findings.failure.fault:
                start, end = time.perf_counter(), min(done + batch, blocks)
                self._scheduler.hybrid_run_blocks(
                    ctypes.byref(launch), ctypes.c_longlong(done), ctypes.c_longlong(end)
                )
                done = end
                if time.perf_counter() - start < 0.02:
                    batch *= 4

    @contextlib.contextmanager
    def _run(self, name: str) -> Iterator[structs.Findings]:
        """Tell the scheduler the conditions, and afterwards take in what it found."""
        wanted, seen = conditions.current.get() or (conditions.Conditions(), conditions.Observations())
        with _scheduler_lock:
            told = structs.Conditions.in_dll(self._scheduler, "hybrid_conditions")
            for field, value in vars(wanted).items():
                setattr(told, field, value)
            findings = structs.Findings.in_dll(self._scheduler, "hybrid_findings")
            ctypes.memset(ctypes.byref(findings), 0, ctypes.sizeof(findings))
            findings.steps = seen.steps
            yield findings
            _launches.set(_launches.get() + findings.launches)
            seen.steps, seen.launches = findings.steps, seen.launches + findings.launches
            seen.has_allocated |= findings.has_allocated
            seen.may_lack_a_wait |= findings.may_lack_a_wait
            seen.is_watch_full |= findings.is_watch_full
            if wanted.is_watched and findings.doubtful_race.fault and not seen.doubtful_race:
                seen.doubtful_race = faults.race_of(findings.doubtful_race, self._places)
            if wanted.is_watched and findings.unset_read.fault and not seen.unset_read:
                seen.unset_read = faults.unset_read_of(findings.unset_read, self._places)
            if findings.failure.fault:
                raise faults.error_of(findings.failure, name, self._places)


def _load_copy(path: Path) -> ctypes.CDLL:
    # Beside it, where code is known to load.
    with tempfile.TemporaryDirectory(dir=path.parent.parent) as folder:
        return load_built(Path(shutil.copy(path, folder)))


_tables: list[Any] = []
"""A library is never unloaded, so what it points to is kept too."""


def _declare_storage(layout: structs.Library, symbols: Sequence[Symbol]) -> list[Symbol]:
    """Tell the scheduler what lies in the thread-local storage, and return the shared variables."""
    storage = sorted((each for each in symbols if each.kind == "thread_local"), key=lambda each: each.offset)
    variables = [each for each in storage if "hybrid_margin" not in each.name]
    shared = [each for each in variables if each.offset % SHARED_ALIGNMENT == 0]
    if storage:
        rows = [(each.offset, each.size, each in shared) for each in variables]
        rows = [(0, 0, False), *rows, (storage[-1].offset + storage[-1].size, 0, False)]
        _tables.append((structs.Variable * len(rows))(*(structs.Variable(*row) for row in rows)))
        layout.variables, layout.variable_count = _tables[-1], len(rows)
    return shared


def _check_limits(name: str, grid: tuple[int, ...], block: tuple[int, ...], shared: int) -> None:
    sizes = (*grid, *block, math.prod(block), shared + 1)
    limits = (*_GRID_LIMITS, *_BLOCK_LIMITS, _THREAD_LIMIT, SHARED_LIMIT + 1)
    if not all(0 < size <= limit for size, limit in zip(sizes, limits, strict=True)):
        raise LaunchError(
            f"{name} could not be launched with grid {grid}, block {block} and {shared} bytes of "
            f"shared memory. A GPU allows a grid of {_GRID_LIMITS}, a block of {_BLOCK_LIMITS} with "
            f"{_THREAD_LIMIT} threads in all, and {SHARED_LIMIT} bytes."
        )


def _arguments(name: str, entry: structs.Entry, arguments: Sequence[Any]) -> Any:
    values = [_as_bytes(argument) for argument in arguments]
    given, wanted = [len(value) for value in values], entry.parameter_bytes[: entry.parameter_count]
    if given != wanted:
        raise LaunchError(f"{name} takes parameters of {wanted} bytes, but was given {given}.")
    return (ctypes.c_char_p * len(values))(*values)


def _three_axes(extent: Extent) -> tuple[int, ...]:
    axes = extent if isinstance(extent, tuple) else (extent,)
    return (*map(int, axes), 1, 1)[:3]


def _as_bytes(argument: Any) -> bytes:
    if argument is None or isinstance(argument, np.ndarray):
        argument = 0 if argument is None else argument.ctypes.data
    return argument if isinstance(argument, bytes) else np.asarray(argument).tobytes()
