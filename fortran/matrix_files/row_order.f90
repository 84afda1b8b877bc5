! The three steps from entries in any order to compressed rows. Threads may run a step on separate parts.
! Rows and slots count from 0, and the caller has checked them. A value is `width` reals: 1 or 2.
module row_order
  use, intrinsic :: iso_c_binding, only: c_double, c_int32_t, c_int64_t
  implicit none (type, external)
  private
  public :: count_rows, place_entries, sort_short_rows

  integer, parameter :: long = c_int64_t
  ! Insertion is a fast way to sort a row up to this length.
  integer, parameter :: short_row = 64

contains

  ! Adds the entries of each row to its count.
  pure subroutine count_rows(m, listed, rows, counts) bind(c)
    integer(long), value, intent(in) :: m, listed
    integer(c_int32_t), intent(in) :: rows(listed)
    integer(c_int32_t), intent(inout) :: counts(0:m - 1)
    integer(long) :: k

    do k = 1, listed
      counts(rows(k)) = counts(rows(k)) + 1
    end do
  end subroutine count_rows

  ! Copies each entry to the next slot of its row.
  pure subroutine place_entries(m, listed, rows, columns, values, next, slots, width, indices, reals) bind(c)
    integer(long), value, intent(in) :: m, listed, slots, width
    integer(c_int32_t), intent(in) :: rows(listed), columns(listed)
    real(c_double), intent(in) :: values(width, listed)
    integer(c_int32_t), intent(inout) :: next(0:m - 1), indices(0:slots - 1)
    real(c_double), intent(inout) :: reals(width, 0:slots - 1)
    integer(long) :: k, slot

    do k = 1, listed
      slot = next(rows(k))
      next(rows(k)) = next(rows(k)) + 1
      indices(slot) = columns(k)
      reals(1, slot) = values(1, k)
      reals(width, slot) = values(width, k)
    end do
  end subroutine place_entries

  ! Sorts each short row by column. Duplicates keep their order.
  pure subroutine sort_short_rows(m, indptr, slots, width, indices, reals) bind(c)
    integer(long), value, intent(in) :: m, slots, width
    integer(c_int32_t), intent(in) :: indptr(0:m)
    integer(c_int32_t), intent(inout) :: indices(0:slots - 1)
    real(c_double), intent(inout) :: reals(width, 0:slots - 1)
    integer(long) :: i, j, k
    integer(c_int32_t) :: column
    real(c_double) :: first_real, last_real

    do i = 0, m - 1
      if (indptr(i + 1) - indptr(i) > short_row) cycle
      do k = indptr(i) + 1_long, indptr(i + 1) - 1
        column = indices(k)
        first_real = reals(1, k)
        last_real = reals(width, k)
        do j = k, indptr(i) + 1, -1
          if (indices(j - 1) <= column) exit
          indices(j) = indices(j - 1)
          reals(1, j) = reals(1, j - 1)
          reals(width, j) = reals(width, j - 1)
        end do
        indices(j) = column
        reals(1, j) = first_real
        reals(width, j) = last_real
      end do
    end do
  end subroutine sort_short_rows

end module row_order
