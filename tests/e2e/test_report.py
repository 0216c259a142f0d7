"""The HTML report in Chromium. These tests run in a namespace that has no way out."""

import os
import subprocess
from html.parser import HTMLParser

import pytest
from support import BUILD
from weftlab.cluster import wait_for

pytestmark = pytest.mark.slow

HOSTILE = "<script>document.title='owned'</script><img/src=x/onerror=alert(1)>\"'&amp;"


class Page(HTMLParser):
    """The document as Chromium has built it."""

    def __init__(self, file):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
        flags += " disable-component-update disable-sync dump-dom enable-logging=stderr"
        flags += " no-sandbox" if os.geteuid() == 0 else ""
        command = ["chromium", *(f"--{flag}" for flag in flags.split())]
        command += [f"--user-data-dir={file.parent / 'profile'}", file.as_uri()]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
        # A request that the page's policy blocked, or a bad figure in a chart, would be logged.
        assert "CONSOLE" not in result.stderr
        self.feed(result.stdout)
        assert not {"script", "img", "link", "iframe"} & set(self.tags)
        assert not [name for name in self.attributes if name in ("src", "href") or name[:2] == "on"]

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("nodes, pattern", [(2, "pairs"), (16, "all-pairs"), (1000, "all-pairs")])
def test_a_modelled_fleet_gives_a_small_page(tmp_path, nodes, pattern):
    subprocess.run(["cmake", "--build", BUILD, "--target", "modelled_report"], check=True)
    file = tmp_path / "report.html"
    subprocess.run([BUILD / "tests" / "modelled_report", str(nodes), pattern, file], check=True)
    page = Page(file)
    assert "SUSPECT" in page.text and "Heat map" in page.text and page.tags.count("polyline") == 2
    assert file.stat().st_size < 200_000


def test_names_of_nodes_and_switches_stay_text(loopback, tmp_path):
    names = [f"{HOSTILE}{index}" for index in range(4)]
    loopback.start_controller()
    for index, name in enumerate(names):
        flags = ["--node", name, "--switch", f"{HOSTILE}s{index // 2}", "--interface", "lo"]
        flags += ["--run-dir", str(loopback.run_dir(str(index))), "--metrics", "127.0.0.1:0"]
        flags += ["--ignore-gpus", "--credentials", loopback.credentials("agent")]
        loopback.start(f"agent{index}", ["weftd", "agent", *flags])
    wait_for("the agents", lambda: len(loopback.states()) == 4)
    file = tmp_path / "report.html"
    options = ["--pattern", "leaves", "-b", "8", "-e", "256K", "--note", "<b>\x1b[2J"]
    loopback.weft("sweep", *options, "--html", str(file))
    page = Page(file)
    assert f"within {HOSTILE}s0" in page.text and "<b>\\x1b[2J" in page.text
    assert "\x1b" not in loopback.weft("history").stdout
