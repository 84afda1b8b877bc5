signatures = fs.read('matrix_files.pyf')
libraries = [static_library('matrix_files', 'numerals.f90', 'matrix_market.f90', 'harwell_boeing.f90')]
