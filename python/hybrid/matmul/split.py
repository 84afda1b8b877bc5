"""Plan the split product, which gets FP32's accuracy from Hopper's FP16 tensor cores."""

import itertools
from dataclasses import dataclass

from hybrid.device import Device, Source, ceil_div
from hybrid.device.dense_launch import Launch, matrix_form, runs_along_rows
from hybrid.errors import UnavailableError
from hybrid.matmul.portable import KERNELS, require_float32
from hybrid.operands import Array

ARCHITECTURE = "sm_90"

PREPARE = Source(KERNELS / "split" / "prepare.cu", ("split_prepare",), architecture="sm_90a")
REPAIR = Source(KERNELS / "split" / "repair.cu", ("split_repair",), fused=False)
STAGES = {64: 8, 128: 7, 192: 5}
"""For each width of tile, how many stages fit in shared memory."""

# These mirror format.cuh and multiply.cu.
_TILE_ROWS = _PATCH_EDGE = 128
_CLUSTER_BLOCKS = 2
_STEP_TERMS = 32
_LINE_STEP_BYTES, _LINE_BYTES, _BARRIER_BYTES, _COUNT_BYTES = 128, 16, 8, 4
_MULTIPLY_THREADS, _REPAIR_THREADS = 384, 256

# Measured on an H100, for each width: the seconds that a tile takes for each term, and to start and end.
_TILE_SECONDS = {64: (9.5e-9, 2.5e-6), 128: (14.5e-9, 4.5e-6), 192: (22.3e-9, 7.0e-6)}
# A product this long runs at the card's power limit, where the widest tile wins by moving the least data.
_POWER_BOUND_SECONDS = 3e-3
_LAUNCH_SECONDS = 8e-6
_PREPARE_BYTE_RATE, _PREPARE_TERM_SECONDS = 2.8e12, 4e-9
# Lines of more terms than this do not all stay in the L2 cache between the two passes over them.
_SHORT_LINE_TERMS = 2048


@dataclass(frozen=True)
class Tiling:
    """How a product with `terms` terms is cut up. `rows` and `columns` count the padding."""

    width: int
    rows: int
    terms: int
    columns: int
    blocks: int

    @classmethod
    def of(cls, m: int, k: int, n: int, multiprocessors: int, width: int) -> "Tiling":
        rows, columns = _round_up(m, _TILE_ROWS * _CLUSTER_BLOCKS), _round_up(n, width)
        blocks = min(
            rows * columns // (_TILE_ROWS * width), multiprocessors - multiprocessors % _CLUSTER_BLOCKS
        )
        return cls(width, rows, k, columns, blocks)

    def estimated_seconds(self) -> float:
        waves = ceil_div(self.rows * self.columns, _TILE_ROWS * self.width * self.blocks)
        for_each_term, to_start = _TILE_SECONDS[self.width]
        # Each value is read twice and written once.
        preparing = (
            max(12 * (self.rows + self.columns) / _PREPARE_BYTE_RATE, _PREPARE_TERM_SECONDS) * self.terms
        )
        return _LAUNCH_SECONDS + preparing + waves * (to_start + for_each_term * self.terms)


def best_tiling(m: int, k: int, n: int, multiprocessors: int) -> Tiling:
    tilings = [Tiling.of(m, k, n, multiprocessors, width) for width in STAGES]
    quickest, widest = min(tilings, key=Tiling.estimated_seconds), tilings[-1]
    is_power_bound = quickest.estimated_seconds() > _POWER_BOUND_SECONDS
    is_close = widest.estimated_seconds() < 1.1 * quickest.estimated_seconds()
    return widest if is_power_bound and is_close else quickest


def multiply_source(width: int) -> Source:
    defines = (f"TILE_WIDTH={width}", f"STAGES={STAGES[width]}")
    return Source(KERNELS / "split" / "multiply.cu", ("split_multiply",), defines, architecture="sm_90a")


def split(device: Device, a: Array, b: Array, c: Array, width: int | None = None) -> Launch:
    require_float32("split", c.dtype)
    if device.architecture != ARCHITECTURE:
        raise UnavailableError(f"split needs a Hopper GPU such as the H100, not the {device.name}. Use auto.")
    if a.size == 0:
        return lambda a, b, c: c.fill(0)
    (m, k), n = a.shape, b.shape[1]
    sizes = (m, k, n, device.multiprocessors)
    tiling = Tiling.of(*sizes, width) if width else best_tiling(*sizes)
    patches = ceil_div(m, _PATCH_EDGE) * ceil_div(n, _PATCH_EDGE)
    prepare, multiply, repair = map(device.kernel, (PREPARE, multiply_source(tiling.width), REPAIR))
    ring_bytes = STAGES[tiling.width] * ((_TILE_ROWS + tiling.width) * _LINE_STEP_BYTES + 2 * _BARRIER_BYTES)

    a_block, b_block = _lines_to_a_block(a), _lines_to_a_block(b.T)
    prepare_blocks = tiling.rows // a_block + tiling.columns // b_block
    prepare_threads = 512 if k <= _SHORT_LINE_TERMS else 1024

    # The workspace holds A's steps, B's steps, A's lines, B's lines and the doubts, at these offsets.
    lines, line_bytes = (tiling.rows, tiling.columns), _LINE_STEP_BYTES * ceil_div(k, _STEP_TERMS)
    parts = [count * each for each in (line_bytes, _LINE_BYTES) for count in lines] + [patches * _COUNT_BYTES]
    b_steps, a_lines, b_lines, doubts, workspace_bytes = itertools.accumulate(parts)
    a_form, b_form, c_form = map(matrix_form, (a, b, c))

    def launch(a: Array, b: Array, c: Array) -> None:
        device.require_memory(workspace_bytes, "The split product's copy of its operands")
        # CuPy's pool gives this memory out again only to later work on the same stream.
        workspace = device.xp.cuda.alloc(workspace_bytes)
        start = workspace.ptr
        product = device.struct(
            *(a.data.ptr, *a_form, b.data.ptr, *b_form, c.data.ptr, *c_form),
            *(start, start + a_lines, tiling.rows, _TILE_ROWS, a_block),
            *(start + b_steps, start + b_lines, tiling.columns, tiling.width, b_block),
            start + doubts,
        )
        prepare(prepare_blocks, prepare_threads, product)
        multiply(tiling.blocks, _MULTIPLY_THREADS, product, shared=ring_bytes)
        repair(patches, _REPAIR_THREADS, product)

    return launch


def _lines_to_a_block(lines: Array) -> int:
    """A few long lines can stay in the cache, but lines that lie side by side are best read 32 at once."""
    if lines.shape[1] <= _SHORT_LINE_TERMS:
        return 16
    return 8 if runs_along_rows(lines) else 32


def _round_up(count: int, step: int) -> int:
    return step * ceil_div(count, step)
