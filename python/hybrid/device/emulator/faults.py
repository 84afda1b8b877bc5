"""Put what the scheduler found into words."""

from hybrid.device.emulator.places import Places
from hybrid.device.emulator.structs import IN_GLOBAL_MEMORY, Access, Fault, Finding, Use
from hybrid.errors import HybridError, InputError, LaunchError, TooLargeError, UnavailableError


class NullPointerError(LaunchError):
    pass


class HangError(LaunchError):
    """What the emulator's order of threads led to, which a GPU's need not."""


class StoppedError(HybridError):
    """The run took all the steps that it was allowed."""


_WRONG: dict[int, type[LaunchError]] = {Fault.NULL_POINTER: NullPointerError, Fault.HANGS: HangError}
_VERBS: dict[int, str] = {Use.READ: "reads it", Use.WRITE: "writes it"}


def error_of(finding: Finding, function: str, places: Places) -> HybridError:
    name, text = finding.kernel.decode(errors="replace") or function, finding.text.decode(errors="replace")
    if finding.fault == Fault.STOPPED:
        return StoppedError()
    if finding.fault == Fault.RACE:
        return LaunchError(race_of(finding, places))
    if finding.address:
        text += f" {places.memory(finding)},"
    text = f"{text}{places.at(finding.access.code)}".removesuffix(",")
    if finding.fault == Fault.NOT_EMULATED:
        return UnavailableError(f"The emulator cannot run {name}, which needs {text}. Check it on a GPU.")
    if finding.fault == Fault.BAD_LAUNCH:
        return InputError(f"{name} cannot be launched: {text}. Pass a smaller --block.")
    if finding.fault == Fault.NO_MEMORY:
        return TooLargeError(f"The emulator cannot run {name}: {text}.")
    return _WRONG.get(finding.fault, LaunchError)(f"{name} failed on the emulator: {text}.")


def race_of(finding: Finding, places: Places) -> str:
    def does(access: Access) -> str:
        return _VERBS.get(access.use, "updates it with an atomic") + places.at(access.code)

    first, second = finding.earlier, finding.access
    kernel = finding.kernel.decode(errors="replace")
    if finding.is_across_streams:
        return (
            f"A wait is missing, such as cudaStreamWaitEvent. Two streams race on {places.memory(finding)}: "
            f"one {does(first)}, and the other {does(second)}."
        )
    if finding.is_across_blocks:
        threads = f"one block {does(first)}, and another {does(second)}"
        remedy = "No barrier spans blocks: write to another array, or split the kernel into two launches."
        remedy += " Data that an atomic announces needs a __threadfence() first."
    else:
        threads = f"thread {first.thread} {does(first)}, and thread {second.thread} {does(second)}"
        remedy = "A barrier is missing between the two: __syncthreads()"
        remedy += ", or __syncwarp() within one warp." if first.thread // 32 == second.thread // 32 else "."
    if first.code == second.code or (first.use == second.use and finding.shared_offset == IN_GLOBAL_MEMORY):
        remedy = "Use an atomic, or give each thread a place of its own."
    elif Use.WRITE in (first.use, second.use) and places.at(first.code) == places.at(second.code):
        remedy += " An update of one place by many threads needs an atomic."
    return f"{kernel} has a race on {places.memory(finding)}: {threads}. {remedy}"


def unset_read_of(finding: Finding, places: Places) -> str:
    return (
        f"It reads such memory{places.at(finding.access.code)}, in or just outside {places.memory(finding)}."
    )
