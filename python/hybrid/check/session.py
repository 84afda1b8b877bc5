"""Run a check. Whatever compiles, runs the user's code or touches the GPU does so in a child process."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Collection, Mapping, Sequence

import click

from hybrid.case import ON_DEVICE
from hybrid.check.bindings import check_gold_names, check_port_names
from hybrid.check.gold.binding import bind_gold
from hybrid.check.gold.routine import GoldRoutine
from hybrid.check.inputs.archive import write_archive
from hybrid.check.inputs.maker import InputMaker
from hybrid.check.ports.kinds import kind_of
from hybrid.check.ports.spec import PortSpec
from hybrid.check.request import Request
from hybrid.device import HOST, default_device, select_device
from hybrid.errors import GoldError, HybridError, InputError, UnavailableError, about_the_gold
from hybrid.harness.answer_key import AnswerKey
from hybrid.harness.comparison import Problem, run_comparison
from hybrid.harness.environment import describe_environment
from hybrid.harness.trial import try_port
from hybrid.languages.fortran.call.paths import fortran_name
from hybrid.languages.fortran.call.snapshot import Snapshot
from hybrid.process.children import ChildDiedError, Progress, in_child
from hybrid.report.record import Comparison, Environment, RanOn, Result
from hybrid.report.wording import printable


@dataclasses.dataclass(frozen=True)
class Plan:
    """What one child learnt of a port, which another will load again and run."""

    name: str
    spec: PortSpec
    names: Collection[str] | None
    bindable: Collection[str] | None
    missing_options: Sequence[str]
    place: RanOn

    def asked(self, bindings: Mapping[str, str]) -> Collection[str] | None:
        """As `names`, but a Python function asks for what its parameters may mean."""
        if self.names is not None or self.bindable is None:
            return self.names
        meanings = " ".join(bindings.get(name, name) for name in map(fortran_name, self.bindable))
        words = re.findall(r"\w+", meanings.lower())
        return {*words, *(ON_DEVICE.sub("", word) for word in words)}


class Session:
    def __init__(self, request: Request, gold: GoldRoutine, progress: Progress) -> None:
        self._request, self._gold = request, gold
        try:
            self.environment, self._ports = in_child(
                self._load_ports, timeout=request.timeout, progress=progress
            )
        except ChildDiedError as error:
            raise InputError(f"A port could not be loaded. It {error}") from None

    def compare(self, values: Mapping[str, str], progress: Progress) -> Comparison:
        """Judge each port on the inputs that follow from these ``--set`` values."""
        request = dataclasses.replace(self._request, values=values)
        printed: list[str] = []
        try:
            comparison, said = in_child(
                lambda step: self._compare(request, step),
                timeout=request.timeout,
                progress=progress,
                printed=printed.append,
            )
        except (GoldError, ChildDiedError) as error:
            text = about_the_gold(error)
            text = f"The gold {error}" if isinstance(error, ChildDiedError) else text
            raise GoldError("\n".join([text, *_quoted(printed)])) from None
        for text in said:
            click.echo(printable(text), err=True)
        return comparison

    def _load_ports(self, progress: Progress) -> tuple[Environment, list[Plan]]:
        device = select_device(self._request.device)
        environment, ports = describe_environment(device), []
        for spec in self._request.ports:
            progress(f"Compiling {spec.file}")
            with default_device(device):
                port = kind_of(spec).load(spec, self._gold)
                with contextlib.suppress(UnavailableError):
                    port.compile(device)
            is_on_cpu = port.on_host or (device.kind == "emulator" and port.names is None)
            ports.append(
                Plan(
                    str(spec.file),
                    spec,
                    port.names,
                    port.bindable,
                    port.missing_options,
                    "cpu" if is_on_cpu else device.kind,
                )
            )
        return environment, ports

    def _compare(self, request: Request, progress: Progress) -> tuple[Comparison, list[str]]:
        """The comparison, and what the ports printed."""
        try:
            maker = InputMaker(
                request,
                self._gold,
                [port.names for port in self._ports],
                [port.asked(request.bindings) for port in self._ports],
            )
            progress("Making the inputs")
            inputs = maker.make(
                list({option: None for port in self._ports for option in port.missing_options})
            )
            check_port_names(
                request.bindings, [*(port.bindable for port in self._ports), maker.bound_in_file]
            )
            if request.save:
                write_archive(request.save, inputs)
            progress("Compiling the gold, and running it with bounds checks")
            gold = bind_gold(self._gold, inputs, maker.batch, request.bindings, Snapshot())
        except (TypeError, ValueError) as error:
            raise error if isinstance(error, HybridError) else InputError(error) from None
        check_gold_names(gold.case)
        said: list[str] = []
        problem = Problem(gold, self._ports, request.rules, findings=maker.findings)
        return run_comparison(problem, HOST, progress, attempt=functools.partial(self._attempt, said)), said

    def _attempt(self, said: list[str], port: Plan, key: AnswerKey) -> Result:
        def work(progress: Progress) -> Result:
            device = select_device("emulator" if port.place == "cpu" else port.spec.device)
            with default_device(device):
                loaded = kind_of(port.spec).load(port.spec, self._gold)
                loaded.name = port.name
                return try_port(loaded, key, device)

        printed: list[str] = []
        try:
            result = in_child(work, timeout=self._request.timeout, printed=printed.append)
        except ChildDiedError as error:
            findings = [f"It {error}", *_quoted(printed)]
            return Result(name=port.name, ran_on=port.place, verdict="mismatch", findings=findings)
        except UnavailableError as error:
            return Result(name=port.name, ran_on=port.place, verdict="not_run", findings=[str(error)])
        said += [f"{port.name} printed, at the end:\n{text}" for text in printed]
        return result


def _quoted(printed: list[str]) -> list[str]:
    return [f"It printed:\n{text}" for text in printed]
