"""Readings and verdicts on real shaped links."""

import json
import subprocess
import time

import pytest
from support import await_findings, await_rounds, findings_raised, places
from weftlab.cluster import query, wait_for
from weftlab.fabric import Fabric

GAUGE = "weft_bus_bandwidth_bytes_per_second"


def goodput(lab, node, peer):
    """iperf3's, in bytes per second, on rail 0."""
    server = [*lab.fabric.inside(peer), "iperf3", "--server", "--one-off", "--forceflush"]
    lab.start("iperf3", server)
    lab.await_log("iperf3", "listening")
    client = ["iperf3", "--client", lab.fabric.address(peer, 0), "--time", "2", "--omit", "1"]
    report = subprocess.check_output([*lab.fabric.inside(node), *client, "--json"])
    lab.stop("iperf3")
    return json.loads(report)["end"]["sum_received"]["bits_per_second"] / 8


def await_gauges(selector, count, truth):
    def look():
        values = [value for _, value in query(GAUGE + selector)]
        return len(values) == count and values == [pytest.approx(truth, rel=0.02)] * count

    wait_for(f"{count} gauges within 2% of {truth:.0f}", look)


def test_gauges_agree_with_iperf3_and_follow_a_slowed_link(make_lab):
    lab = make_lab(Fabric(nodes=8, rails=1, mbits=200), "2s", prometheus=True)

    def quiet_goodput():
        lab.weft("pause")
        truth = goodput(lab, "n1", "n6")
        lab.weft("resume")
        return truth

    healthy = quiet_goodput()
    await_gauges("", 8, healthy)
    lab.fabric.slow("n1", 10)
    slowed = quiet_goodput()
    assert slowed == pytest.approx(0.9 * healthy, rel=0.02)
    await_gauges('{node="n1"}', 1, slowed)


FAULTS = {
    "slow NIC": (lambda fabric: fabric.slow("n5", 10, 1), {"nic n5 1": 0.1}),
    "black hole": (lambda fabric: fabric.cut("n9", 0), {"nic n9 0": 1}),
    "thin uplink": (lambda fabric: fabric.slow("leaf2", 50, 1), {"uplink 1 leaf2": 0.5}),
    "slow fleet": (lambda fabric: fabric.slow("all", 20), {"fleet": 0.2}),
    "two at once": (
        lambda fabric: (fabric.slow("n2", 30, 0), fabric.slow("leaf3", 50, 1)),
        {"nic n2 0": 0.3, "uplink 1 leaf3": 0.5},
    ),
}


def test_each_fault_is_named_alone_and_clears_after_repair(make_lab):
    lab = make_lab(Fabric(nodes=16, rails=2, mbits=100), "5s")
    lab.await_baseline()
    for name, (plant, losses) in FAULTS.items():
        plant(lab.fabric)
        began = time.monotonic()
        findings = await_findings(lab, *losses)
        named = time.monotonic()
        for finding in findings:
            # Flows share a thin uplink unevenly, so its loss is known only roughly.
            slack = 0.25 if finding["part"] == "uplink" else 0.05
            assert finding["loss"] == pytest.approx(losses[places([finding])[0]], abs=slack)
        accused = {finding["node"] for finding in findings if "node" in finding}
        assert {node for node, state in lab.states().items() if state == "faulty"} == accused
        assert lab.weft("status").returncode == 2
        lab.fabric.repair("all")
        lab.await_healthy(16)
        print(f"{name}: named in {named - began:.1f} s, clear in {time.monotonic() - named:.1f} s")
    assert len(findings_raised(lab)) == sum(len(losses) for _, losses in FAULTS.values())


def test_check_explain_restart_and_accept(make_lab):
    lab = make_lab(Fabric(nodes=8, rails=1, mbits=200), "1h")
    lab.await_baseline()
    assert lab.weft("check").returncode == 0
    lab.fabric.slow("n3", 40)
    check = lab.weft("check", "--nodes", "leaf0", "--json")
    assert check.returncode == 2, check.stdout
    [finding] = json.loads(check.stdout)["findings"]
    assert (finding["part"], finding["node"]) == ("nic", "n3")
    assert lab.weft("status", "--nodes", "leaf1").returncode == 0
    [proof] = json.loads(lab.weft("explain", str(finding["id"]), "--json").stdout)["findings"]
    assert sum(probe["symptom"] == "slow" for probe in proof["evidence"]) >= 3

    before = json.loads(lab.weft("baseline", "--json").stdout)
    lab.processes["controller"].kill()
    lab.restart_controller()
    assert [(f["id"], f["node"]) for f in lab.status()["findings"]] == [(finding["id"], "n3")]
    assert json.loads(lab.weft("baseline", "--json").stdout) == before
    wait_for("the agents", lambda: "offline" not in lab.states().values())
    lab.fabric.repair("n3")
    assert lab.weft("check").returncode == 0

    lab.fabric.slow("all", 25)
    lab.weft("check")
    await_findings(lab, "fleet")
    assert lab.weft("baseline", "accept").returncode == 0
    lab.await_healthy(8)
    lab.await_baseline()
    assert lab.weft("check").returncode == 0


@pytest.mark.soak
def test_a_healthy_lab_raises_nothing_while_a_compile_competes(make_lab, tmp_path):
    lab = make_lab(Fabric(nodes=16, rails=2, mbits=100), "5s")
    source = tmp_path / "load.cc"
    source.write_text('#include <regex>\nstd::regex slow_to_compile("a");')
    compile_for_ever = f"while :; do g++ -O2 -c {source} -o /dev/null; done"
    for minute in range(15):
        names = ["compile0", "compile1"] if minute % 5 in (2, 3) else []
        for name in names:
            lab.start(name, ["sh", "-c", compile_for_ever])
        time.sleep(60)
        for name in names:
            lab.stop(name)
        assert findings_raised(lab) == []
    await_rounds(lab, 2)
    lab.await_healthy(16)
    print(lab.log("controller").count("round "), "rounds and no finding")
