"""Private network, mount and PID namespaces, which take everything with them when they end."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Sequence

_MARK = "WEFTLAB_ISOLATED"


def is_isolated() -> bool:
    return _MARK in os.environ


def run_isolated(command: Sequence[str]) -> int:
    """Runs a command as root of new namespaces, with a private /run and only loopback."""
    as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    unshare = ["unshare", *as_root, "--net", "--mount", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        sys.exit("weft-lab: this kernel does not let you create namespaces; try again as root")
    environment = {**os.environ, _MARK: "1", "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    # Ctrl-C reaches the command by itself. Any other death of this process is passed down.
    signal.signal(signal.SIGINT, lambda *_: None)
    tied = ["setpriv", "--pdeathsig", "KILL", *unshare, "--kill-child"]
    return subprocess.call([*tied, sys.executable, __file__, *command], env=environment)


def _init(command: Sequence[str]) -> int:
    """Process 1 of the namespaces: it must reap every orphan."""
    signal.signal(signal.SIGINT, lambda *_: None)
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    child = subprocess.Popen(command)
    while True:
        pid, status = os.wait()
        if pid == child.pid:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(_init(sys.argv[1:]))
