"""The shipped Prometheus and Alertmanager files and the dashboards, against a live lab."""

import json
import re
import subprocess
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml
from standin_node import StandinNode
from support import ROOT
from weftlab.cluster import PROMETHEUS, http_get, query, wait_for
from weftlab.fabric import Fabric

SHIPPED = ROOT / "deploy" / "prometheus"
# Delays in the shipped files are cut by this, which only makes a false alert likelier.
SPEED_UP = 60


@pytest.fixture
def webhook():
    """The alerts that were delivered to the address in alertmanager.yml."""
    alerts = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            alerts.extend(json.loads(body)["alerts"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 5001), Receiver) as server:
        threading.Thread(target=server.serve_forever).start()
        yield alerts
        server.shutdown()


def hurried(text):
    def cut(found):
        seconds = int(found[2]) * {"s": 1, "m": 60}[found[3]]
        if seconds >= 30 * 60:
            return found[0]  # the latency alerts: the lab's latency is that of a shared CPU
        if found[1] == "for" and seconds >= 5 * 60:
            return "for: 30s"  # those on absent series: Prometheus takes 5 s to its first scrape
        # Alertmanager's timer must leave a delivery the time to finish.
        limit = 1 if found[1] == "group_interval" else 3600
        return f"{found[1]}: {round(1000 * min(seconds / SPEED_UP, limit))}ms"

    return re.sub(r"\b(for|group_wait|\w+_interval): (\d+)([sm])\b", cut, text)


def start_monitoring(lab):
    folder = lab.directory / "monitoring"
    folder.mkdir()
    controller = f"{lab.host}:{lab.metrics_port('controller')}"
    for file in SHIPPED.glob("*.yml"):
        text = hurried(file.read_text()).replace("localhost:24812", controller)
        (folder / file.name).write_text(text)
    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    name_the_cluster = {"target_label": "cluster", "replacement": "lab"}
    for job in config["scrape_configs"]:
        job.setdefault("relabel_configs", []).append(name_the_cluster)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    for name, program, *options in (
        ("alertmanager", "prometheus-alertmanager", "--web.listen-address=127.0.0.1:9093",
         f"--storage.path={folder}/alerts", "--cluster.listen-address="),
        ("prometheus", "prometheus", f"--web.listen-address={PROMETHEUS}",
         f"--storage.tsdb.path={folder}/series", "--rules.alert.resend-delay=1s"),
    ):
        lab.start(name, [program, f"--config.file={folder}/{name}.yml", *options])


def start_busy_gpu_node(lab):
    """A stand-in, for the series that only GPUs and RDMA ports have. It is never probed."""
    node = StandinNode(lab.directory / "g0", "g0", gpus=2, nics=2)
    hold = ["weftd", "hold", "job", "--run-dir", lab.run_dir("g0")]
    subprocess.run(hold, env=lab.environment, check=True)
    lab.start_agent("g0", *node.flags(), "--metrics", ":0", extra=node.environment())
    return node


def api(path, **arguments):
    url = f"http://{PROMETHEUS}/api/v1/{path}?{urllib.parse.urlencode(arguments)}"
    return json.loads(http_get(url))["data"]


def dashboard_queries():
    """Each as its title, whether it is over time, its PromQL, and the labels that it must give."""
    for file in (ROOT / "deploy" / "grafana" / "dashboards").glob("*.json"):
        board = json.loads(file.read_text())
        for variable in board["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            yield variable["name"], False, series, [label]
        for mark in board["annotations"]["list"]:
            yield mark["name"], True, mark["expr"], re.findall(r"{{(\w+)}}", mark["titleFormat"])
        for panel in board["panels"]:
            for target in panel["targets"]:
                labels = re.findall(r"{{(\w+)}}", target["legendFormat"])
                yield f"{file.stem}: {panel['title']}", target["range"], target["expr"], labels


def queries_without_data(nodes):
    def has_data(over_time, promql, labels, node):
        values = {"$cluster": "lab", "$node": node, "$__rate_interval": "5s", "$__interval": "1s"}
        for name, value in values.items():
            promql = promql.replace(name, value)
        span = {"start": int(time.time()) - 200, "end": time.time(), "step": 1} if over_time else {}
        result = api("query_range" if over_time else "query", query=promql, **span)["result"]
        return result and all(label in row["metric"] for row in result for label in labels)

    return [title for title, *rest in dashboard_queries()
            if not any(has_data(*rest, node) for node in nodes)]


def check_live_scrapes(lab):
    documented = (ROOT / "docs" / "prometheus.md").read_text()
    for name in "controller", "n3", "g0":
        address = f"http://{lab.host_of(name)}:{lab.metrics_port(name)}"
        assert http_get(f"{address}/healthz") == "ok\n"
        text = http_get(f"{address}/metrics")
        verdict = subprocess.run(
            ["promtool", "check", "metrics"], input=text, text=True, capture_output=True
        )
        assert verdict.returncode == 0, verdict.stderr
        families = re.findall(r"^# TYPE (\w+)", text, re.MULTILINE)
        assert [family for family in families if f"`{family}`" not in documented] == []


def test_a_slowed_nic_pages_once_and_fills_every_dashboard(make_lab, webhook):
    lab = make_lab(Fabric(nodes=4, rails=2, per_leaf=4, mbits=100), "1s")
    gpu_node = start_busy_gpu_node(lab)
    start_monitoring(lab)
    lab.await_baseline()
    wait_for("every agent to be discovered", lambda: len(query("weft_agent_connected")) == 5)
    assert {labels["instance"] for labels, _ in query('up{job="weft-agent"} == 1')} == {
        *lab.fabric.names, "g0"
    }

    lab.fabric.slow("n3", 50, 1)
    page = wait_for("a page", lambda: webhook)[0]
    assert page["labels"] == {"alertname": "WeftPartFaulty", "severity": "critical",
                              "cluster": "lab", "part": "nic", "node": "n3", "rail": "1"}
    assert page["annotations"]["summary"] == "Weft blames nic, node n3, rail 1"
    assert re.search(r"rail1 on n3 .* weft explain \d+$", page["annotations"]["description"])

    check_live_scrapes(lab)
    wait_for("three latency readings", lambda: query("weft:latency_seconds:median"))
    assert queries_without_data(["n3", "g0"]) == []

    lab.fabric.repair("all")
    wait_for("the page to resolve", lambda: webhook[-1]["status"] == "resolved")
    assert [(alert["status"], alert["labels"]) for alert in webhook] == [
        ("firing", page["labels"]), ("resolved", page["labels"])
    ]

    gpu_node.raise_counter(1, "link_downed", by=3)
    warning = wait_for("a warning", lambda: webhook[2:])[0]
    assert warning["labels"]["severity"] == "warning"
    assert warning["annotations"]["summary"] == "mlx5_1 on g0 is flapping (GUID 0xa088c2030000002c)"
    rules = [rule for group in api("rules")["groups"] for rule in group["rules"]]
    assert [rule for rule in rules if rule["health"] != "ok"] == []


def test_discovery_takes_any_name_and_gives_local_agents_the_address_it_was_asked_at(loopback):
    name = 'odd"\\name'
    loopback.start_controller()
    loopback.start_mpi_agent(name)
    agents = f"http://localhost:{loopback.metrics_port('controller')}/agents"
    assert wait_for("the agent", lambda: json.loads(http_get(agents))) == [
        {"targets": [f"localhost:{loopback.metrics_port(name)}"],
         "labels": {"__meta_weft_node": name}}
    ]
