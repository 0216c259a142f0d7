#!/usr/bin/python3
"""Sweeps and routine probes between two lab nodes, against osu_allreduce and iperf3."""

import argparse
import json
import re
import shlex
import statistics
from pathlib import Path

from harness import PROGRAMS, isolate, report
from mpi_runs import BENCH, MPIRUN, compare_sweeps, rows, timed
from weftlab.cluster import Lab, http_get
from weftlab.fabric import Fabric

# The settings with which Open MPI reaches line rate over TCP, as agents use them.
LINE_RATE = {
    "pml": "ob1",
    "btl": "tcp,self",
    "btl_tcp_if_include": "rail0",
    "btl_tcp_eager_limit": "33554432",
    "btl_tcp_rndv_eager_limit": "33554432",
    "btl_tcp_max_send_size": "33554432",
    "coll_tuned_use_dynamic_rules": "1",
    "coll_tuned_allreduce_algorithm": "4",
    "mpi_yield_when_idle": "1",
}


def mpirun_across(lab: Lab) -> list[str]:
    fabric = lab.fabric
    shell = lab.directory / "enter"
    enter = shlex.join([*fabric.inside("n1"), "unshare", "--uts"])
    shell.write_text(f'#!/bin/sh\nshift\nexec {enter} sh -c "hostname far; $*"\n')
    shell.chmod(0o700)
    settings = {**LINE_RATE, "plm_rsh_agent": str(shell)}
    options = [word for item in settings.items() for word in ("--mca", *item)]
    hosts = ",".join(fabric.address(node) for node in fabric.names)
    places = ["-n", "2", "--bind-to", "none", "--host", hosts]
    return [*fabric.inside("n0"), *MPIRUN, *places, *options]


def against_fixed_count(mpirun: list[str], runs: int) -> None:
    def sweep(*flags: str) -> tuple[float, list[float]]:
        seconds, output = timed([*mpirun, *BENCH, "-b", "1K", "-e", "16M", *flags])
        return seconds, [row["metrics"]["bus_bandwidth_bytes_per_second"] for row in rows(output)
                         if row["test_config"]["size_bytes"] >= 4 << 20]

    # Per placement: one checked, one untimed and twenty timed operations.
    theirs, reference = sweep("-w", "1", "-n", "20")
    times, readings = zip(*(sweep() for _ in range(runs)))
    ours = statistics.median(times)
    worst = max(abs(one / other - 1) for run in readings for one, other in zip(run, reference))
    report("adaptive sweep, 1 KiB to 16 MiB", f"{ours:.2f} s",
           f"nccl-tests' 44 operations per size {theirs:.2f} s: {theirs / ours:.1f} times")
    report("  its worst difference from 4 MiB up", f"{worst:.2%}")


def iperf_mbits(lab: Lab) -> float:
    lab.start("iperf3", [*lab.fabric.inside("n1"), "iperf3", "--server", "--forceflush"])
    lab.await_log("iperf3", "listening")
    client = ["iperf3", "--client", lab.fabric.address("n1", 0), "-t", "3", "-O", "1", "--json"]
    result = json.loads(timed([*lab.fabric.inside("n0"), *client])[1])
    return float(result["end"]["sum_received"]["bits_per_second"]) * 1e-6


def probe(lab: Lab) -> tuple[float, float]:
    """The seconds from a routine probe's order to its stored result, and its Mbit/s."""
    lab.weft("check")
    metrics = http_get(f"http://{lab.host}:{lab.metrics_port('controller')}/metrics")
    seconds = float(re.findall(r"^weft_round_duration_seconds (\S+)", metrics, re.M)[0])
    [reading] = lab.status()["nodes"][0]["readings"]
    return seconds, reading["bus_bandwidth_bytes_per_second"] * 8e-6


def measure(mbits: int, runs: int) -> None:
    lab = Lab(PROGRAMS, Path(f"/run/link{mbits}"), Fabric(nodes=2, rails=1, mbits=mbits))
    lab.start_all("1h", prometheus=False)
    lab.await_healthy(2)
    lab.await_baseline()
    times, readings = zip(*(probe(lab) for _ in range(5 * runs)))
    seconds, reading = statistics.median(times), statistics.median(readings)
    goodput = iperf_mbits(lab)
    report(f"probe's reading at {mbits} Mbit/s, in {seconds:.2f} s", f"{reading:.1f} Mbit/s",
           f"iperf3 {goodput:.1f}: {reading / goodput - 1:+.2%}, "
           f"spread {statistics.stdev(readings) / reading:.2%}", "1%, spread 0.5%")
    if mbits == 1000:
        mpirun = mpirun_across(lab)
        theirs = compare_sweeps("at 1 Gbit/s", mpirun, 4 << 20, runs)
        report("probe, from order to stored result", f"{seconds:.2f} s",
               f"that peer {theirs:.2f} s: {theirs / seconds:.1f} times", "0.5 s, 20 times")
        against_fixed_count(mpirun, runs)
    lab.stop_all()
    lab.fabric.destroy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("mbits", type=int, nargs="*", default=[1000, 500, 100, 2])
    args = parser.parse_args()
    isolate()
    for mbits in args.mbits:
        measure(mbits, args.runs if mbits >= 100 else 1)


if __name__ == "__main__":
    main()
