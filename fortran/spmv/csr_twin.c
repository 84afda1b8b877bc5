// A second opinion on spmv in csr.F90: the same contract, and no code in common with the Fortran.
// The build defines NAME, INDEX and SCALAR.
#include <stdint.h>

enum { DONE, BAD_INDPTR, BAD_COLUMN };

void NAME(int64_t rows, int64_t columns, int64_t entries, const INDEX* row_starts, const INDEX* column_of,
          const SCALAR* value_of, const SCALAR* vector, SCALAR* result, int32_t* info) {
  int64_t walked = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t row_end = row_starts[row + 1];
    if (row_end < walked || row_end > entries) {
      *info = BAD_INDPTR;
      return;
    }
    SCALAR sum = 0;
    while (walked < row_end) {
      const int64_t column = column_of[walked];
      if (column < 0 || column >= columns) {
        *info = BAD_COLUMN;
        return;
      }
      sum += value_of[walked++] * vector[column];
    }
    result[row] = sum;
  }
  *info = DONE;
}
