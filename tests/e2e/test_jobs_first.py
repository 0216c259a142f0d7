"""Holds and jobs' traffic, on real links."""

import random
import subprocess
import time

from support import await_findings, await_rounds, findings_raised, scrape
from weftlab.cluster import wait_for
from weftlab.fabric import Fabric


def weftd(lab, verb, node, *command):
    arguments = ["weftd", verb, "job", "--run-dir", lab.run_dir(node), *command]
    return subprocess.run(arguments, env=lab.environment).returncode


def test_200_holds_at_random_moments(make_lab):
    lab = make_lab(Fabric(nodes=8, rails=2, mbits=100), "200ms")
    lab.await_baseline()
    dice = random.Random(1)
    interrupted = 0
    for _ in range(200):
        node = dice.choice(lab.fabric.names)
        time.sleep(dice.uniform(0, 0.25))
        interrupted += bool(lab.workers_on(node))
        assert weftd(lab, "hold", node) == 0
        until = time.monotonic() + dice.uniform(0, 0.05)
        while True:
            assert lab.workers_on(node) == []
            if time.monotonic() > until:
                break
        assert weftd(lab, "release", node) == 0
    assert interrupted > 20
    await_rounds(lab, 3)
    lab.await_healthy(8)
    assert findings_raised(lab) == []
    outcomes = scrape(lab, "controller")["weft_round_probes_total"]
    assert {labels["outcome"] for labels, count in outcomes if count} == {"ok", "gave_way"}


def test_a_hold_outlasts_its_agent_and_a_commands_hold_ends_with_it(make_lab):
    lab = make_lab(Fabric(nodes=3, rails=1, mbits=200), "200ms")
    lab.stop("n0")
    assert weftd(lab, "hold", "n0") == 0
    lab.start_node("n0")
    wait_for("n0 to be busy", lambda: lab.status()["nodes"][0]["busy"])
    await_rounds(lab, 2)
    assert not any(count for _, count in scrape(lab, "n0")["weft_probes_total"])
    assert weftd(lab, "release", "n0") == 0
    wait_for("a worker on n0", lambda: lab.workers_on("n0"))

    sees_itself_busy = "until weft status n0 | grep -q busy; do :; done; exit 7"
    assert weftd(lab, "hold", "n0", "--", "sh", "-c", sees_itself_busy) == 7
    wait_for("a worker on n0", lambda: lab.workers_on("n0"))


def test_jobs_traffic_on_shared_uplinks_is_no_fault(make_lab):
    lab = make_lab(Fabric(nodes=16, rails=1, per_leaf=8, mbits=100), "1s")
    fabric = lab.fabric
    # Oversubscribed by design, so that the jobs can fill the uplinks.
    lab.weft("pause")
    fabric.slow("leaf0", 50)
    fabric.slow("leaf1", 50)
    lab.weft("baseline", "accept")
    lab.weft("resume")
    lab.await_baseline()
    lab.await_healthy(16)
    raised = findings_raised(lab)

    pairs = [(f"n{i}", f"n{i + 8}") for i in range(6)]
    for node in (node for pair in pairs for node in pair):
        weftd(lab, "hold", node)
    fabric.slow("n1", 30)
    for index, (sender, receiver) in enumerate(pairs):
        lab.start(f"sink{index}", [*fabric.inside(receiver), "iperf3", "--server"])
        burst = f"iperf3 --client {fabric.address(receiver, 0)} --bidir --parallel 4 --time 4"
        forever = f"trap 'kill $!; exit' TERM; while :; do {burst} & wait; sleep 2; done"
        lab.start(f"job{index}", [*fabric.inside(sender), "sh", "-c", forever])
    await_rounds(lab, 12)
    status = lab.status()
    assert status["findings"] == []
    assert {node["state"] for node in status["nodes"] if node["busy"]} == {"healthy"}

    lab.stop("job1")
    weftd(lab, "release", "n1")
    await_findings(lab, "nic n1 0")
    assert len(findings_raised(lab)) == len(raised) + 1
