signatures = ''
libraries = []

foreach scalar, spelling : scalars
  libraries += static_library(
    'sum_' + scalar,
    'sum.F90',
    fortran_args: [f'-DSUFFIX="@scalar@"', '-DSCALAR=' + spelling[0]],
    dependencies: openmp,
  )
  signatures += fs.read('sum.pyf').replace('SUFFIX', scalar).replace('SCALAR', spelling[1])
endforeach
