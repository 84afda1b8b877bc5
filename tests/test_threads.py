from concurrent.futures import ThreadPoolExecutor

import numpy as np

import hybrid
from hybrid import fortran, gpu
from spmv.spmv_samples import random_values, sample


def test_threads_call_the_gold_the_ports_and_the_harness_at_once(device):
    matrix = sample("stencil")

    def work(seed):
        a, b, x = (random_values(shape, "float32", seed) for shape in ((70, 50), (50, 60), 1600))
        pairs = [
            (fortran.matmul, gpu.matmul, a, b),
            (fortran.sum, gpu.sum, a, a),
            (fortran.spmv, gpu.spmv, matrix, x),
        ]
        same = [
            np.array_equal(gold(*operands), port(*operands, kernel="exact", device=device))
            for gold, port, *operands in pairs
        ]
        return all(same), hybrid.compare(fortran.spmv, gpu.spmv, (matrix, x), device=device).verdict

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(12))) == [(True, "match")] * 12
