! Each port takes the declarations of its gold, which end at the blank line.
module model
  implicit none
  type grid
    real(8) :: dt
    real(8), allocatable :: u(:), f(:)
  end type
  real(8) :: gain = 1, bias = 0
  !$acc declare create(gain, bias)
  !$omp declare target(gain, bias)
contains
  pure real(8) function amplified(x)
    !$acc routine seq
    !$omp declare target
    real(8), intent(in) :: x
    amplified = gain * x + bias
  end function

  pure subroutine powers(x, work)
    !$acc routine seq
    !$omp declare target
    real(8), intent(in) :: x
    real(8), intent(out) :: work(2)
    work(1) = x
    work(2) = x**2
  end subroutine

  ! The golds
  subroutine smooth(nx, ny, u, v)
    integer, intent(in) :: nx, ny
    real(8), intent(in) :: u(nx, ny)
    real(8), intent(inout) :: v(nx, ny)
    integer :: i, j

    do j = 2, ny - 1
      do i = 2, nx - 1
        v(i, j) = u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1)
      end do
    end do
  end subroutine

  subroutine row_sums(m, n, a, y)
    integer, intent(in) :: m, n
    real(8), intent(in) :: a(m, n)
    real(8), intent(out) :: y(n)
    real(8) :: s, column(90)
    integer :: i, j

    y = sum(a**2, 1)
  end subroutine

  subroutine total(x, s)
    real(8), intent(in) :: x(:)
    real(8), intent(out) :: s
    real(8) :: part
    integer :: i

    s = sum(x)
  end subroutine

  subroutine blend(n, x, y)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    real(8), intent(out) :: y(n)
    real(8) :: t, work(2)
    integer :: i, part

    y = max(x + x**2, 0d0)
  end subroutine

  subroutine differences(n, x, y)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    real(8), intent(out) :: y(n)
    real(8) :: last, squares(0:n)
    integer :: i

    squares = [0d0, x**2]
    y = squares(1:) - squares(:n - 1)
  end subroutine

  subroutine deposit(n, cell, x, bins)
    integer, intent(in) :: n, cell(n)
    real(8), intent(in) :: x(n)
    real(8), intent(inout) :: bins(50)
    integer :: i

    do i = 1, n
      bins(cell(i)) = bins(cell(i)) + x(i)
    end do
  end subroutine

  subroutine amplify(n, a, x)
    integer, intent(in) :: n
    real(8), intent(in) :: a
    real(8), intent(inout) :: x(n)
    integer :: i

    gain = 2 * a
    x = gain * x + bias
  end subroutine

  subroutine advance(g)
    type(grid), intent(inout) :: g
    integer :: i, n

    g%u = g%u + g%dt * g%f
  end subroutine
end module
