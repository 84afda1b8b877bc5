"""Where an output is wrong, and where a matrix has its nonzeros."""

import functools
import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb

from hybrid.report.figures import canvas
from hybrid.report.figures.canvas import Panel
from hybrid.report.maps import LEVELS, band_edges
from hybrid.report.record import Comparison, Map

# The faintest cell must still be seen on paper.
_FAINTEST = 0.3


def error_panels(comparison: Comparison) -> list[Panel]:
    return [
        _panel(
            f"Where {result.name} is wrong",
            f"{errors.count:,} of the {math.prod(errors.shape):,} elements of {errors.name} are wrong.",
            errors,
            canvas.RED,
            (f"first index of {errors.name}", f"second index of {errors.name}"),
        )
        for result in comparison.results
        for errors in result.error_maps
    ]


def pattern_panels(comparison: Comparison) -> list[Panel]:
    pattern = comparison.pattern
    if pattern is None:
        return []
    opening = f"It has {pattern.count:,} entries."
    return [_panel("The matrix's pattern", opening, pattern, canvas.COLOURS[0], ("row", "column"))]


def _panel(title: str, opening: str, marks: Map, colour: str, labels: tuple[str, str]) -> Panel:
    caption = opening
    if len(marks.cells) * len(marks.cells[0]) < math.prod(marks.shape):
        caption += f" White cells hold none, and the darkest is {100 * marks.densest:.3g}% full of them."
    if len(marks.shape) > 2:
        caption += " Each cell spans all of the later indices."
    height = 1.5 if len(marks.shape) == 1 else 3.7
    return Panel(title, caption, functools.partial(_draw, marks, colour, labels), height)


def _draw(marks: Map, colour: str, labels: tuple[str, str], axes: Axes) -> None:
    is_vector = len(marks.shape) == 1
    rows, columns = (1, marks.shape[0]) if is_vector else marks.shape[:2]
    strengths = np.r_[0, np.linspace(_FAINTEST, 1, LEVELS)]
    shades = ListedColormap(1 - np.outer(strengths, 1 - np.array(to_rgb(colour))))
    levels = [list(map(int, row)) for row in marks.cells]
    across = np.array(band_edges(columns, len(levels[0])), float) + 0.5
    down = np.array(band_edges(rows, len(levels)), float) + 0.5
    axes.pcolormesh(across, down, levels, cmap=shades, vmin=-0.5, vmax=LEVELS + 0.5, rasterized=True)
    axes.invert_yaxis()
    axes.set_box_aspect(0.12 if is_vector else min(max(rows / columns, 0.3), 1.4))
    # Set off from the cells, so that the frame cannot hide an error on an edge.
    axes.spines[:].set(visible=True, position=("outward", 3), color=canvas.FAINT)
    first, second, *_ = (*marks.lower_bounds, 1, 1)
    for axis, extent, start in (
        (axes.xaxis, columns, first if is_vector else second),
        (axes.yaxis, rows, first),
    ):
        ticks = sorted({1, (extent + 1) // 2, extent})
        axis.set_ticks(np.array(ticks, float), [f"{start + tick - 1:,}" for tick in ticks])
    if is_vector:
        axes.set(yticks=[], xlabel=canvas.plain(f"index of {marks.name}", 36))
    else:
        axes.set(ylabel=canvas.plain(labels[0], 30), xlabel=canvas.plain(labels[1], 30))
