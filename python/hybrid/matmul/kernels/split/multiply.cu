// The second kernel of the split product: C = Ah Bh + Ah Bl + Al Bh on the tensor cores.
//
// A block stays resident and takes tiles of kTileRows by kWidth in turn. One producer thread streams their
// steps through a ring of stages in shared memory, and two consumer warp groups each multiply half the rows.
// The blocks of a cluster work on tiles one above the other, so each fetches only its share of B.
//
// Requires: operands from prepare.cu, with A padded to whole clusters. At least one term.
// Launch:   kThreads threads, sizeof(Ring) bytes of shared memory, and whole clusters that all fit at once.
// Ensures:  writes all of C. Each doubt is recorded in its patch.
#include "bulk_copy.cuh"
#include "format.cuh"
#include "wgmma.cuh"

constexpr int kTileRows = 128, kWidth = TILE_WIDTH, kStages = STAGES, kCluster = 2;
constexpr int kConsumerWarps = 8, kThreads = 32 * kConsumerWarps + 128;
// The tensor cores round toward zero, so their sums move to ordinary registers after this many steps.
constexpr int kStepsPerSum = 2;
// Tiles are taken in bands of this many clusters' rows, so that those under way share lines in the L2 cache.
constexpr int kBand = 8;

struct Stage {
  LineStep a[kTileRows], b[kWidth];
};

struct Ring {
  Stage stages[kStages];
  Barrier filled[kStages], emptied[kStages];
};

struct Cursor {
  int stage = 0, lap = 0;

  __device__ void advance() {
    if (++stage == kStages) stage = 0, lap ^= 1;
  }
};

// Calls work(top, left) for each tile of this block.
template <typename Work>
__device__ void for_each_tile(const SplitOperand& a, const SplitOperand& b, Work work) {
  const unsigned down = a.line_count / (kTileRows * kCluster), across = b.line_count / kWidth;
  for (unsigned turn = blockIdx.x / kCluster; turn < down * across; turn += gridDim.x / kCluster) {
    const unsigned band = turn / (kBand * across), within = turn % (kBand * across);
    const unsigned height = min(kBand, down - band * kBand);
    const unsigned row = (band * kBand + within % height) * kCluster + blockIdx.x % kCluster;
    work(row * kTileRows, within / height * kWidth);
  }
}

__device__ void produce(Ring& ring, const SplitOperand& a, const SplitOperand& b, int steps) {
  constexpr int kShare = kWidth / kCluster;
  const int share = blockIdx.x % kCluster * kShare;
  Cursor at;
  for_each_tile(a, b, [&](long long top, long long left) {
    const LineStep* rows = a.steps + top * steps;
    const LineStep* columns = b.steps + left * steps + share;
    for (int step = 0; step < steps; ++step, rows += kTileRows, columns += kWidth, at.advance()) {
      Stage& stage = ring.stages[at.stage];
      Barrier& filled = ring.filled[at.stage];
      ring.emptied[at.stage].wait(at.lap ^ 1);
      filled.arrive_expecting(sizeof stage);
      bulk_copy(stage.a, rows, sizeof stage.a, filled);
      bulk_copy_to_cluster(stage.b + share, columns, kShare * sizeof(LineStep), filled, kCluster);
    }
  });
}

using Sums = float[kWidth / 2];

__device__ void start_step(const Stage& stage, int group, Sums& partial, bool add) {
  constexpr int kNext = 2, kLow = 4;
  const Descriptor a = describe_panel(stage.a + 64 * group), b = describe_panel(stage.b);
  begin_batch();
  // The small products go first, while there is less in the sum to round them against.
  wgmma(partial, a + kLow, b, add);
  wgmma(partial, a + kLow + kNext, b + kNext, true);
  wgmma(partial, a, b + kLow, true);
  wgmma(partial, a + kNext, b + kLow + kNext, true);
  wgmma(partial, a, b, true);
  wgmma(partial, a + kNext, b + kNext, true);
  end_batch();
}

__device__ void multiply_tile(Ring& ring, Cursor& at, int steps, int group, Sums& sums) {
  const int lane = threadIdx.x % 32;
  const auto release = [&](int stage) {
    if (lane < kCluster) ring.emptied[stage].arrive_in_block(lane);
  };
  Sums partial;
  for (int step = 0; step < steps;) {
    const int end = min(step + kStepsPerSum, steps);
    ring.filled[at.stage].wait(at.lap);
    pin(partial);
    start_step(ring.stages[at.stage], group, partial, false);
#pragma unroll 1
    while (++step < end) {
      const int previous = at.stage;
      at.advance();
      ring.filled[at.stage].wait(at.lap);
      start_step(ring.stages[at.stage], group, partial, true);
      wait_for_batches<1>();
      release(previous);
    }
    wait_for_batches<0>();
    pin(partial);
    release(at.stage);
    at.advance();
#pragma unroll
    for (int r = 0; r < kWidth / 2; ++r) sums[r] += partial[r];
  }
}

__device__ Line load_line(const Line* line) {
  const float4 words = __ldg(reinterpret_cast<const float4*>(line));
  return {words.x, words.y, words.z};
}

// A thread holds elements of two rows, `row` and the eighth below it, in two columns of every eight from
// `column`. This undoes their scaling and applies the range guard.
__device__ void finish(Sums& sums, long long row, long long column, const Product& product) {
  const Line *const a_lines = product.a_split.lines, *const b_lines = product.b_split.lines;
  const float largest_scale = safe_scale(product.a.columns);
  // A strip of this many columns lies within one patch.
  constexpr int kStrip = 64;
  const Line rows[2] = {load_line(a_lines + row), load_line(a_lines + row + 8)};
  unsigned counts[kWidth / kStrip] = {};
  bool in_range[kWidth / kStrip];
#pragma unroll
  for (bool& all : in_range) all = true;
#pragma unroll
  for (int r = 0; r < kWidth / 2; ++r) {
    const int across = r / 4 * 8 + r % 2;
    const Line &own_row = rows[r / 2 % 2], own_column = load_line(b_lines + column + across);
    const float scale = own_row.scale * own_column.scale;
    const bool is_sure = (scale > 0) & is_accurate(sums[r], own_row, own_column);
    in_range[across / kStrip] &= scale < largest_scale;
    counts[across / kStrip] += !is_sure;
    sums[r] = is_sure ? sums[r] * scale : __int_as_float(0x7fffffff);
  }
#pragma unroll
  for (int strip = 0; strip < kWidth / kStrip; ++strip) {
    const long long first = column + strip * kStrip;
    if (!product.c.has(row, first)) continue;
    unsigned* const count = product.doubts_around(row, first);
    if (counts[strip]) atomicAdd(count, counts[strip]);
    if (!in_range[strip]) atomicOr(count, kOutOfRange);
  }
}

__device__ void store(const Sums& sums, long long row, long long column, const Matrix<float>& c) {
  float* const starts[2] = {&c(row, column), &c(row + 8, column)};
  if (c.has_vectors_of(2) && c.has(row + 8, column + kWidth - 7)) {
#pragma unroll
    for (int r = 0; r < kWidth / 2; r += 2) {
      *reinterpret_cast<float2*>(starts[r / 2 % 2] + r / 4 * 8) = {sums[r], sums[r + 1]};
    }
    return;
  }
  const int rows_left = min(c.rows - row, 9LL), columns_left = min(c.columns - column, 1LL * kWidth);
#pragma unroll
  for (int r = 0; r < kWidth / 2; ++r) {
    const int i = r / 2 % 2, across = r / 4 * 8 + r % 2;
    if (8 * i < rows_left && across < columns_left) starts[i][across * c.column_step] = sums[r];
  }
}

extern "C" __global__ void __cluster_dims__(kCluster, 1, 1) __launch_bounds__(kThreads, 1)
    split_multiply(const __grid_constant__ Product product) {
  extern __shared__ __align__(1024) unsigned char shared[];
  Ring& ring = *reinterpret_cast<Ring*>(shared);
  const SplitOperand &a = product.a_split, &b = product.b_split;
  const int steps = product.steps();
  // The shuffle tells the compiler that a whole warp agrees.
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  if (threadIdx.x < kStages) {
    ring.filled[threadIdx.x].initialise(1);
    ring.emptied[threadIdx.x].initialise(kConsumerWarps * kCluster);
  }
  synchronise_cluster();

  // In both branches, no block may leave while another can still arrive at its barriers.
  if (warp >= kConsumerWarps) {
    shrink_registers_to<40>();
    if (warp == kConsumerWarps && lane == 0) produce(ring, a, b, steps);
    __syncwarp();
    synchronise_cluster();
  } else {
    grow_registers_to<232>();
    Cursor at;
    for_each_tile(a, b, [&](long long top, long long left) {
      Sums sums = {};
      multiply_tile(ring, at, steps, warp / 4, sums);
      const long long row = top + 16 * warp + lane / 4, column = left + 2 * (lane % 4);
      finish(sums, row, column, product);
      store(sums, row, column, product.c);
    });
    synchronise_cluster();
  }
}
