"""Score ports that are known to be wrong. A check that they would pass proves nothing."""

from collections.abc import Callable

import numpy as np

from hybrid.errors import GoldError
from hybrid.harness.buffers import arrays_of, map_floats, mark
from hybrid.harness.chunks import map_chunks, same_bits
from hybrid.harness.judge import Standard, is_unwritten
from hybrid.harness.protocol import Arguments, Blank, Outputs
from hybrid.operands import HostArray

_ADVICE = "Use inputs that give every output values of its own, well clear of zero."


def lazy_ports(arguments: Arguments, standards: dict[str, Standard]) -> tuple[list[str], bool]:
    """Findings on ports that write zeros or do nothing, and whether every output lets one pass."""
    if not standards:
        return [
            f"The gold changes nothing on these inputs, so any port that does nothing would pass. {_ADVICE}"
        ], True
    findings = []
    for name, standard in standards.items():
        gold, before = standard.gold, arguments.get(name)
        if isinstance(before, Blank):
            before = mark(gold.dtype).reshape(())
        if isinstance(before, np.ndarray) and standard.would_pass(before.astype(gold.dtype, copy=False)):
            findings.append(f"A port that does nothing would pass on {name}.")
        elif standard.would_pass(_zeros_where_written(gold)):
            findings.append(f"A port that writes zeros would pass on {name}.")
    is_blind = len(findings) == len(standards)
    return ([" ".join([*findings, _ADVICE])] if is_blind else findings), is_blind


def lost_precision(
    arguments: Arguments, standards: dict[str, Standard], run_gold: Callable[[Arguments], Outputs]
) -> list[str]:
    cut = map_floats(arguments, cut_to_11_bits)
    pairs = (
        pair for name in cut for pair in zip(arrays_of(cut[name]), arrays_of(arguments[name]), strict=True)
    )
    if all(new is old or same_bits(new, old) for new, old in pairs):
        return []
    try:
        if not _all_pass(run_gold(cut), standards):
            return []
    except GoldError:
        return []
    return ["The gold would pass on inputs cut to 11 bits, so lost precision cannot be seen here."]


def remembered_answer(first_outputs: Outputs, other: dict[str, Standard] | None) -> list[str]:
    if other is not None and not _all_pass(first_outputs, other):
        return []
    return ["No other inputs with another answer were found, so a remembered answer cannot be seen here."]


def cut_to_11_bits(values: HostArray) -> HostArray:
    """Each value with all but the leading 11 bits of its significand dropped, as TF32 or FP16 would."""
    cut = np.array(values, dtype=values.dtype.newbyteorder("="))

    def cut_in_place(parts: HostArray) -> None:
        fraction, exponent = np.frexp(parts)
        parts[:] = np.ldexp(np.trunc(fraction * 2048) / 2048, exponent)

    map_chunks(cut_in_place, cut.ravel("K").view(cut.real.dtype))
    return cut


def _zeros_where_written(gold: HostArray) -> HostArray:
    zero = np.zeros((), gold.dtype)
    unwritten = is_unwritten(gold.T if np.isfortran(gold) else gold)
    if not unwritten.any():
        return zero
    return np.where(unwritten.T if np.isfortran(gold) else unwritten, gold, zero)


def _all_pass(outputs: Outputs, standards: dict[str, Standard]) -> bool:
    return all(
        name in outputs and outputs[name].shape == standard.gold.shape and standard.would_pass(outputs[name])
        for name, standard in standards.items()
    )
