"""A user's source files: what they include, the order to compile them in, and how they are laid out."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hybrid.errors import InputError

MAX_BYTES = 64 * 2**20
FREE, FIXED, FIXED_LONG = "free", "fixed", "fixed, with long lines"

_FIXED_SUFFIXES = {".f", ".for", ".ftn", ".fpp", ".f77"}
_LINE_START = r"(?im)^[ \t]*+"
# A macro can hold the name of a file to include, so each quoted #define is a candidate too.
_INCLUDE = re.compile(
    _LINE_START + r"""(?:!\$ +)?(?:#?[ \t]*+include|#[ \t]*+define[ \t]+\w+)[ \t]*+["'<]([^"'>\n]+)"""
)
_PREPROCESSOR = re.compile(r"(?m)^#[ \t]*+(?:if|include|define|undef)")
_COMMENT = re.compile(r"!(?!\$ ).*")
_STATEMENT = r"(?im)(?:^|;)[ \t]*+(?:!\$ +)?"
_GAP = r"(?:\n {5}[^\s0]|[\s&,:]){1,200}+"
_MODULE = re.compile(rf"{_STATEMENT}module{_GAP}(\w+)[ \t]*+(?:$|;|(?<= {{8}})\w)")
_SUBMODULE = re.compile(rf"{_STATEMENT}submodule *\( *(\w+) *(?:: *(\w+) *)?\) *(\w+)")
_USE = re.compile(rf"{_STATEMENT}use{_GAP}(?:non_intrinsic{_GAP})?(\w+)")
_OFFLOAD = re.compile(_LINE_START + r"[!c*]\$(?:acc\b|omp[ \t]+(?:declare[ \t]+)?target\b)")
_OPENMP = re.compile(_LINE_START + r"[!c*]\$omp\b")

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Source:
    path: Path
    forms: tuple[str, ...]
    """The layouts that it may have, likeliest first. The compiler settles which."""
    is_preprocessed: bool
    provides: frozenset[str]
    uses: frozenset[str]


@dataclass(frozen=True)
class Sources:
    files: tuple[Source, ...]
    """In an order that compiles."""
    flags: tuple[str, ...]
    """The -I and -D options."""
    digest: str
    checksums: tuple[tuple[Path, bytes], ...]
    has_openmp: bool
    has_offload: bool
    """Whether there are OpenACC or OpenMP target directives."""

    def require_unchanged(self) -> None:
        """Keep a build of edited files from entering the cache under the digest of the old ones."""
        for path, checksum in self.checksums:
            if _checksum(_read(path)) != checksum:
                raise InputError(f"{path} has changed since it was loaded. Load it again.")

    def __str__(self) -> str:
        names = [source.path.name for source in self.files]
        return ", ".join(names) if len(names) <= 3 else f"{names[-1]} and {len(names) - 1} other files"


def find_sources(
    files: Iterable[StrPath],
    include: StrPath | Iterable[StrPath] = (),
    define: str | Iterable[str] | Mapping[str, object] = (),
) -> Sources:
    """Scan `files`. `include` and `define` are as for -I and -D: folders, and NAME or NAME=VALUE."""
    paths = list({path.resolve(): path for path in map(_absolute, files)}.values())
    if not paths:
        raise InputError("No Fortran file was named. Name at least one.")
    folders = [_absolute(name) for name in ([include] if isinstance(include, str | os.PathLike) else include)]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"The include folder {folder} does not exist. Check its name.")
    folders = list(dict.fromkeys([*folders, *(path.parent for path in paths)]))
    macros = list_macros(define)

    texts: dict[Path, str] = {}
    found = [_scan(path, folders, macros, texts) for path in paths]
    provided = {name for source in found for name in source.provides}
    compiled = sorted({f"{name}.mod" for source in found for name in source.uses - provided})
    for path in _existing(compiled, folders):
        texts[path] = _read(path)

    flags = (*(f"-I{folder}" for folder in folders), *(f"-D{macro}" for macro in macros))
    checksums = tuple((path, _checksum(text)) for path, text in texts.items())
    return Sources(
        files=_in_order(found),
        flags=flags,
        digest=_checksum(ascii((paths, flags, checksums))).hex(),
        checksums=checksums,
        has_openmp=any(map(_OPENMP.search, texts.values())),
        has_offload=any(map(_OFFLOAD.search, texts.values())),
    )


def _checksum(text: str) -> bytes:
    return hashlib.sha256(text.encode("latin-1")).digest()


def _absolute(name: StrPath) -> Path:
    return Path(name).expanduser().absolute()


def list_macros(define: str | Iterable[str] | Mapping[str, object]) -> list[str]:
    if isinstance(define, Mapping):
        define = [name if value is None else f"{name}={value}" for name, value in define.items()]
    macros = [define] if isinstance(define, str) else list(define)
    for macro in macros:
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, ]*\))?(=[^\n\0]*)?", macro):
            raise InputError(f"Cannot define {macro!r}. Write NAME or NAME=VALUE.")
    return macros


def _read(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot read {path}: it is not a file. Name the Fortran files themselves.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(
                f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a source file. Split it."
            )
        # One character a byte, as the compiler counts columns.
        return path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").decode("latin-1")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its name.") from None


def _existing(names: Iterable[str], folders: list[Path]) -> Iterator[Path]:
    # Unlike Path.is_file, this never raises on a name that is too long.
    return (folder / name for name in names for folder in folders if os.path.isfile(folder / name))  # noqa: PTH113


def _scan(path: Path, folders: list[Path], macros: list[str], texts: dict[Path, str]) -> Source:
    """Describe one file, and add it and all that it may include to `texts`."""
    own = texts[path] = _read(path)
    if "\0" in own or ("\r" in own and "\n" not in own):
        raise InputError(
            f"{path} is not text that a compiler reads. Save the source as UTF-8, with LF or CRLF."
        )
    family = [path]
    in_macros = [name for macro in macros for name in re.findall(r'="(.+)"', macro)]
    for member in family:
        names = [os.fsdecode(name.encode("latin-1")) for name in _INCLUDE.findall(texts[member])]
        for included in map(Path.resolve, _existing(names + in_macros, [member.parent, *folders])):
            if included not in family:
                family.append(included)
                texts[included] = texts.get(included) or _read(included)

    whole = "\n".join(texts[member] for member in family)
    code = _COMMENT.sub("", whole).lower()
    provides, uses = set(_MODULE.findall(code)), set(_USE.findall(code))
    for module, parent, name in _SUBMODULE.findall(code):
        provides.add(f"{module}@{name}")
        uses.add(f"{module}@{parent}" if parent else module)
    mentions_macro = any(re.split(r"\W", macro)[0] in own for macro in macros)
    by_suffix = path.suffix.isupper() or path.suffix == ".fpp"
    is_preprocessed = by_suffix or mentions_macro or bool(_PREPROCESSOR.search(own))
    return Source(path, _forms(path, whole), is_preprocessed, frozenset(provides), frozenset(uses))


def _forms(path: Path, text: str) -> tuple[str, ...]:
    # Past column 72, a fixed-form line holds either a card's label or code that must not be cut off.
    lines = (re.sub(r"^[ \d]{0,5}\t[1-9]?", " " * 6, line) for line in text.split("\n"))
    statements = (line[:6] + line[6:].partition("!")[0] for line in lines if line[:1] not in "cC*!#")
    tails = [line[71:].rstrip() for line in statements if line[72:].strip() and line.lstrip()[0] != "!"]
    fixed: tuple[str, ...] = (FIXED,)
    if tails:
        are_labels = all(re.fullmatch(r" [\w ]{1,8}", tail) for tail in tails)
        fixed = (FIXED, FIXED_LONG) if are_labels else (FIXED_LONG, FIXED)
    return (*fixed, FREE) if path.suffix.lower() in _FIXED_SUFFIXES else (FREE, *fixed)


def _in_order(sources: list[Source]) -> tuple[Source, ...]:
    homes: dict[str, Source] = {name: source for source in sources for name in source.provides}
    ordered: list[Source] = []
    seen: set[Path] = set()

    # A cycle is no error here: a USE that closes it may be one that the preprocessor drops.
    def visit(source: Source) -> None:
        if source.path not in seen:
            seen.add(source.path)
            for name in sorted(source.uses & homes.keys()):
                visit(homes[name])
            ordered.append(source)

    for source in sources:
        visit(source)
    return tuple(ordered)
