"""The ranks together, as one gold and one port on rank 0, which holds whole vectors but no matrix."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from hybrid.device import Device
from hybrid.harness.baseline import establish
from hybrid.harness.builtin import BuiltinGold, product_reference
from hybrid.harness.comparison import Problem, summarize
from hybrid.harness.protocol import Arguments, Blank, Gold, Port, Ready, Reference
from hybrid.harness.timing import Timing, calls_to_repay, timing_of
from hybrid.harness.trial import Observer, try_port
from hybrid.operands import HostArray
from hybrid.report.record import Comparison, Description, GoldResult, Result, Stage
from hybrid.report.wording import duration
from hybrid.spmv.comparison import count_flops
from hybrid.spmv.distributed.share import Share
from hybrid.spmv.distributed.team import Team

_Timed = TypeVar("_Timed", GoldResult, Result)


class TeamGold(BuiltinGold):
    name = "spmv"
    parameters = ("x",)
    output = "y"

    def __init__(self, team: Team, rows: int, entries: int, threads: int) -> None:
        self.team, self.entries = team, entries
        self._rows, self._threads = rows, threads
        self.function = lambda x: np.concatenate(team.call(Share.run_gold, x))

    def check(self, *operands: Any) -> tuple[tuple[Any, ...], Blank]:
        return operands, Blank((self._rows,), operands[0].dtype)

    def reference(self, operands: tuple[Any, ...], result: HostArray, device: Device) -> Reference:
        truth, magnitude, terms = map(
            np.concatenate, zip(*self.team.call(Share.truth, *operands), strict=True)
        )
        return product_reference(result, truth, magnitude, terms)

    def describe(self, arguments: Arguments) -> Description:
        x = arguments["x"]
        sizes = {"rows": self._rows, "columns": x.size, "nonzeros": self.entries}
        return {**sizes, "dtype": x.dtype.name, "ranks": self.team.size}

    def threads(self) -> int:
        return self._threads


class TeamPort(Port):
    on_host = True

    def __init__(self, team: Team, kernel: str, gpus: Sequence[str | None]) -> None:
        """`gpus` identifies each rank's GPU."""
        self.name, self._team, self._gpus = kernel, team, gpus

    def time(self, x: HostArray) -> dict[str, list[list[float]]]:
        """For each stage, the samples of each rank; for compute, those of each GPU."""
        samples = self._team.call(Share.time_port, x)
        by_stage = {stage: [rank[stage] for rank in samples] for stage in samples[0]}
        return by_stage | {"compute": add_by_gpu(by_stage["compute"], self._gpus)}

    def prepare(self, gold: Gold, arguments: Arguments, device: Device) -> Ready:
        traffic = self._team.call(Share.analyse, self.name)
        self.analysis_seconds: float = max(rank.analysis_seconds for rank in traffic)
        self.received_bytes: list[int] = [rank.received_bytes for rank in traffic]
        method = (
            f"Compute on rank 0: {traffic[0].method} Exchange: {sum(self.received_bytes):,} bytes a product, "
            f"at most {max(self.received_bytes):,} to one rank, through {traffic[0].route} memory."
        )
        return Ready(lambda: {"y": np.concatenate(self._team.call(Share.run_port, arguments["x"]))}, method)


def run_team_comparison(
    problem: Problem, device: Device, progress: Callable[[str], None], observe: Observer | None
) -> Comparison:
    """As `run_comparison`, but the ranks time themselves: the leader's clock would count its own messages."""
    gold = problem.gold
    assert isinstance(gold, TeamGold)
    arguments = gold.bind(problem.inputs)
    flops = count_flops(gold.entries, arguments["x"].dtype)
    baseline = establish(gold, arguments, problem.rules, device, progress)
    gold_timing = _slowest(gold.team.call(Share.time_gold, arguments["x"]))
    baseline = dataclasses.replace(baseline, result=_with_timing(baseline.result, gold_timing, flops))
    if observe:
        observe("gold", baseline.first.outputs)

    results = []
    for port in problem.ports:
        progress(f"Checking {port.name}")
        result = _untimed(try_port(port, gold, baseline, device, observe), device)
        if result.verdict == "match" and device.kind == "gpu":
            assert isinstance(port, TeamPort)
            samples = port.time(arguments["x"])
            result = _untimed(try_port(port, gold, baseline, device), device)
            if result.verdict == "match":
                result = _timed(result, samples, port.analysis_seconds, gold_timing.median, flops)
        results.append(result)
    return summarize(problem, baseline, results)


def add_by_gpu(samples_by_rank: list[list[float]], gpus: Sequence[str | None]) -> list[list[float]]:
    """A rank's events do not see the time in which another rank has its GPU."""
    samples = np.array(samples_by_rank)
    return [samples[[own == gpu for own in gpus]].sum(axis=0).tolist() for gpu in dict.fromkeys(gpus)]


def _slowest(samples_by_rank: list[list[float]]) -> Timing:
    """A call lasts until its slowest rank is done. The first call warms up."""
    return timing_of(np.max(samples_by_rank, axis=0)[1:].tolist())


def _with_timing(record: _Timed, timing: Timing, flops: int) -> _Timed:
    return dataclasses.replace(
        record,
        seconds=timing.median,
        spread_seconds=timing.spread,
        repeats=timing.repeats,
        flop_rate=flops / timing.median,
    )


def _untimed(result: Result, device: Device) -> Result:
    return dataclasses.replace(
        result,
        ran_on=device.kind,
        seconds=None,
        spread_seconds=None,
        repeats=None,
        speedup_compute=None,
        flop_rate=None,
    )


def _timed(
    result: Result, by_stage: dict[str, list[list[float]]], analysis: float, gold_seconds: float, flops: int
) -> Result:
    timings = {stage: _slowest(by_rank) for stage, by_rank in by_stage.items()}
    stages = [
        Stage(
            name=stage,
            first_seconds=max(own[0] for own in by_stage[stage]),
            seconds=timings[stage].median,
            every_call=True,
        )
        for stage in ("compute", "exchange")
    ]
    whole, overlapped = timings["host"], duration(timings["both"].median)
    return dataclasses.replace(
        _with_timing(result, timings["compute"], flops),
        method=f"{result.method} One call on GPU vectors takes {overlapped}.",
        speedup_compute=gold_seconds / timings["compute"].median,
        seconds_with_transfers=whole.median,
        spread_seconds_with_transfers=whole.spread,
        speedup_with_transfers=gold_seconds / whole.median,
        calls_to_repay_set_up=calls_to_repay(analysis, gold_seconds - whole.median),
        stages=[Stage(name="analysis", first_seconds=analysis, seconds=None), *stages],
    )
