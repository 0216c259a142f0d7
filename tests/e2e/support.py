import json
import os
import re
import subprocess
from pathlib import Path

from weftlab.cluster import NO_CREDENTIALS, WORKER_PROGRAMS, Cluster, http_get, wait_for

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEFT_TEST_BUILD", ROOT / "build")).resolve()
PROGRAMS = BUILD / "bin"

# A sweep that goes on until it is stopped.
ENDLESS = ["-b", "64K", "-e", "64K", "-n", "1000", "-N", "5000"]


def workers(*names):
    """The ids of worker processes, dead but unreaped ones included."""
    names = names or WORKER_PROGRAMS
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if (entry / "comm").read_text().strip() in names:
                found.append(int(entry.name))
        except OSError:
            pass
    return found


def places(findings):
    keys = ("part", "node", "gpu", "rail", "switch")
    return sorted(" ".join(str(f[key]) for key in keys if key in f) for f in findings)


def await_findings(cluster, *expected, seconds=90):
    """Waits for exactly these findings, and fails if any other was ever raised on the way."""
    def look():
        findings = cluster.status()["findings"]
        assert set(places(findings)) <= set(expected), findings
        return places(findings) == sorted(expected) and findings

    return wait_for(f"the findings {expected}", look, seconds)


def findings_raised(cluster):
    return re.findall(r"warning finding \d+: (.*)", cluster.log("controller"))


def rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def scrape(cluster, name):
    """A daemon's series, as {name: [(labels, value)]}."""
    series = {}
    address = f"{cluster.host_of(name)}:{cluster.metrics_port(name)}"
    for line in http_get(f"http://{address}/metrics").splitlines():
        if found := re.fullmatch(r"(\w+)(?:\{(.*)\})? (\S+)", line):
            labels = dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', found[2] or ""))
            series.setdefault(found[1], []).append((labels, float(found[3])))
    return series


def await_rounds(cluster, more):
    def count():
        return scrape(cluster, "controller")["weft_rounds_total"][0][1]

    goal = count() + more
    wait_for(f"{more} more rounds", lambda: count() >= goal, 60 + 3 * more)


def start_sweep(cluster, *arguments):
    """A running `weft sweep --json` that has delivered its first row."""
    sweep = subprocess.Popen(
        ["weft", "sweep", "--json", *arguments],
        env=cluster.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert sweep.stdout.readline(), sweep.stderr.read()
    return sweep


class Loopback(Cluster):
    """MPI agents that share one network namespace."""

    def start_mpi(self, count, interval="1h"):
        self.start_controller("--interval", interval)
        for index in range(count):
            self.start_mpi_agent(f"n{index}")
        self.await_measured(count)

    def start_mpi_agent(self, node, *options, **keywords):
        fixed = ["--interface", "lo", "--ignore-gpus", "--metrics", "127.0.0.1:0"]
        self.start_agent(node, *fixed, *options, **keywords)

    def await_measured(self, count):
        """Loopback's speed is that of a shared CPU, so no verdict on it is asserted."""
        def look():
            return sum(bool(node["measured_at"]) for node in self.status()["nodes"]) == count

        wait_for(f"{count} measured nodes", look)

    def call(self, method, credentials=None, message=b""):
        """The raw reply to one gRPC call, made by curl so that no check of Weft's client helps."""
        command = ["curl", "-sik", "--noproxy", "*", "--http2", "-m", "10", "--data-binary", "@-"]
        command += ["-H", "content-type: application/grpc", "-H", "te: trailers"]
        command += ["--cert", credentials] if credentials else []
        command.append(f"https://127.0.0.1:{self.port}/weft.v1.{method}")
        frame = b"\0" + len(message).to_bytes(4, "big") + message
        # curl throws an answer away if the stream is closed before it has sent all of its request.
        for _ in range(8):
            result = subprocess.run(command, input=frame, capture_output=True)
            if b"grpc-status" in result.stdout:
                break
        return result.stdout

    def weftd(self, *arguments):
        return subprocess.run(
            ["weftd", *arguments],
            env={**self.environment, **NO_CREDENTIALS},
            capture_output=True,
            text=True,
            timeout=30,
        )
