"""``hybrid spmv``: the SpMV timer."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from hybrid.command.options import INPUT_FILE, Sizes, routine_options
from hybrid.command.run import run_problems, run_sweep
from hybrid.command.status import Command, Status
from hybrid.command.sweep import SweepRange, sweep_option
from hybrid.errors import UnavailableError
from hybrid.spmv import problems
from hybrid.spmv.band import Band
from hybrid.spmv.distributed.problems import lead_or_serve
from hybrid.spmv.distributed.ranks import load_mpi
from hybrid.spmv.planning import KERNEL_NAMES
from hybrid.spmv.problems import Choices


class _OneVoiceCommand(Command):
    """Every rank finds the same mistake in the command line, and only rank 0 reports it."""

    def make_context(self, info_name: str | None, args: list[str], *more: Any, **extra: Any) -> click.Context:
        with _left_to_rank_0("--mpi" in args):
            return super().make_context(info_name, args, *more, **extra)

    def invoke(self, ctx: click.Context) -> None:
        with _left_to_rank_0(ctx.params["mpi"]):
            super().invoke(ctx)


@contextlib.contextmanager
def _left_to_rank_0(is_under_mpi: bool) -> Iterator[None]:
    try:
        yield
    except click.UsageError:
        with contextlib.suppress(UnavailableError):
            if is_under_mpi and load_mpi().COMM_WORLD.rank != 0:
                raise SystemExit(0) from None
        raise


@click.command("spmv", cls=_OneVoiceCommand)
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
@click.option(
    "--mpi", is_flag=True, help="Under mpirun: share the rows out among the ranks, each with its own GPU."
)
@routine_options(KERNEL_NAMES)
def command(
    files: Sequence[Path],
    size: tuple[int, ...] | None,
    bandwidth: int | None,
    sweep: SweepRange | None,
    transpose: bool,
    mpi: bool,
    kernels: tuple[str, ...],
    dtype: str | None,
    **options: Any,
) -> Status:
    """Check and time a sparse product: the Fortran gold, its C twin and the GPU kernels.

    The matrix is a band, or each FILE: Matrix Market, Harwell-Boeing, Rutherford-Boeing or SciPy's .npz,
    which may be packed as .gz, .bz2 or .tar.gz. The band is float32 and a real file float64, unless
    --dtype says otherwise.
    """
    if files and (size or bandwidth or sweep):
        raise click.UsageError(
            "--size, --bandwidth and --sweep shape the band, so they cannot go with a FILE."
        )
    if mpi and transpose:
        raise click.UsageError("--mpi shares out the rows of the matrix, so it cannot go with --transpose.")
    choices, width = Choices(kernels, dtype, transpose), bandwidth or Band.bandwidth

    def run(source: Any, **options: Any) -> Status:
        """`source` has ``file_problem`` and ``band_problem``."""
        if files:
            return run_problems(
                {str(path): partial(source.file_problem, path, choices) for path in files}, **options
            )
        if sweep:
            return run_sweep(
                sweep, lambda n, device: source.band_problem(Band(n, n, width), choices, device), **options
            )
        rows, columns = (size[0], size[-1]) if size else (Band.rows, Band.columns)
        band = Band(rows, columns, width) if size or bandwidth else None
        return run_problems({"band": partial(source.band_problem, band, choices)}, **options)

    return lead_or_serve(run, **options) if mpi else run(problems, **options)
