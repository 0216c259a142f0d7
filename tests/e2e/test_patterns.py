"""Each pattern of `weft sweep`, and the three jobs of an operator, on shaped links."""

import json
import re
import subprocess

import pytest
from support import rows
from weftlab.cluster import wait_for
from weftlab.fabric import Fabric

MBITS = 40
WIRE = MBITS * 1e6 / 8


def one_size(size):
    return ["-b", size, "-e", size, "-n", "2"]


def bandwidths(result):
    return {
        (*row["test_config"]["nodes"], row["test_config"]["rail"]): (
            row["metrics"]["bus_bandwidth_bytes_per_second"] / WIRE
        )
        for row in rows(result)
    }


def near(share):
    return pytest.approx(share, abs=0.12)


def test_all_pairs_shows_a_slow_node_as_a_row_and_a_column(make_lab):
    lab = make_lab(Fabric(16, 1, 16, MBITS), "1h")
    lab.weft("pause")
    lab.fabric.slow("n11", 50)
    sweep = lab.weft("sweep", "n[0-15]", "--pattern", "all-pairs", *one_size("256K"))
    assert "120 groups in 15 stages" in sweep.stderr
    assert sweep.returncode == 1 and "n11 on rail 0, whoever the partner" in sweep.stdout
    slow = {
        (int(row), column)
        for row, cells in re.findall(r"^  n(\d+) +\d+((?: [ .\d][ .\d])+)$", sweep.stdout, re.M)
        for column in range(16)
        if (cell := cells[3 * column:3 * column + 3].strip()).isdigit() and int(cell) < 65
    }
    assert slow == {(a, b) for a in range(16) for b in range(16) if (a == 11) != (b == 11)}


def test_patterns_choose_their_groups_and_compare_finds_the_loss(make_lab, tmp_path):
    lab = make_lab(Fabric(4, 2, 2, MBITS), "1h")
    lab.weft("pause")

    def sweep(pattern, nodes="n[0-3]", *more):
        return lab.weft("sweep", "--nodes", nodes, "--pattern", pattern, *one_size("256K"), *more)

    everyone = ("n0", "n1", "n2", "n3")
    assert list(bandwidths(sweep("all", "leaf[0-1]", "--json"))) == [(*everyone, None)]
    assert bandwidths(sweep("rails", "n[0-3]", "--json")) == {
        (*everyone, rail): near(1) for rail in (0, 1)
    }
    hosts = tmp_path / "hosts"
    hosts.write_bytes(b"# two racks\r\nN0 slots=8\r\nn1.cluster:8\r\nn[2-3]\r\n")
    assert bandwidths(sweep("pairs", str(hosts), "--json", "--rail", "1")) == {
        ("n0", "n1", 1): near(1),
        ("n2", "n3", 1): near(1),
    }
    within = sweep("node")
    assert within.returncode == 3 and "fewer than two GPUs" in within.stderr

    assert sweep("leaves").returncode == 0  # run 4
    assert sweep("leaves").returncode == 0
    assert lab.weft("compare", "4", "last").returncode == 0
    lab.fabric.slow("leaf1", 50, rail=0)
    assert bandwidths(sweep("leaves", "n[0-3]", "--json", "--rail", "0")) == {
        ("n0", "n1", 0): near(1),
        ("n2", "n3", 0): near(1),
        ("n0", "n2", 0): pytest.approx(0.55, abs=0.25),
        ("n1", "n3", 0): pytest.approx(0.55, abs=0.25),
    }
    comparison = lab.weft("compare", "4", "last", "--json")
    changes = json.loads(comparison.stdout)["changes"]
    assert comparison.returncode == 2
    assert {change["place"] for change in changes if change["trend"] == "slower"} == {
        "n[0,2] on rail 0",
        "n[1,3] on rail 0",
    }


def test_a_rack_is_accepted_only_if_all_of_it_was_tested(make_lab):
    lab = make_lab(Fabric(4, 1, 2, MBITS), "1h")
    lab.await_baseline()

    def full_check(*nodes):
        result = lab.weft("check", "--full", "--burn-in", "500ms", "--json", *nodes)
        steps = json.loads(result.stdout)["steps"]
        return result.returncode, {step["name"]: step for step in steps}

    code, steps = full_check()
    assert code == 0, steps
    assert sum(step["run"] is not None for step in steps.values()) == 4

    hold = ["weftd", "hold", "job", "--run-dir", lab.run_dir("n3")]
    subprocess.run(hold, env=lab.environment, check=True)
    wait_for("the news", lambda: lab.status()["nodes"][3]["busy"])
    code, steps = full_check("n[0-1,3]")
    assert code == 3, steps
    assert "n3: busy" in steps["burn-in of every NIC"]["untested"][0]
    assert "one switch" in steps["uplinks under full load"]["untested"][-1]

    lab.fabric.slow("n3", 60)
    busy = lab.weft("check", "n3")
    assert (busy.returncode, busy.stderr) == (0, "")
    assert re.search(r"n3: measured .* ago; slowest rail \(0\) [45]\S* MB/s", busy.stdout)


def test_gpu_nodes_are_swept_within_and_accepted(gpus):
    gpus.create(3).launch_healthy()
    result = gpus.weft("check", "--full", "--burn-in", "400ms", "--json")
    steps = {step["name"]: step["result"] for step in json.loads(result.stdout)["steps"]}
    # Nobody has told the controller of any switch.
    assert steps.pop("uplinks under full load") == "untested" and result.returncode == 3
    assert set(steps.values()) == {"passed"}, result.stdout

    gpus.plant("g1", "slow 0.5", gpu=0)
    sweep = gpus.weft("sweep", "--pattern", "node", *one_size("256K"))
    assert sweep.returncode == 1 and re.search(r"g1: slow, at [45]\d%", sweep.stdout)

    gpus.repair("g1")
    gpus.weft("sweep", "--detach", "--pattern", "pairs", *one_size("256K"), "-N", "200")

    def has_ended_under_errors():
        gpus.nodes["g2"].raise_counter(1, "symbol_error", 7)
        return json.loads(gpus.weft("history", "--json").stdout)["runs"][0]["ended"]

    wait_for("the run to end", has_ended_under_errors)
    burn_in = gpus.weft("show", "last")
    assert burn_in.returncode == 1 and "g2: symbol_error of mlx5_1 rose by" in burn_in.stdout
