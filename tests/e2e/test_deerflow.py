"""An unmodified DeerFlow's docker commands drive the image of `postern image --deerflow`."""

import contextlib
import os
import signal
import time
import uuid

import pytest

from lab import deerflow, hello
from lab.operator import IMAGE
from lab.peers import eventually
from lab.sidecar import parse_log

pytestmark = pytest.mark.backends("new")

# Sends each argument, as hexadecimal, on one connection, and prints what comes back after each.
TALK = """
import socket, sys
proxy = socket.create_connection(("deer-flow-proxy-1", 3128), timeout=20)
for words in sys.argv[1:]:
    proxy.sendall(bytes.fromhex(words))
    sys.stdout.buffer.write(proxy.recv(4096))
"""


@pytest.fixture
def start_flow(postern, engine, cleanup):
    def start(*flags, **variables):
        cleanup.callback(engine.clear)
        return deerflow.DeerFlow(engine, postern("image", "--deerflow", *flags).stdout.strip(), **variables)

    return start


def talk(flow, *messages):
    return flow.inside("/usr/bin/python3", "-c", TALK, *(each.hex() for each in messages))


def get(flow, host):
    return talk(flow, f"GET http://{host}/page HTTP/1.1\r\nHost: {host}\r\n\r\n".encode()).decode()


def raise_and_show(flow, host):
    answer = get(flow, host)
    [request] = flow.call("pending")
    assert f"Sandbox network policy denied {host}:80 (request {request['request_id']})" in answer
    return request["request_id"]


def test_denial_each_decision_and_the_retry(start_flow, engine, site, dns, operator):
    site.put("page", "hello")
    dns.add("*.wild.test", "11.0.0.1")
    flow = start_flow()
    flow.start_sandbox(IMAGE, "sleep", "600")
    assert " 200 " in get(flow, "allowed.test") and flow.call("pending") == []

    assert talk(flow, b"CONNECT other.test:443 HTTP/1.1\r\n\r\n").startswith(b"HTTP/1.1 403")
    [request] = flow.call("pending")
    first = request.pop("request_id")
    assert str(uuid.UUID(first)) == first and abs(request.pop("created_at") - time.time()) < 60
    assert request == {"host": "other.test", "port": 443, "method": "CONNECT"} and flow.call("pending") == []
    assert flow.call("decide", first, "allow_sandbox", "--ttl", "300") is None
    flow.call("decide", first, "allow_sandbox", "--ttl", "300")
    flow.call("decide", first, "deny", "--ttl", "300", status=2)
    assert b" 200 " in talk(flow, b"CONNECT other.test:443 HTTP/1.1\r\n\r\n")

    denied = raise_and_show(flow, "other.test")  # the grant is for one port
    flow.call("decide", denied, "deny", "--ttl", "300")
    again = raise_and_show(flow, "other.test")
    assert again != denied and {request.host for request in site.requests} == {"allowed.test"}
    flow.call("decide", again, "allow_temporary", "--ttl", "3600")
    assert " 200 " in get(flow, "other.test")

    brief = raise_and_show(flow, "brief.wild.test")
    flow.call("decide", brief, "allow_temporary", "--ttl", "1")
    eventually(lambda: " 403 " in get(flow, "brief.wild.test"))
    flow.call("decide", brief, "allow_temporary", "--ttl", "3600")  # a repetition renews nothing
    assert " 403 " in get(flow, "brief.wild.test")

    log = engine.logs(flow.proxy)
    assert [each["decision"] for each in parse_log(log) if each["event"] == "approval"] == [
        "allow_sandbox", "deny", "allow_temporary", "allow_temporary"]
    assert "brief.wild.test" in operator("audit", "--denied", "--sandbox", flow.sandbox, "-", input=log.decode()).stdout


def test_unshown_requests_are_dropped_or_denied_and_unknown_calls_refused(start_flow, engine, dns):
    flow = start_flow()
    flow.start_sandbox(IMAGE, "sleep", "600")
    answers = [get(flow, host) for host in ("one.test", "two.test", "one.test")]
    ids = [answer.split("(request ")[1][:36] for answer in answers]
    assert [each["request_id"] for each in flow.call("pending")] == [ids[0]] == [ids[2]]
    flow.call("decide", ids[1], "allow_sandbox", "--ttl", "300", status=2)
    assert flow.call("pending") == [] and ids[1] not in get(flow, "two.test")
    assert flow.call("deny-pending") == 1 and flow.call("pending") == []

    for words in ([], ["serve"], ["pending", "--all"], ["decide", str(uuid.uuid4()), "deny", "--ttl", "300"],
                  ["decide", ids[0], "revoke"], ["decide", ids[0], "allow_temporary", "--ttl", "-1"],
                  ["decide", ids[0], "allow_sandbox", "--scope", "all"]):
        flow.call(*words, status=2)
    assert engine.run("exec", flow.proxy, "python", "other.py", check=False).returncode == 2
    assert not {"one.test", "two.test"} & dns.names_asked()


def test_relay_needs_exactly_one_token_and_finds_the_sandbox_anew(start_flow, engine):
    def status(*tokens):
        with contextlib.closing(flow.connect(*tokens)) as client:
            return client.read_head().status

    flow = start_flow()
    assert status(deerflow.TOKEN) == 502
    for _ in range(2):
        engine.run("rm", "--force", flow.sandbox, check=False)
        engine.run("run", "--detach", "--network=inner", IMAGE, "sleep", "600")  # takes the address that it had
        flow.start_sandbox(IMAGE, "httpd", "-f", "-p", "8080", "-h", "/bin")
        eventually(lambda: status(deerflow.TOKEN) == 200)
    assert [status(), status("wrong"), status(deerflow.TOKEN, deerflow.TOKEN)] == [403] * 3


def test_other_mode_is_isolated_and_an_empty_secret_admits_nobody(start_flow, engine):
    flow = start_flow(DEERFLOW_NETWORK_MODE="open", DEERFLOW_RELAY_TOKEN="")
    flow.start_sandbox(IMAGE, "sleep", "600")
    assert "Sandbox network policy denied allowed.test:80 (isolated)" in get(flow, "allowed.test")
    with contextlib.closing(flow.connect("")) as client:
        assert client.read_head().status == 403 and flow.call("pending") == []


@pytest.mark.parametrize("flags", [[], ["--ech", "outer", "--tag", "browser:1"]])
def test_ech_is_refused_unless_the_image_says_outer(start_flow, engine, tls_origin, flags):
    flow = start_flow(*flags, DEERFLOW_RECORD_DENIALS="0")
    flow.start_sandbox(IMAGE, "sleep", "600")
    greeting = hello.made_of(hello.server_name(b"allowed.test"), hello.extension(hello.ECH, bytes(42)))
    flow.inside("/usr/bin/python3", "-c", TALK + "proxy.sendall(sys.stdin.buffer.read())",
                b"CONNECT allowed.test:443 HTTP/1.1\r\n\r\n".hex(), input=greeting)
    assert tls_origin.accept().read_all() == (greeting if flags else b"")
    assert "(request" not in get(flow, "other.test") and flow.call("pending") == []


def test_retry_after_30_s_gets_a_new_card_and_each_card_takes_its_own_answer(start_flow, engine, site, dns):
    def approvals(card):
        return [each["decision"] for each in parse_log(engine.logs(flow.proxy))
                if each["event"] == "approval" and each["request_id"] == card.replace("-", "")]

    site.put("page", "hello")
    dns.add("*.wild.test", "11.0.0.1")
    flow = start_flow()
    flow.start_sandbox(IMAGE, "sleep", "600")
    rows = [  # the answers in their order, each to the old or the new card, and whether the name is then open
        ([("old", "deny"), ("new", "allow_sandbox")], True), ([("new", "deny"), ("old", "allow_sandbox")], True),
        ([("old", "allow_sandbox"), ("new", "deny")], True), ([("new", "deny"), ("old", "deny")], False),
        ([("old", "allow_sandbox"), ("new", "allow_sandbox")], True),
        ([("new", "allow_temporary"), ("old", "allow_sandbox")], True)]
    hosts = [f"n{number}.wild.test" for number in range(len(rows))]
    old = [raise_and_show(flow, host) for host in hosts]
    time.sleep(30)
    eventually(lambda: approvals(old[-1]) == ["revoke"])
    assert flow.call("pending") == []
    new = [raise_and_show(flow, host) for host in hosts]
    assert not set(old) & set(new)
    for number, (answers, is_open) in enumerate(rows):
        for which, decision in answers:
            card = (old if which == "old" else new)[number]
            for _ in range(2):
                flow.call("decide", card, decision, "--ttl", "300")
            assert approvals(card).count(decision) == 1
        assert (" 200 " in get(flow, hosts[number])) == is_open


def test_call_ends_when_the_sidecar_stands_still_and_the_request_is_kept(start_flow, engine):
    flow = start_flow()
    flow.start_sandbox(IMAGE, "sleep", "600")
    answer = get(flow, "other.test")
    processes = engine.run("top", flow.proxy, "-o", "pid,args").stdout.splitlines()
    [sidecar] = [int(line.split()[0]) for line in processes if b"--channel" in line]
    os.kill(sidecar, signal.SIGSTOP)
    result = engine.run("exec", flow.proxy, "python", deerflow.SCRIPT, "pending", check=False)
    os.kill(sidecar, signal.SIGCONT)
    assert result.returncode == 1 and b"has not confirmed the call within 5 s" in result.stderr
    assert flow.call("pending")[0]["request_id"] in answer


@pytest.mark.parametrize("variables, words", [
    ({"DEERFLOW_DENY_DOMAINS_JSON": "[]"}, "DEERFLOW_DENY_DOMAINS_JSON is unknown"),
    ({"DEERFLOW_ALLOW_DOMAINS_JSON": '"a.test"'}, "a JSON array of names"),
    ({"DEERFLOW_ALLOW_DOMAINS_JSON": '["*"]'}, "would match every name"),
    ({"DEERFLOW_SANDBOX_TARGET": "sandbox"}, "name and a port")])
def test_unknown_or_malformed_setting_starts_nothing_and_the_first_call_says_why(start_flow, engine, variables, words):
    with pytest.raises(AssertionError, match=words):
        start_flow(**variables)
    assert b"postern-proxy" not in engine.run("top", deerflow.DeerFlow.proxy, check=False).stdout


def test_unknown_command_is_refused(postern, engine):
    image = postern("image", "--deerflow").stdout.strip()
    result = engine.run("run", "--rm", "--network=none", *deerflow.flags_for({}), image, "python", "server.py",
                        check=False)
    assert result.returncode == 2 and b"only DeerFlow starts it" in result.stderr
