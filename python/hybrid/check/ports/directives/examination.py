"""Run a port on the emulated device, to find the races and the missing copies that one run can hide."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from hybrid.case import Outputs
from hybrid.check.ports.directives.emulated import EmulatedPort
from hybrid.device import HOST, select_device
from hybrid.device.emulator.conditions import NEGATIVE_BYTE, POSITIVE_BYTE
from hybrid.device.emulator.offload.runtime import EVERY_LOOP, Conditions, Kind, Observations
from hybrid.errors import LaunchError
from hybrid.harness.execution import Runner
from hybrid.harness.protocol import Gold, Judge
from hybrid.languages.fortran.interface.values import is_same
from hybrid.languages.fortran.text.parallel_loops import Loop
from hybrid.process.children import ChildDiedError, in_child
from hybrid.report.wording import listed

# Some seconds' work. A port that runs on a GPU may be far too large to emulate whole.
MOST_STEPS = 300_000_000
_MOST_FAULTS = 3
_TIMEOUT_SECONDS = 3600
_UNSET = {Kind.NOT_COPIED_IN, Kind.NOT_COPIED_BACK, Kind.UNSET_COPIED_BACK}
_COPIES = {*_UNSET, Kind.STALE_ON_DEVICE}


@dataclass(frozen=True)
class EmulatedRun:
    outputs: Outputs | None
    """None if the call did not end."""
    found: list[tuple[Kind, str]]
    seen: Observations
    failure: str = ""

    def sentences(self, *kinds: Kind) -> list[str]:
        return [text for kind, text in self.found if kind in kinds][:_MOST_FAULTS]


class Examination:
    def __init__(self, make_port: Callable[[Conditions], EmulatedPort], gold: Gold, is_limited: bool) -> None:
        self._make_port, self._gold = make_port, gold
        self._plain = Conditions(most_steps=MOST_STEPS) if is_limited else Conditions()
        self.first = self._run(is_watched=True)
        self.left_reductions_untried = False

    def faults(self, is_right: Judge, loops: Mapping[int, Loop]) -> list[str]:
        """`loops` are those that the routine can reach, by their numbers."""
        first = self.first
        if certain := first.sentences(*(kind for kind in Kind if kind.is_certain)):
            return certain
        if first.outputs is None:
            return []
        if (carried := first.sentences(Kind.CARRIED_IN_FIRSTPRIVATE)) and is_right(first.outputs):
            reset = self._run(is_watched=True, resets_firstprivate=True).outputs
            if reset is not None and not is_right(reset):
                return carried
        # MAX and MIN ignore a NaN, so unset memory is tried as huge numbers too.
        for byte in (None, *(POSITIVE_BYTE, NEGATIVE_BYTE) * bool(first.sentences(*_UNSET))):
            outputs = self._run(unset_byte=byte).outputs if byte else first.outputs
            if outputs is not None and not is_right(outputs):
                return self._missing_copies(outputs)
        return self._false_reductions(is_right, loops)

    def _false_reductions(self, is_right: Judge, loops: Mapping[int, Loop]) -> list[str]:
        def is_wrong(number: int) -> bool:
            run = self._run(split_loop=number)
            # The copies take steps of their own, so a right port can run out of them here alone.
            if run.seen.steps > self._plain.most_steps:
                self.left_reductions_untried = True
                return False
            return run.outputs is None or not is_right(run.outputs)

        reducing = {number: loop for number, loop in loops.items() if loop.reduced}
        if not (reducing and is_wrong(EVERY_LOOP)):
            return []
        alone = [[loop] for number, loop in reducing.items() if len(reducing) > 1 and is_wrong(number)]
        return [_false_reduction(group) for group in alone or [list(reducing.values())]][:_MOST_FAULTS]

    def _missing_copies(self, wrong: Outputs) -> list[str]:
        """They are to blame only if the answer is another where host and device share their memory."""
        shared = self._run(shares_memory=True).outputs if self.first.seen.launches else None
        if shared is None or all(is_same(shared.get(name), wrong.get(name)) for name in {*shared, *wrong}):
            return []
        return self.first.sentences(*_COPIES) or ["A copy to or from the device is missing."]

    def _run(self, **changes: int) -> EmulatedRun:
        """In a child, since the process has one device, and a crash of the emulator must end nothing."""

        def work(progress: object) -> EmulatedRun:
            port = self._make_port(dataclasses.replace(self._plain, **changes))  # type: ignore[arg-type]
            gold, emulator = self._gold, select_device("emulator")
            try:
                outputs, _ = Runner(
                    lambda buffers: port.prepare(gold, buffers, emulator), gold.case, HOST
                ).run()
            except LaunchError as error:
                return EmulatedRun(None, port.found, port.seen, str(error))
            return EmulatedRun(outputs, port.found, port.seen)

        try:
            return in_child(work, timeout=_TIMEOUT_SECONDS)
        except ChildDiedError as error:
            return EmulatedRun(None, [], Observations(), f"It {error}")


def _false_reduction(loops: Sequence[Loop]) -> str:
    places = listed(loop.place for loop in loops)
    subject = f"The loops at {places} give" if len(loops) > 1 else f"The loop at {places} gives"
    names = listed(name for loop in loops for name in loop.reduced)
    return (
        f"{subject} another answer when each thread has its own {names}. So the reduction has the wrong "
        "operator, or the loop uses the value so far and is not parallel."
    )
