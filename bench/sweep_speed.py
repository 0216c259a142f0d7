#!/usr/bin/python3
"""weft-bench in shared memory: against osu_allreduce, against a bare loop, and in its corners."""

import argparse
import statistics

from harness import report
from mpi_runs import BARE, BENCH, MPIRUN, compare_sweeps, rows, timed

PAIR = [*MPIRUN, "-n", "2"]
COLLECTIVES = "all_gather reduce_scatter broadcast reduce alltoall sendrecv scatter gather".split()
TYPES = "int8 int64 half bfloat16 f8e4m3 double".split()


def against_bare_loop(runs: int) -> None:
    """Where the two cores lie changes between launches, and with it both figures severalfold."""
    ours, bare = [], []
    for _ in range(runs):
        [row] = rows(timed([*PAIR, *BENCH, "-b", "8", "-e", "8", "--placement", "out"])[1])
        ours.append(row["metrics"]["time_seconds"])
        bare.append(float(timed([*PAIR, BARE])[1]))
    report(f"8-byte all-reduce, best of {runs} launches", f"{min(ours) * 1e9:.0f} ns",
           f"a bare loop {min(bare) * 1e9:.0f} ns: {min(ours) / min(bare) - 1:+.1%}", "+5%")


def corners(runs: int) -> None:
    def seconds(ranks: int, *flags: str) -> float:
        command = [*MPIRUN, "-n", str(ranks), *BENCH, "-b", "8", "-e", "16M", *flags]
        return statistics.median(timed(command)[0] for _ in range(runs))

    usual = seconds(2)
    report("sweep to 16 MiB, both placements", f"{usual:.2f} s")
    cases = [(2, "--collective", name) for name in COLLECTIVES]
    cases += [(2, "-d", name) for name in TYPES]
    for ranks, flag, value in [*cases, (2, "-o", "avg"), (3, "-o", "sum"), (5, "-o", "sum")]:
        taken = seconds(ranks, flag, value)
        report(f"  {ranks} ranks, {flag} {value}", f"{taken:.2f} s",
               f"{taken / usual:.1f} times that")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    compare_sweeps("in shared memory", PAIR, 64 << 20, runs)
    against_bare_loop(7 * runs)
    corners(runs)


if __name__ == "__main__":
    main()
