"""`hybrid.compare`."""

from collections.abc import Mapping
from typing import Any

from hybrid.device import select_device
from hybrid.harness.adapters import as_gold, as_port
from hybrid.harness.comparison import Problem, run_comparison
from hybrid.harness.environment import describe_environment
from hybrid.harness.execution import to_host
from hybrid.harness.protocol import Inputs, Rules
from hybrid.report.record import Report


def compare(
    gold: Any,
    port: Any,
    inputs: Inputs,
    *,
    device: str | int = "auto",
    strict: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
) -> Report:
    """Judge `port` against `gold` on `inputs`, and time both if it matches.

    Parameters
    ----------
    gold
        A routine of `hybrid.fortran`, or any callable.
    port
        A routine of `hybrid.gpu`, or any callable. It is called like the gold, with CuPy arrays on a GPU
        and NumPy arrays otherwise.
    inputs : tuple or dict
        The gold's inputs, in order or by name. They are not changed.
    device : {"auto", "gpu", "emulator"} or int
        ``"auto"`` takes the GPU, or else the emulator.
    strict : bool
        Demand the gold's own bits.
    rtol, atol : float, optional
        Replace the derived tolerance by ``atol + rtol * abs(gold)``.

    Returns
    -------
    Report
        Its ``verdict`` is ``"match"``, ``"mismatch"`` or ``"inconclusive"``.
    """
    rules = Rules(strict, rtol, atol)
    problem = Problem(as_gold(gold), [as_port(port)], _on_host(inputs), rules)
    chosen = select_device(device)
    return Report(environment=describe_environment(chosen), reports=[run_comparison(problem, chosen)])


def _on_host(inputs: Inputs) -> Inputs:
    if isinstance(inputs, Mapping):
        return {name: to_host(value) for name, value in inputs.items()}
    if not isinstance(inputs, tuple | list):
        raise TypeError(f"inputs is a {type(inputs).__name__}. Pass a tuple such as (a,), or a dict by name.")
    return [to_host(value) for value in inputs]
