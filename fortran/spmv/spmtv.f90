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
    integer(c_int64_t) :: i

    info = 0
    !$omp parallel do schedule(dynamic, 512) reduction(max: info) if (s + n > 65536)
    do i = 1, n
      if (x(i) < 1 .or. x(i) > x(i + 1) .or. x(i + 1) > s + 1) then
        info = bad_first_slot
      else
        call sum_row(m, int(x(i + 1) - x(i), c_int64_t), r(x(i):), v(x(i):), a, b(i), info)
      end if
    end do
  end subroutine spmtv

  pure subroutine sum_row(m, s, r, v, a, b, info)
    integer(c_int64_t), value, intent(in) :: m, s
    integer(c_int32_t), intent(in) :: r(s)
    real(c_float), intent(in) :: v(s), a(m)
    real(c_float), intent(out) :: b
    integer(c_int32_t), intent(inout) :: info
    real(c_float) :: total
    integer(c_int64_t) :: j, k

    total = 0
    !GCC$ unroll 4
    do k = 1, s
      j = r(k)
      if (j == 0) cycle
      ! As an unsigned number, a negative column is too large.
      if (bgt(j, m)) then
        info = bad_column
        exit
      end if
      total = total + v(k) * a(j)
    end do
    b = total
  end subroutine sum_row

end module slot_product
