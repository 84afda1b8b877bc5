"""Read a saved report. The record's own types say what each field may hold."""

import dataclasses
import functools
import json
import reprlib
import sys
import types
import typing
from pathlib import Path
from typing import Any, Literal

from hybrid.errors import InputError
from hybrid.report.json_format import SCHEMA
from hybrid.report.maps import is_drawable
from hybrid.report.record import Comparison, Description, Map, Report

MOST_BYTES = 256 * 2**20

_MAY_BE_NEGATIVE = {"checksum", "checksum_imaginary", "lower_bounds"}
_KIND_NAMES = {str: "text", bool: "true or false", int: "a whole number", float: "a number", list: "a list"}


class _MisfitError(Exception):
    """A part of the document is not what the record holds there."""


def read_report(path: Path) -> Report:
    """Fields that this release does not know are skipped."""
    document = _read_json(path)
    if not isinstance(document, dict) or "schema" not in document:
        raise InputError(f'{path} is not a report: it has no "schema". Name a file that --json wrote.')
    try:
        if (schema := _convert(document["schema"], int, "schema")) != SCHEMA:
            raise InputError(
                f"{path} has schema {schema}, and this release reads schema {SCHEMA}. Upgrade hybrid-gold."
            )
        report: Report = _convert(document, Report, "")
        if document.get("verdict") != report.verdict:
            stated = reprlib.repr(document.get("verdict"))
            raise _MisfitError(f"its verdict is {stated}, but its reports come to {report.verdict!r}")
    except _MisfitError as misfit:
        raise InputError(f"{path} is not a sound report: {misfit}. Save it again with --json.") from None
    return report


def _read_json(path: Path) -> Any:
    try:
        with path.open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    if len(data) > MOST_BYTES:
        raise InputError(f"{path} is over {MOST_BYTES >> 20} MiB, the limit for a report. Check the path.")
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}. Name a whole file that --json wrote.") from error


def _convert(value: Any, kind: Any, where: str) -> Any:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return _convert_to_any_of(value, parts, where)
    if origin is Literal:
        _require(value in parts, value, where, " or ".join(parts))
        return value
    if origin is list:
        _require(isinstance(value, list), value, where, "a list")
        return [_convert(item, parts[0], f"{where}[{number}]") for number, item in enumerate(value)]
    if origin is dict or dataclasses.is_dataclass(kind):
        _require(isinstance(value, dict), value, where, "an object")
        if kind == Description:
            # It is only shown and compared, so whatever a later release puts there will do.
            return value
        if origin is dict:
            return {key: _convert(item, parts[1], f"{where}.{key}") for key, item in value.items()}
        return _record(value, kind, where)
    if kind in (int, float):
        return _number(value, kind, where)
    _require(type(value) is kind, value, where, _KIND_NAMES[kind])
    return value


def _convert_to_any_of(value: Any, kinds: tuple[Any, ...], where: str) -> Any:
    if value is None and types.NoneType in kinds:
        return None
    first, *others = (kind for kind in kinds if kind is not types.NoneType)
    try:
        return _convert(value, first, where)
    except _MisfitError as misfit:
        if not others:
            raise
        try:
            return _convert_to_any_of(value, tuple(others), where)
        except _MisfitError:
            raise misfit from None


def _number(value: Any, kind: type, where: str) -> Any:
    # Other tools write 648.0 as 648, and 3 as 3.0.
    is_number = type(value) in (int, float) and abs(value) <= (2**63 if kind is int else sys.float_info.max)
    _require(is_number and (kind is float or value == int(value)), value, where, _KIND_NAMES[kind])
    field = where.rpartition(".")[2].partition("[")[0]
    _require(value >= 0 or field in _MAY_BE_NEGATIVE, value, where, "0 or more")
    return kind(value)


def _record(given: dict[str, Any], kind: Any, where: str) -> Any:
    values = {}
    for field in dataclasses.fields(kind):
        place, value = f"{where}.{field.name}".lstrip("."), given.get(field.name)
        has_default = not (field.default is field.default_factory is dataclasses.MISSING)
        if field.name not in given and not has_default:
            raise _MisfitError(f"{place} is missing")
        if value is not None or not has_default:
            values[field.name] = _convert(value, _types_of(kind)[field.name], place)
    record = kind(**values)
    if isinstance(record, Map) and not is_drawable(record):
        raise _MisfitError(f"{where}.cells is not a grid of digits that fits its shape")
    if isinstance(record, Comparison) and not _follows_from_results(record):
        raise _MisfitError(f"{where}.verdict is {record.verdict!r}, which its results contradict")
    return record


def _follows_from_results(comparison: Comparison) -> bool:
    verdicts = {result.verdict for result in comparison.results} - {"not_run"}
    if "mismatch" in verdicts:
        return comparison.verdict == "mismatch"
    return comparison.verdict != "match" or verdicts == {"match"}


@functools.cache
def _types_of(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _require(holds: bool, value: Any, where: str, expected: str) -> None:
    if not holds:
        raise _MisfitError(f"{where} is {'null' if value is None else reprlib.repr(value)}, not {expected}")
