// The first kernel of the split product: scales and splits A and B into the form of format.cuh, and clears
// the patches' counts. It absorbs any strides and ragged edges.
// Requires: block_lines is 8, 16 or 32.
// Launch:   a multiple of 128 threads, and one block for every block_lines lines of A and then of B.
#include "format.cuh"

constexpr int kMostBlockLines = 32;

struct Terms {
  float values[8];
};

// Reads one line, which may be padding, eight terms at a time. Past its end come zeros.
class LineReader {
 public:
  __device__ LineReader(const Matrix<float>& lines, long long line)
      : start_(&lines(line, 0)),
        step_(lines.column_step),
        length_(line < lines.rows ? lines.columns : 0),
        has_vectors_(lines.has_vectors_of(4)) {}

  __device__ Terms read(int first) const {
    const float* term = start_ + first * step_;
    if (has_vectors_ && first + 8 <= length_) {
      const float4 x = __ldg(reinterpret_cast<const float4*>(term));
      const float4 y = __ldg(reinterpret_cast<const float4*>(term + 4));
      return {x.x, x.y, x.z, x.w, y.x, y.y, y.z, y.w};
    }
    Terms terms;
#pragma unroll
    for (int n = 0; n < 8; ++n, term += step_) terms.values[n] = n < length_ - first ? __ldg(term) : 0;
    return terms;
  }

 private:
  const float* start_;
  long long step_;
  int length_;
  bool has_vectors_;
};

// Rounds x and y to a pair of FP16 values, and leaves in them what the rounding lost.
__device__ unsigned take_halves(float& x, float& y) {
  unsigned pair;
  float x_taken, y_taken;
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(x), "f"(y));
  asm("{ .reg .f16 x, y; mov.b32 {x, y}, %2; cvt.f32.f16 %0, x; cvt.f32.f16 %1, y; }"
      : "=f"(x_taken), "=f"(y_taken)
      : "r"(pair));
  x -= x_taken;
  y -= y_taken;
  return pair;
}

__device__ uint4 take_piece(Terms& terms) {
  float* const v = terms.values;
  return {take_halves(v[0], v[1]), take_halves(v[2], v[3]), take_halves(v[4], v[5]), take_halves(v[6], v[7])};
}

// A low part that does not fit lies exactly between two FP16 values. A takes the one that makes the whole
// value larger, and B the other. Then the two errors never add up, and a lone product stays within 8 u.
constexpr float kOutwards = 0x1p-20f, kInwards = -kOutwards;
__device__ float break_tie(float low, float whole, float direction) {
  return fmaf(fabsf(low), whole < 0 ? -direction : direction, low);
}

__device__ void split_lines(Matrix<float> lines, SplitOperand split, long long first_line, int steps,
                            float ties) {
  __shared__ unsigned largest_bits[kMostBlockLines], tiny_counts[kMostBlockLines],
      large_counts[kMostBlockLines], nonzero_counts[kMostBlockLines];
  // Four neighbouring threads take one step of a line, eight terms each.
  const unsigned block_lines = split.block_lines, quad = threadIdx.x / 4;
  const int piece = threadIdx.x % 4, own = quad % block_lines;
  const int first_step = quad / block_lines, steps_at_once = blockDim.x / 4 / block_lines;
  const unsigned line = first_line + own, tile_lines = split.tile_lines;
  const LineReader reader(lines, line);
  const auto load = [&](int step) { return reader.read(step * kStepTerms + 8 * piece); };
  const bool leads_line = piece == 0 && first_step == 0;
  if (leads_line) largest_bits[own] = tiny_counts[own] = large_counts[own] = nonzero_counts[own] = 0;
  __syncthreads();

  // Without their signs, numbers have the order of their bits, in which an infinity or a NaN is largest.
  unsigned largest = 0;
#pragma unroll 1
  for (int step = first_step; step < steps; step += 2 * steps_at_once) {
    const Terms near = load(step), far = load(step + steps_at_once);
#pragma unroll
    for (int n = 0; n < 8; ++n) {
      largest = max(largest, max(__float_as_uint(near.values[n]) << 1, __float_as_uint(far.values[n]) << 1));
    }
  }
  atomicMax(&largest_bits[own], largest);
  __syncthreads();

  // The biased exponent of the scale, which must be a normal number.
  largest = largest_bits[own];
  const int exponent = max(int(largest >> 24) - 14, 1);
  const float inverse_scale = __int_as_float((254 - exponent) << 23);

  // This pass runs backwards, to meet what the first one left in the cache.
  LineStep* const first = split.steps + 1LL * (line - line % tile_lines) * steps + line % tile_lines;
  unsigned nonzero = 0, tiny = 0, large = 0;
  int step = steps - 1 - first_step;
  Terms next = load(max(step, 0));
#pragma unroll 1
  for (; step >= 0; step -= steps_at_once) {
    const Terms terms = next;
    if (step >= steps_at_once) next = load(step - steps_at_once);
    Terms rest;
#pragma unroll
    for (int n = 0; n < 8; ++n) {
      rest.values[n] = terms.values[n] * inverse_scale;
      nonzero += terms.values[n] != 0;
      tiny += terms.values[n] != 0 && fabsf(rest.values[n]) < kTiny;
      large += fabsf(rest.values[n]) >= kLarge;
    }
    uint4* const pieces = first[1LL * step * tile_lines].pieces;
    pieces[piece ^ (own % 8)] = take_piece(rest);
#pragma unroll
    for (int n = 0; n < 8; ++n) rest.values[n] = break_tie(rest.values[n], terms.values[n], ties);
    pieces[(4 + piece) ^ (own % 8)] = take_piece(rest);
  }
  if (tiny) atomicAdd(&tiny_counts[own], tiny);
  atomicAdd(&large_counts[own], large);
  atomicAdd(&nonzero_counts[own], nonzero);
  __syncthreads();

  if (leads_line) {
    const float scale = __int_as_float((largest >> 24 == 255 ? 255 : exponent) << 23);
    split.lines[line] =
        largest ? summarise(scale, nonzero_counts[own], tiny_counts[own], large_counts[own], lines.columns)
                : zero_line();
  }
}

extern "C" __global__ void __launch_bounds__(1024) split_prepare(const __grid_constant__ Product product) {
  const long long patches = patches_along(product.c.rows) * patches_along(product.c.columns);
  for (long long n = 1LL * blockIdx.x * blockDim.x + threadIdx.x; n < patches;
       n += 1LL * gridDim.x * blockDim.x) {
    product.doubts[n] = 0;
  }

  const unsigned a_blocks = unsigned(product.a_split.line_count) / unsigned(product.a_split.block_lines);
  const bool of_a = blockIdx.x < a_blocks;
  const SplitOperand& split = of_a ? product.a_split : product.b_split;
  const long long first_line = (of_a ? blockIdx.x : blockIdx.x - a_blocks) * split.block_lines;
  split_lines(of_a ? product.a : product.b.transposed(), split, first_line, product.steps(),
              of_a ? kOutwards : kInwards);
}
