! Products with a matrix in compressed sparse rows. The build compiles this file once for each
! SCALAR type and INDEX_KIND, and ends the exported names with SUFFIX.
!
! The matrix has m rows and n columns. Row i holds values(k) in column indices(k), for
! indptr(i) <= k < indptr(i+1). All count from 0, as in NumPy. Columns may be unsorted or repeated.
! An index is checked where it is used, so no input makes a routine read outside its arrays.
! info: 0 = done, 1 = bad indptr, 2 = bad column. After a failure the result means nothing.
module csr
  use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int32_t, c_int64_t, c_long_double
  implicit none (type, external)
  private
  public :: spmv, spmv_transposed, spmv_truth

  integer, parameter :: long = c_int64_t, wide = WIDE_KIND
  integer(c_int32_t), parameter :: bad_indptr = 1, bad_column = 2
  ! Entries that repay waking the threads, and that one thread takes at a time.
  integer(long), parameter :: grain = 32768

contains

  ! y = A x. Each row adds its terms in storage order, from 0, so threads cannot change a bit.
  subroutine spmv(m, n, entries, indptr, indices, values, x, y, info) bind(c, name="spmv_" // SUFFIX)
    integer(long), value, intent(in) :: m, n, entries
    integer(INDEX_KIND), intent(in) :: indptr(0:m), indices(0:entries - 1)
    type(SCALAR), intent(in) :: values(0:entries - 1), x(0:n - 1)
    type(SCALAR), intent(out) :: y(0:m - 1)
    integer(c_int32_t), intent(out) :: info
    integer(long) :: first, rows

    info = 0
    rows = rows_at_a_time(m, entries)
    !$omp parallel do schedule(dynamic) reduction(max: info) if (entries + m > 2 * grain)
    do first = 0, m - 1, rows
      call multiply_rows(min(rows, m - first), n, entries, indptr(first), indices, values, x, y(first), info)
    end do
  end subroutine spmv

  pure subroutine multiply_rows(m, n, entries, indptr, indices, values, x, y, info)
    integer(long), value, intent(in) :: m, n, entries
    integer(INDEX_KIND), intent(in) :: indptr(0:m), indices(0:entries - 1)
    type(SCALAR), intent(in) :: values(0:entries - 1), x(0:n - 1)
    type(SCALAR), intent(out) :: y(0:m - 1)
    integer(c_int32_t), intent(inout) :: info
    type(SCALAR) :: total
    integer(long) :: i, j, k

    do i = 0, m - 1
      if (.not. in_order(indptr(i), indptr(i + 1), entries)) then
        info = bad_indptr
        return
      end if
      total = 0
      !GCC$ unroll 4
      do k = indptr(i), indptr(i + 1) - 1
        j = indices(k)
        if (bge(j, n)) then
          info = bad_column
          return
        end if
        total = total + values(k) * x(j)
      end do
      y(i) = total
    end do
  end subroutine multiply_rows

  ! y = transpose(A) x. Each element adds its terms in storage order, from 0, on one thread.
  pure subroutine spmv_transposed(m, n, entries, indptr, indices, values, x, y, info) &
      bind(c, name="spmv_transposed_" // SUFFIX)
    integer(long), value, intent(in) :: m, n, entries
    integer(INDEX_KIND), intent(in) :: indptr(0:m), indices(0:entries - 1)
    type(SCALAR), intent(in) :: values(0:entries - 1), x(0:m - 1)
    type(SCALAR), intent(out) :: y(0:n - 1)
    integer(c_int32_t), intent(out) :: info
    integer(long) :: i, j, k

    info = 0
    y = 0
    do i = 0, m - 1
      if (.not. in_order(indptr(i), indptr(i + 1), entries)) then
        info = bad_indptr
        return
      end if
      do k = indptr(i), indptr(i + 1) - 1
        j = indices(k)
        if (bge(j, n)) then
          info = bad_column
          return
        end if
        y(j) = y(j) + values(k) * x(i)
      end do
    end do
  end subroutine spmv_transposed

  ! truth = A x and magnitude = |A| |x|, both in the next wider precision.
  subroutine spmv_truth(m, n, entries, indptr, indices, values, x, truth, magnitude, info) &
      bind(c, name="spmv_truth_" // SUFFIX)
    integer(long), value, intent(in) :: m, n, entries
    integer(INDEX_KIND), intent(in) :: indptr(0:m), indices(0:entries - 1)
    type(SCALAR), intent(in) :: values(0:entries - 1), x(0:n - 1)
    type(WIDE_SCALAR), intent(out) :: truth(0:m - 1)
    real(wide), intent(out) :: magnitude(0:m - 1)
    integer(c_int32_t), intent(out) :: info
    type(WIDE_SCALAR) :: term, total
    real(wide) :: size_total
    integer(long) :: i, j, k

    info = 0
    !$omp parallel do schedule(dynamic, rows_at_a_time(m, entries)) reduction(max: info) &
    !$omp private(term, total, size_total, j, k) if (entries + m > 2 * grain)
    do i = 0, m - 1
      if (.not. in_order(indptr(i), indptr(i + 1), entries)) then
        info = bad_indptr
        cycle
      end if
      total = 0
      size_total = 0
      do k = indptr(i), indptr(i + 1) - 1
        j = indices(k)
        if (bge(j, n)) then
          info = bad_column
          exit
        end if
        term = values(k)
        term = term * x(j)
        total = total + term
        size_total = size_total + abs(term)
      end do
      truth(i) = total
      magnitude(i) = size_total
    end do
  end subroutine spmv_truth

  pure logical function in_order(first, past_last, entries)
    integer(INDEX_KIND), intent(in) :: first, past_last
    integer(long), intent(in) :: entries

    in_order = 0 <= first .and. first <= past_last .and. past_last <= entries
  end function in_order

  pure integer(long) function rows_at_a_time(m, entries)
    integer(long), intent(in) :: m, entries

    rows_at_a_time = 1 + grain / (1 + entries / max(m, 1_long))
  end function rows_at_a_time

end module csr
