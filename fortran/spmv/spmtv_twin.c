// A second opinion on spmtv: the same contract, and no code in common with the Fortran.
// One serial walk over the slots, where the Fortran loops over rows on threads.
#include <stdint.h>

enum { DONE, BAD_FIRST_SLOT, BAD_COLUMN };

void spmtv_twin(int64_t columns, int64_t rows, int64_t slots, const int32_t* first_slot,
                const int32_t* column_of, const float* value_of, const float* vector, float* result,
                int32_t* info) {
  *info = BAD_FIRST_SLOT;
  if (first_slot[0] != 1) return;

  int64_t walked = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t row_end = (int64_t)first_slot[row + 1] - 1;
    if (row_end < walked || row_end > slots) return;

    float sum = 0.0f;
    for (; walked < row_end; ++walked) {
      const int32_t column = column_of[walked];
      if (column < 0 || column > columns) {
        *info = BAD_COLUMN;
        return;
      }
      if (column > 0) sum += value_of[walked] * vector[column - 1];
    }
    result[row] = sum;
  }
  *info = DONE;
}
