"""--metrics."""

import socket
import subprocess
import urllib.error
import urllib.request

import pytest

from lab.peers import eventually
from lab.servers import PEERS
from lab.sidecar import refusal

URL = "http://127.0.0.1:9090"


def page(path="/metrics"):
    try:
        with urllib.request.urlopen(URL + path, timeout=30) as response:
            return response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code


def values():
    return {name: int(value) for name, value in (line.split() for line in page().splitlines() if line[0] != "#")}


def test_counts_follow_the_traffic_and_idle_visitors_keep_nobody_out(start, tls_origin, cleanup):
    sidecar = start("--metrics", "9090")
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    server.send(bytes(500))
    client.read(500)
    for _ in range(2):
        refusal(sidecar.ask_for("secret.test:443"))
    for _ in range(50):
        cleanup.enter_context(socket.create_connection(("127.0.0.1", 9090))).send(b"GET /me")
    wanted = {"postern_allowed_total": 1, 'postern_denied_total{reason="not_allowed"}': 2, "postern_enforcing": 1,
              "postern_received_bytes_total": 500}
    assert values().items() >= {**wanted, "postern_open_connections": 1}.items()
    client.close(), server.close()
    sidecar.record("close")
    assert values().items() >= {**wanted, "postern_open_connections": 0}.items()
    assert "secret.test" not in page() and (page("/healthz"), page("/")) == ("ok\n", 404)


def test_health_fails_with_the_log(start):
    sidecar = start("--metrics", "9090", popen={"stdout": subprocess.PIPE})
    sidecar.process.stdout.close()
    refusal(sidecar.ask_for("other.test:443"))
    eventually(lambda: page("/healthz") == 503)
    assert sidecar.stop() == 1


@pytest.mark.heavy
@pytest.mark.once
def test_promtool_finds_nothing(start):
    start("--metrics", "9090")
    result = subprocess.run([PEERS / "usr/bin/promtool", "check", "metrics"], input=page(), text=True,
                            capture_output=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


@pytest.mark.parametrize("flags", [["0.0.0.0:9090"], ["127.0.0.1"], ["11.0.0.1:9090", "--listen", "11.0.0.1:3128"]])
def test_address_in_the_sandboxs_reach_is_refused(programs, flags):
    result = subprocess.run([programs / "postern-proxy", "--allow", "a.test", "--metrics", *flags], text=True,
                            capture_output=True)
    assert result.returncode == 2 and "--metrics cannot" in result.stderr


def test_launcher_serves_them_to_the_host_and_not_to_the_sandbox(postern):
    postern.up("box", "--metrics", "9090")
    result = postern.inside("box", """
        sidecar=${PROXY_SERVER%:*}
        for url in 127.0.0.1:9090 $sidecar:9090 $sidecar:19999; do
            busybox wget -T 2 -qO- http://$url/metrics; busybox wget -T 2 -Y off -qO- http://$url/metrics
        done; busybox wget -q http://other.test/; echo done""")
    assert result.stdout == "done\n" and values()['postern_denied_total{reason="not_allowed"}'] == 1
