! The sum of two arrays. The build compiles this file once for each SCALAR type, and ends the exported
! names with SUFFIX. Each element is one rounded addition, so threads and tiles cannot change a bit.
module matrix_sum
  use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int64_t
  implicit none (type, external)
  private
  public :: add, add_transposed

  integer, parameter :: long = c_int64_t
  ! Elements that repay waking the threads, and the edge of a tile that stays in the cache.
  integer(long), parameter :: grain = 131072, edge = 64

contains

  ! c = a + b, for arrays of any rank that are stored in the same order.
  subroutine add(n, a, b, c) bind(c, name="add_" // SUFFIX)
    integer(long), value, intent(in) :: n
    type(SCALAR), intent(in) :: a(n), b(n)
    type(SCALAR), intent(out) :: c(n)
    integer(long) :: i

    !$omp parallel do if (n > grain)
    do i = 1, n
      c(i) = a(i) + b(i)
    end do
  end subroutine add

  ! C = A + transpose(B), which is the sum when B is stored in the other order.
  subroutine add_transposed(m, n, a, b, c) bind(c, name="add_transposed_" // SUFFIX)
    integer(long), value, intent(in) :: m, n
    type(SCALAR), intent(in) :: a(m, n), b(n, m)
    type(SCALAR), intent(out) :: c(m, n)
    integer(long) :: top, left, i, j

    !$omp parallel do collapse(2) private(i, j) if (m * n > grain)
    do left = 1, n, edge
      do top = 1, m, edge
        do j = left, min(left + edge - 1, n)
          do i = top, min(top + edge - 1, m)
            c(i, j) = a(i, j) + b(j, i)
          end do
        end do
      end do
    end do
  end subroutine add_transposed

end module matrix_sum
