signatures = fs.read('copy.pyf')
libraries = [static_library('copy', 'copy.f90', dependencies: openmp)]
