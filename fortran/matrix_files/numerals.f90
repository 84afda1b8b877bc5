! The numbers of a matrix file. Integers are converted here. Reals are checked and respelled, one to
! a line, for a parser that rounds correctly but knows none of Fortran's spellings.
!
! Text is a line of bytes, or part of one. A routine starts at text(p), and leaves p after what it took.
module numerals
  use, intrinsic :: iso_c_binding, only: c_int8_t, c_int64_t
  implicit none (type, external)
  private
  public :: byte, long, newline, tab, scan_progress, real_editing
  public :: is_blank, skip_blanks, take_integer, take_real

  integer, parameter :: byte = c_int8_t, long = c_int64_t
  integer(byte), parameter :: newline = 10, tab = 9, blank = iachar(" "), zero = iachar("0")
  integer(byte), parameter :: plus = iachar("+"), minus = iachar("-"), point = iachar(".")

  ! How far a reader came. It stops before a line with a fault.
  type, bind(c) :: scan_progress
    integer(long) :: bytes = 0, lines = 0, items = 0
    integer(long) :: written = 0    ! bytes of respelled reals
    integer(long) :: bad_field = 0  ! from 1, or 0 if there was no fault
  end type scan_progress

  ! What an edit descriptor such as 1PF8.3 adds to the reading of a real.
  type, bind(c) :: real_editing
    integer(long) :: decimals = 0      ! digits after the point, in a number that has no point
    integer(long) :: scale_factor = 0  ! the power of ten that divides a number that has no exponent
    integer(long) :: implies_point = 0 ! 0 refuses a number whose value would depend on `decimals`
  end type real_editing

contains

  elemental logical function is_blank(c)
    integer(byte), intent(in) :: c

    is_blank = c == blank .or. c == tab
  end function is_blank

  pure subroutine skip_blanks(last, text, p)
    integer(long), value, intent(in) :: last
    integer(byte), intent(in) :: text(last)
    integer(long), intent(inout) :: p

    do while (is_blank(byte_at(last, text, p)))
      p = p + 1
    end do
  end subroutine skip_blanks

  ! Digits, perhaps after a plus sign. n is -1 if there are none, and huge(n) if they would overflow.
  pure subroutine take_integer(last, text, p, n)
    integer(long), value, intent(in) :: last
    integer(byte), intent(in) :: text(last)
    integer(long), intent(inout) :: p
    integer(long), intent(out) :: n
    integer(long) :: first, q, total

    first = p
    if (byte_at(last, text, first) == plus) first = first + 1
    total = 0
    do q = first, last
      if (.not. is_digit(text(q))) exit
      if (total < 10_long**17) then
        total = 10 * total + (text(q) - zero)
      else
        total = huge(n)
      end if
    end do
    n = merge(total, -1_long, q > first)
    p = q
  end subroutine take_integer

  ! Appends a real and a newline to reals(:written). That takes at most 16 bytes more than it reads.
  ! With `editing`, the spellings that only formatted input allows are taken too: 1.5D 02 and 1.5+2.
  pure subroutine take_real(last, text, p, space, reals, written, ok, editing)
    integer(long), value, intent(in) :: last, space
    integer(byte), intent(in) :: text(last)
    integer(long), intent(inout) :: p, written
    integer(byte), intent(inout) :: reals(space)
    logical, intent(out) :: ok
    type(real_editing), intent(in), optional :: editing
    integer(long) :: first, after, power
    logical :: has_point, has_exponent

    if (byte_at(last, text, p) == minus) call append(space, reals, written, minus)
    if (is_sign(byte_at(last, text, p))) p = p + 1
    first = p
    after = after_digits(last, text, first)
    has_point = byte_at(last, text, after) == point
    if (has_point) after = after_digits(last, text, after + 1)
    ok = after - first > merge(1, 0, has_point)
    if (ok) then
      p = after
      call take_exponent(last, text, p, present(editing), power, ok)
      has_exponent = p > after
      if (present(editing)) then
        if (.not. has_exponent) power = -editing%scale_factor
        if (.not. has_point .and. editing%decimals > 0) then
          power = power - editing%decimals
          if (editing%implies_point == 0 .and. any(text(first:after - 1) /= zero)) ok = .false.
        end if
      end if
    else
      after = after_special(last, text, first)
      ok = after > first
      power = 0
      p = after
    end if
    reals(written + 1:written + after - first) = text(first:after - 1)
    written = written + after - first
    if (power /= 0) call append_exponent(space, reals, written, power)
    call append(space, reals, written, newline)
  end subroutine take_real

  pure subroutine take_exponent(last, text, p, formatted, power, ok)
    integer(long), value, intent(in) :: last
    integer(byte), intent(in) :: text(last)
    integer(long), intent(inout) :: p
    logical, value, intent(in) :: formatted
    integer(long), intent(out) :: power
    logical, intent(out) :: ok
    integer(long) :: first
    integer(byte) :: lead
    logical :: has_letter

    power = 0
    ok = .true.
    has_letter = any(lower(byte_at(last, text, p)) == iachar(["e", "d", "q"]))
    if (has_letter) p = p + 1
    lead = byte_at(last, text, p)
    if (.not. (has_letter .or. is_sign(lead))) return
    if (is_sign(lead) .or. (formatted .and. is_blank(lead))) p = p + 1
    first = p
    call take_integer(last, text, p, power)
    ! Fortran drops the letter only to make room for a third digit.
    ok = is_digit(byte_at(last, text, first)) .and. (has_letter .or. formatted .or. p - first >= 3)
    power = min(power, 10_long**9)
    if (lead == minus) power = -power
  end subroutine take_exponent

  pure subroutine append_exponent(space, reals, written, power)
    integer(long), value, intent(in) :: space, power
    integer(byte), intent(inout) :: reals(space)
    integer(long), intent(inout) :: written
    integer(long) :: place

    call append(space, reals, written, iachar("e", byte))
    if (power < 0) call append(space, reals, written, minus)
    place = 1
    do while (10 * place <= abs(power))
      place = 10 * place
    end do
    do while (place > 1)
      call append(space, reals, written, int(zero + mod(abs(power) / place, 10_long), byte))
      place = place / 10
    end do
    call append(space, reals, written, int(zero + mod(abs(power), 10_long), byte))
  end subroutine append_exponent

  pure subroutine append(space, reals, written, c)
    integer(long), value, intent(in) :: space
    integer(byte), intent(inout) :: reals(space)
    integer(long), intent(inout) :: written
    integer(byte), value, intent(in) :: c

    written = written + 1
    reals(written) = c
  end subroutine append

  pure integer(long) function after_digits(last, text, first) result(after)
    integer(long), value, intent(in) :: last, first
    integer(byte), intent(in) :: text(last)

    do after = first, last
      if (.not. is_digit(text(after))) exit
    end do
  end function after_digits

  ! The place after NaN, Inf or Infinity in any letter case, or `first` if none of them is there.
  pure integer(long) function after_special(last, text, first) result(after)
    integer(long), value, intent(in) :: last, first
    integer(byte), intent(in) :: text(last)
    character(len=8), parameter :: words(3) = ["infinity", "inf     ", "nan     "]
    integer :: k, n

    do k = 1, size(words)
      n = len_trim(words(k))
      after = first + n
      if (after - 1 > last) cycle
      if (all(lower(text(first:after - 1)) == transfer(words(k), 0_byte, n))) return
    end do
    after = first
  end function after_special

  pure integer(byte) function byte_at(last, text, p)
    integer(long), value, intent(in) :: last, p
    integer(byte), intent(in) :: text(last)

    byte_at = newline
    if (p <= last) byte_at = text(p)
  end function byte_at

  elemental logical function is_digit(c)
    integer(byte), intent(in) :: c

    is_digit = c >= zero .and. c <= zero + 9
  end function is_digit

  elemental logical function is_sign(c)
    integer(byte), intent(in) :: c

    is_sign = c == plus .or. c == minus
  end function is_sign

  elemental integer(byte) function lower(c)
    integer(byte), intent(in) :: c

    lower = ior(c, 32_byte)
  end function lower

end module numerals
