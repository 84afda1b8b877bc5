// y = A x in the sliced layout. Gold: spmv in csr.F90.
// A product is `begin`, where there is something to prepare; one of the `multiply` kernels; and
// `add_partials`, where there are long rows. A row that is one piece gets the gold's bits, and every row
// gets the same bits on every run. y overlaps no input.
#include "sliced_layout.cuh"
#include "warp.cuh"

// The steps that a lane keeps in flight.
constexpr int kBatch = sizeof(Scalar) > 8 ? 4 : 8;
constexpr int kBlock = 128;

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
template <int kSteps, typename Sum, typename Labels, typename Gather>
__device__ __forceinline__ void add_batch(Sum& sum, const Scalar* values, Labels labels, Gather gather,
                                          int first, int count) {
  Scalar value[kSteps];
  typename Labels::Code code[kSteps];
  Sum x[kSteps];
#pragma unroll
  for (int k = 0; k < kSteps; ++k) {
    if (k < count) code[k] = labels.fetch(first + k);
    value[k] = k < count ? load_once(values + (first + k) * kWarp) : Scalar(0);
  }
#pragma unroll
  for (int k = 0; k < kSteps; ++k) {
    const int label = k < count ? labels.decode(code[k], first + k) : kNoLabel;
    // Padding meets 0 and never x, whose infinities would make a NaN of it.
    x[k] = label == kNoLabel ? Sum{} : gather(label);
  }
#pragma unroll
  for (int k = 0; k < kSteps; ++k) add_product(sum, value[k], x[k]);
}

// The sum of one lane's piece. `gather` gives x at a label.
template <int kSteps, typename Labels, typename Gather>
__device__ __forceinline__ auto sum_piece(const Layout& layout, const Slice& slice, int lane, Labels labels,
                                          Gather gather) {
  const Scalar* values = layout.lane_values(slice, lane);
  const int steps = slice.steps;
  decltype(gather(0)) sum{};
  int step = 0;
#pragma unroll 1
  for (; step + kSteps <= steps; step += kSteps) add_batch<kSteps>(sum, values, labels, gather, step, kSteps);
  if (step < steps) add_batch<kSteps>(sum, values, labels, gather, step, steps - step);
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

template <bool kAllDiagonals>
__device__ __forceinline__ void multiply_slice(const Layout& layout, const Scalar* x, Scalar* y,
                                               Scalar* partials) {
  const long long number = thread_number() / kWarp;
  if (number >= layout.slice_count) return;
  const int lane = threadIdx.x % kWarp;
  const unsigned destination = layout.destination(number, lane);
  const Slice slice = load_slice(layout, number);
  const auto sum_with = [&](auto labels) {
    return sum_piece<kBatch>(layout, slice, lane, labels, [=](int label) { return x[label]; });
  };
  const Scalar sum = kAllDiagonals ? sum_with(diagonal_labels(layout, slice, number, lane))
                                   : with_labels(layout, slice, number, lane, sum_with);
  store(sum, destination, layout.rows, y, partials);
}

// Requires: no hot columns. Launch: a warp for each slice.
// A matrix that is all diagonals has its own build, which needs fewer registers.
template <bool kAllDiagonals>
__global__ void __launch_bounds__(kBlock, 1) multiply(Layout layout, const Scalar* __restrict__ x,
                                                      Scalar* __restrict__ y, Scalar* __restrict__ partials) {
  multiply_slice<kAllDiagonals>(layout, x, y, partials);
}

// As multiply<true>, for slices of one batch. Only more warps can hide their waits, so each gets fewer
// registers.
extern "C" __global__ void __launch_bounds__(kBlock, sizeof(Scalar) == 4 ? 12 : 10)
    multiply_few_diagonals(Layout layout, const Scalar* __restrict__ x, Scalar* __restrict__ y,
                           Scalar* __restrict__ partials) {
  multiply_slice<true>(layout, x, y, partials);
}

// Keeps the hot elements of x in shared memory, where a scattered read costs far less than in L2.
// Requires: every slice is kFar, with runs of 1.
// Launch: one block of 1024 threads for each multiprocessor, with room for hot_count scalars.
extern "C" __global__ void __launch_bounds__(1024, 1)
    multiply_hot(Layout layout, const Scalar* __restrict__ x, const Scalar* __restrict__ hot_x,
                 Scalar* __restrict__ y, Scalar* __restrict__ partials) {
  extern __shared__ __align__(16) Scalar hot[];
  __shared__ int turns_taken;
  const int hot_count = layout.hot_count, lane = threadIdx.x % kWarp;
  if (threadIdx.x == 0) turns_taken = 0;
#pragma unroll 8
  for (int k = threadIdx.x; k < hot_count; k += blockDim.x) hot[k] = hot_x[k];
  __syncthreads();
  const auto gather = [=](int label) { return label < hot_count ? hot[label] : x[label - hot_count]; };

  // Slices come longest first, and whichever warp is free takes the block's next one.
  for (;;) {
    const int turn = __shfl_sync(kAllLanes, lane == 0 ? atomicAdd(&turns_taken, 1) : 0, 0);
    const long long number = 1LL * turn * gridDim.x + blockIdx.x;
    if (number >= layout.slice_count) return;
    const unsigned destination = layout.destination(number, lane);
    const Slice slice = load_slice(layout, number);
    const ListedLabels<unsigned> labels = {layout.lane_words<unsigned>(slice, lane), slice.lowest_label};
    store(sum_piece<kBatch>(layout, slice, lane, labels, gather), destination, layout.rows, y, partials);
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
