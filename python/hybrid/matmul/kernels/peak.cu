// Does nothing but kChains * kUnrolled * rounds fused multiply-adds in each thread, to find their top rate.
constexpr int kChains = 8, kUnrolled = 32;

template <typename Real>
__global__ void peak(Real* results, long long rounds) {
  const Real factor = Real(0.5) + Real(0.0001) * threadIdx.x;
  Real chains[kChains];
  for (int n = 0; n < kChains; ++n) chains[n] = n;
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int n = 0; n < kChains * kUnrolled; ++n)
      chains[n % kChains] = fma(chains[n % kChains], factor, Real(1));
  }
  Real total = 0;
  for (int n = 0; n < kChains; ++n) total += chains[n];
  results[blockIdx.x * blockDim.x + threadIdx.x] = total;
}
