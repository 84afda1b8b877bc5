// Each kernel leaves the count of its threads in *total.
__global__ void every_thread_adds(int* total) { *total += 1; }

__global__ void every_block_adds(int* total) {
  if (threadIdx.x == 0) *total += blockDim.x;
}

__global__ void adds_in_shared_memory(int* total) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  count += 1;
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(total, count);
}

__global__ void atomics(int* total) { atomicAdd(total, 1); }

__global__ void all_write_one_value(int* total) { *total = gridDim.x * blockDim.x; }

__global__ void takes_turns(int* total) {
  extern __shared__ int count[];
  // A local array lives on a stack that the next thread reuses.
  volatile int own[2] = {int(threadIdx.x), 1};
  if (threadIdx.x == 0) count[0] = 0;
  for (int turn = 0; turn < blockDim.x; ++turn) {
    turn % 32 ? __syncwarp() : __syncthreads();
    if (own[0] == turn) count[0] += own[1];
  }
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(total, count[0]);
}

__device__ int lock;
__global__ void takes_a_lock(int* total) {
  if (threadIdx.x != 0) return;
  while (atomicCAS(&lock, 0, 1) != 0) {
  }
  __threadfence();
  *total += blockDim.x;
  __threadfence();
  atomicExch(&lock, 0);
}
