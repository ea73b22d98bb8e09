"""Draws a run's ratios: a line per layer, a mark per pass."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

MARKS = {
    "forward": ("forward", "o", "#0072b2"),
    "input": ("input gradient", "s", "#e69f00"),
    "weight": ("weight gradient", "^", "#009e73"),
}
TICKS = [0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 20, 50, 100, 200]


def heading(run: dict[str, Any]) -> str:
    return f"{run['dtype']}, channels {run['layout']}, {run['threads']} threads, {run['cpu']}"


def draw(run: dict[str, Any], path: Path) -> None:
    rows = [row for row in run["rows"] if row["ratio"]]
    layers = list(dict.fromkeys(row["layer"] for row in rows))
    figure = Figure(figsize=(8, 1.7 + 0.23 * len(layers)), layout="constrained")
    axes = figure.subplots()
    for name in dict.fromkeys(row["pass"] for row in rows):
        label, marker, colour = MARKS.get(name, (name, "D", "#cc79a7"))
        points = [(row["ratio"], layers.index(row["layer"])) for row in rows if row["pass"] == name]
        axes.scatter(*zip(*points, strict=True), label=label, marker=marker, color=colour, s=30, alpha=0.85, zorder=3)
    ratios = [row["ratio"] for row in rows]
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.set_xlim(min(0.85, min(ratios) / 1.1), max(2.2, max(ratios) * 1.15))
    axes.set_yticks(range(len(layers)), layers)
    axes.set_ylim(len(layers) - 0.4, -0.6)
    axes.minorticks_off()
    axes.axvline(1, color="black", linewidth=1)
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("the fastest peer's time over fastconv's (right of the line, fastconv is faster)")
    axes.legend(loc="upper right", framealpha=1)
    summary = ", ".join(f"{name} {value:.2f}x" for name, value in run["summary"].items())
    axes.set_title(f"{heading(run)}\n{summary}", fontsize=11)
    figure.savefig(path, dpi=110)
