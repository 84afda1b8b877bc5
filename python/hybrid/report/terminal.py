"""A report as text. All that a user supplied goes in as `Text`, which rich does not read as markup."""

import io
from collections.abc import Iterable, Iterator
from typing import Literal

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from hybrid.report import suite, summary, tables, wording
from hybrid.report.record import Changes, Comparison, Run, Sweep

_STYLES = {
    "match": "green",
    "mismatch": "bold red",
    "regression": "bold red",
    "inconclusive": "yellow",
    "error": "magenta",
    "not_run": "dim",
}
# Wider than any table: a cell that rich had to squeeze would lose digits.
_WIDTH = 400

_Parts = Iterator[RenderableType]


def to_text(report: Run, coloured: bool = False) -> str:
    stream = io.StringIO()
    colours: Literal["standard"] | None = "standard" if coloured else None
    console = Console(file=stream, width=_WIDTH, color_system=colours, force_jupyter=False)
    for part in _parts(report):
        console.print(part, soft_wrap=isinstance(part, Text))
    return "\n".join(line.rstrip() for line in stream.getvalue().splitlines())


def _parts(report: Run) -> _Parts:
    yield from map(_text, wording.device(report.environment))
    if report.checks:
        yield from _suite(suite.split(report))
    elif report.sweep and report.reports:
        yield from _sweep(report, report.sweep)
    else:
        for comparison in report.reports:
            yield from _comparison(comparison)
        if len(report.reports) > 1:
            yield from _table(tables.overview(report))
    yield from _paragraph(summary.caveats(report))
    yield from _paragraph(f"Not judged: {error}" for error in report.errors if not report.checks)
    yield Text()
    yield Text.assemble("Verdict: ", (report.verdict, _STYLES[report.verdict]))
    if report.baseline:
        yield from _changes(report.baseline)


def _comparison(comparison: Comparison) -> _Parts:
    yield from _paragraph([wording.title(comparison)], "bold")
    yield from map(_text, summary.context(comparison))
    yield from _table(tables.results(comparison))
    yield from _table(tables.steps(comparison))
    yield from _table(tables.stages(comparison))
    yield from _paragraph(f"- {note}" for note in summary.notes(comparison))


def _suite(parts: suite.Parts) -> _Parts:
    for name, part in suite.failures(parts).items():
        yield from _paragraph([f"{name}: {suite.state(part)}"], "bold")
        yield from (_text(f"- {reason}") for reason in suite.reasons(part))
    yield from _table(suite.table(parts))
    yield from _paragraph(f"Warning on {warning}" for warning in suite.all_warnings(parts))
    yield from _paragraph([suite.tally(parts)])


def _sweep(report: Run, sweep: Sweep) -> _Parts:
    """The largest size in full, and then a line for each."""
    yield from _comparison(report.reports[-1])
    yield from _paragraph([f"The sweep over {sweep.name}"], "bold")
    yield from _table(tables.overview(report))
    shown = summary.notes(report.reports[-1])
    yield from _paragraph(f"- {note}" for note in summary.sweep_notes(report) if note not in shown)
    yield from _table(tables.crossovers(sweep))
    yield from _paragraph(summary.crossover(report))


def _changes(baseline: Changes) -> _Parts:
    yield from _paragraph([summary.changes(baseline)], "bold")
    yield from _table(tables.changes(baseline))


def _paragraph(lines: Iterable[str], style: str = "") -> _Parts:
    texts = [_text(line, style) for line in lines]
    if texts:
        yield Text()
        yield from texts


def _table(rows: tables.Rows) -> _Parts:
    if not rows:
        return
    table = Table(box=None, pad_edge=False)
    for title in rows[0]:
        header = Text(wording.printable(title))
        table.add_column(header, justify="left" if title in tables.TITLES_OF_WORDS else "right")
    for row in rows[1:]:
        table.add_row(*(_text(cell, _STYLES.get(cell, "")) for cell in row))
    yield Text()
    yield table


def _text(text: str, style: str = "") -> Text:
    # Later lines are indented, so that a file's name cannot pass for a line of the report.
    return Text(wording.printable(text).replace("\n", "\n  "), style)
