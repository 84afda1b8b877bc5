! The entries of a Matrix Market file: one to a line, among blank lines and % comments.
module matrix_market
  use, intrinsic :: iso_c_binding, only: c_double, c_int32_t
  use numerals, only: byte, is_blank, long, newline, scan_progress, skip_blanks, take_integer, take_real
  implicit none (type, external)
  private
  public :: read_entries

  integer(byte), parameter :: comment = iachar("%")

contains

  ! Reads lines that hold `indices` integers, each from 1 to its bound, and then `values` reals.
  ! Requires: text ends in a newline and has fewer than `room` entries.
  ! Ensures:  entry k is on line(k), and is at(:, k) and reals(:, k). Lines and indices count from 0.
  !           A line with too many fields has the first spare one as its bad field.
  pure subroutine read_entries(length, text, indices, values, bounds, room, at, reals, line, progress) bind(c)
    integer(long), value, intent(in) :: length, indices, values, room
    integer(byte), intent(in) :: text(length)
    integer(long), intent(in) :: bounds(2)
    integer(long), intent(inout) :: at(indices, room)
    real(c_double), intent(inout) :: reals(values, room)
    integer(c_int32_t), intent(inout) :: line(room)
    type(scan_progress), intent(out) :: progress
    integer(long) :: field, n, p
    logical :: ok

    do while (progress%bytes < length)
      p = progress%bytes + 1
      call skip_blanks(length, text, p)
      if (.not. ends_entry(text(p))) then
        do field = 1, indices + values
          if (field <= indices) then
            call take_integer(length, text, p, n)
            ok = n >= 1 .and. n <= bounds(field)
            at(field, progress%items + 1) = n - 1
          else
            call take_real(length, text, p, reals(field - indices, progress%items + 1), ok)
          end if
          if (.not. (ok .and. (is_blank(text(p)) .or. ends_entry(text(p))))) exit
          call skip_blanks(length, text, p)
        end do
        if (field <= indices + values .or. .not. ends_entry(text(p))) then
          progress%bad_field = field
          return
        end if
        progress%items = progress%items + 1
        line(progress%items) = int(progress%lines, c_int32_t)
      end if
      do while (text(p) /= newline)
        p = p + 1
      end do
      progress%bytes = p
      progress%lines = progress%lines + 1
    end do
  end subroutine read_entries

  elemental logical function ends_entry(c)
    integer(byte), intent(in) :: c

    ends_entry = c == newline .or. c == comment
  end function ends_entry

end module matrix_market
