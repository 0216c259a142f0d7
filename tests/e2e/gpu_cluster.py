"""A cluster of stand-in GPU nodes, on the real NCCL backend."""

import json
import shutil
import subprocess

from standin_node import StandinNode, write
from support import BUILD, await_findings
from weftlab.cluster import Cluster, wait_for

# The stand-ins move 25 MB/s, which is 95% of this.
LINE_GBPS = 0.21


class GpuCluster(Cluster):
    def __init__(self, programs, directory):
        super().__init__(programs, directory)
        self.nodes = {}

    @staticmethod
    def is_built():
        return any((BUILD / "standins").rglob("libcudart.so*"))

    def create(self, count, gpus=2, **shape):
        """Nodes whose agents have not started, so that they can be faulty from the first day."""
        shape = {"nics": gpus, "gbps": LINE_GBPS, **shape}
        for index in range(len(self.nodes), len(self.nodes) + count):
            name = f"g{index}"
            self.nodes[name] = StandinNode(self.directory / name, name, gpus, **shape)
        return self

    def launch(self, *options, interval="1h"):
        self.start_controller("--interval", interval)
        for name in self.nodes:
            self.start_node(name, *options)
        wait_for("the agents", lambda: len(self.states()) == len(self.nodes))

    def start_node(self, name, *options):
        node = self.nodes[name]
        flags = [*node.flags(), "--metrics", "127.0.0.1:0", *options]
        self.start_agent(name, *flags, extra=node.environment())

    def launch_healthy(self, *options, interval="1h"):
        self.launch(*options, interval=interval)
        self.await_healthy(len(self.nodes))
        self.await_baseline()
        return self

    def replace(self, name, model, slower_by):
        """Another machine takes over the name."""
        self.stop(name)
        shutil.rmtree(self.run_dir(name))
        shape = {"gpus": 2, "nics": 2, "gbps": LINE_GBPS / slower_by, "model": model}
        self.nodes[name] = StandinNode(self.directory / f"{name}-new", f"{name}-new", **shape)
        write(self.nodes[name].folder / "bandwidth", 25e6 / slower_by)
        self.start_node(name)

    def plant(self, name, fault, gpu=None):
        """On one GPU, or on all of the node's."""
        node = self.nodes[name]
        for uuid in node.uuids if gpu is None else [node.uuids[gpu]]:
            write(node.folder / f"fault.{uuid}", fault)

    def repair(self, name):
        for file in self.nodes[name].folder.glob("fault.*"):
            file.unlink()

    def diagnose(self, *expected):
        """The findings, with their evidence, once they are exactly these."""
        self.weft("check")
        await_findings(self, *expected)
        return json.loads(self.weft("explain", "--json").stdout)["findings"]

    def await_cause(self, *words):
        def look():
            causes = [cause for f in self.status()["findings"] for cause in f["causes"]]
            return [c for c in causes if all(w in c["text"] for w in words) and c["next_step"]]

        wait_for(f"a cause with {words}", look, 30)

    def node(self, name):
        return next(node for node in self.status()["nodes"] if node["name"] == name)

    def hold(self, verb, node, name="job"):
        subprocess.run(
            ["weftd", verb, name, "--run-dir", self.run_dir(node)], env=self.environment, check=True
        )
