"""Fails if the working tree is slower than a base commit: `python -m ci.perf_check [REVISION]`.

Each side is a process of its own, and the two take turns at each row, so that both meet the same
weather. A row's verdict is the median, over turns, of our best time over the base's. A suspect row
is measured again, at length and in fresh processes, since one process can be unlucky in its memory.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path

from .rows import ROWS

ROOT = Path(__file__).resolve().parent.parent
SUSPECT, SLOWER = 1.10, 1.13  # ratios: worth a second look; a failure, if every look finds it
FIRST_TURNS, LATER_TURNS, LATER_LOOKS = 8, 24, 2


def export(revision: str) -> Path:
    """The package at that commit. The folder is kept, and with it the compile cache."""
    git = ["git", "-C", str(ROOT)]
    commit = subprocess.run([*git, "rev-parse", "--verify", f"{revision}^{{commit}}"], capture_output=True, text=True)
    if commit.returncode:
        sys.exit(f"{revision!r} is not a commit of this clone; a shallow one needs `git fetch --unshallow`")
    tree = ROOT / "build" / "base" / commit.stdout.strip()
    if not tree.exists():
        archive = subprocess.check_output([*git, "archive", "--format=zip", commit.stdout.strip(), "fastconv"])
        with zipfile.ZipFile(BytesIO(archive)) as files:
            files.extractall(tree)
    return tree


@contextlib.contextmanager
def timer(tree: Path) -> Iterator[Callable[[str], float]]:
    command, environment = [sys.executable, "-m", "ci.timer", str(tree)], os.environ | {"PYTHONPATH": ""}
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def time_row(name: str) -> float:
            print(name, file=process.stdin, flush=True)
            return float(process.stdout.readline() or sys.exit(f"{name} failed in {tree}"))

        yield time_row


def compare(base: Path, tree: Path, names: list[str], turns: int) -> dict[str, float]:
    ratios = defaultdict(list)
    with timer(base) as theirs, timer(tree) as ours:
        for turn in range(turns):
            for name in (name for name in names if turn % ROWS[name].share == 0):
                order = (theirs, ours) if len(ratios[name]) % 2 else (ours, theirs)
                seconds = {side: side(name) for side in order}
                ratios[name].append(seconds[ours] / seconds[theirs])
            print(".", end="", flush=True)
    print()
    return {name: statistics.median(found) for name, found in ratios.items()}


def slower_rows(measure: Callable[[list[str], int], dict[str, float]]) -> dict[str, float]:
    ratios = measure(list(ROWS), FIRST_TURNS)
    for name, ratio in ratios.items():
        print(f"{ratio:6.2f}  {name}")
    suspects = {name: ratio for name, ratio in ratios.items() if ratio > SUSPECT}
    for _ in range(LATER_LOOKS):
        if suspects:
            print(f"Measuring {len(suspects)} suspect rows again")
            suspects = {name: ratio for name, ratio in measure(list(suspects), LATER_TURNS).items() if ratio > SLOWER}
    return suspects


def main(revision: str = "", tree: Path = ROOT) -> int:
    revision = revision or (ROOT / "ci" / "baseline").read_text().strip()
    base = export(revision)
    print(f"The working tree's time over that of {revision}; a first run compiles both")
    slower = slower_rows(lambda names, turns: compare(base, tree, names, turns))
    for name, ratio in slower.items():
        print(f"SLOWER: {name} takes {ratio:.2f}x the time")
    print("Failed" if slower else "No slowdown")
    return int(bool(slower))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2]))
