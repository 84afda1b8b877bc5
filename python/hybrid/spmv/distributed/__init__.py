"""The sparse product across MPI ranks, each of which holds a block of rows."""
