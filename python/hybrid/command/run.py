"""Run a command's problems, and report on them all."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import click

from hybrid.command.output import Output, progress_display
from hybrid.command.status import (
    EXPLAINED_ERRORS,
    VERDICT_STATUS,
    Status,
    command_line,
    explain,
    first_that_applies,
)
from hybrid.command.sweep import SweepRange
from hybrid.device import Device, DeviceChoice, select_device
from hybrid.harness.comparison import Problem, run_comparison
from hybrid.harness.environment import describe_environment
from hybrid.report.crossover import find_crossovers
from hybrid.report.record import Comparison, Report, Sweep

ProblemMaker = Callable[[Device], Problem]


def run_sweep(sweep: SweepRange, make: Callable[[int, Device], Problem], **options: Any) -> Status:
    """`make` gives the problem of one size. `options` are those of `run_problems`."""
    if click.get_current_context().params.get("size"):
        raise click.UsageError("--sweep chooses the sizes, so it cannot go with --size.")
    name = ", ".join(sweep.names)
    makers = {f"{name} {size:,}": functools.partial(make, size) for size in sweep.sizes}
    return run_problems(makers, sweep=Sweep(name=name, sizes=list(sweep.sizes)), **options)


def run_problems(
    makers: Mapping[str, ProblemMaker],
    *,
    device: DeviceChoice,
    print_results: bool = False,
    is_long: bool = False,
    sweep: Sweep | None = None,
    compare: Callable[..., Comparison] = run_comparison,
    **paths: Any,
) -> Status:
    """`makers` holds each problem under a short label. One that fails does not stop the others.

    `compare` is called as `run_comparison` is, and `paths` are the arguments of `Output`.
    """
    output = Output(**paths)
    chosen = select_device(device)
    environment = dataclasses.replace(describe_environment(chosen), command=command_line())
    observe = output.write_results if print_results else None
    comparisons, errors, statuses = [], [], []

    def run(label: str, make: ProblemMaker) -> Comparison:
        with progress_display(is_long) as show:
            show(f"{label}: Getting the inputs")
            return compare(make(chosen), chosen, lambda step: show(f"{label}: {step}"), observe)

    for number, (label, make) in enumerate(makers.items()):
        try:
            size = sweep.sizes[number] if sweep else None
            comparisons.append(dataclasses.replace(run(label, make), sweep_size=size))
        except EXPLAINED_ERRORS as error:
            where = f"At {label}: " if sweep else ""
            statuses.append(explain(error, where))
            errors.append(f"{where}{error}")

    if sweep:
        sweep = dataclasses.replace(sweep, crossovers=find_crossovers(comparisons))
    report = Report(environment=environment, reports=comparisons, errors=errors, sweep=sweep)
    output.write_report(report, show=bool(comparisons))
    return first_that_applies([*statuses, VERDICT_STATUS[report.verdict]])
