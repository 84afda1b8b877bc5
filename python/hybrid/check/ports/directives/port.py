"""Choose where a Fortran port runs, and say what was tested."""

import copy
import dataclasses
import functools
import re

from hybrid.case import Case
from hybrid.check.gold.routine import GoldRoutine
from hybrid.check.ports.directives.emulated import EmulatedPort, WatchedBuild
from hybrid.check.ports.directives.examination import Examination
from hybrid.check.ports.directives.on_gpu import GpuPort
from hybrid.check.ports.directives.sources import Reached, for_gfortran
from hybrid.check.ports.fortran import FortranPort
from hybrid.check.ports.fortran_sources import PortSources, read_port
from hybrid.check.ports.spec import PortSpec
from hybrid.device import Device, select_device
from hybrid.device.emulator.offload.runtime import Conditions, Kind
from hybrid.errors import CompileError, LaunchError, UnavailableError
from hybrid.harness.execution import Ready
from hybrid.harness.protocol import Gold, Judge, Port
from hybrid.harness.verdict.rules import Rules
from hybrid.languages.fortran.build.variants import port_recipe
from hybrid.languages.fortran.call import program
from hybrid.languages.fortran.call.routine import Routine
from hybrid.languages.fortran.call.snapshot import Snapshot
from hybrid.languages.fortran.interface.reader import read_catalog
from hybrid.languages.fortran.interface.usage import find_usage
from hybrid.process import watchdog
from hybrid.process.tools import first_error
from hybrid.report import wording
from hybrid.report.record import Result

_CONCURRENT = re.compile(r"(?im)^[^!\n]*\bdo[\s\d,]+concurrent\b")
_ONE_ORDER = "Whether its answer depends on the order of its atomics was not tested."
_LEAKS_COMPONENTS = (
    "gfortran 12 never releases a component at exit data, so later calls would use its old values. Use a "
    "data region, or another compiler."
)


def load_port(spec: PortSpec, gold: GoldRoutine) -> Port:
    return _port(read_port(spec, gold), Snapshot(), spec)


def adopt(routine: Routine) -> Port:
    """Built again as a port is, with the variables that its own library has now."""
    build, name = routine._build, routine._signature.qualified_name
    inherited = program.changed_since_loading(build, find_usage(build.catalog, [name]).variables)
    recipe = port_recipe(build.catalog.directives)
    catalog = read_catalog(build.sources, recipe.reading_flags)
    return _port(PortSources(build.sources, recipe, catalog, name), inherited, None)


def _port(port: PortSources, inherited: Snapshot, spec: PortSpec | None) -> Port:
    directives, dialect = port.catalog.directives, port.recipe.dialect
    if dialect != "omp" and "openacc" in directives and (dialect or not port.recipe.compiler.is_gnu):
        return ParallelPort(port, inherited, spec, "acc")
    if dialect and "openmp" in directives:
        return ParallelPort(port, inherited, spec, "omp")
    if any(_CONCURRENT.search(unit.text) for unit in port.catalog.units):
        return ParallelPort(port, inherited, spec, None)
    return FortranPort(port.build(), port.routine, inherited)


class ParallelPort(Port):
    """It runs on the GPU, the emulated device or the CPU. The emulator examines it wherever it runs."""

    on_host = shares_state = True

    def __init__(
        self, port: PortSources, inherited: Snapshot, spec: PortSpec | None, dialect: str | None
    ) -> None:
        self._reached, self._notes = Reached(port, dialect), list[str]()
        if dialect == "acc" and port.recipe.compiler.is_gnu:
            catalog, mended = for_gfortran(port.catalog)
            port = dataclasses.replace(port, catalog=catalog)
            self._notes += [
                f"gfortran ignores an update of the whole of the declared variable {name}, so that was "
                "mended in a copy. Your own build with gfortran needs a section, or a call such as "
                "acc_update_device."
                for name in sorted(self._reached.names("device", "host", "self").intersection(mended))
            ]
        self._port, self._inherited, self._dialect = port, inherited, dialect
        signature = port.catalog.routine(port.routine)
        self.name, self.names = signature.name, {argument.name for argument in signature.arguments}
        self._offloads = self._reached.offloads
        self._device = select_device(spec.device) if spec and self._offloads else None
        self._must_be_tested = bool(spec and spec.device != "auto")
        self._resident = None
        if self._offloads and ((spec and spec.pointers == "device") or self._reached.expects_resident_arrays):
            self._resident = self._reached.names("present")
            self._notes.append(
                "It expects its arrays on the device, so they were copied there and back for it."
            )
        self._main: FortranPort | None = None
        self._examination: Examination | None = None
        if dialect == "acc" and "openmp" in port.catalog.directives:
            self._notes.append("Its OpenACC directives were tested, and not those of OpenMP.")
        # The emulator's arrays are the host's.
        self.on_host = not (self._device and self._device.kind == "emulator")

    def takes(self, path: str, case: Case) -> bool:
        return bool(self._main and self._main.takes(path, case))

    def restart(self) -> None:
        if self._main:
            self._main.restart()

    def compile(self, device: Device) -> None:
        self._choose(self._device or device)

    def prepare(self, gold: Gold, buffers: Case, device: Device) -> Ready:
        if not self._main:
            with watchdog.paused():
                self._main = self._choose(self._device or device)
                if isinstance(self._main, GpuPort):
                    self._main = self._vetted(self._main, gold)
        main = self._main
        main.name = self.name
        ready = main.prepare(gold, buffers, device)
        if isinstance(main, EmulatedPort):
            return Ready(ready.call, ran_on="emulator")
        if not isinstance(main, GpuPort):
            return dataclasses.replace(ready, ran_on="cpu")
        if self._stays_on_host:
            return dataclasses.replace(ready, ran_on="cpu")
        return dataclasses.replace(ready, ran_on="gpu", time=functools.partial(self._timed, main, gold))

    def examine(self, gold: Gold, device: Device, is_right: Judge) -> tuple[list[str], list[str]]:
        untested = "Races and data movement were" if self._offloads else "Races were"
        if not (examination := self._examine(gold)):
            return [], [f"{untested} not tested. {self._watched}", *self._notes]
        assert isinstance(self._watched, WatchedBuild)
        numbered = enumerate(self._watched.loops.all)
        loops = {number: each for number, each in numbered if each.procedure in self._reached.procedures}
        if faults := examination.faults(is_right, loops):
            return faults, self._notes
        first, notes = examination.first, []
        if first.failure:
            notes.append(f"{untested} tested only in part. On the emulator, {first.failure}")
        elif first.seen.saw_part_only:
            notes.append(
                "No race was found, but only the first iterations were watched. Try a smaller size too."
            )
        elif doubts := first.sentences(Kind.RACE_UNLESS_BY_THREAD):
            notes.append(doubts[0])
        elif isinstance(self._main, GpuPort):
            notes.append("It ran on the emulated device too, which found no race and no missing copy.")
        if examination.left_reductions_untried:
            notes.append("Its reductions were not tested, as it is too large to emulate. Try a smaller size.")
        if any(each.has("task", "sections") for each in self._reached.directives):
            notes.append("Races between its tasks or its sections were not looked for.")
        peeks = first.sentences(Kind.PEEK)[:1]
        if peeks or any(each.has("capture") for each in self._reached.directives):
            notes.append(" ".join([*peeks, _ONE_ORDER]))
        if self._stays_on_host:
            notes.append("None of its regions ran on the device, so its data movement is untested.")
        elif self._offloads and not first.failure:
            sizes = (f"{each:,}" for each in (first.seen.bytes_in, first.seen.bytes_out))
            notes.append("One call copies {} bytes to the device, and {} back.".format(*sizes))
        notes += [
            f"Races were not looked for in the loop at {each.place}."
            for each in loops.values()
            if not each.indices
        ]
        notes += [
            f"By OpenMP's rules {wording.listed(loop.assumed_private)} would be shared in the loop at "
            f"{loop.place}. That works only while they stay in registers, so name them in private."
            for loop in loops.values()
            if loop.assumed_private
        ]
        return [], [*notes, *self._notes]

    @property
    def _stays_on_host(self) -> bool:
        first = self._examination.first if self._examination and self._offloads else None
        return bool(first and not first.failure and not first.seen.launches)

    @functools.cached_property
    def _watched(self) -> WatchedBuild | str:
        """Or else why there is none."""
        try:
            with watchdog.paused():
                return WatchedBuild(self._port, self._dialect, self._reached.asks_thread_number)
        except UnavailableError as error:
            return str(error)
        except CompileError as error:
            # If the source is at fault, that is the error to show.
            self._port.build()
            cause = first_error(str(error))
            return f"gfortran cannot build the copy that is watched ({cause}). Try a later gfortran."

    def _choose(self, device: Device) -> FortranPort:
        port = self._port
        if (
            isinstance(self._watched, str)
            and self._must_be_tested
            and not (self._offloads and device.kind == "gpu")
        ):
            raise UnavailableError(f"{self._watched} With --device auto it runs on the CPU, untested.")
        if self._offloads and device.kind == "gpu":
            try:
                if 0 < port.recipe.compiler.release <= 12 and self._reached.releases_components:
                    raise UnavailableError(_LEAKS_COMPONENTS)
                return GpuPort(port, self._inherited, self._resident, device)
            except UnavailableError as error:
                self._do_without_gpu(error)
        return self._without_gpu()

    def _without_gpu(self) -> FortranPort:
        if self._offloads and self._port.recipe.compiler.is_gnu and isinstance(self._watched, WatchedBuild):
            return self._emulated(Conditions())
        return FortranPort(self._port.build(), self._port.routine, self._inherited)

    def _do_without_gpu(self, error: UnavailableError) -> None:
        if self._must_be_tested:
            raise error
        if (note := f"It did not run on the GPU. {error}") not in self._notes:
            self._notes.append(note)

    def _vetted(self, port: GpuPort, gold: Gold) -> FortranPort:
        """What would stop the GPU is found first, since the runtime would end the process."""
        try:
            port.require_device()
        except UnavailableError as error:
            self._do_without_gpu(error)
            return self._without_gpu()
        examination = self._examine(gold)
        if examination and (faults := examination.first.sentences(*(k for k in Kind if k.stops_the_call))):
            raise LaunchError(faults[0])
        return port

    def _emulated(self, conditions: Conditions) -> EmulatedPort:
        assert isinstance(self._watched, WatchedBuild)
        build = copy.copy(self._watched)
        build.conditions = conditions
        return EmulatedPort(build, self._port.routine, self._inherited, self._resident)

    def _examine(self, gold: Gold) -> Examination | None:
        if not self._examination and isinstance(self._watched, WatchedBuild):
            self._examination = Examination(self._emulated, gold, not isinstance(self._main, EmulatedPort))
        return self._examination

    def _timed(self, port: GpuPort, gold: Gold, result: Result, gold_seconds: float, rules: Rules) -> Result:
        if self._examination and not (first := self._examination.first).failure:
            result = dataclasses.replace(
                result, bytes_to_device=first.seen.bytes_in, bytes_from_device=first.seen.bytes_out
            )
        return port.timed(gold, result, gold_seconds, rules)
