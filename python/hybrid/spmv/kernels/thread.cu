#include "common.cuh"

// y = A x for a CSR matrix. One thread sums one row. Gold: spmv in csr.F90.
// Requires: arrays that pass check_csr. y overlaps no input.
// Launch:   a 1-D grid of at least `rows` threads. Assumes no warp size.
// Ensures:  writes all of y and never reads it. Gives the gold's bits.
extern "C" __global__ void spmv_thread(long long rows, const Index* __restrict__ indptr,
                                       const Index* __restrict__ indices, const Scalar* __restrict__ values,
                                       const Scalar* __restrict__ x, Scalar* __restrict__ y) {
  const long long row = thread_number();
  if (row >= rows) return;
  Scalar sum = 0;
  for (Index k = indptr[row], end = indptr[row + 1]; k < end; ++k) sum += values[k] * x[indices[k]];
  y[row] = sum;
}
