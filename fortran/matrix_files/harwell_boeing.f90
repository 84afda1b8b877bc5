! The cards of a Harwell-Boeing or Rutherford-Boeing file, read by the format that the file declares.
! The format arrives as a table of fields. A READ statement would take a missing field for zero and
! "1 2" for 12, and would hand the file's own text to the runtime as a program.
module harwell_boeing
  use, intrinsic :: iso_c_binding, only: c_double, c_int32_t
  use numerals, only: byte, is_blank, long, minus, newline, real_editing, scan_progress, skip_blanks, &
                      tab, take_integer, take_real
  implicit none (type, external)
  private
  public :: read_cards

  type, bind(c) :: card_field
    integer(long) :: first, last  ! columns, from 1
    type(real_editing) :: editing
  end type card_field

contains

  ! Reads cards until it has `room` numbers, or the text ends. Blank lines are skipped.
  ! Requires: text ends in a newline. The fields of layout are in order.
  ! Ensures:  number k is on line(k), from 0. It is in integers(k), or in reals(k) if are_reals is 1.
  pure subroutine read_cards(length, text, fields, layout, are_reals, room, integers, reals, line, &
                             progress) bind(c)
    integer(long), value, intent(in) :: length, fields, are_reals, room
    integer(byte), intent(in) :: text(length)
    type(card_field), intent(in) :: layout(fields)
    integer(long), intent(inout) :: integers(room)
    real(c_double), intent(inout) :: reals(room)
    integer(c_int32_t), intent(inout) :: line(room)
    type(scan_progress), intent(out) :: progress
    integer(long) :: first, last, n

    do while (progress%bytes < length .and. progress%items < room)
      first = progress%bytes + 1
      last = first - 1
      do while (text(last + 1) /= newline)
        last = last + 1
      end do
      if (.not. all(is_blank(text(first:last)))) then
        n = min(fields, room - progress%items)
        call read_card(text(first:last), layout(:n), are_reals == 1, integers(progress%items + 1:), &
                       reals(progress%items + 1:), progress%bad_field)
        if (progress%bad_field /= 0) return
        line(progress%items + 1:progress%items + n) = int(progress%lines, c_int32_t)
        progress%items = progress%items + n
      end if
      progress%bytes = last + 1
      progress%lines = progress%lines + 1
    end do
  end subroutine read_cards

  ! The declared columns decide, and what follows the last of them is ignored. But editors and some
  ! writers do not keep to them. So where the columns fail or are in doubt, a card that holds just
  ! the right count of numbers, with blanks or minus signs between them, is read as those.
  pure subroutine read_card(card, layout, are_reals, integers, reals, bad_field)
    integer(byte), contiguous, intent(in) :: card(:)
    type(card_field), intent(in) :: layout(:)
    logical, intent(in) :: are_reals
    integer(long), intent(inout) :: integers(:)
    real(c_double), intent(inout) :: reals(:)
    integer(long), intent(out) :: bad_field
    integer(long) :: bad_word

    call read_fields(card, layout, .true., are_reals, integers, reals, bad_field)
    if (bad_field == 0 .and. .not. in_doubt(card, layout(size(layout))%last)) return

    call read_fields(card, layout, .false., are_reals, integers, reals, bad_word)
    if (bad_word == 0) then
      bad_field = 0
    else if (bad_field == 0) then
      call read_fields(card, layout, .true., are_reals, integers, reals, bad_field)
    end if
  end subroutine read_card

  ! A tab has no known width, and a number that runs past the last column would lose its end.
  pure logical function in_doubt(card, last)
    integer(byte), intent(in) :: card(:)
    integer(long), intent(in) :: last

    in_doubt = any(card == tab)
    if (last < size(card)) in_doubt = in_doubt .or. .not. any(is_blank(card(last:last + 1)))
  end function in_doubt

  pure subroutine read_fields(card, layout, by_columns, are_reals, integers, reals, bad_field)
    integer(byte), contiguous, intent(in) :: card(:)
    type(card_field), intent(in) :: layout(:)
    logical, intent(in) :: by_columns, are_reals
    integer(long), intent(inout) :: integers(:)
    real(c_double), intent(inout) :: reals(:)
    integer(long), intent(out) :: bad_field
    type(real_editing) :: editing
    integer(long) :: last, p
    logical :: ok

    p = 1
    last = size(card)
    do bad_field = 1, size(layout)
      editing = layout(bad_field)%editing
      if (by_columns) then
        last = min(layout(bad_field)%last, size(card, kind=long))
      else
        editing%implies_point = 0
      end if
      call skip_blanks(last, card, p)
      if (by_columns .and. p < layout(bad_field)%first) return
      if (are_reals) then
        call take_real(last, card, p, reals(bad_field), ok, editing)
      else
        call take_integer(last, card, p, integers(bad_field))
        ok = integers(bad_field) >= 0
      end if
      if (.not. ok) return
      if (p <= last) then
        if (.not. is_blank(card(p)) .and. card(p) /= minus) return
      end if
      call skip_blanks(last, card, p)
      if (p <= last .and. (by_columns .or. bad_field == size(layout))) return
    end do
    bad_field = 0
  end subroutine read_fields

end module harwell_boeing
