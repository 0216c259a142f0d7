#!/usr/bin/python3
"""Measures a real controller and CLI under fleets of model agents.

Each agent has a real connection with mutual TLS, but starts no worker: its readings come from a
model of the fabric, in which one node in a hundred has a slow NIC.
"""

from __future__ import annotations

import argparse
import contextlib
import re
import sqlite3
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from harness import PROGRAMS, cpu_seconds, isolate, memory_mib, seconds_of
from weftlab.cluster import Cluster, http_get, wait_for

DAY = 86400
TARGETS = {
    "CPU per full round, s": 12,
    "peak memory, MiB": 2048,
    "status in a round, s": 0.2,
    "scrape in a round, s": 1,
    "all back after a restart, s": 180,
    "findings lost or invented": 0,
    "store with a year of findings, MB": 1000,
}


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def redated(record: bytes, number: int, since: float, closed_at: float) -> bytes:
    """A FindingRecord with another id and other times: in protobuf, later fields win."""
    finding = b"\x08" + varint(number) + b"\x49" + struct.pack("<d", since)
    closing = b"\x19" + struct.pack("<d", closed_at)
    return record + b"\x0a" + varint(len(finding)) + finding + closing


class Fleet(Cluster):
    def __init__(self, nodes: int) -> None:
        super().__init__(PROGRAMS, Path(f"/run/scale{nodes}"))
        self.nodes = nodes
        self.slow_nics = nodes // 100
        self.store = self.directory / "data" / "weft.db"
        self.figures: dict[str, float] = {}

    @property
    def pid(self) -> int:
        return self.processes["controller"].pid

    def note(self, name: str, figure: float) -> None:
        self.figures[name] = figure
        print(f"{self.nodes} nodes: {name}: {figure:.4g}", file=sys.stderr, flush=True)

    def run(self, *arguments: str) -> None:
        result = subprocess.run(["weft", *arguments], env=self.environment,
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        if "weft: " in result.stderr:
            raise RuntimeError(result.stderr)

    def time_command(self, command: str) -> None:
        self.note(f"weft {command}, s", seconds_of(lambda: self.run(*command.split())))

    def scrape(self) -> None:
        http_get(f"http://127.0.0.1:{self.metrics_port('controller')}/metrics")

    def await_agents(self) -> None:
        def connected() -> int:
            log = self.log("controller")
            return log.count(" has connected") - log.count(" has disconnected")

        wait_for("the agents", lambda: connected() >= self.nodes, 600)

    def full_rounds(self) -> int:
        counts = re.findall(r"round \d+: (\d+) probes", self.log("controller"))
        return sum(int(probes) >= 3 * self.nodes for probes in counts)

    def finding_ids(self) -> set[int]:
        return {finding["id"] for finding in self.status()["findings"]}

    def connect(self) -> None:
        self.start_controller("--interval", "1h")
        self.run("pause")
        # They stand for other machines, so they take only the CPU time that is left.
        self.start_model_agents(self.nodes, self.slow_nics, prefix=["nice", "-n", "19"])
        with contextlib.suppress(OSError):
            Path(f"/proc/{self.processes['agents'].pid}/autogroup").write_text("19")
        self.await_agents()
        self.note("CPU to connect all, s", cpu_seconds(self.pid))
        self.run("resume")
        self.run("check")
        self.note("slow NICs named, %", 100 * len(self.finding_ids()) / self.slow_nics)

    def measure_rounds(self) -> None:
        before, done = cpu_seconds(self.pid), self.full_rounds()
        self.time_command("check")
        self.note("CPU per full round, s",
                  (cpu_seconds(self.pid) - before) / (self.full_rounds() - done))

    def measure_during_rounds(self, name: str, work: Callable[[], object], least: int) -> None:
        times: list[float] = []
        while len(times) < least:
            with subprocess.Popen(["weft", "check"], env=self.environment,
                                  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as check:
                while check.poll() is None:
                    times.append(seconds_of(work))
                    time.sleep(times[-1] / 2)
        self.note(f"{name} in a round, s", sorted(times)[len(times) // 2])
        self.note(f"the slowest {name}, s", max(times))

    def measure_commands(self) -> None:
        page = "/run/report.html"
        for command in ("status", "status --json", "explain", "baseline", "topology", "pause",
                        "resume", "check leaf0", "sweep --dry-run", "sweep -b 8 -e 8",
                        "sweep --pattern pairs -b 1M -e 4M", "show last", "show last --json",
                        f"show last --html {page}", "compare last last"):
            self.time_command(command)
            if command == "resume":
                self.run("check")

    def measure_restart(self) -> None:
        before = self.finding_ids()
        self.note("peak memory, MiB", memory_mib(self.pid, "VmHWM"))
        self.note("SIGTERM, s", seconds_of(lambda: self.stop("controller")))
        self.start_controller(*self.controller_options)
        self.note("all back after a restart, s", seconds_of(self.await_agents))
        self.run("check")
        self.note("findings lost or invented", len(before ^ self.finding_ids()))

    def add_past_findings(self, days: int) -> None:
        """As if the open findings had been raised afresh on each of the last `days` days."""
        with contextlib.closing(sqlite3.connect(self.store)) as store, store:
            store.execute("UPDATE findings SET since = since - ?1, closed_at = closed_at - ?1 "
                          "WHERE closed_at > 0", (days * DAY,))
            records = store.execute("SELECT message FROM findings WHERE closed_at = 0").fetchall()
            [number] = store.execute("SELECT max(id) FROM findings").fetchone()
            for age in range(days, 0, -1):
                since = time.time() - age * DAY
                for [record] in records:
                    number += 1
                    row = number, since, since + DAY / 2
                    store.execute("INSERT INTO findings VALUES (?, ?, ?, ?)",
                                  (*row, redated(record, *row)))

    def measure_store(self) -> None:
        self.stop_all()
        for name, spans in ("with a year of findings", [366, 1]), ("a month later", [1] * 30):
            for days in spans:
                self.add_past_findings(days)
                self.start_controller()
                self.stop_all()
            self.note(f"store {name}, MB", self.store.stat().st_size / 1e6)
        self.note("start on that store, s", seconds_of(self.start_controller))
        for command in "history", "history --since 365d --limit 10000", "history n1 --since 365d":
            self.time_command(command)
        self.stop_all()


def measure(nodes: int) -> dict[str, float]:
    fleet = Fleet(nodes)
    fleet.connect()
    fleet.measure_rounds()
    fleet.measure_during_rounds("status", lambda: fleet.run("status"), 10)
    fleet.measure_during_rounds("scrape", fleet.scrape, 5)
    fleet.measure_commands()
    fleet.measure_restart()
    fleet.measure_store()
    return fleet.figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, nargs="*", default=[100, 1000, 10000])
    fleets = parser.parse_args().nodes
    isolate()
    columns = [measure(nodes) for nodes in fleets]
    print(f"{'nodes':44}" + "".join(f"{nodes:10}" for nodes in fleets) + "    target")
    for name in columns[0]:
        figures = "".join(f"{column[name]:10.4g}" for column in columns)
        print(f"{name:44}{figures}{TARGETS.get(name, ''):>10}")


if __name__ == "__main__":
    main()
