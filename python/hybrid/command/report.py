"""``hybrid report``: show a saved run, or hold it against an earlier one."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from hybrid.command.options import INPUT_FILE, report_options
from hybrid.command.output import Output, warn
from hybrid.command.status import VERDICT_STATUS, Command, Status
from hybrid.report.reader import read_report
from hybrid.report.regression import find_changes


@click.command("report", cls=Command)
@click.argument("run", metavar="RUN.json", type=INPUT_FILE)
@click.option(
    "--baseline",
    type=INPUT_FILE,
    metavar="OLD.json",
    help="List changed verdicts, and times that moved by more than their noise. A regression exits with 1.",
)
@report_options
def command(run: Path, baseline: Path | None, **paths: Any) -> Status:
    """Show a run that --json saved, or draw it. No GPU is needed.

    The exit status follows the run's verdict.
    """
    output = Output(**paths)
    report = read_report(run)
    if baseline:
        changes = find_changes(report, read_report(baseline), str(baseline))
        report = dataclasses.replace(report, baseline=changes)
    output.write_report(report)
    if report.baseline:
        for warning in report.baseline.warnings:
            warn(warning)
        # A suite's verdict already tells a wrong port from a check that could not be judged.
        counted = (each for each in report.baseline.changes if not report.checks or each.field != "verdict")
        if any(change.regression for change in counted):
            return Status.MISMATCH
    return VERDICT_STATUS[report.verdict]
