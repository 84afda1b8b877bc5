module condensation
  use constants, only: wp, gravity, cp, latent_heat, r_vapour, critical_humidity
  implicit none (type, external)
  private
  public :: condense_columns

contains

  ! The driver: this is what a kernel with one thread to each column replaces.
  subroutine condense_columns(ncol, nlev, p, dp, t, q, rain)
    integer, intent(in) :: ncol, nlev
    real(wp), intent(in) :: p(ncol, nlev), dp(ncol, nlev)
    real(wp), intent(inout) :: t(ncol, nlev), q(ncol, nlev)
    real(wp), intent(out) :: rain(ncol)
    integer :: i

    do i = 1, ncol
      call condense(p(i, :), dp(i, :), t(i, :), q(i, :), rain(i))
    end do
  end subroutine condense_columns

  ! From the top down, excess vapour turns to rain, and some of the rain evaporates in the dry layers below.
  pure subroutine condense(p, dp, t, q, rain)
    real(wp), intent(in) :: p(:), dp(:)
    real(wp), intent(inout) :: t(:), q(:)
    real(wp), intent(out) :: rain
    real(wp) :: vapour_pressure, limit, change, mass
    integer :: k

    rain = 0
    do k = 1, size(p)
      mass = dp(k) / gravity
      vapour_pressure = 611.2_wp * exp(17.67_wp * (t(k) - 273.15_wp) / (t(k) - 29.65_wp))
      limit = critical_humidity * 0.622_wp * vapour_pressure / p(k)
      change = (q(k) - limit) / (1 + latent_heat**2 * limit / (cp * r_vapour * t(k)**2))
      if (change < 0) then
        change = max(0.1_wp * change, -0.5_wp * rain / mass)
      end if
      q(k) = q(k) - change
      t(k) = t(k) + latent_heat / cp * change
      rain = rain + mass * change
    end do
  end subroutine condense
end module condensation
