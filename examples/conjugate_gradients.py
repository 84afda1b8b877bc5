"""Solve a 3-D Poisson problem by conjugate gradients, once with the gold and once with the port.

python examples/conjugate_gradients.py [--side N] [--device gpu|emulator]
"""

import argparse
import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

import hybrid
from hybrid import fortran, gpu


def poisson(side: int) -> sp.csr_array:
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.csr_array(sp.kronsum(sp.kronsum(line, line), line))


def conjugate_gradients(matvec: Callable[..., Any], b: Any, tolerance: float = 1e-8) -> tuple[Any, int]:
    """The solution and the count of iterations. `b` is a NumPy or a CuPy array."""
    x, residual, direction, product = 0 * b, b.copy(), b.copy(), b.copy()
    squared = start = (residual * residual).sum()
    for iteration in range(1, 10 * b.size):
        matvec(direction, out=product)
        step = squared / (direction * product).sum()
        x += step * direction
        residual -= step * product
        previous, squared = squared, (residual * residual).sum()
        if squared <= tolerance**2 * start:
            return x, iteration
        direction *= squared / previous
        direction += residual
    raise RuntimeError("Conjugate gradients did not converge.")


def report(
    name: str, matvec: Callable[..., Any], b: Any, matrix: sp.csr_array, is_timed: bool = True
) -> None:
    # A rough solve first, so that compiling stays out of the time.
    conjugate_gradients(matvec, b, tolerance=0.5)
    start = time.perf_counter()
    x, iterations = conjugate_gradients(matvec, b)
    elapsed = f"{time.perf_counter() - start:.3f} s" if is_timed else "not timed"
    # The gold measures both residuals, so that a wrong port cannot vouch for itself.
    x, b = (vector if isinstance(vector, np.ndarray) else vector.get() for vector in (x, b))
    residual = np.linalg.norm(b - fortran.spmv(matrix, x)) / np.linalg.norm(b)
    print(f"{name:16} {iterations} iterations, relative residual {residual:.2e}, {elapsed}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Conjugate gradients with the gold and with the port.")
    parser.add_argument("--side", type=int, help="grid points along an edge (100, or 16 on the emulator)")
    parser.add_argument("--device", choices=["gpu", "emulator"], default="gpu")
    options = parser.parse_args()
    on_gpu = options.device == "gpu"
    matrix = poisson(options.side or (100 if on_gpu else 16))
    b = np.random.default_rng(0).uniform(-1, 1, matrix.shape[0])
    try:
        operator = gpu.SparseOperator(matrix, device=options.device)
    except hybrid.NoGpuError as error:
        raise SystemExit(f"{error} Or pass --device emulator.") from None

    print(f"{matrix.shape[0]:,} unknowns, {matrix.nnz:,} nonzeros")
    report("gold", functools.partial(fortran.spmv, matrix), b, matrix)
    if on_gpu:
        import cupy

        b = cupy.asarray(b)
    report(f"port ({options.device})", operator.matvec, b, matrix, is_timed=on_gpu)


if __name__ == "__main__":
    main()
