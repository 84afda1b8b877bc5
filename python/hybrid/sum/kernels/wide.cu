// c = a + b, for `count` reals stored in the same order. A thread moves 16 bytes of each array.
// Requires: addresses that are multiples of 16. c is an input itself, or overlaps neither.
// Launch:   a thread for each 16 bytes, counting a ragged end.
// Ensures:  the gold's bits.
template <typename Real>
__global__ void wide(const Real* a, const Real* b, Real* c, long long count) {
  constexpr int kWidth = 16 / sizeof(Real);
  struct alignas(16) Vector {
    Real parts[kWidth];
  };
  const long long first = (static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x) * kWidth;
  if (first + kWidth > count) {
    for (long long k = first; k < count; ++k) c[k] = a[k] + b[k];
    return;
  }
  Vector sum = *reinterpret_cast<const Vector*>(a + first);
  const Vector addend = *reinterpret_cast<const Vector*>(b + first);
#pragma unroll
  for (int k = 0; k < kWidth; ++k) sum.parts[k] += addend.parts[k];
  *reinterpret_cast<Vector*>(c + first) = sum;
}
