"""Ways in which the world around Weft breaks. Each lasts for its `with` block."""

import contextlib
import os
import signal
import socket
import subprocess
from pathlib import Path

from weftlab.cluster import NO_CREDENTIALS
from weftlab.fabric import MANAGEMENT_ADDRESS


def run(*command):
    subprocess.run([str(word) for word in command], check=True)


@contextlib.contextmanager
def frozen(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
    yield
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def partitioned(lab, node, directions):
    """Of the management network: "up" drops what the node sends, "down" what it is sent."""
    ends = {"up": ["-n", node], "down": []}
    peers = {"up": MANAGEMENT_ADDRESS, "down": lab.fabric.address(node)}
    links = {"up": "mgmt0", "down": "mgmt"}

    def entry(verb, way, *rest):
        run("ip", *ends[way], "neighbour", verb, peers[way], "dev", links[way], *rest)

    # Frames for a card that does not exist vanish without an error to the sender.
    for way in directions:
        entry("replace", way, "lladdr", "02:00:00:00:00:99", "nud", "permanent")
    yield
    for way in directions:
        entry("del", way)


@contextlib.contextmanager
def small_disk(folder):
    folder.mkdir(parents=True, exist_ok=True)
    run("mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "tmpfs", folder)
    yield
    run("umount", "--lazy", folder)


@contextlib.contextmanager
def full(folder):
    """`folder` must be on a small disk."""
    ballast = Path(folder) / "ballast"
    with contextlib.suppress(OSError), open(ballast, "wb", buffering=0) as file:
        while file.write(bytes(1 << 16)):
            pass
    yield
    ballast.unlink()


@contextlib.contextmanager
def out_of_descriptors(cluster, name):
    pid = cluster.processes[name].pid
    limits = subprocess.check_output(["prlimit", f"--pid={pid}", "-n", "--noheadings", "-oSOFT"])
    run("prlimit", f"--pid={pid}", "--nofile=4:")
    yield
    run("prlimit", f"--pid={pid}", f"--nofile={int(limits)}:")


@contextlib.contextmanager
def crowded(cluster):
    """Connections to the controller that never say anything."""
    crowd = [socket.create_connection((cluster.host, cluster.port)) for _ in range(50)]
    yield
    for connection in crowd:
        connection.close()


@contextlib.contextmanager
def namesake(lab, node):
    elsewhere = ["--run-dir", str(lab.directory / "twin"), "--metrics", "127.0.0.1:0"]
    elsewhere += ["--credentials", lab.credentials("agent"), "--interface", "lo", "--ignore-gpus"]
    lab.start("twin", ["weftd", "agent", "--node", node, *elsewhere])
    yield
    lab.stop("twin")


def second_controller(cluster):
    folder = ["--data-dir", str(cluster.directory / "data")]
    command = ["weftd", "controller", "--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0"]
    environment = {**cluster.environment, **NO_CREDENTIALS}
    result = subprocess.run([*command, *folder], env=environment, capture_output=True, timeout=30)
    assert result.returncode == 3


class Clock:
    """A wall clock that tests can step, for the programs started with `environment`.

    It stays ahead of the real one, because the kernel would see every deadline as past otherwise.
    """

    LEAD = 86400

    def __init__(self, folder):
        self.file = folder / "clock"
        self.step(0)
        [library] = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
        self.environment = {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(self.file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
        }

    def step(self, seconds):
        draft = self.file.with_suffix(".draft")
        draft.write_text(f"{self.LEAD + seconds:+d}")
        draft.replace(self.file)
