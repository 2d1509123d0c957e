"""Which targets pass the policy, and what the others are told."""

import pytest

from lab import hello
from lab.sidecar import refusal


@pytest.mark.parametrize("target, name, rule", [
    ("allowed.test:443", "allowed.test", "allowed.test"),
    ("ALLOWED.Test.:443", "allowed.test", "allowed.test"),
    ("a.wild.test:443", "a.wild.test", "*.wild.test"),
    ("_x.deep_er.wild.test:443", "_x.deep_er.wild.test", "*.wild.test"),
])
def test_allowed_name_is_canonical_in_dns_sni_and_log(sidecar, dns, tls_origin, target, name, rule):
    dns.add(name, tls_origin.address)
    greeting = hello.made_of(hello.server_name(name.upper().encode()))
    sidecar.established(target).send(greeting)
    assert tls_origin.accept().read(len(greeting)) == greeting
    assert dns.names_asked() == {name}
    record = sidecar.record("egress")
    assert (record["decision"], record["host"], record["rule"]) == ("allow", name, rule)


@pytest.mark.parametrize("target, status, reason", [
    ("other.test:443", 403, "not_allowed"),
    ("unallowed.test:443", 403, "not_allowed"),
    ("allowed.test.other.test:443", 403, "not_allowed"),
    ("sub.allowed.test:443", 403, "not_allowed"),
    ("wild.test:443", 403, "not_allowed"),
    ("localhost:443", 403, "not_allowed"),
    ("denied.wild.test:443", 403, "denied_by_rule"),
    ("DENIED.wild.test.:443", 403, "denied_by_rule"),
    ("allowed.test:22", 403, "port_not_allowed"),
    ("allowed.test:8443", 403, "port_not_allowed"),
    ("11.0.0.1:443", 403, "ip_literal"),
    ("11.1:443", 403, "ip_literal"),
    ("013.0.0.1:443", 403, "ip_literal"),
    ("0x0b000001:443", 403, "ip_literal"),
    ("184549377:443", 403, "ip_literal"),
    ("[::ffff:11.0.0.1]:443", 403, "ip_literal"),
    ("other.test\0.wild.test:443", 400, "bad_request"),
    ("allowed.test\0.other.test:443", 400, "bad_request"),
    ("other.test%00.wild.test:443", 400, "bad_request"),
    ("other.test\\.wild.test:443", 400, "bad_request"),
    ("other.test#.wild.test:443", 400, "bad_request"),
    ("other.test@allowed.test:443", 400, "bad_request"),
    ("allowed.test..:443", 400, "bad_request"),
    ("allowed.test:443/path", 400, "bad_request"),
    ("allowed.test:65979", 400, "bad_request"),
    ("allowed.test", 400, "bad_request"),
    ("a" * 64 + ".wild.test:443", 400, "bad_request"),
    ("a." * 123 + "wild.test:443", 400, "bad_request"),
])
def test_refused_target_is_never_resolved_or_dialled(sidecar, dns, tls_origin, target, status, reason):
    assert refusal(sidecar.send(f"CONNECT {target} HTTP/1.1\r\n\r\n")) == (status, reason)
    record = sidecar.record("egress")
    assert (record["decision"], record["reason"]) == ("deny", reason)
    assert dns.questions == [] and not tls_origin.has_visitor()


@pytest.mark.parametrize("url, status, reason", [
    ("http://other.test/", 403, "not_allowed"),
    ("http://11.0.0.1/", 403, "ip_literal"),
    ("http://allowed.test:443/", 403, "port_not_allowed"),
    ("http://allowed.test:8080/", 403, "port_not_allowed"),
    ("http://allowed.test@other.test/", 400, "bad_request"),
    ("ftp://allowed.test/", 400, "bad_request"),
    ("/", 400, "bad_request"),
])
def test_refused_url_is_never_resolved(sidecar, dns, url, status, reason):
    assert refusal(sidecar.send(f"GET {url} HTTP/1.1\r\nHost: allowed.test\r\n\r\n")) == (status, reason)
    assert dns.questions == []


def test_https_url_without_connect_is_never_sent_in_clear(sidecar, dns):
    head = sidecar.send("GET https://allowed.test/ HTTP/1.1\r\nHost: allowed.test\r\n\r\n").read_head()
    assert head.status == 400 and "needs CONNECT" in head.line
    assert dns.questions == []


def test_refusal_names_the_target_the_cause_and_the_cure(sidecar):
    client = sidecar.ask_for("other.test:443")
    head = client.read_head()
    assert head.line == "HTTP/1.1 403 Postern not_allowed: the name is not on the allowlist"
    assert head["proxy-status"] == 'postern; error=http_request_denied; details="not_allowed"'
    body = client.read_all()
    assert b"other.test:443" in body and b"--allow" in body


def test_refusal_of_head_has_no_body(sidecar):
    client = sidecar.send("HEAD http://other.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n")
    assert client.read_head().status == 403
    assert client.read_all() == b""


@pytest.mark.parametrize("sent, gives_up", [(20_000_000, False), (0, False), (0, True)])
def test_refusal_survives_an_upload_that_is_still_coming(sidecar, sent, gives_up):
    client = sidecar.send("PUT http://other.test/ HTTP/1.1\r\nHost: other.test\r\n")
    client.send(b"Content-Length: 20000000\r\n\r\n" + bytes(sent))
    if gives_up:
        client.half_close()
    assert refusal(client) == (403, "not_allowed")


def test_client_that_half_closes_within_its_head_still_gets_the_refusal(sidecar):
    client = sidecar.send("GET http://allowed.test/ HTTP/1.1\r\n")
    client.half_close()
    assert refusal(client) == (400, "client_closed")


def test_isolated_mode_refuses_even_allowed_names(start, dns):
    sidecar = start(mode="isolated")
    assert refusal(sidecar.ask_for("allowed.test:443")) == (403, "isolated")
    assert refusal(sidecar.send("GET http://allowed.test/ HTTP/1.0\r\n\r\n")) == (403, "isolated")
    assert dns.questions == []


def test_empty_allowlist_allows_nothing(start):
    sidecar = start(allow_domains=[])
    assert refusal(sidecar.ask_for("allowed.test:443")) == (403, "not_allowed")
    assert "refusing everything" in sidecar.words()


def test_retries_after_a_refusal_get_the_same_answer(sidecar, dns):
    assert {refusal(sidecar.ask_for("telemetry.test:443")) for _ in range(50)} == {(403, "not_allowed")}
    assert dns.questions == []


def test_terminal_escape_in_a_target_is_escaped_wherever_it_is_shown(sidecar):
    answer = sidecar.send('CONNECT \x1b]0;x\x07\x9b"\xff.test:443 HTTP/1.1\r\n\r\n').read_all()
    assert answer.startswith(b"HTTP/1.1 400 ") and answer.replace(b"\n", b"").replace(b"\r", b"").isascii()
    assert b"\x1b" not in answer and "\x1b" not in sidecar.words()
    assert sidecar.record("egress")["target"] == '\\x1b]0;x\\x07\\x9b"\\xff.test'


@pytest.mark.parametrize("opening", [hello.real("allowed.test"), b"\x05\x01\x00"], ids=["tls", "socks"])
def test_another_protocol_is_told_so_at_once(sidecar, opening):
    assert "TLS or SOCKS" in sidecar.send(opening).read_head().line
