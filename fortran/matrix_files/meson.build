signatures = fs.read('matrix_files.pyf')
libraries = [
  static_library(
    'matrix_files',
    'numerals.f90',
    'matrix_market.f90',
    'harwell_boeing.f90',
    'row_order.f90',
    # The readers call `numerals` for every field, and run much faster with it inlined.
    fortran_args: meson.get_compiler('fortran').get_supported_arguments(
      '-flto',
      '-ffat-lto-objects',
      '-fno-semantic-interposition',
      '-finline-limit=2000',
    ),
  ),
]
