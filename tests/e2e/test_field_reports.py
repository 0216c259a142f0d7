"""Failures that operators of real clusters have reported, and what Weft must say about each."""

import json
import subprocess
from pathlib import Path

import pytest
from gpu_cluster import LINE_GBPS
from standin_node import write
from support import PROGRAMS, ROOT, await_findings, findings_raised, places, workers
from weftlab.cluster import wait_for
from weftlab.fabric import Fabric


def test_01_gpudirect_off_on_one_host(gpus):
    gpus.create(4).launch_healthy()
    gpus.nodes["g1"].set_transport(gpu_direct=False)
    gpus.plant("g1", "slow-net 0.3")
    gpus.diagnose("node g1")
    gpus.await_cause("GPUDirect RDMA", "off")


def test_02_an_upgrade_slows_the_fleet(gpus):
    gpus.create(4).launch_healthy()
    for name, node in gpus.nodes.items():
        gpus.stop(name)
        node.set_versions(kernel="6.11.0-9", driver="590.1")
        gpus.plant(name, "slow-net 0.06")
    for name in gpus.nodes:
        gpus.start_node(name)
    gpus.await_cause("6.8.0-60", "6.11.0-9")
    gpus.await_cause("580.65.06", "590.1")
    await_findings(gpus, "fleet")


def test_03_silent_fallback_to_sockets(gpus):
    gpus.create(4).nodes["g2"].set_transport("Socket")
    gpus.plant("g2", "slow-net 0.2")
    gpus.launch()
    gpus.diagnose("node g2")
    gpus.await_cause("fell back to sockets although an RDMA port is active")


def test_04_the_whole_fleet_is_far_below_line_rate_from_the_first_day(gpus):
    gpus.create(4, gbps=0.2 / 0.56).launch()
    [finding] = gpus.diagnose("fleet")
    assert "56% of its line rate" in finding["summary"]


def test_05_a_cable_has_negotiated_half_its_rate(gpus):
    gpus.create(4).nodes["g3"].set_port(1, gbps=LINE_GBPS / 2)
    gpus.plant("g3", "slow-net 0.5", gpu=1)
    gpus.launch()
    [finding] = gpus.diagnose("nic g3 1")
    assert "mlx5_1" in finding["summary"]
    gpus.await_cause("0.105", "0.21")


def test_06_a_badly_seated_bridge_hangs_nccl(gpus):
    gpus.create(3, gpus=4).launch_healthy("--start-timeout", "3s")
    gpus.plant("g1", "hang-local", gpu=2)
    gpus.diagnose("gpu g1 2")
    assert gpus.states() == {"g0": "healthy", "g1": "faulty", "g2": "healthy"}


def test_07_one_pair_is_slow_and_both_nodes_are_fine_with_others(make_lab):
    lab = make_lab(Fabric(nodes=4, rails=1, mbits=200), "1s")
    lab.await_baseline()
    halve_traffic_to_n1 = f"""qdisc del dev rail0 root
        qdisc add dev rail0 root handle 1: htb default 1
        class add dev rail0 parent 1: classid 1:1 htb rate 200mbit burst 128k cburst 128k
        class add dev rail0 parent 1: classid 1:2 htb rate 100mbit burst 128k cburst 128k
        filter add dev rail0 parent 1: u32 match ip dst {lab.fabric.address("n1", 0)} flowid 1:2"""
    subprocess.run(["tc", "-n", "n0", "-b", "-"], input=halve_traffic_to_n1, text=True, check=True)

    def low_readings():
        readings = next(node for node in lab.status()["nodes"] if node["name"] == "n0")["readings"]
        seen.update(r["time"] for r in readings if r["bus_bandwidth_bytes_per_second"] < 15e6)
        return len(seen) >= 4

    seen = set()
    wait_for("the pair to meet four times", low_readings, 120)
    assert {finding["part"] for finding in lab.status()["findings"]} <= {"path"}
    assert "faulty" not in lab.states().values()


def test_08_a_firewall_passes_start_up_and_blocks_the_data(gpus):
    gpus.create(4).launch_healthy("--start-timeout", "3s")
    gpus.plant("g0", "hang-net")
    [finding] = gpus.diagnose("node g0")
    assert all("data phase" in probe["detail"] for probe in finding["evidence"] if probe["symptom"])
    assert "data phase" in gpus.weft("explain").stdout


def test_09_a_wrong_mtu(gpus):
    gpus.create(4).nodes["g2"].set_port(0, mtu=1500)
    gpus.plant("g2", "error-net", gpu=0)
    gpus.launch()
    gpus.diagnose("nic g2 0")
    gpus.await_cause("MTU", "1500", "4092")


def test_10_two_sets_of_nodes_that_work_only_among_themselves(make_lab):
    lab = make_lab(Fabric(nodes=6, rails=1, per_leaf=6, mbits=200), "1s")
    lab.await_baseline()
    old, new = ["n0", "n1", "n2"], ["n3", "n4", "n5"]
    lab.weft("pause")
    for node in new:
        lab.stop(node)
        lab.start_node(node, "--worker-env", "NCCL_NET_PLUGIN=other")
        for peer in old:
            route = ["ip", "-n", node, "route", "add", "blackhole", lab.fabric.address(peer, 0)]
            subprocess.run(route, check=True)
    wait_for("the agents", lambda: "offline" not in lab.states().values())
    lab.weft("resume")
    wait_for("the difference", lambda: "NCCL_NET_PLUGIN" in lab.weft("status").stdout)
    assert {finding["part"] for finding in lab.status()["findings"]} == {"path"}
    assert "faulty" not in lab.states().values()


def test_11_fabric_manager_is_down_while_each_gpu_looks_normal(gpus):
    gpus.create(3, gpus=4).launch_healthy()
    gpus.plant("g1", "error-ring")
    [finding] = gpus.diagnose("node g1")
    assert {len(probe["ranks"]) for probe in finding["evidence"] if probe["symptom"]} == {4}


def test_12_a_node_has_seven_of_its_eight_gpus(gpus):
    gpus.create(3, gpus=8).nodes["g1"].remove_gpu(6, from_bus=False)
    gpus.launch()
    [finding] = await_findings(gpus, "gpu g1 6")
    assert "missing" in finding["summary"]


def test_13_two_lone_ranks_do_not_pass_for_a_pair(tmp_path):
    """Without its PMIx server, an MPI process runs alone and would call that a success."""
    order = """backend: BACKEND_MPI
        tasks { nodes: "a,b" process_count: 2 spec { min_bytes: 8 max_bytes: 8 } }"""
    encode = ["protoc", "--encode=weft.v1.WorkerOrder", "weft/v1/task.proto"]
    encoded = subprocess.check_output(encode, input=order.encode(), cwd=ROOT / "proto")
    write(tmp_path / "order", encoded)
    run = """import os, socket, sys
ours, theirs = socket.socketpair()
if os.fork() == 0:
    os.dup2(theirs.fileno(), 3)
    os.execv(sys.argv[1], sys.argv[1:])
theirs.close()
sys.stdout.buffer.write(ours.makefile("rb").read())"""
    with open(tmp_path / "order") as stdin:
        said = subprocess.check_output(
            ["python3", "-c", run, PROGRAMS / "weft-worker"], stdin=stdin, timeout=60
        )
    assert b"rank 0 of 1, not 0 of 2" in said


def test_14_probes_force_the_ring_and_sweeps_keep_the_sites_tuning(gpus):
    def settings():
        found = wait_for("a worker", workers)
        environment = wait_for("its start", lambda: Path(f"/proc/{found[0]}/environ").read_text())
        return environment.split("\0")

    gpus.create(2, gpus=1)
    gpus.plant("g0", "hang-net")
    gpus.launch("--worker-env", "NCCL_ALGO=Tree")
    assert {"NCCL_ALGO=Ring", "NCCL_IB_HCA==mlx5_0:1", "NCCL_PXN_DISABLE=1"} <= set(settings())
    gpus.weft("pause")
    wait_for("the probe to end", lambda: not workers())
    gpus.start("sweep", ["weft", "sweep", "--nodes", "g[0-1]"])
    assert "NCCL_ALGO=Tree" in settings()
    gpus.stop("sweep")
    wait_for("the sweep to end", lambda: not workers())
    gpus.start("sweep", ["weft", "sweep", "--nodes", "g[0-1]", "--nccl", "NCCL_ALGO=^Ring"])
    assert "NCCL_ALGO=^Ring" in settings()
    for setting in "NCCL_NET_PLUGIN=evil", "LD_PRELOAD=evil", "NCCL_ALGO=../evil":
        refused = gpus.weft("sweep", "--nccl", setting)
        assert refused.returncode == 3 and setting.split("=")[0] in refused.stderr


def test_15_probes_that_yield_no_data_leave_a_node_unknown(gpus):
    gpus.create(2)
    for node in gpus.nodes.values():
        write(node.folder / "memory", 1)
    gpus.launch()
    check = gpus.weft("check", "--json")
    assert check.returncode == 3 and findings_raised(gpus) == []
    for node in json.loads(check.stdout)["nodes"]:
        assert node["state"] == "unknown" and "no evidence" in " ".join(node["notes"])


def test_16_passive_signs_on_every_node_condemn_none(gpus):
    gpus.create(3).launch_healthy()
    for name in gpus.nodes:
        gpus.hold("hold", name)

    def flap():
        for node in gpus.nodes.values():
            node.raise_counter(0, "link_downed")
            node.raise_counter(0, "symbol_error", 1000)
        return set(gpus.states().values()) == {"suspect"}

    wait_for("suspicion", flap)
    assert gpus.weft("status").returncode == 1 and findings_raised(gpus) == []


def test_17_one_noisy_sample_accuses_nobody(gpus):
    gpus.create(4, gpus=1).launch_healthy()
    gpus.plant("g0", "slow-net 0.4 once")
    assert gpus.weft("check").returncode == 0
    assert not list(gpus.nodes["g0"].folder.glob("fault.*")), "no probe met the fault"
    assert findings_raised(gpus) == []


def test_18_small_machines_pass_and_a_large_ones_loss_does_not(gpus):
    gpus.create(3).create(3, model="Tesla T4", gbps=LINE_GBPS / 5)
    for name in "g3", "g4", "g5":
        write(gpus.nodes[name].folder / "bandwidth", 5e6)
    gpus.launch_healthy()
    gpus.weft("check")
    assert findings_raised(gpus) == []
    gpus.plant("g0", "slow-net 0.6", gpu=1)
    findings = gpus.diagnose("nic g0 1")
    assert places(findings) == ["nic g0 1"] and findings[0]["loss"] == pytest.approx(0.4, abs=0.02)
