"""Turn a user's CUDA into the C++ that the emulator compiles, and say what it cannot run."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hybrid.device.emulator.build import HEADERS, build_watched, entries
from hybrid.device.emulator.library import Library
from hybrid.errors import CompileError, UnavailableError
from hybrid.languages.c.debug_info import addresses
from hybrid.languages.c.declarations import Declaration, arguments, declarations, tokens
from hybrid.languages.c.expansion import with_includes
from hybrid.languages.cuda.reader import CudaFile

_LAUNCH = re.compile(r'"(?:\\.|[^"\\\n])*"|(?<!operator)<\s*<\s*<(?P<configuration>[^;]*?)>\s*>\s*>\s*(?=\()')
_TOOLKIT_HEADER = re.compile(
    r"(cu(b/|da|blas|sparse|fft|rand|solver|pti)|thrust/|nv|mma|device_|vector_|texture|cooperative).*"
)
_LACKING = {
    "CUB": r"cub ::",
    "Thrust": r"thrust ::",
    "inline PTX": r'(asm|__asm__|__asm) (\w+ )*\( "[^"]',
    "half precision": r"(__half2?|__nv_bfloat162?|__float2half\w*) ",
    "tensor cores": r"(nvcuda|wmma) ::",
    "textures": r"(cudaTextureObject_t|cudaSurfaceObject_t|tex[123]D\w*) ",
    "cuBLAS": r"cublas[A-Z]\w* ",
    "cuSPARSE": r"cusparse[A-Z]\w* ",
    "cuSOLVER": r"cusolver[A-Z]\w* ",
    "cuFFT": r"cufft[A-Z]\w* ",
    "cuRAND": r"curand(State\w*|_\w+|[A-Z]\w*) ",
    "CUDA graphs": r"cudaGraph\w* ",
    "clusters": r"(__cluster_dims__|this_cluster) ",
    "host threads": r"(pthread_create \(|std :: j?thread )",
}
_ANY_LACKING = re.compile(
    "|".join(f" (?P<_{number}>{pattern})" for number, pattern in enumerate(_LACKING.values()))
)


def lacking(used: Iterable[Declaration]) -> list[str]:
    """What the emulator is known not to have."""
    text = "".join(f" {token.text}" for each in used for token in each.tokens) + " "
    numbers = {int(str(found.lastgroup)[1:]) for found in _ANY_LACKING.finditer(text)}
    return [name for number, name in enumerate(_LACKING) if number in numbers]


def cannot_run(name: str, needs: Sequence[str]) -> UnavailableError:
    return UnavailableError(
        f"The emulator cannot run {name}, which needs {' and '.join(needs)}. Check it on a GPU."
    )


def explained(error: CompileError, file: CudaFile, name: str, voucher: str | None) -> Exception:
    """Why the emulator's build failed. `voucher` is a compiler that does build the code."""
    lines = str(error).splitlines()
    cause = next((line for line in lines[1:] if re.search("error|not defined", line)), lines[-1])
    missing = [each for each in file.expansion.missing if not _is_built_in(each)]
    if not voucher and not missing:
        return CompileError(
            f"{error}\nIf nvcc builds it, install nvcc, and the check will say what the emulator lacks."
        )
    though = f", though {voucher} builds it" if voucher else ""
    headers = f" It does not have {', '.join(missing)}." if missing else ""
    return UnavailableError(
        f"The emulator cannot run {name}{though}: {cause.strip()}.{headers} Check it on a GPU."
    )


def build_kernels(file: CudaFile, kernels: Sequence[str], variables: Sequence[str]) -> tuple[Library, Path]:
    unit = (
        translated(file.device_code(kernels), wraps_kernels=False)
        + addresses([*kernels, *variables])
        + entries(kernels)
    )
    path = build_watched(file.path, [file.beside_c_library(unit)], _flags(file), has_host_code=False)
    return Library(path, file.path), path


def build_host(files: Sequence[CudaFile], name: str, variables: Sequence[str]) -> tuple[Library, Path]:
    """The function and the variables are in the first file."""
    units = []
    for file in files:
        file.require_readable()
        units.append(translated(file.expansion.text, wraps_kernels=True) + _declared_symbols(file))
    units[0] += addresses([name, *variables]) + entries([name])
    path = build_watched(files[0].path, units, _flags(files[0]), has_host_code=True)
    return Library(path, files[0].path, has_host_code=True), path


def _flags(file: CudaFile) -> list[str]:
    return [*file.options.standard, *(flag for flag in file.options.macros if "NDEBUG" in flag)]


def _is_built_in(header: str) -> bool:
    is_declared = re.fullmatch(r"cuda(_runtime(_api)?)?\.h|(device|vector)_\w+\.h", header)
    return bool(is_declared) or (HEADERS / header).is_file()


def translated(text: str, wraps_kernels: bool) -> str:
    edits = [*_launches(text), *_kernel_bodies(text, wraps_kernels)]
    pieces, done = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [text[done:start], replacement]
        done = end

    def include(name: str) -> str:
        # A toolkit among the system's headers would clash with the emulator's own.
        is_dropped = _TOOLKIT_HEADER.fullmatch(name) and not (HEADERS / name).is_file()
        return "" if is_dropped else f"#if __has_include(<{name}>)\n#include <{name}>\n#endif"

    return with_includes("".join([*pieces, text[done:]]), include)


def _launches(text: str) -> Iterable[tuple[int, int, str]]:
    for found in _LAUNCH.finditer(text):
        if found["configuration"] and (closing := arguments(tokens(text, found.end()))[1]):
            configuration = " ".join(
                line for line in found["configuration"].split("\n") if not line.startswith("#")
            )
            yield found.start(), found.end(), re.sub(r"(?m)^(?!#line).*", "", found[0])
            yield closing.end, closing.end, f", hybrid_emulator::launch({configuration})"


def _kernel_bodies(text: str, wraps: bool) -> Iterable[tuple[int, int, str]]:
    bounds: dict[str, str] = {}
    for each in declarations(text):
        if "__global__" not in each.specifiers or not each.function:
            continue
        name = each.qualified(each.function.text)
        for token in each.outline:
            if token.text == "__launch_bounds__" and each.after(token)[0]:
                # Its text may have commas that no bracket hides, so the compiler takes the first.
                groups = each.after(token)
                bounds[name] = f"hybrid_emulator::first({text[groups[0][0].start : groups[-1][-1].end]})"
        if not each.has_body:
            continue
        start, end = next(token.end for token in each.outline if token.text == "{"), each.tokens[-1].start
        if wraps:
            # A reference reaches the GPU as an address, which may be the host's.
            captures = ", &".join(["=", *each.references()])
            head = f' hybrid_emulator::kernel("{name}", {bounds.get(name, 1024)}, [{captures}]() mutable {{'
            yield start, start, head
            yield end, end, "});"
        elif name in bounds:
            yield start, start, f" hybrid_emulator::bound_threads({bounds[name]});"


def _declared_symbols(file: CudaFile) -> str:
    def declared(name: str, is_managed: bool) -> str:
        is_open = "true" if is_managed else f"std::is_const_v<decltype({name})>"
        return f"hybrid_emulator::declare_symbol(&{name}, sizeof {name}, {is_open}), "

    symbols = (
        each
        for each in file.variables
        if each.is_on_device and "__shared__" not in each.declaration.specifiers
    )
    calls = (declared(each.name, "__managed__" in each.declaration.specifiers) for each in symbols)
    return f"static const bool hybrid_symbols[] = {{{''.join(calls)}true}};\n"
