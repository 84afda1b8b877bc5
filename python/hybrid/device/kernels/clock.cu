// Keeps the stream busy for some clock cycles.
extern "C" __global__ void hold(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

// Pushes all else out of the L2 cache. It reads, because a write would leave dirty lines for the
// next kernel to pay for. Requires: words holds zeros, so the store never happens.
extern "C" __global__ void read_through(int* words, long long count) {
  const long long stride = static_cast<long long>(gridDim.x) * blockDim.x;
  int seen = 0;
  for (long long k = blockIdx.x * blockDim.x + threadIdx.x; k < count; k += stride) seen |= words[k];
  if (seen) words[0] = 0;
}
