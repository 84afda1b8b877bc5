"""The ``hybrid`` command."""

from hybrid.command.lazy_group import LazyGroup

__all__ = ["main"]

main = LazyGroup(
    "hybrid",
    help="Is the GPU port of a Fortran routine right, and how much faster is it?",
    homes={
        "spmv": ("hybrid.spmv.command", "Time a sparse product, on the band or on matrix files."),
        "report": ("hybrid.command.report", "Show or draw a saved run, or find its regressions."),
    },
)
