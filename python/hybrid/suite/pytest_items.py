"""A suite's file as pytest's tests, one for each check."""

import multiprocessing
import os
import signal
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import pytest

from hybrid.errors import InputError
from hybrid.process.children import end_with_parent
from hybrid.process.signals import exit_on_termination
from hybrid.report.suite import state, warnings
from hybrid.report.terminal import to_text
from hybrid.report.wording import printable
from hybrid.suite.file import Entry, read_suite
from hybrid.suite.run import Outcome, likely_slips, refusal_of_defaults, run_checks


class SuiteFile(pytest.File):
    def collect(self) -> Iterator["CheckItem"]:
        try:
            entries = read_suite(self.path)
        except InputError as error:
            raise self.CollectError(str(error)) from None
        self.outcomes: dict[str, Outcome | None] = {entry.name: None for entry in entries}
        for entry in entries:
            yield CheckItem.from_parent(self, name=entry.name, entry=entry)

    def setup(self) -> None:
        # Checks fork, which CUDA does not survive, and other tests may have used it here.
        self.helper = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _be_helper, (os.getpid(),))
        self.addfinalizer(self.helper.shutdown)
        if hasattr(self.config, "workerinput") and self.config.option.basetemp:
            # pytest-xdist gives each worker a folder inside the run's own.
            self.turns = Path(self.config.option.basetemp).parent
            self.turns.mkdir(parents=True, exist_ok=True)
        else:
            folder = tempfile.TemporaryDirectory(prefix="hybrid-")
            self.addfinalizer(folder.cleanup)
            self.turns = Path(folder.name)

    def teardown(self) -> None:
        outcomes = list(filter(None, self.outcomes.values()))
        if len(outcomes) == len(self.outcomes) and (refusal := refusal_of_defaults(self.path, outcomes)):
            pytest.fail(printable("\n".join(refusal.run.errors)), pytrace=False)


class CheckItem(pytest.Item):
    parent: SuiteFile

    def __init__(self, *, entry: Entry, **others: Any) -> None:
        super().__init__(**others)
        self._entry = entry

    def runtest(self) -> None:
        device = self.config.getoption("--hybrid-device") or "auto"
        (outcome,) = self.parent.helper.submit(
            run_checks, [self._entry], device, 1, self.parent.turns
        ).result()
        self.parent.outcomes[self.name], run = outcome, outcome.run
        for warning in (*likely_slips(outcome), *warnings(run)):
            self.warn(UserWarning(printable(warning)))
        if run.verdict != "match":
            details = to_text(run) if run.reports else "\n".join(run.errors)
            pytest.fail(f"{state(run)}\n{details}", pytrace=False)
        self.add_report_section("call", "report", to_text(run))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"[check.{self.name}]"


def _be_helper(parent: int) -> None:
    exit_on_termination()
    end_with_parent(signal.SIGTERM)
    # It may have ended while this process was starting.
    if os.getppid() != parent:
        os._exit(1)
