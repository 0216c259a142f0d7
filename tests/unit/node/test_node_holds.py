import ctypes
import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from node_driver import IN_PID_NAMESPACE, SLEEPER, children, runs, until

WITH_CHILD = ["/bin/sh", "-c", "sleep 600 3<&- & wait"]


@pytest.fixture
def node(rig):
    return rig(gpus=0, nics=0)


def test_holds_outlast_the_agent_and_all_must_be_released(node):
    for name in ("a", "job 7"):
        assert node.run("hold", name).returncode == 0
    assert node.serve().reasons() == ["hold a", "hold job 7"]
    node.run("release", "a")
    assert not node.ask("acquire")
    for _ in range(2):
        assert node.run("release", "job 7").returncode == 0
    assert node.ask("acquire")
    assert children(node.server.pid) == []


def test_the_owner_hears_of_a_hold_and_of_its_release(node):
    node.poll_interval = "1h"
    node.serve()
    until(lambda: node.ask("changes"))
    for verb in ("hold", "release"):
        before = node.ask("changes")
        node.run(verb, "a")
        until(lambda: node.ask("changes") > before)


def test_a_hold_kills_the_whole_group_while_the_agent_is_frozen(node):
    worker = node.serve().start_worker(command=WITH_CHILD)
    [child] = until(lambda: children(worker))
    node.freeze()
    assert node.run("hold", "a").returncode == 0
    assert not runs(worker) and not runs(child)
    node.run("release", "a")
    node.server.send_signal(signal.SIGCONT)
    assert node.ask("revoked")
    assert node.ask("start", *SLEEPER) is None


def test_a_hold_reaches_into_a_frozen_agents_pid_namespace(node):
    node.serve(prefix=IN_PID_NAMESPACE)
    assert node.ask("acquire") and node.ask("start", *SLEEPER)
    [agent] = children(node.server.pid)
    [worker] = children(agent)
    node.freeze(agent)
    assert node.run("hold", "a").returncode == 0
    until(lambda: not runs(worker))


def test_no_worker_runs_once_a_racing_hold_has_returned(node):
    node.serve()
    chance = random.Random(1)
    for _ in range(40):
        assert node.ask("acquire")
        hold = subprocess.Popen(node.command("hold", "a"), env=node.variables)
        time.sleep(chance.uniform(0, 0.02))
        node.send("start", *SLEEPER)
        time.sleep(chance.uniform(0, 0.001))
        node.freeze()
        assert hold.wait() == 0
        assert not any(runs(pid) and os.path.realpath(f"/proc/{pid}/exe").endswith("sleep")
                       for pid in children(node.server.pid))
        node.server.send_signal(signal.SIGCONT)
        worker = node.receive()
        assert node.ask("revoked")
        until(lambda: worker is None or not runs(worker))
        node.ask("end")
        node.run("release", "a")


def test_a_forced_lease_yields_only_to_a_later_hold(node):
    node.run("hold", "a")
    assert node.serve().ask("acquire", "forced")
    worker = node.ask("start", *SLEEPER)
    assert runs(worker) and not node.ask("revoked")
    node.run("hold", "a")
    assert not runs(worker) and node.ask("revoked")


def test_a_command_gives_its_exit_code_and_ends_its_hold(node):
    assert node.run("hold", "a", "--", "sh", "-c", "exit 7").returncode == 7
    assert node.run("hold", "a", "--", "no-such-program").returncode == 127
    assert node.serve().reasons() == []


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_commands_hold_ends_when_it_is_killed(node, how):
    node.serve()
    hold = subprocess.Popen(node.command("hold", "a", "--", *SLEEPER), env=node.variables)
    [command] = until(lambda: children(hold.pid))
    assert node.reasons() == ["hold a, until its command ends"]
    hold.send_signal(how)
    hold.wait()
    until(lambda: node.reasons() == [] and not runs(command))


def test_a_worker_that_does_not_end_is_reported_and_none_joins_it(node):
    worker = node.serve().start_worker()
    # A tracer can keep a killed process from ending, as a stuck driver does.
    seize, detach, stop_at_exit = 0x4206, 17, 0x40
    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes = [ctypes.c_long] * 4
    if ptrace(seize, worker, 0, stop_at_exit) != 0:
        pytest.skip("ptrace is not allowed")
    result = node.run("hold", "a")
    assert (result.returncode, "stuck" in result.stderr) == (4, True)
    node.run("release", "a")
    until(lambda: node.ask("inventory")["stuck_worker"])
    node.ask("end")
    assert not node.ask("acquire", "forced")
    assert ptrace(detach, worker, 0, 0) == 0
    until(lambda: not node.ask("inventory")["stuck_worker"] and node.ask("acquire"))


def test_two_agents_cannot_share_a_run_directory(node):
    node.serve()
    assert "another agent uses" in node.run("serve").stderr


def test_holds_still_work_after_the_run_directory_was_removed(node):
    worker = node.serve().start_worker()
    node.freeze()
    shutil.rmtree(node.run_dir)
    node.server.send_signal(signal.SIGCONT)
    until(lambda: not runs(worker))
    worker = node.start_worker()
    node.run("hold", "a")
    assert not runs(worker) and node.ask("revoked")


@pytest.mark.parametrize("name", ["../a", "a\nb", "x" * 129])
def test_a_bad_name_is_refused(node, name):
    for verb in ("hold", "release"):
        assert "a hold's name" in node.run(verb, name).stderr


def test_other_users_are_kept_out_of_the_run_directory(node, tmp_path):
    node.run_dir.mkdir(parents=True)
    node.run_dir.chmod(0o777)
    (node.run_dir / "holds").symlink_to(tmp_path)
    assert node.run("hold", "a").returncode == 3
    assert list(tmp_path.iterdir()) == []
    assert node.run_dir.stat().st_mode & 0o022 == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
@pytest.mark.parametrize("part", [".", "holds"])
def test_an_agent_refuses_a_run_directory_of_another_user(node, part):
    (node.run_dir / "holds").mkdir(parents=True)
    os.chown(node.run_dir / part, 12345, -1)
    result = node.run("serve")
    assert result.returncode == 3 and "belongs to user 12345" in result.stderr
