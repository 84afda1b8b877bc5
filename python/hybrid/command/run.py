"""Run a built-in routine's problems, and report on them all."""

from collections.abc import Callable, Mapping

from hybrid.command.output import Output, progress_display
from hybrid.command.status import EXPLAINED_ERRORS, VERDICT_STATUS, Status, explain, first_that_applies
from hybrid.device import Device, select_device
from hybrid.harness.comparison import Problem, run_comparison
from hybrid.harness.environment import describe_environment
from hybrid.report.record import Comparison, Report

ProblemMaker = Callable[[Device], Problem]


def run_problems(
    makers: Mapping[str, ProblemMaker], *, device: str, json_path: str | None, print_results: bool
) -> Status:
    """`makers` holds each problem under a short label. One that fails does not stop the others."""
    output = Output(json_path)
    chosen = select_device(device)
    environment = describe_environment(chosen)
    observe = output.write_results if print_results else None
    comparisons, errors, statuses = [], [], []

    def run(label: str, make: ProblemMaker) -> Comparison:
        with progress_display() as show:
            show(f"{label}: Getting the inputs")
            return run_comparison(make(chosen), chosen, lambda step: show(f"{label}: {step}"), observe)

    for label, make in makers.items():
        try:
            comparisons.append(run(label, make))
        except EXPLAINED_ERRORS as error:
            statuses.append(explain(error))
            errors.append(str(error))

    report = Report(environment=environment, reports=comparisons, errors=errors)
    output.write_report(report)
    return first_that_applies([*statuses, VERDICT_STATUS[report.verdict]])
