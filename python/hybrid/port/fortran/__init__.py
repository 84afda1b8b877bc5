"""Compile a user's Fortran, unedited, and call it.

`sources` finds the files and their order. `reader` asks gfortran what they declare (`dump`), and keeps the
answer as a `Catalog` of `signature`s. `linker` compiles them as one of the `variants`. A `Build` is such a
library in memory, which it calls through a generated `shim` and runtime.c. `library` and `routine` are the
public face of a build.
"""
