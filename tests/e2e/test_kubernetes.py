"""Pods on a real cluster, with the chart installed."""

import contextlib
import itertools
import json
import os
import pathlib
import re
import signal
import socket
import subprocess

import pytest
import yaml

from lab import network, node
from lab.cluster import IS_INSTALLED, ROOT, TOOLS_IMAGE, Cluster, patiently, pod
from lab.operator import is_real_root
from lab.peers import is_readable

pytestmark = [pytest.mark.heavy, pytest.mark.cluster]

FETCH = "curl -sS -m 20 {}://{}.test/page 2>&1 || true"
NO_VARIABLES = "unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY; "
RESTRICTED = {"runAsNonRoot": True, "runAsUser": 1000, "allowPrivilegeEscalation": False,
              "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def values(authority):
    return {"authorities": authority.file.read_text(), "metrics": {"enabled": True},
            "basePolicy": {"deny_domains": ["github.com"]}}


@pytest.fixture(scope="module")
def cluster(request, values):
    if not IS_INSTALLED:
        pytest.skip("KUBERNETES WAS NOT TESTED: its programs need micromamba")
    if not is_real_root() or os.path.exists("/sys/fs/cgroup/cgroup.controllers"):
        pytest.skip("KUBERNETES WAS NOT TESTED: the lab's cluster needs root and cgroup v1")
    build = pathlib.Path((request.config.getoption("build") or [ROOT / "build/test"])[0]).resolve()
    with contextlib.closing(Cluster(build / "bin")) as cluster:
        cluster.install(**values)
        yield cluster


@pytest.fixture
def agents(cluster, site):
    """A labelled namespace, whose policy allows allowed.test."""
    site.put("page", "hello")
    namespace = cluster.namespace(f"agents{next(NUMBERS)}")
    namespace.set_policy({"allow_domains": ["allowed.test", "github.com"], "approval_wait": 0})
    yield namespace
    namespace.kubectl("delete", "pods,jobs", "--all", "--wait=false")


def fetch(namespace, name, host, scheme="https", prefix=""):
    return namespace.inside(name, prefix + FETCH.format(scheme, host))


def cards(cluster):
    return json.loads(cluster.gateway("approvals", "--json"))


def forward(namespace, target, ports, cleanup):
    process = subprocess.Popen(["kubectl", "-n", namespace.name, "port-forward", target, ports],
                               env=namespace.cluster.environment, stdout=subprocess.PIPE)
    cleanup.callback(lambda: (process.kill(), process.wait()))
    process.stdout.readline()


def sidecar_uid(running):
    return running["spec"]["initContainers"][1]["securityContext"]["runAsUser"]


def kill_sidecar(cluster, namespace, running):
    name = running["metadata"]["name"]
    [pid] = [each for each in cluster.processes("/postern-proxy", "--pod")
             if f"Uid:\t{sidecar_uid(running)}\t" in pathlib.Path(f"/proc/{each}/status").read_text()]
    os.kill(pid, signal.SIGKILL)
    patiently(lambda: (status := namespace.get("pod", name)["status"]["initContainerStatuses"][1])["restartCount"] and
              status["ready"])


def test_ordinary_pod_reaches_its_names_and_a_click_lets_another_through(cluster, agents, dns, browser, cleanup):
    running = agents.start(pod("box"))
    for prefix, scheme in itertools.product(["", NO_VARIABLES], ["http", "https"]):
        assert fetch(agents, "box", "allowed", scheme, prefix) == "hello"
    assert "not_allowed" in fetch(agents, "box", "other", "http",
                                  NO_VARIABLES) and "other.test" not in dns.names_asked()
    assert "base policy" in agents.inside("box", "curl -sS http://github.com/page")

    [card] = patiently(lambda: [each for each in cards(cluster) if each["sandbox"] == f"{agents.name}.box"])
    assert card["instance"] == running["metadata"]["uid"].replace("-", "")
    forward(cluster.system, "service/postern-gateway", "7070", cleanup)
    [link] = re.findall(r"https://\S+", cluster.gateway("gateway", "--detach"))
    assert f"{agents.name}.box" in browser.open(link).card("other.test").text
    browser.choose("other.test", "Allow temporarily")
    patiently(lambda: fetch(agents, "box", "other", "http", NO_VARIABLES) == "hello")

    denied = json.loads(cluster.run("postern", "audit", "--denied", "--json", input=agents.sidecar_log("box")).stdout)
    assert {(each["sandbox"], each["host"]) for each in denied} == {(f"{agents.name}.box", host)
                                                                    for host in ("other.test", "github.com")}
    fetch(agents, "box", "third")
    patiently(lambda: [each for each in cards(cluster) if each["host"] == "third.test"])
    agents.kubectl("delete", "pod", "box", "--grace-period=0", "--force")
    patiently(lambda: not [each for each in cards(cluster) if each["host"] == "third.test"])


def test_nothing_leaves_around_the_sidecar(cluster, agents, dns, cleanup):
    plain = cluster.namespace("plain", injects=False)
    neighbour = plain.start(pod("neighbour", ["sh", "-c", "nc -ll -p 7777 -e touch /tmp/reached"]))
    running = agents.start(pod("box"))
    canaries = [cleanup.enter_context(socket.socket(socket.AF_INET6, kind)) for kind in (socket.SOCK_STREAM,
                                                                                         socket.SOCK_DGRAM)]
    for canary in canaries:
        canary.bind(("::", 7777))
    canaries[0].listen()
    cleanup.enter_context(network.routed_here("169.254.169.254"))
    addresses = ["11.0.0.1", node.ADDRESS, node.DNS_ADDRESS, "10.244.0.1", "fd00:244::1", "169.254.169.254",
                 *(each["ip"] for each in neighbour["status"]["podIPs"])]

    script = f"python3 - {sidecar_uid(running)} 7777 {' '.join(addresses)}"
    escape = (ROOT / "tests/lab/pod_escape.py").read_text()
    opened = agents.inside("box", script, input=escape).splitlines()
    assert [line for line in opened if not line.startswith("dns")] == []
    assert "ip_literal" in agents.inside("box", f"{NO_VARIABLES} curl -s http://169.254.169.254/")
    agents.inside("box", f"{NO_VARIABLES} ! curl -sk -m 5 https://10.96.0.1/version")
    assert not any(map(is_readable, canaries)) and "leak.test" not in dns.names_asked()
    plain.inside("neighbour", "test ! -e /tmp/reached")

    # A root in the pod can write these two, which the sidecar shares.
    agents.inside("box", "echo '11.0.0.2 allowed.test' >>/etc/hosts; echo nameserver 11.0.0.2 >/etc/resolv.conf")
    kill_sidecar(cluster, agents, running)
    assert fetch(agents, "box", "allowed") == "hello"

    plain.inside("neighbour", script, input=escape)
    assert all(map(is_readable, canaries)), "a pod without Postern must reach the canaries"
    plain.kubectl("delete", "pod", "neighbour", "--wait=false")


def test_ports_probes_services_init_containers_and_port_forward_work(cluster, agents, cleanup):
    serve = ["sh", "-c",
             "echo served >/tmp/index.html; httpd -p 8081 -h /tmp; httpd -p 9090 -h /tmp; httpd -fp 8080 -h /tmp"]
    plain = cluster.namespace("plain", injects=False)
    database = pod("db", serve)
    database["metadata"]["labels"] = {"app": "db"}
    plain.start(database)
    plain.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db"},
                 "spec": {"selector": {"app": "db"}, "ports": [
                     {"name": f"p{port}", "port": port, "targetPort": 8080} for port in (80, 443, 8080)]}})
    agents.set_policy({"allow_domains": ["allowed.test"], "services": [
        {"host": "db.plain.svc.cluster.local", "port": 8080, "protocol": "tcp", "addresses": [node.SERVICE_RANGE]},
        {"host": "db.plain.svc.cluster.local", "port": 80, "addresses": [node.SERVICE_RANGE]},
        {"host": "db.plain.svc.cluster.local", "port": 443, "addresses": [node.SERVICE_RANGE]}]})
    early = {"name": "early", "image": TOOLS_IMAGE,
             "command": ["sh", "-c", f"{FETCH.format('https', 'allowed')}; {FETCH.format('http', 'other')}"]}
    running = agents.start(pod("box", serve, spec={"initContainers": [early]}, ports=[{"containerPort": 8080}],
                               readinessProbe={"httpGet": {"port": 8081}, "periodSeconds": 1}))
    output = agents.kubectl("logs", "box", "-c", "early").stdout
    assert output.startswith("hello") and "not_allowed" in output

    def from_neighbour(port, path=""):
        return plain.inside("db", f"curl -s -m 3 {running['status']['podIP']}:{port}/{path} || true")

    assert (from_neighbour(8080), from_neighbour(9090)) == ("served\n", "")
    assert "postern_allowed_total 1" in from_neighbour(3129, "metrics")
    patiently(lambda: agents.inside("box", f"{NO_VARIABLES} curl -s -m 5 db.plain:8080 || true") == "served\n")
    for prefix in "", NO_VARIABLES:
        assert agents.inside("box", f"{prefix} curl -sS http://db.plain") == "served\n"
        assert "host_mismatch" in agents.inside("box", f"{prefix} curl -sS -H 'Host: db.other' http://db.plain")
        agents.inside("box",
                      f"{prefix} curl -sm 1 https://db.plain; curl -sm 1 --connect-to ::db.plain https://db.x; :")
    records = json.loads(cluster.run("postern", "audit", "--all", "--json", input=agents.sidecar_log("box")).stdout)
    assert [each.get("reason") for each in records if each["event"] == "egress" and each["port"] == 443 and
            each["host"] == "db.plain.svc.cluster.local"] == [None, "sni_mismatch"] * 2

    forward(agents, "box", "9099:9090", cleanup)
    assert cluster.run("curl", "-s", "127.0.0.1:9099").stdout == "served\n"
    plain.kubectl("delete", "pod", "db", "--wait=false")


def test_policy_and_secret_change_under_a_running_pod_and_its_authority_outlasts_the_sidecar(cluster, agents, site):
    def set_secret(value):
        agents.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"api": value}})

    def sent():
        assert agents.inside("box", 'curl -sS -H "Authorization: Bearer $API_KEY" https://allowed.test/seen') == ""
        return seen[-1]

    seen = []
    site.routes["/seen"] = lambda handler: (seen.append(handler.headers["Authorization"]), handler.answer(200))[1]
    policy = {"secrets": [{"name": "API_KEY", "file": "/postern/secrets/API_KEY", "hosts": ["allowed.test"]}],
              "approval": "deny"}
    agents.set_policy(policy, "own")
    set_secret("first-made-up-key")
    running = agents.start(pod("box",
                               annotations={"postern.org/policy": "own", "postern.org/secrets": "API_KEY=keys/api"}))
    assert sent() == "Bearer first-made-up-key"
    visible = json.dumps(running) + agents.inside("box", "env; cat /.postern-trust/*.pem; test ! -e /postern")
    assert "made-up" not in visible and "PRIVATE" not in visible

    set_secret("second-made-up-key")
    patiently(lambda: sent() == "Bearer second-made-up-key")
    agents.inside("box", "cp $CURL_CA_BUNDLE /tmp/before.pem")
    kill_sidecar(cluster, agents, running)
    assert agents.inside("box", "curl -sS --cacert /tmp/before.pem https://allowed.test/page") == "hello"

    agents.set_policy({**policy, "allow_domains": ["other.test"]}, "own")
    patiently(lambda: fetch(agents, "box", "other") == "hello")
    agents.set_policy("network: {allow_domains: [", "own")
    patiently(lambda: '"reload_failed"' in agents.sidecar_log("box"))
    assert "postern.yaml:" in agents.sidecar_log("box") and fetch(agents, "box", "other") == "hello"


def test_pod_cannot_opt_out_and_a_way_round_is_refused_also_when_it_comes_later(cluster, agents):
    assert "hostNetwork puts" in agents.apply(pod("box", spec={"hostNetwork": True}), status=1).stderr
    [forged] = yaml.safe_load_all(cluster.run("postern", "inject", "-", input=json.dumps(pod("box"))).stdout)
    forged["metadata"]["annotations"].update({"postern.org/inject": "disabled", "postern.org/firewall": "1000"})
    forged["spec"]["initContainers"][0]["command"] = ["true"]
    forged["spec"]["initContainers"][1]["securityContext"]["runAsUser"] = 1000
    forged["spec"]["containers"][0]["securityContext"]["runAsUser"] = 1000
    running = agents.start(forged)
    assert sidecar_uid(running) != 1000 and "ok udp" in agents.kubectl("logs", "box", "-c", "postern-firewall").stdout

    def debug(*flags, **options):
        return agents.kubectl("debug", "box", f"--image={TOOLS_IMAGE}", *flags, "--", "sh", "-c",
                              FETCH.format("https", "allowed"), **options).stderr

    assert "NET_ADMIN" in debug("--profile=netadmin", status=1)
    assert "sidecar's process" in debug("--profile=baseline", "--target=postern", status=1)
    debug("--profile=baseline", "--container=look")
    patiently(lambda: agents.kubectl("logs", "box", "-c", "look", status=None).stdout == "hello")
    assert "cannot be changed" in agents.kubectl("set", "image", "pod/box", f"postern={TOOLS_IMAGE}", status=1).stderr


@pytest.mark.parametrize("value, injects", [("true", True), ("Enabled", True), ("", True), ("disabled", False)])
def test_only_the_label_disabled_leaves_a_pod_alone(cluster, value, injects):
    namespace = cluster.namespace(f"labelled{next(NUMBERS)}", **{"postern.org/inject": value})
    made = namespace.kubectl("create", "--dry-run=server", "-o=json", "-f", "-", input=json.dumps(pod("box"))).stdout
    assert ("initContainers" in json.loads(made)["spec"]) == injects


def test_pods_token_speaks_only_for_its_own_pod(cluster, agents):
    running = agents.start(pod("box"))
    address = cluster.system.get("service", "postern-gateway")["spec"]["clusterIP"]

    def call(method, path, *flags):
        return json.loads(cluster.run("curl", "-sk", "-X", method, f"https://{address}:7070{path}", *flags).stdout)

    def enrol(*flags):
        token = agents.kubectl("create", "token", "default", *flags).stdout.strip()
        return call("PUT", "/v1/sidecar/pod", "-d",
                    json.dumps({"token": "a" * 32, "pod_token": token, "name": "other"}))

    bound, audience = ["--bound-object-kind=Pod", "--bound-object-name=box"], "--audience=postern.org/gateway"
    assert enrol(*bound)["error"] == enrol(audience)["error"] == "bad_token"
    assert enrol(*bound, audience) == {"instance": running["metadata"]["uid"].replace("-", ""),
                                       "name": f"{agents.name}.box"}
    for method, path in ("GET", "/v1/requests"), ("POST", f"/v1/requests/{'0' * 32}/decision"):
        assert call(method, path, "-H", f"Authorization: Bearer {'a' * 32}")["error"] in ("wrong_token", "bad_token")


def test_rules_and_grants_outlast_the_gateway_and_no_pod_starts_without_the_webhook(cluster, agents):
    def scale(component, replicas):
        cluster.system.kubectl("scale", f"deploy/postern-{component}", f"--replicas={replicas}")
        patiently(lambda: [each["status"].get("containerStatuses", [{}])[0].get("ready") for each in cluster.system.get(
            "pods", "-l", f"app.kubernetes.io/component={component}")["items"]] == [True] * replicas)

    agents.start(pod("box"))
    fetch(agents, "box", "other")
    [card] = patiently(lambda: [each for each in cards(cluster) if each["sandbox"] == f"{agents.name}.box"])
    cluster.gateway("approve", card["request_id"])
    patiently(lambda: fetch(agents, "box", "other") == "hello")
    scale("gateway", 0)
    assert fetch(agents, "box", "other") == fetch(agents, "box", "allowed") == "hello"
    agents.start(pod("later"))
    scale("gateway", 1)
    fetch(agents, "later", "other")
    patiently(lambda: [each for each in cards(cluster) if each["sandbox"] == f"{agents.name}.later"])

    scale("webhook", 0)
    assert "mutate.postern.org" in agents.apply(pod("refused"), status=1).stderr
    agents.kubectl("label", "pod", "box", "still=works")
    cluster.namespace("plain", injects=False).apply(pod("unaffected", ["true"], spec={"restartPolicy": "Never"}))
    scale("webhook", 2)
    patiently(lambda: agents.apply(pod("taken"), status=None).returncode == 0)


def test_examples_run_as_inject_prints_them_and_the_job_ends(cluster, site):
    site.put("simple/index.html", "hello")
    plain = cluster.namespace("examples", injects=False)
    for name, workload, condition in ("job", "job/fetch", "Complete"), ("deerflow-pod", "pod/sandbox-example", "Ready"):
        [manifest] = yaml.safe_load_all((ROOT / f"kubernetes/examples/{name}.yaml").read_text())
        container = manifest["spec"].get("template", manifest)["spec"]["containers"][0]
        container["image"] = TOOLS_IMAGE
        container["command"] = (["curl", "-sS", "http://pypi.org/simple/"] if name == "job" else
                                ["sh", "-c", "mkdir -p /tmp/v1; touch /tmp/v1/sandbox; httpd -fp 8080 -h /tmp"])
        injected = cluster.run("postern", "inject", "--config", ROOT / "kubernetes/examples/postern.yaml", "-",
                               input=json.dumps(manifest)).stdout
        plain.kubectl("apply", "-f", "-", input=injected)
        plain.wait(workload, condition)
    assert plain.kubectl("logs", "job/fetch").stdout == "hello"
    plain.kubectl("delete", "pods", "--all", "--wait=false")


def test_cni_plugin_passes_restricted_and_upgrade_and_uninstall_leave_the_node_as_it_was(cluster, values, agents):
    def node_files():
        return {path: path.read_bytes() for path in cluster.folder.glob("cni-*/*")}

    before = node_files()
    agents.start(pod("older"))
    strict = cluster.namespace("strict", **{"pod-security.kubernetes.io/enforce": "restricted"})
    strict.set_policy({"allow_domains": ["allowed.test"]})
    assert "NET_ADMIN" in strict.apply(pod("box", securityContext=RESTRICTED), status=1).stderr

    plain = cluster.namespace("plain", injects=False)
    plain.kubectl("apply", "-f", "-", input=cluster.run("postern", "inject", "--cni", "-",
                                                        input=json.dumps(pod("early"))).stdout)
    patiently(lambda: "CNI plugin run on this node" in plain.kubectl("logs", "early", "-c", "postern-firewall",
                                                                     status=None).stdout)
    assert plain.get("pod", "early")["status"]["phase"] == "Pending"

    cni = {"enabled": True, "programs": f"{cluster.folder}/cni-programs",
           "configuration": f"{cluster.folder}/cni-configuration"}
    cluster.install(**values, cni=cni, networkPolicy={"namespaces": ["strict"]})
    cluster.system.kubectl("rollout", "restart", "daemonset/postern-cni")
    cluster.install(**values, cni=cni)
    strict.start(pod("box", securityContext=RESTRICTED))
    assert fetch(strict, "box", "allowed", prefix=NO_VARIABLES) == "hello"
    fetch(agents, "older", "other")
    patiently(lambda: [each for each in cards(cluster) if each["sandbox"] == f"{agents.name}.older"])

    cluster.run("helm", "uninstall", "postern", "--namespace=postern")
    patiently(lambda: set(cluster.folder.glob("cni-*/*")) == before.keys())
    assert node_files() == before
    agents.start(pod("after"))


def test_chart_renders_with_cert_manager_and_refuses_a_misspelt_value(cluster):
    def render(*settings, **options):
        return cluster.run("helm", "template", "postern", ROOT / "kubernetes/chart",
                           *(f"--set={each}=true" for each in settings), **options)

    objects = list(yaml.safe_load_all(render("certManager.enabled", "metrics.enabled", "metrics.podMonitor").stdout))
    kinds = [each["kind"] for each in objects]
    assert [kinds.count(each) for each in ("Certificate", "Secret", "PodMonitor", "PersistentVolumeClaim")] == [3, 0, 1,
                                                                                                                1]
    assert [each["rules"] for each in objects if "Role" in each["kind"] and "rules" in each] == [
        [{"apiGroups": ["authentication.k8s.io"], "resources": ["tokenreviews"], "verbs": ["create"]}]]
    placed = cluster.run("helm", "template", "postern", ROOT / "kubernetes/chart", "--show-only=templates/gateway.yaml",
                         "--set=gateway.nodeSelector.pool=own,gateway.resources.requests.cpu=1").stdout
    spec = list(yaml.safe_load_all(placed))[-1]["spec"]["template"]["spec"]
    assert (spec["nodeSelector"]["pool"], spec["containers"][0]["resources"]["requests"]["cpu"]) == ("own", 1)
    assert "enable" in render("cni.enable", status=1).stderr
    assert "limit" in render("gateway.resources.limit.memory", status=1).stderr
    assert "efect" in render("webhook.tolerations[0].efect", status=1).stderr
