"""Random trouble of every kind, around one NIC that really is slow."""

import contextlib
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import faults
import pytest
from support import await_findings, await_rounds, findings_raised, rows, workers
from weftlab.cluster import wait_for
from weftlab.fabric import Fabric

SLOW_NODE = "n5"
# Never killed, so that a leak would add up.
SURVIVOR = "n0"


class Chaos:
    def __init__(self, lab, seed):
        self.lab = lab
        self.dice = random.Random(seed)
        self.clock = faults.Clock(lab.directory)
        self.raised = []
        self.runs = {}

    def node(self):
        return self.dice.choice(self.lab.fabric.names)

    def linger(self):
        """Mostly a moment, and now and then long enough for peers to give up."""
        time.sleep(self.dice.uniform(3, 5) if self.dice.random() < 0.1 else self.dice.random() / 3)

    def worker(self):
        with contextlib.suppress(TimeoutError):
            return self.dice.choice(wait_for("a worker", workers, 1))

    def kill_controller(self):
        self.lab.processes["controller"].kill()
        self.lab.processes["controller"].wait()
        self.raised += findings_raised(self.lab)
        self.lab.restart_controller(self.clock.environment)

    def kill_agent(self):
        node = self.dice.choice([name for name in self.lab.fabric.names if name != SURVIVOR])
        self.lab.processes[node].kill()
        self.lab.stop(node)
        self.lab.start_node(node)

    def kill_worker(self):
        if pid := self.worker():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def freeze_worker(self):
        if pid := self.worker():
            self.endure(faults.frozen(pid))

    def freeze_daemon(self):
        name = self.dice.choice(["controller", self.node()])
        self.endure(faults.frozen(self.lab.processes[name].pid))

    def partition(self):
        ways = self.dice.choice([["up"], ["down"], ["up", "down"]])
        self.endure(faults.partitioned(self.lab, self.node(), ways))

    def namesake(self):
        if self.lab.states()[SURVIVOR] != "offline":
            self.endure(faults.namesake(self.lab, SURVIVOR))

    def step_clock(self):
        self.clock.step(self.dice.randint(-3600, 86400))

    def fill_disk(self):
        self.endure(faults.full(self.lab.directory / "data"))

    def exhaust_descriptors(self):
        name = self.dice.choice(["controller", SURVIVOR])
        self.endure(faults.out_of_descriptors(self.lab, name))

    def crowd(self):
        self.endure(faults.crowded(self.lab))

    def second_controller(self):
        faults.second_controller(self.lab)

    def stop_reading(self):
        command = ["weft", "sweep", "--json", "-b", "8", "-e", "8", "-n", "1", "-N", "9999"]
        quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=self.lab.environment, **quiet) as client:
            self.linger()
            client.kill()

    def endure(self, trouble):
        with trouble:
            self.linger()

    def sweep(self):
        result = self.lab.weft("sweep", "--json", "-b", "1K", "-e", "4K")
        if result.returncode == 0:
            self.runs[re.search(r"\brun (\d+)", result.stderr, re.IGNORECASE)[1]] = rows(result)

    def unleash(self, count, spare_controller):
        kinds = [self.kill_agent, self.kill_worker, self.freeze_worker, self.freeze_daemon]
        kinds += [self.partition, self.namesake, self.step_clock, self.fill_disk, self.crowd]
        kinds += [self.exhaust_descriptors, self.second_controller, self.stop_reading]
        kinds += [] if spare_controller else [self.kill_controller]
        deck = []
        for index in range(count):
            deck = deck or self.dice.sample(kinds, len(kinds))
            deck.pop()()
            time.sleep(self.dice.random() / 3)
            if index % 25 == 12:
                self.sweep()


def usage(lab):
    """(MiB, threads, descriptors) of the daemons that live on, while nothing runs."""
    wait_for("every agent", lambda: "offline" not in lab.states().values(), 90)
    await_rounds(lab, 2)
    lab.weft("pause")
    wait_for("the workers to end", lambda: not workers())
    found = {}
    for name in "controller", SURVIVOR:
        process = Path(f"/proc/{lab.processes[name].pid}")
        kib = int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1])
        found[name] = (kib / 1024, *(len(os.listdir(process / part)) for part in ("task", "fd")))
    lab.weft("resume")
    return found


@pytest.mark.parametrize("count", [39, pytest.param(520, marks=pytest.mark.soak)])
def test_only_the_slow_nic_is_ever_named(make_lab, tmp_path, count):
    with faults.small_disk(tmp_path / "data"):
        lab = make_lab(Fabric(nodes=8, rails=1, mbits=200), "300ms")
        lab.await_baseline()
        lab.fabric.slow(SLOW_NODE, 30)
        await_findings(lab, f"nic {SLOW_NODE} 0")
        chaos = Chaos(lab, seed=1)
        chaos.kill_controller()

        chaos.unleash(count // 3, spare_controller=False)
        chaos.unleash(count // 3, spare_controller=True)
        before = usage(lab)
        chaos.unleash(count - 2 * (count // 3), spare_controller=True)
        after = usage(lab)
        print("MiB, threads, descriptors:", before, "then", after)

        await_findings(lab, f"nic {SLOW_NODE} 0")
        assert len(chaos.raised + findings_raised(lab)) == 1
        chaos.sweep()
        assert chaos.runs
        for run, measured in chaos.runs.items():
            assert rows(lab.weft("show", run, "--json")) == measured
        for name, (mib, threads, descriptors) in after.items():
            assert mib < before[name][0] + 10
            assert threads <= before[name][1] + 4 and descriptors <= before[name][2] + 8
        lab.stop_all()
