"""What the benchmarks share. Importing it also makes the lab's package importable."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = Path(os.environ.get("WEFT_TEST_BUILD", ROOT / "build")).resolve() / "bin"
sys.path.append(str(ROOT / "deploy" / "lab"))

from weftlab.isolation import is_isolated, run_isolated  # noqa: E402


def isolate() -> None:
    """Returns only in a copy of this program that runs in private namespaces."""
    if not is_isolated():
        sys.exit(run_isolated([sys.executable, *sys.argv]))


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def report(what: str, figure: str, beside: str = "", target: str = "") -> None:
    line = f"{what:48} {figure:24} {beside:52} {target and 'target: ' + target}"
    print(line.rstrip(), flush=True)


def cpu_seconds(pid: int) -> float:
    # The kernel's id for the clock of a whole process, which counts nanoseconds and not ticks.
    return time.clock_gettime(~pid << 3 | 2)


def memory_mib(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024
