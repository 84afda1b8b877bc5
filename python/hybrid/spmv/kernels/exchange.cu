// The two ends of an exchange between ranks. Launch: a thread for each of `count` elements.
#include "common.cuh"

extern "C" __global__ void pack(long long count, const long long* __restrict__ positions,
                                const Scalar* __restrict__ x, Scalar* __restrict__ packed) {
  const long long k = thread_number();
  if (k < count) packed[k] = x[positions[k]];
}

// Requires: no row is listed twice.
extern "C" __global__ void add_to_rows(long long count, const long long* __restrict__ rows,
                                       const Scalar* __restrict__ terms, Scalar* __restrict__ y) {
  const long long k = thread_number();
  if (k < count) y[rows[k]] += terms[k];
}
