"""A real Kubernetes cluster inside the lab, with Postern's images and chart."""

import hashlib
import io
import json
import os
import pathlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time

from lab import node
from lab.engine import BUSYBOX, files_of, python_files

ROOT = pathlib.Path(__file__).resolve().parents[2]
TOOLS_IMAGE = "lab.test/tools:1"
IS_INSTALLED = (node.PROGRAMS / "bin/kubelet").exists()


def patiently(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the cluster did not get there in time"
        time.sleep(0.3)
    return result


def add_bytes(archive, name, data):
    entry = tarfile.TarInfo(name)
    entry.size = len(data)
    archive.addfile(entry, io.BytesIO(data))


def write_image(path, name, command, files=()):
    """BusyBox and these files, as `docker save` would write them."""
    with tarfile.open(fileobj=(layer := io.BytesIO()), mode="w", dereference=True) as archive:
        archive.add(BUSYBOX, "bin/busybox")
        for applet in set(subprocess.check_output([BUSYBOX, "--list"], text=True).split()) - {"busybox"}:
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(link)
        archive.add("/tmp", recursive=False)
        for file in filter(os.path.isfile, files):
            archive.add(file)
    settings = {"architecture": "amd64", "os": "linux", "config": {"Cmd": command, "Env": ["PATH=/usr/bin:/bin"]},
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]}}
    with tarfile.open(path, "w") as archive:
        add_bytes(archive, "layer.tar", layer.getvalue())
        add_bytes(archive, "settings.json", json.dumps(settings).encode())
        add_bytes(archive, "manifest.json",
                  json.dumps([{"Config": "settings.json", "RepoTags": [name], "Layers": ["layer.tar"]}]).encode())


def pod(name, command=("sleep", "9999"), annotations=None, spec=None, **container):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "annotations": annotations or {}},
            "spec": {"terminationGracePeriodSeconds": 1, **(spec or {}),
                     "containers": [{"name": "main", "image": TOOLS_IMAGE, "command": list(command), **container}]}}


class Namespace:
    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name

    def kubectl(self, *arguments, **options):
        return self.cluster.run("kubectl", "--namespace", self.name, *arguments, **options)

    def apply(self, *objects, **options):
        return self.kubectl("apply", "-f", "-", input="\n".join(map(json.dumps, objects)), **options)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-o", "json").stdout)

    def set_policy(self, text, name="postern-policy"):
        self.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name},
                    "data": {"postern.yaml": text if isinstance(text, str) else json.dumps({"network": text})}})

    def wait(self, name, condition="Ready"):
        if self.kubectl("wait", name, f"--for=condition={condition}", "--timeout=180s", status=None).returncode:
            raise AssertionError(self.kubectl("describe", name).stdout)

    def start(self, manifest):
        self.apply(manifest)
        self.wait(f"pod/{manifest['metadata']['name']}")
        return self.get("pod", manifest["metadata"]["name"])

    def inside(self, name, script, **options):
        return self.kubectl("exec", "-i", name, "-c", "main", "--", "sh", "-c", script, **options).stdout

    def sidecar_log(self, name):
        return self.kubectl("logs", name, "-c", "postern").stdout


class Cluster:
    def __init__(self, programs):
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="cluster-", dir="/tmp"))
        self.environment = {"HOME": str(self.folder), "KUBECONFIG": f"{self.folder}/admin.json",
                            "PATH": f"{programs}:{node.PROGRAMS}/bin:{os.environ['PATH']}"}
        (images := self.folder / "images").mkdir()
        write_image(images / "pause.tar", node.PAUSE_IMAGE, ["sleep", "999999"])
        write_image(images / "tools.tar", TOOLS_IMAGE, ["sh"], {*python_files(), *files_of(shutil.which("curl"))})
        self.run("postern", "image", "--archive", images / "sidecar.tar")
        self.run("postern", "image", "--gateway", "--archive", images / "gateway.tar")
        self.process = subprocess.Popen([ROOT / "tests/lab/confine-cluster", sys.executable, node.__file__,
                                         self.folder],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        env={**os.environ, "PYTHONSAFEPATH": "1"})
        assert self.process.stdout.readline() == b"started\n"
        self.system = Namespace(self, "postern")
        self.add_dns_service()
        patiently(lambda: self.run("kubectl", "wait", "node/node", "--for=condition=Ready",
                                   status=None).returncode == 0)

    def add_dns_service(self):
        ports = [{"name": protocol.lower(), "port": 53, "protocol": protocol} for protocol in ("UDP", "TCP")]
        Namespace(self, "kube-system").apply(
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "dns"},
             "spec": {"clusterIP": node.DNS_ADDRESS, "ports": ports}},
            {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4", "ports": ports,
             "metadata": {"name": "dns", "labels": {"kubernetes.io/service-name": "dns"}},
             "endpoints": [{"addresses": [node.ADDRESS]}]})

    def run(self, *command, status=0, input=""):
        result = subprocess.run(command, env=self.environment, input=input, capture_output=True, text=True, timeout=400)
        assert status in (None, result.returncode), (command, result.stdout, result.stderr)
        return result

    def install(self, **values):
        self.run("helm", "upgrade", "--install", "postern", ROOT / "kubernetes/chart", "--namespace=postern",
                 "--create-namespace", "--wait", "--values=-", input=json.dumps(values))
        for workload in self.system.kubectl("get", "deployments,daemonsets", "-o", "name").stdout.split():
            self.system.kubectl("rollout", "status", workload, "--timeout=300s")
        patiently(lambda: not any("deletionTimestamp" in each["metadata"] for each in self.system.get("pods")["items"]))

    def namespace(self, name, injects=True, **labels):
        labels = {**({"postern.org/inject": "enabled"} if injects else {}), **labels}
        namespace = Namespace(self, name)
        namespace.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        patiently(lambda: namespace.kubectl("get", "serviceaccount/default", status=None).returncode == 0)
        return namespace

    def gateway(self, *arguments):
        """Runs `postern` as the gateway's operator."""
        return self.system.kubectl("exec", "deploy/postern-gateway", "--", "/postern", *arguments).stdout

    def processes(self, *command):
        """The ids of the node's processes with this command line, as this machine numbers them."""
        cgroup, found = f"cluster-{self.process.pid}", []
        for folder in pathlib.Path("/proc").glob("[0-9]*"):
            try:
                if ((folder / "cmdline").read_text().split("\0")[:-1] == list(command) and
                        cgroup in (folder / "cgroup").read_text()):
                    found.append(int(folder.name))
            except (OSError, UnicodeError):
                continue
        return found

    def close(self):
        self.process.stdin.close()
        self.process.wait(120)
        shutil.rmtree(self.folder)
