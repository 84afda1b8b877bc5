// These take their values from the Fortran module's names.
__constant__ double gravity, cp, latent_heat, r_vapour, critical_humidity;

// One thread to each column. Launch it with an extent of ncol.
__global__ void condense_columns(int ncol, int nlev, const double* p, const double* dp, double* t, double* q,
                                 double* rain) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= ncol) return;
  double falling = 0;
  for (long long at = column; at < 1LL * ncol * nlev; at += ncol) {
    const double mass = dp[at] / gravity, kelvin = t[at];
    const double vapour_pressure = 611.2 * exp(17.67 * (kelvin - 273.15) / (kelvin - 29.65));
    const double limit = critical_humidity * 0.622 * vapour_pressure / p[at];
    const double feedback = latent_heat * latent_heat * limit / (cp * r_vapour * kelvin * kelvin);
    double change = (q[at] - limit) / (1 + feedback);
    if (change < 0) change = fmax(0.1 * change, -0.5 * falling / mass);
    q[at] -= change;
    t[at] = kelvin + latent_heat / cp * change;
    falling += mass * change;
  }
  rain[column] = falling;
}
