! The numbers of a matrix file, in every spelling that C and Fortran write. Reals are rounded correctly.
!
! Text is a line of bytes, or part of one. A routine starts at text(p), and leaves p after what it took.
module numerals
  use, intrinsic :: iso_c_binding, only: c_double, c_int8_t, c_int64_t
  implicit none (type, external)
  private
  public :: byte, long, minus, newline, tab, scan_progress, real_editing
  public :: is_blank, skip_blanks, take_integer, take_real

  integer, parameter :: byte = c_int8_t, long = c_int64_t, wide = selected_real_kind(18)
  integer(byte), parameter :: newline = 10, tab = 9, blank = iachar(" "), zero = iachar("0")
  integer(byte), parameter :: plus = iachar("+"), minus = iachar("-"), point = iachar(".")

  real(c_double), parameter :: infinity = transfer(int(z"7FF0000000000000", long), 0.0_c_double)
  real(c_double), parameter :: nan = transfer(int(z"7FF8000000000000", long), 0.0_c_double)
  ! An integer below this has room for one more digit.
  integer(long), parameter :: full = 10_long**17

  ! How far a reader came. It stops before a line with a fault.
  type, bind(c) :: scan_progress
    integer(long) :: bytes = 0, lines = 0, items = 0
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
    integer(long) :: first, after, leading, dropped

    first = p
    if (byte_at(last, text, first) == plus) first = first + 1
    after = first
    leading = 0
    dropped = 0
    call take_digits(last, text, after, leading, dropped)
    n = merge(leading, huge(n), dropped == 0)
    if (after == first) n = -1
    p = after
  end subroutine take_integer

  ! A real that fits in FP64, or NaN or an infinity by name.
  ! With `editing`, the spellings that only formatted input allows are taken too: 1.5D 02 and 1.5+2.
  pure subroutine take_real(last, text, p, x, ok, editing)
    integer(long), value, intent(in) :: last
    integer(byte), intent(in) :: text(last)
    integer(long), intent(inout) :: p
    real(c_double), intent(out) :: x
    logical, intent(out) :: ok
    type(real_editing), intent(in), optional :: editing
    integer(long) :: first, after, leading, dropped, decimals, power
    integer(byte) :: lead
    logical :: has_point

    lead = byte_at(last, text, p)
    first = p + merge(1, 0, is_sign(lead))
    after = first
    leading = 0
    dropped = 0
    decimals = 0
    call take_digits(last, text, after, leading, dropped)
    has_point = byte_at(last, text, after) == point
    if (has_point) then
      after = after + 1
      decimals = after
      call take_digits(last, text, after, leading, dropped)
      decimals = after - decimals
    end if

    if (after - first > merge(1, 0, has_point)) then
      p = after
      call take_exponent(last, text, p, present(editing), power, ok)
      if (present(editing)) then
        if (p == after) power = -editing%scale_factor
        if (.not. has_point .and. editing%decimals > 0) then
          power = power - editing%decimals
          if (editing%implies_point == 0 .and. leading /= 0) ok = .false.
        end if
      end if
      x = rounded_quickly(leading, power - decimals + dropped, dropped > 0)
      if (x < 0) x = rounded_by_runtime(text(first:after - 1), power)
      ok = ok .and. x <= huge(x)
    else
      p = first
      call take_special(last, text, p, x, ok)
    end if
    x = x * merge(-1, 1, lead == minus)
  end subroutine take_real

  ! Appends digits to `leading`, and counts those that come after its eighteenth.
  pure subroutine take_digits(last, text, p, leading, dropped)
    integer(long), value, intent(in) :: last
    integer(byte), intent(in) :: text(last)
    integer(long), intent(inout) :: p, leading, dropped
    logical, parameter :: little_endian = transfer(1_long, 0_byte) == 1
    integer :: n
    integer(long), parameter :: tens(0:18) = [(10_long**n, n = 0, 18)]
    integer(long) :: run

    do while (little_endian .and. p + 7 <= last)
      call leading_digits(transfer(text(p:p + 7), run), n, run)
      if (leading >= tens(18 - n)) exit
      leading = leading * tens(n) + run
      p = p + n
      if (n < 8) return
    end do
    do while (is_digit(byte_at(last, text, p)))
      if (leading < full) then
        leading = 10 * leading + (text(p) - zero)
      else
        dropped = dropped + 1
      end if
      p = p + 1
    end do
  end subroutine take_digits

  ! Eight bytes start with n digits, which spell `run`. No branch depends on n, which is hard to predict.
  pure subroutine leading_digits(bytes, n, run)
    integer(long), value, intent(in) :: bytes
    integer, intent(out) :: n
    integer(long), intent(out) :: run
    integer(long), parameter :: each = int(z"0101010101010101", long), low_halves = 15 * each

    run = ieor(bytes, zero * each)
    ! A byte is now a digit if its high half is 0, and stays 0 when 6 is added.
    n = trailz(iand(ior(run, iand(run, low_halves) + 6 * each), not(low_halves))) / 8
    run = shiftl(run, 64 - 8 * n)
    ! Join neighbours: into numbers of two digits, then four, then eight.
    run = iand(10 * run + shiftr(run, 8), int(z"00FF00FF00FF00FF", long))
    run = iand(100 * run + shiftr(run, 16), int(z"0000FFFF0000FFFF", long))
    run = iand(10000 * run + shiftr(run, 32), int(z"00000000FFFFFFFF", long))
  end subroutine leading_digits

  ! The FP64 number nearest to leading * 10**power, or -1 where that takes more than 64 bits to decide.
  ! The power, the product and each bound are rounded once, by at most 2**-64 of themselves, and dropped
  ! digits add less than 1e-17. So the truth lies between the bounds: if they round alike, it does too.
  pure real(c_double) function rounded_quickly(leading, power, has_more_digits) result(x)
    integer(long), value, intent(in) :: leading, power
    logical, value, intent(in) :: has_more_digits
    integer, parameter :: reach = 280
    integer :: k
    real(wide), parameter :: tens(-reach:reach) = [(10.0_wide**k, k = -reach, reach)]
    real(c_double), parameter :: rounding = 2.0_c_double**(-62), dropping = 1.0e-17_c_double
    real(wide) :: estimate, doubt

    x = merge(0, -1, leading == 0)
    if (leading == 0 .or. abs(power) > reach) return
    estimate = real(leading, wide) * tens(power)
    doubt = estimate * merge(rounding + dropping, rounding, has_more_digits)
    x = real(estimate - doubt, c_double)
    if (x < real(estimate + doubt, c_double)) x = -1
  end function rounded_quickly

  ! mantissa * 10**power by a READ statement, which is exact and slow. Infinite if it overflows.
  pure real(c_double) function rounded_by_runtime(mantissa, power) result(x)
    integer(byte), intent(in) :: mantissa(:)
    integer(long), value, intent(in) :: power
    character(len=:), allocatable :: spelled
    integer :: k, status

    allocate (character(len=size(mantissa) + 16) :: spelled)
    do k = 1, size(mantissa)
      spelled(k:k) = achar(mantissa(k))
    end do
    write (spelled(size(mantissa) + 1:), "('e', i0)") power
    read (spelled, *, iostat=status) x
    if (status /= 0) x = infinity
  end function rounded_by_runtime

  pure subroutine take_exponent(last, text, p, formatted, power, ok)
    integer(long), value, intent(in) :: last
    integer(byte), intent(in) :: text(last)
    integer(long), intent(inout) :: p
    logical, value, intent(in) :: formatted
    integer(long), intent(out) :: power
    logical, intent(out) :: ok
    integer(long) :: first
    integer(byte) :: lead, letter
    logical :: has_letter

    power = 0
    ok = .true.
    letter = lower(byte_at(last, text, p))
    has_letter = letter == iachar("e") .or. letter == iachar("d") .or. letter == iachar("q")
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

  pure subroutine take_special(last, text, p, x, ok)
    integer(long), value, intent(in) :: last
    integer(byte), intent(in) :: text(last)
    integer(long), intent(inout) :: p
    real(c_double), intent(out) :: x
    logical, intent(out) :: ok
    character(len=8), parameter :: words(3) = ["infinity", "inf     ", "nan     "]
    integer :: k, n

    do k = 1, size(words)
      n = len_trim(words(k))
      x = merge(nan, infinity, words(k) == "nan")
      ok = p + n - 1 <= last
      if (ok) ok = all(lower(text(p:p + n - 1)) == transfer(words(k), 0_byte, n))
      if (ok) exit
    end do
    if (ok) p = p + n
  end subroutine take_special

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
