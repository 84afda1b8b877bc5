// wide = narrow, for `count` reals. CuPy's own conversion flushes subnormals to zero.
// Launch: one thread for each.
extern "C" __global__ void widen(const float* narrow, double* wide, long long count) {
  const long long k = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (k < count) wide[k] = narrow[k];
}
