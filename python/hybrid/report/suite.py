"""A suite's run, check by check: its table and its sentences."""

import dataclasses
import re
from collections import Counter
from typing import TypeAlias

from hybrid.report import summary, tables, wording
from hybrid.report.record import Comparison, Result, Run

Parts: TypeAlias = dict[str, Run]
"""Each check by its name, as a run of its own."""

STATES = ("mismatch", "error", "inconclusive", "match")
"""The worst first."""

# Findings are sentences, in saved reports too. Few of a port's weaken its match, and most of the gold's do.
_UNTESTED = re.compile("not tested|untested|tested only in part|not looked for|only the first|By OpenMP's")
_HARMLESS = re.compile("The gold (also changes|allocates) |.*, in the gold and in each port")


def split(report: Run) -> Parts:
    return {
        check.name: Run(
            environment=dataclasses.replace(report.environment, command=check.command),
            reports=[each for each in report.reports if each.check == check.name],
            errors=check.errors,
            sweep=check.sweep,
        )
        for check in report.checks
    }


def state(part: Run) -> str:
    """Its verdict, or ``"error"`` if that is for want of a run."""
    return "error" if part.errors and part.verdict != "mismatch" else part.verdict


def failures(parts: Parts) -> Parts:
    """Those that do not match, the worst first."""
    ranked = sorted(parts.items(), key=lambda pair: STATES.index(state(pair[1])))
    return {name: part for name, part in ranked if part.verdict != "match"}


def tally(parts: Parts) -> str:
    counts = Counter(map(state, parts.values()))
    others = "".join(f", {counts[each]:,} {each}" for each in STATES[:-1] if counts[each])
    weak = sum(bool(warnings(part)) for part in parts.values())
    ending = f" {weak:,} of the matches {'has' if weak == 1 else 'have'} warnings." * bool(weak)
    return f"{counts['match']:,} of {wording.count(len(parts), 'check')} match{others}.{ending}"


def warnings(part: Run) -> list[str]:
    """What weakens its match, a line each. None for any other verdict."""

    def weakening(comparison: Comparison) -> Comparison:
        findings = [each for each in comparison.findings if not _HARMLESS.match(each)]
        results = [
            dataclasses.replace(result, findings=list(filter(_UNTESTED.search, result.findings)))
            for result in comparison.results
        ]
        return dataclasses.replace(comparison, findings=findings, results=results)

    if part.verdict != "match":
        return []
    return list(
        map(_one_line, reasons(dataclasses.replace(part, reports=list(map(weakening, part.reports)))))
    )


def all_warnings(parts: Parts) -> list[str]:
    """Each once, after the checks that have it."""
    holders: dict[str, list[str]] = {}
    for name, part in parts.items():
        for warning in warnings(part):
            holders.setdefault(warning, []).append(name)
    return [f"{', '.join(names)}: {warning}" for warning, names in holders.items()]


def reasons(part: Run) -> list[str]:
    """Its errors and its findings."""
    return [*part.errors, *(summary.sweep_notes(part) if part.sweep else _notes(part))]


def table(parts: Parts) -> tables.Rows:
    """A row for each check, with its worst port, or else its fastest. Of a sweep, it is the largest size."""
    golds = [part.reports[-1].gold if part.reports else None for part in parts.values()]
    ports = [_shown_port(part) for part in parts.values()]
    return tables.measured(
        {
            "check": list(parts),
            "verdict": [state(part) for part in parts.values()],
            "warnings": [str(len(warnings(part)) or wording.MISSING) for part in parts.values()],
            "port": [port.name for port in ports],
            "ran on": [wording.MISSING if port.verdict == "not_run" else port.ran_on for port in ports],
            "largest\ndifference": [wording.difference(port.max_difference) for port in ports],
            "gold": [wording.duration(gold.seconds if gold else None) for gold in golds],
            "compute": [wording.duration(port.seconds) for port in ports],
            "speedup": [wording.speedup(port.speedup_compute) for port in ports],
            "with\ntransfers": [wording.speedup(port.speedup_with_transfers) for port in ports],
        }
    )


def _one_line(finding: str) -> str:
    """Of a list of lines, or of a compiler's output, the first is enough here."""
    lines = [line.strip() for line in finding.splitlines()]
    return " ".join(lines[:2]) + " ..." * (len(lines) > 2)


def _notes(part: Run) -> list[str]:
    return [note for comparison in part.reports for note in summary.notes(comparison, with_methods=False)]


def _shown_port(part: Run) -> Result:
    results = [result for comparison in reversed(part.reports) for result in comparison.results]
    if not results:
        return tables.NO_PORT
    worst = min(results, key=lambda result: (result.verdict != "mismatch", result.verdict == "match"))
    return worst if worst.verdict != "match" else summary.fastest(part.reports[-1]) or worst
