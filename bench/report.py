"""Turns measurements into a table, a JSON file and a chart."""

import json
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from fastconv._machine import cpu

from . import chart


class Measurement(NamedTuple):
    layer: str
    name: str  # of the pass
    contender: str
    role: str
    seconds: float
    flops: int  # zero where there is no useful count


def _row(found: list[Measurement]) -> dict[str, Any]:
    best = {entry.contender: entry for entry in sorted(found, key=lambda entry: -entry.seconds)}
    ours = best["fastconv"]
    peer = min(
        (entry for entry in best.values() if entry.role == "peer"), key=lambda entry: entry.seconds, default=None
    )
    return {
        "layer": ours.layer,
        "pass": ours.name,
        "seconds": {name: entry.seconds for name, entry in best.items()},
        "gflops": {name: entry.flops / entry.seconds / 1e9 for name, entry in best.items()},
        "peer": peer and peer.contender,
        "ratio": peer and peer.seconds / ours.seconds,
    }


def summarise(measurements: list[Measurement], limit: float, settings: dict[str, Any]) -> dict[str, Any]:
    by_row = defaultdict(list)
    for entry in measurements:
        by_row[entry.layer, entry.name].append(entry)
    rows = [_row(found) for found in by_row.values() if any(entry.role == "ours" for entry in found)]
    run = {**settings, "cpu": f"{cpu.target()[1]} ({cpu.current().name})", "limit_gflops": limit, "rows": rows}
    if ratios := [row["ratio"] for row in rows if row["ratio"]]:
        run["summary"] = {
            "median": statistics.median(ratios),
            "geometric mean": statistics.geometric_mean(ratios),
            "worst row": min(ratios),
        }
    return run


def write(run: dict[str, Any], out: TextIO) -> None:
    rows, limit = run["rows"], run["limit_gflops"]
    width = max(len(row["layer"]) for row in rows)
    print(f"\n{chart.heading(run)}, multiply-add limit {limit:.0f} GFLOP/s", file=out)
    print("GFLOP/s count the multiplies of a direct sum, so paired axes can pass 100% of the limit.\n", file=out)
    print(f"{'':{width}} {'pass':8}{'ms':>10}{'GFLOP/s':>9}{'of limit':>9}{'ratio':>8}  fastest peer", file=out)
    for row in rows:
        speed = row["gflops"]["fastconv"]
        rate = f"{speed:9.0f}{speed / limit:9.0%}" if speed else " " * 18
        peer = f"{row['ratio']:7.2f}x  {row['peer']}, {row['seconds'][row['peer']] * 1e3:.4g} ms" if row["peer"] else ""
        print(f"{row['layer']:{width}} {row['pass']:8}{row['seconds']['fastconv'] * 1e3:10.4f}{rate}{peer}", file=out)
    speeds = defaultdict(list)
    for row in rows:
        for contender, speed in row["gflops"].items():
            if speed:
                speeds[contender].append(row["gflops"]["fastconv"] / speed)
    if others := [contender for contender in speeds if contender != "fastconv"]:
        print("\nOur GFLOP/s over each contender's, as a geometric mean:", file=out)
        for contender in others:
            mean = statistics.geometric_mean(speeds[contender])
            print(f"  {contender:28}{mean:10.1f}x on {len(speeds[contender])} rows", file=out)
    summary = ", ".join(f"{name} {value:.2f}" for name, value in run.get("summary", {}).items())
    print(f"\nThe fastest peer's time over ours: {summary or 'no peer is installed; see the peers extra'}", file=out)


def save(run: dict[str, Any], stem: Path) -> list[Path]:
    stem.parent.mkdir(parents=True, exist_ok=True)
    paths = [stem.with_suffix(".json")]
    paths[0].write_text(json.dumps(run, indent=1))
    if "summary" in run:
        paths.append(stem.with_suffix(".png"))
        chart.draw(run, paths[1])
    return paths
