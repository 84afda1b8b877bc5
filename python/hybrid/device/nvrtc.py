"""Compile CUDA source with NVRTC, which needs no GPU.

CuPy's own compiler adds -ftz=true, which flushes subnormals, and cannot target sm_90a.
"""

import json
from pathlib import Path
from typing import Any

from hybrid.cache import cached_build
from hybrid.device.source import Source
from hybrid.errors import CompileError, UnavailableError


def compile_binary(source: Source, architecture: str) -> tuple[Path, dict[str, str]]:
    """The cached machine code of `source`, and the symbol of each of its kernels."""
    nvrtc, version = library()
    if architecture.startswith("gfx"):
        options = [f"--offload-arch={architecture}", f"-ffp-contract={'fast' if source.fused else 'off'}"]
    else:
        options = [f"-arch={architecture}", f"--fmad={str(source.fused).lower()}", "-lineinfo"]
        # Without this, NVRTC 13.0 takes a generic lambda inside a kernel for host code.
        options.append("-default-device")
    options.append("-std=c++17")

    expressions = [*source.kernels, *(f"&{name}" for name in source.symbols)]

    def build(folder: Path) -> None:
        program = nvrtc.createProgram(source.read(), str(source.path), [], [])
        try:
            for name in expressions:
                nvrtc.addNameExpression(program, name)
            try:
                nvrtc.compileProgram(program, [*options, *source.preprocessor_options()])
            except nvrtc.NVRTCError:
                log = nvrtc.getProgramLog(program).strip("\0\n ")
                raise CompileError(f"{source.path} does not compile for {architecture}:\n{log}") from None
            symbols = {name: nvrtc.getLoweredName(program, name) for name in expressions}
            # CuPy reaches hipRTC's code object through getPTX.
            code = nvrtc.getPTX(program) if architecture.startswith("gfx") else nvrtc.getCUBIN(program)
        finally:
            nvrtc.destroyProgram(program)
        # CuPy cuts off the last byte, which it takes for the end of a string.
        (folder / "kernels.cubin").write_bytes(code + b"\0")
        (folder / "symbols.json").write_text(json.dumps(symbols))

    folder = cached_build("nvrtc", [version, *options, *source.cache_key()], build)
    return folder / "kernels.cubin", json.loads((folder / "symbols.json").read_text())


def library() -> tuple[Any, str]:
    try:
        from cupy.cuda import nvrtc

        return nvrtc, str(nvrtc.getVersion())
    except (ImportError, OSError, RuntimeError) as error:
        raise UnavailableError(
            f"NVRTC, the CUDA compiler, cannot be loaded ({error}). "
            'Install it with: pip install "cupy-cuda13x[ctk]" (cupy-cuda12x for a CUDA 12 driver).'
        ) from error
