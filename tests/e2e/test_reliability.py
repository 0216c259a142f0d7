"""Trouble around Weft is reported as that: never as a fabric fault, and never as health."""

import contextlib
import json
import shutil
import signal
import sqlite3
import subprocess
from datetime import datetime

import faults
import pytest
from support import (
    ENDLESS,
    ROOT,
    await_findings,
    await_rounds,
    findings_raised,
    rows,
    scrape,
    start_sweep,
    workers,
)
from weftlab.cluster import wait_for
from weftlab.fabric import Fabric


def outcomes(cluster):
    counts = scrape(cluster, "controller")["weft_round_probes_total"]
    return {labels["outcome"] for labels, count in counts if count}


def test_frozen_and_partitioned_agents_go_offline_and_return(make_lab):
    lab = make_lab(Fabric(nodes=8, rails=1, mbits=200), "200ms")
    lab.await_baseline()
    wait_for("a probe", lambda: lab.workers_on("n0"))
    with contextlib.ExitStack() as trouble:
        trouble.enter_context(faults.frozen(lab.processes["n0"].pid))
        for node, directions in ("n1", ["up"]), ("n4", ["down"]), ("n5", ["up", "down"]):
            trouble.enter_context(faults.partitioned(lab, node, directions))
        lost = dict.fromkeys(["n0", "n1", "n4", "n5"], "offline")
        wait_for("four offline nodes", lambda: lost.items() <= lab.states().items(), 90)
        await_rounds(lab, 2)
        assert lab.weft("status").returncode == 3
    lab.await_healthy(8, 90)
    assert findings_raised(lab) == [] and outcomes(lab) == {"ok", "error"}


def test_a_worker_that_freezes_for_a_while_does_not_make_a_hang(loopback):
    loopback.start_mpi(2)
    sweep = start_sweep(loopback, *ENDLESS)
    victim, peer = workers("weft-worker")
    with faults.frozen(victim):
        wait_for("its peer to give up", lambda: peer not in workers())
    assert "(error)" in sweep.communicate(timeout=30)[1]


def test_a_node_that_returns_with_other_hardware_is_not_blamed(gpus):
    gpus.create(4).launch_healthy()
    gpus.replace("g3", model="Tesla T4", slower_by=5)

    def readings():
        return [entry["bus_bandwidth_bytes_per_second"] for entry in gpus.node("g3")["readings"]]

    wait_for("the new readings", lambda: max(readings()) < 1e7)
    assert gpus.weft("check").returncode == 0 and findings_raised(gpus) == []


@pytest.mark.parametrize("step", [-7200, 30 * 86400])
def test_a_step_of_the_clock_disturbs_neither_rounds_nor_verdicts(make_lab, tmp_path, step):
    lab = make_lab(Fabric(nodes=4, rails=1, mbits=200), "500ms")
    lab.await_baseline()
    clock = faults.Clock(tmp_path)
    lab.restart_controller(clock.environment)
    lab.await_healthy(4)

    def controllers_lead():
        shown = datetime.fromisoformat(lab.status()["time"].replace("Z", "+00:00"))
        return shown.timestamp() - datetime.now().timestamp() - clock.LEAD

    clock.step(step)
    wait_for("the step", lambda: abs(controllers_lead() - step) < 60)
    await_rounds(lab, 3)
    lab.await_healthy(4)
    lab.fabric.slow("n2", 40)
    wait_for("a finding", lambda: findings_raised(lab))
    assert [finding["node"] for finding in lab.status()["findings"]] == ["n2"]


def test_a_full_disk_is_reported_and_nothing_is_falsely_acknowledged(gpus):
    data = gpus.directory / "data"
    with faults.small_disk(data):
        gpus.create(4).launch_healthy(interval="300ms")
        with faults.full(data):
            wait_for("the complaint", lambda: gpus.status()["trouble"])
            assert gpus.weft("status").returncode == 3
            refused = gpus.weft("pause", "g0")
            assert refused.returncode == 3 and "store" in refused.stderr
            assert not gpus.node("g0")["paused"]
            gpus.plant("g1", "slow-net 0.5", gpu=0)
            [finding] = gpus.diagnose("nic g1 0")
        wait_for("the store to recover", lambda: not gpus.status()["trouble"])
        await_rounds(gpus, 1)
        gpus.processes["controller"].kill()
        gpus.restart_controller()
        assert [found["id"] for found in gpus.status()["findings"]] == [finding["id"]]
        gpus.stop_all()


def test_a_sweep_that_meets_a_full_disk_stops_and_keeps_what_it_showed(loopback):
    data = loopback.directory / "data"
    with faults.small_disk(data):
        loopback.start_mpi(2)
        sweep = start_sweep(loopback, *ENDLESS)
        with faults.full(data):
            shown = 1 + len(sweep.stdout.readlines())
            assert sweep.wait(30) == 3 and "interrupted" in sweep.stderr.read()
            wait_for("the workers to end", lambda: not workers())
        loopback.restart_controller()
        assert len(rows(loopback.weft("show", "1", "--json"))) == shown
        loopback.stop_all()


def test_an_agent_out_of_descriptors_blames_nobody_and_recovers(make_lab):
    lab = make_lab(Fabric(nodes=4, rails=1, mbits=200), "200ms")
    lab.await_baseline()
    wait_for("a probe", lambda: lab.workers_on("n0"))
    with faults.out_of_descriptors(lab, "n0"):
        await_rounds(lab, 20)
    since = lab.status()["nodes"][0]["measured_at"]
    wait_for("a new reading", lambda: lab.status()["nodes"][0]["measured_at"] > since)
    lab.await_healthy(4)
    assert findings_raised(lab) == [] and not outcomes(lab) & {"hung", "failed"}
    assert scrape(lab, "n0")["weft_agent_connected"]


def test_sigterm_ends_daemons_and_workers_in_mid_sweep(loopback):
    loopback.start_mpi(3)
    sweep = start_sweep(loopback, *ENDLESS)
    assert [loopback.stop(name) for name in ("n0", "controller", "n1", "n2")] == [0] * 4
    assert workers() == []
    sweep.communicate(timeout=10)


def test_a_fleet_that_dials_all_at_once_comes_back_with_its_findings(loopback):
    def online():
        return sum(state != "offline" for state in loopback.states().values())

    loopback.start_controller("--interval", "1h")
    loopback.weft("pause")
    loopback.start_model_agents(400, slow_nics=2)
    wait_for("the fleet", lambda: online() == 400)
    loopback.weft("resume")
    named = await_findings(loopback, "nic n0 0", "nic n200 1")
    loopback.restart_controller()
    wait_for("the fleet to come back", lambda: online() == 400)
    assert loopback.weft("check").returncode == 2
    assert [found["id"] for found in loopback.status()["findings"]] == [f["id"] for f in named]


def test_an_agent_of_another_protocol_is_told_so(loopback):
    loopback.start_controller()
    hello = b'hello { protocol: 99 version: "9.0" node: "n0" }'
    encode = ["protoc", "--encode=weft.v1.AgentMessage", "weft/v1/agent.proto"]
    message = subprocess.check_output(encode, input=hello, cwd=ROOT / "proto")
    reply = loopback.call("Agents/Connect", loopback.credentials("agent"), message)
    assert b"speaks protocol 99" in reply and b"upgrade the older one" in reply
    assert loopback.states() == {}


def test_limits_are_refused_by_name(loopback):
    loopback.start_controller()
    oversized = loopback.call("Operator/Status", loopback.credentials("viewer"), bytes(5 << 20))
    assert b"larger than max" in oversized
    for name in "x" * 254, "a,b", "esc\x1b[31m":
        result = loopback.weftd("agent", "--node", name, "--insecure")
        assert result.returncode == 3 and "cannot name a node" in result.stderr
        assert "\x1b" not in result.stderr


def controller_on(cluster, folder):
    free = ["--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0"]
    return cluster.weftd("controller", *free, "--data-dir", str(folder))


@pytest.mark.parametrize("harm", ["garbage", "pages", "newer", "foreign"])
def test_a_store_that_cannot_be_used_is_refused_and_left_alone(loopback, harm):
    loopback.start_mpi(2)
    loopback.stop_all()
    store = loopback.directory / "data" / "weft.db"
    if harm == "garbage":
        store.write_bytes(b"not a database" * 500)
    elif harm == "pages":
        store.write_bytes(store.read_bytes()[:4096] + b"\xff" * (store.stat().st_size - 4096))
    else:
        with contextlib.closing(sqlite3.connect(store)) as database:
            database.execute(f"PRAGMA {'user_version' if harm == 'newer' else 'application_id'}=99")
    before = store.read_bytes()
    result = controller_on(loopback, store.parent)
    assert result.returncode == 3 and str(store) in result.stderr
    assert ("newer Weft" in result.stderr) == (harm == "newer")
    assert store.read_bytes() == before


def test_a_stored_version_1_opens_whole(loopback):
    (loopback.directory / "data").mkdir()
    with contextlib.closing(sqlite3.connect(loopback.directory / "data" / "weft.db")) as database:
        database.executescript((ROOT / "tests/e2e/data/store-v1.sql").read_text())
        # So that retention keeps them, whenever this runs.
        database.executescript(
            "UPDATE runs SET submitted = unixepoch();"
            "UPDATE findings SET closed_at = unixepoch() WHERE closed_at > 0"
        )
    loopback.start_controller()
    status = loopback.status()
    assert [node["paused"] for node in status["nodes"]] == [False, False, False, True]
    assert all(node["readings"] for node in status["nodes"])
    assert [(f["id"], f["part"], f["node"]) for f in status["findings"]] == [(2, "nic", "n2")]
    history = json.loads(loopback.weft("history", "--json").stdout)
    assert [finding["node"] for finding in history["findings"]] == ["n2", "n1"]
    sizes = [row["test_config"]["size_bytes"] for row in rows(loopback.weft("show", "1", "--json"))]
    assert sizes == [1024, 2048]
    [shape] = json.loads(loopback.weft("baseline", "--json").stdout)["expectations"]
    assert shape["bus_bandwidth_bytes_per_second"] == pytest.approx(12.4e6, rel=0.01)


def test_a_backup_of_a_running_controller_restores(loopback):
    loopback.start_mpi(2, interval="100ms")
    loopback.weft("pause", "n1")
    data, copy = loopback.directory / "data", loopback.directory / "copy.db"
    backup = ["backup", str(copy), "--data-dir", str(data)]
    assert loopback.weftd(*backup).returncode == 0
    assert "exists already" in loopback.weftd(*backup).stderr
    loopback.weft("resume", "n1")
    loopback.stop_all()
    shutil.copy(copy, data / "weft.db")
    loopback.start_controller()
    assert [(n["name"], n["paused"]) for n in loopback.status()["nodes"]] == [
        ("n0", False),
        ("n1", True),
    ]


def test_check_config_tries_a_file_and_starts_nothing(loopback):
    file, data = loopback.directory / "weftd.toml", loopback.directory / "unused"
    check = ["controller", "--config", str(file), "--check-config"]
    for text, message in [
        ('interval = "5m"\nintervall = "5m"', "weftd.toml:2: unknown key 'intervall'"),
        ("\n\ninterval = true", "weftd.toml:3:"),
        ('listen = "a b"', "HOST:PORT"),
        ('topology = "/no/such/file"', "/no/such/file"),
    ]:
        file.write_text(text)
        result = loopback.weftd(*check)
        assert result.returncode == 3 and message in result.stderr
    file.write_text(f"data-dir = {json.dumps(str(data))}")
    assert loopback.weftd(*check).returncode == 0 and not data.exists()


def test_sighup_reloads_the_topology_unless_it_is_bad(loopback):
    file = loopback.directory / "topology.conf"

    def switches():
        return json.loads(loopback.weft("topology", "--json").stdout)["switches"]

    file.write_text("SwitchName=old Nodes=n[0-1]\n")
    loopback.start_controller("--topology", str(file))
    loopback.start_mpi_agent("n7", "--switch", "stated")
    stated = {"name": "stated", "nodes": ["n7"], "switches": []}
    wait_for("the agent's switch", lambda: stated in switches())
    file.write_text("SwitchName=a Switches=b\nSwitchName=b Switches=a\n")
    loopback.processes["controller"].send_signal(signal.SIGHUP)
    loopback.await_log("controller", "keeping the old topology.*topology.conf:")
    file.write_text("")
    loopback.processes["controller"].send_signal(signal.SIGHUP)
    loopback.await_log("controller", "keeping the old topology.*topology.conf names no switch")
    assert [switch["name"] for switch in switches()] == ["old", "stated"]
    file.write_text("SwitchName=new Nodes=n[0-7]\n")
    loopback.processes["controller"].send_signal(signal.SIGHUP)
    wait_for("the new topology", lambda: [switch["name"] for switch in switches()] == ["new"])
