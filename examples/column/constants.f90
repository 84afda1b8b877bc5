module constants
  use, intrinsic :: iso_fortran_env, only: wp => real64
  implicit none (type, external)
  public

  real(wp), parameter :: gravity = 9.80665_wp     ! m/s2
  real(wp), parameter :: cp = 1004.64_wp          ! J/kg/K
  real(wp), parameter :: latent_heat = 2.501e6_wp ! J/kg
  real(wp), parameter :: r_vapour = 461.5_wp      ! J/kg/K
  ! The relative humidity at which rain forms. A model would read it from its namelist.
  real(wp) :: critical_humidity = 0.95_wp
end module constants
