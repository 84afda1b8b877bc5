"""Run a check. Whatever compiles, runs the user's code or touches the GPU does so in a child process."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from typing import TypeVar

import click

from hybrid.cache import settle_folder
from hybrid.device import default_device, select_device
from hybrid.errors import GoldError, HybridError, InputError, UnavailableError
from hybrid.harness.baseline import Baseline, establish
from hybrid.harness.comparison import Problem, summarize
from hybrid.harness.environment import describe_environment
from hybrid.harness.execution import host
from hybrid.harness.trial import try_port
from hybrid.port.check import ports
from hybrid.port.check.data import save_inputs
from hybrid.port.check.inputs import InputMaker
from hybrid.port.check.request import NamedFile, Request
from hybrid.port.fortran.build import Build
from hybrid.port.fortran.signature import Catalog, Signature, matches
from hybrid.port.fortran.sources import find_sources
from hybrid.port.gold import LoadedGold
from hybrid.port.isolation import ChildDiedError, Progress, in_child
from hybrid.report.record import Comparison, Environment, RanOn, Result
from hybrid.report.wording import printable

_Value = TypeVar("_Value")


def load_gold(request: Request) -> LoadedGold:
    sources = find_sources(request.files, request.include, request.define)
    settle_folder()
    # Read when the Fortran is first loaded. Else a gold that crashes or hangs would lose what it printed.
    os.environ.setdefault("GFORTRAN_UNBUFFERED_PRECONNECTED", "y")
    # A child fills the cache, so that Ctrl-C can end the compiler and all that it starts.
    in_child(lambda progress: bool(Build(sources)), timeout=request.timeout)
    build = Build(sources)
    signature = _chosen_routine(build.catalog, request)
    return LoadedGold(build, signature, request.rules.scratch, request.setup)


class Session:
    def __init__(self, request: Request, gold: LoadedGold, device: str, progress: Progress) -> None:
        self._request, self._gold, self._device = request, gold, device
        try:
            self.environment, self._port_names = self._in_child(self._survey, progress, [])
        except ChildDiedError as error:
            raise InputError(f"A port could not be loaded. It {error}") from None

    def compare(self, values: Mapping[str, str], progress: Progress) -> Comparison:
        """Judge each port on the inputs that follow from these ``--set`` values."""
        request = dataclasses.replace(self._request, values=values)
        printed: list[str] = []
        try:
            baseline, findings = self._in_child(
                lambda step: self._establish(request, step), progress, printed
            )
        except (GoldError, ChildDiedError) as error:
            text = str(error) if str(error).startswith("The gold") else f"The gold failed: {error}"
            text = f"The gold {error}" if isinstance(error, ChildDiedError) else text
            raise GoldError("\n".join([text, *_quoted(printed)])) from None
        results = [self._try(file, baseline, progress) for file in request.ports]
        return summarize(Problem(self._gold, [], (), request.rules, findings=findings), baseline, results)

    def _survey(self, progress: Progress) -> tuple[Environment, set[str] | None]:
        """Load each port once before the gold is run, and learn which names they take."""
        request, device = self._request, select_device(self._device)
        environment, names = describe_environment(device), ports.names_in_launch(request)
        for file in request.ports:
            progress(f"Compiling {file}")
            if ports.is_kernel(file):
                kernel = ports.load_kernel(file, request, self._gold.name)
                names |= {name.rpartition("::")[2].lower() for name in kernel._names()}
                try:
                    kernel._compiled(device)
                except UnavailableError:
                    continue
            elif ports.is_python(file):
                with default_device(device):
                    ports.load_port(file, request, self._gold)
            else:
                names |= {each.name for each in ports.load_routine(file, request, self._gold)[1].arguments}
        return environment, None if any(map(ports.is_python, request.ports)) else names

    def _establish(self, request: Request, progress: Progress) -> tuple[Baseline, list[str]]:
        gold = self._gold
        maker = InputMaker(request, gold, self._port_names)
        lacks_extent = not request.extent and any(map(ports.is_kernel, request.ports))
        try:
            progress("Making the inputs")
            inputs = maker.make(["--extent X,Y"] * lacks_extent)
            if request.save:
                save_inputs(request.save, inputs)
            progress("Compiling the gold, and running it with bounds checks")
            arguments = gold.bind(inputs)
        except (TypeError, ValueError) as error:
            raise error if isinstance(error, HybridError) else InputError(error) from None
        return establish(gold, arguments, request.rules, host(), progress), maker.findings

    def _try(self, file: NamedFile, baseline: Baseline, progress: Progress) -> Result:
        def work(progress: Progress) -> Result:
            progress(f"Checking {file}")
            is_fortran = not (ports.is_kernel(file) or ports.is_python(file))
            device = host() if is_fortran else select_device(self._device)
            with default_device(device):
                return try_port(
                    ports.load_port(file, self._request, self._gold), self._gold, baseline, device
                )

        printed: list[str] = []
        try:
            result = self._in_child(work, progress, printed)
        except ChildDiedError as error:
            findings = [f"It {error}", *_quoted(printed)]
            return Result(name=str(file), ran_on=self._place(file), verdict="mismatch", findings=findings)
        for text in printed:
            click.echo(printable(f"{file} printed, at the end:\n{text}"), err=True)
        return result

    def _place(self, file: NamedFile) -> RanOn:
        if self.environment.emulated_because:
            return "emulator" if ports.is_kernel(file) else "cpu"
        return "gpu" if ports.is_kernel(file) or ports.is_python(file) else "cpu"

    def _in_child(self, work: Callable[[Progress], _Value], progress: Progress, printed: list[str]) -> _Value:
        return in_child(work, timeout=self._request.timeout, progress=progress, printed=printed.append)


def _quoted(printed: list[str]) -> list[str]:
    return [f"It printed:\n{text}" for text in printed]


def _chosen_routine(catalog: Catalog, request: Request) -> Signature:
    """The one that is named, the only one there is, or the one that the first port is named after."""
    if request.routine:
        return catalog.routine(request.routine)
    setup = catalog.routine(request.setup) if request.setup else None
    public = {
        key: each for key, each in catalog.routines.items() if not each.is_private and each is not setup
    }
    keys = [key for key, each in public.items() if not each.unsupported] or list(public)
    if len(keys) > 1 and request.ports:
        keys = matches(request.ports[0].name or request.ports[0].path.stem, public) or keys
    if len(keys) == 1:
        return public[keys[0]]
    if not keys:
        raise InputError(f"There is no public routine in {catalog.description}. Name the file that has one.")
    names = ", ".join(public[key].name for key in keys[:20]) + ", ..." * (len(keys) > 20)
    raise InputError(
        f"There are several routines in {catalog.description}. Add --routine with one of {names}."
    )
