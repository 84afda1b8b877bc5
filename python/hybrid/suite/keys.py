"""The keys of a check. They are the options of ``hybrid check``, and take their forms from those."""

import difflib
import reprlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import click

from hybrid.check.command import command
from hybrid.errors import InputError

Settings = dict[str, dict[str, str]]
"""For each key, its texts on the command line: a table's by their names, and the rest by themselves."""


def key_of(parameter: click.Parameter) -> str:
    if isinstance(parameter, click.Argument):
        return "gold"
    return next((flag[2:] for flag in parameter.opts if flag.startswith("--")), str(parameter.name))


PARAMETERS = {key_of(parameter): parameter for parameter in command.params}


def read_settings(table: Mapping[str, Any]) -> Settings:
    settings = {}
    for spelling, value in table.items():
        key = spelling.replace("_", "-")
        if key not in PARAMETERS:
            raise InputError(f"{spelling} is not a key. {nearest(spelling.lower(), PARAMETERS)}")
        settings[key] = _texts(key, value)
    return settings


def merged(defaults: Settings, own: Settings) -> Settings:
    """A check's value replaces the default, but a table adds to it."""
    tables = {key: defaults[key] | own[key] for key in defaults.keys() & own if is_table(key)}
    return defaults | own | tables


def arguments(settings: Settings) -> list[str]:
    """The words that follow ``hybrid check``."""
    # No file's name may pass for an option.
    words = [f"./{text}" if text[:1] == "-" else text for text in settings.get("gold", {}).values()]
    for key, texts in settings.items():
        if isinstance(option := PARAMETERS[key], click.Option):
            for text in texts.values():
                words += [option.opts[0]] if option.is_flag else [option.opts[0], text]
    return words


def without(settings: Settings, names: Collection[tuple[str, str]]) -> Settings:
    """Each of the `names` comes after the key of its table."""
    return {
        key: {name: text for name, text in texts.items() if (key, name) not in names}
        for key, texts in settings.items()
    }


def is_table(key: str) -> bool:
    return PARAMETERS[key].multiple and "=" in (PARAMETERS[key].metavar or "")


def nearest(word: str, known: Iterable[str]) -> str:
    names = sorted(known)
    if close := difflib.get_close_matches(word, names, 1):
        return f"Did you mean {close[0]}?"
    return f"There {'is' if len(names) == 1 else 'are'} {', '.join(names[:50]) or 'none'}."


def _texts(key: str, value: Any) -> dict[str, str]:
    parameter = PARAMETERS[key]
    form = parameter.metavar or "text"
    if getattr(parameter, "is_flag", False):
        _require(isinstance(value, bool), key, value, "true or false")
        return {key: ""} if value else {}
    if is_table(key):
        return _table(key, value, form)
    if parameter.multiple or parameter.nargs == -1:
        items = value if isinstance(value, list) else [value]
        _require(
            all(isinstance(item, str) and item for item in items), key, value, "text, or a list of texts"
        )
        return {item: item for item in items}
    if parameter.type in (click.INT, click.FLOAT):
        kinds, wanted = (
            ((int,), "a whole number") if parameter.type is click.INT else ((int, float), "a number")
        )
        _require(type(value) in kinds, key, value, wanted)
        return {key: str(value)}
    if "=" in form and isinstance(value, dict):
        _require(len(value) == 1, key, value, "a table with one name")
        return {key: next(iter(_table(key, value, form).values()))}
    takes_numbers = form == "X,Y" or form == "BYTES" or "NUMBER" in form
    _require(isinstance(value, str) or (takes_numbers and not isinstance(value, bool)), key, value, "text")
    return {key: _spelled(key, value, form)}


def _table(key: str, value: Any, form: str) -> dict[str, str]:
    """Its items may be given as on the command line too."""
    items = [value] if isinstance(value, str) else value
    if isinstance(value, dict):
        items = [f"{name}={_spelled(f'{key}.{name}', each, form)}" for name, each in value.items()]
    is_listed = isinstance(items, list) and all(isinstance(item, str) for item in items)
    _require(is_listed, key, value, f"a table, such as {{ {form.partition('=')[0].rstrip('[')} = ... }}")
    # Macros tell letter case apart, and Fortran does not.
    fold = str if key == "define" else str.lower
    return {fold(item.partition("=")[0].strip()): item for item in items}


def _spelled(key: str, value: Any, form: str) -> str:
    """A list fills a form of several parts, such as ``LO:HI`` or ``X,Y``."""
    mark = next((mark for mark in ":," if mark in form.rpartition("=")[2]), "")
    parts = value if mark and isinstance(value, list) else [value]
    wanted = "text or a number" + ". Put a name with a dot in quotes" * isinstance(value, dict)
    _require(all(isinstance(part, str | int | float) for part in parts), key, value, wanted)
    return mark.join(str(part).lower() if isinstance(part, bool) else str(part) for part in parts)


def _require(holds: bool, key: str, value: Any, wanted: str) -> None:
    if not holds:
        shown = str(value).lower() if isinstance(value, bool) else reprlib.repr(value)
        raise InputError(f"{key} is {shown}, but it must be {wanted}.")
