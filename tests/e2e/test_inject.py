"""`postern inject`, and the pod's firewall and its proof. Neither needs a cluster."""

import http.client
import json
import re
import signal
import ssl
import subprocess

import pytest
import yaml

from lab import network
from lab.cluster import pod
from lab.operator import is_real_root

TEMPLATE = {"spec": {"initContainers": [{"name": "first", "image": "i"}],
                     "containers": [{"name": "main", "image": "i"}]}}
WORKLOADS = [
    {"kind": "Pod", "metadata": {"name": "a", "namespace": "own"}, **TEMPLATE},
    {"kind": "Deployment", "metadata": {"name": "a"}, "spec": {"template": TEMPLATE}},
    {"kind": "CronJob", "metadata": {"generateName": "a-"}, "spec": {"jobTemplate": {"spec": {"template": TEMPLATE}}}},
    {"kind": "Sandbox", "metadata": {"name": "a"}, "spec": {"podTemplate": TEMPLATE}},
    {"kind": "List", "items": [{"kind": "Job", "metadata": {"name": "a"}, "spec": {"template": TEMPLATE}}]},
]


@pytest.fixture
def inject(operator):
    return lambda text, *flags, **options: operator(
        "inject", *flags, "-", input=text if isinstance(text, str) else json.dumps(text), **options)


def test_each_kind_of_workload_is_injected_once_and_gets_its_policy(operator, inject):
    policy = operator.write("postern.yaml", "# $(kept)\nnetwork: {allow_domains: [pypi.org], proxy_image: 'own:1'}\n")
    once = inject(yaml.safe_dump_all(WORKLOADS), "--config", policy).stdout
    assert inject(once, "--config", policy).stdout == inject(once, "--proxy-image", "own:1").stdout == once
    names = ["postern-firewall", "postern", "first"]
    assert re.findall(rf"name: ({'|'.join(names)})\n", once) == names * 5
    documents = list(yaml.safe_load_all(once))
    assert [each["kind"] for each in documents[:-1:2]] == ["ConfigMap"] * 4
    assert documents[0]["data"] == {"postern.yaml": policy.read_text()}
    assert documents[0]["metadata"] == {"name": documents[1]["metadata"]["annotations"]["postern.org/policy"],
                                        "namespace": "own"}
    assert len(set(re.findall(r"runAsUser: (\d{10})", once))) == 5


def test_output_is_the_same_each_time_only_if_no_image_chooses_its_user(inject):
    manifest = pod("a", securityContext={"runAsUser": 1000})
    first = inject(manifest)
    assert first.stdout == inject(manifest).stdout and first.stderr == "" and "runAsUser: 61234" in first.stdout
    edited = inject(first.stdout.replace("runAsUser: 1000", "runAsGroup: 1000"))
    assert "61234" not in edited.stdout.split() and "give every container a runAsUser" in edited.stderr
    assert "sidecar" in inject(pod("a", securityContext={"runAsUser": 61234}), status=1).stderr


def test_misspelt_annotation_gets_a_warning(inject):
    assert "postern.org/polcy has no effect" in inject(pod("a", annotations={"postern.org/polcy": "p"})).stderr


@pytest.mark.parametrize("flag, text, words", [
    ("--default-policy", "network: {allow_domain: [a.test]}", "allow_domain"),
    ("--default-policy", "network: {mode: open}", "use allowlist"),
    ("--base-policy", "{version: 1, deny_addresses: [10.0.0.0/99]}", "10.0.0.0/99"),
    ("--authorities", "junk", "certificates in PEM")], ids=["key", "open", "base", "authorities"])
def test_webhook_does_not_start_with_a_mistake_that_would_stop_pods(operator, flag, text, words):
    assert words in operator("webhook", "--tls-cert=none", "--tls-key=none", "--proxy-image=i", flag,
                             operator.write("settings", text), status=1).stderr


def test_webhook_keeps_a_connection_until_a_bad_request(operator, authority):
    certificate = operator.write("cert.pem", authority.site_file.read_text())
    key = operator.write("key.pem", authority.site_key.read_text())
    webhook = operator.start("webhook", "--listen=127.0.0.1:8443", "--proxy-image=i", "--tls-cert", certificate,
                             "--tls-key", key)
    assert webhook.stderr.readline()
    call = http.client.HTTPSConnection("127.0.0.1", 8443, context=ssl._create_unverified_context())
    for uid in "123":
        review = {"request": {"uid": uid, "kind": {"kind": "Pod"}, "operation": "CREATE", "object": pod("a")}}
        call.request("POST", "/mutate", json.dumps(review))
        response = call.getresponse()
        assert json.load(response)["response"]["uid"] == uid and not response.will_close
    call.request("POST", "/mutate", "{")
    with call.getresponse() as response:
        assert response.status == 400 and response.will_close
    webhook.send_signal(signal.SIGINT)
    assert webhook.wait(30) == 0


def test_other_documents_keep_their_values_and_types(inject):
    result = inject("""
        base: &base {mode: 0644, on: yes, quoted: "yes", number: "1", empty: "", none: ~, real: 0.5, size: 1Gi}
        copy: {<<: *base, mode: 0x10}
        texts: ["1:30", "2001-01-01", "a: b", "# c", "ü", "two\\nlines\\n", " padded ", "-", "0o7"]
        """)
    base = {"mode": 420, "on": True, "quoted": "yes", "number": "1", "empty": "", "none": None, "real": 0.5,
            "size": "1Gi"}
    assert yaml.safe_load(result.stdout) == {"base": base, "copy": {**base, "mode": 16}, "texts": [
        "1:30", "2001-01-01", "a: b", "# c", "ü", "two\nlines\n", " padded ", "-", "0o7"]}
    assert "nothing was injected" in result.stderr


@pytest.mark.parametrize("text, words", [
    ("a: [", "not YAML"), ("a: 1\na: 2", ":2:1: the key a is given twice"), ("- a", "is a mapping"),
    ("a: *b", "no anchor"),
    ("a: !include b", "!include"), ("a: " + "[" * 300, "too deeply"),
    ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "too much")],
    ids=lambda text: text[:12])
def test_bad_manifest_is_refused_with_its_place(inject, text, words):
    result = inject(text, status=2)
    assert words in result.stderr and result.stdout == ""


SECRETS = {"postern.org/secrets": "KEY=keys/api"}


@pytest.mark.parametrize("manifest, words", [
    *((pod("a", spec={key: True}), key) for key in ("hostNetwork", "hostPID", "hostIPC", "shareProcessNamespace")),
    (pod("a", spec={"volumes": [{"name": "v", "hostPath": {"path": "/"}}]}), "hostPath"),
    (pod("a", spec={"volumes": [{"name": "v", "nfs": {"server": "x"}}]}), "nfs"),
    (pod("a", spec={"initContainers": [{"name": "i", "securityContext": {"privileged": True}}]}), "privileged"),
    (pod("a", spec={"initContainers": [{"name": "postern"}]}), "keeps for itself"),
    (pod("a", spec={"securityContext": {"seccompProfile": {"type": "Unconfined"}}}), "vsock"),
    *((pod("a", securityContext={"capabilities": {"add": [name]}}), name)
      for name in ("NET_RAW", "CAP_NET_ADMIN", "ALL")),
    (pod("a", securityContext={"capabilities": {"add": ["SETUID"]}}), "set runAsUser"),
    (pod("a", securityContext={"allowPrivilegeEscalation": True}), "set runAsUser"),
    (pod("a", livenessProbe={"httpGet": {"host": "x.test", "port": 80}}), "remove the host"),
    (pod("a", volumeMounts=[{"name": "postern-token", "mountPath": "/t"}]), "is the sidecar's"),
    (pod("a", volumeMounts=[{"name": "postern-trust", "mountPath": "/t"}]), "is the sidecar's"),
    (pod("a", spec={"volumes": [{"name": "v", "projected": {"sources": [
        {"serviceAccountToken": {"audience": "postern.org/gateway"}}]}}]}), "only the sidecar"),
    (pod("a", annotations=SECRETS, envFrom=[{"secretRef": {"name": "keys"}}]), "sidecar alone"),
    (pod("a", annotations=SECRETS, spec={"volumes": [{"name": "v", "secret": {"secretName": "keys"}}]}),
     "sidecar alone"),
    (pod("a", annotations={"postern.org/secrets": "../x=keys/api"}), "VARIABLE=SECRET/KEY"),
    (pod("a", ports=[{"containerPort": 3128}]), "choose another"),
    (pod("a", env={"A": "b"}), "wrong type"),
], ids=lambda each: each if isinstance(each, str) else "")
def test_pod_that_could_get_round_the_sidecar_is_refused_with_the_cause(inject, manifest, words):
    result = inject(manifest, status=1)
    assert "Pod a: " in result.stderr and words in result.stderr and result.stdout == ""


def test_policy_that_a_pod_cannot_have_is_refused(operator, inject):
    operator.environment["KEY"] = "made-up-value"
    policy = operator.write("postern.yaml", "network: {secrets: [{name: KEY, value: $KEY, hosts: [a.test]}]}")
    assert "file: /postern/secrets/KEY" in inject(pod("a"), "--config", policy, status=2).stderr


@pytest.fixture
def in_pod(programs):
    """Runs a script in a network namespace with a way out, which leads to a dead end."""
    if not is_real_root():
        pytest.skip("the firewall's container changes its user, which needs root")
    network.ip("netns", "add", "pod")
    for command in ("link add eth0 type veth peer name end", "address add 10.244.0.2/24 dev eth0", "link set lo up",
                    "link set eth0 up", "link set end up", "address add fd00::2/64 dev eth0 nodad",
                    "route add default via 10.244.0.1"):
        network.ip("-n", "pod", *command.split())
    yield lambda script: subprocess.run(["nsenter", "--net=/run/netns/pod", "sh", "-c", script], capture_output=True,
                                        text=True, env={"PATH": f"{programs}:/usr/sbin:/usr/bin"}).stdout
    network.ip("netns", "delete", "pod")


@pytest.mark.heavy
@pytest.mark.once
@pytest.mark.parametrize("change, checks", [
    ("", []),
    ("/udp dport 53/d", ["dns"]),
    ("/l4proto tcp redirect/d", ["tcp"]),
    ("/dport 3129/d", ["metrics"]),
    ("s/policy drop/policy accept/", ["udp", "bound udp", "ipv6"]),
    ("/chain leave/,$ {/oif .lo. accept/d}", ["tcp", "dns", "metrics"]),
    ("s/skuid 1234/skuid 65532/", ["tcp", "dns", "udp", "bound udp", "ipv6", "metrics"]),
    ("d", ["tcp", "dns", "udp", "bound udp", "ipv6", "metrics"]),
], ids=["whole", "dns", "tcp", "metrics", "policy", "loopback", "owner", "all"])
def test_proof_catches_each_rule_that_is_taken_away(in_pod, programs, change, checks):
    """The rules that are left out here only let more through. No runtime's filter closes vsock here."""
    as_workload = "setpriv --reuid=65532 --regid=65532 --clear-groups --bounding-set=-all"
    report = in_pod(f"""postern-init pod '1234 tcp/80' >/dev/null
        rules=$(nft list ruleset | sed -e 's/oif != /meta nfproto ipv6 &/' -e '{change}')  # nft leaves that out
        nft flush ruleset; echo "$rules" | nft -f -
        {as_workload} /proc/self/fd/3 pod 3<{programs}/postern-init""")
    failed = re.findall(r"(?m)^failed ([^:]*):", report)
    assert [each for each in failed if each not in ("vsock", "firewall")] == checks and "capabilities" in report
