// One matrix instruction on one wavefront. Lane l brings a[l] and b[l], and updates row l of d.
template <int kEdge>
__global__ void mfma_probe(const float* a, const float* b, float* d) {
  using Four = float __attribute__((vector_size(16)));
  using Sixteen = float __attribute__((vector_size(64)));
  const int l = threadIdx.x;
  std::conditional_t<kEdge == 32, Sixteen, Four> results;
  float* const own = d + l * sizeof results / sizeof(float);
  memcpy(&results, own, sizeof results);
  if constexpr (kEdge == 4) results = __builtin_amdgcn_mfma_f32_4x4x1f32(a[l], b[l], results, 0, 0, 0);
  if constexpr (kEdge == 16) results = __builtin_amdgcn_mfma_f32_16x16x4f32(a[l], b[l], results, 0, 0, 0);
  if constexpr (kEdge == 32) results = __builtin_amdgcn_mfma_f32_32x32x2f32(a[l], b[l], results, 0, 0, 0);
  memcpy(own, &results, sizeof results);
}
