// y = A x in the sliced layout. Gold: spmv in csr.F90.
// A product is `begin`, where there is something to prepare; one of the three `multiply` kernels; and
// `add_partials`, where there are long rows. A row that is one piece gets the gold's bits, and every row
// gets the same bits on every run. y overlaps no input.
#include "sliced_layout.cuh"
#include "warp.cuh"

#ifndef BATCH
#define BATCH (sizeof(Scalar) > 8 ? 4 : 8)
#endif
#ifndef HOT_BATCH
#define HOT_BATCH BATCH
#endif
#ifndef BLOCK
#define BLOCK 128
#endif
#ifndef MIN_BLOCKS
#define MIN_BLOCKS 1
#endif

// Dense vectors side by side, with strides in elements.
struct Vectors {
  Scalar* data;
  long long row_stride, vector_stride, count;

  __device__ Scalar& operator()(long long row, long long vector) const {
    return data[row * row_stride + vector * vector_stride];
  }
};

// The elements of one row of several vectors.
constexpr int kBundle = 4;
struct Bundle {
  Scalar of[kBundle];
};

__device__ inline void add_product(Scalar& sum, Scalar value, Scalar x) { sum += value * x; }
__device__ inline void add_product(Bundle& sum, Scalar value, const Bundle& x) {
#pragma unroll
  for (int k = 0; k < kBundle; ++k) sum.of[k] += value * x.of[k];
}

// Adds `count` steps. All their loads start before the first is awaited.
template <int kBatch, typename Sum, typename Labels, typename Gather>
__device__ __forceinline__ void add_batch(Sum& sum, const Scalar* values, Labels labels, Gather gather,
                                          int first, int count) {
  Scalar value[kBatch];
  typename Labels::Code code[kBatch];
  Sum x[kBatch];
#pragma unroll
  for (int k = 0; k < kBatch; ++k) {
    if (k < count) code[k] = labels.fetch(first + k);
    value[k] = k < count ? load_once(values + (first + k) * kWarp) : Scalar(0);
  }
#pragma unroll
  for (int k = 0; k < kBatch; ++k) {
    const int label = k < count ? labels.decode(code[k], first + k) : kNoLabel;
    // Padding meets 0 and never x, whose infinities would make a NaN of it.
    x[k] = label == kNoLabel ? Sum{} : gather(label);
  }
#pragma unroll
  for (int k = 0; k < kBatch; ++k) add_product(sum, value[k], x[k]);
}

// The sum of one lane's piece. `gather` gives x at a label.
template <int kBatch, typename Labels, typename Gather>
__device__ __forceinline__ auto sum_piece(const Layout& layout, const Slice& slice, int lane, Labels labels,
                                          Gather gather) {
  const Scalar* values = layout.lane_values(slice, lane);
  const int steps = slice.steps;
  decltype(gather(0)) sum{};
  int step = 0;
#pragma unroll 1
  for (; step + kBatch <= steps; step += kBatch) add_batch<kBatch>(sum, values, labels, gather, step, kBatch);
  if (step < steps) add_batch<kBatch>(sum, values, labels, gather, step, steps - step);
  return sum;
}

__device__ inline Slice load_slice(const Layout& layout, long long number) {
  const uint4 words = __ldg(reinterpret_cast<const uint4*>(layout.slices + number));
  Slice slice;
  memcpy(&slice, &words, sizeof slice);
  return slice;
}

__device__ inline void store(Scalar sum, unsigned destination, long long rows, Scalar* y, Scalar* partials) {
  if (destination < rows) {
    y[destination] = sum;
  } else if (destination != kNoDestination) {
    partials[destination - rows] = sum;
  }
}

// Zeroes the first `cleared` elements of y, for rows that have no piece, and packs the hot elements of x.
// Launch: a thread for each element of the longer of the two.
extern "C" __global__ void begin(Layout layout, const Scalar* __restrict__ x, Scalar* __restrict__ hot_x,
                                 Scalar* __restrict__ y, long long cleared) {
  const long long k = thread_number();
  if (k < layout.hot_count) hot_x[k] = x[layout.hot_columns[k]];
  if (k < cleared) y[k] = 0;
}

// Requires: no hot columns. Launch: a warp for each slice.
// A matrix that is all diagonals has its own build, which needs fewer registers.
template <bool kAllDiagonals>
__global__ void __launch_bounds__(BLOCK, MIN_BLOCKS)
    multiply(Layout layout, const Scalar* __restrict__ x, Scalar* __restrict__ y,
             Scalar* __restrict__ partials) {
  const long long number = thread_number() / kWarp;
  if (number >= layout.slice_count) return;
  const int lane = threadIdx.x % kWarp;
  const unsigned destination = layout.destination(number, lane);
  const Slice slice = load_slice(layout, number);
  const auto sum_with = [&](auto labels) {
    return sum_piece<BATCH>(layout, slice, lane, labels, [=](int label) {
#if GATHER_HINT == 1
      return __ldcg(x + label);
#else
      return x[label];
#endif
    });
  };
  const Scalar sum = kAllDiagonals ? sum_with(diagonal_labels(layout, slice, number, lane))
                                   : with_labels(layout, slice, number, lane, sum_with);
  store(sum, destination, layout.rows, y, partials);
}

// Keeps the hot elements of x in shared memory, where a scattered read costs far less than in L2.
// Requires: every slice is kFar, with runs of 1.
// Launch: one block of 1024 threads for each multiprocessor, with room for hot_count scalars.
extern "C" __global__ void __launch_bounds__(1024, 1)
    multiply_hot(Layout layout, const Scalar* __restrict__ x, const Scalar* __restrict__ hot_x,
                 Scalar* __restrict__ y, Scalar* __restrict__ partials) {
  extern __shared__ __align__(16) Scalar hot[];
  const int hot_count = layout.hot_count, lane = threadIdx.x % kWarp;
#if DYNAMIC
  __shared__ int next;
  if (threadIdx.x == 0) next = 0;
#endif
#pragma unroll 8
  for (int k = threadIdx.x; k < hot_count; k += blockDim.x) hot[k] = hot_x[k];
  __syncthreads();
  const auto gather = [=](int label) {
#if GATHER_HINT == 1
    return label < hot_count ? hot[label] : __ldcg(x + label - hot_count);
#else
    return label < hot_count ? hot[label] : x[label - hot_count];
#endif
  };

#if DYNAMIC
  for (;;) {
    int turn = 0;
    if (lane == 0) turn = atomicAdd(&next, 1);
    turn = __shfl_sync(kAllLanes, turn, 0);
    const long long number = 1LL * turn * gridDim.x + blockIdx.x;
    if (number >= layout.slice_count) break;
#else
  // Slices come longest first. Dealing them to and fro evens out the work, and starting each warp at
  // another round hides the waits of short slices behind long ones.
  const int warps = thread_count() / kWarp, warp = threadIdx.x / kWarp * gridDim.x + blockIdx.x;
  const int rounds = (layout.slice_count + warps - 1) / warps;
  for (int turn = 0; turn < rounds; ++turn) {
    const int round = (turn + threadIdx.x / kWarp) % rounds;
    const long long number = 1LL * round * warps + (round % 2 ? warps - 1 - warp : warp);
    if (number >= layout.slice_count) continue;
#endif
    const unsigned destination = layout.destination(number, lane);
    const Slice slice = load_slice(layout, number);
    const ListedLabels<unsigned> labels = {layout.lane_words<unsigned>(slice, lane), slice.lowest_label};
    const Scalar sum = sum_piece<HOT_BATCH>(layout, slice, lane, labels, gather);
    store(sum, destination, layout.rows, y, partials);
  }
}

// Reads the matrix once for kBundle vectors. Launch: a warp for each slice; blockIdx.y numbers the bundle.
extern "C" __global__ void multiply_several(Layout layout, Vectors x, Vectors y, Vectors partials) {
  const long long number = thread_number() / kWarp;
  if (number >= layout.slice_count) return;
  const int lane = threadIdx.x % kWarp, first = blockIdx.y * kBundle;
  const int count = min(x.count - first, 1LL * kBundle);
  const auto gather = [=](int label) {
    const int column = layout.column(label);
    Bundle row;
#pragma unroll
    for (int k = 0; k < kBundle; ++k) row.of[k] = k < count ? x(column, first + k) : Scalar(0);
    return row;
  };
  const Slice slice = load_slice(layout, number);
  const Bundle sums = with_labels(layout, slice, number, lane, [&](auto labels) {
    return sum_piece<4>(layout, slice, lane, labels, gather);
  });
  const unsigned destination = layout.destination(number, lane);
  if (destination == kNoDestination) return;
#pragma unroll
  for (int k = 0; k < kBundle; ++k) {
    if (k >= count) break;
    (destination < layout.rows ? y(destination, first + k) : partials(destination - layout.rows, first + k)) =
        sums.of[k];
  }
}

// Adds the partial sums of each long row, in a fixed order.
// Launch: a warp for each long row; blockIdx.y numbers the vector.
extern "C" __global__ void add_partials(Layout layout, Vectors partials, Scalar* y, long long row_stride,
                                        long long vector_stride) {
  const long long long_row = thread_number() / kWarp;
  if (long_row >= layout.long_row_count) return;
  const int lane = threadIdx.x % kWarp, row = layout.long_rows[long_row];
  const long long end = layout.first_partials[long_row + 1];
  Scalar sum = 0;
#pragma unroll 8
  for (long long k = 0LL + layout.first_partials[long_row] + lane; k < end; k += kWarp)
    sum += partials(k, blockIdx.y);
  sum = group_sum(sum);
  if (lane == 0) y[row * row_stride + blockIdx.y * vector_stride] = sum;
}
