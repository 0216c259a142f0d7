"""The daemon on the NCCL backend, over the stand-ins."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest
from support import ROOT, await_rounds, findings_raised, places, rows, scrape, workers
from weftlab.cluster import wait_for


def test_four_nodes_of_eight_gpus(gpus):
    gpus.create(4, gpus=8).launch_healthy()
    for name in gpus.nodes:
        readings = scrape(gpus, name)["weft_bus_bandwidth_bytes_per_second"]
        paths = [(labels["scope"], labels.get("rail")) for labels, _ in readings]
        assert paths == [("node", None), *(("network", str(rail)) for rail in range(8))]
        assert [value for _, value in readings] == [pytest.approx(25e6, rel=0.02)] * 9

    sweep = gpus.weft("sweep", "-b", "4K", "-e", "16K", "-d", "bfloat16", "--json")
    assert sweep.returncode == 0, sweep.stderr
    for row in rows(sweep):
        assert row["test_config"]["backend"] == "nccl" and row["metrics"]["wrong"] == 0
        ratio = 2 * 31 / 32
        assert row["metrics"]["bus_bandwidth_bytes_per_second"] == pytest.approx(
            ratio * row["metrics"]["algorithm_bandwidth_bytes_per_second"]
        )
    assert len(rows(sweep)) == 3

    gpus.plant("g2", "slow 0.7", gpu=5)
    [finding] = gpus.diagnose("gpu g2 5")
    assert finding["loss"] == pytest.approx(0.3, abs=0.02)
    [(labels, _)] = scrape(gpus, "controller")["weft_finding_info"]
    assert labels["UUID"] == gpus.nodes["g2"].uuids[5]
    gpus.repair("g2")
    gpus.weft("check")
    gpus.await_healthy(4)


def test_every_collective_runs_from_the_cli(gpus):
    gpus.create(2).launch_healthy()
    flags = ["--collective", "all", "-d", "int8", "-o", "max", "--placement", "both"]
    sweep = gpus.weft("sweep", "-b", "1K", "-e", "1K", *flags, "--json")
    assert sweep.returncode == 0, sweep.stderr
    assert len({row["test_name"] for row in rows(sweep)}) == 10
    assert {row["metrics"]["wrong"] for row in rows(sweep)} <= {0, None}


def test_wrong_data_fails_a_sweep_and_is_localised(gpus):
    gpus.create(4).launch_healthy()
    gpus.plant("g3", "corrupt-net", gpu=1)
    sweep = gpus.weft("sweep", "-b", "1K", "-e", "1K")
    assert sweep.returncode == 2 and "rank 7" in sweep.stderr
    [finding] = gpus.diagnose("nic g3 1")
    assert finding["symptom"] == "wrong_data"


def test_controls_tell_a_slow_gpu_from_a_slow_link(gpus):
    gpus.create(3, gpus=4).launch_healthy()
    gpus.plant("g1", "slow 0.5", gpu=2)
    gpus.diagnose("gpu g1 2")
    gpus.await_cause("GPU 2 works as fast as the others, so its link is slow")
    gpus.plant("g1", "slow-gpu 0.5", gpu=2)
    gpus.weft("check")
    gpus.await_cause("GPU 2 itself is slow")


def test_nodes_with_another_nccl_are_neither_paired_nor_blamed(gpus):
    gpus.create(5)
    for name in "g3", "g4":
        gpus.nodes[name].set_versions(nccl="2.21.5")
    gpus.launch()
    wait_for("every rail", lambda: all(len(n["readings"]) == 3 for n in gpus.status()["nodes"]))
    gpus.weft("check")
    sweep = gpus.weft("sweep", "-b", "1K", "-e", "1K", "--json")
    assert sorted(row["test_config"]["nodes"] for row in rows(sweep)) == [
        ["g0", "g1", "g2"],
        ["g3", "g4"],
    ]
    assert findings_raised(gpus) == [] and "faulty" not in gpus.states().values()


def test_gpus_in_mig_or_exclusive_mode_are_left_alone_visibly(gpus):
    gpus.create(2, gpus=4)
    gpus.nodes["g0"].set_gpu(1, mig=1)
    gpus.nodes["g0"].set_gpu(3, compute_mode=3)
    # Either would stop any probe that touched it.
    gpus.plant("g0", "hang", gpu=1)
    gpus.plant("g0", "hang", gpu=3)
    gpus.launch()
    wait_for("three readings", lambda: len(gpus.node("g0")["readings"]) == 3)
    assert all(reading["bus_bandwidth_bytes_per_second"] for reading in gpus.node("g0")["readings"])
    text = gpus.weft("status").stdout
    assert "GPU 1 left alone: it is in MIG" in text
    assert "GPU 3 left alone: it is in exclusive" in text


def test_a_broken_driver_is_a_finding_and_never_an_mpi_node(gpus):
    gpus.create(3).nodes["g1"].break_driver()
    gpus.launch()
    [finding] = gpus.diagnose("node g1")
    assert "driver" in finding["summary"] and gpus.node("g1")["readings"] == []


def test_a_leaf_that_loses_a_rail_is_one_finding_and_condemns_no_node(gpus):
    gpus.create(5).start_controller("--interval", "1h")
    for name in gpus.nodes:
        gpus.start_node(name, "--switch", "near" if name < "g3" else "far")
    gpus.await_healthy(5)
    gpus.await_baseline()
    for name in "g0", "g1", "g2":
        gpus.nodes[name].set_port(1, up=False)
    wait_for("the switch", lambda: places(gpus.status()["findings"]) == ["switch 1 near"])
    gpus.weft("check")
    assert places(gpus.status()["findings"]) == ["switch 1 near"]
    assert "faulty" not in gpus.states().values()


def test_a_hung_nvml_makes_the_node_busy_and_piles_nothing_up(gpus):
    gpus.create(2).launch_healthy("--nvml-timeout", "4s")
    gpus.nodes["g0"].hang_nvml()
    wait_for("g0 to be busy", lambda: gpus.node("g0")["busy"])
    assert "NVML" in " ".join(gpus.node("g0")["notes"])
    until = time.monotonic() + 5
    while time.monotonic() < until:
        gpus.weft("check")
        assert len(workers("weft-inspect")) <= 2
    gpus.nodes["g0"].hang_nvml(False)
    gpus.await_healthy(2)


JOBS = {
    "process": (lambda node: node.start_process(1), lambda node: node.end_process(1)),
    "pod": (lambda node: node.set_pod("train"), lambda node: node.set_pod(None)),
    "slurm": (lambda node: node.start_slurm_job(7), lambda node: node.end_slurm_job(7)),
}


@pytest.mark.parametrize("source", JOBS)
def test_a_job_ends_the_probes_and_nobody_is_blamed(gpus, source):
    begin, end = JOBS[source]
    node = gpus.create(3).nodes["g0"]
    node.start_kubelet()
    node.start_slurmd()
    gpus.launch_healthy("--slurm-prolog-holds")
    # The sweep cannot end by itself, so only the job can end it.
    gpus.plant("g1", "hang-net")
    sweep = subprocess.Popen(
        ["weft", "sweep"], env=gpus.environment, stderr=subprocess.PIPE, text=True
    )
    wait_for("three workers", lambda: len(workers()) == 3)
    begin(node)
    assert "gave_way" in sweep.communicate(timeout=10)[1]
    gpus.repair("g1")
    status = gpus.node("g0")
    assert (status["busy"], status["state"]) == (True, "healthy") and status["measured_at"]

    skipping = gpus.weft("sweep", "-b", "1K", "-e", "1K", "--json")
    assert "g0: busy" in skipping.stderr and rows(skipping)[0]["num_processes"] == 2
    gpus.plant("g0", "slow-net 0.1")
    forced = gpus.weft("sweep", "-b", "1K", "-e", "1K", "--json", "--force")
    assert rows(forced)[0]["num_processes"] == 3
    gpus.repair("g0")
    assert gpus.node("g0")["readings"] == status["readings"]
    end(node)
    wait_for("g0 to be free", lambda: not gpus.node("g0")["busy"])
    assert gpus.weft("check").returncode == 0 and findings_raised(gpus) == []


def test_a_slurm_node_is_passive_until_its_prolog_has_held(gpus):
    gpus.create(2).nodes["g0"].start_slurmd()
    gpus.launch()
    assert gpus.node("g0")["busy"] and "prolog" in " ".join(gpus.node("g0")["notes"])
    prolog = ["weftd", "hold", "job-1", "--run-dir", gpus.run_dir("g0")]
    subprocess.run(prolog, env={**gpus.environment, "SLURM_SCRIPT_CONTEXT": "prolog_slurmd"})
    assert gpus.node("g0")["measured_at"] is None
    gpus.hold("release", "g0", "job-1")
    gpus.await_healthy(2)


def test_a_node_that_missed_its_turn_is_probed_as_soon_as_it_is_free(gpus):
    gpus.create(4)
    for name in "g1", "g2", "g3":
        gpus.hold("hold", name)
    gpus.launch(interval="1h")
    wait_for("g0's own GPUs", lambda: gpus.node("g0")["readings"])
    gpus.hold("release", "g2")
    wait_for("both rails", lambda: [len(gpus.node(n)["readings"]) for n in ("g0", "g2")] == [3, 3])
    assert gpus.states() == {"g0": "healthy", "g1": "unknown", "g2": "healthy", "g3": "unknown"}


def test_a_paused_node_is_out_of_rounds_and_alerts_but_can_be_checked(gpus):
    gpus.create(4).launch_healthy(interval="1s")
    assert gpus.weft("pause", "--nodes", "g3").returncode == 0
    gpus.restart_controller()
    wait_for("the agents", lambda: "offline" not in gpus.states().values())
    gpus.plant("g3", "slow-net 0.5", gpu=0)
    before = gpus.node("g3")
    await_rounds(gpus, 3)
    assert before["paused"] and gpus.node("g3")["readings"] == before["readings"]

    check = gpus.weft("check", "--nodes", "g3", "--json")
    assert check.returncode == 2 and json.loads(check.stdout)["findings"][0]["node"] == "g3"
    assert gpus.weft("status").returncode == 0
    assert "weft_finding_loss_ratio" not in scrape(gpus, "controller")
    gpus.weft("resume", "g3")
    [(labels, loss)] = scrape(gpus, "controller")["weft_finding_loss_ratio"]
    assert labels == {"part": "nic", "node": "g3", "rail": "0"}
    assert loss == pytest.approx(0.5, abs=0.02)


def test_an_idle_agent_has_no_gpu_library_loaded(gpus):
    gpus.create(2).launch_healthy()
    loaded = Path(f"/proc/{gpus.processes['g0'].pid}/maps").read_text()
    assert not [name for name in ("libcuda", "libnccl", "libmpi", "libnvidia") if name in loaded]
    wait_for("the scratch files to go", lambda: not os.listdir(gpus.run_dir("g0") / "scratch"))


def test_the_daemons_steps_of_the_gpu_check(gpus, tmp_path):
    node = gpus.create(1, gpus=1, nics=0).nodes["g0"]
    (node.folder / "nvml" / "sees-all").write_text("1")
    subprocess.run([ROOT / "tests/gpu_check/pack", tmp_path / "packed"], check=True)
    command = [tmp_path / "packed" / "run", "agents", "nvml"]
    subprocess.run(command, env={**os.environ, **node.environment()}, check=True)
