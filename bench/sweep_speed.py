#!/usr/bin/python3
"""How quickly weft-bench gets its answers, and how right they are on a shaped link."""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BUILD = Path(os.environ.get("WEFT_TEST_BUILD", Path(__file__).resolve().parents[1] / "build"))
BENCH = [str(BUILD.resolve() / "bin" / "weft-bench"), "--backend", "mpi", "--json"]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
NEAR, FAR = "10.0.0.1", "10.0.0.2"
# The settings with which Open MPI reaches line rate over TCP, as agents use them.
LINE_RATE = {
    "pml": "ob1",
    "btl": "tcp,self",
    "btl_tcp_if_include": "10.0.0.0/24",
    "btl_tcp_eager_limit": "33554432",
    "btl_tcp_rndv_eager_limit": "33554432",
    "btl_tcp_max_send_size": "33554432",
    "coll_tuned_use_dynamic_rules": "1",
    "coll_tuned_allreduce_algorithm": "4",
    "mpi_yield_when_idle": "1",
}


def timed(command: list[str]) -> tuple[float, str]:
    start = time.monotonic()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.monotonic() - start, output


def bandwidths(output: str) -> dict[tuple[int, str], float]:
    """Bus bandwidth in Mbit/s, by size and placement."""
    rows = [json.loads(line) for line in output.splitlines()]
    return {(row["test_config"]["size_bytes"], row["test_config"]["placement"]):
            row["metrics"]["bus_bandwidth_bytes_per_second"] * 8e-6 for row in rows}


@contextmanager
def shaped_link(megabits: int) -> Iterator[tuple[list[str], list[str]]]:
    """Yields an mpirun with a rank at each end of a link, and a way to run at the far end."""
    with (tempfile.TemporaryDirectory() as folder,
          subprocess.Popen(["unshare", "-nu", "sh", "-c", "hostname far; echo; read _"],
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE) as far):
        assert far.stdout is not None
        far.stdout.readline()
        enter = ["nsenter", "-t", str(far.pid), "-n", "-u"]
        subprocess.run(f"ip link add end type veth peer name end netns {far.pid}".split(),
                       check=True)
        for prefix, address in ((["env"], NEAR), (enter, FAR)):
            subprocess.run([*prefix, "sh", "-ec", f"""
                ip link set lo up
                ip link set end mtu 9000 up
                ip address add {address}/24 dev end noprefixroute
                ip route add 10.0.0.0/24 dev end congctl cubic
                tc qdisc add dev end root tbf rate {megabits}mbit burst 128k latency 50ms
            """], check=True)
        agent = Path(folder, "enter")
        agent.write_text(f'#!/bin/sh\nshift\nexec {shlex.join(enter)} sh -c "$*"\n')
        agent.chmod(0o700)
        settings = {**LINE_RATE, "plm_rsh_agent": str(agent)}
        options = [word for item in settings.items() for word in ("--mca", *item)]
        yield [*MPIRUN, "--bind-to", "none", "--host", f"{NEAR},{FAR}", *options], enter


def against_osu(runs: int) -> None:
    weft = [[*BENCH, "--placement", "out", "-b", "8", "-e", "64M"]]
    if shutil.which("osu_allreduce"):
        name, baseline = "osu_allreduce", [["osu_allreduce", "-m", f"8:{64 << 20}"]]
    else:
        name = "osu_allreduce's iteration counts (it is not on PATH)"
        like_osu = [*BENCH, "--placement", "out", "-c", "0", "-z", "3"]
        baseline = [[*like_osu, "-b", "8", "-e", "8K", "-w", "100", "-n", "1000"],
                    [*like_osu, "-b", "16K", "-e", "64M", "-w", "10", "-n", "100"]]
    empty = [*MPIRUN, *BENCH, "-e", "8", "-n", "1"]

    def wall(commands: list[list[str]]) -> float:
        """As if they were one launch."""
        return (sum(timed(MPIRUN + command)[0] for command in commands)
                - sum(timed(empty)[0] for _ in commands[1:]))

    pairs = [(wall(weft), wall(baseline)) for _ in range(runs)]
    ours, theirs = (statistics.median(times) for times in zip(*pairs))
    print(f"weft-bench {ours:.2f} s, {name} {theirs:.2f} s: {theirs / ours:.1f} times quicker")


def against_fixed_count(runs: int) -> None:
    sizes = ["-b", "1K", "-e", "16M"]
    with shaped_link(1000) as (mpirun, _):
        for _ in range(runs):
            ours, adaptive = timed([*mpirun, *BENCH, *sizes])
            # Per placement: one checked, one untimed and twenty timed operations.
            theirs, fixed = timed([*mpirun, *BENCH, *sizes, "-w", "1", "-n", "20"])
            reference = bandwidths(fixed)
            worst = max(abs(value / reference[key] - 1)
                        for key, value in bandwidths(adaptive).items() if key[0] >= 4 << 20)
            print(f"adaptive {ours:.2f} s, 44 operations per size {theirs:.2f} s: "
                  f"{ours / theirs:.3f} of the time, within {worst:.2%} from 4 MiB up")


def iperf_goodput(enter: list[str]) -> float:
    with subprocess.Popen([*enter, "iperf3", "-s", "-1", "--forceflush"],
                          stdout=subprocess.PIPE) as server:
        assert server.stdout is not None
        server.stdout.readline()
        report = json.loads(timed(["iperf3", "-c", FAR, "-t", "3", "-O", "1", "-J"])[1])
    return float(report["end"]["sum_received"]["bits_per_second"]) * 1e-6


def probe_seconds(command: list[str]) -> tuple[float, float]:
    """The time from the ladder's first row to its last, and the last one's bandwidth."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as bench:
        assert bench.stdout is not None
        rows = [(time.monotonic(), line) for line in bench.stdout]
    return rows[-1][0] - rows[0][0], bandwidths(rows[-1][1]).popitem()[1]


def against_iperf(runs: int) -> None:
    for megabits in (2, 100, 200, 500, 1000):
        with shaped_link(megabits) as (mpirun, enter):
            goodput = iperf_goodput(enter)
            times, readings = zip(*(probe_seconds([*mpirun, *BENCH, "--ladder"])
                                    for _ in range(runs)))
            subprocess.run(["ip", "link", "delete", "end"], check=True)
        reading = statistics.median(readings)
        print(f"{megabits} Mbit/s: iperf3 {goodput:.1f}, probe {reading:.1f} "
              f"({reading / goodput - 1:+.2%}), spread {statistics.pstdev(readings) / reading:.2%},"
              f" {statistics.median(times):.2f} s", flush=True)


def main() -> None:
    comparisons = {"osu": against_osu, "adaptive": against_fixed_count, "probe": against_iperf}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comparison", choices=comparisons)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.comparison != "osu" and not arguments.isolated:
        os.execvp("unshare", ["unshare", "-Urn", sys.executable, *sys.argv, "--isolated"])
    comparisons[arguments.comparison](arguments.runs)


if __name__ == "__main__":
    main()
