"""The compiled Fortran: one extension module for each folder of ``fortran/``."""
