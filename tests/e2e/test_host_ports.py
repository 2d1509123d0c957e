"""--host-port: one port of the host's loopback, on the sandbox's."""

import json
import subprocess
import urllib.parse

import pytest
import yaml

from lab import network
from lab.peers import eventually

PYTHON = "/usr/bin/python3"
TALK = """
import errno, socket, sys
try:
    with socket.create_connection((sys.argv[1], int(sys.argv[2])), 60) as sock:
        sock.sendall(b"ping" * int(sys.argv[3]))
        print(sock.makefile().read())
except OSError as error:
    print(errno.errorcode[error.errno])
"""


def talk(postern, port, host="localhost", pings=1):
    return postern.start("exec", "box", "--", PYTHON, "-c", TALK, host, str(port), str(pings))


def result_of(process):
    return process.communicate(timeout=60)[0].strip()


@pytest.mark.each_engine
def test_only_that_port_appears_and_it_is_logged(postern, listen):
    server, other = listen("127.0.0.1", 5432), listen("127.0.0.1", 5433)
    postern.up("box", "--host-port", "80:5432")
    process = talk(postern, 80)
    peer = server.accept()
    assert peer.read(4) == b"ping"
    peer.send("pong").close()
    assert result_of(process) == "pong"
    assert postern.records("egress")[0].items() >= {
        "decision": "allow", "host": "localhost", "port": 5432, "host_port": 80, "service": "tcp"}.items()
    assert postern.records("close")[0].items() >= {"bytes_up": 4, "bytes_down": 4}.items()
    assert [result_of(talk(postern, port)) for port in (5432, 5433)] == ["ECONNREFUSED"] * 2
    assert not other.has_visitor() and not list(postern.state.glob("sandboxes/*.host"))
    suggested = yaml.safe_load(postern("audit", "--sandbox", "box", "--suggest").stdout)["network"]
    assert suggested == {"allow_domains": None, "host_ports": ["80:5432"]}


@pytest.mark.backends("local")
@pytest.mark.skipif(not network.has_ipv6(), reason="this machine has no IPv6")
def test_both_sides_may_use_ipv6(postern, listen):
    server = listen("::1", 5432)
    postern.up("box", "--host-port", "5432")
    process = talk(postern, 5432, "::1", pings=0)
    server.accept().send("first").close()
    assert result_of(process) == "first"


@pytest.mark.backends("local")
def test_burst_of_connections_all_get_through(postern, listen):
    server = listen("127.0.0.1", 5432)
    script = "import socket; all = [socket.create_connection(('127.0.0.1', 5432)) for _ in range(400)]; " \
        "print({each.recv(1) for each in all})"
    process = postern.start("run", "--host-port", "5432", "--", PYTHON, "-c", script)
    for _ in range(400):
        server.accept().send("x")
    assert result_of(process) == "{b'x'}"


@pytest.mark.backends("local")
@pytest.mark.parametrize("client", ["busybox wget -qO- http://localhost:80", "curl -sp http://0.0.0.0:80"])
def test_client_that_sends_loopback_to_the_proxy_gets_through(postern, listen, client):
    server = listen("127.0.0.1", 5432)
    process = postern.start("run", "--host-port", "80:5432", "--", *client.split())
    peer = server.accept()
    assert peer.read_head().line == "GET / HTTP/1.1"
    peer.send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")
    assert result_of(process) == "hi"
    assert postern.records("egress")[0].items() >= {"port": 5432, "host_port": 80}.items()


def test_summary_has_the_flag_only_where_it_would_help(postern, listen, gateway):
    listen("127.0.0.1", 11434)
    ports = 11434, 11435, urllib.parse.urlsplit(gateway.url).port
    script = "; ".join(f"busybox nc 127.0.0.1 {port} </dev/null" for port in ports)
    errors = postern.sh(f"{script}; for each in 8080 7070; do busybox nc host.docker.internal $each; done; true").stderr
    assert [port for port in (*ports, 8080, 7070) if f"--host-port {port}" in errors] == [11434, 8080]
    assert [each["port"] for each in postern.records("loopback_refused")] == [11434]


@pytest.mark.backends("local")
def test_server_that_is_down_is_named(postern):
    postern.up("box", "--host-port", "5432")
    output, errors = talk(postern, 5432, pings=0).communicate(timeout=60)
    assert output == "ECONNRESET\n" and "localhost:5432: connect_failure; nothing listens on that port" in errors


@pytest.mark.backends("local")
@pytest.mark.parametrize("cut, reason", [
    (["exec", "box", "--", "mkfs"], "frozen"), (["reload", "box", "--allow", "a.test"], "port_not_allowed"),
    (["reload", "box", "--host-port", "5432", "--mode", "isolated"], "isolated")])
def test_freeze_and_reload_cut_it(postern, listen, cut, reason):
    server = listen("127.0.0.1", 5432)
    postern.up("box", "--host-port", "5432", "--block", "mkfs", "--freeze-after", "1")
    talk(postern, 5432)
    peer = server.accept()
    assert peer.read(4) == b"ping"
    postern("reload", "box", "--host-port", "5432", "--allow", "b.test")
    assert peer.is_quiet()
    postern(*cut, status=None)
    with pytest.raises(ConnectionResetError):
        peer.read_all()
    assert eventually(lambda: postern.records("close"))[0]["reason"] == reason
    if reason != "frozen":
        assert result_of(talk(postern, 5432, pings=0)) == "ECONNRESET" and not server.has_visitor()


@pytest.mark.backends("local")
def test_upload_limit_counts(postern, listen):
    listen("127.0.0.1", 5432)
    postern.up("box", "--config", postern.write("../policy.yaml", "network: {host_ports: [5432], upload_limit: 1kB}"))
    assert result_of(talk(postern, 5432, pings=1000)) == "ECONNRESET"
    assert postern.records("close")[0]["reason"] == "upload_limit"


@pytest.mark.backends("local")
def test_ports_of_postern_are_refused_at_the_start(postern, gateway):
    postern.up("other", "--publish", "9001:80", "--metrics", "9002")
    for flags, words in [([str(urllib.parse.urlsplit(gateway.url).port)], "gateway"), (["80:7070"], "gateway"),
                         (["9001"], "published port of the sandbox other"), (["9002"], "metrics port of"),
                         (["9003", "--metrics", "9003"], "metrics"), (["9003", "--publish", "9003:80"], "published"),
                         (["9003", "--publish", "9003"], "both published")]:
        assert words in postern("run", "--host-port", *flags, "--", "true", status=125).stderr


def test_port_that_becomes_one_of_postern_s_is_refused_from_then_on(postern):
    postern.up("box", "--host-port", "9002")
    postern.up("other", "--metrics", "9002")
    assert result_of(talk(postern, 9002, pings=0)) == "ECONNRESET"
    assert postern.records("egress")[0]["reason"] == "port_not_allowed"


def test_no_card_and_no_sidecar_alone_opens_one(operator, programs):
    alone = subprocess.run([programs / "postern-proxy", "--host-port", "5432"], capture_output=True, text=True,
                           timeout=10)
    assert alone.returncode == 2 and "needs a sandbox from" in alone.stderr
    found = operator("check", "--host-port", "80:5432", "--json", "http://localhost", "localhost:5432", status=1).stdout
    assert [each.get("host_port") for each in json.loads(found)] == [5432, None]
