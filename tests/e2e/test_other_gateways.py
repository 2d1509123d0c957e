"""A sidecar and gateways that are not ours: broken ones, one behind TLS, and the example in the docs."""

import json
import os
import subprocess
import sys

import pytest

from lab.gateway import check_against_the_document
from lab.peers import Peer, eventually
from lab.sidecar import refusal

GRANT = {"request_id": "a" * 32, "host": "asked.test", "port": 443, "decision": "allow_sandbox"}


def answer(*decisions, status=200, revision=1):
    body = json.dumps({"revision": revision, "decisions": decisions})
    return f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n\r\n{body}"


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text("a-token\n")
    return tmp_path / "token"


@pytest.fixture
def scripted(listen):
    return listen("127.0.0.1", 7171)


@pytest.fixture
def caller(start, scripted, token_file, dns):
    dns.add("asked.test", "11.0.0.1")
    return start("--gateway", "http://127.0.0.1:7171/base/", "--token-file", token_file)


def reply(scripted, text):
    call = scripted.accept()
    head = call.read_head()
    call.send_in_background(text, call.half_close)
    return head


def test_calls_follow_the_document_and_a_chunked_answer_is_read(caller, scripted, tls_origin):
    body = json.dumps({"revision": 7, "decisions": [GRANT], "later": True})
    head = reply(scripted, f"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n{body}\r\n0\r\n\r\n")
    assert head.line == "GET /base/v1/sidecar/decisions?after=0&wait=0 HTTP/1.1"
    assert (head["authorization"], head["host"]) == ("Bearer a-token", "127.0.0.1:7171")
    calls = {head.line: (call, head) for call in [scripted.accept() for _ in range(3)] for head in [call.read_head()]}
    assert "GET /base/v1/sidecar/decisions?after=7&wait=25 HTTP/1.1" in calls
    caller.tunnel("asked.test", tls_origin)
    for route in "/v1/sidecar/summary", "/v1/sidecar/requests":
        call, head = calls[f"PUT /base{route} HTTP/1.1"]
        report = json.loads(call.read(int(head["content-length"])))
        check_against_the_document("PUT", route, report, 200, {})
    assert report["allow_domains"] == ["*.wild.test", "allowed.test"]


HINTS = "HTTP/1.1 103 Early Hints\r\nLink: </page.css>; rel=preload\r\n\r\n"


@pytest.mark.parametrize("interim", [HINTS, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 199 X\r\n\r\n" + HINTS * 14],
                         ids=["one", "sixteen"])
def test_interim_answers_of_a_front_end_are_passed_over(caller, scripted, interim):
    reply(scripted, interim + answer(GRANT))
    assert caller.record("approval")["host"] == "asked.test"


BROKEN = {
    "only interim": HINTS, "too many interim": HINTS * 17 + answer(GRANT),
    "switch": "HTTP/1.1 101 Switching Protocols\r\n\r\n" + answer(GRANT),
    "silence": "", "not HTTP": "\0\xff" * 100, "not JSON": "HTTP/1.1 200 OK\r\n\r\n<html>",
    "cut short": answer(GRANT)[:-2], "unauthenticated": answer(GRANT, status=401), "error": answer(GRANT, status=500),
    "redirect": answer(GRANT, status=302), "no revision": answer(GRANT, revision=None),
    "one bad of two": answer(GRANT, {**GRANT, "decision": "allow"}), "wildcard": answer({**GRANT, "host": "*.test"}),
    "no time": answer({**GRANT, "decision": "allow_temporary"}), "port": answer({**GRANT, "port": 65536 + 443}),
    "endless": "HTTP/1.1 200 OK\r\n\r\n" + " " * (20 << 20), "deep": "HTTP/1.1 200 OK\r\n\r\n" + "[" * 100000,
    "escapes": 'HTTP/1.1 400 X\r\n\r\n{"message": "\\u001b[2J"}',
}


@pytest.mark.parametrize("fault", BROKEN)
def test_broken_answer_allows_nothing_and_the_call_is_made_again(caller, scripted, tls_origin, fault):
    reply(scripted, BROKEN[fault])
    assert "after=0" in scripted.accept().read_head().line
    assert refusal(caller.ask_for("asked.test:443")) == (403, "not_allowed")
    caller.tunnel("allowed.test", tls_origin)
    assert "nothing new is granted" in caller.words() and "\x1b" not in caller.words()


def test_gateway_that_never_answers_stalls_nothing(caller, tls_origin):
    caller.tunnel("allowed.test", tls_origin)
    assert refusal(caller.ask_for("asked.test:443")) == (403, "not_allowed")


def test_gateway_cannot_grant_what_the_policy_rules_out(caller, scripted):
    hosts = "denied.wild.test", "db.internal", "asked.test"
    reply(scripted, answer(*({**GRANT, "host": host, "port": 22 if host == "asked.test" else 443} for host in hosts)))
    scripted.accept()
    assert [refusal(caller.ask_for(each))[1] for each in ("denied.wild.test:443", "db.internal:443", "asked.test:22")
            ] == ["denied_by_rule", "not_allowed", "port_not_allowed"]


@pytest.mark.parametrize("host, is_trusted, complaint", [
    ("other.test", True, None), ("other.test", False, "not trusted"), ("wrong.test", True, "for another name"),
    ("11.0.0.3", True, "for another name")])
def test_gateway_behind_tls_needs_a_trusted_certificate_for_its_name(start, dns, listen, authority, token_file,
                                                                     host, is_trusted, complaint):
    for name in "other.test", "wrong.test":
        dns.add(name, "11.0.0.3")
    server = listen("11.0.0.3", 443)
    sidecar = start("--gateway", f"https://{host}", "--token-file", token_file, "--allow", "other.test",
                    popen={"env": {**os.environ, **({"SSL_CERT_FILE": str(authority.file)} if is_trusted else {})}})
    raw = server.accept().socket
    if complaint:
        with pytest.raises(OSError):
            authority.context.wrap_socket(raw, server_side=True).recv(1)
        eventually(lambda: complaint in sidecar.words())
        return
    call = Peer(authority.context.wrap_socket(raw, server_side=True))
    assert call.read_head()["authorization"] == "Bearer a-token"
    call.send(answer(GRANT)).close()
    assert sidecar.record("approval")["host"] == "asked.test"
    assert refusal(sidecar.ask_for("other.test:443")) == (403, "denied_by_rule")  # the way to the gateway itself


@pytest.mark.parametrize("url, token, words", [
    ("ftp://gateway.test", "t", "write it like http://"), ("http://127.0.0.1:7070/#token=secret", "t", "leave out"),
    ("unix:relative", "t", "must be absolute"), ("http://127.0.0.1", "", "it is empty"),
    ("http://127.0.0.1", "two\nlines", "only the token"), ("http://127.0.0.1", None, "give --token-file too")])
def test_mistake_in_the_gateways_flags_is_named(programs, token_file, url, token, words):
    token_file.write_text(token or "")
    result = subprocess.run([programs / "postern-proxy", "--allow", "a.test", "--gateway", url,
                             *([] if token is None else ["--token-file", token_file])], capture_output=True, text=True)
    assert result.returncode == 2 and words in result.stderr and "secret" not in result.stderr


def test_example_gateway_serves_a_launcher(postern, root, site, cleanup):
    site.put("file", "fetched")
    token = postern.write("operator.token", "the-operators-token\n")
    example = subprocess.Popen([sys.executable, root / "docs/examples/gateway.py", "7171", token],
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    cleanup.callback(lambda: (example.kill(), example.communicate()))
    assert "listening" in example.stdout.readline()
    example.stdin.write("t\nd\n")
    example.stdin.flush()
    result = postern.sh("cat operator.token; busybox wget -qO- http://other.test/file http://allowed.test/file",
                        "--gateway", "http://127.0.0.1:7171", "--token-file", token, "--wait", "60", status=1)
    assert result.stdout == "fetched" and "allowed.test:80: denied_by_user" in result.stderr


def test_launcher_says_when_a_remote_gateway_has_not_heard_of_the_end(postern, gateway):
    run = postern.start("run", "--gateway", gateway.url, "--token-file", gateway.token_file, "--", "sh", "-c",
                        "busybox wget -q http://asked.test/; cat", stdin=subprocess.PIPE)
    gateway.card("asked.test")
    gateway.stop()
    assert "may not know that the sandbox has ended" in run.communicate("")[1]
