"""Where a command's report and its progress go."""

import contextlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import click
import numpy as np
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from hybrid.case import Outputs
from hybrid.command.status import say
from hybrid.errors import InputError
from hybrid.files import require_writable, whole_file
from hybrid.report.junit import to_junit
from hybrid.report.report import Report
from hybrid.report.terminal import to_text
from hybrid.report.wording import printable

_PLOT_FORMATS = ("png", "svg", "pdf")
_SOURCE = re.compile(
    r"(?i)\.(f(\d\d|or|tn|pp|ypp|h|i)?|h(90|pp|h|xx|ip)?|c(c|pp|xx|u|uh|uf)?|inc|py|toml)(\.in)?$"
)
_QUIET_SECONDS = 20
"""A run that ends sooner leaves no progress in a log."""


class Output:
    """Made before the work starts, so that a path which cannot be written is refused at once."""

    def __init__(
        self,
        json_path: str | None = None,
        html_path: str | None = None,
        plot_path: str | None = None,
        save_path: str | None = None,
        junit_path: str | None = None,
        inputs: Iterable[Path] = (),
    ) -> None:
        """`inputs` are files that must not be replaced, beside those that the command line names."""
        self._json_to_stdout = json_path == "-"
        json_file = None if self._json_to_stdout else json_path
        paths = {
            "--json": json_file,
            "--html": html_path,
            "--plot": plot_path,
            "--save": save_path,
            "--junit": junit_path,
        }
        self._files = {option: Path(path) for option, path in paths.items() if path is not None}
        _check_files(self._files, [*inputs, *_input_files()])

    def write_report(self, report: Report, show: bool = True) -> None:
        """Files first, and the terminal regardless: neither a closed pipe nor a full disk loses a run."""
        try:
            self.write_json(report.to_json())
            if "--junit" in self._files:
                self._save("--junit", to_junit(report))
            # matplotlib takes a second to import.
            if "--html" in self._files:
                from hybrid.report.page import to_page

                self._save("--html", to_page(report).encode())
            if "--plot" in self._files:
                from hybrid.report.figures import main_figure

                self._save("--plot", main_figure(report, _plot_format(self._files["--plot"])))
        finally:
            if show and not self._json_to_stdout:
                say(to_text(report, coloured=sys.stdout.isatty() and "NO_COLOR" not in os.environ))

    def write_json(self, text: str) -> None:
        if self._json_to_stdout:
            say(text)
        elif "--json" in self._files:
            self._save("--json", f"{text}\n".encode())

    def write_text(self, text: str) -> None:
        say(printable(text), err=self._json_to_stdout)

    def write_results(self, name: str, outputs: Outputs) -> None:
        for output, values in outputs.items():
            text = np.array2string(values, threshold=sys.maxsize, max_line_width=110, floatmode="unique")
            self.write_text(f"{output} from {name}:\n{text}\n")

    def _save(self, option: str, content: bytes) -> None:
        with whole_file(self._files[option]) as stream:
            stream.write(content)


def _check_files(files: dict[str, Path], inputs: list[os.PathLike[str]]) -> None:
    taken = {os.path.realpath(path): "is an input" for path in inputs}
    for option, path in files.items():
        if str(path) == "-":
            raise InputError(f"{option} cannot go to standard output. Name a file.")
        if option == "--plot" and _plot_format(path) not in _PLOT_FORMATS:
            raise InputError(f"Cannot tell what format {path} should have. End it in .png, .svg or .pdf.")
        require_writable(path)
        target = os.path.realpath(path)
        if target in taken and not path.is_char_device():
            raise InputError(f"{option} would replace {path}, which {taken[target]}. Choose another path.")
        # Which files of a folder are read, and which are included, is known only later.
        if _SOURCE.search(target) and path.is_file():
            raise InputError(f"{option} would replace {path}, which is a source file. Choose another path.")
        taken[target] = f"{option} writes too"


def _input_files() -> list[os.PathLike[str]]:
    """Every path among the running command's values. Those of the outputs are plain strings."""
    context = click.get_current_context(silent=True)
    values = context.params.values() if context else ()
    flat = [item for value in values for item in (value if isinstance(value, tuple) else [value])]
    return [item for item in flat if isinstance(item, os.PathLike)]


def _plot_format(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def warn(text: str) -> None:
    say(f"Warning: {printable(text)}", err=True)


@contextlib.contextmanager
def progress_display(is_long: bool = False) -> Iterator[Callable[[str], None]]:
    """Yields a function that shows the step on standard error: on a terminal, or in a long run's log."""
    if not sys.stderr.isatty():
        start = time.monotonic()
        next_line = start if is_long else start + _QUIET_SECONDS

        def log(step: str) -> None:
            nonlocal next_line
            if (now := time.monotonic()) >= next_line:
                click.echo(f"{now - start:4.0f} s  {printable(step)}", err=True)
                next_line = now if is_long else now + _QUIET_SECONDS / 4

        yield log
        return
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    with Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        # Each redraw takes the interpreter from whatever is being timed.
        refresh_per_second=2,
    ) as progress:
        task = progress.add_task("Starting")
        yield lambda step: progress.update(task, description=printable(step), refresh=True)
