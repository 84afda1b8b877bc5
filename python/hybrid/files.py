"""Write files whole or not at all."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from hybrid.errors import InputError


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only when the block ends without an error."""
    with _explained(path):
        if _is_stream(path):
            with path.open("wb") as stream:
                yield stream
            return
        with _draft_beside(path) as draft:
            with draft.open("xb") as stream:
                yield stream
            draft.replace(path.resolve())


def require_writable(path: Path) -> None:
    """Raise `InputError` now if `whole_file` could not write `path` later."""
    with _explained(path):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only. Choose another path.")
        if not _is_stream(path):
            with _draft_beside(path) as draft:
                draft.touch()


def _is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/null, which must be written to and never replaced."""
    return path.exists() and not path.is_file()


@contextlib.contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    draft = path.resolve().with_name(f".hybrid-{secrets.token_hex(6)}.part")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another path.") from error
