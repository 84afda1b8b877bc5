"""Load what ``--port`` names: a CUDA kernel, a Python function or a rewritten Fortran routine."""

import re
from pathlib import Path

from hybrid.errors import InputError
from hybrid.harness.adapters import as_port
from hybrid.harness.protocol import Port
from hybrid.port import formula
from hybrid.port.check.request import NamedFile, Request
from hybrid.port.check.user_code import load_function
from hybrid.port.cuda.kernel import LoadedKernel
from hybrid.port.cuda.port import KernelPort
from hybrid.port.cuda.reader import read_cuda
from hybrid.port.fortran.build import Build
from hybrid.port.fortran.signature import Catalog, Signature, matches
from hybrid.port.fortran.sources import find_sources, list_macros
from hybrid.port.fortran_port import FortranPort
from hybrid.port.gold import LoadedGold

_CUDA = {".cu", ".cuh", ".hip", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp"}
_FORTRAN = {".f", ".for", ".ftn", ".fpp", ".f77", ".f90", ".f95", ".f03", ".f08", ".f18"}
_PROCEDURE = re.compile(r"(?im)^[^!\n]*?\b(?:subroutine|function)[ \t]+(\w+)")


def is_kernel(file: NamedFile) -> bool:
    return file.path.suffix.lower() in _CUDA


def is_python(file: NamedFile) -> bool:
    return file.path.suffix.lower() == ".py"


def load_port(file: NamedFile, request: Request, gold: LoadedGold) -> Port:
    if is_kernel(file):
        return KernelPort(load_kernel(file, request, gold.name), str(file))
    if is_python(file):
        port = as_port(load_function(file, gold.name))
        port.name = str(file)
        return port
    build, signature = load_routine(file, request, gold)
    return FortranPort(build, signature, str(file))


def load_kernel(file: NamedFile, request: Request, routine: str) -> LoadedKernel:
    source = read_cuda(file.path.absolute(), [Path(folder).absolute() for folder in request.include])
    name = file.name or next((name for name in source.kernels if name.lower() == routine), None)
    defines = tuple(list_macros(request.define))
    return LoadedKernel(source, name, defines, request.extent, request.block, request.shared)


def names_in_launch(request: Request) -> set[str]:
    texts = filter(None, (request.extent, request.block, request.shared))
    return {name for text in texts for part in text.split(",") for name in formula.names_in(part)}


def load_routine(file: NamedFile, request: Request, gold: LoadedGold) -> tuple[Build, Signature]:
    """The port's file takes the place of each of the gold's that defines the same module or routine."""
    if file.path.suffix.lower() not in _FORTRAN:
        raise InputError(f"Cannot tell the language of {file.path}. A port ends in .cu, .py, .f90 or .f.")
    (own,) = find_sources([file.path], request.include, request.define).files
    files = [source.path for source in gold.build.sources.files]
    if own.path.resolve() not in map(Path.resolve, files):
        defined = {name.lower() for name in _PROCEDURE.findall(own.path.read_text("latin-1"))}
        routines = gold.build.catalog.routines.values()
        replaced = {each.file for each in routines if not each.module and each.name in defined}
        replaced |= {source.path for source in gold.build.sources.files if source.provides & own.provides}
        files = [*(path for path in files if path not in replaced), own.path]
    folders: list[str | Path] = [
        *request.include,
        *dict.fromkeys(source.path.parent for source in gold.build.sources.files),
    ]
    build = Build(find_sources(files, [own.path.parent, *folders], request.define), "port")
    return build, _own_routine(build.catalog, file, gold.signature)


def _own_routine(catalog: Catalog, file: NamedFile, gold: Signature) -> Signature:
    """Never one of the gold's files that were built with it, which would match itself."""
    own = {key: each for key, each in catalog.routines.items() if each.file.resolve() == file.path.resolve()}
    if file.name:
        keys = matches(file.name, own)
    else:
        keys = matches(gold.qualified_name, own) or matches(gold.name, own) or list(own)
    if len(keys) != 1:
        raise InputError(
            f"{file.path} has no one routine named {file.name or gold.name}. "
            f"Name one with FILE:NAME: {', '.join(own) or 'it has none'}."
        )
    return own[keys[0]]
