"""The emulator's matrix instructions, against AMD's layout of operands in lanes."""

from pathlib import Path

import numpy as np
import pytest

from hybrid.device import Source, select_device

PROBE = Source(
    Path(__file__).with_name("mfma_probe.cu"),
    ("mfma_probe<4>", "mfma_probe<16>", "mfma_probe<32>"),
    ("HYBRID_WARP_SIZE=64",),
)
LANE = np.arange(64)


@pytest.mark.parametrize(
    ("edge", "terms", "registers", "block", "term", "row_of"),
    [
        (4, 1, 4, LANE // 4, 0 * LANE, lambda r: r),
        (16, 4, 4, 0 * LANE, LANE // 16, lambda r: 4 * (LANE // 16) + r),
        (32, 2, 16, 0 * LANE, LANE // 32, lambda r: 8 * (r // 4) + 4 * (LANE // 32) + r % 4),
    ],
    ids=["4x4x1", "16x16x4", "32x32x2"],
)
def test_each_lane_gets_its_elements_of_the_product(edge, terms, registers, block, term, row_of):
    random = np.random.default_rng(0)
    shapes = [(edge, terms), (terms, edge), (edge, edge)]
    a, b, c = (random.integers(100, size=(16, *shape)).astype("float32") for shape in shapes)

    def in_lanes(matrices):
        return np.stack([matrices[block, row_of(r), LANE % edge] for r in range(registers)], axis=1)

    d = in_lanes(c)
    kernel = select_device("emulator").load(PROBE)[f"mfma_probe<{edge}>"]
    kernel(1, 64, a[block, LANE % edge, term], b[block, term, LANE % edge], d)

    np.testing.assert_array_equal(d, in_lanes(c + a @ b))
