"""Run a suite's checks side by side, each in a child process, and join their reports."""

import contextlib
import dataclasses
import functools
import os
import pickle
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from hybrid.cache import settle_folder
from hybrid.check.command import command as check_command
from hybrid.check.request import Defaults, Unused
from hybrid.command.run import LAST_REPORT
from hybrid.command.status import Status, command_line, status_of
from hybrid.errors import InputError, UnavailableError
from hybrid.failures import describe
from hybrid.process.children import cause_of_death
from hybrid.process.pool import as_they_end
from hybrid.process.turns import taking_turns
from hybrid.report.record import Check, Environment, Run
from hybrid.report.report import Report
from hybrid.suite.file import Entry
from hybrid.suite.keys import PARAMETERS, Settings, arguments, key_of, nearest, without

_NO_DEVICE = Environment(device="no device")


@dataclass(frozen=True)
class Outcome:
    status: Status
    run: Run
    seconds: float | None = None
    unused: Unused | None = None
    """The defaults that it had no use for. None if it broke before that was known."""


def run_checks(
    entries: Sequence[Entry],
    device: str,
    jobs: int,
    turns: Path,
    on_end: Callable[[Entry, Outcome], None] = lambda entry, outcome: None,
) -> list[Outcome]:
    """`turns` is a folder that all name whose timing must not overlap. A `device` but auto binds them all."""
    settle_folder()
    tasks = [functools.partial(_run, entry, device, turns) for entry in entries]
    outcomes: dict[int, Outcome] = {}
    with contextlib.closing(as_they_end(tasks, jobs)) as endings:
        for number, message, status in endings:
            value = message[1] if message else UnavailableError(f"It {cause_of_death(status, 0)}")
            outcomes[number] = value if isinstance(value, Outcome) else _broken(value)
            on_end(entries[number], outcomes[number])
    return [outcomes[number] for number in range(len(entries))]


def refusal_of_defaults(file: Path, outcomes: Sequence[Outcome]) -> Outcome | None:
    """For the defaults that no check uses. Requires: the outcomes of all the checks in the file."""
    unused = [outcome.unused or {} for outcome in outcomes]
    errors = []
    for key, name in sorted(set.intersection(*map(set, unused))):
        meant = next(filter(None, (each[key, name] for each in unused)), None)
        advice = f"Did you mean {meant}?" if meant else "Correct it, or leave it out."
        errors.append(f"{file.name}, [defaults]: no check uses {key}.{name}. {advice}")
    return (
        Outcome(Status.BAD_INPUT, Run(environment=_NO_DEVICE, reports=[], errors=errors)) if errors else None
    )


def likely_slips(outcome: Outcome) -> list[str]:
    """Where only some checks run, another may use any default. One that is near a name here is suspect."""
    return [
        f"{key}.{name} in [defaults] was not used. Did you mean {meant}?"
        for (key, name), meant in (outcome.unused or {}).items()
        if meant
    ]


def joined(entries: Sequence[Entry], outcomes: Sequence[Outcome]) -> Report:
    reports, errors, checks = [], [], []
    for entry, outcome in zip(entries, outcomes, strict=True):
        run, name = outcome.run, entry.name
        reports += [dataclasses.replace(comparison, check=name) for comparison in run.reports]
        errors += [f"{name}: {error}" for error in run.errors]
        checks.append(
            Check(
                name=name,
                command=run.environment.command,
                seconds=outcome.seconds,
                errors=run.errors,
                sweep=run.sweep,
            )
        )
    # A check may have asked for the emulator, and the times are those of the GPU.
    machine = min(
        (outcome.run.environment for outcome in outcomes),
        key=lambda each: (each.date is None, bool(each.emulated_because)),
    )
    environment = dataclasses.replace(machine, command=command_line())
    return Report(environment=environment, reports=reports, errors=errors, checks=checks)


def _run(entry: Entry, device: str, turns: Path) -> Outcome:
    if entry.mistake:
        return _broken(InputError(f"{entry.place}: {entry.mistake}"))
    start = time.monotonic()
    settings = entry.settings | ({} if device == "auto" else {"device": {"device": device}})
    # A file outlives the child that writes it, even one in which the gold crashes.
    with taking_turns(turns), tempfile.TemporaryFile() as note:

        def note_unused(unused: Unused) -> None:
            os.pwrite(note.fileno(), pickle.dumps(unused), 0)

        os.chdir(entry.file.parent)
        defaults = Defaults(entry.inherited, note_unused)
        try:
            with (
                _placed(entry),
                check_command.make_context("check", arguments(settings), obj=defaults) as context,
            ):
                _require_files(context.params)
                assert check_command.callback
                outcome = Outcome(check_command.callback(**context.params), context.meta[LAST_REPORT])
        except Exception as error:
            outcome = _broken(error)
        unused = pickle.loads(noted) if (noted := note.read()) else None
    run = _with_command(outcome.run, settings, without(settings, unused or ()))
    return Outcome(outcome.status, run, time.monotonic() - start, unused)


def _with_command(run: Run, given: Settings, used: Settings) -> Run:
    """``hybrid check`` would refuse a name that the routine lacks. An error may quote the command too."""
    old, new = (shlex.join(["hybrid", "check", *arguments(each)]) for each in (given, used))
    return dataclasses.replace(
        run,
        environment=dataclasses.replace(run.environment, command=new),
        errors=[error.replace(old, new) for error in run.errors],
    )


def _broken(error: Exception) -> Outcome:
    return Outcome(status_of(error), Run(environment=_NO_DEVICE, reports=[], errors=[describe(error)]))


@contextlib.contextmanager
def _placed(entry: Entry) -> Iterator[None]:
    """A mistake in the options is one in the file."""
    try:
        yield
    except click.UsageError as error:
        parameter = getattr(error, "param", None)
        key = f"{key_of(parameter)}: " if parameter else ""
        raise InputError(f"{entry.place}: {key}{error.message}") from None


def _require_files(values: dict[str, Any]) -> None:
    for parameter in PARAMETERS.values():
        value = values[str(parameter.name)]
        for item in value if isinstance(value, tuple) else [value]:
            if (isinstance(item, os.PathLike) or parameter.metavar == "FOLDER") and not Path(item).exists():
                raise click.BadParameter(
                    f"there is no {Path(item)}. {_nearest_file(Path(item))}", param=parameter
                )


def _nearest_file(path: Path) -> str:
    """For the first part of the path that does not exist."""
    lost = next(each for each in (*reversed(path.parents), path) if not each.exists())
    return nearest(str(lost), map(str, lost.parent.glob("[!.]*")))
