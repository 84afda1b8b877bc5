"""The trial of one port: check it, time it if it matches, and check it again."""

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from hybrid.device import Device, default_device
from hybrid.device.clock import copy_rate
from hybrid.device.emulator import launch_count, reverse_order
from hybrid.errors import CompileError, InputError, LaunchError, TooLargeError, UnavailableError
from hybrid.harness.baseline import Baseline, Expectation
from hybrid.harness.execution import Aftermath, Runner, host
from hybrid.harness.inspection import Inspection, inspect
from hybrid.harness.protocol import Gold, Outputs, Port
from hybrid.harness.timing import Timing, calls_to_repay, time_on_gpu, time_on_host
from hybrid.report.record import Map, RanOn, Result, Stage

if TYPE_CHECKING:
    from hybrid.device.cuda import Gpu

Observer = Callable[[str, Outputs], None]
"""Is shown the name and the outputs of the gold, and then of each port."""


def try_port(
    port: Port, gold: Gold, baseline: Baseline, device: Device, observe: Observer | None = None
) -> Result:
    ran_on: RanOn = "cpu" if port.on_host else device.kind
    try:
        if not port.on_host:
            device.synchronize()
    except LaunchError:
        finding = "An earlier fault left the GPU unusable in this process. Run this port on its own."
        return Result(name=port.name, ran_on=ran_on, verdict="not_run", findings=[finding])

    try:
        with default_device(device):
            return _Trial(port, gold, baseline, device).run(observe)
    except UnavailableError as error:
        return Result(name=port.name, ran_on=ran_on, verdict="not_run", findings=[str(error)])
    except (CompileError, InputError, TooLargeError):
        raise
    except (Exception, SystemExit) as error:
        finding = (
            str(error)
            if isinstance(error, LaunchError)
            else f"It crashed with {type(error).__name__}: {error}"
        )
        return Result(name=port.name, ran_on=ran_on, verdict="mismatch", findings=[finding])


class _Trial:
    def __init__(self, port: Port, gold: Gold, baseline: Baseline, device: Device) -> None:
        self._port, self._gold, self._baseline = port, gold, baseline
        self._runner = Runner(
            gold,
            lambda buffers: port.prepare(gold, buffers, device),
            baseline.first.arguments,
            host() if port.on_host else device,
        )
        self._error_maps: list[Map] = []

    def run(self, observe: Observer | None) -> Result:
        runner, baseline = self._runner, self._baseline
        launches, compiled = launch_count(), runner.device.compile_seconds
        runner.set_up(baseline.first.arguments)
        aftermath = runner.run()
        first_pass = {"compile": runner.device.compile_seconds - compiled, **runner.stage_seconds}
        if observe:
            observe(self._port.name, aftermath.outputs)

        inspection = self._inspect(aftermath, baseline.first)
        result = Result(
            name=self._port.name,
            ran_on="emulator"
            if launch_count() > launches
            else "gpu"
            if runner.device.kind == "gpu"
            else "cpu",
            verdict="inconclusive" if baseline.doubts else "match",
            method=runner.ready.method,
            max_difference=inspection.largest("max_difference"),
            max_error=inspection.largest("max_error"),
            score=inspection.largest("score"),
            rms_score=inspection.largest("rms_score"),
        )
        faults, timed = inspection.faults, result
        if not faults and result.ran_on == "emulator":
            faults = self._check_in_reverse()
        elif not faults and result.verdict == "match":
            timed = self._time(result, aftermath.outputs, first_pass)
        faults = faults or self._check_on_other_inputs()
        if faults:
            findings = [*faults, *self._gold.likely_causes(), *self._port.findings]
            return dataclasses.replace(
                result, verdict="mismatch", findings=findings, error_maps=self._error_maps
            )
        return dataclasses.replace(timed, findings=[*timed.findings, *self._port.findings])

    def _inspect(self, aftermath: Aftermath, expectation: Expectation) -> Inspection:
        inspection = inspect(aftermath, expectation, self._baseline.rules)
        self._error_maps = inspection.error_maps(expectation.standards)
        return inspection

    def _check_in_reverse(self) -> list[str]:
        with reverse_order():
            faults = self._inspect(self._runner.run(), self._baseline.first).faults
        return faults and [
            "It fails when its threads run in another order, so it probably has a race.",
            *faults,
        ]

    def _check_on_other_inputs(self) -> list[str]:
        expectation = self._baseline.other or self._baseline.first
        self._runner.set_up(expectation.arguments)
        faults = self._inspect(self._runner.run(), expectation).faults
        return faults and [
            "It passed at first, then failed on other inputs in the same buffers. It may remember its "
            "answer, keep state between calls, or be right for some values only.",
            *faults,
        ]

    def _time(self, result: Result, outputs: Outputs, first_pass: dict[str, float]) -> Result:
        if result.ran_on == "cpu":
            return self._with_compute(result, time_on_host(self._runner, list(outputs)))

        gpu = cast("Gpu", self._runner.device)
        timing = time_on_gpu(self._runner, outputs, gpu)
        result = self._with_compute(result, timing.compute)
        gold_seconds = cast(float, self._baseline.result.seconds)
        saving = gold_seconds - timing.with_transfers.median
        set_up = timing.stage_seconds["upload_once"] + timing.stage_seconds["analysis"]
        result = dataclasses.replace(
            result,
            seconds_with_transfers=timing.with_transfers.median,
            spread_seconds_with_transfers=timing.with_transfers.spread,
            speedup_with_transfers=gold_seconds / timing.with_transfers.median,
            stages=self._stages(first_pass, timing.stage_seconds),
            calls_to_repay_set_up=calls_to_repay(set_up, saving),
            flushed_l2=timing.flushed_l2,
        )
        own_work = self._runner.ready.work
        work = own_work() if own_work else self._gold.work(self._runner.arguments)
        if work is None:
            return result
        flop_rate, byte_rate = work.flops / timing.compute.median, work.bytes / timing.compute.median
        return dataclasses.replace(
            result,
            byte_rate=byte_rate,
            flop_rate_limit=work.flop_rate_limit,
            share_of_limit=max(byte_rate / copy_rate(gpu), flop_rate / (work.flop_rate_limit or math.inf)),
        )

    def _with_compute(self, result: Result, timing: Timing) -> Result:
        work = self._gold.work(self._runner.arguments)
        return dataclasses.replace(
            result,
            seconds=timing.median,
            spread_seconds=timing.spread,
            repeats=timing.repeats,
            speedup_compute=cast(float, self._baseline.result.seconds) / timing.median,
            flop_rate=work.flops / timing.median if work else None,
        )

    def _stages(self, first: dict[str, float], later: dict[str, float]) -> list[Stage]:
        titles = dataclasses.asdict(self._gold.stage_names)
        skipped = () if self._gold.resident else ("upload_once", "analysis")
        return [
            Stage(
                name=titles.get(name, name),
                first_seconds=seconds,
                seconds=later.get(name),
                every_call=name in ("upload", "compute", "download"),
            )
            for name, seconds in first.items()
            if name not in skipped
        ]
