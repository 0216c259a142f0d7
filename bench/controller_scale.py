#!/usr/bin/python3
"""Measures a real controller under fleets of model agents, on real connections with mutual TLS.

The agents start no workers, and one in a hundred has a slow NIC.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "deploy" / "lab"))

from weftlab.cluster import Cluster, http_get, wait_for  # noqa: E402
from weftlab.isolation import is_isolated, run_isolated  # noqa: E402


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(programs: Path, nodes: int) -> dict[str, float]:
    cluster = Cluster(programs, Path(f"/run/scale{nodes}"))
    slow = nodes // 100
    cluster.start_controller("--interval", "1h")
    cluster.weft("pause")
    pid = cluster.processes["controller"].pid
    agents = [str(programs.parent / "bench" / "model_agents"), f"127.0.0.1:{cluster.port}"]
    cluster.start("agents", [*agents, cluster.credentials("agent"), str(nodes), str(slow)])

    def await_agents() -> None:
        def connected() -> int:
            return len(set(re.findall(r"(\S+) has connected", cluster.log("controller"))))

        wait_for("the agents", lambda: connected() == nodes, 600)

    def weft(*arguments: str) -> None:
        subprocess.run(["weft", *arguments], env=cluster.environment, capture_output=True)

    def rounds() -> list[int]:
        return [int(n) for n in re.findall(r"round \d+: (\d+) probes", cluster.log("controller"))]

    figures = {"connect, s": seconds_of(await_agents)}
    weft("resume")
    weft("check")
    findings = sorted(finding["id"] for finding in cluster.status()["findings"])
    figures["slow NICs named"] = len(findings)

    before, done = cpu_seconds(pid), len(rounds())
    check = subprocess.Popen(["weft", "check"], env=cluster.environment, stdout=subprocess.DEVNULL,
                             stderr=subprocess.DEVNULL)
    time.sleep(0.1)
    figures["status in a round, s"] = seconds_of(lambda: weft("status"))
    url = f"http://127.0.0.1:{cluster.metrics_port('controller')}/metrics"
    figures["scrape in a round, s"] = seconds_of(lambda: http_get(url))
    check.wait()
    full_rounds = sum(probes >= 3 * nodes for probes in rounds()[done:])
    figures["CPU per full round, s"] = (cpu_seconds(pid) - before) / full_rounds
    figures["status between rounds, s"] = seconds_of(lambda: weft("status"))
    figures["sweep over all, s"] = seconds_of(lambda: weft("sweep", "-b", "8", "-e", "8"))
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    figures["peak memory, MiB"] = int(peak) / 1024

    cluster.restart_controller()
    figures["all back after a restart, s"] = seconds_of(await_agents)
    after = sorted(finding["id"] for finding in cluster.status()["findings"])
    figures["findings lost or invented"] = len(set(findings) ^ set(after))
    cluster.stop_all()
    figures["store, MiB"] = (cluster.directory / "data" / "weft.db").stat().st_size / 2**20
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=ROOT / "build" / "bin")
    parser.add_argument("nodes", type=int, nargs="*", default=[100, 1000, 10000])
    args = parser.parse_args()
    if not is_isolated():
        return run_isolated([sys.executable, *sys.argv])
    columns = [measure(args.programs.resolve(), nodes) for nodes in args.nodes]
    print(f"{'nodes':30}" + "".join(f"{nodes:10}" for nodes in args.nodes))
    for name in columns[0]:
        print(f"{name:30}" + "".join(f"{column[name]:10.4g}" for column in columns))
    return 0


if __name__ == "__main__":
    sys.exit(main())
