"""``--inputs``: the table of the kinds of file."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hybrid.check.gold.given import from_python
from hybrid.check.inputs.archive import Manifest, read_archive, read_manifest
from hybrid.check.inputs.datasets import read_hdf5, read_netcdf
from hybrid.check.inputs.reading import Context, Reading
from hybrid.check.named_file import NamedFile
from hybrid.check.user_code import failure, load_function
from hybrid.errors import InputError
from hybrid.harness import calling
from hybrid.process import watchdog


class MissingValuesError(InputError):
    """Its arguments are the names."""


def read_inputs(file: NamedFile, context: Context) -> Reading:
    reading = _reader(file)(file, context)
    data = reading.given.data.renamed(context.path)
    if len(data.values) < len(reading.given.data.values):
        raise InputError(
            f"Two names in {file} stand for one value, as if they differ only in case. Rename one."
        )
    data = dataclasses.replace(
        data, values={name: _scalar_if_single(value) for name, value in data.values.items()}
    )
    given = dataclasses.replace(reading.given, data=data, origins=dict.fromkeys(data.values, str(file)))
    return dataclasses.replace(reading, given=given)


def manifest_of(file: NamedFile | None) -> Manifest:
    """What must be known of the inputs before the gold is compiled."""
    return read_manifest(file.path) if file and not file.name and _reader(file) is _from_npz else Manifest()


def _reader(file: NamedFile) -> Callable[[NamedFile, Context], Reading]:
    return next(
        (read for suffixes, read in _READERS.items() if file.path.suffix.lower() in suffixes.split()),
        _from_npz,
    )


def _from_npz(file: NamedFile, context: Context) -> Reading:
    if file.name:
        raise InputError(f"--inputs {file} names a function, but {file.path} is not a Python file.")
    return Reading(read_archive(file.path))


def _from_function(file: NamedFile, context: Context) -> Reading:
    function, values = load_function(file, "inputs"), context.values
    parameters = calling.named_parameters(function)[1:]
    if missing := [p.name for p in parameters if p.default is p.empty and p.name.lower() not in values]:
        raise MissingValuesError(*missing)
    keywords = {p.name: values[p.name.lower()] for p in parameters if p.name.lower() in values}
    if any(p.kind == p.VAR_KEYWORD for p in inspect.signature(function).parameters.values()):
        keywords |= {name: value for name, value in values.items() if name not in map(str.lower, keywords)}
    try:
        with watchdog.one_call():
            data = function(np.random.default_rng(0), **keywords)
    except (Exception, SystemExit) as error:
        raise failure(file.path, error) from None
    if not isinstance(data, Mapping) or not all(isinstance(name, str) for name in data):
        raise InputError(f"{file} returned a {type(data).__name__}. Return a dict of the inputs by name.")
    return Reading(from_python(context.gold, data), used=frozenset(map(str.lower, keywords)))


def _scalar_if_single(value: Any) -> Any:
    """A file cannot tell Python's 0.2, which fits any real, from an FP64 one."""
    if np.ndim(value):
        return value
    scalar = np.asarray(value)[()]
    return scalar.item() if scalar.dtype in (np.float64, np.complex128, np.int64) else scalar


_READERS = {
    ".py": _from_function,
    ".npz": _from_npz,
    ".nc .nc4 .cdf": read_netcdf,
    ".h5 .hdf5 .hdf .he5": read_hdf5,
}
