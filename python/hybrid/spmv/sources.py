"""The sparse kernels, and how they are compiled and launched."""

from pathlib import Path
from typing import Any

from hybrid.device import C_TYPES, Device, Kernel, Source, ceil_div
from hybrid.operands import DType

WARP = 32
BLOCK = 128

KERNELS = {
    "check_csr": ("check_csr",),
    "thread": ("spmv_thread",),
    "lanes": ("spmv_lanes",),
    "exchange": ("pack", "add_to_rows"),
    "sliced_arrange": ("profile_rows", "count_pieces", "list_pieces", "count_uses", "label_columns"),
    "sliced_encode": ("survey_slices", "write_slices", "share_diagonals"),
    "sliced_decode": ("measure_rows", "read_entries", "replace_values"),
    "sliced_multiply": (
        "begin",
        "multiply<true>",
        "multiply<false>",
        "multiply_few_diagonals",
        "multiply_hot",
        "multiply_several",
        "add_partials",
    ),
}


def source(file: str, scalar: DType | None = None, index: DType | None = None) -> Source:
    types = {"SCALAR": scalar, "INDEX": index}
    defines = tuple(f"{name}={C_TYPES[dtype]}" for name, dtype in types.items() if dtype is not None)
    return Source(
        Path(__file__).parent / "kernels" / f"{file}.cu",
        KERNELS[file],
        defines,
        fused=False,
    )


def load(
    device: Device, file: str, scalar: DType | None = None, index: DType | None = None
) -> dict[str, Kernel]:
    return device.load(source(file, scalar, index))


def launch(kernel: Kernel, threads: int, *arguments: Any) -> None:
    """Launch at least `threads` threads, in whole warps."""
    kernel(ceil_div(threads, BLOCK), BLOCK, *arguments)
