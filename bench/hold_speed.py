#!/usr/bin/python3
"""Times how quickly a job gets its node: by a hold in the lab, and by polling for a Slurm job.

Each is timed until the node's workers are gone, beside the time that weftd takes just to start.
"""

from __future__ import annotations

import argparse
import os
import random
import select
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from harness import PROGRAMS, isolate, report, seconds_of
from weftlab.cluster import Lab, wait_for
from weftlab.fabric import Fabric

NODE = "n0"


def time_eviction(lab: Lab, claim: Callable[[], object], release: Callable[[], object]) -> float:
    """Claims the node at a random moment of a probe."""
    while True:
        wait_for("a worker", lambda: lab.workers_on(NODE))
        time.sleep(random.uniform(0, 0.4))
        try:
            workers = [os.pidfd_open(pid) for pid in lab.workers_on(NODE)]
        except ProcessLookupError:
            continue
        if workers:
            break
    began = time.perf_counter()
    claim()
    for worker in workers:
        select.select([worker], [], [])
        os.close(worker)
    elapsed = time.perf_counter() - began
    release()
    return elapsed


def summarise(what: str, seconds: list[float]) -> None:
    ms = sorted(1000 * each for each in seconds)
    p99 = ms[-(len(ms) // 100) - 1]
    report(what, f"median {statistics.median(ms):.0f} ms", f"p99 {p99:.0f}, most {ms[-1]:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--holds", type=int, default=200)
    parser.add_argument("--nodes", type=int, default=4)
    args = parser.parse_args()
    isolate()

    lab = Lab(PROGRAMS, Path("/run/bench"), Fabric(args.nodes, rails=2, mbits=200))
    lab.start_all("100ms", prometheus=False)
    step = lab.directory / "spool" / f"{NODE}_1.0"
    step.parent.mkdir()
    lab.stop(NODE)
    lab.start_node(NODE, "--slurm-spool", str(step.parent), "--slurm-prolog-holds")
    lab.await_healthy(lab.fabric.nodes)
    starts = []

    def weftd(verb: str) -> None:
        place = f"--run-dir={lab.run_dir(NODE)}"
        subprocess.run([str(lab.programs / "weftd"), verb, "job", place], check=True)

    def release() -> None:
        starts.append(seconds_of(lambda: weftd("release")))

    holds = [time_eviction(lab, lambda: weftd("hold"), release) for _ in range(args.holds)]
    summarise("weftd hold", holds)
    summarise("weftd release (start-up alone)", starts)
    polls = [time_eviction(lab, step.touch, step.unlink) for _ in range(args.holds // 8)]
    summarise("a Slurm job, found by polling", polls)


if __name__ == "__main__":
    main()
