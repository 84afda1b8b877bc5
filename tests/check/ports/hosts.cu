// Host functions for spread_out, each right or wrong in the way that `way` names.
#include <algorithm>
#include <cassert>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

__constant__ double gain;
__device__ double scratch[300];

template <typename T, bool kAsks = false>
__global__ void __launch_bounds__(128) scale(int n, const T* x, T* y, double* total, int shift = 0) {
  extern __shared__ double unused[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i + shift] = gain * x[i], atomicAdd(total, fabs(x[i]));
}

template <typename Body>
__global__ void for_each(Body body) {
  body(blockIdx.x * blockDim.x + threadIdx.x);
}

__global__ void add_half(const int& n, const double* x, double* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += gain * x[i] / 2;
}

extern "C" cudaError_t spread_out(const char* way, const int& n, const double* x, double* y, double* total) {
  const auto is = [name = std::make_shared<std::string>(way)](const char* other) { return *name == other; };
  const size_t bytes = n * sizeof(double);
  double *d_x, *d_y, *d_total;
  cudaMalloc(&d_x, bytes), cudaMalloc((void**)&d_y, bytes), cudaMalloc(&d_total, sizeof(double));
  if (!is("no_upload"))
    cudaMemcpy(d_x, x, is("long_copy") ? 2 * bytes + (4 << 20) : bytes, cudaMemcpyHostToDevice);
  if (!is("not_cleared")) cudaMemset(d_total, 0, sizeof(double));
  dim3 grid((n + 63) / 64), block(is("large_block") ? 256 : 64);

  if (is("streams") || is("no_event")) {
    cudaStream_t first, second;
    cudaEvent_t done;
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking),
        cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaEventCreate(&done), cudaDeviceSynchronize();
    scale<<<grid, block, 0, first>>>(n, d_x, d_y, d_total);
    cudaEventRecord(done, first);
    if (is("streams")) cudaStreamWaitEvent(second, done);
    cudaMemcpyAsync(y, d_y, bytes, cudaMemcpyDeviceToHost, second);
    cudaDeviceSynchronize();
  } else if (!strncmp(way, "halves", 6)) {
    int* count;
    cudaMallocManaged(&count, sizeof n), *count = n;
    scale<<<grid, block>>>(n, d_x, d_y, d_total), cudaMemset(d_y, 0, bytes);
    cudaStream_t first, second;
    cudaEvent_t done;
    cudaStreamCreate(&first), cudaStreamCreate(&second), cudaEventCreate(&done);
    add_half<<<grid, block, 0, first>>>(is("halves_host_count") ? n : *count, d_x, d_y);
    if (is("halves_by_event")) cudaEventRecord(done, first), cudaStreamWaitEvent(second, done);
    if (is("halves_by_host")) cudaStreamSynchronize(first);
    if (is("halves_by_default")) cudaEventRecord(done);
    add_half<<<grid, block, 0, second>>>(*count, d_x, d_y);
    cudaMemcpy(y, d_y, bytes, cudaMemcpyDeviceToHost), cudaFree(count);
  } else if (is("one_staging_buffer")) {
    for (int half = 0; half < 2; ++half) {
      cudaStream_t stream;
      cudaStreamCreate(&stream),
          cudaMemcpyAsync(d_x, x + half * n / 2, bytes / 2, cudaMemcpyHostToDevice, stream);
      scale<<<grid, block, 0, stream>>>(n / 2, d_x, d_y + half * n / 2, d_total);
    }
    cudaMemcpy(y, d_y, bytes, cudaMemcpyDeviceToHost);
  } else if (is("managed") || is("no_wait")) {
    double* both;
    cudaMallocManaged(&both, bytes);
    scale<double><<<grid, block>>>(n, d_x, both, d_total);
    if (is("managed")) cudaDeviceSynchronize();
    std::copy(both, both + n, y);
    cudaFree(both);
  } else if (is("lambda")) {
    const int count = n;
    for_each<<<grid, block>>>([=] __device__(int i) {
      if (i < count) scratch[i] = gain * d_x[i], atomicAdd(d_total, fabs(d_x[i]));
    });
    cudaMemcpyFromSymbol(y, scratch, bytes);
  } else if (is("symbol_as_argument")) {
    scale<<<grid, block>>>(n, d_x, scratch, d_total);
    cudaMemcpyFromSymbol(y, scratch, bytes);
  } else {
    const size_t shared = is("much_shared") ? 60000 : 0;
    cudaFuncSetAttribute(scale<double, true>, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);
    // clang-format off
    if (is("asks_for_shared")) scale<double, true><<<grid, block, 60000>>>(n, d_x, d_y, d_total);
    else scale<< <grid, block, shared>> >(n, is("host_pointer") ? x : d_x, d_y, d_total, is("overrun"));
    // clang-format on
    if (is("reads_device")) y[0] = d_y[0];
    if (is("copies_device")) std::memcpy(y, d_y, bytes);
    if (!is("no_download")) cudaMemcpy(y, d_y, bytes, cudaMemcpyDeviceToHost);
  }

  cudaMemcpy(total, d_total, sizeof(double), cudaMemcpyDeviceToHost);
  cudaFree(d_x), cudaFree(d_y), cudaFree(d_total);
  if (is("frees_twice")) cudaFree(d_x);
  if (is("exits")) exit(0);
  return is("returns_error") ? cudaErrorUnknown : cudaSuccess;
}

struct Sizes {
  int n, spare;
};

void on_device(const char* way, const Sizes* sizes, const double* d_x, double* d_y, double* total,
               cudaStream_t stream) {
  if (way[0] == 'r') assert(d_x[0] < 2);
  cudaMemsetAsync(total, 0, sizeof(double), stream);
  scale<<<(sizes->n + 63) / 64, 64, 0, stream>>>(sizes->n, d_x, d_y, total);
}
