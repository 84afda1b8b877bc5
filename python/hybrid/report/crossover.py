"""Find the size from which the GPU wins a sweep."""

from collections.abc import Sequence

from hybrid.report.record import Comparison, Crossover, Result

CALL_SECONDS = 50e-6
"""An allowance for calling the gold from Python. That is in the gold's time, and not in a kernel's."""


def find_crossovers(comparisons: Sequence[Comparison]) -> list[Crossover]:
    """One for each port that was timed on a GPU. A port that is wrong at any size wins nowhere."""
    runs: dict[str, dict[int, Result]] = {}
    gold_seconds: dict[int, float] = {}
    for comparison in comparisons:
        if (size := comparison.sweep_size) is not None and comparison.gold and comparison.gold.seconds:
            gold_seconds[size] = comparison.gold.seconds
            for result in comparison.results:
                runs.setdefault(result.name, {})[size] = result
    # The call cannot cost more than the quickest whole run.
    call = min([CALL_SECONDS, *gold_seconds.values()])

    crossovers = []
    for name, results in runs.items():
        timed = {
            size: result for size, result in results.items() if result.ran_on == "gpu" and result.seconds
        }
        if timed and all(result.verdict != "mismatch" for result in results.values()):
            compute = {
                n: (each.speedup_compute or 0) * (1 - call / gold_seconds[n]) for n, each in timed.items()
            }
            whole = {n: each.speedup_with_transfers or 0 for n, each in timed.items()}
            crossovers.append(
                Crossover(name=name, compute=_wins_from(compute), with_transfers=_wins_from(whole))
            )
    return crossovers


def _wins_from(speedups: dict[int, float]) -> int | None:
    last_loss = max((size for size, speedup in speedups.items() if not speedup > 1), default=-1)
    return min((size for size in speedups if size > last_loss), default=None)
