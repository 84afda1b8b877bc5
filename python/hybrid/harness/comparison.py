"""One problem from start to finish: inputs, gold, ports, verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hybrid.device import Device
from hybrid.harness.baseline import Baseline, establish
from hybrid.harness.buffers import byte_count
from hybrid.harness.judge import MAX_RMS_SCORE, MAX_SCORE
from hybrid.harness.protocol import Arguments, Blank, Gold, Inputs, Port, Rules
from hybrid.harness.trial import Observer, try_port
from hybrid.memory import require_host_memory
from hybrid.report.record import Comparison, Description, Result, worst_verdict


@dataclass(frozen=True)
class Problem:
    gold: Gold
    ports: Sequence[Port]
    inputs: Inputs
    rules: Rules = field(default_factory=Rules)
    description: Description = field(default_factory=dict)
    """What the gold cannot tell from the inputs, such as their file."""
    findings: Sequence[str] = ()
    all_ports_required: bool = True
    """Whether a port that cannot run leaves the problem unjudged."""


def host_bytes_needed(input_bytes: int, output_bytes: int) -> int:
    """The peak memory of a comparison, beside the inputs themselves.

    It holds other inputs, inputs cut to 11 bits and a guarded copy. For both sets of inputs it holds the
    gold's output, with a truth and a scale of twice the width; and a few copies of the port's output.
    """
    return 3 * input_bytes + 14 * output_bytes


def run_comparison(
    problem: Problem,
    device: Device,
    progress: Callable[[str], None] = lambda step: None,
    observe: Observer | None = None,
) -> Comparison:
    gold = problem.gold
    arguments = gold.bind(problem.inputs)
    _require_memory(arguments, device)
    baseline = establish(gold, arguments, problem.rules, device, progress)
    if observe:
        observe("gold", baseline.first.outputs)
    results = []
    for port in problem.ports:
        progress(f"Checking {port.name}")
        results.append(try_port(port, gold, baseline, device, observe))
    return summarize(problem, baseline, results)


def summarize(problem: Problem, baseline: Baseline, results: list[Result]) -> Comparison:
    counted = (result for result in results if problem.all_ports_required or result.verdict != "not_run")
    with np.errstate(all="ignore"):
        checksum = problem.gold.checksum(baseline.first.outputs)
    return Comparison(
        routine=problem.gold.name,
        problem={**problem.description, **problem.gold.describe(baseline.first.arguments)},
        verdict=worst_verdict(result.verdict for result in counted),
        checksum=float(checksum.real),
        checksum_imaginary=float(checksum.imag) if np.iscomplexobj(checksum) else None,
        tolerance=_tolerance(baseline),
        findings=[*problem.findings, *baseline.doubts, *baseline.findings],
        gold=baseline.result,
        results=results,
        pattern=problem.gold.pattern(baseline.first.arguments),
    )


def _require_memory(arguments: Arguments, device: Device) -> None:
    total = byte_count(arguments.values())
    outputs = byte_count(value for value in arguments.values() if isinstance(value, Blank))
    device.require_memory(total, "This comparison")
    require_host_memory(host_bytes_needed(total - outputs, outputs), "This comparison")


def _tolerance(baseline: Baseline) -> str:
    rules = baseline.rules
    if rules.is_fixed:
        return f"set by the user: rtol {rules.rtol or 0:g}, atol {rules.atol or 0:g}"
    if all(standard.demands_bits for standard in baseline.first.standards.values()):
        return "equal bits"
    return (
        f"derived from the gold: {MAX_SCORE} times each element's rounding scale, and {MAX_RMS_SCORE} in RMS"
    )
