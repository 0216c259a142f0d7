"""Drives the real node library through weft-node-driver."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "standins/nvml"))
from standin_node import BUILD, StandinNode  # noqa: E402

DRIVER = str(BUILD / "bin/weft-node-driver")
SLEEPER = ["/bin/sleep", "600"]
IN_PID_NAMESPACE = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child",
                    "--mount-proc"]


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return result


def proc_text(path):
    try:
        return Path("/proc", path).read_text()
    except OSError:
        return ""


def runs(pid):
    return proc_text(f"{pid}/stat").rpartition(") ")[2][:1] not in ("", "Z", "X")


def children(pid):
    return [int(child) for task in os.listdir(f"/proc/{pid}/task")
            for child in proc_text(f"{pid}/task/{task}/children").split()]


class Rig(StandinNode):
    """A stand-in node, and the library watching it."""

    def __init__(self, folder, **shape):
        super().__init__(folder, **shape)
        self.run_dir = self.folder / "run/weft"
        self.variables = {"PATH": os.environ["PATH"], **self.environment()}
        self.poll_interval = "100ms"
        self.server = None

    def command(self, verb, *arguments):
        flags = self.flags(poll_interval=self.poll_interval)
        return [DRIVER, *flags, "--node", self.name, "--run-dir", str(self.run_dir), verb,
                *arguments]

    def run(self, verb, *arguments, **variables):
        return subprocess.run(self.command(verb, *arguments), capture_output=True, text=True,
                              env={**self.variables, **variables}, timeout=60)

    def inventory(self, *flags):
        result = self.run("inventory", *flags)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def serve(self, *flags, prefix=(), **variables):
        self.stop()
        self.server = subprocess.Popen([*prefix, *self.command("serve", *flags)], text=True,
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                       env={**self.variables, **variables})
        until(lambda: self.ask("inventory"))
        return self

    def send(self, *words):
        print(*words, sep="\t", file=self.server.stdin, flush=True)

    def receive(self):
        return json.loads(self.server.stdout.readline())

    def ask(self, *words):
        self.send(*words)
        return self.receive()

    def reasons(self):
        return self.ask("occupancy")["reasons"]

    def start_worker(self, *path, command=SLEEPER):
        """Returns its id once it runs the command."""
        assert self.ask("acquire"), self.reasons()
        self.ask("path", *path)
        pid = self.ask("start", *command)
        until(lambda: proc_text(f"{pid}/cmdline").startswith(command[0]))
        return pid

    def worker_environment(self, *path):
        pid = self.start_worker(*path)
        entries = until(lambda: proc_text(f"{pid}/environ")).strip("\0").split("\0")
        self.ask("end")
        return dict(entry.split("=", 1) for entry in entries)

    def freeze(self, pid=None):
        pid = pid or self.server.pid
        os.kill(pid, signal.SIGSTOP)
        until(lambda: all(") T " in proc_text(f"{pid}/task/{task}/stat")
                          for task in os.listdir(f"/proc/{pid}/task")))

    def stop(self):
        if self.server:
            self.server.kill()
            self.server.communicate()
            self.server = None

    def close(self):
        self.stop()
        super().close()
