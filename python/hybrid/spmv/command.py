"""``hybrid spmv``: the SpMV timer."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from hybrid.command.options import INPUT_FILE, Sizes, routine_options
from hybrid.command.run import run_problems, run_sweep
from hybrid.command.status import Command, Status
from hybrid.command.sweep import SweepRange, sweep_option
from hybrid.spmv.band import Band
from hybrid.spmv.planning import KERNEL_NAMES
from hybrid.spmv.problems import Choices, band_problem, file_problem


@click.command("spmv", cls=Command)
@click.argument("files", metavar="[FILE]...", nargs=-1, type=INPUT_FILE)
@click.option(
    "--size",
    type=Sizes(1, 2),
    metavar="ROWS[,COLUMNS]",
    help=f"The size of the band.  [default: {Band.rows}]",
)
@click.option(
    "--bandwidth",
    type=click.IntRange(min=1),
    metavar="BW",
    help=f"The slots in each row of the band.  [default: {Band.bandwidth}]",
)
@sweep_option("rows")
@click.option("--transpose", is_flag=True, help="Multiply by the transpose of the matrix.")
@routine_options(KERNEL_NAMES)
def command(
    files: Sequence[Path],
    size: tuple[int, ...] | None,
    bandwidth: int | None,
    sweep: SweepRange | None,
    transpose: bool,
    kernels: tuple[str, ...],
    dtype: str | None,
    **options: Any,
) -> Status:
    """Check and time a sparse product: the Fortran gold, its C twin and the GPU kernels.

    The matrix is a band, or each FILE: Matrix Market, Harwell-Boeing, Rutherford-Boeing or SciPy's .npz,
    which may be packed as .gz, .bz2 or .tar.gz. The band is float32 and a real file float64, unless
    --dtype says otherwise.
    """
    choices = Choices(kernels, dtype, transpose)
    if files:
        if size or bandwidth or sweep:
            raise click.UsageError(
                "--size, --bandwidth and --sweep shape the band, so they cannot go with a FILE."
            )
        return run_problems(
            {str(path): functools.partial(file_problem, path, choices) for path in files}, **options
        )

    if sweep:
        width = bandwidth or Band.bandwidth
        return run_sweep(sweep, lambda n, device: band_problem(Band(n, n, width), choices, device), **options)

    rows, columns = (size[0], size[-1]) if size else (Band.rows, Band.columns)
    band = Band(rows, columns, bandwidth or Band.bandwidth) if size or bandwidth else None
    return run_problems({"band": functools.partial(band_problem, band, choices)}, **options)
