#include "common.cuh"

// Sets *faulty if indptr decreases or an index is not a column. It follows no index, so any input is safe.
// Launch: any 1-D grid.
extern "C" __global__ void check_csr(long long rows, long long columns, long long entries,
                                     const Index* __restrict__ indptr, const Index* __restrict__ indices,
                                     int* faulty) {
  bool fault = false;
  for (long long row = thread_number(); row < rows; row += thread_count())
    fault |= indptr[row] > indptr[row + 1];
  for (long long k = thread_number(); k < entries; k += thread_count()) {
    fault |= indices[k] < 0 || indices[k] >= columns;
  }
  if (fault) atomicOr(faulty, 1);
}
