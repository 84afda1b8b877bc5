"""Link objects into a shared library, and compile shims into small libraries that call it."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from hybrid.cache import cached_build
from hybrid.languages.fortran.build.objects import compile_objects, large_data_flags
from hybrid.languages.fortran.build.variants import Recipe
from hybrid.languages.fortran.compilers import LENIENT, gfortran
from hybrid.languages.fortran.interface.catalog import Catalog
from hybrid.languages.fortran.text.sources import Sources
from hybrid.process.tools import Finished, require_success, run_tool

LIBRARY = "library.so"
SONAME = "hybrid-" + "0" * 32
"""The name by which a shim needs its library. Each copy in memory gets another of the same length."""

_RUNTIME, _ROUNDING = Path(__file__).with_name("runtime.c"), Path(__file__).with_name("rounding.c")
# A shim spells out each kind, and is the same code for every build. These are the flags that it must share.
_SHARED_FLAGS = re.compile(r"-f(default-|openmp$|pack-derived|no-align-commons|.*underscor|dec)")


def build_library(sources: Sources, catalog: Catalog, recipe: Recipe) -> Path:
    """The folder that holds the library and its .mod files."""

    @recipe.compiler.blamed_if_broken()
    def build(folder: Path) -> None:
        objects = compile_objects(sources, catalog, recipe, folder)
        sources.require_unchanged()
        _link(recipe, objects, folder, f"Cannot link {sources}")
        for name in objects:
            (folder / name).unlink()

    return cached_build(f"fortran-{recipe.name}", [*recipe.key, sources.digest], build)


def build_shim(
    text: str, library: Path, sources: Sources, catalog: Catalog, recipe: Recipe, optimise: bool
) -> Path:
    """A library of the entries in `text`. It serves every build whose .mod files are those in `library`."""
    command = [*recipe.command]
    if recipe.compiler.is_gnu:
        command = [*recipe.compiler.command, *LENIENT, *filter(_SHARED_FLAGS.match, recipe.flags), "-fPIC"]
        command += ["-ffree-line-length-none", "-foffload=disable", *large_data_flags(catalog)]
    command += ["-O2" if optimise else "-O0", "-shared"]

    @recipe.compiler.blamed_if_broken()
    def build(folder: Path) -> None:
        (folder / "shim.f90").write_text(text, encoding="utf-8")
        includes = [f"-I{each}" for each in (library, *sources.folders)]
        # COMMON blocks must be the library's, and not new ones.
        done = run_tool(
            [*command, *includes, "-Wl,--no-define-common", "shim.f90", library / LIBRARY, "-o", LIBRARY],
            folder,
        )
        require_success(
            done, f"Cannot reach {sources} from Python, since the code that does so does not compile"
        )

    modules = hashlib.sha256(
        b"".join(path.read_bytes() for path in sorted(library.glob("*.mod")))
    ).hexdigest()
    return cached_build("fortran-shim", [*recipe.compiler.key, *command, modules, text], build) / LIBRARY


def _link(recipe: Recipe, objects: list[str], folder: Path, problem: str) -> None:
    runtimes = [
        _runtime_object(source) for source in (_RUNTIME, *[_ROUNDING] * ("-frounding-math" in recipe.flags))
    ]
    runtimes += recipe.runtimes
    wrapped = [name.decode() for each in runtimes for name in re.findall(rb"__wrap_(\w+)", each.read_bytes())]
    options = ["--no-undefined", "-Bsymbolic", f"-soname={SONAME}", *(f"--wrap={name}" for name in wrapped)]
    if recipe.name == "coverage":
        options += ["--undefined=__gcov_dump", "--undefined=__gcov_reset"]
    libraries = [
        *recipe.libraries,
        *(f"-Wl,-rpath,{flag[2:]}" for flag in recipe.libraries if flag[:2] == "-L"),
    ]
    # Code may call omp_get_wtime and its like in a build that ignores directives.
    last = ["-Wl,--as-needed", "-lgomp"] if recipe.compiler.is_gnu else []

    def link(*extra: str) -> Finished:
        command = [*recipe.command, "-shared", f"-Wl,{','.join(options)}", *objects, *map(str, runtimes)]
        return run_tool([*command, *extra, *last, "-o", LIBRARY], folder)

    # The libraries may be a port's alone, so the gold takes them only if it needs some, and can find them.
    used = libraries if recipe.name == "port" else []
    done = link(*used)
    if "undefined reference" in done.stderr and used != libraries:
        absent = re.findall(r"cannot find (-l[^\s:]+)", link(*libraries).stderr)
        used = [flag for flag in libraries if flag not in absent]
        done = link(*used)
    # Main programs are never run, so there may be several.
    if set(re.findall(r"multiple definition of [`'](.+?)'", done.stderr)) == {"main"}:
        options.append("--allow-multiple-definition")
        done = link(*used)
    missing = sorted(set(re.findall(r"undefined reference to [`']([\w$]+)'", done.stderr)))
    # A routine that the sources lack matters only if it is called. A module that they lack may hold data.
    if missing and not any("_MOD_" in name for name in missing):
        (folder / "stand_ins.c").write_text(_stand_ins(missing))
        _compile_c(folder / "stand_ins.c", folder)
        done = link("stand_ins.o", *used)
    advice = "Add the files that define what is missing, or name their library in LDFLAGS." if missing else ""
    require_success(done, problem, advice)


def _stand_ins(symbols: Sequence[str]) -> str:
    lines = ["void hybrid_missing(const char* name);"]
    for number, symbol in enumerate(symbols):
        lines.append(f'void stand_in_{number}(void) __asm__("{symbol}");')
        lines.append(f'void stand_in_{number}(void) {{ hybrid_missing("{symbol.removesuffix("_")}"); }}')
    return "\n".join(lines)


def _runtime_object(source: Path) -> Path:
    folder = cached_build(
        "fortran-runtime", [*gfortran().key, source.name], lambda folder: _compile_c(source, folder)
    )
    return folder / f"{source.stem}.o"


def _compile_c(source: Path, folder: Path) -> None:
    done = run_tool(
        [*gfortran().command, "-O1", "-frounding-math", "-fno-builtin", "-fPIC", "-w", "-c", source], folder
    )
    require_success(done, "gfortran cannot compile C", "Install the gcc that belongs to it.")
