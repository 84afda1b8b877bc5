"""A routine from `fortran.load` as the gold. Each call that bears on the verdict is the first of a new copy
of the program, so state that it keeps between calls changes nothing."""

import dataclasses
import functools
import os
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from hybrid.errors import GoldError, InputError, UnavailableError
from hybrid.harness import watchdog
from hybrid.harness.buffers import byte_count, marks_in
from hybrid.harness.builtin import openmp_threads
from hybrid.harness.chunks import same_bits
from hybrid.harness.comparison import host_bytes_needed
from hybrid.harness.derived import DerivedGold
from hybrid.harness.protocol import Arguments, Blank, Call, Gold, Inputs, Outputs
from hybrid.harness.scale import COPIES, SLOWEST_SECONDS, Truth
from hybrid.memory import SMALL_BYTES, require_host_memory
from hybrid.port import binding, program, python_port
from hybrid.port.builds import Builds
from hybrid.port.fortran.build import Build
from hybrid.port.fortran.routine import Routine
from hybrid.port.fortran.signature import Entity, Signature, matches
from hybrid.port.isolation import ChildDiedError, in_child
from hybrid.port.program import STATE, State

_TRUTH_SECONDS = 60
# Quadruple precision is done in software. This is as fast as it gets, so a slower gold need not try.
_QUAD_SLOWDOWN = 10
_MOST_LINES = 8
_HIDDEN_STATE = (
    "Earlier calls may have left private or saved state in the library, which cannot be copied. Name the "
    'set-up routine with setup="NAME" and add its arguments to the inputs, or load the sources again.'
)


def loaded_gold(routine: Routine, scratch: Collection[str], setup: str | None) -> "LoadedGold":
    return LoadedGold(routine._build, routine._signature, scratch, setup)


class LoadedGold(DerivedGold):
    def __init__(
        self, build: Build, signature: Signature, scratch: Collection[str] = (), setup: str | None = None
    ) -> None:
        super().__init__(signature.name, [name.lower() for name in scratch])
        self.build, self.signature = build, signature
        self.setup = build.catalog.routine(setup) if setup else None
        self.flags = " ".join(build.recipe.flags)
        self._routines = [each.qualified_name for each in (signature, self.setup) if each]
        self._started: tuple[State, Build] | None = None
        self._builds = Builds(build, self._routines)
        self._seconds = 0.0
        """That of the latest call, in whichever build."""

    def bind(self, inputs: Inputs) -> Arguments:
        if isinstance(inputs, Mapping):
            values = {
                python_port.fortran_name(name): value for name, value in inputs.items() if value is not None
            }
            if len({python_port.fortran_name(name) for name in inputs}) < len(inputs):
                raise ValueError("Two names in inputs differ only in case, which Fortran ignores.")
        else:
            values = Routine(self.build, self.signature)._bind(*inputs)
        self._builds.compile_all()
        with watchdog.one_call():
            arguments = binding.bind(
                self._builds["bounds"], self.signature, self.setup, values, inherited_state(self.build)
            )
        size = byte_count(arguments.values())
        require_host_memory(host_bytes_needed(size, size // 2), "This comparison")

        # The user's own calls can have left state behind only if another routine was taken from the library.
        may_hide_state = self.setup is None and bool(set(self.build.routines_in_use) - set(self._routines))
        try:
            arguments = self._with_all_outputs(arguments)
        except GoldError as error:
            raise GoldError(f"The gold failed: {error}\n{_HIDDEN_STATE * may_hide_state}".strip()) from None
        if may_hide_state and not self._is_as_loaded(arguments):
            raise InputError(f"A new copy of {self.name} gives another answer. {_HIDDEN_STATE}")
        self.check_scratch(arguments)
        return arguments

    def prepare(self, arguments: Arguments) -> Call:
        return self._prepare_in(program.start(self.build, arguments[STATE])[0], arguments)

    def prepare_function(self, function: Callable[..., Any], arguments: Arguments) -> Call:
        return python_port.prepare_function(function, self.signature, self, arguments)

    def truth(self, arguments: Arguments) -> Truth:
        build = self._builds["truth"]
        self.evaluate(arguments)

        def evaluate(arguments: Arguments) -> Outputs:
            wide = {name: _widened(value, self._entity(name, build)) for name, value in arguments.items()}
            with watchdog.relaxed(SLOWEST_SECONDS):
                return self._evaluate_in(build, wide)

        runs = 2 * COPIES + 1
        if runs * self._seconds * (_QUAD_SLOWDOWN if self.signature.real_kind == 8 else 1) <= _TRUTH_SECONDS:
            try:
                outputs = evaluate(arguments)
            except GoldError as error:
                raise UnavailableError(f"In higher precision, {str(error).rstrip('.')}.") from None
            if runs * self._seconds <= _TRUTH_SECONDS:
                is_small = byte_count(arguments.values()) <= SMALL_BYTES
                is_parallel = is_small and not self._builds.may_read_files
                return Truth(evaluate, outputs, len(os.sched_getaffinity(0)) if is_parallel else 1)
        raise UnavailableError(f"In higher precision, {self.name} would take over a minute at this size.")

    def positions(self, arguments: Arguments) -> list[str]:
        return [argument.name for argument in self.signature.buffers if argument.name in arguments]

    def varied_names(self, arguments: Arguments) -> list[str]:
        state = arguments[STATE]
        # A port may hold a scalar variable as a constant, and what the set-up saw must stay as it saw it.
        arrays = [name for name in state.given if np.ndim(arguments.get(name, 0))]
        updated = [n for n in self._updated_variables(arguments) if program.settable(n, self.build.catalog)]
        names = [*self.positions(arguments), *arrays, *updated]
        return [name for name in names if name not in state.setup_values]

    def look_up(self, name: str, arguments: Arguments) -> Any:
        state = arguments[STATE]
        keys = program.readable(name, self.build.catalog)
        if name in state.setup_values:
            value = state.setup_values[name]
        elif not keys:
            return None
        else:
            if self._started is None or self._started[0] is not state:
                self._started = state, program.start(self.build, state)[0]
            value, *others = (program.read_variable(self._started[1], key) for key in keys)
            if not all(other is not None and program.is_same(value, other) for other in others):
                raise InputError(f"{name} is ambiguous: it may be {' or '.join(keys)}. Give it a value.")
        return value if value is None or value.ndim else value[()]

    def lower_bounds(self, name: str, arguments: Arguments) -> tuple[int, ...]:
        entity = self._entity(name, self.build)
        if entity is None or entity.layout == "allocatable":
            return ()
        names = {each for axis in entity.dimensions for each in axis.lower.names}
        values = {n: arguments[n] if n in arguments else self.look_up(n, arguments) for n in names}
        if any(value is None or isinstance(value, Blank) for value in values.values()):
            return ()
        return tuple(int(axis.lower.evaluate(values)) for axis in entity.dimensions)

    def findings(self, arguments: Arguments) -> list[str]:
        findings = []
        if unknown := [name for name in arguments if name != STATE and not self._entity(name, self.build)]:
            findings.append(f"The gold has nothing named {', '.join(unknown)}, so only a port can use that.")
        updated = [a.name for a in self.signature.arguments if a.intent == "inout" and a.name in arguments]
        if self._outputs and (idle := [n for n in updated if n not in self._outputs | self.scratch]):
            findings.append(f"The gold leaves {', '.join(idle)} as it is on these inputs.")
        if variables := [name for name in self._updated_variables(arguments) if name not in self.scratch]:
            findings.append(
                f"The gold also changes {', '.join(variables)}, in a module or a COMMON block. A port must "
                "do the same, unless that is named as scratch."
            )
        findings += self._on_variables(arguments)
        if self._keeps_state(arguments):
            findings.append("The gold keeps state between calls. Only its first call is judged.")
        return findings + self._unreached(arguments)

    def likely_causes(self) -> list[str]:
        places = self.signature.single_precision
        if self.signature.real_kind != 8 or not places:
            return []
        return [
            f"A likely cause is that the gold uses FP32 in FP64 code: {', '.join(places[:4])}"
            f"{', and more' * (len(places) > 4)}. A port matches only if it rounds there as the gold does."
        ]

    def threads(self) -> int:
        return openmp_threads() if "-fopenmp" in self.build.recipe.flags else 1

    def for_timing(self) -> Gold:
        return _TimedGold(self._builds["tuned"], self.signature)

    def _prepare_in(self, started: Build, arguments: Arguments) -> Call:
        signature = started.catalog.routine(self.signature.qualified_name)
        values = {name: arguments[name] for name in self.positions(arguments)}
        call = program.prepare_call(started, signature, values, arguments)

        def clocked_call() -> Any:
            start = time.perf_counter()
            returned = call()
            self._seconds = time.perf_counter() - start
            return returned

        return clocked_call

    def _evaluate_in(self, build: Build, arguments: Arguments) -> Outputs:
        return self.evaluate(
            arguments, lambda buffers: self._prepare_in(program.start(build, buffers[STATE])[0], buffers)
        )

    def _evaluate_on(self, started: Build, arguments: Arguments) -> Outputs:
        return self.evaluate(arguments, functools.partial(self._prepare_in, started))

    def _start(self, build: Build, state: State) -> Build:
        with watchdog.one_call():
            return program.start(build, state)[0]

    def _with_all_outputs(self, arguments: Arguments) -> Arguments:
        """Run once with bounds checks, and give a buffer to each scalar and variable that changes."""
        state, catalog = arguments[STATE], self.build.catalog
        started = self._start(self._builds["bounds"], state)
        before = program.read_variables(started)
        outputs = self._evaluate_on(started, arguments)
        for name, output in outputs.items():
            if output is not arguments.get(name) and marks_in(output.ravel("K"))[1].any():
                raise GoldError(f"it read outside an array to compute {name}. Check the sizes and shapes.")

        found: Arguments = {
            name: np.array(arguments[name]) for name in outputs if np.isscalar(arguments[name])
        }
        allocated = set()
        for key, after in program.changed_variables(before, started).items():
            name, old = key.rpartition(".")[2], before[key]
            if name in self.positions(arguments) or len(matches(name, catalog.variables)) > 1:
                name = key
            if old is None or old.shape != after.shape:
                allocated.add(name)
            found[name] = Blank(after.shape, after.dtype, "F") if name in allocated else old
        return arguments | found | {STATE: dataclasses.replace(state, allocated=frozenset(allocated))}

    def _is_as_loaded(self, arguments: Arguments) -> bool:
        """Whether the user's own copy gives what a new one does. A child runs it, to leave it as it is."""
        expected = self.evaluate(arguments)

        def agrees(progress: object) -> bool:
            program.set_variables(self.build, arguments[STATE].given, allocatables=True)
            return _are_same(self._evaluate_on(self.build, arguments), expected, self.scratch)

        try:
            return in_child(agrees, timeout=60 + 10 * self._seconds)
        except (GoldError, ChildDiedError):
            return False

    def _on_variables(self, arguments: Arguments) -> list[str]:
        signature, catalog, findings = self.signature, self.build.catalog, []
        if hidden := sorted(n for n in signature.assigned_variables if not program.readable(n, catalog)):
            findings.append(
                f"The gold may also set {', '.join(hidden)}, which is private or cannot be passed to Python, "
                "and is not judged."
            )
        started = self._start(self.build, arguments[STATE])
        only_read = sorted(signature.used_variables - signature.assigned_variables - arguments.keys())
        values = {n: started.get(keys[0]) for n in only_read if (keys := program.settable(n, catalog))}
        reals = {name: value for name, value in values.items() if np.asarray(value).dtype.kind in "fc"}
        if zeros := [name for name, value in reals.items() if not value.any()]:
            findings.append(
                f"The gold uses {', '.join(zeros)}, in a module or a COMMON block, and that is still zero. A "
                "fault in a term that it scales cannot be seen. Give it a value, or name a set-up routine."
            )
        return findings

    def _keeps_state(self, arguments: Arguments) -> bool:
        started = self._start(self.build, arguments[STATE])
        try:
            first, second = (self._evaluate_on(started, arguments) for _ in range(2))
        except GoldError:
            return True
        return not _are_same(first, second, self.scratch)

    def _unreached(self, arguments: Arguments) -> list[str]:
        try:
            with watchdog.relaxed(_TRUTH_SECONDS):
                started = self._start(self._builds["coverage"], arguments[STATE])
                self._evaluate_on(started, arguments)
            lines = started.unreached_lines()
        except (UnavailableError, GoldError) as error:
            return [f"Which lines of the gold these inputs reach is not known. {error}"]
        shown = [f"\n    {line.file.name}:{line.number}: {line.text}" for line in lines[:_MOST_LINES]]
        more = f"\n    and {len(lines) - _MOST_LINES:,} more" * (len(lines) > _MOST_LINES)
        head = "These inputs never reach the following lines of the gold, so a match says nothing about them:"
        return ["".join([head, *shown, more])] if lines else []

    def _updated_variables(self, arguments: Arguments) -> list[str]:
        return [name for name in arguments if name in self._outputs and name not in self.positions(arguments)]

    def _entity(self, name: str, build: Build) -> Entity | None:
        catalog = build.catalog
        dummies = [a for a in catalog.routine(self.signature.qualified_name).buffers if a.name == name]
        return next(iter([*dummies, *(catalog.variables[k] for k in matches(name, catalog.variables))]), None)


class _TimedGold(LoadedGold):
    """Its clock covers the routine alone, and no copy of a variable."""

    def prepare(self, arguments: Arguments) -> Call:
        values = {name: arguments[name] for name in self.positions(arguments)}
        started = program.start(self.build, arguments[STATE])[0]
        return program.prepare_call(started, self.signature, values, arguments, timed=True)


def inherited_state(build: Build) -> Arguments:
    """The public variables that are no longer as they were when the library was loaded."""
    return program.changed_variables(program.read_variables(build.fresh()), build)


def _widened(value: Any, entity: Entity | None) -> Any:
    if entity is None or entity.type not in ("real", "complex"):
        return value
    if isinstance(value, Blank):
        return dataclasses.replace(value, dtype=entity.dtype)
    return value.astype(entity.dtype)


def _are_same(first: Outputs, second: Outputs, scratch: Collection[str]) -> bool:
    return all(
        name in second and same_bits(first[name], second[name]) for name in first if name not in scratch
    )
