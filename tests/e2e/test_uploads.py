"""upload_limit."""

import contextlib
import json
import signal

import pytest

from lab import hello
from lab.sidecar import refusal

GREETING = len(hello.made_of(hello.server_name(b"a.wild.test")))


def count_until_cut(server):
    count = 0
    with contextlib.suppress(ConnectionResetError):
        while data := server.socket.recv(1 << 20):
            count += len(data)
    return count


@pytest.mark.parametrize("memory_mib", [64, 1], ids=["spliced", "copied"])
def test_limit_holds_in_mid_tunnel_over_all_connections_of_one_rule(start, dns, tls_origin, memory_mib):
    for name in "a.wild.test", "b.wild.test":
        dns.add(name, "11.0.0.1")
    sidecar = start(upload_limit="1 MB", limits={"memory_mib": memory_mib})
    (first, first_server), (second, second_server) = (sidecar.tunnel(f"{each}.wild.test", tls_origin) for each in "ab")
    first.send_in_background(bytes(600000))
    first_server.read(600000)
    second.send_in_background(bytes(5000000))
    assert count_until_cut(second_server) <= 400000 - 2 * GREETING
    assert sidecar.record("close").items() >= {"reason": "upload_limit", "bytes_up": 400000 - GREETING}.items()

    first_server.send(bytes(2000000)[:1000])
    first.read(1000)  # downloads are free
    first.send(b"x")
    assert count_until_cut(first_server) == 0
    assert refusal(sidecar.ask_for("new.wild.test:443")) == (403, "upload_limit")
    assert "new.wild.test" not in dns.names_asked()
    sidecar.tunnel("allowed.test", tls_origin)


@pytest.mark.parametrize("framing", ["Content-Length: 9000", "Transfer-Encoding: chunked\r\n\r\n2328"])
def test_plain_request_past_the_limit_is_never_whole(start, http_origin, framing):
    separator = "\r\n" if "chunked" in framing else "\r\n\r\n"
    client = start(upload_limit=5000).send(f"PUT http://allowed.test/ HTTP/1.1\r\nHost: allowed.test\r\n{framing}"
                                           f"{separator}{'x' * 9000}\r\n0\r\n\r\n")
    assert refusal(client) == (403, "upload_limit") and count_until_cut(http_origin.accept()) == 5000


def test_each_grant_has_its_own_count_and_all_learned_names_share_one(asking, start, gateway, dns, tls_origin):
    for name in "a.test", "b.test":
        dns.add(name, "11.0.0.1")
    granted, learning = asking(upload_limit=1000), start("--learn", upload_limit=1000)
    for number, name in enumerate(["a.test", "b.test"], 1):
        refusal(granted.ask_for(f"{name}:443"))
        gateway.decide(gateway.card(name), "allow_sandbox")
        granted.record("approval", number)
    for sidecar in granted, learning:
        sidecar.tunnel("a.test", tls_origin)[0].send(bytes(1000))
        assert sidecar.record("close")["reason"] == "upload_limit"
        assert refusal(sidecar.ask_for("a.test:443"))[1] == "upload_limit"
    granted.tunnel("b.test", tls_origin)
    assert refusal(learning.ask_for("b.test:443"))[1] == "upload_limit"


def test_reload_keeps_the_count(start, tls_origin):
    sidecar = start(upload_limit=1000)
    sidecar.tunnel("allowed.test", tls_origin)[0].send(bytes(1000))
    sidecar.record("close")
    for number, limit in enumerate([1000, 1500], 1):
        assert refusal(sidecar.ask_for("allowed.test:443"))[1] == "upload_limit"
        sidecar.process.args[2].write_text(json.dumps({"network": {"allow_domains": ["allowed.test"],
                                                                   "upload_limit": limit}}))
        sidecar.process.send_signal(signal.SIGHUP)
        sidecar.record("reload", number)
    sidecar.tunnel("allowed.test", tls_origin)[0].send(bytes(1000))
    assert sidecar.record("close", 2)["bytes_up"] == 500
