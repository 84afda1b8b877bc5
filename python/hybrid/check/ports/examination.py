"""Run a port on the emulator to find what one run can hide: a race, unset memory or a missing wait."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hybrid.case import Case, Outputs
from hybrid.device import Device, default_device, select_device
from hybrid.device.emulator.conditions import (
    NEGATIVE_BYTE,
    POSITIVE_BYTE,
    Conditions,
    Observations,
    is_afresh,
    under,
)
from hybrid.device.emulator.faults import HangError, NullPointerError, StoppedError
from hybrid.errors import HybridError, LaunchError, UnavailableError
from hybrid.harness.buffers import poison
from hybrid.harness.execution import Ready, Runner, run_gold
from hybrid.harness.protocol import Gold, Judge
from hybrid.operands import HostArray
from hybrid.process.children import ChildDiedError, in_child

Prepare = Callable[[Gold, Case, Device], Ready]

# About a second's work. A port that runs on a GPU may be far too large to emulate whole.
MOST_STEPS = 20_000_000
_TIMEOUT_SECONDS = 3600


@dataclass
class Examination:
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    uses_null_pointer: bool = False
    launches_nothing: bool = False


@dataclass(frozen=True)
class _Run:
    outputs: Outputs
    seen: Observations
    is_whole: bool


def examine(prepare: Prepare, gold: Gold, device: Device, is_right: Judge) -> Examination:
    """`device` is where the port has run."""
    on_gpu = device.kind == "gpu"
    plain = Conditions(most_steps=MOST_STEPS) if on_gpu else Conditions()
    try:
        first = _run(prepare, gold, dataclasses.replace(plain, is_watched=True))
    except (HybridError, MemoryError) as error:
        if isinstance(error, LaunchError) and not (on_gpu and isinstance(error, HangError)):
            return Examination([str(error)], uses_null_pointer=isinstance(error, NullPointerError))
        cause = f"On the emulator it {error}" if isinstance(error, ChildDiedError) else str(error)
        return Examination(notes=[f"Races were not looked for. {cause.removesuffix(' Check it on a GPU.')}"])

    for changes, fault in _variations(first):
        if name := _changed_output(prepare, gold, first, dataclasses.replace(plain, **changes), is_right):
            return Examination([fault.replace("{}", name, 1)])
    seen, notes = first.seen, []
    if seen.is_watch_full or not first.is_whole:
        launch = f", up to launch {seen.launches}" * (not first.is_whole)
        notes.append(
            f"The emulator's watch found no race, but it saw only the first blocks{launch}. "
            "It sees all of a smaller size."
        )
    elif on_gpu and seen.launches:
        notes.append("It ran on the emulator too, whose watch found no race.")
    return Examination(notes=notes, launches_nothing=not seen.launches)


def _variations(first: _Run) -> list[tuple[dict[str, Any], str]]:
    """The other conditions that are worth a run, each with the fault that another answer would show."""
    seen, variations = first.seen, list[tuple[dict[str, Any], str]]()
    if seen.doubtful_race and first.is_whole:
        variations.append(
            ({"is_reversed": True}, f"Its {{}} depends on the order of its threads. {seen.doubtful_race}")
        )
    if seen.may_lack_a_wait and first.is_whole:
        fault = (
            "Its {} depends on when the GPU gets round to its work. A wait is missing, such as "
            "cudaDeviceSynchronize, cudaStreamSynchronize or cudaStreamWaitEvent."
        )
        variations.append(({"is_eager": True}, fault))
    if seen.unset_read or seen.has_allocated:
        where = seen.unset_read or "What cudaMalloc gives is not zero."
        fault = f"Its {{}} depends on memory that nothing has set. {where}"
        variations += [({"unset_byte": byte}, fault) for byte in (POSITIVE_BYTE, NEGATIVE_BYTE)]
    return variations


def _run(prepare: Prepare, gold: Gold, conditions: Conditions) -> _Run:
    """In a child, so that each run starts from the same state, and a crash of the emulator ends nothing."""

    def work(progress: object) -> _Run:
        emulator, stops = select_device("emulator"), []
        is_afresh.set(True)

        def until_stopped(buffers: Case) -> Ready:
            ready = prepare(gold, buffers, emulator)

            def call() -> Outputs:
                try:
                    return dict(ready.call() or {})
                except StoppedError as stop:
                    stops.append(stop)
                    return {}

            return Ready(call)

        try:
            with default_device(emulator), under(conditions) as seen:
                outputs, _ = Runner(until_stopped, gold.case, emulator).run()
        except (HybridError, MemoryError):
            raise
        except Exception as error:
            raise UnavailableError(f"On the emulator it raised {type(error).__name__}: {error}") from None
        run = _Run(outputs, seen, not stops)
        is_compared = not conditions.is_watched or _variations(run)
        return run if is_compared else dataclasses.replace(run, outputs={})

    return in_child(work, timeout=_TIMEOUT_SECONDS)


def _changed_output(
    prepare: Prepare, gold: Gold, first: _Run, conditions: Conditions, is_right: Judge
) -> str | None:
    try:
        other = _run(prepare, gold, conditions)
    except (LaunchError, ChildDiedError) as error:
        return "result" if isinstance(error, LaunchError) or str(error).startswith("crashed") else None
    except HybridError:
        return None
    if all(each.is_whole and is_right(each.outputs) for each in (first, other)):
        # Whatever differs is not judged, or is rounding.
        return None
    # Another order of threads or streams is another order of atomic sums.
    may_round = conditions.is_reversed or conditions.is_eager
    for name in sorted((first.outputs.keys() | other.outputs.keys()) - gold.case.scratch):
        before, after = (np.asarray(each.outputs.get(name, gold.case.get(name))) for each in (first, other))
        differs = _differs(before, after, may_round)
        if differs.any() and (differs & _set_by_gold(gold, name, differs.shape)).any():
            return name
    return None


def _differs(before: HostArray, after: HostArray, may_round: bool) -> HostArray:
    if before.shape != after.shape or before.dtype.kind not in "fc":
        return np.asarray(before.shape != after.shape or before != after)
    with np.errstate(all="ignore"):
        largest = np.abs(before[np.isfinite(before)]).max(initial=0)
        slack = may_round * np.sqrt(np.finfo(before.dtype).eps) * largest
        return np.asarray(~np.isclose(before, after, rtol=0, atol=slack, equal_nan=True))


def _set_by_gold(gold: Gold, name: str, shape: tuple[int, ...]) -> HostArray:
    """What a port leaves in the other elements is for the verdict to judge."""
    output = run_gold(gold.prepare, gold.case)[0].get(name)
    if output is None or output.shape != shape:
        return np.ones(shape, bool)
    return np.asarray(
        output.view(f"V{output.itemsize}") != poison(output.dtype).view(f"V{output.itemsize}")[0]
    )
