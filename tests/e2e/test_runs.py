"""Sweeps that wait, stop, lose a node or a controller, and are read back."""

import contextlib
import csv
import json
import os
import pty
import signal
import sqlite3
import subprocess
import time

from support import ENDLESS, PROGRAMS, rows, start_sweep, workers
from weftlab.cluster import wait_for

SMALL = ["-b", "1K", "-e", "8K"]


def start_agents(cluster, *names):
    """Paused, so that no round comes between the sweeps."""
    cluster.start_controller()
    cluster.weft("pause")
    for name in names:
        cluster.start_mpi_agent(name)
    wait_for("the agents", lambda: len(cluster.states()) == len(names))


def history(cluster, *arguments):
    return json.loads(cluster.weft("history", "--json", *arguments).stdout)


def run_states(cluster, *arguments):
    return {run["id"]: run["state"] for run in history(cluster, *arguments)["runs"]}


def on_terminal(cluster, *arguments, **variables):
    ours, theirs = pty.openpty()
    environment = {**cluster.environment, "TERM": "xterm", "NO_COLOR": "", **variables}
    process = subprocess.Popen(["weft", *arguments], env=environment, stdout=theirs, stderr=theirs)
    os.close(theirs)
    seen = b""
    with contextlib.suppress(OSError), open(ours, "rb", 0) as terminal:
        while data := terminal.read(4096):
            seen += data
    process.wait()
    return seen.decode()


def test_sweeps_queue_detach_and_cancel(loopback):
    start_agents(loopback, "n0", "n1", "n2", "n3")
    [plan] = rows(loopback.weft("sweep", "n[0-3]", "--pattern=pairs", "--dry-run", "--json"))
    assert plan["groups"] == 2 and plan["likely_seconds"] > 0 and run_states(loopback) == {}

    assert loopback.weft("sweep", "n[0-1]", "--detach", *ENDLESS).stdout == "1\n"
    assert loopback.weft("sweep", "n[2-3]", *SMALL).returncode == 0
    assert "waiting for run 1" in loopback.weft("sweep", "n[1-2]", "--detach", *SMALL).stderr
    assert run_states(loopback) == {3: "queued", 2: "done", 1: "running"}
    assert run_states(loopback, "n3") == {2: "done"}
    assert run_states(loopback, "--until", "1h") == {}
    assert len(run_states(loopback, "--since", "1h", "--limit", "2")) == 2
    assert "1, 3" in loopback.weft("cancel").stderr

    viewer = ["--credentials", loopback.credentials("viewer")]
    assert loopback.weft("cancel", "1", *viewer).returncode == 3
    assert loopback.weft("show", "2", *viewer).returncode == 0
    for command in ["show", "2"], ["history"], ["sweep", "--dry-run"], ["cancel", "1"]:
        refused = loopback.weft(*command, "--credentials", loopback.credentials("agent"))
        assert (refused.returncode, refused.stdout) == (3, "")

    assert loopback.weft("cancel", "1").returncode == 0
    assert len(rows(loopback.weft("show", "3", "--follow", "--json"))) == 4
    cancelled = loopback.weft("show", "1")
    assert cancelled.returncode == 3 and "0 OK" not in cancelled.stdout
    assert not workers()


def test_a_run_reads_the_same_in_every_format(loopback, tmp_path):
    start_agents(loopback, "=<b>\"x'", "n1")
    nodes = "=<b>\"x',n1"
    live = loopback.weft("sweep", nodes, *SMALL, "--placement", "both", "--json")
    assert len(rows(live)) == 8 and loopback.weft("show", "1", "--json").stdout == live.stdout
    for flags in [], ["--json"], ["--csv"]:
        saved = tmp_path / "saved"
        saved.write_text(loopback.weft("show", "last", *flags).stdout)
        again = loopback.weft("show", str(saved), "--json")
        assert again.returncode == 0
        assert [row["test_config"] for row in rows(again)] == [r["test_config"] for r in rows(live)]
        assert loopback.weft("compare", "1", str(saved)).returncode == 0
    table = list(csv.DictReader(loopback.weft("sweep", nodes, *SMALL, "--csv").stdout.splitlines()))
    assert [row["nodes"] for row in table] == ["'=<b>\"x' n1"] * 4

    refused = loopback.weft("sweep", nodes, *SMALL, "-G", "2")
    assert refused.returncode == 3 and "no meaning on the MPI backend" in refused.stderr

    slow = ["sweep", nodes, "-b", "1K", "-e", "1K", "-n", "1000", "-N", "10"]
    coloured = on_terminal(loopback, *slow)
    assert "\x1b[32mPASSED" in coloured and "%  about " in coloured
    assert "\x1b" not in on_terminal(loopback, "show", "1", NO_COLOR="1")
    assert "\x1b" not in loopback.weft("show", "1").stdout


def test_a_group_whose_names_do_not_fold_keeps_them_in_its_rows(loopback):
    names = [letter * 220 for letter in "abcde"]
    start_agents(loopback, *names)
    [row] = rows(loopback.weft("sweep", ",".join(names), "--json", "-b", "1K", "-e", "1K"))
    assert row["test_config"]["nodes"] == names and row["metrics"]["wrong"] == 0


def test_a_dead_node_costs_only_its_own_groups(loopback):
    start_agents(loopback, "n0", "n1", "n2", "n3")
    sweep = start_sweep(loopback, "n[0-3]", "--pattern", "all-pairs", *SMALL, "-N", "10")
    loopback.processes["n3"].kill()
    assert "n3: offline" in sweep.communicate(timeout=60)[1] and sweep.returncode in (2, 3)
    stored = rows(loopback.weft("show", "1", "--json"))
    pairs = [tuple(row["test_config"]["nodes"]) for row in stored]
    assert [pairs.count(pair) for pair in (("n0", "n1"), ("n0", "n2"), ("n1", "n2"))] == [40] * 3


def test_runs_outlast_a_stalled_client_and_a_killed_controller_for_a_year(loopback):
    start_agents(loopback, "n0", "n1")
    many = ["-b", "8", "-e", "4K", "-i", "8", "-n", "1", "-c", "0", "-N", "8"]
    stalled = start_sweep(loopback, "n[0-1]", *many)
    stalled.send_signal(signal.SIGSTOP)
    wait_for("the run to end", lambda: run_states(loopback) == {1: "done"})
    stalled.kill()
    broken = start_sweep(loopback, "n[0-1]", *ENDLESS)
    loopback.processes["controller"].kill()
    loopback.stop("controller")
    broken.communicate(timeout=30)

    loopback.start_controller()
    assert run_states(loopback) == {2: "interrupted", 1: "done"}
    assert len(rows(loopback.weft("show", "1", "--json"))) == 512 * 8
    interrupted = loopback.weft("show", "2", "--json")
    assert interrupted.returncode == 3 and rows(interrupted) and "interrupted" in interrupted.stderr

    loopback.stop("controller")
    with contextlib.closing(sqlite3.connect(loopback.directory / "data" / "weft.db")) as store:
        for number, days in (1, 370), (2, 360):
            then = time.time() - days * 86400
            store.execute("UPDATE runs SET submitted = ? WHERE id = ?", (then, number))
            store.execute("INSERT INTO findings VALUES (?, ?, ?, '')", (number, then, then))
        store.commit()
        loopback.start_controller()
        assert list(run_states(loopback)) == [2] and len(history(loopback)["findings"]) == 1
        assert store.execute("SELECT DISTINCT run FROM run_events").fetchall() == [(2,)]


def test_watch_does_not_keep_a_verdict_up_when_the_controller_is_gone(loopback):
    loopback.start_controller()
    command = ["weft", "status", "--watch", "--every", "50ms", "--json"]
    with subprocess.Popen(command, env=loopback.environment, stdout=subprocess.PIPE) as watch:
        assert json.loads(watch.stdout.readline())["trouble"] == []
        loopback.stop("controller")
        wait_for("the news", lambda: json.loads(watch.stdout.readline())["trouble"])
        watch.terminate()


def test_bash_completes_commands_options_and_choices():
    def offers(*words):
        script = (
            f'source <("{PROGRAMS}/weft" completion bash); COMP_WORDS=(weft "$@"); COMP_CWORD=$#;'
            '_weft; echo "${COMPREPLY[@]}"'
        )
        return subprocess.check_output(["bash", "-c", script, "-", *words], text=True).split()

    assert offers("s") == ["status", "sweep", "show"]
    assert offers("--json", "sweep", "--dr") == ["--dry-run"]
    assert offers("sweep", "--pattern", "al") == ["all", "all-pairs"]
    assert offers("show", "") == []
