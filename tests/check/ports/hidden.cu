// Faults that a GPU's timing can hide, and sound idioms that look like them. Each kernel is a port of
// y = x reversed within each block of 64, and total += sum(x).
#include <assert.h>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/pipeline>

namespace cg = cooperative_groups;

#define KERNEL(name) __global__ void name(const double* x, double* y, double* total)
#define T threadIdx.x
#define I (blockIdx.x * 64 + T)
#define MIRRORED (blockIdx.x * 64 + 63 - T)

__device__ void right(const double* x, double* y, double* total) {
  y[I] = x[MIRRORED];
  atomicAdd(total, x[I]);
}

KERNEL(no_barrier) {
  __shared__ double tile[64];
  tile[T] = x[I];
  __nanosleep(5000);
  y[I] = tile[63 - T];
  atomicAdd(total, x[I]);
}

KERNEL(fence_for_barrier) {
  extern __shared__ double tile[];
  tile[T] = x[I];
  __threadfence_block();
  y[I] = tile[63 - T];
  atomicAdd(total, x[I]);
}

// Both orders of threads give the right answer.
KERNEL(overwrites_while_read) {
  __shared__ double tile[64];
  tile[T] = x[I];
  __syncthreads();
  y[I] = tile[63 - T];
  if (T >= 32) *(volatile double*)&tile[T] = 0, *(volatile double*)&tile[T] = x[I];
  atomicAdd(total, x[I]);
}

KERNEL(lock_step) {
  __shared__ volatile double sums[64];
  y[I] = x[MIRRORED];
  sums[T] = x[I];
  __syncthreads();
  if (T < 32) sums[T] = sums[T] + sums[T + 32];
  __syncthreads();
  for (int half = 16; half; half /= 2) {
    if (T < half) sums[T] = sums[T] + sums[T + half];
  }
  if (T == 0) atomicAdd(total, sums[0]);
}

KERNEL(no_atomic) {
  y[I] = x[MIRRORED];
  *total += x[I];
}

KERNEL(no_atomic_across_blocks) {
  y[I] = x[MIRRORED];
  for (int k = 0; T == 0 && k < 64; ++k) *total += x[I + k];
}

KERNEL(bytes_race) {
  __shared__ unsigned char places[64];
  places[T] = T;
  y[I] = x[blockIdx.x * 64 + (places[63 - T] & 63)];
  atomicAdd(total, x[I]);
}

KERNEL(reads_sum_early) {
  __shared__ double sum;
  y[I] = x[MIRRORED];
  if (T == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, x[I]);
  if (T == 63) atomicAdd(total, sum);
}

KERNEL(max_of_unset) {
  __shared__ double tile[128];
  tile[T] = x[I];
  __syncthreads();
  y[I] = fmax(tile[63 - T], tile[64 + T]);
  atomicAdd(total, x[I]);
}

KERNEL(min_of_unset) {
  extern __shared__ double tile[];
  y[I] = fmin(x[MIRRORED], tile[T]);
  atomicAdd(total, x[I]);
}

KERNEL(small_tile) {
  __shared__ double tile[32], other[32];
  tile[T] = x[I];
  other[T % 32] = 0;
  __syncthreads();
  y[I] = tile[63 - T] + other[0];
  atomicAdd(total, x[I]);
}

KERNEL(misaligned) {
  const double2 pair = *reinterpret_cast<const double2*>(x + T % 2);
  if (pair.x + pair.y < 9) right(x, y, total);
}

KERNEL(asserts) {
  assert(x[I] > 9);
  right(x, y, total);
}

KERNEL(waits_for_grid) {
  cg::this_grid().sync();
  right(x, y, total);
}

KERNEL(barrier) {
  __shared__ double tile[64];
  __shared__ bool is_set[64];
  tile[T] = x[I], is_set[T] = true;
  __syncthreads();
  const double unused = tile[T] + *(volatile double*)&tile[T];
  y[I] = is_set[63 - T] ? tile[63 - T] : unused;
  atomicAdd(total, x[I]);
}

KERNEL(discards_unset) {
  __shared__ volatile double tile[128];
  tile[T] = x[I];
  __syncthreads();
  const double near = tile[63 - T], far = tile[64 + T];
  y[I] = x[I] < 9 ? near : far;
  atomicAdd(total, x[I]);
}

__device__ int raised;
KERNEL(raises_a_flag) {
  __shared__ double same;
  same = 2;
  if (!raised) raised = 1;
  if (same == 2) right(x, y, total);
}

KERNEL(adds_by_exchange) {
  y[I] = x[MIRRORED];
  auto* word = reinterpret_cast<unsigned long long*>(total);
  for (unsigned long long seen = *word, old = ~seen; old != seen;) {
    old = seen;
    seen = atomicCAS(word, old, __double_as_longlong(__longlong_as_double(old) + x[I]));
  }
}

__device__ int lock;
KERNEL(takes_a_lock) {
  y[I] = x[MIRRORED];
  while (atomicCAS(&lock, 0, 1) != 0) {
  }
  __threadfence();
  *(volatile double*)total = *(volatile double*)total + x[I];
  __threadfence();
  atomicExch(&lock, 0);
}

__device__ double partial[3];
__device__ unsigned finished;
KERNEL(last_block_adds) {
  __shared__ bool is_last;
  y[I] = x[MIRRORED];
  if (T == 0) {
    double sum = 0;
    for (int k = 0; k < 64; ++k) sum += x[I + k];
    partial[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicInc(&finished, 2) == 2;
  }
  __syncthreads();
  if (is_last && T < 3) atomicAdd(total, ((volatile double*)partial)[T]);
}

KERNEL(waits_for_a_warp) {
  __shared__ volatile int is_ready;
  __shared__ volatile double tile[64];
  if (T == 0) is_ready = 0;
  __syncthreads();
  if (T == 32) {
    for (int k = 0; k < 64; ++k) tile[k] = x[blockIdx.x * 64 + k];
    __threadfence_block();
    is_ready = 1;
  }
  while (!is_ready) {
  }
  y[I] = tile[63 - T];
  atomicAdd(total, x[I]);
}

struct Body {
  float still, moving;
};
KERNEL(writes_back_a_struct) {
  __shared__ Body bodies[64];
  bodies[T] = {1, 0};
  __syncthreads();
  Body own = bodies[T];
  own.moving += bodies[63 - T].still;
  bodies[T] = own;
  if (own.moving == 1) right(x, y, total);
}

// The C library writes the tile, which the watch does not see.
KERNEL(writes_through_a_call) {
  __shared__ double wholes[64];
  const double part = modf(x[MIRRORED], &wholes[T]);
  y[I] = part + wholes[T];
  atomicAdd(total, x[I]);
}

KERNEL(allocates) {
  double* own = new double[2];
  own[1] = x[MIRRORED];
  y[I] = *(volatile double*)&own[1];
  delete[] own;
  atomicAdd(total, x[I]);
}

KERNEL(groups) {
  __shared__ double tile[64];
  const cg::thread_block block = cg::this_thread_block();
  const cg::thread_block_tile<16> part = cg::tiled_partition<16>(block);
  auto pipeline = cuda::make_pipeline();
  pipeline.producer_acquire();
  cuda::memcpy_async(&tile[T], &x[cg::this_grid().thread_rank()], sizeof(double), pipeline);
  pipeline.producer_commit();
  pipeline.consumer_wait();
  block.sync();
  const int rank = part.meta_group_rank() * part.size() + cg::exclusive_scan(part, 1);
  y[I] = part.shfl_xor(tile[63 - (rank ^ 5)], 5);
  const double sum = cg::reduce(part, x[I], cg::plus<double>());
  if (part.thread_rank() == 3 && cg::coalesced_threads().size() <= 2) atomicAdd(total, sum);
}

KERNEL(inline_ptx) {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  if (lane == T % 32) right(x, y, total);
}

__device__ double block_sums[3];
__device__ unsigned arrivals;

// A second call finds the first one's sums there, and so changes nothing.
KERNEL(last_block_without_fence) {
  y[I] = x[MIRRORED];
  if (T) return;
  double part = 0;
  for (int k = 0; k < 64; ++k) part += x[I + k];
  block_sums[blockIdx.x] = part;
  if (atomicInc(&arrivals, 2) == 2) *total += block_sums[0] + block_sums[1] + block_sums[2];
}

KERNEL(divided_barrier) {
  if (T % 2) __syncthreads();
  __syncthreads();
  right(x, y, total);
}

KERNEL(barrier_by_warp) {
  if (T < 32) __syncthreads();
  right(x, y, total);
  if (T >= 32) __syncthreads();
}

KERNEL(outside_its_mask) {
  __shfl_down_sync(0xffff, x[I], 1, 16);
  right(x, y, total);
}
