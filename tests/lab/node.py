"""A one-node Kubernetes cluster. It runs under confine-cluster, in the given folder, until its input ends."""

import json
import os
import pathlib
import shutil
import subprocess
import sys

from lab import network
from lab.engine import PACKAGES

PROGRAMS = PACKAGES / "kubernetes"
ADDRESS = "192.168.77.1"
DNS_ADDRESS = "10.96.0.10"
SERVICE_RANGE = "10.96.0.0/24"
PAUSE_IMAGE = "lab.test/pause:1"
CONTAINERD_SOCKET = "/run/containerd/containerd.sock"


def write(path, content):
    pathlib.Path(path).write_text(content if isinstance(content, str) else json.dumps(content))


def openssl(*arguments):
    subprocess.run(["openssl", *arguments], check=True, stderr=subprocess.DEVNULL)


def certify(name, subject, *extensions):
    signer = [] if name == "authority" else ["-CA", "authority.crt", "-CAkey", "authority.key"]
    openssl("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-subj", subject, *signer,
            "-keyout", f"{name}.key", "-out", f"{name}.crt",
            *(word for each in extensions for word in ("-addext", each)))


def make_credentials():
    leaf = "basicConstraints=CA:FALSE"
    certify("authority", "/CN=lab cluster", "keyUsage=keyCertSign")
    certify("server", "/CN=server", leaf, f"subjectAltName=IP:{ADDRESS},IP:10.96.0.1")
    certify("admin", "/O=system:masters/CN=admin", leaf)
    certify("kubelet", "/O=system:nodes/CN=system:node:node", leaf, f"subjectAltName=IP:{ADDRESS}")
    openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "accounts.key")
    for user in "admin", "kubelet":
        write(f"{user}.json", {
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
            "clusters": [{"name": "lab", "cluster": {"server": f"https://{ADDRESS}:6443",
                                                     "certificate-authority": "authority.crt"}}],
            "users": [{"name": user, "user": {"client-certificate": f"{user}.crt", "client-key": f"{user}.key"}}]})


def make_network():
    network.ip("link", "add", "node0", "type", "bridge")
    network.ip("address", "add", f"{ADDRESS}/32", "dev", "node0")
    network.ip("link", "set", "node0", "up")
    network.ip("route", "add", SERVICE_RANGE, "dev", "node0")
    write("/proc/sys/net/ipv4/ip_forward", "1")
    write("/proc/sys/net/bridge/bridge-nf-call-iptables", "1")
    shutil.copytree(PROGRAMS / "lib/cni", "cni-programs", symlinks=False)
    os.mkdir("cni-configuration")
    write("cni-configuration/10-lab.conflist", {"cniVersion": "1.0.0", "name": "lab", "plugins": [{
        "type": "bridge", "bridge": "cni0", "isDefaultGateway": True, "hairpinMode": True,
        "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.244.0.0/24"}], [{"subnet": "fd00:244::/64"}]]}}]})


def write_settings():
    here = os.getcwd()
    write("containerd.toml", f"""version = 3
        disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]
        plugins."io.containerd.cri.v1.images".pinned_images.sandbox = "{PAUSE_IMAGE}"
        [plugins."io.containerd.cri.v1.runtime"]
        restrict_oom_score_adj = true
        cni = {{bin_dirs = ["{here}/cni-programs"], conf_dir = "{here}/cni-configuration"}}""")
    write("kubelet-settings.json", {
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
        "authentication": {"x509": {"clientCAFile": f"{here}/authority.crt"}},
        "tlsCertFile": f"{here}/kubelet.crt", "tlsPrivateKeyFile": f"{here}/kubelet.key",
        "cgroupDriver": "cgroupfs", "failCgroupV1": False, "failSwapOn": False, "oomScoreAdj": 0,
        "clusterDNS": [DNS_ADDRESS], "clusterDomain": "cluster.local", "resolvConf": "",
        "volumePluginDir": "/var/lib/flex", "imageGCHighThresholdPercent": 100, "syncFrequency": "3s",
        "evictionHard": {"memory.available": "100Mi"}})
    write("Corefile", f"cluster.local {{\nbind {ADDRESS}\nkubernetes {{\nkubeconfig admin.json lab\n}}\n}}\n"
                      f". {{\nbind {ADDRESS}\nforward . {network.DNS_ADDRESS} {{\nmax_fails 0\n}}\n}}\n")


def start(*command):
    with open(f"{command[0]}.log", "w") as log:
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def start_control_plane():
    start("etcd", "--data-dir=/var/lib/etcd", "--listen-client-urls=http://127.0.0.1:2379",
          "--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380")
    start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", f"--advertise-address={ADDRESS}",
          f"--service-cluster-ip-range={SERVICE_RANGE}", "--tls-cert-file=server.crt",
          "--tls-private-key-file=server.key",
          "--client-ca-file=authority.crt", "--kubelet-client-certificate=admin.crt", "--kubelet-client-key=admin.key",
          "--kubelet-preferred-address-types=InternalIP", "--authorization-mode=Node,RBAC", "--allow-privileged",
          "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
          "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key")
    subprocess.run("until kubectl --kubeconfig admin.json get --raw /readyz; do sleep 0.3; done", shell=True,
                   capture_output=True, timeout=600)
    for name, *flags in (["kube-scheduler"], ["kube-controller-manager", "--root-ca-file=authority.crt",
                                              "--service-account-private-key-file=accounts.key",
                                              "--flex-volume-plugin-dir=/var/lib/flex"]):
        start(name, "--kubeconfig=admin.json", "--leader-elect=false", "--secure-port=0", *flags)


def main():
    os.chdir(sys.argv[1])
    os.environ.update(HOME=os.getcwd(), PATH=f"{PROGRAMS}/bin:{PACKAGES}/engine-new/usr/bin:{os.environ['PATH']}")
    make_credentials()
    make_network()
    write_settings()
    start("containerd", "--config=containerd.toml")
    start_control_plane()
    for image in pathlib.Path("images").iterdir():
        subprocess.run(["ctr", "--namespace=k8s.io", "images", "import", "--local", image], check=True,
                       stdout=subprocess.DEVNULL)
    start("kubelet", "--config=kubelet-settings.json", "--kubeconfig=kubelet.json", f"--node-ip={ADDRESS}")
    # Without the last three it would change the whole machine's connection tracking.
    start("kube-proxy", "--kubeconfig=admin.json", "--cluster-cidr=10.244.0.0/24", "--oom-score-adj=0",
          "--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
    start("coredns", "-conf", "Corefile")
    print("started", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
