"""The images, and the sandbox that Compose builds of them."""

import json
import shutil
import socket
import subprocess
import urllib.request

import pytest

from lab import network
from lab.engine import COMPOSE
from lab.operator import IMAGE
from lab.peers import eventually, is_readable

FACTS = "grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status; env | grep -iE 'proxy[^=]*=.' | cut -d= -f1 | sort"


@pytest.mark.each_engine
@pytest.mark.backends("old", "new")
def test_dockerfile_and_command_make_the_same_small_healthy_sidecar(postern, engine, root, site, cleanup):
    cleanup.callback(engine.clear)
    site.put("page", "hello")
    assert postern("image").stdout == "postern-sidecar\n"
    postern("image", "--output", "sidecar.tar")
    shutil.copy(root / "docker/Dockerfile", postern.project)
    engine.run("build", "--tag", "built", postern.project)
    made, built = map(engine.inspect, ["postern-sidecar", "built"])
    for key in "Entrypoint", "User", "Labels", "Healthcheck":
        assert made["Config"][key] == built["Config"][key]
    assert set(made["Config"]["Env"]) == {each for each in built["Config"]["Env"] if not each.startswith("PATH=")}
    assert made["Size"] == built["Size"] < 8e6

    engine.run("network", "create", "outer")  # unlike the default one, it can use the lab's resolver
    engine.run("run", "--detach", "--name=alone", "--network=outer", "--read-only", "--cap-drop=ALL",
               "--health-interval=100ms", "--publish=127.0.0.1:3128:3128", "built", "--allow", "allowed.test")
    eventually(lambda: engine.inspect("alone")["State"]["Health"]["Status"] == "healthy")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({"http": "http://127.0.0.1:3128"}))
    assert opener.open("http://allowed.test/page").read() == b"hello"
    policy = postern.write("policy.yaml", "network: {proxy_image: built, allow_domains: [allowed.test]}")
    assert postern.sh("wget -qO- http://allowed.test/page", "--config", policy).stdout == "hello"


@pytest.mark.parametrize("flags, words", [
    (["--deerflow", "--gateway"], "choose one"), (["--ech", "outer"], "goes with --deerflow"),
    (["--deerflow", "--ech", "yes"], "write outer or deny"), (["--tag=-x y"], "name:tag"),
    (["--output", "x", "--tag", "y"], "only the files"), (["--output", "-"], "a regular file")])
def test_mistaken_flags_are_named(operator, flags, words):
    assert words in operator("image", *flags, status=2).stderr


def test_health_check_follows_the_sidecar(start, programs):
    def check():
        return subprocess.run([programs / "postern-proxy", "--health"], env={"POSTERN_METRICS": "127.0.0.1:3129"},
                              capture_output=True, text=True)

    assert (check().returncode, "no sidecar answers" in check().stderr) == (1, True)
    start("--metrics", "127.0.0.1:3129")
    assert check().returncode == 0


def test_addresses_from_a_file_are_refused(start, http_origin, programs, tmp_path):
    (tmp_path / "own").write_bytes(b"\xef\xbb\xbf2a0f:11::9\r\n\r\n 11.0.0.1  # the host")
    assert start("--refuse-from", tmp_path / "own").ask_for("allowed.test:80").read_head().status == 403
    assert not http_origin.has_visitor()
    for text, words in [("11.0.0.1\nhost.test\n", "own:2: write one IP address"), ("", "has no address"),
                        ("11.0.0.1 # one\r11.0.0.2\r", "end in LF or CRLF")]:
        (tmp_path / "own").write_text(text)
        result = subprocess.run([programs / "postern-proxy", "--allow=a.test", "--refuse-from", tmp_path / "own"],
                                capture_output=True, text=True, timeout=10)
        assert result.returncode == 2 and words in result.stderr


@pytest.fixture
def compose(postern, engine, root, cleanup):
    def run(*arguments, copy="", **options):
        variables = {**engine.environment, "HOME": str(postern.home), "WORKLOAD_IMAGE": IMAGE, "COPY": copy}
        result = subprocess.run([COMPOSE, *arguments], cwd=folder, capture_output=True, text=True, timeout=300,
                                env=variables, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    folder = shutil.copytree(root / "docker/compose", postern.project / "example")
    (folder / "policy/postern.yaml").write_text("network: {allow_domains: [allowed.test, own.test]}")
    postern("image")
    postern("image", "--gateway")
    cleanup.callback(engine.clear)
    return run


@pytest.mark.backends("new")
def test_compose_example_is_as_tight_as_the_launcher(compose, postern, engine, root, site, dns, listen, cleanup):
    def inside(*command, **options):
        return compose("exec", "-T", "workload", "/.postern/postern-init", "enter", *command, **options)

    def fetch(host, ignores_proxy=False):
        flags = "-Y off" if ignores_proxy else ""
        return inside("sh", "-c", f"wget {flags} -qO- http://{host}/page 2>&1; true", stdin=subprocess.DEVNULL)

    site.put("page", "hello")
    for name, address in ("leak.test", "11.0.0.1"), ("own.test", "11.0.1.1"):
        dns.add(name, address)
    cleanup.enter_context(network.on_an_interface("11.0.1.1"))
    udp = cleanup.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    udp.bind(("0.0.0.0", 7777))
    canaries = udp, listen("0.0.0.0", 7777).listener, listen("11.0.1.1", 80).listener
    compose("up", "--wait")

    assert fetch("allowed.test") == "hello" and "private_address" in fetch("own.test")
    assert inside("/usr/bin/python3", "-", "7777", "11.0.0.1", input=(root / "tests/lab/escape.py").read_text()) == ""
    assert not any(map(is_readable, canaries)) and "leak.test" not in dns.names_asked()
    assert inside("sh", "-c", FACTS, stdin=subprocess.DEVNULL) == postern.sh(FACTS).stdout
    assert "ok udp" in compose("logs", "seal") and "403" in fetch("gateway:7071")

    assert fetch("allowed.test", ignores_proxy=True) == "hello" and "ok transparent" in compose("logs", "seal")

    assert "not_allowed" in fetch("other.test", ignores_proxy=True)
    link = compose("exec", "-T", "gateway", "/postern", "gateway", "--detach").strip()
    remote = "--gateway", link.partition("/#")[0], "--token-file", postern.write("token", link.partition("=")[2])
    [card] = eventually(lambda: json.loads(postern("approvals", "--json", *remote).stdout))
    postern("approve", card["request_id"], *remote)
    eventually(lambda: fetch("other.test") == "hello")
    denied = postern("audit", "--denied", "--json", "-", input=compose("logs", "--no-log-prefix", "sidecar")).stdout
    assert {each["host"] for each in json.loads(denied)} == {"own.test", "gateway", "other.test", "11.0.0.1"}
    tracing = "import ctypes; print(ctypes.CDLL(None).ptrace(0, 0, 0, 0))"
    assert compose("exec", "-T", "--env=POSTERN_INIT_DEBUGGERS=1", "workload", "/.postern/postern-init", "enter",
                   "/usr/bin/python3", "-c", tracing, stdin=subprocess.DEVNULL) == "-1\n"

    compose("up", "--wait")
    subprocess.run(["sed", "-i", "s/allowed.test, //", postern.project / "example/policy/postern.yaml"], check=True)
    compose("kill", "--signal=HUP", "sidecar")
    eventually(lambda: "not_allowed" in fetch("allowed.test"))
    compose("restart", "--no-deps", "sidecar")
    eventually(lambda: fetch("other.test") == fetch("other.test", ignores_proxy=True) == "hello")
    compose("down")
    engine.run("volume", "prune", "--force")  # the nameless one with init
    compose("up", "--wait")
    assert "not_allowed" in fetch("other.test")
    compose("down", "--volumes")
    eventually(lambda: engine.leftovers() == [])


@pytest.mark.backends("new")
def test_compose_example_runs_twice_and_beside_a_gateway(compose, postern, site):
    site.put("page", "hello")
    assert ":7070/" in postern("gateway", "--detach").stdout
    copies = {"": "first", "2": "second"}
    for copy, name in copies.items():
        compose("-p", name, "up", "--wait", copy=copy)
    for copy, name in copies.items():
        assert compose("-p", name, "exec", "-T", "workload", "/.postern/postern-init", "enter", "wget", "-qO-",
                       "http://allowed.test/page", copy=copy, stdin=subprocess.DEVNULL) == "hello"
        compose("-p", name, "down", "--volumes", "--timeout=1", copy=copy)


@pytest.mark.backends("old")
def test_command_does_not_start_outside_a_sealed_namespace(postern, engine):
    postern("image")
    result = engine.run("run", "--rm", "--network=none", "--entrypoint=/.postern/postern-init", "postern-sidecar",
                        "enter", "/postern-proxy", "--version", check=False)
    assert (result.returncode, result.stdout) == (125, b"") and b"failed namespace" in result.stderr
