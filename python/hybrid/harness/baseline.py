"""The gold's side of a comparison: its answers, its time, and whether a check against it could fail."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hybrid.device import Device
from hybrid.errors import GoldError
from hybrid.harness import decoys
from hybrid.harness.buffers import arrays_of
from hybrid.harness.chunks import map_chunks
from hybrid.harness.execution import Runner, host
from hybrid.harness.judge import Standard
from hybrid.harness.protocol import Arguments, Gold, Outputs, Ready, Rules
from hybrid.harness.timing import Timing, best_of_thread_counts, time_on_host
from hybrid.report.record import GoldResult

# A gold that takes longer is timed by its first call, and is spared the runs that only add a finding.
_SLOW_SECONDS = 2.0


@dataclass(frozen=True)
class Expectation:
    """One set of inputs, and the standard for each output."""

    arguments: Arguments
    standards: dict[str, Standard]

    @property
    def outputs(self) -> Outputs:
        return {name: standard.gold for name, standard in self.standards.items()}


@dataclass(frozen=True)
class Baseline:
    rules: Rules
    first: Expectation
    other: Expectation | None
    """For the check after timing. None if the gold fails on the other inputs."""
    findings: list[str]
    doubts: list[str]
    """Reasons why no port can be said to match."""
    result: GoldResult


def establish(
    gold: Gold, arguments: Arguments, rules: Rules, device: Device, progress: Callable[[str], None]
) -> Baseline:
    progress("Running the gold")
    outputs, seconds = run_gold(gold, arguments, rules)
    progress("Deriving the tolerance")
    first = _expect(gold, arguments, outputs, rules, device)
    references = [standard.reference for standard in first.standards.values()]
    findings = [finding for reference in references for finding in reference.findings]
    doubts = [*_undefined(first), *(doubt for reference in references for doubt in reference.doubts)]

    blind_spots, is_blind = decoys.lazy_ports(arguments, first.standards)
    (doubts if is_blind else findings).extend(blind_spots)
    if not is_blind and seconds < _SLOW_SECONDS:
        findings += decoys.lost_precision(
            arguments, first.standards, lambda cut: run_gold(gold, cut, rules)[0]
        )

    progress("Running the gold on other inputs")
    other = _expect_other(gold, arguments, rules, device)
    if not is_blind:
        findings += decoys.remembered_answer(outputs, other.standards if other else None)

    findings += gold.findings(arguments)

    progress("Timing the gold")
    return Baseline(rules, first, other, findings, doubts, _gold_result(gold, first, seconds))


def run_gold(gold: Gold, arguments: Arguments, rules: Rules) -> tuple[Outputs, float]:
    """The outputs that are judged, and the time of the call."""
    runner = _gold_runner(gold, arguments)
    aftermath = runner.run()
    aftermath.require_no_overruns()
    outputs = {name: output for name, output in aftermath.outputs.items() if name not in rules.scratch}
    return outputs, runner.stage_seconds["compute"]


def _gold_runner(gold: Gold, arguments: Arguments) -> Runner:
    runner = Runner(gold, lambda buffers: Ready(gold.prepare(buffers)), arguments, host())
    runner.set_up(arguments)
    return runner


def _expect(gold: Gold, arguments: Arguments, outputs: Outputs, rules: Rules, device: Device) -> Expectation:
    references = (gold.truths if rules.strict or rules.is_fixed else gold.references)(
        arguments, outputs, device
    )
    standards = {
        name: Standard(output, references[name], rules, gold.lower_bounds(name, arguments))
        for name, output in outputs.items()
    }
    return Expectation(arguments, standards)


def _expect_other(gold: Gold, arguments: Arguments, rules: Rules, device: Device) -> Expectation | None:
    varied = gold.vary(arguments, np.random.default_rng(0))
    try:
        return _expect(gold, varied, run_gold(gold, varied, rules)[0], rules, device)
    except GoldError:
        return None


def _undefined(expectation: Expectation) -> list[str]:
    values = [array for value in expectation.arguments.values() for array in arrays_of(value) or [value]]
    floats = [np.asarray(value) for value in values if isinstance(value, np.ndarray | np.inexact | float)]
    holds_infinity = any(
        any(map_chunks(lambda piece: np.isinf(piece).any(), array))
        for array in floats
        if array.dtype.kind in "fc"
    )
    counts = {
        name: standard.count_undefined(holds_infinity) for name, standard in expectation.standards.items()
    }
    return [
        f"The gold overflows or computes a NaN in {count:,} elements of {name}. "
        "Use inputs on which it is finite."
        for name, count in counts.items()
        if count
    ]


def _gold_result(gold: Gold, expectation: Expectation, first_seconds: float) -> GoldResult:
    timed = gold.for_timing()
    timing, threads = Timing(first_seconds, None, 1), gold.threads()
    if timed is not gold or first_seconds < _SLOW_SECONDS:
        updated = [*expectation.standards, *gold.scratch]
        try:
            runner = _gold_runner(timed, expectation.arguments)
            timing, threads = best_of_thread_counts(lambda: time_on_host(runner, updated), timed.threads)
        except GoldError:
            # A gold that keeps state may refuse a second call. Its first call stands, with its own flags.
            timed = gold
    errors = [standard.judge(standard.gold).max_error for standard in expectation.standards.values()]
    work = gold.work(expectation.arguments)
    return GoldResult(
        name=gold.language,
        max_error=max((error for error in errors if error is not None), default=None),
        seconds=timing.median,
        spread_seconds=timing.spread,
        repeats=timing.repeats,
        threads=threads,
        flags=timed.flags,
        flop_rate=work.flops / timing.median if work else None,
    )
