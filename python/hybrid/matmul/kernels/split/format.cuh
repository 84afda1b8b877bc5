// What the three kernels of the split product pass to each other. A "line" is a row of A or a column of B.
//
// Each line is scaled by a power of two so that its largest value lies in [2^14, 2^15), and each value
// becomes a high and a low FP16 part. Then A B = Ah Bh + Ah Bl + Al Bh, to FP32's accuracy.
//
// The range guard. A scaled value under 1/4 is "tiny": FP16 keeps it only to within 2^-25, so it can cost an
// element of C up to 2^-10. That is harmless where the element's |A||B| is 2^24 times more, and two
// lower bounds on |A||B| come free. One is the element itself. The other counts "large" values, of 2^8 or
// more: where a row and a column have more than k of them together, the excess must meet in products.
// The second clears all of an ordinary matrix, whose sums come near zero here and there by chance.
//
// A line with only a few nonzero values is always in doubt: so short a sum is more accurate in plain FP32.
#pragma once

#include "matrix.cuh"

constexpr float kTiny = 0x1p-2f, kLarge = 0x1p8f, kFewValues = 128;

struct alignas(16) Line {
  // Undoes the scaling. It is infinite for a line that holds an infinity or a NaN.
  float scale;
  // This line's share of the least |A||B| that makes tiny values harmless, and of a lower bound on |A||B|.
  float needed, assured;
};

__device__ inline Line summarise(float scale, float nonzero_count, float tiny_count, float large_count,
                                 float terms) {
  const bool is_sparse = 1 < nonzero_count && nonzero_count < fminf(kFewValues, terms / 4);
  return {scale, is_sparse ? 0x1p120f : 0x1p14f * tiny_count, kLarge * kLarge * (large_count - terms / 2)};
}

// The sums of a line of zeros, such as padding, are exact.
__device__ inline Line zero_line() { return {1, 0, 0x1p126f}; }

__device__ inline bool is_accurate(float scaled_sum, const Line& row, const Line& column) {
  return fmaxf(fabsf(scaled_sum), row.assured + column.assured) >= row.needed + column.needed;
}

// While the product of two lines' scales is under this, no partial sum of the gold's can overflow.
__device__ inline float safe_scale(float terms) { return 0x1p97f / terms; }

// A step is 32 terms. For one line it is 32 high parts and then 32 low parts, as eight pieces of 16 bytes,
// with piece p of line l stored at p ^ (l % 8): the tensor cores' 128-byte swizzle.
constexpr int kStepTerms = 32;
struct alignas(16) LineStep {
  uint4 pieces[8];
};

// One operand, padded with zeros to whole tiles and steps. Its order is tile, step, line within the tile,
// so what a tile needs for a step is one run of memory.
struct SplitOperand {
  LineStep* steps;
  Line* lines;
  // How many lines there are in all, in a tile, and in a block of prepare.cu.
  long long line_count, tile_lines, block_lines;
};

// C is divided into patches. Each has a count of its doubtful elements, which the product leaves as NaN.
// kOutOfRange is set in the count where the gold could meet an infinity or a NaN.
constexpr int kPatchEdge = 128;
constexpr unsigned kOutOfRange = 1u << 31;

__device__ inline long long patches_along(long long extent) { return (extent + kPatchEdge - 1) / kPatchEdge; }

// The argument of each kernel.
struct Product {
  Matrix<float> a, b, c;
  SplitOperand a_split, b_split;
  unsigned* doubts;

  __device__ int steps() const { return (a.columns + kStepTerms - 1) / kStepTerms; }
  __device__ unsigned* doubts_around(long long row, long long column) const {
    return doubts + row / kPatchEdge * patches_along(c.columns) + column / kPatchEdge;
  }
};
