"""The Helm chart on a real API server. No kubelet runs, and the image is the build's programs."""

import json
import os
import signal
import subprocess

import pytest
import yaml
from kubernetes_cluster import NAMESPACE, KubernetesCluster
from standin_node import StandinNode
from support import PROGRAMS, ROOT
from weftlab.cluster import http_get, wait_for
from weftlab.fabric import Fabric

pytestmark = pytest.mark.slow

DEPLOY = ROOT / "deploy"
VALUES = {
    "image": {"repository": "weft"},
    "controller": {"config": {"interval": "1h"}, "topology": "SwitchName=leaf Nodes=n[0-1]\n"},
    "agent": {"config": {"interface": ["rail0"], "ignore-gpus": True, "poll-interval": "100ms"}},
}


@pytest.fixture
def cluster(tmp_path):
    cluster = KubernetesCluster(PROGRAMS, tmp_path, Fabric(nodes=2, rails=1, mbits=100))
    cluster.fabric.build()
    cluster.start_api_server()
    yield cluster
    names = [name for name in cluster.processes if name not in ("etcd", "apiserver")]
    # bwrap passes no signal on.
    for process in cluster.processes.values():
        os.killpg(process.pid, signal.SIGKILL)
    cluster.stop_all()
    cluster.fabric.destroy()
    for name in names:
        print(f"--- {name}\n{cluster.log(name)[-3000:]}")


def helm(cluster, *settings):
    return cluster.tool(
        "helm", "upgrade", "--install", "weft", DEPLOY / "helm" / "weft", "--values=-",
        *(f"--set-json={setting}" for setting in settings), input=json.dumps(VALUES),
    )


def install(cluster, *settings):
    result = helm(cluster, *settings)
    assert result.returncode == 0, result.stderr


def run_to_a_measurement(cluster):
    """Returns a function that runs `weft` in the controller's container, and the kubelets."""
    controller = cluster.pod_spec("statefulset", "weft-controller")
    agent = cluster.pod_spec("daemonset", "weft-agent")
    cluster.start_pod(controller, "head")
    kubelets = []
    for node in cluster.fabric.names:
        folder = cluster.host_path(node, "/var/lib/kubelet/pod-resources")
        kubelets.append(StandinNode(folder, node, gpus=0, nics=0))
        kubelets[-1].start_kubelet()
        (folder / "kubelet.sock").symlink_to("k.sock")
        cluster.start_pod(agent, node)

    def weft(*arguments):
        command = ["weft", *arguments, "--json"]
        inside = cluster.container_command(controller, controller["containers"][0], "head", command)
        return json.loads(subprocess.run(inside, stdout=subprocess.PIPE).stdout or "{}")

    def measured():
        return [node["name"] for node in weft("status").get("nodes", []) if node["measured_at"]]

    wait_for("a measurement", lambda: measured() == cluster.fabric.names)
    for pod, node in (controller, "head"), (agent, "n0"):
        container = pod["containers"][0]
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        for probe in (container[kind]["httpGet"] for kind in ("livenessProbe", "readinessProbe")):
            assert http_get(f"http://{cluster.host_of(node)}:{ports[probe['port']]}{probe['path']}")
    return weft, kubelets


def test_the_chart_installs_and_its_containers_measure_and_see_pods(cluster):
    install(cluster)
    weft, kubelets = run_to_a_measurement(cluster)
    assert weft("topology")["switches"][0]["nodes"] == ["n0", "n1"]
    kubelets[1].set_pod("trainer")
    wait_for("a busy node", lambda: [n["busy"] for n in weft("status")["nodes"]] == [False, True])

    def may(verb, subject):
        account = f"--as=system:serviceaccount:{NAMESPACE}:weft-controller"
        return cluster.tool("kubectl", "auth", "can-i", verb, subject, account).returncode == 0

    assert may("patch", "secret/weft-agent")
    assert not (may("patch", "secret/other") or may("list", "secrets") or may("get", "pods"))

    published = cluster.get("secret", "weft-agent")["data"]
    assert list(published) == ["agent.pem"]
    install(cluster, 'controller.config.interval="2h"')
    assert cluster.get("secret", "weft-agent")["data"] == published
    for kubelet in kubelets:
        kubelet.close()


def test_the_sites_own_credentials_need_no_access_to_the_api(cluster):
    cluster.start_controller()
    cluster.stop("controller")
    for secret, roles in {"head": ("controller", "operator"), "nodes": ("agent",)}.items():
        files = [f"--from-file={cluster.credentials(role)}" for role in roles]
        cluster.kubectl("create", "secret", "generic", secret, *files)
    install(cluster, 'credentials={"controllerSecret": "head", "agentSecret": "nodes"}')
    assert cluster.kubectl("get", "roles,serviceaccounts", "--output=name") == ""
    for kubelet in run_to_a_measurement(cluster)[1]:
        kubelet.close()


def define_standin_resource(cluster, kind):
    """In place of the Prometheus Operator's own definition: it takes any fields."""
    plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    cluster.kubectl("create", "--filename=-", input=json.dumps({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                 "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}]},
    }))
    cluster.kubectl("wait", "--for=condition=established", f"crd/{plural}.{group}")


def test_options_reach_the_objects_and_mistakes_are_refused(cluster):
    for setting, complaint in {
        'image.repository=""': "set image.repository",
        "agent.hostnetwork=true": "hostnetwork",
        'credentials.agentSecret="nodes"': "or neither",
        'agent.resources.limits={"nvidia.com/gpu": 1}': "would keep it from jobs",
    }.items():
        assert complaint in helm(cluster, setting).stderr

    for kind in "PodMonitor", "PrometheusRule":
        define_standin_resource(cluster, kind)
    install(
        cluster, "podMonitor.enabled=true", "prometheusRule.enabled=true",
        'agent.rdma={"resources": {"rdma/shared": 1}, "networks": ["ib0", "ib1"]}',
        'agent.resources.limits={"memory": "4Gi"}', "agent.hostNetwork=true",
        "dashboards.enabled=true",
    )
    agent = cluster.get("daemonset", "weft-agent")["spec"]["template"]
    limits = agent["spec"]["containers"][0]["resources"]["limits"]
    assert limits == {"rdma/shared": "1", "memory": "4Gi"}
    assert agent["metadata"]["annotations"]["k8s.v1.cni.cncf.io/networks"] == "ib0,ib1"
    selector = cluster.get("podmonitor", "weft")["spec"]["selector"]["matchLabels"]
    assert selector.items() <= agent["metadata"]["labels"].items()

    rules = [DEPLOY / "prometheus" / f"weft-{name}.yml" for name in ("rules", "alerts")]
    groups = [group for file in rules for group in yaml.safe_load(file.read_text())["groups"]]
    assert cluster.get("prometheusrule", "weft")["spec"]["groups"] == groups
    boards = {file.name: file.read_text() for file in DEPLOY.glob("grafana/dashboards/*.json")}
    shipped = cluster.get("configmap", "weft-dashboards")["data"]
    assert {name: text.strip() for name, text in shipped.items()} == {
        name: text.strip() for name, text in boards.items()
    }
