"""Where a command's report and its progress go."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import numpy as np
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from hybrid.files import require_writable, whole_file
from hybrid.harness.protocol import Outputs
from hybrid.report.record import Report
from hybrid.report.terminal import print_report
from hybrid.report.wording import printable


class Output:
    """Made before the work starts, so that a path which cannot be written is refused at once."""

    def __init__(self, json_path: str | None = None) -> None:
        self._json_to_stdout = json_path == "-"
        self._json_file = None if json_path in (None, "-") else Path(json_path)
        if self._json_file:
            require_writable(self._json_file)

    def write_report(self, report: Report) -> None:
        if report.reports and not self._json_to_stdout:
            print_report(report, Console())
        self.write_json(report.to_json())

    def write_json(self, text: str) -> None:
        if self._json_to_stdout:
            click.echo(text)
        elif self._json_file:
            with whole_file(self._json_file) as stream:
                stream.write(f"{text}\n".encode())

    def write_text(self, text: str) -> None:
        click.echo(printable(text), err=self._json_to_stdout)

    def write_results(self, name: str, outputs: Outputs) -> None:
        for output, values in outputs.items():
            text = np.array2string(values, threshold=sys.maxsize, max_line_width=110, floatmode="unique")
            self.write_text(f"{output} from {name}:\n{text}\n")


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[[str], None]]:
    """Yields a function that shows the current step, on standard error and only on a terminal."""
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    with Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
        redirect_stdout=sys.stdout.isatty(),
        # Each redraw takes the interpreter from whatever is being timed.
        refresh_per_second=2,
    ) as progress:
        task = progress.add_task("Starting")
        yield lambda step: progress.update(task, description=printable(step), refresh=True)
