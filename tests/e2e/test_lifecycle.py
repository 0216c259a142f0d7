"""Daemons and workers that start, stop, die and come back, on MPI over loopback."""

import os
import signal
import subprocess

import pytest
from support import ENDLESS, await_rounds, findings_raised, rows, scrape, start_sweep, workers
from weftlab.cluster import http_get, wait_for

SMALL = ["-b", "1K", "-e", "8K"]


def test_every_node_is_measured_and_exported_even_the_odd_one(loopback):
    loopback.start_mpi(3)
    for node in "n0", "n1", "n2":
        series = wait_for(
            "the gauges",
            lambda: (s := scrape(loopback, node)).get("weft_latency_seconds") and s,
        )
        labels = {"node": node, "scope": "network", "rail": "0"}
        for name in "weft_bus_bandwidth_bytes_per_second", "weft_latency_seconds":
            [(found, value)] = series[name]
            assert found == labels and value > 0
        assert ({**labels, "size_bytes": "8"}) in [s[0] for s in series["weft_operation_seconds"]]
        outcomes = {s[0]["outcome"]: s[1] for s in series["weft_probes_total"]}
        assert outcomes["ok"] >= 1 and outcomes["hung"] == 0
    states = scrape(loopback, "controller")["weft_node_state"]
    assert sorted(labels["node"] for labels, value in states if value) == ["n0", "n1", "n2"]
    for name in "n0", "controller":
        text = http_get(f"http://127.0.0.1:{loopback.metrics_port(name)}/metrics")
        subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)


def test_a_node_that_was_never_measured_is_unknown(loopback):
    loopback.start_controller()
    assert loopback.weft("status").returncode == 3
    loopback.start_mpi_agent("alone")
    wait_for("the node", lambda: loopback.states() == {"alone": "unknown"})
    assert loopback.weft("status").returncode == 3
    assert loopback.weft("check").returncode == 3
    sweep = loopback.weft("sweep", *SMALL)
    assert sweep.returncode == 3 and "no partner" in sweep.stderr


def test_sweep_rows_follow_the_contract(loopback):
    loopback.start_mpi(3)
    result = loopback.weft("sweep", "--nodes", "n[0,2]", *SMALL, "-d", "half", "--json")
    assert result.returncode == 0, result.stderr
    measured = rows(result)
    assert [row["test_config"]["size_bytes"] for row in measured] == [1024, 2048, 4096, 8192]
    for row in measured:
        assert (row["test_name"], row["test_category"]) == ("all_reduce", "network")
        assert (row["num_processes"], row["process_rank"]) == (2, 0)
        expected = {"datatype": "float16", "op": "sum", "placement": "out", "backend": "mpi"}
        assert expected.items() <= row["test_config"].items()
        assert row["test_config"]["nodes"] == ["n0", "n2"]
        assert row["metrics"]["wrong"] == 0 and row["metrics"]["time_seconds"] > 0
    table = loopback.weft("sweep", *SMALL)
    assert "# Out of bounds values : 0 OK" in table.stdout


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["sweep", "--nodes", "n[0-1],ghost"], "ghost"),
        (["sweep", "--nodes", "n[0-99999999999]"], "n[0-99999999999]"),
        (["sweep", "-b", "2M", "-e", "1M"], ""),
        (["status", "--colour"], "--colour"),
        (["status", "--controller", "127.0.0.1:1"], "no answer from a controller"),
        (["explain", "77"], "77"),
    ],
)
def test_mistakes_exit_3_and_say_why(loopback, arguments, message):
    loopback.start_controller()
    result = loopback.weft(*arguments)
    assert (result.returncode, result.stdout) == (3, "")
    assert result.stderr and message in result.stderr


def test_ctrl_c_stops_a_sweep_on_every_node(loopback):
    loopback.start_mpi(3)
    sweep = start_sweep(loopback, *ENDLESS)
    assert len(workers("weft-worker")) == 3
    sweep.send_signal(signal.SIGINT)
    assert sweep.wait(10) == 3
    wait_for("the workers to end", lambda: not workers(), 10)


def test_rounds_and_other_sweeps_wait_for_a_sweep(loopback):
    loopback.start_mpi(2, interval="200ms")
    sweep = start_sweep(loopback, *ENDLESS)
    running = set(workers())
    rounds = scrape(loopback, "controller")["weft_rounds_total"]
    second = subprocess.Popen(
        ["weft", "sweep", *SMALL], env=loopback.environment, stderr=subprocess.PIPE, text=True
    )
    assert "waiting" in second.stderr.readline().lower()
    for _ in range(30):
        assert sweep.stdout.readline()
        assert set(workers()) == running
    assert scrape(loopback, "controller")["weft_rounds_total"] == rounds
    sweep.kill()
    assert second.wait(30) == 0
    await_rounds(loopback, 1)


@pytest.mark.parametrize("program", ["weft-worker", "weft-pmix"])
@pytest.mark.parametrize("blow", [signal.SIGSTOP, signal.SIGKILL])
def test_a_stopped_or_killed_worker_ends_everywhere(loopback, program, blow):
    loopback.start_mpi(3)
    # A stopped PMIx server is missed only when the worker wants to leave.
    brief = program == "weft-pmix" and blow == signal.SIGSTOP
    sweep = start_sweep(loopback, *ENDLESS, *(["-N", "20"] if brief else []))
    running = set(workers())
    os.kill(workers(program)[1], blow)
    _, complaint = sweep.communicate(timeout=30)
    wait_for("the workers to end", lambda: not running & set(workers()), 10)
    if not brief:
        assert sweep.returncode == 2
        assert ("stopped running" if blow == signal.SIGSTOP else "SIGKILL") in complaint
    assert loopback.weft("sweep", *SMALL).returncode == 0


def test_a_killed_probe_is_no_evidence_and_rounds_go_on(loopback):
    loopback.start_mpi(2, interval="200ms")

    def kill_one():
        for pid in workers("weft-worker")[:1]:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
        outcomes = scrape(loopback, "controller")["weft_round_probes_total"]
        return {labels["outcome"]: value for labels, value in outcomes}["error"] >= 5

    wait_for("five killed probes", kill_one)
    await_rounds(loopback, 2)
    outcomes = scrape(loopback, "controller")["weft_round_probes_total"]
    assert {labels["outcome"] for labels, value in outcomes if value} == {"ok", "error"}


@pytest.mark.parametrize("victim", ["n0", "controller"])
def test_no_worker_outlives_a_killed_daemon(loopback, victim):
    loopback.start_mpi(2)
    sweep = start_sweep(loopback, *ENDLESS)
    loopback.processes[victim].kill()
    sweep.communicate(timeout=30)
    assert sweep.returncode == (2 if victim == "n0" else 3)
    wait_for("the workers to end", lambda: not workers(), 10)
    if victim == "n0":
        assert loopback.states()["n0"] == "offline"


def test_agents_find_a_controller_that_comes_late_or_again(loopback):
    loopback.start_controller()
    loopback.stop("controller")
    loopback.start_mpi_agent("n0")
    loopback.start_mpi_agent("n1")
    loopback.await_log("n0", "no controller")
    for _ in range(2):
        loopback.start_controller()
        await_rounds(loopback, 1)
        assert loopback.weft("sweep", *SMALL).returncode == 0
        assert loopback.stop("controller") == 0
    assert loopback.stop("n0") == 0


def test_a_namesake_is_refused_and_an_old_node_can_be_forgotten(loopback):
    loopback.start_mpi(2)
    elsewhere = ["--run-dir", str(loopback.directory / "twin"), "--metrics", "127.0.0.1:0"]
    elsewhere += ["--interface", "lo", "--credentials", loopback.credentials("agent")]
    loopback.start("twin", ["weftd", "agent", "--node", "n0", *elsewhere])
    loopback.await_log("twin", "another agent is connected as n0")
    loopback.stop("twin")
    assert loopback.weft("forget", "n0").returncode == 3
    loopback.stop("n0")
    wait_for("n0 to be offline", lambda: loopback.states()["n0"] == "offline")
    assert loopback.weft("forget", "n0").returncode == 0
    assert list(loopback.states()) == ["n1"]
    assert not [text for text in findings_raised(loopback) if "fail" in text]


def test_a_second_controller_is_refused(loopback):
    loopback.start_controller()
    data, spare = str(loopback.directory / "data"), str(loopback.directory / "spare")
    free, taken = "127.0.0.1:0", f"127.0.0.1:{loopback.port}"
    metrics = f"127.0.0.1:{loopback.metrics_port('controller')}"
    for listen, serve, folder, message in [
        (free, free, data, "another controller is using"),
        (taken, free, spare, "cannot listen"),
        (free, metrics, spare, "cannot serve metrics"),
    ]:
        result = loopback.weftd(
            "controller", "--listen", listen, "--metrics", serve, "--data-dir", folder
        )
        assert result.returncode == 3 and message in result.stderr
