"""A port on the emulated device, from a copy of its sources in which the parallel loops can be watched."""

import dataclasses
import re
from collections.abc import Callable, Collection

from hybrid.check.ports.directives.calling import DeviceData, OffloadedPort
from hybrid.check.ports.directives.sources import for_gfortran
from hybrid.check.ports.directives.wording import Wording
from hybrid.check.ports.fortran_sources import PortSources
from hybrid.device.elf import defined_symbols
from hybrid.device.emulator.offload import runtime
from hybrid.device.emulator.offload.runtime import Conditions, Finding, Kind, Observations, Runtime
from hybrid.errors import GoldError, LaunchError, UnavailableError
from hybrid.languages.fortran.build.build import Build
from hybrid.languages.fortran.build.linker import LIBRARY
from hybrid.languages.fortran.build.variants import watched_recipe
from hybrid.languages.fortran.call.snapshot import Snapshot
from hybrid.languages.fortran.interface.catalog import Catalog
from hybrid.languages.fortran.interface.reader import read_catalog
from hybrid.languages.fortran.text.directives import declared_variables
from hybrid.languages.fortran.text.draft import Draft
from hybrid.languages.fortran.text.parallel_loops import Loops
from hybrid.operands import HostArray

# Each of these needs an address on the device, or more of libgomp than is emulated.
_NOT_EMULATED = re.compile(
    rb"\0(acc_(?!on_device|get_device_|get_prop|async_test)\w+(?=_h_\0)|GOACC_\w+|omp_target_\w+|"
    rb"acc_(?:malloc|map_data|deviceptr|attach|\w+_async|\w+_finalize|memcpy\w+)(?=\0)|GOMP_parallel_reductions)"
)
# The one emulated thread stands for all, though each may choose its work by its number.
_IF_THREADS_ARE_ALIKE = (Kind.REPEATED, Kind.REPEATED_SUM, Kind.REPEATED_ATOMIC, Kind.NO_BARRIER)


class WatchedBuild(Build):
    """Each new copy of it takes over the emulated device."""

    def __init__(self, port: PortSources, dialect: str | None, asks_thread_number: bool) -> None:
        self.asks_thread_number = asks_thread_number
        recipe = watched_recipe(port.recipe, dialect, runtime.library())
        catalog = port.catalog
        if not port.recipe.compiler.is_gnu:
            catalog, _ = for_gfortran(read_catalog(port.sources, recipe.reading_flags))
        self.drafts = [Draft(unit.text, unit.form, dialect == "omp") for unit in catalog.units]
        self.loops = Loops(dialect, implies_gang=not port.recipe.compiler.is_gnu)
        keys = [key for draft in self.drafts for key in declared_variables(draft, dialect)]
        units = [
            dataclasses.replace(unit, text=self.loops.watch(draft))
            for unit, draft in zip(catalog.units, self.drafts, strict=True)
        ]
        super().__init__(port.sources, recipe, dataclasses.replace(catalog, units=tuple(units)))
        if found := _NOT_EMULATED.search(self._code):
            raise UnavailableError(f"The emulated device lacks {found[1].decode()}. Check it on a GPU.")
        self.path = self._folder / LIBRARY
        self.conditions = Conditions()
        self._declared = self._find_declared(catalog, keys)

    def fresh(self) -> Build:
        twin = super().fresh()
        assert isinstance(twin, WatchedBuild)
        twin.runtime = Runtime(twin.image.library, self.conditions)
        for each in self._declared:
            twin.runtime.declare(*each)
        return twin

    runtime: Runtime

    def _find_declared(self, catalog: Catalog, keys: list[str]) -> list[tuple[int, int, bool]]:
        variables = {"__{}_MOD_{}".format(*key.split(".")): catalog.variables.get(key) for key in keys}
        return [
            (symbol.offset, symbol.size, bool(variable.storage))
            for symbol in (defined_symbols(self.path, exported=False) if keys else ())
            if (variable := variables.get(symbol.name))
            and symbol.size
            and (variable.rank or not variable.storage)
        ]


class EmulatedPort(OffloadedPort):
    def __init__(
        self, build: WatchedBuild, routine: str, inherited: Snapshot, resident: Collection[str] | None
    ) -> None:
        super().__init__(build, routine, inherited, resident)
        self.seen = Observations()
        """In the latest call, but for `saw_part_only`."""
        self.found: list[tuple[Kind, str]] = []

    def device_data(self, build: Build) -> DeviceData:
        return DeviceData(build.image.library, is_openacc=True, prefix="__wrap_")

    def run(
        self, build: Build, arrays: dict[str, HostArray], outputs: Collection[str], call: Callable[[], None]
    ) -> None:
        assert isinstance(build, WatchedBuild)
        before, _ = build.runtime.finish()
        for path, each in arrays.items():
            build.runtime.hold(each.ctypes.data, each.nbytes, path in outputs)
        failure = None
        try:
            super().run(build, arrays, outputs, call)
        except GoldError as error:
            failure = error
        self.seen, findings = build.runtime.finish()
        for name in ("launches", "bytes_in", "bytes_out"):
            setattr(self.seen, name, getattr(self.seen, name) - getattr(before, name))
        self.seen.bytes_out -= self.inspected_bytes
        wording = Wording(build.path, build.drafts, build.loops, arrays)
        judged = (_judged(each, wording, outputs, build.asks_thread_number) for each in findings)
        self.found = list(dict.fromkeys(filter(None, judged)))
        if self.found and self.found[0][0].stops_the_call:
            raise LaunchError(self.found[0][1])
        if failure:
            raise failure


def _judged(
    finding: Finding, wording: Wording, outputs: Collection[str], asks_thread_number: bool
) -> tuple[Kind, str] | None:
    """What it comes to, given what only the source can tell."""
    kind = Kind(finding.kind)
    # An index is private by OpenACC's rules, though gfortran copies it back from a kernels region.
    if kind == Kind.MISSING_WAIT and wording.is_on_loop_index(finding):
        return None
    is_on_work = (
        kind in (Kind.RACE, Kind.MISSING_BARRIER) and (wording.array_at(finding.address) or "") not in outputs
    )
    if kind == Kind.REPEATED_ATOMIC and wording.may_be_harmless_twice(finding):
        return None
    if asks_thread_number and (is_on_work or kind in _IF_THREADS_ARE_ALIKE):
        kind = finding.kind = Kind.RACE_UNLESS_BY_THREAD
    return kind, wording.of(finding)
