"""Read a ``hybrid.toml``. A mistake inside one check breaks that check alone."""

import difflib
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hybrid.errors import InputError
from hybrid.source_files import read_source
from hybrid.suite.keys import Settings, is_table, merged, read_settings

_SECTIONS = {"defaults", "check"}


@dataclass(frozen=True)
class Entry:
    """One ``[check.NAME]``, with the defaults."""

    file: Path
    name: str
    settings: Settings = field(default_factory=dict)
    inherited: frozenset[tuple[str, str]] = frozenset()
    """The names that only the defaults' tables give, each after its key. Its routine need not have them."""
    mistake: str | None = None

    @property
    def place(self) -> str:
        return f"{self.file.name}, [check.{self.name}]"


def read_suite(file: Path) -> list[Entry]:
    document = _parsed(file)
    for name in sorted(document.keys() - _SECTIONS):
        close = "".join(
            f" Did you mean {each}?" for each in difflib.get_close_matches(name.lower(), _SECTIONS, 1)
        )
        raise InputError(f"{file} has {name} at its top.{close} Keys go under [defaults] or [check.NAME].")
    checks = document.get("check")
    if not checks or not isinstance(checks, dict):
        raise InputError(f"{file} has no checks. Start each with a line such as [check.viscosity].")
    try:
        defaults = _settings(document.get("defaults", {}))
    except InputError as error:
        raise InputError(f"{file}, [defaults]: {error}") from None
    return [_entry(file.absolute(), name, table, defaults) for name, table in checks.items()]


def _parsed(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_source(file, errors="replace"))
    except (ValueError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{file} is not TOML: {error}.") from None


def _settings(table: Any) -> Settings:
    if not isinstance(table, dict):
        raise InputError("it is a single value, but must be a table of keys.")
    return read_settings(table)


def _entry(file: Path, name: str, table: Any, defaults: Settings) -> Entry:
    try:
        own = _settings(table)
    except InputError as error:
        return Entry(file, name, mistake=str(error))
    settings = merged(defaults, own)
    shared, named = (
        {(key, each) for key in filter(is_table, part) for each in part[key]} for part in (defaults, own)
    )
    lacking = [key for key in ("gold", "port") if not settings.get(key)]
    mistake = f'it has no {lacking[0]}. Add {lacking[0]} = "FILE".' if lacking else None
    return Entry(file, name, settings, frozenset(shared - named), mistake)
