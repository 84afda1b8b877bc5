"""Exit statuses, and errors as a sentence on standard error."""

import enum
import shlex
from collections.abc import Iterable
from typing import Any

import click

from hybrid.errors import CompileError, HybridError, InputError
from hybrid.report.wording import printable


class Status(enum.IntEnum):
    """In order of precedence."""

    BAD_INPUT = 2
    MISMATCH = 1
    NOT_JUDGED = 3
    MATCH = 0


VERDICT_STATUS = {"match": Status.MATCH, "mismatch": Status.MISMATCH, "inconclusive": Status.NOT_JUDGED}
EXPLAINED_ERRORS = (HybridError, MemoryError)
_INTERRUPTED = 130
_COMMAND_LINE = "hybrid.command_line"


def first_that_applies(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=list(Status).index)


def explain(error: BaseException, where: str = "") -> Status:
    """Print the error, and return the status that it calls for."""
    click.echo("Error: " + printable(where + (str(error) or "Memory ran out.")), err=True)
    return (
        Status.BAD_INPUT if isinstance(error, InputError | CompileError | MemoryError) else Status.NOT_JUDGED
    )


def command_line() -> str | None:
    """The running command, as a user could type it again."""
    context = click.get_current_context(silent=True)
    return context.meta.get(_COMMAND_LINE) if context else None


class Command(click.Command):
    """A command whose function returns its `Status`, and whose users see no traceback for a mistake."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings["help_option_names"] = ["-h", "--help"]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_COMMAND_LINE] = shlex.join(["hybrid", str(self.name), *args])
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        try:
            status = super().invoke(ctx)
        except EXPLAINED_ERRORS as error:
            status = explain(error)
        except KeyboardInterrupt:
            # click would exit with 1, which here means a mismatch.
            click.echo("Interrupted.", err=True)
            status = _INTERRUPTED
        ctx.exit(int(status))
