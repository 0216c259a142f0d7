"""Both ways to install, from a clone of the last commit, into a clean Debian root. Needs root."""

import gzip
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

HERE = Path(__file__).resolve().parent
PROGRAMS = ["weft", "weft-bench", "weft-inspect", "weft-pmix", "weft-slurm-health", "weft-worker",
            "weftd"]
# systemd's score runs from 0 to 100, and it calls all below 50 "OK".
MOST_EXPOSURE = {"weft-controller.service": 20, "weft-slurm-health.service": 20,
                 "weft-agent.service": 30}
# Everything that is mounted here ends with the namespaces.
ENTER = """
root=$1; shift
mount -t proc proc "$root/proc"
mount -t sysfs sysfs "$root/sys"
mount -t tmpfs tmpfs "$root/dev/shm"
mount -t tmpfs -o mode=755 tmpfs "$root/run"
exec chroot "$root" "$@"
"""


def run(*command, **keywords):
    return subprocess.check_output(command, text=True, **keywords)


def inside(root, *command, network=False):
    own_network = ["--net", "sh", "-ec", "ip link set lo up;" + ENTER]
    shell = ["sh", "-ec", ENTER] if network else own_network
    environment = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                   "DEBIAN_FRONTEND": "noninteractive"}
    unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
    return run(*unshare, *shell, "sh", root, *command, env=environment)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    clone = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", HERE.parents[1].as_uri(), clone)
    run("cmake", "--preset", "default", "-DBUILD_TESTING=OFF", cwd=clone)
    subprocess.run(["cmake", "--build", clone / "build", "--target", "package"], check=True)
    yield clone / "build"
    shutil.rmtree(clone)


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    root = tmp_path_factory.mktemp("debian")
    root.chmod(0o755)
    run("unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", root)
    # Debian's installer writes this, and debootstrap does not.
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    shutil.copy(HERE / "first-measurement", root)
    yield root
    shutil.rmtree(root)


@pytest.fixture
def root(debian, build):
    """With the package installed."""
    shutil.copy(next(build.glob("weft_*.deb")), debian / "weft.deb")
    inside(debian, "apt-get", "install", "--yes", "--no-install-recommends",
           "--option=Dpkg::Options::=--force-unsafe-io", "/weft.deb", network=True)
    return debian


def check_installation(root, prefix):
    files = root / prefix.lstrip("/")
    assert sorted(file.name for file in files.glob("bin/weft*")) == PROGRAMS
    for page, words in {"weft": "status", "weftd-agent": "run\\-dir", "weft-bench": "backend",
                        "weftd-credentials-issue": "valid\\-for"}.items():
        text = gzip.decompress((files / f"share/man/man1/{page}.1.gz").read_bytes()).decode()
        assert words in text and f".SH NAME\n{page} " in text
    completion = f". {prefix}/share/bash-completion/completions/weft && complete -p weft"
    assert inside(root, "bash", "-c", completion)

    status = json.loads(inside(root, "/first-measurement", prefix))
    speeds = [reading["bus_bandwidth_bytes_per_second"]
              for node in status["nodes"] for reading in node["readings"]]
    assert len(speeds) == 2 and min(speeds) > 0


def test_the_package_needs_no_cuda_and_runs_to_a_first_measurement(root):
    depends = inside(root, "dpkg-query", "--show", "--showformat=${Depends}", "weft")
    assert "libgrpc" in depends and "cuda" not in depends and "nccl" not in depends
    listing = inside(root, "dpkg-query", "--listfiles", "weft")
    assert [word for word in ("standin", "driver", "libcudart", "libnccl") if word in listing] == []
    check_installation(root, "/usr")


def test_systemd_passes_the_units(root):
    units = sorted(file.name for file in root.glob("usr/lib/systemd/system/weft-*"))
    assert units == sorted([*MOST_EXPOSURE, "weft-slurm-health.timer"])
    verify = "systemd-analyze verify --man=no --recursive-errors=no"
    assert inside(root, "sh", "-c", f"{verify} {' '.join(units)} 2>&1") == ""
    for unit, most in MOST_EXPOSURE.items():
        report = inside(root, "systemd-analyze", "security", "--offline=true",
                        f"--threshold={most}", f"/usr/lib/systemd/system/{unit}")
        print(report.splitlines()[-1])


def test_every_commented_setting_is_valid_and_an_upgrade_keeps_edits(root):
    for name in "agent", "controller":
        help_text = inside(root, "weftd", name, "--help")
        for line in (root / f"etc/weft/{name}.toml").read_text().splitlines():
            key, *value = line.lstrip("#").split(" = ")
            assert not value or f"--{key} " in help_text
    config = root / "etc/weft/controller.toml"
    config.write_text(edited := config.read_text().replace("#interval", "interval"))
    inside(root, "dpkg", "--install", "/weft.deb")
    assert config.read_text() == edited


def test_cmake_installs_the_same_and_it_runs_too(root, build):
    inside(root, "dpkg", "--purge", "weft")
    assert not list(root.glob("usr/bin/weft*")) and not list(root.glob("etc/weft/*.toml"))
    run("cmake", "--install", build, env={**os.environ, "DESTDIR": str(root)})
    inside(root, "sh", "-c", "systemd-sysusers && cp -rT /usr/local/share/weft/config /etc/weft")
    check_installation(root, "/usr/local")
