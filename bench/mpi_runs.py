"""Runs weft-bench and its baselines under mpirun."""

from __future__ import annotations

import json
import shutil
import statistics
import subprocess
import time
from collections.abc import Sequence
from typing import Any

from harness import PROGRAMS, report

BENCH = [str(PROGRAMS / "weft-bench"), "--backend", "mpi", "--json"]
BARE = str(PROGRAMS.parent / "bench" / "bare_allreduce")
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe"]


def timed(command: Sequence[str]) -> tuple[float, str]:
    start = time.monotonic()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.monotonic() - start, output


def rows(output: str) -> list[Any]:
    return [json.loads(line) for line in output.splitlines()]


def osu(largest: int) -> tuple[str, list[str]]:
    """The peer's name and command."""
    if shutil.which("osu_allreduce"):
        return "osu_allreduce", ["osu_allreduce", "-m", f"8:{largest}"]
    return "a bare loop on osu_allreduce's schedule", [BARE, str(largest)]


def compare_sweeps(where: str, mpirun: Sequence[str], largest: int, runs: int) -> float:
    """Returns the peer's time."""
    name, peer = osu(largest)
    sweep = [*BENCH, "--placement", "out", "-b", "8", "-e", str(largest)]
    pairs = [(timed([*mpirun, *sweep])[0], timed([*mpirun, *peer])[0]) for _ in range(runs)]
    ours, theirs = (statistics.median(times) for times in zip(*pairs))
    report(f"sweep to {largest >> 20} MiB, {where}", f"{ours:.2f} s",
           f"{name} {theirs:.2f} s: {theirs / ours:.1f} times", "8 times")
    return float(theirs)
