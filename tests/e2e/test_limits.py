"""Each limit ends in a clear refusal, and the sidecar serves on."""

import pytest

from lab import hello
from lab.peers import eventually
from lab.sidecar import refusal


def head_of_size(size):
    start = "GET http://allowed.test/ HTTP/1.1\r\nHost: allowed.test\r\nCookie: "
    return start + "c" * (size - len(start) - 4) + "\r\n\r\n"


def test_head_of_64_kib_passes_and_one_byte_more_does_not(sidecar, http_origin):
    assert refusal(sidecar.send(head_of_size(65537))) == (431, "head_too_large")
    assert not http_origin.has_visitor()
    sidecar.send(head_of_size(65536))
    assert len(http_origin.accept().read_head()["cookie"]) > 65000


@pytest.mark.parametrize("flood", ["\r\n" * 40000, "GET http://allowed.test/ HTTP/1.1\r\n" + "A: b\r\n" * 300 +
                                   "\r\n"], ids=["blank lines", "fields"])
def test_head_cannot_grow_in_other_ways(sidecar, flood):
    assert refusal(sidecar.send(flood)) == (431, "head_too_large")


def test_trickling_does_not_put_off_the_heads_deadline(start):
    client = start(limits={"head_timeout": 1}).send("GET http://allowed.test/")
    for _ in range(300):
        if not client.send("a").is_quiet(0.1):
            break
    assert refusal(client) == (408, "client_timeout")


def test_connection_over_the_limit_is_refused_until_one_closes(start, tls_origin):
    sidecar = start(limits={"connections": 3})
    tunnels = [sidecar.tunnel("allowed.test", tls_origin) for _ in range(3)]
    assert refusal(sidecar.ask_for("allowed.test:443")) == (503, "overloaded")
    for end in tunnels[0]:
        end.close()
    sidecar.record("close")
    sidecar.tunnel("allowed.test", tls_origin)


def test_low_descriptor_limit_is_announced_and_refused_cleanly(start, tls_origin):
    sidecar = start(wrapper=["prlimit", "--nofile=128"])
    assert "leaves room for 31 connections" in sidecar.words()
    for _ in range(31):
        client, server = sidecar.tunnel("allowed.test", tls_origin)
    assert {refusal(sidecar.ask_for("allowed.test:443")) for _ in range(200)} == {(503, "overloaded")}
    server.send("still open")
    assert client.read(10) == b"still open"


def test_unfinished_heads_share_one_memory_limit(start, tls_origin):
    sidecar = start(limits={"memory_mib": 1})
    hoarders = [sidecar.send(head_of_size(60000)[:-1]) for _ in range(40)]
    sidecar.record("egress", 40 - 17)
    assert {record["reason"] for record in sidecar.records("egress")} == {"overloaded"}
    for client in hoarders:
        client.close()
    sidecar.record("egress", 40)
    sidecar.tunnel("allowed.test", tls_origin)


def test_two_thousand_connections_opened_before_any_is_used_are_all_served(sidecar, tls_origin):
    at_rest = sidecar.descriptors("socket")
    greeting = hello.made_of(hello.server_name(b"allowed.test"))
    clients = [sidecar.connect() for _ in range(2000)]
    eventually(lambda: sidecar.descriptors("socket") == at_rest + 2000)
    for client in clients:
        client.send(b"CONNECT allowed.test:443 HTTP/1.1\r\n\r\n" + greeting)
    for _ in clients:
        server = tls_origin.accept()
        server.send(server.read(len(greeting))).close()
    for client in clients:
        assert (client.read_head().status, client.read_all()) == (200, greeting)
