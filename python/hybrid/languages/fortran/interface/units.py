"""Have gfortran read one copy: that settles its form, and gives its symbol tables and its .mod files."""

import gzip
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hybrid.cache import cached_value
from hybrid.errors import CompileError
from hybrid.languages.fortran.compilers import FORM_FLAGS, LENIENT, gfortran, write_source
from hybrid.languages.fortran.interface.dump import Scope, add_blank_commons, parse_scopes
from hybrid.languages.fortran.text.copies import Copy
from hybrid.languages.fortran.text.draft import Draft
from hybrid.languages.fortran.text.expansion import INCLUDE_ADVICE
from hybrid.languages.fortran.text.opening import programs_as_modules
from hybrid.languages.fortran.text.outline import parent_types
from hybrid.languages.fortran.text.repair import Gap, Lost, Repair
from hybrid.process.tools import Finished, require_success, run_tool

_MOST_REPAIRS = 60
_TREE = "tree.txt"
_ERROR = re.compile(r"(?m)^(.+?):(\d+):(?:\d+:)? (?:Fatal )?Error: (.*)")
_NO_MODULE = re.compile(r"Cannot (?:open|read) module file '(\w+)\.mod'")
_NO_HEADER = "open included file"
_PERHAPS = ", perhaps because "


@dataclass(frozen=True)
class Unit:
    """A copy that compiles."""

    path: Path
    text: str
    form: str
    needs: str
    """A digest of the .mod files that it reads. Empty for a file that another compiler takes as it is."""


@dataclass(frozen=True)
class Reading:
    unit: Unit
    scopes: list[Scope]
    modules: dict[str, bytes]
    """Its .mod and .smod files."""
    programs: set[str]
    """The main programs that became modules."""
    parents: dict[str, str]
    """The type that each extends, which the symbol tables do not tell from a first component."""
    lost: dict[str, Lost]
    gaps: list[Gap]

    @property
    def exports(self) -> dict[str, set[str]]:
        """The symbol tables do not show a module's default access, but its .mod file lists only what is
        public."""
        modules = {name[:-4]: content for name, content in self.modules.items() if name.endswith(".mod")}
        return {
            name: set() if name in self.programs else _public_names(content)
            for name, content in modules.items()
        }


@dataclass(frozen=True)
class Setting:
    """All that the reading of a copy depends on, beside the copy."""

    flags: Sequence[str]
    modules: Mapping[str, bytes]
    """Those that it uses."""
    lost: Mapping[str, Lost]
    missing: Mapping[str, str]
    is_lenient: bool


def read_unit(copy: Copy, setting: Setting) -> Reading:
    needs = hashlib.sha256(repr(sorted(setting.modules.items())).encode()).hexdigest()

    def read(folder: Path) -> Reading:
        for name, content in setting.modules.items():
            (folder / name).write_bytes(content)
        return _read(copy, setting, folder, needs)

    key = [
        *gfortran().key,
        copy.text,
        needs,
        repr((copy.forms, setting.flags, setting.lost, setting.missing, setting.is_lenient)),
    ]
    return cached_value("fortran-unit", key, read)


def _read(copy: Copy, setting: Setting, folder: Path, needs: str) -> Reading:
    failures: list[Finished] = []
    for form in copy.forms:
        draft = Draft(copy.text, form)
        edits, programs = programs_as_modules(draft) if "contains" in draft.code else ([], set())
        for text, converted in [(draft.edited(edits), programs)] * bool(programs) + [(copy.text, set())]:
            done, text, repair = _compile(text, form, setting, folder)
            if done.returncode == 0:
                scopes = parse_scopes(done.stdout)
                if (folder / _TREE).exists():
                    add_blank_commons(scopes, (folder / _TREE).read_text(encoding="latin-1"))
                made = {
                    path.name: path.read_bytes()
                    for path in folder.glob("*mod")
                    if path.name not in setting.modules
                }
                lost = (
                    {name: each for name, each in repair.lost.items() if each and name not in setting.lost}
                    if repair
                    else {}
                )
                return Reading(
                    Unit(copy.path, text, form, needs),
                    scopes,
                    made,
                    converted,
                    parent_types(draft),
                    lost,
                    repair.gaps if repair else [],
                )
        failures.append(done)
    # In the wrong form, errors start early. The form that got furthest shows the user's real mistake.
    failure = max(failures, key=lambda done: int([*re.findall(r":(\d+):\d+:", done.stderr), 0][0]))
    advice = INCLUDE_ADVICE if _NO_HEADER in failure.stderr else ""
    if missing := _NO_MODULE.search(failure.stderr):
        advice = f"Add the file that defines the module {missing[1]}, or the folder of its .mod file with -I."
    require_success(failure, f"{copy.path} does not compile", advice)
    raise CompileError


def _compile(text: str, form: str, setting: Setting, folder: Path) -> tuple[Finished, str, Repair | None]:
    """Errors are repaired only in a file that has met a missing module."""

    def attempt(text: str, *more: str) -> Finished:
        command = [*gfortran().command, *LENIENT, *setting.flags, *FORM_FLAGS[form], "-fsyntax-only", *more]
        dumps = ["-fdump-fortran-original", f"-fdump-tree-original={_TREE}"]
        return run_tool([*command, *dumps, "-x", "f95", write_source(folder / "source.f90", text)], folder)

    if not (setting.lost or setting.missing):
        done = attempt(text, "-fmax-errors=5")
        if not (
            setting.is_lenient
            and done.returncode
            and (_NO_MODULE.search(done.stderr) or _NO_HEADER in done.stderr)
        ):
            return done, text, None
    repair = Repair(Draft(text, form), setting.lost, setting.missing)
    for _ in range(_MOST_REPAIRS):
        repaired = repair.draft.edited(repair.edits)
        done = attempt(
            repaired,
            "-fmax-errors=200",
            "-fno-diagnostics-show-caret",
            *["-fimplicit-none"] * bool(repair.doubt),
        )
        if not done.returncode or not _mend(repair, _errors(done.stderr)):
            break
    return done, repaired, repair


def _errors(messages: str) -> list[tuple[str, str, str]]:
    # An error with two places gives each on a line of its own.
    return _ERROR.findall(
        re.sub(r"(?m)^(.+:\d+:\d+:)\n(?:.+:\d+:\d+:)?\s*(?=(?:Fatal )?Error)", r"\1 ", messages)
    )


def _mend(repair: Repair, errors: list[tuple[str, str, str]]) -> bool:
    """Tell whether anything new was cut."""
    for file, number, error in errors:
        if module := _NO_MODULE.search(error):
            return repair.lose_module(
                module[1], f"the module {module[1]} is missing (used at {Path(file).name}:{number})"
            )
    # gfortran forgets the whole of a bad declaration, and then complains where its good variables are used.
    return any(
        sum(cut(file, int(number), error, _cause(repair, error)) for file, number, error in errors)
        for cut in (repair.thin_at, repair.cut_at)
    )


def _cause(repair: Repair, error: str) -> str:
    """The compiler does not say whether an error follows from what is missing, or is the line's own."""
    causes = [
        repair.doubt,
        *repair.missing.values(),
        *(cause for lost in repair.lost.values() for cause in lost.values()),
    ]
    suspect = next(filter(None, causes), "").rpartition(_PERHAPS)[2]
    return f"{error}{_PERHAPS}{suspect}" if suspect and _NO_HEADER not in error else error


def _public_names(module: bytes) -> set[str]:
    text = gzip.decompress(module).decode("latin-1")
    generics = re.findall(r"\(\s*'([^']+)'\s+'[^']*'(?:\s+\d+)+\s*\)", text)
    return {*generics, *re.findall(r"'([^']+)'", text.rstrip().rpartition("\n\n")[2])}
