"""Say where a port's output is wrong, and probably why."""

import numpy as np

from hybrid.harness.judge import MAX_RMS_SCORE, Judgement, Standard, is_unwritten
from hybrid.operands import HostArray


def diagnose(name: str, standard: Standard, result: HostArray, judgement: Judgement) -> list[str]:
    if not judgement.wrong_count:
        return [
            f"No one element of {name} is far off, but together they are: the RMS error is "
            f"{judgement.rms_score:.3g} times the scale, and {MAX_RMS_SCORE} is allowed."
        ]
    return [_where(name, standard, result, judgement), *_patterns(name, standard, result, judgement.wrong)]


def _where(name: str, standard: Standard, result: HostArray, judgement: Judgement) -> str:
    index = _worst_index(standard, result, judgement.wrong)
    element = f"{name}({', '.join(str(position + 1) for position in index)})" if index else name
    rule = " Equal bits are demanded." if standard.demands_bits else ""
    return (
        f"{judgement.wrong_count:,} of the {result.size:,} elements of {name} are wrong. "
        f"The worst is {element}: {_spell(result[index])} in the port "
        f"and {_spell(standard.gold[index])} in the gold.{rule}"
    )


def _worst_index(standard: Standard, result: HostArray, wrong: HostArray) -> tuple[int, ...]:
    worst = 0
    if result.dtype.kind in "iufc":
        wide = np.result_type(result, np.float64)
        with np.errstate(all="ignore"):
            gaps = np.abs(result[wrong].astype(wide) - standard.gold[wrong])
            if standard.is_scored and standard.reference.scale is not None:
                gaps = gaps / standard.reference.scale[wrong]
        # argmax takes a NaN for the largest.
        worst = int(np.argmax(gaps))
    return tuple(map(int, np.unravel_index(np.flatnonzero(wrong)[worst], wrong.shape)))


def _patterns(name: str, standard: Standard, result: HostArray, wrong: HostArray) -> list[str]:
    values = result[wrong]
    unwritten = is_unwritten(values)
    counts = {
        "never written": unwritten,
        "written, though the gold leaves them alone": is_unwritten(standard.gold[wrong]),
        "NaN": (values != values) & ~unwritten,
    }
    return [
        f"Elements of {name} that are {what}: {found.sum():,}."
        for what, found in counts.items()
        if found.any()
    ]


def _spell(value: np.generic) -> str:
    return "unwritten" if is_unwritten(np.asarray(value)) else str(value)
