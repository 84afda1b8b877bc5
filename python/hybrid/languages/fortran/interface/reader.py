"""Ask gfortran what the sources declare. Files are read on all cores, and again only when they change."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from hybrid.cache import cached_value
from hybrid.errors import CompileError
from hybrid.languages.fortran.compilers import gfortran
from hybrid.languages.fortran.interface.catalog import Catalog
from hybrid.languages.fortran.interface.declarations import (
    find_routines,
    find_saved,
    find_types,
    find_variables,
    typed_names,
)
from hybrid.languages.fortran.interface.units import Reading, Setting, read_unit
from hybrid.languages.fortran.text.copies import Copies, Copy, make_copies
from hybrid.languages.fortran.text.sources import Sources
from hybrid.process.tools import core_count, first_error


def read_catalog(sources: Sources, flags: Sequence[str]) -> Catalog:
    """What `sources` declare when they are compiled with `flags`."""

    @gfortran().blamed_if_broken()
    def read(folder: Path) -> Catalog:
        copies = make_copies(sources, [flag for flag in flags if flag[:2] in ("-D", "-U", "-I")])
        readings = _read_all(copies, sources, flags)
        sources.require_unchanged()
        return _catalog(str(sources), copies, readings)

    return cached_value("fortran-catalog", [*gfortran().key, sources.digest, *flags], read)


def _read_all(copies: Copies, sources: Sources, flags: Sequence[str]) -> list[Reading]:
    homes: dict[str, Future[Reading | CompileError]] = {}
    compiled = {path.name: path for path, _ in reversed(sources.checksums) if path.suffix == ".mod"}
    # The macros have done their work.
    options = [
        *(flag for flag in flags if flag[:2] not in ("-D", "-U")),
        *(f"-I{folder}" for folder in sources.folders),
    ]

    def read(copy: Copy, needed: Mapping[str, Future[Reading | CompileError]]) -> Reading | CompileError:
        outcomes = {name: future.result() for name, future in needed.items()}
        readings = [each for each in outcomes.values() if isinstance(each, Reading)]
        modules = {
            f"{name}.mod": compiled[f"{name}.mod"].read_bytes()
            for name in copy.uses
            if f"{name}.mod" in compiled
        }
        modules |= {name: content for each in readings for name, content in each.modules.items()}
        lost = {
            name: each for reading in readings for name, each in reading.lost.items() if name in copy.uses
        }
        reasons = {
            name: copies.unreadable[name]
            for name in sorted(copy.uses - needed.keys())
            if name in copies.unreadable
        }
        reasons |= {name: str(each) for name, each in outcomes.items() if isinstance(each, CompileError)}
        missing = {
            name: f"the module {name} does not compile ({_place_and_error(reason)})"
            for name, reason in reasons.items()
        }
        try:
            return read_unit(copy, Setting(options, modules, lost, missing, sources.is_lenient))
        except CompileError as error:
            # A file that was only found, and that the routine may never need, is as good as missing.
            if copy.path in sources.files or copy.path in copies.roots:
                raise
            return error

    futures = []
    with ThreadPoolExecutor(core_count()) as pool:
        for copy in copies.files:
            futures.append(
                pool.submit(read, copy, {name: homes[name] for name in sorted(copy.uses & homes.keys())})
            )
            homes |= dict.fromkeys(copy.provides, futures[-1])
    return [reading for future in futures if isinstance(reading := future.result(), Reading)]


def _place_and_error(message: str) -> str:
    lines = message.splitlines()
    return " ".join(dict.fromkeys([lines[min(1, len(lines) - 1)], first_error(message)])).strip()


def _catalog(description: str, copies: Copies, readings: list[Reading]) -> Catalog:
    files = {reading.unit.path: reading.scopes for reading in readings}
    scopes = [scope for each in files.values() for scope in each]
    exports = {name: public for reading in readings for name, public in reading.exports.items()}
    programs = {name for reading in readings for name in reading.programs}
    types = find_types(
        scopes, {key: parent for reading in readings for key, parent in reading.parents.items()}
    )
    variables = find_variables(scopes, exports, types)
    return Catalog(
        description=description,
        routines=find_routines(files, exports, variables, types),
        variables=variables,
        types=types,
        saved=find_saved(scopes, types),
        typed_names=typed_names(scopes),
        statement_functions=frozenset(
            n for s in scopes for n, each in s.symbols.items() if "STATEMENT-PROC" in each.attributes
        ),
        units=tuple(reading.unit for reading in readings),
        modules={name: content for reading in readings for name, content in reading.modules.items()},
        gaps=tuple(gap for reading in readings for gap in reading.gaps),
        notes=copies.notes,
        cut_words=copies.cut_words | {key for key, each in variables.items() if each.owner in programs},
    )
