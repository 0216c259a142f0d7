"""Writes ../dashboards/*.json. No graph has a line for each node, so a fleet of any size fits."""

from __future__ import annotations

import json
from pathlib import Path

from panels import (
    Json, dashboard, graph, heat_map, scoped, size_curve, stat, steps, table, variable, words,
)

FOLDER = Path(__file__).resolve().parent.parent / "dashboards"
NODE = 'node="$node"'
ANY_IS_BAD = steps("green", (1, "red"))
ANY_IS_ODD = steps("green", (1, "orange"))
# Gives a count of nothing the value 0, but only while the controller answers.
OR_ZERO = " or 0 * count(weft_interval_seconds)"


def by_rail(promql: str) -> str:
    """Gives the ring over a node's own GPUs a name among the rails."""
    return f'label_replace({promql}, "rail", "GPUs", "rail", "")'


def findings(selector: str = "") -> Json:
    place = "cluster, part, node, gpu, rail, switch"
    return table(
        "Open findings", "`weft explain ID` prints the probes that prove one.",
        f"weft_finding_info{selector} * on ({place}) group_left weft_finding_loss_ratio",
        ["id", "part", "node", "summary", "cause", "next_step"], ("loss", "percentunit"),
    )


def fleet() -> Json:
    def nodes(states: str) -> str:
        return f'sum(weft:nodes:count{{state=~"{states}"}})'

    verdict = (
        f"3 * sgn(count(weft:finding:open)) or 2 * sgn({nodes('suspect')} > 0)"
        f" or sgn({nodes('unknown|offline')} > 0) or 0 * ({nodes('healthy')} > 0)"
    )
    meanings = words(
        ("Healthy", "green"), ("Incomplete", "blue"), ("Suspect", "orange"), ("Faulty", "red")
    )
    worst = "bottomk(100, min by (node) (weft_expectation_ratio))"
    cells = by_rail(f"min by (node, rail) (weft_expectation_ratio) and on (node) {worst}")
    return dashboard("weft-fleet", "Weft / Fleet", [
        (4, [
            stat("Verdict", "Incomplete: nothing is wrong, but some nodes are unknown or offline.",
                 verdict, "none", meanings),
            stat("Findings", "Open now, on nodes that are not paused.",
                 "count(weft_finding_info)" + OR_ZERO, "none", ANY_IS_BAD),
            stat("Healthy", "A node under a job keeps its verdict.", nodes("healthy"), "none", {}),
            stat("Unknown or offline", "No data is not health.",
                 nodes("unknown|offline"), "none", ANY_IS_ODD),
            stat("Busy", "Nodes that a job holds.", "avg(weft_node_busy)", "percentunit", {}),
            stat("Coverage", "Nodes probed in about the last two intervals. Jobs lower it.",
                 "avg(weft_coverage_ratio)", "percentunit", {}),
        ]),
        (7, [findings()]),
        (14, [heat_map(
            "Nodes by rail", "The 100 worst nodes' readings, over their expectations.",
            f'{cells} or label_replace({worst}, "rail", "worst", "", "")',
            steps("red", (0.8, "orange"), (0.93, "green")),
        )]),
        (8, [
            graph("Bus bandwidth", "The median of each kind of node.", "Bps",
                  {"{{scope}}: {{hardware}}": "weft:bus_bandwidth_bytes_per_second:median"}),
            graph("Rails against expectation", "The median of each rail.", "percentunit",
                  {"{{rail}}": by_rail("weft:expectation_ratio:median")}),
        ]),
        (8, [
            graph("Latency", "The median of nodes' best readings in the last hour.", "s",
                  {"{{scope}}: {{hardware}}": "weft:latency_seconds:median"}),
            graph("Nodes by state", "Paused nodes are left out.", "none",
                  {"{{state}}": "sum by (state) (weft:nodes:count)"}),
        ]),
        (8, [
            table("Nodes that are not healthy", "`weft status` says why.",
                  'weft_node_state{state!="healthy"} == 1', ["node", "state"]),
            table("Versions", "The number of nodes that run each.", "weft:version_nodes:count",
                  ["component", "version"], ("nodes", "none")),
        ]),
    ])


def node() -> Json:
    def own(series: str) -> str:
        return f"{series}{{{NODE}}}"

    partner = " A slow partner shows here too."
    age = f"time() - ({own('weft_node_last_measured_timestamp_seconds')} > 0)"
    use = f"clamp_max({own('weft_node_busy')} + 2 * {own('weft_node_paused')}, 2)"
    errors = f"increase({own('weft_port_errors_total')}[$__rate_interval])"
    return dashboard("weft-node", "Weft / Node", [
        (4, [
            stat("State", "The controller's verdict.",
                 own("weft_node_state") + " == 1", "none", {}, "{{state}}"),
            stat("Use", "Only idle nodes are probed.", use, "none",
                 words(("Idle", "text"), ("Busy", "text"), ("Paused", "blue"))),
            stat("Last measured", "The age of its latest reading.", age, "s", {}),
            stat("Hardware", "Nodes with the same text are its peers.",
                 own("weft_node_info"), "none", {}, "{{hardware}}"),
        ]),
        (5, [findings(f"{{{NODE}}}")]),
        (8, [
            graph("Rails against expectation", "With a bad partner's share taken out.",
                  "percentunit", {"{{rail}}": by_rail(own("weft_expectation_ratio"))}),
            graph("Bus bandwidth", "At the largest size." + partner, "Bps", {
                "{{rail}}": by_rail(own("weft_bus_bandwidth_bytes_per_second")),
                "line rate": f"max({own('weft_line_rate_bytes_per_second')})",
            }),
            graph("Latency", "At the smallest size." + partner, "s",
                  {"{{rail}}": by_rail(own("weft_latency_seconds"))}),
        ]),
        (9, [
            size_curve("Bus bandwidth by size", "Each rail's latest probe.", "Bps",
                       by_rail(own("weft_operation_bus_bandwidth_bytes_per_second")),
                       {"type": "linear"}),
            size_curve("Time by size", "Each rail's latest probe.", "s",
                       by_rail(own("weft_operation_seconds")), {"type": "log", "log": 10}),
        ]),
        (8, [
            graph("Port errors", "Read under jobs too. Congestion raises the kind `traffic`.",
                  "short", {"{{port}} {{kind}}": f"max by (port, kind) ({errors})"}),
            graph("Probes", "How this node's probes ended.", "short", {
                "{{outcome}}":
                    f"sum by (outcome) (increase({own('weft_probes_total')}[$__rate_interval]))",
            }),
        ]),
        (8, [
            table("Ports", "The GUID finds the cable in the fabric's own tools.",
                  own("weft_port_info"), ["rail", "port", "guid"]),
            table("GPUs", "The UUID finds the GPU in dcgm-exporter's series.",
                  own("weft_gpu_info"), ["gpu", "model", "UUID"]),
            table("Versions", "Of software and NIC firmware.",
                  own("weft_node_version_info"), ["component", "version"]),
        ]),
    ], variable("node", scoped("weft_node_info")))


def itself() -> Json:
    def daemons(promql: str) -> dict[str, str]:
        return {
            "controller": f"max({promql} and on (job, instance) weft_interval_seconds)",
            "largest agent": f"max({promql} and on (job, instance) weft_agent_connected)",
        }

    return dashboard("weft-itself", "Weft / Itself", [
        (4, [
            stat("Controller", "Whether Prometheus can scrape it.",
                 "sgn(count(weft_interval_seconds)) or vector(0)", "none",
                 words(("Down", "red"), ("Up", "green"))),
            stat("Problems", "In the controller itself; `weft status` lists them.",
                 "sum(weft_controller_problems)", "none", ANY_IS_BAD),
            stat("Agents offline", "Paused nodes are left out.",
                 'sum(weft:nodes:count{state="offline"})', "none", ANY_IS_ODD),
            stat("Idle and unprobed", "Nodes that could have been probed and were not.",
                 "sum(weft:node:unprobed)", "none", ANY_IS_ODD),
            stat("Last round", "How long ago it ended.",
                 "time() - min(weft_last_round_timestamp_seconds > 0)", "s", {}),
            stat("Credentials", "Until the first of the controller's and the agents' expires.",
                 "min(weft_credentials_expiry_timestamp_seconds) - time()", "s",
                 steps("orange", (21 * 86400, "green"))),
        ]),
        (8, [
            graph("Rounds", "A round should take a small part of the interval.", "s", {
                "latest round": "max(weft_round_duration_seconds)",
                "interval": "max(weft_interval_seconds)",
            }),
            graph("Probes", "`error` is Weft's own fault, and `gave_way` means that a job came.",
                  "short", {"{{outcome}}": "sum by (outcome) "
                            "(increase(weft_round_probes_total[$__rate_interval]))"}),
        ]),
        (8, [
            graph("Coverage", "Every node should be either freshly probed or busy.", "percentunit",
                  {"probed": "avg(weft_coverage_ratio)", "busy": "avg(weft_node_busy)"}),
            graph("Agents", "The two differ where Prometheus cannot reach an agent.", "none", {
                "connected": 'sum(1 - weft_node_state{state="offline"})',
                "scraped": "count(weft_agent_connected)",
            }),
        ]),
        (8, [
            graph("CPU", "The share of one core, without workers.", "percentunit",
                  daemons("rate(process_cpu_seconds_total[$__rate_interval])")),
            graph("Memory", "Resident, without workers.", "bytes",
                  daemons("process_resident_memory_bytes")),
        ]),
    ])


def render() -> dict[Path, str]:
    boards = fleet(), node(), itself()
    return {FOLDER / f"{board['uid']}.json": json.dumps(board, indent=1) + "\n" for board in boards}


if __name__ == "__main__":
    for path, text in render().items():
        path.write_text(text)
