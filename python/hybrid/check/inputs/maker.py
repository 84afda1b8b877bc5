"""Make the inputs of a check from ``--set``, ``--inputs``, ``--shape`` and ``--range``."""

import dataclasses
import difflib
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from hybrid.case import Batch
from hybrid.check.gold.beginning import Beginning, begin, plan_start, variables_reached
from hybrid.check.gold.columns import Columns, columns_of
from hybrid.check.gold.given import Given
from hybrid.check.gold.routine import GoldRoutine
from hybrid.check.inputs.files import MissingValuesError, read_inputs
from hybrid.check.inputs.options import RANDOM, Options, find, option, shape_option
from hybrid.check.inputs.reading import Context
from hybrid.check.inputs.state import StateFiller
from hybrid.check.request import Request
from hybrid.command.status import command_line
from hybrid.errors import InputError
from hybrid.languages.fortran.call import program
from hybrid.languages.fortran.call.binder import is_made_here, sizes_from_arrays
from hybrid.languages.fortran.call.snapshot import Snapshot
from hybrid.languages.fortran.interface.signature import Argument, Signature
from hybrid.languages.fortran.interface.values import blank
from hybrid.memory import require_host_memory
from hybrid.report.wording import first_few
from hybrid.sizes import parse_sizes, size_of

_MOST_NAMES = 20
# Above the likeness of nx to x, since a default is often meant for another routine.
_SLIP_LIKENESS = 0.7
_Names = Collection[str] | None
"""None for a port that might take any."""


class InputMaker:
    def __init__(
        self, request: Request, gold: GoldRoutine, ports: Sequence[_Names], asked: Sequence[_Names]
    ) -> None:
        """`ports` holds the names that each port takes, and `asked` those that it is seen to ask for."""
        self._request, self._gold, self._ports, self._asked = request, gold, ports, asked
        self._options = options = Options(request, gold)
        self.findings: list[str] = []
        self.bound_in_file: set[str] = set()
        self.batch = None
        if request.batch:
            name, count = request.batch
            self.batch = Batch(
                name,
                size_of(parse_sizes(count)[0], (options.short | options.values).get),
                request.is_batch_first,
            )
            if not self.batch.count:
                raise InputError(f"--batch {name}={count}: the count must be 1 or more.")
            options.short[name] = self.batch.count
        self._file = Given()
        # What a path with no subscripts stands for is known only when the program has started.
        self._values = {
            path: value
            for path, value in options.values.items()
            if "%" not in path or not self._has_elements(path)
        }
        self._state = StateFiller(gold, options, self._values)
        self._origins = self._state.origins

    def make(self, missing_options: list[str]) -> Given:
        gold = self._gold
        used = self._read_data(missing_options)
        self._refuse_unknown_names(used)
        unknown = self._options.names_in_shapes() - {*self._values, *self._options.ranges, *self._sizes()}
        missing_options = [
            *(option("set", name, "N") for name in sorted(unknown) if not gold.is_state(name)),
            *missing_options,
        ]
        if gold.setup:
            if missing := self._missing(gold.setup, ()):
                outputs = [each.name for each in gold.setup.arguments if each.intent == "out"]
                raise _incomplete(
                    gold.signature.name, [*missing, *self._missing(gold.signature, outputs), *missing_options]
                )
            self._fill(gold.setup, self._begin(with_setup=False))
        self._state.fill_variables(self._sizes())
        beginning = self._begin()
        while self._state.fill(beginning, self._sizes(), self._file.is_whole):
            beginning = self._begin()
        beginning.state.load(
            self._given().data.renamed(
                lambda path: path if path in self._origins and gold.is_state(path) else None
            )
        )
        if missing := [
            *self._unset_sizes(beginning),
            *self._missing(gold.signature, beginning.provided),
            *self._state.missing,
            *missing_options,
        ]:
            raise _incomplete(gold.signature.name, missing)
        self._fill(gold.signature, beginning)

        if self._request.inputs and (
            made_up := [
                path
                for path, origin in self._origins.items()
                if origin == RANDOM and path not in self._file.data.values
            ]
        ):
            self.findings.append(f"{self._request.inputs} has no {', '.join(made_up)}, so that is random.")
        given = self._given()
        return dataclasses.replace(
            given,
            data=given.data.renamed(
                lambda path: path if gold.entity(path) or self._is_taken(path, used) else None
            ),
        )

    def _given(self) -> Given:
        file, state = self._file, self._state
        own = Snapshot(dict(self._values), state.lower_bounds, state.objects)
        # What an option replaces is no longer the array that it shared its memory with.
        data = (
            file.data.renamed(
                lambda path: None if path in self._origins or path in self._options.values else path
            )
            | own
        )
        kept = {name for name, origin in self._origins.items() if origin == "--set"}
        return dataclasses.replace(
            file, data=data, origins={**file.origins, **self._origins}, kept=file.kept | kept
        )

    def _columns(self) -> Columns:
        shaped = {
            name: _stand_in(name, bounds[1])
            for name in self._options.shapes
            if (bounds := self._options.bounds(name, self._values))
        }
        return columns_of(self._gold.signature, self.batch, self._values | shaped)

    def _sizes(self) -> dict[str, Any]:
        """The values of one call so far, and the sizes that their shapes and ``--shape`` give away."""
        column = self._columns().first(self._values)
        shaped = {
            name: _stand_in(name, bounds[1])
            for name in self._options.shapes
            if not np.ndim(column.get(name, 0)) and (bounds := self._options.bounds(name, column))
        }
        signatures = filter(None, (self._gold.setup, self._gold.signature))
        return {
            name: size
            for each in signatures
            for name, size in sizes_from_arrays(each, column | shaped).items()
        } | column

    def _begin(self, with_setup: bool = True) -> Beginning:
        gold, given, sizes = self._gold, self._given(), self._sizes()
        program.provide(gold.build, gold.names, variables_reached(gold, given))
        start = plan_start(gold, given, sizes, Snapshot())
        return begin(gold, gold.build, start if with_setup else dataclasses.replace(start, setup=None), sizes)

    def _read_data(self, missing_options: list[str]) -> set[str]:
        if not (file := self._request.inputs):
            return set()
        context = Context(
            self._gold,
            self._options.short | self._values,
            columns_of(self._gold.signature, self.batch, {}),
            lambda name: any(name in (names or ()) for names in self._ports),
            self._request.bindings,
            self.bound_in_file,
        )
        try:
            reading = read_inputs(file, context)
        except MissingValuesError as error:
            raise _incomplete(
                str(file), [*(option("set", name, "VALUE") for name in error.args), *missing_options]
            ) from None
        self._file, data = reading.given, reading.given.data.values
        self.findings += reading.findings
        if unused := [name for name in data if not self._gold.entity(name) and not self._is_taken(name, ())]:
            self.findings.append(f"Nothing takes {', '.join(unused)} of {file}.")
        for path, value in data.items():
            is_replaced = find(self._options.values, path) is not None or find(self._options.ranges, path)
            if (
                is_replaced
                and (entity := self._gold.entity(path))
                and np.ndim(value)
                and not find(self._options.shapes, path)
            ):
                self._values[path], self._origins[path] = self._options.make(path, entity, np.shape(value))
                self._state.lower_bounds[path] = reading.given.data.lower_bounds.get(path, ())
            elif not is_replaced:
                self._values[path] = value
        return set(reading.used)

    def _has_elements(self, path: str) -> bool:
        parts = path.split("%")
        return any(
            getattr(self._gold.entity("%".join(parts[:count])), "rank", 0) and "(" not in parts[count - 1]
            for count in range(1, len(parts))
        )

    def _is_taken(self, name: str, used_by_inputs: Collection[str]) -> bool:
        """Whether a name that the Fortran lacks goes on to the ports."""
        # Else one port in Python would seem to use every default of a suite, a misspelt one too.
        ports = self._asked if ("set", name) in self._options.inherited else self._ports
        return "%" not in name and any(
            name not in used_by_inputs if names is None else name in names for names in ports
        )

    def _refuse_unknown_names(self, used: set[str]) -> None:
        gold, options = self._gold, self._options
        used = (
            used
            | options.names_in_shapes()
            | (parse_sizes(self._request.batch[1])[0].names if self._request.batch else set())
        )
        unknown = [
            ("set", name)
            for name in options.values
            if not gold.entity(name) and name not in used and not self._is_taken(name, ())
        ]
        unknown += [
            (flag, name)
            for flag, names in (("range", options.ranges), ("shape", [*options.shapes, *options.idle_shapes]))
            for name in names
            if not gold.entity(name)
        ]
        self._note_unused_defaults([each for each in unknown if each in options.inherited])
        if unknown := [each for each in unknown if each not in options.inherited]:
            flag, path = unknown[0]
            holder, mark, name = path.rpartition("%")
            owner = gold.entity(holder) if mark else None
            names = (
                gold.catalog.types[owner.derived].components
                if owner and owner.derived and not owner.unsupported
                else None
            )
            close = difflib.get_close_matches(
                name, names or [*gold.arguments, *(each.name for each in gold.catalog.variables.values())], 1
            )
            others = (
                f"{holder} has {', '.join(names)}."
                if names
                else (
                    f"{gold.signature.name} takes "
                    f"{', '.join(each.name for each in gold.signature.arguments)}."
                )
            )
            raise InputError(
                f"--{flag} {path}: nothing has that name. "
                f"{f'Did you mean {holder}{mark}{close[0]}?' if close else others}"
            )

    def _note_unused_defaults(self, unused: Sequence[tuple[str, str]]) -> None:
        gold, options = self._gold, self._options

        def meant(path: str) -> str | None:
            unnamed = {*gold.arguments, *gold.used, *(each.path for each in gold.parts)} - options.names
            return next(iter(difflib.get_close_matches(path, unnamed, 1, _SLIP_LIKENESS)), None)

        self._request.defaults.note_unused(
            {(flag, options.inherited[flag, path]): meant(path) for flag, path in unused}
        )

    def _unset_sizes(self, beginning: Beginning) -> list[str]:
        paths = (
            []
            if self._gold.setup or self._file.is_whole
            else map(self._gold.path, self._gold.signature.outer_sizes.values())
        )
        return [
            option("set", path, "N")
            for path in paths
            if path not in self._values
            and path.rpartition(".")[2] not in self._values
            and not np.any(beginning.state.read(path))
        ]

    def _missing(self, signature: Signature, provided: Collection[str]) -> list[str]:
        missing, sizes, is_spread = [], self._sizes(), bool(signature.takes_arrays and self._columns().axes)
        for argument in filter(self._is_needed, signature.arguments):
            name = argument.name
            if np.ndim(self._values.get(name, 0)) or name in provided:
                continue
            if not all(axis.upper for axis in argument.dimensions) and name not in self._options.shapes:
                missing.append(shape_option(name, argument))
            if name not in sizes and argument.intent != "out" and name not in self._gold.scratch:
                missing += self._options.lacking(name, argument, bool(argument.rank) or is_spread)
        return missing

    def _is_needed(self, argument: Argument) -> bool:
        is_named = argument.name in {*self._values, *self._options.names}
        is_kept = argument.name in self._options.values and bool(argument.rank)
        return (
            not argument.is_held
            and (is_kept or not is_made_here(argument))
            and (is_named or not argument.optional)
        )

    def _fill(self, signature: Signature, beginning: Beginning) -> None:
        options, columns = self._options, self._columns()
        outer = {
            name: value
            for name, path in signature.outer_sizes.items()
            if (value := beginning.state.read(path)) is not None
        }
        # Scalars come first, since they may size the arrays.
        for argument in sorted(
            filter(self._is_needed, signature.arguments), key=lambda each: bool(each.rank)
        ):
            name, sizes = argument.name, outer | self._sizes() | dict(beginning.provided)
            if (
                np.ndim(self._values.get(name, 0))
                or (name in beginning.provided and name not in options.names)
                or (name in sizes and not argument.rank and name not in options.shapes)
            ):
                continue
            shape: Any
            if name in options.shapes and not signature.takes_arrays:
                shape = (options.bounds(name, outer | sizes | self._state.sizes(beginning)) or ((), (None,)))[
                    1
                ]
            else:
                shape = argument.shape(sizes) if argument.sized_by <= sizes.keys() else (None,)
            if any(extent is None for extent in shape):
                raise _incomplete(self._gold.signature.name, [shape_option(name, argument)])
            is_shared = (
                signature is not self._gold.signature
                or (name in options.values and not signature.takes_arrays)
                or name in self._gold.scratch
            )
            shape = shape if is_shared else columns.shape(shape)
            is_work_space = name in self._gold.scratch and argument.type != "real"
            if name not in {*options.values, *options.ranges} and (argument.intent == "out" or is_work_space):
                self._values[name] = blank(argument, shape)
            else:
                self._values[name], self._origins[name] = options.make(name, argument, shape)


def _incomplete(subject: str, missing: list[str]) -> InputError:
    missing = list(dict.fromkeys(missing))
    parts = (
        each.split()[1].partition("=")[0].strip("'") if "=" in each else each.split()[0] for each in missing
    )
    listed = first_few(dict.fromkeys(parts), _MOST_NAMES)
    return InputError(
        f"{subject} needs more to run: {listed}. Complete this command, where a "
        f"scalar that is only written may have any value:\n  {command_line()} {' '.join(missing)}"
    )


def _stand_in(name: str, shape: tuple[int, ...]) -> Any:
    require_host_memory(math.prod(shape), f"--shape {name}")
    return np.broadcast_to(0, shape)
