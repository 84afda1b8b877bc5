"""`hybrid.compare`."""

from collections.abc import Iterable, Mapping
from typing import Any

from hybrid.device import select_device
from hybrid.harness.adapters import as_gold, as_port
from hybrid.harness.comparison import Problem, run_comparison
from hybrid.harness.environment import describe_environment
from hybrid.harness.execution import to_host
from hybrid.harness.protocol import Inputs, Rules
from hybrid.report.record import Report

_auto_means: str | int = "auto"


def prefer_device(choice: str | int) -> None:
    """Make ``device="auto"`` stand for `choice`, as pytest's ``--hybrid-device`` does."""
    global _auto_means
    _auto_means = choice


def compare(
    gold: Any,
    port: Any,
    inputs: Inputs,
    *,
    device: str | int = "auto",
    strict: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    scratch: str | Iterable[str] = (),
    setup: str | None = None,
) -> Report:
    """Judge `port` against `gold` on `inputs`, and time both if it matches.

    Parameters
    ----------
    gold
        A routine of `hybrid.fortran`, one from `hybrid.fortran.load`, or any callable.
    port
        A routine of `hybrid.gpu`, a loaded kernel or Fortran routine, or any callable. A callable is called
        like the gold, with CuPy arrays on a GPU and NumPy arrays otherwise.
    inputs : tuple or dict
        The gold's inputs, in order or by name. They are not changed. A name may also be that of a module
        variable, of an argument of `setup`, or of a kernel's parameter.
    device : {"auto", "gpu", "emulator"} or int
        ``"auto"`` takes the GPU, or else the emulator.
    strict : bool
        Demand the gold's own bits.
    rtol, atol : float, optional
        Replace the derived tolerance by ``atol + rtol * abs(gold)``.
    scratch : str or list of str
        Work arrays. They are not judged, and the port may leave them out.
    setup : str, optional
        A routine of the gold's sources to call first, for module or COMMON state.

    Returns
    -------
    Report
        Its ``verdict`` is ``"match"``, ``"mismatch"`` or ``"inconclusive"``.
    """
    trusted = as_gold(gold, [scratch] if isinstance(scratch, str) else list(scratch), setup)
    problem = Problem(trusted, [as_port(port)], _on_host(inputs), Rules(strict, rtol, atol, trusted.scratch))
    chosen = select_device(_auto_means if device == "auto" else device)
    return Report(environment=describe_environment(chosen), reports=[run_comparison(problem, chosen)])


def _on_host(inputs: Inputs) -> Inputs:
    if isinstance(inputs, Mapping):
        return {name: to_host(value) for name, value in inputs.items()}
    if not isinstance(inputs, tuple | list):
        raise TypeError(f"inputs is a {type(inputs).__name__}. Pass a tuple such as (a,), or a dict by name.")
    return [to_host(value) for value in inputs]
