"""These tests run the real programs, inside private namespaces that they enter by themselves."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "deploy" / "lab"), str(ROOT / "tests" / "standins" / "nvml")]

from gpu_cluster import GpuCluster  # noqa: E402
from support import PROGRAMS, Loopback, workers  # noqa: E402
from weftlab.cluster import Lab, wait_for  # noqa: E402
from weftlab.isolation import is_isolated, run_isolated  # noqa: E402


def pytest_configure(config):
    if not is_isolated():
        os._exit(run_isolated([sys.executable, "-m", "pytest", *config.invocation_params.args]))


def wind_up(cluster):
    """Stops every daemon, shows the logs if the test failed, and checks that no worker is left."""
    names = list(cluster.processes)
    cluster.stop_all()
    for name in names:
        if name == "controller" or name[1:].isdigit():
            print(f"--- {name}\n{cluster.log(name)[-5000:]}")
    wait_for("every worker to end", lambda: not workers(), 5)


@pytest.fixture
def loopback(tmp_path):
    cluster = Loopback(PROGRAMS, tmp_path)
    yield cluster
    wind_up(cluster)


@pytest.fixture
def gpus(tmp_path):
    if not GpuCluster.is_built():
        pytest.skip("the NCCL backend was not built: there is no CUDA Toolkit")
    cluster = GpuCluster(PROGRAMS, tmp_path)
    yield cluster
    for node in cluster.nodes.values():
        node.close()
    wind_up(cluster)


@pytest.fixture
def make_lab(tmp_path):
    labs = []

    def make(fabric, interval, prometheus=False):
        labs.append(Lab(PROGRAMS, tmp_path, fabric))
        labs[0].start_all(interval, prometheus)
        labs[0].await_healthy(fabric.nodes)
        return labs[0]

    yield make
    for lab in labs:
        wind_up(lab)
        lab.fabric.destroy()
