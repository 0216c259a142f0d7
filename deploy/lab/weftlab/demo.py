"""A guided minute in the lab."""

from __future__ import annotations

import shlex
import subprocess
import time

from .cluster import Lab, query, wait_for

NODE, RAIL, LOSS = "n3", 1, 40
SCRAPE_LABELS = ("__name__", "instance", "job")


def print_series(promql: str) -> None:
    for labels, value in query(promql):
        shown = [f'{name}="{text}"' for name, text in labels.items() if name not in SCRAPE_LABELS]
        print(f"{{{', '.join(shown)}}} {value:g}")


def _say(text: str) -> None:
    print(f"\n== {text}")


def _weft(lab: Lab, *arguments: str) -> None:
    print(f"$ weft {shlex.join(arguments)}")
    subprocess.run(["weft", *arguments], env=lab.environment)


def _promql(promql: str, series: int) -> None:
    wait_for("Prometheus to scrape", lambda: len(query(promql)) >= series)
    print(f"promql> {promql}")
    print_series(promql)


def show(lab: Lab) -> None:
    fabric = lab.fabric
    _say(f"{fabric.nodes} nodes, {fabric.rails} rails of {fabric.mbits:g} Mbit/s, MPI over TCP")
    lab.await_healthy(fabric.nodes)
    _weft(lab, "status")

    _say("An on-demand sweep")
    _weft(lab, "sweep", "--nodes", "n[0-3]", "-b", "4K", "-e", "4M", "-f", "4")

    _say("Bus bandwidth in Mbit/s, from Prometheus")
    mbits = "round(weft_bus_bandwidth_bytes_per_second{%s} * 8 / 1e6)"
    _promql(f"min by (node) ({mbits % ''})", fabric.nodes)
    lab.await_baseline()

    _say(f"Slowing the NIC of {NODE} on rail {RAIL} by {LOSS}%, and telling nobody")
    fabric.slow(NODE, LOSS, RAIL)
    began = time.monotonic()
    wait_for("a finding", lambda: bool(lab.status()["findings"]))
    print(f"After {time.monotonic() - began:.0f} s:")
    _weft(lab, "status")
    own_rails = mbits % f'node="{NODE}"'
    wait_for("the gauge to drop", lambda: query(f"{own_rails} < {0.8 * fabric.mbits}"))
    _promql(own_rails, fabric.rails)

    _say("Repairing it")
    fabric.repair(NODE, RAIL)
    began = time.monotonic()
    lab.await_healthy(fabric.nodes)
    print(f"After {time.monotonic() - began:.0f} s:")
    _weft(lab, "status")
