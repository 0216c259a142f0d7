"""The Prometheus and Alertmanager files, without a server."""

import subprocess
from pathlib import Path

import pytest
import yaml

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SHIPPED = ROOT / "deploy" / "prometheus"


@pytest.mark.parametrize("command", [
    ["promtool", "check", "config", "--lint=all", "--lint-fatal", SHIPPED / "prometheus.yml"],
    ["promtool", "test", "rules", HERE / "alerts.yml"],
    ["amtool", "check-config", SHIPPED / "alertmanager.yml"],
], ids=["config", "alerts", "alertmanager"])
def test_their_own_tools_pass_them(command):
    subprocess.run(command, check=True)


def test_every_alert_is_tested_and_links_to_its_runbook_entry():
    groups = yaml.safe_load((SHIPPED / "weft-alerts.yml").read_text())["groups"]
    runbook = (ROOT / "docs" / "prometheus.md").read_text()
    for rule in (rule for group in groups for rule in group["rules"]):
        name = rule["alert"]
        assert f'alertname="{name}"' in (HERE / "alerts.yml").read_text()
        assert rule["annotations"]["runbook_url"].endswith(f"/prometheus.md#{name.lower()}")
        assert f"### {name}\n\n{rule['labels']['severity'].title()}," in runbook
        assert rule["for"] and rule["annotations"]["summary"] and rule["annotations"]["description"]
