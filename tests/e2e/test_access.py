"""Who is let in, and what they may do."""

import os
import re
import shutil
import socket
import stat
import subprocess
import time
from pathlib import Path

import pytest
from support import ENDLESS, ROOT, scrape, start_sweep, workers
from weftlab.cluster import NO_CREDENTIALS, wait_for

METHODS = [
    f"{service}/{method}"
    for service, body in re.findall(
        r"service (\w+) \{(.*?)\n\}", (ROOT / "proto/weft/v1/services.proto").read_text(), re.S
    )
    for method in re.findall(r"rpc (\w+)", body)
]
VIEWING = [["status"], ["explain"], ["baseline"], ["topology"]]
OPERATING = [["check"], ["sweep"], ["baseline", "accept"], ["pause"], ["resume"], ["forget", "x"]]


def admin(cluster, *arguments):
    """In an operator's shell, where WEFT_CREDENTIALS is set."""
    command = ["weftd", "credentials", *arguments, "--data-dir", cluster.directory / "data"]
    result = subprocess.run(command, env=cluster.environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def issue(cluster, role, *options):
    path = str(cluster.directory / f"{role}-{time.monotonic_ns()}.pem")
    admin(cluster, "issue", role, path, *options)
    return path


def is_let_in(cluster, command, credentials):
    complaint = cluster.weft(*command, "--credentials", credentials).stderr
    return "credentials" not in complaint and ".pem" not in complaint


def openssl(*arguments):
    subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True)


def site_credentials(folder, role):
    """A file from an authority that Weft did not make, as docs/security.md describes it."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    root, root_key = folder / "site.crt", folder / "site.key"
    if not root.exists():
        openssl("req", "-x509", *key, "-subj", "/CN=Site", "-keyout", root_key, "-out", root)
    own, own_key = folder / f"{role}.crt", folder / f"{role}.key"
    subject = ["-subj", f"/OU={role}/CN=*", "-addext", "basicConstraints=CA:FALSE"]
    subject += ["-addext", "subjectAltName=DNS:weft-controller"] * (role == "controller")
    signer = ["-CA", root, "-CAkey", root_key]
    openssl("req", "-x509", *key, *subject, *signer, "-keyout", own_key, "-out", own)
    whole = folder / f"site-{role}.pem"
    whole.write_text(own_key.read_text() + own.read_text() + root.read_text())
    return str(whole)


def test_the_first_start_makes_private_files(loopback):
    loopback.start_controller()
    folder = loopback.directory / "data" / "credentials"
    names = ["agent.pem", "authority.pem", "controller.pem", "operator.pem", "viewer.pem"]
    assert sorted(os.listdir(folder)) == names
    assert {stat.S_IMODE((folder / name).stat().st_mode) for name in names} == {0o600}
    assert stat.S_IMODE(folder.parent.stat().st_mode) == 0o700
    [(labels, expiry)] = scrape(loopback, "controller")["weft_credentials_expiry_timestamp_seconds"]
    assert labels == {"role": "controller"}
    assert expiry == pytest.approx(time.time() + 3 * 365 * 86400, abs=600)


def test_each_call_with_each_kind_of_credentials(loopback):
    loopback.start_controller()
    revoked = issue(loopback, "operator")
    admin(loopback, "revoke", revoked)
    # It trusts the controller, so that it is the controller which has to refuse.
    foreign = Path(site_credentials(loopback.directory, "operator"))
    own = Path(loopback.credentials("operator")).read_text()
    foreign.write_text(foreign.read_text() + own[own.rindex("-----BEGIN"):])
    allowed = {
        loopback.credentials("operator"): VIEWING + OPERATING,
        loopback.credentials("viewer"): VIEWING,
        loopback.credentials("agent"): [],
        loopback.credentials("controller"): [],
        revoked: [],
        str(foreign): [],
    }
    for credentials, commands in allowed.items():
        assert [c for c in VIEWING + OPERATING if is_let_in(loopback, c, credentials)] == commands
    for command in VIEWING + OPERATING:
        environment = {**loopback.environment, **NO_CREDENTIALS}
        for choice, message in ([], "--credentials"), (["--insecure"], "no answer"):
            result = subprocess.run(
                ["weft", *command, *choice], env=environment, capture_output=True, text=True
            )
            assert result.returncode == 3 and message in result.stderr
    for index, credentials in enumerate(allowed):
        node = f"n{index}"
        loopback.start_mpi_agent(node, "--credentials", credentials)
        welcome = credentials == loopback.credentials("agent")
        loopback.await_log(node, "connected to" if welcome else "no controller")
    assert list(loopback.states()) == ["n2"]


@pytest.mark.parametrize("kind", ["none", "expired", "valid"])
def test_the_controller_itself_checks_certificates(loopback, kind):
    loopback.start_controller()
    path = None
    if kind != "none":
        path = issue(loopback, "operator", "--valid-for", "1ms" if kind == "expired" else "1h")
    if kind == "expired":
        wait_for("it to expire", lambda: not is_let_in(loopback, ["status"], path))
    for method in METHODS:
        assert (b"HTTP/2 200" in loopback.call(method, path)) == (kind == "valid"), method


def test_no_method_serves_a_role_that_it_is_not_for(loopback):
    """From the service definitions, so that a new method cannot be forgotten."""
    loopback.start_controller()
    revoked = issue(loopback, "operator")
    admin(loopback, "revoke", revoked)
    for method in METHODS:
        stranger = loopback.credentials("operator" if method == "Agents/Connect" else "agent")
        for credentials in stranger, revoked:
            assert b"grpc-status: 7" in loopback.call(method, credentials), method


def test_operators_actions_are_logged_by_name(loopback):
    loopback.start_controller()
    loopback.weft("pause", "--credentials", issue(loopback, "operator", "--name", "night-shift"))
    loopback.await_log("controller", r"operator 'night-shift' \(key \w{64}, .*\) asks for: pause")


def test_bound_credentials_serve_one_node_until_they_are_revoked_or_replaced(loopback):
    loopback.start_controller()
    bound = issue(loopback, "agent", "--name", "n0")
    loopback.start_mpi_agent("n1", "--credentials", bound)
    loopback.await_log("n1", "bound to the node n0")
    loopback.start_mpi_agent("n0", "--credentials", bound)
    wait_for("n0", lambda: loopback.states() == {"n0": "unknown"})
    admin(loopback, "revoke", bound)
    wait_for("n0 to be shut out", lambda: loopback.states() == {"n0": "offline"})
    loopback.await_log("n0", "revoked")
    admin(loopback, "issue", "agent", bound, "--name", "n0")
    wait_for("n0 to return", lambda: loopback.states() == {"n0": "unknown"})


def test_a_site_brings_its_own_authority_without_a_restart(loopback):
    served = loopback.directory / "served.pem"
    loopback.start_controller()
    loopback.stop("controller")
    shutil.copy(loopback.credentials("controller"), served)
    loopback.start_controller("--credentials", str(served))
    loopback.start_mpi_agent("old")
    loopback.await_log("old", "connected to")

    os.replace(site_credentials(loopback.directory, "controller"), served)
    viewer = site_credentials(loopback.directory, "viewer")
    wait_for("the new authority", lambda: is_let_in(loopback, ["status"], viewer))
    assert not is_let_in(loopback, ["status"], loopback.credentials("operator"))
    loopback.start_mpi_agent("new", "--credentials", site_credentials(loopback.directory, "agent"))

    def folded():
        return loopback.weft("status", "--credentials", viewer).stdout

    wait_for("the change-over", lambda: "offline  old" in folded() and "unknown  new" in folded())


def test_insecure_is_an_explicit_choice_that_works(loopback):
    loopback.start_controller("--insecure")
    for node in "n0", "n1":
        loopback.start_mpi_agent(node, "--insecure", extra=NO_CREDENTIALS)
    environment = {**loopback.environment, **NO_CREDENTIALS}
    sweep = ["weft", "--insecure", "sweep", "-b", "8", "-e", "8"]
    wait_for("a sweep", lambda: subprocess.run(sweep, env=environment).returncode == 0)
    assert not (loopback.directory / "data" / "credentials").exists()


def test_workers_inherit_no_credentials(loopback):
    loopback.start_mpi(2)
    sweep = start_sweep(loopback, *ENDLESS)
    for pid in workers():
        assert b".pem" not in Path(f"/proc/{pid}/environ").read_bytes()
        assert not [fd for fd in Path(f"/proc/{pid}/fd").iterdir() if ".pem" in os.readlink(fd)]
    sweep.kill()


def test_the_controller_recovers_from_running_out_of_descriptors(loopback):
    loopback.start_controller()
    pid = str(loopback.processes["controller"].pid)
    subprocess.run(["prlimit", "--pid", pid, "--nofile=100:100"], check=True)
    crowd = [socket.create_connection(("127.0.0.1", loopback.port)) for _ in range(150)]
    loopback.await_log("controller", "refusing connections")
    assert scrape(loopback, "controller")["weft_rounds_total"]
    for connection in crowd:
        connection.close()
    wait_for("the controller to answer", lambda: loopback.weft("pause").returncode == 0)
