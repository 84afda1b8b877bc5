! A copy on several threads. One core cannot fill or drain pinned memory as fast as a GPU's bus does.
module threaded_copy
  use, intrinsic :: iso_c_binding, only: c_int8_t, c_int64_t
  use omp_lib, only: omp_get_max_threads
  implicit none (type, external)
  private
  public :: copy_bytes

  integer(c_int64_t), parameter :: piece = 32768
  integer, parameter :: most_threads = 8

contains

  ! Requires: the arrays do not overlap.
  subroutine copy_bytes(n, source, destination) bind(c)
    integer(c_int64_t), value, intent(in) :: n
    integer(c_int8_t), intent(in) :: source(n)
    integer(c_int8_t), intent(out) :: destination(n)
    integer(c_int64_t) :: first, last

    !$omp parallel do schedule(static) private(last) if (n > 2 * piece) &
    !$omp num_threads(min(most_threads, omp_get_max_threads()))
    do first = 1, n, piece
      last = min(first + piece - 1, n)
      destination(first:last) = source(first:last)
    end do
  end subroutine copy_bytes

end module threaded_copy
