"""Columns that could occur. Random numbers from -1 to 1 make no sense as pressures and temperatures."""

import numpy as np


def inputs(random, ncol, nlev):
    edges = random.uniform(95e3, 103e3, (ncol, 1)) * np.linspace(0.1, 1, nlev + 1)
    p = (edges[:, 1:] + edges[:, :-1]) / 2
    t = random.uniform(275, 303, (ncol, 1)) * (p / 1e5) ** 0.19 + random.normal(0, 0.5, p.shape)
    saturation = 0.622 * 611.2 * np.exp(17.67 * (t - 273.15) / (t - 29.65)) / p
    return {"p": p, "dp": np.diff(edges), "t": t, "q": random.uniform(0.4, 1.2, p.shape) * saturation}
