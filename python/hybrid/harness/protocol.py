"""What the harness needs to know of a gold and of a port."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from hybrid.device import Device
from hybrid.operands import DType, HostArray
from hybrid.report.record import Description, Map

Inputs: TypeAlias = Sequence[Any] | Mapping[str, Any]
"""As the user gave them."""

Arguments: TypeAlias = dict[str, Any]
"""By name, in the order of the call: arrays, CSR matrices, `Blank` outputs and plain values."""

Outputs: TypeAlias = dict[str, HostArray]

Call: TypeAlias = Callable[[], Mapping[str, Any] | None]
"""Does the work on its buffers. What it returns, by name, takes the place of any buffer of that name."""


@dataclass(frozen=True)
class Blank:
    """A pure output: a buffer that the harness supplies, filled with a mark."""

    shape: tuple[int, ...]
    dtype: DType
    order: Literal["C", "F"] = "C"


@dataclass(frozen=True)
class Reference:
    """What one output is judged against. With no scale, it must have the gold's bits."""

    truth: HostArray | None = None
    scale: HostArray | None = None
    left_out: HostArray | None = None
    """True for each element that cannot be judged."""
    findings: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    """Reasons why the verdict is ``inconclusive`` at best."""


@dataclass(frozen=True)
class Work:
    """What one call must do."""

    flops: int
    bytes: int
    flop_rate_limit: float | None = None
    """The most useful operations a second that the units in use could do, as measured."""


@dataclass(frozen=True)
class Ready:
    """A port that is set up on its buffers."""

    call: Call
    method: str | None = None
    """What the port chose to do, and why."""
    work: Callable[[], Work] | None = None
    """Asked after timing on a GPU, where the port's work differs from the gold's."""


@dataclass(frozen=True)
class StageNames:
    upload_once: str = "constants in"
    upload: str = "inputs in"
    download: str = "outputs out"


class Gold(ABC):
    """A trusted routine. Its outputs are what it returns, its blanks, and every array that it changes."""

    name: str
    language = "Fortran"
    flags: str | None = None
    resident: frozenset[str] = frozenset()
    """The arguments that stay on the device from call to call."""
    scratch: frozenset[str] = frozenset()
    """The work arrays, which a port may leave out."""
    stage_names = StageNames()

    @abstractmethod
    def bind(self, inputs: Inputs) -> Arguments:
        """Check and name the inputs, and add a `Blank` for each pure output."""

    @abstractmethod
    def prepare(self, arguments: Arguments) -> Call:
        """The gold's own call on these host buffers."""

    @abstractmethod
    def prepare_function(self, function: Callable[..., Any], arguments: Arguments) -> Call:
        """A call of a Python function on these buffers, made as the gold is called."""

    @abstractmethod
    def references(self, arguments: Arguments, outputs: Outputs, device: Device) -> dict[str, Reference]:
        """What to judge each of the gold's `outputs` against."""

    @abstractmethod
    def vary(self, arguments: Arguments, random: np.random.Generator) -> Arguments:
        """Other valid inputs of the same shapes, which have another answer."""

    @abstractmethod
    def describe(self, arguments: Arguments) -> Description: ...

    def truths(self, arguments: Arguments, outputs: Outputs, device: Device) -> dict[str, Reference]:
        """As `references`, for a rule of the user's own, which needs no scale."""
        references = self.references(arguments, outputs, device)
        return {name: Reference(reference.truth) for name, reference in references.items()}

    def positions(self, arguments: Arguments) -> list[str]:
        """The arguments in the order that a kernel takes them, if its own names do not tell."""
        return list(arguments)

    def look_up(self, name: str, arguments: Arguments) -> Any:
        """A value that a port may ask for although it is no argument, or None."""
        return None

    def lower_bounds(self, name: str, arguments: Arguments) -> tuple[int, ...]:
        """Where the indices of an output start, if not at 1."""
        return ()

    def findings(self, arguments: Arguments) -> list[str]:
        """What a match on these inputs leaves unsaid."""
        return []

    def likely_causes(self) -> list[str]:
        """What to add to the findings of any port that does not match."""
        return []

    def checksum(self, outputs: Outputs) -> complex:
        numbers = (output for output in outputs.values() if output.dtype.kind in "biufc")
        return sum((output.sum(dtype=np.result_type(output, np.float64)).item() for output in numbers), 0.0)

    def work(self, arguments: Arguments) -> Work | None:
        return None

    def pattern(self, arguments: Arguments) -> Map | None:
        """Where the nonzeros of a sparse input lie."""
        return None

    def threads(self) -> int | None:
        return None

    def for_timing(self) -> "Gold":
        """The build whose time a speedup is measured against."""
        return self


class Port(ABC):
    """Anything that claims to do a gold's job."""

    name: str
    on_host = False
    """Whether it takes host arrays, whatever the device."""
    findings: Sequence[str] = ()
    """What its trial leaves untested."""

    @abstractmethod
    def prepare(self, gold: Gold, arguments: Arguments, device: Device) -> Ready:
        """Set up on these buffers, of which only the gold's resident ones are filled as yet.

        Raise `UnavailableError`, here or in the call, if the port cannot run on this device.
        """


@dataclass(frozen=True)
class Rules:
    """The options that bear on the verdict."""

    strict: bool = False
    rtol: float | None = None
    atol: float | None = None
    scratch: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if value is not None and not 0 <= value < np.inf:
                raise ValueError(f"{name} is {value}. Use a finite number, 0 or more.")
        if self.strict and self.is_fixed:
            raise ValueError(
                "strict demands equal bits, so it cannot go with rtol or atol. Use one or the other."
            )

    @property
    def is_fixed(self) -> bool:
        return self.rtol is not None or self.atol is not None
