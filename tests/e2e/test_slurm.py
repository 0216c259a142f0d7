"""Weft's Slurm scripts, with a real Slurm whose two nodes are the first two of a lab."""

import json
import os
import signal
import socket
import subprocess

import pytest
from support import ENDLESS, ROOT, await_findings, start_sweep
from weftlab.cluster import wait_for
from weftlab.fabric import Fabric

pytestmark = pytest.mark.slow

SCRIPTS = ROOT / "deploy" / "slurm"
NODES = "n0", "n1"
CONFIG = """\
ClusterName=lab
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdLogFile={folder}/%n.log
SlurmdSpoolDir={folder}/%n
TmpFS={folder}
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0
Prolog={folder}/prolog
Epilog={folder}/epilog
PrologFlags=Alloc,Contain,DeferBatch
NodeName=n0 NodeHostname=n0 NodeAddr=127.0.0.1 Port=17000
NodeName=n1 NodeHostname=n1 NodeAddr=127.0.0.1 Port=17001
PartitionName=one Nodes=n[0-1] Default=YES
PartitionName=other Nodes=n[0-1]
"""


class Slurm:
    def __init__(self, lab):
        self.lab = lab
        self.folder = folder = lab.directory / "slurm"
        folder.mkdir()
        self.variables = {"SLURM_CONF": str(folder / "slurm.conf")}
        host = socket.gethostname().split(".")[0]
        (folder / "slurm.conf").write_text(CONFIG.format(host=host, folder=folder))
        self.install_hooks(lab.programs)
        # Slurm's getaddrinfo() wants an address that is not 127.0.0.1.
        subprocess.run(["ip", "address", "replace", "127.0.0.2/8", "dev", "lo"], check=True)
        (folder / "munge.key").write_bytes(os.urandom(128))
        places = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        lab.start("munged", ["munged", "-Ff", f"--socket={folder}/munge.socket", *places])
        wait_for("munged", (folder / "munge.socket").exists)
        lab.start("slurmctld", ["slurmctld", "-D"], self.variables)
        for node in NODES:
            lab.start(f"slurmd-{node}", ["slurmd", "-D", "-N", node], self.variables)
            lab.stop(node)
            lab.start_node(node, f"--slurm-spool={folder}/{node}", "--slurm-prolog-holds")
        self.await_nodes(n0="idle none", n1="idle none")
        lab.await_healthy(lab.fabric.nodes)

    def install_hooks(self, programs):
        """The nodes share one file system, so each hook is told its node's run directory."""
        for hook in "prolog", "epilog":
            run_dir = self.lab.run_dir("$SLURMD_NODENAME")
            command = f"PATH={programs} WEFT_RUN_DIR={run_dir} exec {SCRIPTS / hook}"
            (self.folder / hook).write_text(f"#!/bin/sh\n{command}\n")
            (self.folder / hook).chmod(0o755)

    def run(self, *command, **variables):
        environment = {**self.lab.environment, **self.variables, **variables}
        return subprocess.check_output(
            command, env=environment, cwd=self.folder, text=True, timeout=90
        )

    def nodes(self):
        lines = self.run("sinfo", "-hN", "-o", "%N %T %E").splitlines()
        # A star marks a node that has yet to answer a ping, as each has after a drain.
        return dict(line.replace("*", "").split(" ", 1) for line in lines)

    def await_nodes(self, **expected):
        wait_for(f"Slurm's nodes to be {expected}", lambda: self.nodes() == expected)

    def job(self, script):
        """The output of a job on both nodes, which must succeed."""
        self.run("sbatch", "--wait", "--nodes=2", "--output=job.out", "--wrap", script)
        return (self.folder / "job.out").read_text()

    def health(self, *options, **variables):
        """What the health check did, as lines of ACTION NODE."""
        variables["STATE_DIRECTORY"] = str(self.folder / "health")
        output = self.run(SCRIPTS / "weft-slurm-health", *options, **variables)
        return [line.split(":")[0] for line in output.splitlines()]


@pytest.fixture
def slurm(make_lab):
    return Slurm(make_lab(Fabric(nodes=6, rails=1, per_leaf=6, mbits=100), "1h"))


def having(lab, flag):
    return {node["name"] for node in lab.status()["nodes"] if node[flag]}


def test_srun_starts_weft_bench(slurm):
    command = "srun --mpi=pmix weft-bench --backend mpi --json".split()
    # On one node, since two slurmds on one machine would share PMIx's folder.
    lines = slurm.run("salloc", "--nodes=1", "--ntasks=2", "--overcommit", *command).splitlines()
    measured = [json.loads(line) for line in lines]
    assert {(row["num_processes"], row["metrics"]["wrong"]) for row in measured} == {(2, 0)}


def test_a_job_stops_a_probe_before_it_starts_and_never_fails_because_of_weft(slurm, tmp_path):
    lab = slurm.lab
    lab.await_baseline()
    sweep = start_sweep(lab, "--nodes", "n[0-1]", *ENDLESS)
    running = [str(pid) for node in NODES for pid in lab.workers_on(node)]
    assert all(lab.workers_on(node) for node in NODES)
    # Frozen agents cannot notice the job, so only the prolog can have stopped their workers.
    for node in NODES:
        lab.processes[node].send_signal(signal.SIGSTOP)
    states = slurm.job(f"ps -o state= -p {','.join(running)}; echo started")
    for node in NODES:
        lab.processes[node].send_signal(signal.SIGCONT)
    assert set(states.split()) - {"Z"} == {"started"}
    sweep.communicate(timeout=30)

    assert '"busy":true' in slurm.job("weft status --nodes n1 --json; true")
    wait_for("the epilogs to release", lambda: not having(lab, "busy"))
    assert lab.weft("check").returncode == 0

    broken = tmp_path / "broken"
    broken.mkdir()
    slurm.install_hooks(broken)
    assert slurm.job("echo no weftd") == "no weftd\n"
    (broken / "weftd").write_text("#!/bin/sh\nexec sleep 600\n")
    (broken / "weftd").chmod(0o755)
    assert slurm.job("echo a weftd that hangs") == "a weftd that hangs\n"
    slurm.await_nodes(n0="idle none", n1="idle none")


def test_faulty_nodes_are_drained_up_to_the_cap_and_only_those_drains_are_undone(slurm):
    lab = slurm.lab
    lab.await_baseline()
    assert slurm.health() == []

    lab.fabric.slow("n0", 30)
    lab.fabric.slow("n1", 60)
    lab.weft("check")
    findings = await_findings(lab, "nic n0 0", "nic n1 0")
    worse = next(finding for finding in findings if finding["node"] == "n1")
    assert slurm.health("--dry-run") == ["drain n1", "spare n0"]
    assert slurm.health(WEFT_CONTROLLER="127.0.0.1:1") == []
    assert slurm.nodes() == {"n0": "idle none", "n1": "idle none"}

    assert slurm.health() == ["drain n1", "spare n0"]
    drained = f"drained Weft: {worse['summary']} (finding {worse['id']})"
    assert slurm.nodes() == {"n0": "idle none", "n1": drained}
    assert slurm.health() == ["spare n0"]
    assert slurm.health(WEFT_MAX_DRAINED="2") == ["drain n0"]

    # An administrator takes n0 over.
    slurm.run("scontrol", "update", "NodeName=n0", "State=DRAIN", "Reason=new cable")
    lab.fabric.repair("all")
    lab.weft("check")
    lab.await_healthy(6)
    assert slurm.health(WEFT_CONTROLLER="127.0.0.1:1") == []
    assert slurm.health() == ["undrain n1", "pause n0"]
    assert slurm.nodes() == {"n0": "drained new cable", "n1": "idle none"}
    assert having(lab, "paused") == {"n0"}
    assert slurm.health() == []

    # A pause that an operator made is not the health check's to undo.
    lab.weft("pause", "n1")
    slurm.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=firmware")
    assert slurm.health() == []
    slurm.run("scontrol", "update", "NodeName=n[0-1]", "State=RESUME")
    assert slurm.health() == ["resume n0"]
    assert having(lab, "paused") == {"n1"}
