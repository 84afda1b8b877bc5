"""Build offload.cpp, and drive it for one loaded program."""

import ctypes
import enum
from dataclasses import dataclass
from pathlib import Path

from hybrid.device.emulator.build import build_part
from hybrid.device.emulator.conditions import NAN_BYTE

EVERY_LOOP = -2
_Int, _Size = ctypes.c_int64, ctypes.c_size_t


class Kind(enum.IntEnum):
    """findings.hpp has the same."""

    HOST_MEMORY = 0
    NOT_ATTACHED = enum.auto()
    NOT_PRESENT = enum.auto()
    RACE = enum.auto()
    MISSING_BARRIER = enum.auto()
    NO_BARRIER = enum.auto()
    REPEATED = enum.auto()
    REPEATED_ATOMIC = enum.auto()
    REPEATED_SUM = enum.auto()
    CARRIED = enum.auto()
    MISSING_WAIT = enum.auto()
    NOT_COPIED_IN = enum.auto()
    STALE_ON_DEVICE = enum.auto()
    NOT_COPIED_BACK = enum.auto()
    UNSET_COPIED_BACK = enum.auto()
    CARRIED_IN_FIRSTPRIVATE = enum.auto()
    PEEK = enum.auto()
    RACE_UNLESS_BY_THREAD = enum.auto()

    @property
    def stops_the_call(self) -> bool:
        return self <= Kind.NOT_PRESENT

    @property
    def is_certain(self) -> bool:
        """Any other is a fault only if it changes the answer."""
        return self <= Kind.MISSING_WAIT


@dataclass(frozen=True)
class Conditions:
    is_watched: bool = False
    shares_memory: bool = False
    """Whether host and device have one copy of everything, so that no copy can be missed."""
    resets_firstprivate: bool = False
    """Whether each iteration starts from the first values, as it would on a thread of its own."""
    unset_byte: int = NAN_BYTE
    most_steps: int = 2**62
    split_loop: int = -1
    """The number of the loop in which each iteration has its own copy of what is reduced, or `EVERY_LOOP`."""


class Finding(ctypes.Structure):
    """A place is an offset into the program. An iteration is a loop's number, and then its indices."""

    _fields_ = (
        ("kind", _Int),
        ("address", _Int),
        ("place", ctypes.c_uint32),
        ("write_place", ctypes.c_uint32),
        ("earlier", ctypes.c_int32 * 5),
        ("later", ctypes.c_int32 * 5),
    )


class Observations(ctypes.Structure):
    """Since the program started."""

    _fields_ = tuple((name, _Int) for name in ("steps", "launches", "bytes_in", "bytes_out", "saw_part_only"))


class _Whole(ctypes.Structure):
    _fields_ = (("seen", Observations), ("count", _Int), ("findings", ctypes.POINTER(Finding)))


def library() -> Path:
    """What a watched build links, in place of each name that it wraps."""
    return build_part("offload")


class Runtime:
    """The process has one device, so a new runtime takes the place of the last."""

    def __init__(self, program: ctypes.CDLL, conditions: Conditions) -> None:
        self._program = program
        where = (_Int * 4)()
        ctypes.CDLL(None).dladdr(program.hybrid_fail, where)
        _, self._base, _, fail = where
        fields = (fail, self._base, *vars(conditions).values())
        program.hybrid_reset((_Int * len(fields))(*fields))
        program.hybrid_finish.restype = ctypes.POINTER(_Whole)

    def declare(self, offset: int, size: int, is_allocatable: bool) -> None:
        """A variable of the program that the device has too."""
        self._program.hybrid_declare(_Size(self._base + offset), _Size(size), is_allocatable)

    def hold(self, address: int, size: int, is_output: bool) -> None:
        """An array of the host's, which a region may use only while it is mapped."""
        self._program.hybrid_hold(_Size(address), _Size(size), is_output)

    def finish(self) -> tuple[Observations, list[Finding]]:
        """After each call, even one that failed."""
        whole = self._program.hybrid_finish().contents
        findings = [Finding.from_buffer_copy(each) for each in whole.findings[: whole.count]]
        return Observations.from_buffer_copy(whole.seen), findings
