"""A real API server, and a stand-in for the kubelets that starts the containers of its objects."""

import base64
import json
import re
import subprocess
from pathlib import Path

from support import BUILD, ROOT
from weftlab.cluster import Lab, wait_for

TOOLS = ROOT / "build-tools" / "kubernetes" / "bin"
NAMESPACE = "watch"
API_PORT = "6443"


class KubernetesCluster(Lab):
    def start_api_server(self):
        folder = self.directory
        self.start("etcd", [TOOLS / "etcd", f"--data-dir={folder}/etcd", "--unsafe-no-fsync"])
        key = folder / "accounts.key"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True)
        (folder / "tokens.csv").write_text("test-token,admin,1,system:masters\n")
        self.start("apiserver", [
            TOOLS / "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
            f"--cert-dir={folder}", "--bind-address=127.0.0.1", f"--secure-port={API_PORT}",
            f"--advertise-address={self.host}", "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24", "--authorization-mode=RBAC",
            f"--token-auth-file={folder}/tokens.csv", "--service-account-issuer=lab",
            f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
        ])
        server = {"server": f"https://127.0.0.1:{API_PORT}",
                  "certificate-authority": "apiserver.crt"}
        context = {"cluster": "lab", "user": "admin", "namespace": NAMESPACE}
        (folder / "kubeconfig").write_text(json.dumps({
            "clusters": [{"name": "lab", "cluster": server}], "current-context": "lab",
            "users": [{"name": "admin", "user": {"token": "test-token"}}],
            "contexts": [{"name": "lab", "context": context}],
        }))
        wait_for("the API server", lambda: self.tool("kubectl", "get", "--raw=/readyz").stdout, 120)
        self.kubectl("create", "namespace", NAMESPACE)

    def tool(self, name, *arguments, **keywords):
        environment = {"KUBECONFIG": self.directory / "kubeconfig", "HOME": self.directory}
        return subprocess.run(
            [TOOLS / name, *arguments], env=environment, capture_output=True, text=True, **keywords
        )

    def kubectl(self, *arguments, **keywords):
        result = self.tool("kubectl", *arguments, **keywords)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def get(self, kind, name):
        return json.loads(self.kubectl("get", kind, name, "--output=json"))

    def pod_spec(self, kind, name):
        return self.get(kind, name)["spec"]["template"]["spec"]

    def _files_of(self, volume, pod):
        if "configMap" in volume:
            return self.get("configmap", volume["configMap"]["name"])["data"]
        if "secret" in volume:
            name = volume["secret"]["secretName"]
            data = wait_for(f"the Secret {name}", lambda: self.get("secret", name).get("data"))
            return {key: base64.b64decode(value).decode() for key, value in data.items()}
        if "projected" in volume:
            return {"token": self.kubectl("create", "token", pod["serviceAccountName"]),
                    "ca.crt": (self.directory / "apiserver.crt").read_text(),
                    "namespace": NAMESPACE}
        return {}

    def host_path(self, node, path):
        return self.directory / "hosts" / node / Path(path).relative_to("/")

    def _mounts(self, pod, container, node):
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in container["volumeMounts"]:
            volume = volumes.get(mount["name"], {})  # or else it is a claim
            path = volume["hostPath"]["path"] if "hostPath" in volume else f"/{mount['name']}"
            source = self.host_path(node, path)
            source.mkdir(parents=True, exist_ok=True)
            source.chmod(0o755 if "hostPath" in volume else 0o777)
            for name, text in self._files_of(volume, pod).items():
                (source / name).write_text(text)
            bind = "--ro-bind" if mount.get("readOnly") else "--bind"
            yield from (bind, source, mount["mountPath"])

    def container_command(self, pod, container, node, command=None):
        """It has the spec's command, variables, mounts, user and capabilities, and no others."""
        variables = {"PATH": "/opt/weft/bin:/usr/bin", "KUBERNETES_SERVICE_HOST": "127.0.0.1",
                     "KUBERNETES_SERVICE_PORT": API_PORT}
        variables |= {entry["name"]: entry.get("value", node) for entry in container["env"]}
        command = command or container["command"] + container["args"]
        command = [re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], arg) for arg in command]
        services = json.loads(self.kubectl("get", "services", "--output=json"))["items"]
        hosts = self.directory / "hosts.txt"
        hosts.write_text("127.0.0.1 localhost\n" + "".join(
            f"{self.host} {service['metadata']['name']}.{NAMESPACE}.svc\n" for service in services))
        image = ["--dir", "/etc/weft", "--dir", "/opt", "--dir", "/var/lib", "--dev", "/dev",
                 "--bind", "/proc", "/proc", "--ro-bind", BUILD, "/opt/weft",
                 "--ro-bind", hosts, "/etc/hosts"]
        for path in "usr bin lib lib64 sys etc/alternatives etc/openmpi etc/passwd".split():
            image += ["--ro-bind-try", f"/{path}", f"/{path}"]
        user = pod["securityContext"]["runAsUser"]
        added = container["securityContext"]["capabilities"].get("add", [])
        confine = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups",
                   "--no-new-privs", "--inh-caps=-all",
                   "--bounding-set=" + ",+".join(["-all", *added]).lower()]
        return [
            *(self.fabric.inside(node) if node in self.fabric.names else []),
            "bwrap", *image, *self._mounts(pod, container, node), "--remount-ro", "/", *confine,
            "env", "-i", *(f"{name}={value}" for name, value in variables.items()), *command,
        ]

    def start_pod(self, pod, node):
        for container in pod["containers"]:
            command = self.container_command(pod, container, node)
            self.start(f"{node}-{container['name']}", command)
