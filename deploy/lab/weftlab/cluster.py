"""Starts and stops a controller, its agents and Prometheus."""

from __future__ import annotations

import contextlib
import gzip
import json
import os
import re
import subprocess
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from .fabric import MANAGEMENT_ADDRESS, Fabric

T = TypeVar("T")

PROMETHEUS = "127.0.0.1:9090"
AGENT_METRICS_PORT = 24811
WORKER_PROGRAMS = ("weft-worker", "weft-pmix")
NO_CREDENTIALS = {"WEFT_CREDENTIALS": ""}


def wait_for(what: str, look: Callable[[], T | None], seconds: float = 60) -> T:
    """The first true answer of `look`."""
    deadline = time.monotonic() + seconds
    while not (answer := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.1)
    return answer


def http_get(url: str) -> str:
    """Asks for gzip, as Prometheus does."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.addheaders = [("Accept-Encoding", "gzip")]
    with direct.open(url, timeout=10) as reply:
        body: bytes = reply.read()
        return (gzip.decompress(body) if reply.headers["Content-Encoding"] else body).decode()


def query(promql: str) -> list[tuple[dict[str, str], float]]:
    """An instant query's series; none while Prometheus is starting."""
    try:
        reply = http_get(f"http://{PROMETHEUS}/api/v1/query?query={urllib.parse.quote(promql)}")
    except OSError as error:
        if getattr(error, "code", None) == 400:
            raise ValueError(f"Prometheus cannot parse {promql}") from error
        return []
    return [(row["metric"], float(row["value"][1])) for row in json.loads(reply)["data"]["result"]]


class Cluster:
    """Each process logs to `directory`/NAME.log."""

    def __init__(self, programs: Path, directory: Path, host: str = "127.0.0.1") -> None:
        self.programs = programs
        self.directory = directory
        self.host = host
        self.port = 0  # any free one, at first
        self.controller_options: Sequence[str] = ()
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        directory.mkdir(parents=True, exist_ok=True)

    @property
    def environment(self) -> dict[str, str]:
        """With this, `weft` finds the controller, as an operator."""
        return {
            **os.environ,
            "PATH": f"{self.programs}:{os.environ['PATH']}",
            "WEFT_CONTROLLER": f"{self.host}:{self.port}",
            "WEFT_CREDENTIALS": self.credentials("operator"),
        }

    def credentials(self, role: str) -> str:
        return str(self.directory / "data" / "credentials" / f"{role}.pem")

    def start(self, name: str, command: Sequence[str], extra: Mapping[str, str] = {}) -> None:
        with open(self.directory / f"{name}.log", "wb") as log:
            self.processes[name] = subprocess.Popen(
                command,
                env={**self.environment, **extra},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def log(self, name: str) -> str:
        return (self.directory / f"{name}.log").read_text(errors="replace")

    def await_log(self, name: str, pattern: str) -> re.Match[str]:
        def look() -> re.Match[str] | None:
            ended = self.processes[name].poll() is not None
            found = re.search(pattern, self.log(name))
            if ended and not found:
                raise RuntimeError(f"{name} has ended:\n{self.log(name)}")
            return found

        return wait_for(f"{name} to log '{pattern}'", look)

    def host_of(self, name: str) -> str:
        return self.host

    def metrics_port(self, name: str) -> int:
        return int(self.await_log(name, r"serves metrics on port (\d+)")[1])

    def start_controller(self, *options: str, extra: Mapping[str, str] = {}) -> None:
        self.controller_options = options
        places = ["--listen", f"{self.host}:{self.port}", "--metrics", f"{self.host}:0"]
        places += ["--data-dir", str(self.directory / "data")]
        command = ["weftd", "controller", *places, *options]
        self.start("controller", command, {**NO_CREDENTIALS, **extra})
        self.port = int(self.await_log("controller", r"listens on port (\d+)")[1])

    def restart_controller(self, extra: Mapping[str, str] = {}) -> None:
        self.stop("controller")
        self.start_controller(*self.controller_options, extra=extra)

    def run_dir(self, node: str) -> Path:
        return self.directory / "run" / node

    def start_agent(
        self, node: str, *options: str, prefix: Sequence[str] = (), extra: Mapping[str, str] = {}
    ) -> None:
        identity = ["--node", node, "--run-dir", str(self.run_dir(node))]
        variables = {"WEFT_CREDENTIALS": self.credentials("agent"), **extra}
        self.start(node, [*prefix, "weftd", "agent", *identity, *options], variables)

    def start_model_agents(self, nodes: int, slow_nics: int, prefix: Sequence[str] = ()) -> None:
        program = str(self.programs.parent / "bench" / "model_agents")
        place = [f"{self.host}:{self.port}", self.credentials("agent")]
        self.start("agents", [*prefix, program, *place, str(nodes), str(slow_nics)])

    def start_prometheus(self, targets: Sequence[str]) -> None:
        config = self.directory / "prometheus.yml"
        job = {"job_name": "weft", "static_configs": [{"targets": list(targets)}]}
        settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        config.write_text(json.dumps(settings))
        storage = f"--storage.tsdb.path={self.directory / 'prometheus'}"
        listen = f"--web.listen-address={PROMETHEUS}"
        self.start("prometheus", ["prometheus", f"--config.file={config}", storage, listen])

    def weft(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["weft", *arguments], env=self.environment, capture_output=True, text=True, timeout=300
        )

    def status(self) -> Any:
        result = self.weft("status", "--json")
        if not result.stdout:
            raise RuntimeError(result.stderr)
        return json.loads(result.stdout)

    def states(self) -> dict[str, str]:
        return {node["name"]: node["state"] for node in self.status()["nodes"]}

    def await_healthy(self, count: int, seconds: float = 60) -> None:
        def look() -> bool:
            status = self.status()
            states = [node["state"] for node in status["nodes"]]
            return states == ["healthy"] * count and not status["findings"]

        wait_for(f"{count} healthy nodes", look, seconds)

    def await_baseline(self) -> None:
        def look() -> bool:
            # A check ends when the planner wants no more rounds, calibration included.
            self.weft("check")
            shapes = json.loads(self.weft("baseline", "--json").stdout)["expectations"]
            return any(shape["settled"] for shape in shapes)

        wait_for("the expectations to stand", look)

    def stop(self, name: str) -> int:
        process = self.processes.pop(name)
        process.terminate()
        try:
            return process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            return process.wait()

    def stop_all(self) -> None:
        for process in self.processes.values():
            process.terminate()
        for name in list(self.processes):
            self.stop(name)


class Lab(Cluster):
    """A cluster with an agent on every node of a fabric."""

    def __init__(self, programs: Path, directory: Path, fabric: Fabric) -> None:
        super().__init__(programs, directory, MANAGEMENT_ADDRESS)
        self.fabric = fabric
        self.topology = directory / "topology.conf"

    def start_all(self, interval: str, prometheus: bool = True) -> None:
        self.fabric.build()
        self.topology.write_text(self.fabric.topology_conf())
        self.start_controller("--interval", interval, "--topology", str(self.topology))
        if prometheus:
            agents = [f"{self.fabric.address(n)}:{AGENT_METRICS_PORT}" for n in self.fabric.names]
            self.start_prometheus([f"{self.host}:{self.metrics_port('controller')}", *agents])
        for node in self.fabric.names:
            self.start_node(node)

    def host_of(self, name: str) -> str:
        return self.fabric.address(name) if name in self.fabric.names else self.host

    def workers_on(self, node: str) -> list[int]:
        """The ids of its worker processes that still run."""
        namespace = os.stat(f"/run/netns/{node}").st_ino
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_worker = (entry / "comm").read_text().strip() in WORKER_PROGRAMS
                if is_worker and (entry / "ns" / "net").stat().st_ino == namespace:
                    found.append(int(entry.name))
        return found

    def start_node(self, node: str, *options: str) -> None:
        rails = [f"--interface={name}" for name in self.fabric.interfaces]
        self.start_agent(node, *rails, "--ignore-gpus", *options, prefix=self.fabric.inside(node))
