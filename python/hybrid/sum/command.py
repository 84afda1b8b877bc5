"""``hybrid sum``: the matrix sum."""

import functools
from typing import Any

import click

from hybrid.command.devices import property_lines
from hybrid.command.options import Sizes, routine_options
from hybrid.command.output import Output
from hybrid.command.run import run_problems, run_sweep
from hybrid.command.status import Command, Status
from hybrid.command.sweep import SweepRange, sweep_option
from hybrid.device import select_device
from hybrid.device.properties import gpu_properties
from hybrid.sum.port import PLANNERS
from hybrid.sum.problems import DEFAULT_ORDER, Choices, sum_problem


@click.command("sum", cls=Command)
@click.option("--size", type=Sizes(1, 2), metavar="N|M,N", help=f"The size.  [default: {DEFAULT_ORDER}]")
@sweep_option("order")
@routine_options(list(PLANNERS))
def command(
    size: tuple[int, ...] | None,
    sweep: SweepRange | None,
    kernels: tuple[str, ...],
    dtype: str | None,
    **options: Any,
) -> Status:
    """Check and time the sum of a(i,j) = i and b(i,j) = j.

    With no --size it also prints the GPU's properties and the sums, as the original program does.
    """
    choices = Choices(kernels, dtype)
    if sweep:
        return run_sweep(sweep, lambda n, device: sum_problem((n,), choices, device), **options)
    if size is None:
        options["print_results"] = True
        device: Any = select_device(options["device"])
        if device.kind == "gpu":
            lines = property_lines(device.number, gpu_properties(device.number))
            Output(options["json_path"]).write_text("\n".join([*lines, ""]))
    return run_problems({"sum": functools.partial(sum_problem, size, choices)}, **options)
