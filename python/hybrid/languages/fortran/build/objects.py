"""Compile each copy into an object. They need only the catalog's .mod files, so all compile at once."""

import functools
import math
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hybrid.cache import cached_build
from hybrid.languages.fortran.build.shim import restoring_statements
from hybrid.languages.fortran.build.variants import Recipe
from hybrid.languages.fortran.compilers import FORM_FLAGS, FREE, write_source
from hybrid.languages.fortran.interface.catalog import Catalog
from hybrid.languages.fortran.interface.units import Unit
from hybrid.languages.fortran.text.draft import DECLARATIVE, Draft
from hybrid.languages.fortran.text.opening import opening_edits, restoring_edits
from hybrid.languages.fortran.text.sources import Sources
from hybrid.process.tools import core_count, require_success, run_tool


def compile_objects(sources: Sources, catalog: Catalog, recipe: Recipe, folder: Path) -> list[str]:
    """Put in `folder` the objects, the .mod files in which all is public, and any notes for gcov."""
    includes = [f"-I{each}" for each in sources.folders]
    names = [f"{number}.o" for number in range(len(catalog.units))]
    if not recipe.compiler.is_gnu:
        for unit, name in zip(catalog.units, names, strict=True):
            # Its own preprocessor and its own extensions apply only to the user's own file.
            file = str(unit.path)
            if unit.needs:
                file = write_source(
                    folder / f"{name}.{'f90' if unit.form == FREE else 'f'}",
                    _opened(unit, sources, catalog, recipe),
                )
            command = [
                *recipe.command,
                *includes,
                *(f"-D{macro}" for macro in sources.macros),
                "-c",
                "-o",
                name,
                file,
            ]
            require_success(run_tool(command, folder), f"{unit.path} does not compile")
        return names

    closed = folder / "closed"
    closed.mkdir()
    for name, content in catalog.modules.items():
        (closed / name).write_bytes(content)
    directed = _add_directives(closed, catalog, recipe, includes)
    uncheckable = {routine.file for routine in catalog.routines.values() if routine.hides_sizes}

    def compile_one(unit: Unit) -> Path:
        text = _opened(unit, sources, catalog, recipe)
        # Under DWARF 5, addr2line names our copy in place of the user's file.
        flags = [*FORM_FLAGS[unit.form], "-gdwarf-4", "-g1", *large_data_flags(catalog)]
        flags += ["-fcheck=no-bounds"] * (recipe.name == "bounds" and unit.path in uncheckable)

        def build(entry: Path) -> None:
            # The source's own folder is searched first, so the open .mod files go elsewhere.
            (entry / "open").mkdir()
            source = write_source(entry / "source.f90", text)
            command = [*recipe.command, *flags, f"-I{closed}", *includes, "-Jopen", "-c", "-x", "f95", source]
            require_success(
                run_tool([*command, "-o", f"{entry.stem}.o"], entry), f"{unit.path} does not compile"
            )

        return cached_build("fortran-object", [*recipe.key, *flags, unit.needs, *directed, text], build)

    with ThreadPoolExecutor(core_count()) as pool:
        entries = list(pool.map(compile_one, catalog.units))
    shutil.rmtree(closed)
    for entry, name in zip(entries, names, strict=True):
        shutil.copy(entry / f"{entry.stem}.o", folder / name)
        for path in (*entry.glob("*.gcno"), *entry.glob("open/*.mod")):
            shutil.copy(path, folder)
    return names


def _add_directives(closed: Path, catalog: Catalog, recipe: Recipe, includes: list[str]) -> list[bytes]:
    """The catalog's .mod files were made with directives off. Make anew those in which one may matter."""
    if not recipe.dialect or not any(DECLARATIVE.search(unit.text) for unit in catalog.units):
        return []
    for unit in catalog.units:
        source = write_source(closed / "source.f90", unit.text)
        command = [*recipe.command, *FORM_FLAGS[unit.form], *includes, "-fsyntax-only", "-x", "f95", source]
        require_success(run_tool(command, closed), f"{unit.path} does not compile")
    return [path.read_bytes() for path in sorted(closed.glob("*.mod"))]


def large_data_flags(catalog: Catalog) -> list[str]:
    """On x86, fixed arrays of over 2 GB in all lie beyond the reach of the usual addresses."""
    fixed = [
        each
        for each in (*catalog.variables.values(), *catalog.saved.values())
        if each.layout == "explicit" and not each.unsupported
    ]
    size = sum(
        math.prod(n or 0 for n in each.shape({})) * (64 if each.derived else 2 * each.dtype.itemsize)
        for each in fixed
    )
    return ["-mcmodel=medium"] * (size > 2**30 and os.uname().machine == "x86_64")


def _opened(unit: Unit, sources: Sources, catalog: Catalog, recipe: Recipe) -> str:
    private: dict[str, tuple[str, ...]] = {}
    # A build that is timed keeps its private procedures so, since the optimiser does more with those.
    for routine in catalog.routines.values() if recipe.entries else ():
        if routine.file == unit.path and routine.is_private and routine.name not in recipe.entries:
            private[str(routine.module)] = (*private.get(str(routine.module), ()), routine.name)
    saved = [catalog.saved.get(key) for key in sources.restored]
    statements = tuple(restoring_statements(saved).items())
    return _edited(unit, tuple(private.items()), statements, catalog.statement_functions)


@functools.lru_cache(512)
def _edited(
    unit: Unit,
    private: tuple[tuple[str, tuple[str, ...]], ...],
    statements: tuple[tuple[str, str], ...],
    functions: frozenset[str],
) -> str:
    draft = Draft(unit.text, unit.form)
    restoring = restoring_edits(draft, dict(statements), functions) if statements else ()
    return draft.edited([*opening_edits(draft, dict(private)), *restoring])
