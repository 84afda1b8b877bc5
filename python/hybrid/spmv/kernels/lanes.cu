#include "warp.cuh"

// y = A x for a CSR matrix. A group of lanes shares one row, so that its loads coalesce.
// Requires: arrays that pass check_csr. y overlaps no input. A group is 2^group_bits lanes, 32 at most.
// Launch:   a 1-D grid of whole warps, with at least one group for each row.
// Ensures:  writes all of y and never reads it. The order of addition is fixed, but not the gold's.
extern "C" __global__ void spmv_lanes(long long rows, const Index* __restrict__ indptr,
                                      const Index* __restrict__ indices, const Scalar* __restrict__ values,
                                      const Scalar* __restrict__ x, Scalar* __restrict__ y, int group_bits) {
  const int lanes = 1 << group_bits, lane = threadIdx.x & (lanes - 1);
  const long long row = thread_number() >> group_bits;
  Scalar sum = 0;
  if (row < rows) {
    const long long end = indptr[row + 1];
#pragma unroll 4
    for (long long k = 0LL + indptr[row] + lane; k < end; k += lanes) sum += values[k] * x[indices[k]];
  }
  sum = group_sum(sum, lanes);
  if (row < rows && lane == 0) y[row] = sum;
}
