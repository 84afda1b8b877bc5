"""ENERGY as two launches. It gets CuPy arrays on a GPU, and NumPy arrays on the emulator."""

from pathlib import Path

import numpy as np

from hybrid import gpu

SOURCE = Path(__file__).with_name("energy.cu")
BLOCK = 256

sum_particles = gpu.load(SOURCE, "sum_particles", block=BLOCK)
sum_blocks = gpu.load(SOURCE, "sum_blocks", block=BLOCK, extent=BLOCK)


def energy(amass, v):
    blocks = min(amass.size // BLOCK + 1, 1024)
    partial, total = np.empty_like(amass, shape=blocks), np.empty_like(amass, shape=1)
    sum_particles(amass.size, amass, v, partial, extent=blocks * BLOCK)
    sum_blocks(blocks, partial, total)
    return total[0]
