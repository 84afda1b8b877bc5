! The sparse product of the original SpMV timer.
module slot_product
  use, intrinsic :: iso_c_binding, only: c_float, c_int32_t, c_int64_t
  implicit none (type, external)
  private
  public :: spmtv

  integer(c_int32_t), parameter :: bad_first_slot = 1, bad_column = 2

contains

  ! b(i) = sum of v(k) * a(r(k)) for x(i) <= k < x(i+1), for a matrix of n rows and m columns.
  ! r(k) = 0 marks an unused slot, whatever v(k) holds.
  ! Ensures: each row adds its terms in slot order, from 0, so threads cannot change a bit.
  ! info:    0 = done, 1 = bad x, 2 = bad r. After a failure b means nothing.
  subroutine spmtv(m, n, s, x, r, v, a, b, info) bind(c)
    integer(c_int64_t), value, intent(in) :: m, n, s
    integer(c_int32_t), intent(in) :: x(n + 1), r(s)
    real(c_float), intent(in) :: v(s), a(m)
    real(c_float), intent(out) :: b(n)
    integer(c_int32_t), intent(out) :: info
    real(c_float) :: total
    integer(c_int64_t) :: i, j, k

    info = 0
    !$omp parallel do schedule(dynamic, 512) private(total, j, k) reduction(max: info) if (s + n > 65536)
    do i = 1, n
      if (x(i) < 1 .or. x(i) > x(i + 1) .or. x(i + 1) > s + 1) then
        info = bad_first_slot
        cycle
      end if
      total = 0
      !GCC$ unroll 4
      do k = x(i), x(i + 1) - 1
        j = r(k)
        ! One unsigned comparison tests 1 <= j <= m.
        if (blt(j - 1, m)) then
          total = total + v(k) * a(j)
        else if (j /= 0) then
          info = bad_column
        end if
      end do
      b(i) = total
    end do
  end subroutine spmtv

end module slot_product
