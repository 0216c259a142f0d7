#!/usr/bin/python3
"""On 16 lab nodes: the time to a verdict, the time out of a hang, and an idle agent's cost."""

import argparse
import random
import re
import statistics
import subprocess
import time
from pathlib import Path

from harness import PROGRAMS, cpu_seconds, isolate, memory_mib, report, seconds_of
from weftlab.cluster import Lab, wait_for
from weftlab.fabric import Fabric

IDLE_SECONDS = 40


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):.2f} s, at most {max(times):.2f}"


def time_checks(lab: Lab, dice: random.Random, runs: int) -> None:
    healthy, faulty = [], []
    for _ in range(runs):
        healthy.append(seconds_of(lambda: lab.weft("check")))
        node, rail = dice.choice(lab.fabric.names), dice.randrange(lab.fabric.rails)
        lab.fabric.slow(node, dice.uniform(20, 60), rail)
        faulty.append(seconds_of(lambda: lab.weft("check")))
        found = [(f["part"], f.get("node"), f.get("rail")) for f in lab.status()["findings"]]
        if found != [("nic", node, rail)]:
            raise RuntimeError(f"the check named {found}, not {node}'s rail {rail}")
        lab.fabric.repair(node)
        wait_for("the finding to clear", lambda: lab.weft("check").returncode == 0)
    report("weft check with one slow NIC", summary(faulty), f"with none {summary(healthy)}", "5 s")


def time_hang(lab: Lab, dice: random.Random) -> float:
    """Cuts a link at a random moment of a sweep over every node."""
    endless = ["weft", "sweep", "--json", "--ladder", "-N", "500"]
    with subprocess.Popen(endless, env=lab.environment, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as sweep:
        assert sweep.stdout is not None
        sweep.stdout.readline()
        time.sleep(dice.uniform(0, 1))
        lab.fabric.cut(dice.choice(lab.fabric.names))
        # It ends once every agent has seen its worker gone.
        seconds = seconds_of(sweep.communicate)
    if sweep.returncode != 2 or any(lab.workers_on(node) for node in lab.fabric.names):
        raise RuntimeError("the hang was not reported, or a worker is left")
    lab.fabric.repair("nics")
    return seconds


def measure_idle_agent(lab: Lab) -> None:
    pids = [lab.processes[node].pid for node in lab.fabric.names]
    before = sum(map(cpu_seconds, pids))
    time.sleep(IDLE_SECONDS)
    share = (sum(map(cpu_seconds, pids)) - before) / IDLE_SECONDS / len(pids)
    memory = max(memory_mib(pid, "VmRSS") for pid in pids)
    maps = Path(f"/proc/{pids[0]}/maps").read_text()
    loaded = sorted(set(re.findall(r"lib(?:cuda|nccl|nvidia|mpi|pmix)\w*", maps)))
    report("an idle agent, after those probes", f"{memory:.1f} MiB, {share:.3%} CPU",
           f"GPU or MPI libraries loaded: {', '.join(loaded) or 'none'}", "30 MiB, 0.1%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    isolate()
    dice = random.Random()
    lab = Lab(PROGRAMS, Path("/run/bench"), Fabric(nodes=16, rails=2, mbits=100))
    lab.start_all("1h", prometheus=False)
    lab.await_healthy(lab.fabric.nodes)
    lab.await_baseline()
    time_checks(lab, dice, runs)
    report("a hang, until every rank is free", summary([time_hang(lab, dice) for _ in range(runs)]),
           target="5 s")
    measure_idle_agent(lab)


if __name__ == "__main__":
    main()
