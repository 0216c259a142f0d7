"""Runs weft-bench on real MPI, or on the NCCL backend over the stand-ins."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEFT_TEST_BUILD", ROOT / "build")).resolve()
BENCH = str(BUILD / "bin" / "weft-bench")
STANDINS = BUILD / "standins"
# Naming the transport saves a fifth of a second per launch.
MPIRUN = ("mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl "
          "self,vader --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0").split()


def execute(command, environment=None):
    return subprocess.run(command, env={**os.environ, **(environment or {})}, text=True,
                          capture_output=True, timeout=240, stdin=subprocess.DEVNULL)


def rows_of(result):
    """The JSON lines, each flattened."""
    rows = map(json.loads, result.stdout.splitlines())
    return [{**row, **row["test_config"], **row["metrics"]} for row in rows]


class Launcher:
    def __init__(self):
        self.environment = {}

    def rows(self, ranks, flags):
        result = self.run(ranks, flags + " --json")
        assert result.returncode == 0, result.stderr
        return rows_of(result)


class Mpi(Launcher):
    name = "mpi"

    def __init__(self):
        super().__init__()
        self.preload = []

    def plant(self, _ranks, fault):
        """On the last rank."""
        self.preload = ["-x", f"LD_PRELOAD={BUILD}/tests/libfaulty_mpi.so",
                        "-x", f"FAULTY_MPI={fault}"]

    def run(self, ranks, flags):
        return execute([*MPIRUN, *self.preload, "-n", str(ranks), BENCH, "--backend", "mpi",
                        *flags.split()], self.environment)


class Nccl(Launcher):
    """Even rank counts get two GPUs per process, so that both kinds of peer occur."""

    name = "nccl"

    def __init__(self, folder):
        super().__init__()
        if not (STANDINS / "libnccl.so.2").exists():
            pytest.skip("built without the CUDA Toolkit")
        self.node = folder
        self.write("gpus", "".join(f"GPU-{index}\n" for index in range(8)))
        self.environment = {"LD_LIBRARY_PATH": str(STANDINS), "WEFT_STANDIN_DIR": str(folder)}

    def write(self, name, text):
        (self.node / name).write_text(text)

    def plant(self, ranks, fault):
        """On the last rank."""
        self.write(f"fault.GPU-{ranks - 1}", fault)

    def run(self, ranks, flags):
        gpus = 1 if ranks % 2 else 2
        start = [*MPIRUN, "-n", str(ranks // gpus)] if ranks > gpus else []
        return execute([*start, BENCH, "--backend", "nccl", "-g", str(gpus), *flags.split()],
                       self.environment)
