"""A gold of which nothing is known beforehand, so that its tolerance is derived by running it."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence

import numpy as np

from hybrid.device import Device
from hybrid.errors import GoldError, InputError, UnavailableError
from hybrid.harness import moves
from hybrid.harness.chunks import same_bits
from hybrid.harness.execution import Runner, host
from hybrid.harness.protocol import Arguments, Blank, Call, Gold, Outputs, Ready, Reference
from hybrid.harness.scale import Truth, derive_references
from hybrid.operands import HostArray
from hybrid.report.record import Description


class DerivedGold(Gold):
    def __init__(self, name: str, scratch: Collection[str]) -> None:
        self.name = name
        self.scratch = frozenset(scratch)
        self._outputs: set[str] = set()

    @abstractmethod
    def truth(self, arguments: Arguments) -> Truth:
        """Raise `UnavailableError` to say why there is none."""

    def varied_names(self, arguments: Arguments) -> Sequence[str]:
        """The inputs that every port is handed, and must therefore follow."""
        return self.positions(arguments)

    def evaluate(self, arguments: Arguments, prepare: Callable[[Arguments], Call] | None = None) -> Outputs:
        """Every array after one guarded call of the gold, or of another build of it."""
        runner = Runner(self, lambda buffers: Ready((prepare or self.prepare)(buffers)), arguments, host())
        runner.set_up(arguments)
        aftermath = runner.run()
        aftermath.require_no_overruns()
        arrays = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
        return arrays | aftermath.outputs

    def references(self, arguments: Arguments, outputs: Outputs, device: Device) -> dict[str, Reference]:
        self._outputs |= outputs.keys()
        floats = {name: output for name, output in outputs.items() if output.dtype.kind in "fc"}
        findings, references = [], {name: Reference() for name in outputs}
        if floats:
            try:
                truth = self.truth(arguments)
            except UnavailableError as error:
                truth = None
                findings.append(f"{error} The scale is the gold's own response to rounding of its inputs.")
            if not moves.can_move(arguments):
                findings.append(
                    "No input can be moved, as all are whole or fit in 11 bits. The tolerance may be too "
                    "tight for a port that rounds in another way."
                )
            references |= derive_references(arguments, floats, self.evaluate, truth)
        if outputs:
            name, first = next(iter(references.items()))
            references[name] = dataclasses.replace(
                first,
                findings=(*findings, *first.findings),
                doubts=(*self._unrepeatable(arguments, outputs), *first.doubts),
            )
        return references

    def truths(self, arguments: Arguments, outputs: Outputs, device: Device) -> dict[str, Reference]:
        self._outputs |= outputs.keys()
        return {name: Reference() for name in outputs}

    def vary(self, arguments: Arguments, random: np.random.Generator) -> Arguments:
        names = self.varied_names(arguments)
        varied = moves.rescaled(arguments, names, random)
        # An output that starts at zero cannot tell `=` from `+=`.
        for name in self._outputs.intersection(names):
            value = arguments[name]
            if isinstance(value, np.ndarray) and value.dtype.kind in "iufc" and not value.any():
                varied[name] = np.ones_like(value)
                if value.dtype.kind in "fc":
                    varied[name] *= random.uniform(0.5, 1, value.shape)
        return varied

    def describe(self, arguments: Arguments) -> Description:
        description: Description = {}
        for name, value in arguments.items():
            if hasattr(value, "shape") and value.shape:
                description[name] = list(value.shape)
            elif isinstance(value, np.ndarray | np.generic | int | float | complex | str):
                description[name] = _plain(np.asarray(value))
        return description

    def check_scratch(self, arguments: Arguments) -> None:
        arrays = [name for name, value in arguments.items() if isinstance(value, np.ndarray | Blank)]
        if unknown := sorted(self.scratch - set(arrays)):
            raise InputError(
                f"{', '.join(unknown)} cannot be scratch, as {self.name} has no such array or output. "
                f"Choose from {', '.join(arrays)}."
            )

    def _unrepeatable(self, arguments: Arguments, outputs: Outputs) -> list[str]:
        """A gold that drifts would pass its drift off as rounding, and so widen its own tolerance."""
        try:
            again = self.evaluate(arguments)
        except GoldError:
            again = {}
        if all(name in again and _is_repeat(output, again[name]) for name, output in outputs.items()):
            return []
        return [
            "The gold gives another answer when it is called again on the same inputs. Make its state or its "
            "random numbers an input."
        ]


def _is_repeat(first: HostArray, second: HostArray) -> bool:
    if same_bits(first, second):
        return True
    if first.dtype.kind not in "fc" or first.shape != second.shape:
        return False
    # A threaded gold may add in another order each time.
    with np.errstate(all="ignore"):
        finite = np.isfinite(first)
        allowed = 64 * np.finfo(first.dtype).eps * np.abs(first).max(where=finite, initial=0)
        return bool((np.abs(first - second) <= allowed).all(where=finite))


def _plain(scalar: HostArray) -> str | int | float | bool:
    if scalar.dtype.kind in "biu":
        return scalar.item()  # type: ignore[no-any-return]
    if scalar.dtype.kind == "S":
        return str(scalar.item().decode(errors="replace").rstrip())
    return float(str(scalar)) if scalar.dtype.kind == "f" else str(scalar)
