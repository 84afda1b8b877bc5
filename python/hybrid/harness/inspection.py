"""Hold all that one call of a port left behind against the gold's."""

from dataclasses import dataclass, field

import numpy as np

from hybrid.harness.baseline import Expectation
from hybrid.harness.chunks import same_bits
from hybrid.harness.diagnosis import diagnose
from hybrid.harness.execution import Aftermath
from hybrid.harness.judge import Judgement, Standard
from hybrid.harness.protocol import Rules
from hybrid.operands import HostArray
from hybrid.report.maps import map_of_mask
from hybrid.report.record import Map

_MOST_MAPS = 4


@dataclass
class Inspection:
    faults: list[str] = field(default_factory=list)
    judgements: dict[str, Judgement] = field(default_factory=dict)

    def largest(self, measure: str) -> float | None:
        values = [getattr(judgement, measure) for judgement in self.judgements.values()]
        measured = [value for value in values if value is not None]
        return float(np.max(measured)) if measured else None

    def error_maps(self, standards: dict[str, Standard]) -> list[Map]:
        wrong = [(name, each.wrong) for name, each in self.judgements.items() if each.wrong_count]
        arrays = [(name, mask) for name, mask in wrong if mask.size > 1][:_MOST_MAPS]
        return [map_of_mask(name, mask, standards[name].lower_bounds) for name, mask in arrays]


def inspect(aftermath: Aftermath, expectation: Expectation, rules: Rules) -> Inspection:
    inspection = Inspection([f"It wrote {place}." for place in aftermath.overruns])
    for name, output in aftermath.outputs.items():
        if name in expectation.arguments and name not in expectation.standards and name not in rules.scratch:
            before = expectation.arguments[name]
            # A scalar that a port takes by address comes back whether or not it changed.
            if not (np.isscalar(before) and same_bits(output, np.asarray(before))):
                inspection.faults.append(f"It changed the input {name}, which the gold leaves as it is.")

    for name, standard in expectation.standards.items():
        # An array that the port did not update still holds its input.
        result = aftermath.outputs.get(name, expectation.arguments.get(name))
        if not isinstance(result, np.ndarray):
            inspection.faults.append(f"It gave no {name}.")
        elif misfit := _misfit(name, result, standard.gold):
            inspection.faults.append(misfit)
        else:
            judgement = inspection.judgements[name] = standard.judge(result)
            if not judgement.passes:
                inspection.faults += diagnose(
                    name, standard, result, judgement, expectation.arguments.get(name)
                )
    return inspection


def _misfit(name: str, result: HostArray, gold: HostArray) -> str | None:
    if result.shape != gold.shape:
        return f"Its {name} has shape {result.shape}, but the gold's has shape {gold.shape}."
    if result.dtype != gold.dtype:
        return f"Its {name} is {result.dtype}, but the gold's is {gold.dtype}."
    return None
