! The product of plain.F90 with the same bits: packed, vectorised and threaded. (Where the result is
! a NaN, its sign and payload are the processor's choice.)
!
! One thread computes a block of C from start to end, a register tile at a time, and vector lanes hold
! different elements. So every element still adds its own terms in order.
!
! The build compiles this file once for each type and instruction set, and ends the exported name with
! SUFFIX. A number is PARTS reals of REAL_KIND. Complex numbers are packed as a plane of real parts and
! a plane of imaginary parts: given interleaved parts, gfortran fuses multiply and add whatever its flags.
module packed
  use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int32_t, c_int64_t, c_intptr_t, c_loc
  use omp_lib, only: omp_get_max_threads
  implicit none (type, external)
  private
  public :: multiply

  integer, parameter :: long = c_int64_t, wp = REAL_KIND
  integer(long), parameter :: real_bytes = storage_size(0.0_wp) / 8, cache_line = 64
  ! A tile is two vectors by TILE_COLUMNS, which fills most of the registers.
  integer(long), parameter :: tile_rows = 2 * VECTOR_BYTES / (PARTS * real_bytes), tile_columns = TILE_COLUMNS
  ! A panel holds 1 KB of each row, so that a block's panels of A stay in the second-level cache.
  integer(long), parameter :: panel_terms = 1024 / (PARTS * real_bytes), most_rows = 256, most_columns = 768
  ! Terms that repay waking the threads.
  real(c_double), parameter :: grain = 2.0e6_c_double

contains

  ! C = A B, where A is m by k and B is k by n.
  ! Requires: counting from 0, A(i, p) is number i * a_steps(1) + p * a_steps(2) of a, and likewise B.
  !           Each is in C or Fortran order, and c overlaps neither.
  ! info:     0 = done, 1 = no memory for the panels.
  subroutine multiply(m, k, n, a, a_steps, b, b_steps, c, info) bind(c, name="packed_" // SUFFIX)
    integer(long), value, intent(in) :: m, k, n
    integer(long), intent(in) :: a_steps(2), b_steps(2)
    real(wp), intent(in) :: a(PARTS, 0:m * k - 1), b(PARTS, 0:k * n - 1)
    real(wp), intent(out) :: c(PARTS, 0:m - 1, 0:n - 1)
    integer(c_int32_t), intent(out) :: info
    real(wp), allocatable, target :: work(:)
    integer(long) :: threads, rows, columns, terms, i, j, at_a, at_b, at_c
    integer :: status

    info = 0
    if (m == 0 .or. n == 0) return
    threads = merge(omp_get_max_threads(), 1, real(m, c_double) * k * n > grain)
    call choose_block(m, n, threads, rows, columns)
    terms = min(k, panel_terms)

    !$omp parallel if (threads > 1) private(work, status, at_a, at_b, at_c) reduction(max: info)
    allocate (work(PARTS * (rows * terms + columns * terms + rows * columns) + cache_line), stat=status)
    if (status /= 0) info = 1
    !$omp do collapse(2) schedule(dynamic)
    do j = 0, n - 1, columns
      do i = 0, m - 1, rows
        if (status /= 0) cycle
        at_c = 1 + modulo(-transfer(c_loc(work), 0_c_intptr_t), cache_line) / real_bytes
        at_a = at_c + PARTS * rows * columns
        at_b = at_a + PARTS * rows * terms
        call multiply_block(i, min(rows, m - i), j, min(columns, n - j), work(at_a), work(at_b), work(at_c))
      end do
    end do
    !$omp end do nowait
    if (allocated(work)) deallocate (work)
    !$omp end parallel

  contains

    subroutine multiply_block(top, height, left, width, a_panels, b_panels, sums)
      integer(long), value, intent(in) :: top, height, left, width
      real(wp), intent(out) :: a_panels(tile_rows * PARTS * terms, 0:(height - 1) / tile_rows)
      real(wp), intent(out) :: b_panels(tile_columns * PARTS * terms, 0:(width - 1) / tile_columns)
      real(wp), intent(out) :: sums(0:tile_rows - 1, PARTS, 0:tile_columns - 1, &
                                    0:(height - 1) / tile_rows, 0:(width - 1) / tile_columns)
      integer(long) :: first, depth, down, across, row, column, lane

      sums = 0
      do first = 0, k - 1, panel_terms
        depth = min(terms, k - first)
        do down = 0, ubound(a_panels, 2)
          row = down * tile_rows
          call pack_panel(tile_rows, min(tile_rows, height - row), depth, a_steps(1), a_steps(2), &
                          a(1, (top + row) * a_steps(1) + first * a_steps(2)), a_panels(1, down))
        end do
        do across = 0, ubound(b_panels, 2)
          column = across * tile_columns
          call pack_panel(tile_columns, min(tile_columns, width - column), depth, b_steps(2), b_steps(1), &
                          b(1, first * b_steps(1) + (left + column) * b_steps(2)), b_panels(1, across))
          do down = 0, ubound(a_panels, 2)
            call add_terms(depth, a_panels(1, down), b_panels(1, across), sums(0, 1, 0, down, across))
          end do
        end do
      end do

      do column = 0, width - 1
        do row = 0, height - 1, tile_rows
          do lane = 0, min(tile_rows, height - row) - 1
            c(:, top + row + lane, left + column) = &
              sums(lane, :, mod(column, tile_columns), row / tile_rows, column / tile_columns)
          end do
        end do
      end do
    end subroutine multiply_block

  end subroutine multiply

  ! Adds `depth` more terms to each sum of one tile. Nearly all the time goes here.
  pure subroutine add_terms(depth, a, b, sums)
    integer(long), value, intent(in) :: depth
    real(wp), intent(in) :: a(tile_rows, PARTS, depth), b(tile_columns, PARTS, depth)
    real(wp), intent(inout) :: sums(tile_rows, PARTS, tile_columns)
    real(wp) :: tile(tile_rows, PARTS, tile_columns)
    integer(long) :: i, j, p

    ! The compiler keeps a local copy in registers.
    tile = sums
    do p = 1, depth
      !GCC$ unroll 12
      do j = 1, tile_columns
        ! Left whole, this loop becomes one or two vector operations. Unrolled early, it spills.
        !GCC$ unroll 1
        !GCC$ vector
        do i = 1, tile_rows
#if PARTS == 1
          tile(i, 1, j) = tile(i, 1, j) + a(i, 1, p) * b(j, 1, p)
#else
          tile(i, 1, j) = tile(i, 1, j) + (a(i, 1, p) * b(j, 1, p) - a(i, 2, p) * b(j, 2, p))
          tile(i, 2, j) = tile(i, 2, j) + (a(i, 1, p) * b(j, 2, p) + a(i, 2, p) * b(j, 1, p))
#endif
        end do
      end do
    end do
    sums = tile
  end subroutine add_terms

  ! Copies `depth` terms of `used` rows of A, or columns of B, into the order in which a tile reads them.
  ! The spare lanes get zeros, and their sums are never stored.
  pure subroutine pack_panel(lanes, used, depth, lane_step, term_step, source, panel)
    integer(long), value, intent(in) :: lanes, used, depth, lane_step, term_step
    real(wp), intent(in) :: source(PARTS, 0:(used - 1) * lane_step + (depth - 1) * term_step)
    real(wp), intent(out) :: panel(0:lanes - 1, PARTS, 0:depth - 1)
    integer(long) :: lane, p

    if (used < lanes) panel = 0
    do p = 0, depth - 1
      do lane = 0, used - 1
        panel(lane, :, p) = source(:, lane * lane_step + p * term_step)
      end do
    end do
  end subroutine pack_panel

  ! The largest block, in whole tiles, that leaves each thread a few blocks to take.
  pure subroutine choose_block(m, n, threads, rows, columns)
    integer(long), intent(in) :: m, n, threads
    integer(long), intent(out) :: rows, columns

    rows = tile_rows * pieces(pieces(m, pieces(m, most_rows)), tile_rows)
    columns = tile_columns * pieces(pieces(n, pieces(n, most_columns)), tile_columns)
    do while (threads > 1 .and. pieces(m, rows) * pieces(n, columns) < 4 * threads)
      if (columns > max(rows, tile_columns)) then
        columns = tile_columns * pieces(columns, 2 * tile_columns)
      else if (rows > tile_rows) then
        rows = tile_rows * pieces(rows, 2 * tile_rows)
      else
        exit
      end if
    end do
  end subroutine choose_block

  pure integer(long) function pieces(whole, piece)
    integer(long), intent(in) :: whole, piece

    pieces = (whole + piece - 1) / piece
  end function pieces

end module packed
