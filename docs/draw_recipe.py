"""Draws the input gradient's recipe for the mathematics page: `python docs/draw_recipe.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fastconv import reference

dz, w = np.array([[1, 10], [100, 1000]]).reshape(1, 1, 1, 2, 2), np.arange(1, 10).reshape(1, 1, 1, 3, 3)
interleaved = reference.interleave_zeros(dz, (2, 2))
padded, flipped = reference.pad(interleaved, [(1, 1)] * 2), reference.flip(w)
dx = reference.correlate(padded, flipped, (1, 1), (1, 1), (4, 4))
# Each panel: its title, its values, and the square (corner, side) that makes the marked entry of dx.
PANELS = [
    ("dz", dz, None),
    ("1. interleave zeros", interleaved, None),
    ("2. pad", padded, (1, 3)),
    ("w", w, None),
    ("3. flip", flipped, (0, 3)),
    ("4. correlate 2 with 3: dx", dx, (1, 1)),
]

figure = Figure(figsize=(9, 5.6), layout="constrained")
for axes, (title, array, marked) in zip(figure.subplots(2, 3, height_ratios=(6, 4)).flat, PANELS, strict=True):
    values = array[0, 0, 0]
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value == 0 else "#fbe3b0" if array is w or array is flipped else "#cfe5f5"
        axes.add_patch(Rectangle((column, row), 1, 1, facecolor=colour, edgecolor="0.6"))
        axes.text(column + 0.5, row + 0.5, value, ha="center", va="center", color="black" if value else "0.6")
    if marked:
        axes.add_patch(
            Rectangle((marked[0],) * 2, marked[1], marked[1], fill=False, edgecolor="#c0392b", linewidth=2.5)
        )
    middle, height = len(values) / 2, 6.2 if any(array is top for top in (dz, interleaved, padded)) else 4.2
    axes.set(title=title, aspect="equal", xlim=(middle - 3.1, middle + 3.1), ylim=(height - 0.1, -0.1))
    axes.set_axis_off()
figure.savefig(Path(__file__).with_name("input-gradient.png"), dpi=90)
