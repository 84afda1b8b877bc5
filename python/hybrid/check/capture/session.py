"""Run the model once, record each call that was asked for, and say whether its replay agrees."""

import contextlib
import shutil
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from hybrid.check.capture.arguments import UNREAD_BOUNDS
from hybrid.check.capture.debugger import Debugger, debugging
from hybrid.check.capture.executable import SAME_SOURCES, Executable
from hybrid.check.capture.memory import Memory
from hybrid.check.capture.recording import Recording, Target
from hybrid.check.capture.replay import replay
from hybrid.check.inputs.archive import write_archive
from hybrid.command.output import progress_display, warn
from hybrid.command.status import Status, explain, first_that_applies, say
from hybrid.errors import GoldError, HybridError, InputError, TooLargeError, UnavailableError
from hybrid.languages.fortran.text.repair import NOT_BUILT, SUPPLY_ADVICE
from hybrid.memory import format_bytes
from hybrid.process.children import ChildDiedError, in_child
from hybrid.report.wording import first_few, printable

_LACKING = (
    f"{SUPPLY_ADVICE} A call that passes messages cannot be replayed: "
    "capture another, or a routine within it."
)
_MOST_NAMES = 6
_SECONDS_TO_NOTICE = 1


def capture(
    targets: Sequence[Target], command: Sequence[str], rank: int, most_bytes: int, timeout: float
) -> Status:
    recordings, statuses = list[Recording](), list[Status]()
    with debugging(command, rank) as debugger:
        try:
            for recording in _record(debugger, targets, most_bytes):
                _save(recording)
                recordings.append(recording)
        except HybridError as error:
            if not recordings:
                raise
            statuses.append(explain(error))
        debugger.release()
        # A short run is let finish, so that its output and ours do not mix.
        debugger.wait(_SECONDS_TO_NOTICE)
        for recording in recordings:
            try:
                statuses.append(_confirm(recording, debugger.executable, timeout))
            except HybridError as error:
                statuses.append(explain(error))
        if debugger.wait(0) is None:
            say("The model runs on to its end. Ctrl-C ends it, and keeps what was captured.", err=True)
        if (status := debugger.wait()) and len(recordings) == len(targets):
            warn(f"The model ended with status {status}, after the capture.")
    return first_that_applies(statuses)


def _record(debugger: Debugger, targets: Sequence[Target], most_bytes: int) -> Iterator[Recording]:
    """Each as its call returns."""
    with _memory_of(debugger.start()) as memory:
        executable = Executable(debugger, memory)
        codes = [executable.code(target.gold.signature) for target in targets]
        for number, (target, code) in enumerate(zip(targets, codes, strict=True)):
            debugger.ask("watch", number, code.address, target.call)
        begun, waiting = dict[int, Recording](), set(range(len(targets)))
        while waiting:
            if "status" in (stop := debugger.ask("resume")):
                raise _ended_early(
                    targets[min(waiting)], stop["status"], stop["calls"].get(str(min(waiting)))
                )
            for number in stop["returned"]:
                waiting.remove(number)
                begun[number].finish(stop)
                yield begun.pop(number)
            for number in stop["entered"]:
                begun[number] = Recording(targets[number], executable, codes[number], stop, most_bytes)


@contextlib.contextmanager
def _memory_of(process: int) -> Iterator[Memory]:
    try:
        file = Path(f"/proc/{process}/mem").open("rb", buffering=0)  # noqa: SIM115
    except OSError as error:
        raise UnavailableError(
            f"Cannot read the model's memory: {error.strerror}. Let the launcher start hybrid capture in the "
            "place of the model, so that the model is its child."
        ) from None
    with file:
        yield Memory(file.fileno())


def _ended_early(target: Target, status: int, calls: int | None) -> HybridError:
    """`calls` is None if the model ended within the call."""
    name = target.gold.signature.name
    when = f"in {target}" if calls is None else f"after {calls:,} call{'s' * (calls != 1)} of {name}"
    earlier = (
        f"choose a --call up to {last:,}" if (last := target.call - 1 if calls is None else calls) else ""
    )
    if status or calls is None:
        how = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"stopped with status {status}"
        return GoldError(
            f"The model {how} {when}, so that was not captured. See what it printed, and mend its run"
            f"{', or ' * bool(earlier)}{earlier}."
        )
    return InputError(
        f"The model ended {when}, so call {target.call:,} never came. Run a case that calls it"
        f"{' more often, or ' * bool(earlier)}{earlier}."
    )


def _unconfirmed(target: Target) -> Path:
    """A capture has this name until its replay agrees, so that it never replaces a good one."""
    return target.path.with_suffix(".unconfirmed.npz")


def _save(recording: Recording) -> None:
    target = recording.target
    if (free := shutil.disk_usage(target.path.parent).free) < recording.bytes:
        raise TooLargeError(
            f"A capture of {target} takes {format_bytes(recording.bytes)}, but {format_bytes(free)} is "
            f"free for {target.path}. Save it elsewhere, or run a smaller case."
        )
    write_archive(_unconfirmed(target), recording.given, target.gold.signature.qualified_name)


def _confirm(recording: Recording, executable: Path, timeout: float) -> Status:
    target, values, changed = recording.target, recording.given.data.values, recording.changed
    draft = _unconfirmed(target)
    kept = f"The capture is in {draft}."
    try:
        with progress_display() as show:
            show(f"Replaying {target}")
            outcome = in_child(
                lambda step: replay(recording, draft, step),
                timeout=timeout,
                progress=show,
            )
    except (HybridError, TypeError, ValueError) as error:
        cause = f"The gold {error}" if isinstance(error, ChildDiedError) else error
        suspects = [_LACKING] if NOT_BUILT in str(error) else [*_suspects(recording, executable)]
        suspects += ["A capture holds no pointer to a procedure or to C's memory."] * (
            "crashed" in str(cause)
        )
        lines = [f"Cannot replay {target}. {cause}", *suspects, kept]
        raise GoldError("\n".join(lines)) from None
    if outcome.differences:
        lines = [
            f"The replay of {target} does not agree with the model.",
            *outcome.differences[:_MOST_NAMES],
            *_suspects(recording, executable),
            f"The sources may differ from {executable.name}'s. {SAME_SOURCES} Or the routine reads what no "
            f"capture holds: a file, a message, a clock or a random number. {kept}",
        ]
        raise InputError("\n".join(lines))
    draft.replace(target.path)
    arrays = sum(bool(value.ndim) for value in values.values())
    scalars = len(values) - arrays + len(recording.given.saved.values)
    lines = [
        f"Captured {target} in {target.path}: {arrays:,} array{'s' * (arrays != 1)} and {scalars:,} other "
        f"value{'s' * (scalars != 1)}, {format_bytes(recording.bytes)}.",
        f"The replay agrees with the model {outcome.how}, in {first_few(changed, _MOST_NAMES)}."
        if changed
        else "That call changed nothing, in the model or in the replay. A check needs one that does.",
    ]
    say(printable("\n".join(lines)))
    for doubt in _newer_sources(recording, executable):
        warn(f"{doubt} The replay vouches only for the lines that this call ran.")
    return Status.MATCH


def _suspects(recording: Recording, executable: Path) -> Iterator[str]:
    yield from _newer_sources(recording, executable)
    for path, reason in list(recording.unseen.items())[:_MOST_NAMES]:
        yield f"{path} is not in the capture: {reason}."
    arguments, data = recording.target.gold.signature.arguments, recording.given.data
    if recording.code.may_skip_bounds and any(each.layout == "assumed_shape" for each in arguments):
        yield UNREAD_BOUNDS
    if shared := [
        f"{path} and {each.base}" for path, each in data.aliases.items() if path in recording.changed
    ]:
        yield (
            f"{shared[0]} share memory. If the routine reads under one name what it has set under the other, "
            "its answer depends on the compiler's flags."
        )
    if recording.is_parallel:
        yield "In a parallel region, other threads may change the call's data. Set OMP_NUM_THREADS=1."


def _newer_sources(recording: Recording, executable: Path) -> Iterator[str]:
    built = executable.stat().st_mtime
    if newer := [
        unit.path.name for unit in recording.target.gold.catalog.units if unit.path.stat().st_mtime > built
    ]:
        yield f"{first_few(newer, _MOST_NAMES)} changed after {executable.name} was built."
