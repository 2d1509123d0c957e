"""CONNECT to port 443: nothing goes upstream until the ClientHello has named the target."""

import time

import pytest

from lab import hello
from lab.sidecar import alert

ACCESS_DENIED, DECODE_ERROR, INTERNAL_ERROR, MISSING_EXTENSION = 49, 50, 80, 109
OURS = hello.server_name(b"allowed.test")
LIKE_CHROMIUM = hello.made_of(hello.extension(hello.KEY_SHARE, bytes(1263)), OURS,
                              hello.extension(hello.ECH, bytes(186)))


def test_connect_in_http_1_0_without_headers_is_accepted(sidecar, tls_origin):
    greeting = hello.real("allowed.test")
    client = sidecar.send("CONNECT allowed.test:443 HTTP/1.0\r\n\r\n")
    assert client.read_head().status == 200
    client.send(greeting)
    assert tls_origin.accept().read(len(greeting)) == greeting


def test_hello_sent_with_the_connect_is_not_lost(sidecar, tls_origin):
    greeting = hello.real("allowed.test") + b"early data"
    client = sidecar.send(b"CONNECT allowed.test:443 HTTP/1.1\r\n\r\n" + greeting)
    assert client.read_head().status == 200
    assert tls_origin.accept().read(len(greeting)) == greeting


@pytest.mark.parametrize("greeting", [
    hello.made_of(OURS),
    hello.made_of(OURS, record_size=1),
], ids=["one record", "a record for each byte"])
def test_hello_in_single_bytes_is_held_until_it_is_whole(sidecar, tls_origin, greeting):
    client = sidecar.established("allowed.test:443")
    server = tls_origin.accept()
    for byte in greeting[:-1]:
        client.send(bytes([byte]))
        time.sleep(0.001)
    assert server.is_quiet() and sidecar.records("egress") == []
    client.send(greeting[-1:])
    assert server.read(len(greeting)) == greeting


def test_name_at_the_end_of_a_large_hello_is_found(sidecar, tls_origin):
    greeting = hello.made_of(hello.extension(hello.PADDING, bytes(60000)), OURS)
    sidecar.established("allowed.test:443").send(greeting)
    assert tls_origin.accept().read(len(greeting)) == greeting


@pytest.mark.parametrize("greeting, number, reason, sni", [
    pytest.param(hello.real("other.test"), ACCESS_DENIED, "sni_mismatch", "other.test", id="another name"),
    pytest.param(hello.real("a.wild.test"), ACCESS_DENIED, "sni_mismatch", "a.wild.test",
                 id="another allowed name"),
    pytest.param(hello.made_of(hello.server_name(b"allowed.test\0.other.test")), ACCESS_DENIED,
                 "sni_mismatch", "allowed.test\\x00.other.test", id="nul"),
    pytest.param(hello.made_of(hello.server_name(b"allowed.test", b"other.test")), ACCESS_DENIED,
                 "sni_mismatch", "other.test", id="two names"),
    pytest.param(hello.made_of(OURS, hello.server_name(b"other.test")), ACCESS_DENIED, "sni_mismatch",
                 "other.test", id="two extensions"),
    pytest.param(hello.real(None), MISSING_EXTENSION, "sni_missing", None, id="no name"),
    pytest.param(b"SSH-2.0-OpenSSH_9.2\r\n", DECODE_ERROR, "not_tls", None, id="ssh"),
    pytest.param(b"GET / HTTP/1.1\r\n\r\n", DECODE_ERROR, "not_tls", None, id="http"),
    pytest.param(hello.made_of(OURS, b"\0"), DECODE_ERROR, "not_tls", None, id="malformed"),
    pytest.param(hello.made_of(OURS, hello.extension(hello.PADDING, bytes(65480))), DECODE_ERROR,
                 "head_too_large", None, id="too large"),
])
def test_wrong_hello_gets_an_alert_and_the_origin_nothing(sidecar, tls_origin, greeting, number, reason, sni):
    client = sidecar.established("allowed.test:443").send(greeting)
    assert alert(client) == number
    assert tls_origin.accept().read_all() == b""
    record = sidecar.record("egress")
    assert (record["decision"], record["reason"], record.get("sni")) == ("deny", reason, sni)


def test_dummy_ech_and_a_late_name_pass_and_are_marked(sidecar, tls_origin):
    sidecar.established("allowed.test:443").send(LIKE_CHROMIUM)
    assert tls_origin.accept().read(len(LIKE_CHROMIUM)) == LIKE_CHROMIUM
    assert sidecar.record("egress")["ech"] is True


def test_ech_is_refused_when_the_policy_says_so(start, tls_origin):
    sidecar = start(ech="deny")
    assert alert(sidecar.established("allowed.test:443").send(LIKE_CHROMIUM)) == ACCESS_DENIED
    assert tls_origin.accept().read_all() == b""
    assert sidecar.record("egress")["reason"] == "ech_denied"


def test_origin_that_speaks_first_is_not_heard_before_the_check(sidecar, tls_origin):
    client = sidecar.established("allowed.test:443")
    tls_origin.accept().send("SSH-2.0-banner\r\n")
    assert client.is_quiet()
    assert alert(client.send(hello.real("other.test"))) == ACCESS_DENIED


def test_unfinished_hello_times_out(start, tls_origin):
    sidecar = start(limits={"head_timeout": 1})
    assert alert(sidecar.established("allowed.test:443").send(hello.made_of(OURS)[:-1])) == INTERNAL_ERROR
    assert tls_origin.accept().read_all() == b""
    assert sidecar.record("egress")["reason"] == "client_timeout"
