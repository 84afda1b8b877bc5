"""The one typed record that feeds the terminal, JSON and HTML. Its fields are the JSON's fields.

A value that was not measured is None. Times are in seconds, and rates are per second. Saved reports must
open in every later release, so a field is never renamed or removed, and a new one has a default.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Verdict: TypeAlias = Literal["match", "mismatch", "inconclusive"]
RanOn: TypeAlias = Literal["cpu", "gpu", "emulator"]
Description: TypeAlias = dict[str, str | int | float | bool | list[int] | None]


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str
    first_seconds: float
    """On the first pass."""
    seconds: float | None
    """On later passes."""
    every_call: bool = False
    """Whether each call pays for it, and not just the set-up."""


@dataclass(frozen=True, kw_only=True)
class Map:
    """Where the marked elements of an array lie: the wrong ones of an output, or a matrix's nonzeros."""

    name: str
    shape: list[int]
    count: int
    densest: float
    """The share of its elements that are marked, in the cell where that is highest."""
    cells: list[str]
    """A string for each band of the first index, with a digit for each band of the second. A vector is one
    string. 0 means no marked element, and 1 to 9 are ninths of `densest`, rounded up."""
    lower_bounds: list[int] = field(default_factory=list)
    """Where each index starts, if the routine says. Otherwise it is 1."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """What became of one port."""

    name: str
    ran_on: RanOn
    verdict: Verdict | Literal["not_run"]
    findings: list[str] = field(default_factory=list)
    method: str | None = None
    """What the port chose to do, and why."""
    max_difference: float | None = None
    """The largest absolute difference from the gold."""
    max_error: float | None = None
    """The largest absolute difference from the truth."""
    score: float | None = None
    """The largest error, in units of the element's scale."""
    rms_score: float | None = None
    seconds: float | None = None
    """The median time of the computation alone."""
    spread_seconds: float | None = None
    """The distance between the quartiles."""
    repeats: int | None = None
    seconds_with_transfers: float | None = None
    spread_seconds_with_transfers: float | None = None
    speedup_compute: float | None = None
    speedup_with_transfers: float | None = None
    stages: list[Stage] = field(default_factory=list)
    calls_to_repay_set_up: int | None = None
    flushed_l2: bool | None = None
    flop_rate: float | None = None
    byte_rate: float | None = None
    flop_rate_limit: float | None = None
    share_of_limit: float | None = None
    """The larger of the two rates' shares of the device's measured limits."""
    error_maps: list[Map] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class GoldResult:
    name: str
    max_error: float | None = None
    seconds: float | None = None
    spread_seconds: float | None = None
    repeats: int | None = None
    threads: int | None = None
    flags: str | None = None
    flop_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The gold and its ports on one problem."""

    routine: str
    problem: Description
    verdict: Verdict
    checksum: float | None
    checksum_imaginary: float | None = None
    tolerance: str | None = None
    findings: list[str] = field(default_factory=list)
    gold: GoldResult | None = None
    results: list[Result] = field(default_factory=list)
    pattern: Map | None = None
    sweep_size: int | None = None


@dataclass(frozen=True, kw_only=True)
class Crossover:
    """The sizes from which a port on the GPU beats the gold at every size. None if it loses at the last."""

    name: str
    compute: int | None
    with_transfers: int | None


@dataclass(frozen=True, kw_only=True)
class Sweep:
    name: str
    """What was varied."""
    sizes: list[int]
    crossovers: list[Crossover] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Change:
    subject: str
    """The problem, and the port or the gold."""
    field: str
    old: str | float | None
    new: str | float | None
    regression: bool


@dataclass(frozen=True, kw_only=True)
class Changes:
    """How a run differs from an earlier one."""

    file: str
    compared: int
    """How many results the two runs have in common."""
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Environment:
    device: str
    emulated_because: str | None = None
    architecture: str | None = None
    byte_rate_limit: float | None = None
    """What a large copy reads and writes each second."""
    processor: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    date: str | None = None
    command: str | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    """The outcome of `hybrid.compare`, or of a command. Print it to read it."""

    environment: Environment
    reports: list[Comparison]
    errors: list[str] = field(default_factory=list)
    """Why each problem that is missing from `reports` could not be run."""
    sweep: Sweep | None = None
    baseline: Changes | None = None

    @property
    def verdict(self) -> Verdict:
        """``"match"``, ``"mismatch"`` or ``"inconclusive"``."""
        return worst_verdict(
            [*(report.verdict for report in self.reports), *("not_run" for _ in self.errors)]
        )

    def to_json(self) -> str:
        """The report as strict JSON text."""
        from hybrid.report.json_format import to_json

        return to_json(self)

    def __str__(self) -> str:
        from hybrid.report.terminal import to_text

        return to_text(self)

    def _repr_html_(self) -> str:
        from hybrid.report.page import to_fragment

        return to_fragment(self)

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))


def worst_verdict(verdicts: Iterable[str]) -> Verdict:
    """A match only if there is at least one verdict, and all are matches."""
    seen = set(verdicts)
    if "mismatch" in seen:
        return "mismatch"
    return "match" if seen == {"match"} else "inconclusive"
