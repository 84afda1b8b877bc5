"""``hybrid suite``: run all the checks of a port."""

import fnmatch
import itertools
import tempfile
from pathlib import Path
from typing import Any

import click

from hybrid.command.options import INPUT_FILE, device_option, html_option, json_option
from hybrid.command.output import Output, progress_display, warn
from hybrid.command.status import Command, Status, first_that_applies
from hybrid.errors import InputError
from hybrid.process.tools import core_count
from hybrid.report.suite import state
from hybrid.suite.file import Entry, read_suite
from hybrid.suite.keys import nearest
from hybrid.suite.run import Outcome, joined, likely_slips, refusal_of_defaults, run_checks

# Each check has threads and children of its own, and on a GPU a context.
_MOST_USUAL_JOBS = 8
_USUAL_FILE = "hybrid.toml"


@click.command("suite", cls=Command)
@click.argument("file", default=_USUAL_FILE, type=INPUT_FILE)
@click.option(
    "-k",
    "patterns",
    metavar="PATTERN",
    multiple=True,
    help="Only the checks whose names hold this, or match it if it has a * or a ?; repeatable.",
)
@click.option(
    "--jobs",
    metavar="N",
    type=click.IntRange(1),
    help=f"How many checks run at once.  [default: the cores, up to {_MOST_USUAL_JOBS}]",
)
@click.option("--junit", "junit_path", metavar="FILE", help="Save the report as JUnit XML.")
@device_option
@json_option
@html_option
def command(file: Path, patterns: tuple[str, ...], jobs: int | None, device: str, **paths: Any) -> Status:
    """Run the checks in FILE, by default hybrid.toml, and show the state of the whole port.

    Each [check.NAME] in it has a key for each option of `hybrid check`, and [defaults] has shared ones.
    """
    file = file / _USUAL_FILE if file.is_dir() else file
    whole = read_suite(file)
    entries = _chosen(whole, patterns)
    read = {
        file.parent / text for each in entries for texts in each.settings.values() for text in texts.values()
    }
    output = Output(**paths, inputs=[file, *read, *(Path(str(path).rpartition(":")[0]) for path in read)])
    jobs = jobs or min(core_count(), _MOST_USUAL_JOBS)
    with progress_display() as show, tempfile.TemporaryDirectory(prefix="hybrid-") as turns:
        counter = itertools.count(1)

        def show_end(entry: Entry, outcome: Outcome) -> None:
            show(f"{next(counter)} of {len(entries)} done. {entry.name}: {state(outcome.run)}")

        outcomes = run_checks(entries, device, jobs, Path(turns), show_end)
    if len(entries) < len(whole):
        for slip in dict.fromkeys(slip for outcome in outcomes for slip in likely_slips(outcome)):
            warn(slip)
    elif refusal := refusal_of_defaults(file, outcomes):
        entries, outcomes = [*entries, Entry(file, "[defaults]")], [*outcomes, refusal]
    output.write_report(joined(entries, outcomes))
    return first_that_applies(outcome.status for outcome in outcomes)


def _chosen(entries: list[Entry], patterns: tuple[str, ...]) -> list[Entry]:
    """A pattern that finds nothing is refused, so that a slip cannot leave a check out in silence."""
    names, chosen = [entry.name for entry in entries], set()
    for pattern in patterns or ["*"]:
        whole = pattern if {"*", "?"} & set(pattern) else f"*{pattern}*"
        if not (found := {name for name in names if fnmatch.fnmatchcase(name.lower(), whole.lower())}):
            raise InputError(f"-k {pattern}: no check has such a name. {nearest(pattern, names)}")
        chosen |= found
    return [entry for entry in entries if entry.name in chosen]
