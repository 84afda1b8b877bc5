// From the sliced layout back to CSR order, so that an operator need not keep a second copy of its matrix.
// Launch: a warp for each slice.
#include "sliced_pieces.cuh"

// Calls visit(k, the value's address, its label) for the k-th entry of this thread's piece.
template <typename Visit>
__device__ void for_each_entry(const Layout& layout, long long number, int lane, Visit visit) {
  const Slice slice = layout.slices[number];
  Scalar* values = layout.lane_values(slice, lane);
  with_labels(layout, slice, number, lane, [&](auto labels) {
    for (int step = 0, k = 0; step < slice.steps; ++step) {
      const int label = labels.decode(labels.fetch(step), step);
      if (label != kNoLabel) visit(k++, values + step * kWarp, label);
    }
  });
}

// Requires: lengths holds zeros.
extern "C" __global__ void measure_rows(Layout layout, unsigned long long* lengths) {
  const long long number = thread_number() / kWarp;
  if (number >= layout.slice_count) return;
  const int lane = threadIdx.x % kWarp;
  unsigned long long length = 0;
  for_each_entry(layout, number, lane, [&](int, Scalar*, int) { ++length; });
  if (length) atomicAdd(lengths + share_of(layout, layout.destination(number, lane)).row, length);
}

extern "C" __global__ void read_entries(Layout layout, const Index* indptr, long long limit, Index* indices,
                                        Scalar* values) {
  const long long number = thread_number() / kWarp;
  if (number >= layout.slice_count) return;
  const int lane = threadIdx.x % kWarp;
  const Piece piece = piece_of(layout, indptr, limit, number, lane);
  for_each_entry(layout, number, lane, [&](int k, Scalar* value, int label) {
    indices[piece.entry(k)] = layout.column(label);
    values[piece.entry(k)] = *value;
  });
}

extern "C" __global__ void replace_values(Layout layout, const Index* indptr, long long limit,
                                          const Scalar* values) {
  const long long number = thread_number() / kWarp;
  if (number >= layout.slice_count) return;
  const int lane = threadIdx.x % kWarp;
  const Piece piece = piece_of(layout, indptr, limit, number, lane);
  for_each_entry(layout, number, lane, [&](int k, Scalar* value, int) { *value = values[piece.entry(k)]; });
}
