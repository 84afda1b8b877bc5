"""``hybrid matmul``: the dense product."""

import functools
from typing import Any

import click

from hybrid.command.options import Sizes, routine_options
from hybrid.command.run import run_problems, run_sweep
from hybrid.command.status import Command, Status
from hybrid.command.sweep import SweepRange, sweep_option
from hybrid.matmul.inputs import DATA
from hybrid.matmul.port import PLANNERS
from hybrid.matmul.portable import DEFAULT_BLOCK_EDGE, LARGEST_BLOCK_EDGE
from hybrid.matmul.problems import DEFAULT_ORDER, EMULATED_ORDER, Choices, is_long, matmul_problem


@click.command("matmul", cls=Command)
@click.option(
    "--size",
    type=Sizes(1, 3),
    metavar="N|M,K,N",
    help=f"The order, or an M by K matrix times a K by N.  [default: {DEFAULT_ORDER}, or {EMULATED_ORDER} "
    "on the emulator]",
)
@click.option(
    "--data",
    type=click.Choice(list(DATA)),
    default="pattern",
    show_default=True,
    help="The Fortran program's pattern, the CUDA program's whole numbers, or normal random values.",
)
@click.option(
    "--block",
    "block_edge",
    type=click.IntRange(1, LARGEST_BLOCK_EDGE),
    metavar="EDGE",
    help=f"The edge of the naive kernel's block of threads.  [default: {DEFAULT_BLOCK_EDGE}]",
)
@sweep_option("order")
@routine_options(list(PLANNERS))
def command(
    size: tuple[int, ...] | None,
    sweep: SweepRange | None,
    data: str,
    block_edge: int | None,
    kernels: tuple[str, ...],
    dtype: str | None,
    **options: Any,
) -> Status:
    """Check and time a dense product: the Fortran gold, the GPU kernels and the vendor's library."""
    if block_edge and kernels and "naive" not in kernels:
        raise click.UsageError("--block shapes the naive kernel, which would not run. Add --kernel naive.")
    choices = Choices(kernels, dtype, data, block_edge)
    options["is_long"] = is_long(sweep.sizes[-1:] if sweep else size or (DEFAULT_ORDER,))
    if sweep:
        return run_sweep(sweep, lambda n, device: matmul_problem((n,), choices, device), **options)
    return run_problems({"matmul": functools.partial(matmul_problem, size, choices)}, **options)
