"""``hybrid check``: judge the ports of a user's own routine."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hybrid.check.choice import Choice, load_gold
from hybrid.check.inputs.files import manifest_of
from hybrid.check.named_file import named_file
from hybrid.check.ports.spec import PortSpec
from hybrid.check.request import Defaults, Request
from hybrid.check.session import Session
from hybrid.check.skeleton import skeleton
from hybrid.command.options import INPUT_FILE, device_option, report_options
from hybrid.command.output import Output, progress_display
from hybrid.command.run import run_jobs
from hybrid.command.status import Command, Status
from hybrid.command.sweep import SweepRange, sweep_option
from hybrid.harness.verdict.rules import Rules
from hybrid.process.tools import split_words
from hybrid.report.record import Comparison
from hybrid.sizes import split_outside_brackets


def _by_name(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    for text, (name, equals, value) in zip(texts, pairs, strict=True):
        if not (name.strip() and equals and value):
            raise click.BadParameter(f"{text!r} is not {param.metavar}.")
    return {name.strip().lower(): value for name, _, value in pairs}


def _list_of_names(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for text in texts for name in split_outside_brackets(text, ","))


def _named_option(flag: str, target: str, form: str, help: str) -> Callable[[Any], Any]:
    return click.option(flag, target, metavar=form, multiple=True, callback=_by_name, help=help)


@click.command("check", cls=Command)
@click.argument("files", metavar="GOLD...", nargs=-1, required=True, type=INPUT_FILE)
@click.option("--routine", metavar="NAME", help="Which routine, where the sources have several.")
@click.option(
    "--port",
    "ports",
    metavar="FILE[:NAME]",
    multiple=True,
    callback=lambda ctx, param, texts: tuple(map(named_file, texts)),
    help="A CUDA kernel, a host function, a Python function or a Fortran routine; repeatable.",
)
@click.option("--port-compiler", metavar="COMMAND", default="", help="The ports' compiler, in place of FC.")
@click.option("--port-flags", metavar="FLAGS", default="", help="The ports' flags, in place of FFLAGS.")
@_named_option(
    "--set", "values", "NAME=VALUE", "A scalar, or one value for a whole array. NAME may be a path: grid%dx."
)
@_named_option(
    "--shape", "shapes", "NAME=N,M", "The shape of an array that does not declare it. An axis may be LO:HI."
)
@_named_option("--range", "ranges", "NAME=LO:HI", "The range of random values. Reals default to -1:1.")
@click.option(
    "--inputs",
    metavar="FILE[:NAME]",
    callback=lambda ctx, param, text: text and named_file(text),
    help="Data by name, in .npz, .nc or .h5; or a .py function that makes it from a random generator.",
)
@click.option("--save", metavar="FILE.npz", help="Keep the inputs, for --inputs to replay.")
@click.option("--setup", metavar="NAME", help="A routine to call first, for module or COMMON state.")
@click.option(
    "--scratch",
    metavar="NAME",
    multiple=True,
    callback=_list_of_names,
    help="A work array, which is not judged; repeatable.",
)
@click.option(
    "--ignore",
    metavar="NAME(SECTION)",
    multiple=True,
    help="A part of an output that is not judged, such as u(-1:0,:); repeatable.",
)
@click.option(
    "--ignore-unset", is_flag=True, help="Let a port write the elements that the gold leaves unset."
)
@click.option(
    "--steps", metavar="N", type=int, default=1, help="Call N times, each on the last call's results."
)
@_named_option("--carry", "carry", "OUT=IN", "An output that is the next step's input; repeatable.")
@_named_option("--batch", "batch", "NAME=COUNT", "The gold does one column, and a port all COUNT of them.")
@click.option(
    "--batch-axis",
    type=click.Choice(["first", "last"]),
    default="first",
    help="Which axis counts the columns.",
)
@_named_option(
    "--bind", "bindings", "PORT_NAME=GOLD_NAME", "A port's parameter whose name differs; repeatable."
)
@click.option("--extent", metavar="X,Y", help="A kernel's total threads along each axis, such as nx,ny-2.")
@click.option("--block", metavar="X,Y", help="The threads of a block.  [default: 256, or 32,8, or 32,4,2]")
@click.option("--shared", metavar="BYTES", default="0", help="A kernel's dynamic shared memory.")
@click.option(
    "--pointers",
    type=click.Choice(["host", "device"]),
    default="host",
    help="Where a host function expects its arrays.",
)
@click.option("-I", "include", metavar="FOLDER", multiple=True, help="A folder of included files.")
@click.option(
    "-D", "define", metavar="NAME[=VALUE]", multiple=True, help="A macro, for the gold and the ports."
)
@click.option("--strict", is_flag=True, help="Demand the gold's own bits.")
@click.option("--rtol", type=float, help="Replace the derived tolerance by atol + rtol * abs(gold).")
@click.option("--atol", type=float, help="See --rtol.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=float,
    default=300,
    show_default=True,
    help="The time allowed for one call of the gold or of a port.",
)
@sweep_option()
@device_option
@report_options
def command(*, sweep: SweepRange | None, **options: Any) -> Status:
    """Judge ports of your own Fortran routine, and time those that match.

    GOLD is its Fortran sources in any order, or folders in which to find them. With no --port, this prints
    the routine's signature and a CUDA kernel to start from.
    """
    paths = {name: options.pop(name) for name in list(options) if name.endswith("_path")}
    request = _request(options)
    _check(request, sweep)
    output = Output(**paths, save_path=str(request.save) if request.save else None)
    with progress_display() as show:
        show("Compiling the gold")
        gold = load_gold(request.gold, request.scratch)
        session = Session(request, gold, show) if request.ports else None
    if session is None:
        output.write_text(skeleton(gold, request.batch and request.batch[0], request.is_batch_first))
        click.echo("Nothing was checked. Fill in this kernel, and name its file with --port.", err=True)
        return Status.MATCH

    if sweep is None:
        return run_jobs(
            {gold.signature.name: functools.partial(session.compare, request.values)},
            session.environment,
            output,
        )

    def at_size(size: int, progress: Callable[[str], None]) -> Comparison:
        return session.compare(
            {**request.values, **{name.lower(): str(size) for name in sweep.names}}, progress
        )

    return run_jobs(sweep.at_each_size(at_size), session.environment, output, sweep)


def _request(options: dict[str, Any]) -> Request:
    def taken(*names: str) -> dict[str, Any]:
        return {name: options.pop(name) for name in names}

    try:
        rules = Rules(**taken("strict", "rtol", "atol", "ignore", "ignore_unset", "steps", "carry"))
    except ValueError as error:
        raise click.UsageError(f"--{error}") from None
    shared = taken("extent", "block", "shared", "pointers") | {
        name: options[name] for name in ("include", "define", "device")
    }
    shared |= {
        name: split_words(options.pop(f"port_{name}"), f"--port-{name}") for name in ("compiler", "flags")
    }
    ports = tuple(PortSpec(file=file, **shared) for file in options.pop("ports"))
    manifest = manifest_of(options["inputs"])
    likely = manifest.routine or next((port.file.name or port.file.path.stem for port in ports), None)
    gold = Choice(
        **taken("files", "include", "define", "routine", "setup"), likely=likely, restored=manifest.saved
    )
    batches, save = list(options.pop("batch").items()), options.pop("save")
    if len(batches) > 1:
        raise click.UsageError("--batch is given twice, but columns lie along one axis.")
    is_first = options.pop("batch_axis") == "first"
    return Request(
        gold=gold,
        ports=ports,
        rules=rules,
        batch=next(iter(batches), None),
        is_batch_first=is_first,
        save=save and Path(save),
        defaults=click.get_current_context().obj or Defaults(),
        **options,
    )


def _check(request: Request, sweep: SweepRange | None) -> None:
    if not 0 < request.timeout < 1e9:
        raise click.UsageError(f"--timeout is {request.timeout}. Give a number of seconds above 0.")
    if sweep and request.save:
        raise click.UsageError("--save keeps one set of inputs, so it cannot go with --sweep.")
