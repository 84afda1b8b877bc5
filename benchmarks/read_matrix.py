"""Time `read_matrix` beside `scipy.io.mmread` on Matrix Market files of ten million entries.

The readers take turns on one file in the page cache, and each keeps its best time. `read_matrix` does
more: it checks every line and returns canonical CSR, where `mmread` returns the entries as listed.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import scipy.io
from scipy.sparse import coo_array, tril

from hybrid.spmv.files import read_matrix

READERS: dict[str, Callable[[Path], object]] = {
    "mmread": scipy.io.mmread,
    "mmread, tocsr": lambda path: scipy.io.mmread(path).tocsr(),
    "read_matrix": read_matrix,
}


def write_files(path: Path, entries: int) -> Iterator[str]:
    """Write each file in turn to `path`, and give its name."""
    random = np.random.default_rng(0)
    order = entries // 10
    rows, columns = random.integers(order, size=(2, entries), dtype=np.int32)
    values = random.normal(size=entries)
    shuffled = coo_array((values, (rows, columns)), shape=(order, order))
    by_columns = shuffled.tocsc()
    triangle = tril(by_columns + by_columns.T, format="csc")
    for name, matrix, options in (
        ("real, by columns", by_columns, {"symmetry": "general"}),
        ("real, shuffled", shuffled, {"symmetry": "general"}),
        ("real, symmetric", triangle, {"symmetry": "symmetric"}),
        ("pattern, by columns", by_columns, {"symmetry": "general", "field": "pattern"}),
    ):
        scipy.io.mmwrite(path, matrix, **options)
        yield name


def best_seconds(path: Path, repeats: int) -> dict[str, float]:
    best = dict.fromkeys(READERS, float("inf"))
    for _ in range(repeats):
        for name, read in READERS.items():
            start = time.perf_counter()
            read(path)
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print(f"{options.entries:,} entries, SciPy {scipy.__version__}, {len(os.sched_getaffinity(0))} cores")
    print(f"{'file':20}{'MB':>5}" + "".join(f"{name:>15}" for name in READERS) + f"{'over mmread':>13}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matrix.mtx")
        for name in write_files(path, options.entries):
            best = best_seconds(path, options.repeats)
            times = "".join(f"{seconds:13.2f} s" for seconds in best.values())
            ratio = best["read_matrix"] / best["mmread"]
            print(f"{name:20}{path.stat().st_size / 1e6:5.0f}{times}{ratio:13.2f}", flush=True)


if __name__ == "__main__":
    main()
