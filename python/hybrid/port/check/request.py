"""What the user asked ``hybrid check`` for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hybrid.harness.protocol import Rules


@dataclass(frozen=True)
class NamedFile:
    """``FILE[:NAME]``."""

    path: Path
    name: str | None

    def __str__(self) -> str:
        return f"{self.path.name}:{self.name}" if self.name else self.path.name


@dataclass(frozen=True, kw_only=True)
class Request:
    """Names are in lower case, and values are still as they were typed."""

    files: tuple[Path, ...]
    include: tuple[str, ...]
    define: tuple[str, ...]
    routine: str | None
    setup: str | None
    ports: tuple[NamedFile, ...]
    extent: str | None
    block: str | None
    shared: str
    values: Mapping[str, str]
    shapes: Mapping[str, str]
    ranges: Mapping[str, str]
    inputs: NamedFile | None
    save: Path | None
    rules: Rules
    timeout: float
