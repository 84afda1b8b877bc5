// A view of a matrix with any strides, as hybrid.device.dense_launch describes it. Steps count elements.
#pragma once

template <typename T>
struct Matrix {
  T* data;
  long long rows, columns, row_step, column_step;

  __device__ T& operator()(long long i, long long j) const { return data[i * row_step + j * column_step]; }
  __device__ bool has(long long i, long long j) const { return i < rows && j < columns; }
  __device__ T at_or_zero(long long i, long long j) const { return has(i, j) ? (*this)(i, j) : T(0); }
  __device__ Matrix transposed() const { return {data, columns, rows, column_step, row_step}; }

  // Whether neighbours in a row lie closer together than neighbours in a column.
  __device__ bool runs_along_rows() const {
    return (column_step < 0 ? -column_step : column_step) <= (row_step < 0 ? -row_step : row_step);
  }

  // Whether every row can be read or written in aligned vectors of `width` elements.
  __device__ bool has_vectors_of(int width) const {
    const auto address = reinterpret_cast<unsigned long long>(data);
    return column_step == 1 && row_step % width == 0 && address % (width * sizeof(T)) == 0;
  }
};

// The argument of a kernel that computes C from A and B. One struct is quicker to pass than three.
template <typename T>
struct Operands {
  Matrix<T> a, b, c;
};
