! The definition of the dense product. The build compiles this file once for each SCALAR type, and
! ends the exported name with SUFFIX. packed.F90 gives the same bits, faster.
module plain
  use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int64_t
  implicit none (type, external)
  private
  public :: multiply

  integer, parameter :: long = c_int64_t

contains

  ! C = A B. Each element adds its terms in order of p, from 0, rounding every product and every sum.
  pure subroutine multiply(m, k, n, a, b, c) bind(c, name="plain_" // SUFFIX)
    integer(long), value, intent(in) :: m, k, n
    type(SCALAR), intent(in) :: a(m, k), b(k, n)
    type(SCALAR), intent(out) :: c(m, n)
    integer(long) :: i, j

    do concurrent (j = 1:n, i = 1:m)
      block
        type(SCALAR) :: total
        integer(long) :: p

        total = 0
        do p = 1, k
          total = total + a(i, p) * b(p, j)
        end do
        c(i, j) = total
      end block
    end do
  end subroutine multiply

end module plain
