import shutil

import pytest
from node_driver import IN_PID_NAMESPACE, SLEEPER, children, runs, until


def test_slurm_that_is_only_installed_does_not_count(rig):
    node = rig(gpus=0, nics=0)
    node.start_slurmd()
    node.stop_slurmd()
    assert node.serve().ask("acquire")


def test_a_slurm_node_is_passive_until_its_prolog_has_held(rig):
    node = rig(gpus=0, nics=0)
    node.start_slurmd()
    node.run("hold", "by-hand")
    node.run("release", "by-hand")
    assert not node.serve().ask("acquire")
    assert "prolog" in node.reasons()[0]
    node.run("hold", "7", SLURM_SCRIPT_CONTEXT="prolog_slurmd")
    node.run("release", "7")
    worker = node.start_worker()

    node.start_slurm_job(8)
    until(lambda: not runs(worker))
    assert node.ask("revoked") and "Slurm job 8" in node.reasons()
    node.end_slurm_job(8)
    assert not node.ask("acquire"), "a job came without a hold"


def test_an_unreadable_spool_means_busy(rig):
    node = rig(gpus=0, nics=0)
    node.start_slurmd()
    assert node.serve("--slurm-prolog-holds").ask("acquire")
    shutil.rmtree(node.folder / "var/spool")
    assert not node.ask("acquire")
    assert "cannot be read" in node.reasons()[0]


def test_the_spool_is_found_in_slurm_conf_as_people_save_it(rig):
    node = rig(gpus=0, nics=0)
    for folder in ("etc/slurm", "spool/node"):
        (node.folder / folder).mkdir(parents=True)
    (node.folder / "etc/slurm/slurm.conf").write_bytes(
        b"\xef\xbb\xbf slurmdspooldir = /spool/%n  # local\r\n\r\n#SlurmdSpoolDir=/old\r\n")
    for name in ("node_12.4294967291", "cred_state", "hwloc_topo_whole.xml", "job00012"):
        (node.folder / "spool/node" / name).touch()
    assert node.serve("--slurm-prolog-holds").reasons() == ["Slurm job 12"]


def test_only_a_pod_with_a_gpu_is_a_job_and_a_silent_kubelet_may_hide_one(rig):
    node = rig(gpus=1, nics=1)
    node.start_kubelet()
    node.serve()
    for pod in ({}, {"resource": "nvidia.com/mig-1g.5gb"}, {"dra_driver": "gpu.nvidia.com"},
                {"resource": "nvidia.com/H100", "device": node.uuids[0]}):
        node.set_pod("storage", resource="rdma/hca")
        worker = node.start_worker("gpu=0")
        node.set_pod("train", **pod)
        until(lambda: not runs(worker))
        assert node.reasons() == ["pod default/train has a GPU"]
    node.stop_kubelet()
    until(lambda: "kubelet cannot be asked" in node.reasons()[0])
    node.start_kubelet()
    assert node.ask("acquire")


@pytest.mark.parametrize("plant, reason", [
    ({"processes": "1"}, "a foreign process is on GPU 1"),
    ({"processes": " ".join(map(str, range(2, 300)))}, "a foreign process is on GPU 1"),
    ({"memory": 1 << 30}, "memory is in use on GPU 1"),
    ({"processes_error": 4}, "NVML (Insufficient Permissions) cannot show the use of GPU 1"),
])
def test_a_job_on_any_gpu_ends_the_probe(rig, plant, reason):
    node = rig(gpus=2, nics=2).serve()
    worker = node.start_worker("gpu=0")
    node.set_gpu(1, **plant)
    until(lambda: not runs(worker))
    assert node.ask("revoked") and node.reasons() == [reason]
    assert node.serve("--share-gpus").ask("acquire")


@pytest.mark.parametrize("contained", [False, True])
def test_our_worker_is_not_foreign_but_a_second_process_is(rig, contained):
    node = rig(gpus=1, nics=1)
    if contained:
        node.report_host_pids()
    node.serve(prefix=IN_PID_NAMESPACE if contained else ())
    assert node.ask("acquire")
    node.ask("path", "gpu=0")
    node.ask("start", *SLEEPER)
    until(lambda: node.ask("facts")["gpus"])
    assert not node.ask("revoked")
    node.start_process(0, pid=6_000_000)
    until(lambda: node.ask("revoked"))


def test_memory_that_lingers_delays_the_next_lease_and_then_means_busy(rig):
    node = rig(gpus=1, nics=1).serve()
    node.start_worker("gpu=0")
    node.set_gpu(0, memory=1 << 30)
    node.ask("end")
    assert node.reasons() == []
    assert not node.ask("acquire")
    assert node.reasons() == ["memory is in use on GPU 0"]


def test_nvml_is_never_loaded_into_the_agent_and_its_process_ends_with_the_lease(rig):
    node = rig(gpus=1, nics=1)
    node.poll_interval = "1h"
    node.serve()
    node.start_worker("gpu=0")
    node.ask("end")
    until(lambda: children(node.server.pid) == [])
    with open(f"/proc/{node.server.pid}/maps") as maps:
        assert not any(name in line for line in maps for name in ("nvidia-ml", "libnccl", "cuda"))


def test_a_hung_driver_means_busy_and_piles_nothing_up(rig):
    node = rig(gpus=1, nics=1).serve()
    node.hang_nvml()
    node.serve("--nvml-timeout", "200ms")
    assert not node.ask("acquire")
    assert node.reasons() == ["NVML cannot be read: it does not answer"]
    until(lambda: node.ask("inventory")["driver_fault"])
    assert len(children(node.server.pid)) <= 1
    node.hang_nvml(False)
    until(lambda: node.ask("acquire") and not node.ask("inventory")["driver_fault"])
