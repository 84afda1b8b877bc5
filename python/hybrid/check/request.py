"""What the user asked ``hybrid check`` for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from hybrid.check.choice import Choice
from hybrid.check.named_file import NamedFile
from hybrid.check.ports.spec import PortSpec
from hybrid.harness.verdict.rules import Rules

Unused = dict[tuple[str, str], str | None]
"""For an option and a name that nothing has, such as ``("set", "dampign")``, what it may be a slip for."""


@dataclass(frozen=True)
class Defaults:
    """What a suite gives to all its checks."""

    names: frozenset[tuple[str, str]] = frozenset()
    """Each after its option. The gold may lack those of ``set``, ``shape`` and ``range``."""
    note_unused: Callable[[Unused], None] = lambda unused: None
    """It is called in a child process."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """Names are in lower case, and values are still as they were typed."""

    gold: Choice
    scratch: tuple[str, ...]
    ports: tuple[PortSpec, ...]
    device: str
    values: Mapping[str, str]
    shapes: Mapping[str, str]
    ranges: Mapping[str, str]
    bindings: Mapping[str, str]
    batch: tuple[str, str] | None
    """The name and the count."""
    is_batch_first: bool
    inputs: NamedFile | None
    save: Path | None
    rules: Rules
    timeout: float
    defaults: Defaults = Defaults()
