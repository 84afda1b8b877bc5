"""A file of CUDA, C or C++ as a port: choose its kernel or its host function."""

import re
from pathlib import Path

from hybrid.check.gold.routine import GoldRoutine
from hybrid.check.ports.host import UNTESTED_DIRECTIVES, HostPort
from hybrid.check.ports.kernel import KernelPort
from hybrid.check.ports.spec import PortSpec
from hybrid.device import Device
from hybrid.errors import InputError, UnavailableError
from hybrid.harness.protocol import Port
from hybrid.languages.c.building import build_plain, read_plain
from hybrid.languages.c.host_function import HostFunction
from hybrid.languages.c.options import Options
from hybrid.languages.c.source_file import Definition, SourceFile
from hybrid.languages.cuda.host_code import build_host_function
from hybrid.languages.cuda.kernel import LoadedKernel
from hybrid.languages.cuda.reader import CudaFile, read_cuda
from hybrid.source_files import absolute, include_folders, list_macros

_INCLUDES_RUNTIME = re.compile(r"(?m)^#include <(cuda|cub|hip/|thrust/)")
_DIRECTIVES = re.compile(r"(?m)^#pragma (omp|acc) ")
_OFFLOADS = re.compile(r"(?m)^#pragma (omp +target|acc)\b")


def load_port(spec: PortSpec, gold: GoldRoutine) -> Port:
    options = Options(
        tuple(include_folders(spec.include)), list_macros(spec.define), spec.compiler, spec.flags
    )
    file = _read(absolute(spec.file.path), options)
    chosen = _choose(file, spec, gold.signature.name)
    name = chosen.instance(spec.file.name)
    if isinstance(file, CudaFile) and chosen is file.kernels.get(chosen.name):
        return KernelPort(LoadedKernel(file, name, spec.extent, spec.block, spec.shared))
    variables = file.host_variables({each.name for each in gold.build.catalog.variables.values()})

    def build(device: Device, is_first: bool) -> HostFunction:
        if isinstance(file, CudaFile):
            return build_host_function(file, chosen, name, variables, device, needs_voucher=is_first)
        return build_plain(file, chosen, name, variables)

    port = HostPort(
        name, gold.signature, build, spec.device, spec.pointers, is_emulable=isinstance(file, CudaFile)
    )
    if _OFFLOADS.search(file.expansion.text) and spec.device == "emulator":
        raise UnavailableError(
            f"The emulated device runs only Fortran's directives, and {file.path.name} has its own. "
            "With --device auto it runs on the CPU, untested."
        )
    if _DIRECTIVES.search(file.expansion.text):
        port.findings = [UNTESTED_DIRECTIVES]
    return port


def _read(path: Path, options: Options) -> SourceFile:
    if path.suffix.lower() not in (".cu", ".cuh", ".hip"):
        plain = read_plain(path, options)
        text = plain.expansion.text
        # A macro may hide the markers from any compiler but CUDA's.
        may_be_cuda = "__global__" in text or b"__CUDACC__" in path.read_bytes()
        uses_runtime = path.suffix != ".c" and _INCLUDES_RUNTIME.search(text)
        if not uses_runtime and not (may_be_cuda and read_cuda(path, options).kernels):
            return plain
    return read_cuda(path, options)


def _choose(file: SourceFile, spec: PortSpec, routine: str) -> Definition:
    """With --extent a kernel is meant, and without it a host function, wherever both would do."""
    kernels, functions = file.kernels, file.host_functions
    tables = [kernels, functions] if spec.extent else [functions, kernels]
    if name := spec.file.name:
        stem = name.partition("<")[0].strip()
        among = next(
            (each for each in tables if any(stem in (d.name, d.short_name) for d in each.values())), None
        )
        return file.choose(name, among or {**kernels, **functions}, "function")

    def named(table: dict[str, Definition]) -> list[Definition]:
        return [each for each in table.values() if each.short_name.lower().removesuffix("_") == routine]

    if spec.extent and kernels:
        return file.choose(next((each.name for each in named(kernels)), None), kernels, "kernel")
    offered = [
        each
        for each in functions.values()
        if not each.declaration.specifiers & {"static", "inline", "__host__"}
    ]
    for table, candidates in ((functions, named(functions)), (kernels, named(kernels)), (functions, offered)):
        if len(candidates) == 1:
            return file.choose(candidates[0].name, table, "function")
    if functions and not kernels and not offered:
        raise InputError(f"{file.path} has no function named {routine}. Name one of {', '.join(functions)}.")
    return file.choose(None, {**kernels, **{each.name: each for each in offered}}, "function")
