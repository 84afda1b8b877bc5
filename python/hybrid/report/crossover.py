"""Find the size from which the GPU wins a sweep."""

from collections.abc import Sequence

from hybrid.report.record import Comparison, Crossover, Result


def find_crossovers(comparisons: Sequence[Comparison]) -> list[Crossover]:
    """One for each port that was timed on a GPU. A port that is wrong at any size wins nowhere."""
    runs: dict[str, list[tuple[int, Result]]] = {}
    for comparison in comparisons:
        for result in comparison.results:
            if comparison.sweep_size is not None:
                runs.setdefault(result.name, []).append((comparison.sweep_size, result))

    crossovers = []
    for name, results in runs.items():
        timed = {size: result for size, result in results if result.ran_on == "gpu" and result.seconds}
        if timed and not any(result.verdict == "mismatch" for _, result in results):
            compute = _wins_from({size: result.speedup_compute for size, result in timed.items()})
            whole = _wins_from({size: result.speedup_with_transfers for size, result in timed.items()})
            crossovers.append(Crossover(name=name, compute=compute, with_transfers=whole))
    return crossovers


def _wins_from(speedups: dict[int, float | None]) -> int | None:
    last_loss = max((size for size, speedup in speedups.items() if not (speedup or 0) > 1), default=-1)
    return min((size for size in speedups if size > last_loss), default=None)
