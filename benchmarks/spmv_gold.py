"""The Fortran sparse products beside SciPy's, on the original band: python benchmarks/spmv_gold.py"""

import functools
import time
from collections.abc import Callable

import numpy as np
import threadpoolctl
from spmv_matrices import band

from hybrid import fortran
from hybrid.spmv.band import Band
from hybrid.spmv.comparison import SpmvGold


def best_in_turns(*calls: Callable[[], np.ndarray]) -> list[float]:
    """The least milliseconds of each call, over 30 rounds."""

    def milliseconds(call: Callable[[], np.ndarray]) -> float:
        start = time.perf_counter()
        call()
        return 1e3 * (time.perf_counter() - start)

    np.testing.assert_allclose(*(call() for call in calls), rtol=0, atol=1e-4)
    return np.min([[milliseconds(call) for call in calls] for _ in range(30)], axis=0).tolist()


def main() -> None:
    matrix, x = band(), Band().vector()
    cases = {"spmtv float32": (functools.partial(fortran.spmtv, *Band().slots(), x), matrix, x)}
    for dtype in ("float32", "float64", "complex64", "complex128"):
        operands = matrix.astype(dtype), x.astype(dtype)
        cases[f"spmv {dtype}"] = (functools.partial(fortran.spmv, *operands), *operands)
    for threads in sorted({1, SpmvGold().threads()}):
        for name, (gold, m, vector) in cases.items():
            with threadpoolctl.threadpool_limits(threads, "openmp"):
                scipy, own = best_in_turns(functools.partial(m.dot, vector), gold)
            print(f"{name:16} on {threads:2}: SciPy {scipy:5.1f} ms  gold {own:5.1f} ms  {scipy / own:.2f}x")


if __name__ == "__main__":
    main()
