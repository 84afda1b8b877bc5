"""Run a compiler, or another tool."""

import os
import re
import shlex
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from hybrid.errors import CompileError, InputError, UnavailableError
from hybrid.failures import advice_for, is_shortage, limits

MAX_SECONDS = 600
MAX_MESSAGE_LINES = 40

# What a compiler says of a line of the source, or quotes from it, may hold any words.
_OF_THE_SOURCE = re.compile(r"\s|.*?:\d+:\d+: (?![Ff]atal)")
_BROKEN = re.compile(
    r"cannot execute '|trying to exec|error while loading shared|Cannot create temporary file|\.spec'"
    r"|(Killed|Terminated) signal terminated|terminated with signal|^(\S*/)?as: "
    r"|cannot find '?(crt\w*\.o|ld'|-l(gfortran|gcc\w*|c|m|stdc\+\+)(:|$))"
)

Finished = subprocess.CompletedProcess[str]


def run_tool(
    command: Sequence[str | Path], folder: Path | None = None, text: str = "", remedy: str = ""
) -> Finished:
    """Run it to its end, on the input `text`. Its messages are in English, since some of them are parsed."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "LC_ALL": "C"},
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=MAX_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise CompileError(f"{command[0]} ran for over {MAX_SECONDS} seconds. Name fewer files.") from None
    except OSError as error:
        raise UnavailableError(
            f"Cannot run {command[0]}: {error.strerror}. {advice_for(error, remedy)}".strip()
        ) from None
    _require_working(done)
    return done


def require_success(done: Finished, problem: str, advice: str = "") -> str:
    """What the tool printed."""
    if done.returncode != 0:
        lines = [line for line in done.stderr.splitlines() if line.strip()][:MAX_MESSAGE_LINES]
        raise CompileError("\n".join([f"{problem}:", *map(_shown, lines), advice]).rstrip())
    return done.stdout


def broken_tool(command: Sequence[str], done: Finished, remedy: str) -> UnavailableError:
    """For a compiler that failed, or built nothing, on a source that is known to be sound."""
    try:
        require_success(done, f"{shlex.join(command)} does not work here (status {done.returncode})")
    except CompileError as error:
        return UnavailableError(f"{error}\n{remedy}")
    return UnavailableError(f"{shlex.join(command)} builds nothing. {remedy}")


def first_error(messages: str) -> str:
    return next((line.strip() for line in messages.splitlines() if "rror" in line), "")


def core_count() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0))


def _require_working(done: Finished) -> None:
    """Raise if the tool or the machine failed, and not the source. The user's line is then not to blame."""
    said = [line for line in done.stderr.splitlines() if line and not _OF_THE_SOURCE.match(line)]
    causes = [line for line in said if is_shortage(line) or _BROKEN.search(line)]
    if done.returncode and (causes or done.returncode < 0 or not (done.stderr or done.stdout)):
        ending = signal.strsignal(-done.returncode) if done.returncode < 0 else f"status {done.returncode}"
        cause = _shown(causes[0]).rstrip(".") if causes else ending
        raise UnavailableError(
            f"{done.args[0]} failed, through no fault of the sources: {cause}. "
            f"{limits() or 'Check that it is installed whole, and has memory and disk space.'}"
        )


def _shown(line: str) -> str:
    return "".join(c if c.isprintable() else " " for c in line[:400])


def version_of(command: Sequence[str], remedy: str = "") -> str:
    return run_tool([*command, "--version"], remedy=remedy).stdout.strip().partition("\n")[0]


def split_words(text: str, origin: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise InputError(f"Cannot split {origin} into words: {error}. Correct it, or leave it out.") from None


def environment_words(name: str) -> tuple[str, ...]:
    return split_words(os.environ.get(name, ""), name)
