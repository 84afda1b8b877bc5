// Copies `count` vectors of 16 bytes from pinned host memory. The next kernel starts sooner after this
// than after the copy engine. Launch: a thread for each vector.
extern "C" __global__ void fetch(const uint4* __restrict__ host, uint4* __restrict__ device,
                                 long long count) {
  const long long k = blockIdx.x * blockDim.x + threadIdx.x;
  if (k < count) device[k] = host[k];
}
