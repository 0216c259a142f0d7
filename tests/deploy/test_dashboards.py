"""The dashboards' JSON. tests/e2e/test_monitoring.py runs their queries."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GRAFANA = ROOT / "deploy" / "grafana"
TOOLS = ROOT / "build-tools" / "grafana"
BOARDS = {file.stem: json.loads(file.read_text()) for file in GRAFANA.glob("dashboards/*.json")}
PANELS = [panel for board in BOARDS.values() for panel in board["panels"]]
sys.path.append(str(GRAFANA / "generate"))


def test_the_json_is_what_the_generator_writes():
    from dashboards import render

    assert {file: file.read_text() for file in GRAFANA.glob("dashboards/*")} == render()


@pytest.mark.parametrize("uid", BOARDS)
def test_a_dashboard_can_be_provisioned_and_links_to_the_others(uid):
    board = BOARDS[uid]
    assert board["uid"] == uid and "id" not in board
    assert all(set(board["links"][0]["tags"]) <= set(other["tags"]) for other in BOARDS.values())
    assert set(re.findall(r"/d/([\w-]+)", json.dumps(board))) <= set(BOARDS)
    cells = []
    for panel in board["panels"]:
        assert panel["title"] and panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"]["uid"] == "${datasource}"
        x, y, w, h = (panel["gridPos"][key] for key in "xywh")
        cells += [(column, row) for column in range(x, x + w) for row in range(y, y + h)]
    assert len(cells) == len(set(cells)) and max(cells)[0] < 24


def test_no_graph_grows_with_the_fleet():
    for target in (target for panel in PANELS for target in panel["targets"] if target["range"]):
        assert re.search(r'node="\$node"|:median|^(sum|avg|max|count)\b', target["expr"])
        assert "{{node}}" not in target["legendFormat"]


def type_errors(boards):
    """From TypeScript, which holds the JSON against the types of Grafana's SDK."""
    lines = [
        *(f"import * as {name} from '@grafana/grafana-foundation-sdk/{name}';"
          for name in ("dashboard", "prometheus", "stat", "table", "timeseries", "trend")),
        # The SDK's enumerations, as the strings that stand for them in JSON, and no methods.
        "type Json<T> = T extends string ? `${T}` : T extends object"
        " ? {[K in keyof T as Exclude<K, `_${string}`>]: Json<T[K]>} : T;",
        "function check<T>(value: Json<T>) {}",
    ]
    for board in json.loads(json.dumps(boards)):
        # The SDK leaves these parts to each plug-in's own types.
        for panel in board["panels"]:
            kind = panel["type"]
            parts = [("prometheus.Dataquery", target) for target in panel.pop("targets")]
            parts.append((f"{kind}.Options", panel["options"]))
            if custom := panel["fieldConfig"]["defaults"].get("custom"):
                parts.append((f"{kind}.FieldConfig", custom))
            lines += [f"check<{name}>({json.dumps(part)});" for name, part in parts]
        lines.append(f"check<dashboard.Dashboard>({json.dumps(board)});")
    (TOOLS / "check.ts").write_text("\n".join(lines))
    options = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext"]
    compiler = [TOOLS / "node_modules/.bin/tsc", *options, "check.ts"]
    return subprocess.run(compiler, cwd=TOOLS, capture_output=True, text=True).stdout


@pytest.mark.slow
def test_grafanas_sdk_accepts_the_json_and_knows_its_units():
    text = json.dumps(list(BOARDS.values()))
    assert type_errors(json.loads(text)) == ""
    spoilt = text.replace('"stepAfter"', '"stepped"', 1).replace('"graphTooltip"', '"graphTip"', 1)
    assert type_errors(json.loads(spoilt)).count("error TS") == 2

    listing = "console.log(JSON.stringify(require('@grafana/grafana-foundation-sdk/units')))"
    known = json.loads(subprocess.check_output(["node", "-e", listing], cwd=TOOLS)).values()
    assert set(re.findall(r'"unit"(?::|, "value":) "(\w+)"', text)) <= set(known)
