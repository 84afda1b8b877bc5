// Small kernels that each lean on one feature of the execution model.
constexpr unsigned kAll = 0xffffffff;

__global__ void number_threads(int* out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int number = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[number] = number;
}

template <bool synchronize>
__global__ void reverse_block(const float* in, float* out) {
  extern __shared__ float tile[];
  const int first = blockIdx.x * blockDim.x;
  tile[threadIdx.x] = in[first + threadIdx.x];
  if (synchronize) __syncthreads();
  out[first + threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void shuffle(int* out) {
  const int lane = threadIdx.x;
  out[lane] = __shfl_sync(kAll, lane, 3, 8);
  out[32 + lane] = __shfl_up_sync(kAll, lane, 2, 16);
  out[64 + lane] = __shfl_down_sync(kAll, lane, 5);
  out[96 + lane] = __shfl_xor_sync(kAll, lane, 6);
  out[128 + lane] = __ballot_sync(kAll, lane % 4 == 0);
  // The two halves of the warp meet apart.
  out[160 + lane] = lane < 16 ? __shfl_sync(0xffff, lane, 1) : __shfl_sync(0xffff0000, lane, 30);
}

__global__ void count_odd_threads(int* total) {
  const int odd = __syncthreads_count(threadIdx.x % 2);
  if (threadIdx.x == 0) atomicAdd(total, odd);
}

struct Scaling {
  float* values;
  long long count;
};

__global__ void scale(Scaling scaling, float factor) {
  if (threadIdx.x < scaling.count) scaling.values[threadIdx.x] *= factor;
}

__global__ void read_unwritten_shared(float* out) {
  __shared__ float cell;
  out[blockIdx.x] = cell;
  cell = 1;
}

__global__ void shift_in_place(int* values) { values[threadIdx.x + 1] = values[threadIdx.x]; }

__global__ void wait_apart() {
  if (threadIdx.x == 0) {
    __syncthreads();
  } else {
    __syncwarp(kAll);
  }
}
