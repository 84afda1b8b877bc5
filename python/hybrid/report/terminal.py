"""A report as text. All that a user supplied goes in as `Text`, which rich does not read as markup."""

import io
from collections.abc import Iterator, Sequence

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from hybrid.report import wording
from hybrid.report.record import Comparison, GoldResult, Report, Result

_STYLES = {"match": "green", "mismatch": "bold red", "inconclusive": "yellow", "not_run": "dim"}
# Wider than any table: a cell that rich had to squeeze would lose digits.
_WIDTH = 400


def to_text(report: Report) -> str:
    stream = io.StringIO()
    print_report(report, Console(file=stream, color_system=None, force_jupyter=False))
    return stream.getvalue().rstrip("\n")


def print_report(report: Report, console: Console) -> None:
    console.width = _WIDTH
    for part in _parts(report):
        console.print(part, soft_wrap=isinstance(part, Text))


def _parts(report: Report) -> Iterator[RenderableType]:
    yield from map(_text, wording.device(report.environment))
    for comparison in report.reports:
        yield Text()
        yield from _comparison(comparison)
    yield Text()
    yield Text.assemble("Verdict: ", (report.verdict, _STYLES[report.verdict]))


def _comparison(comparison: Comparison) -> Iterator[RenderableType]:
    yield _text(f"{comparison.routine}: {wording.problem(comparison.problem)}", "bold")
    if comparison.gold:
        yield _text(f"Gold: {wording.gold(comparison.gold)}. Checksum: {wording.checksum(comparison)}")
    if comparison.tolerance:
        yield _text(f"Tolerance: {comparison.tolerance}")
    for rows in (_result_rows(comparison), _stage_rows(comparison.results)):
        if len(rows) > 1:
            yield Text()
            yield _table(rows)
    notes = [*comparison.findings, *(note for result in comparison.results for note in _notes(result))]
    if notes:
        yield Text()
        yield from (_text(f"- {note}") for note in notes)


def _result_rows(comparison: Comparison) -> list[list[str]]:
    gold, results = comparison.gold, comparison.results
    timed: Sequence[GoldResult | Result] = [gold, *results] if gold else results

    def of_ports(cells: list[str], gold_cell: str = wording.MISSING) -> list[str]:
        return [gold_cell, *cells] if gold else cells

    columns = {
        "": of_ports([result.name for result in results], "gold"),
        "\nverdict": of_ports([result.verdict for result in results]),
        "largest\ndifference": of_ports([wording.difference(result.max_difference) for result in results]),
        "from\ntruth": [wording.difference(row.max_error) for row in timed],
        "\ncompute": [wording.duration(row.seconds) for row in timed],
        "\nspread": [wording.spread(row.spread_seconds, row.seconds) for row in timed],
        "\nspeedup": of_ports([wording.speedup(result.speedup_compute) for result in results]),
        "with\ntransfers": of_ports([wording.speedup(result.speedup_with_transfers) for result in results]),
        "\nGFLOP/s": [wording.figure(row.flop_rate, 1e9) for row in timed],
        "\nGB/s": of_ports([wording.figure(result.byte_rate, 1e9) for result in results]),
        "of\nlimit": of_ports([wording.share(result.share_of_limit) for result in results]),
    }
    measured = [[title, *cells] for title, cells in columns.items() if set(cells) - {wording.MISSING}]
    return [list(row) for row in zip(*measured, strict=True)]


def _stage_rows(results: Sequence[Result]) -> list[list[str]]:
    staged = [result for result in results if result.stages]
    names = [stage.name for stage in staged[0].stages] if staged else []
    rows = [["", "pass", *names, "repeat", "calls to repay"]]
    for result in staged:
        first = [wording.duration(stage.first_seconds) for stage in result.stages]
        later = [wording.duration(stage.seconds) for stage in result.stages]
        calls = result.calls_to_repay_set_up
        repay = "never" if calls is None else f"{calls:,}"
        rows.append([result.name, "first", *first, wording.MISSING, wording.MISSING])
        rows.append(["", "later", *later, wording.duration(result.seconds_with_transfers), repay])
    return rows


def _notes(result: Result) -> list[str]:
    return [f"{result.name}: {note}" for note in (result.method, *result.findings) if note]


def _table(rows: Sequence[Sequence[str]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for number, title in enumerate(rows[0]):
        table.add_column(_text(title), justify="left" if number < 2 else "right")
    for row in rows[1:]:
        table.add_row(*(_text(cell, _STYLES.get(cell, "")) for cell in row))
    return table


def _text(text: str, style: str = "") -> Text:
    return Text(wording.printable(text), style)
