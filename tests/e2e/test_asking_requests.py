"""Cards for single requests: a grant covers one method and one path, whatever the gateway's age."""

import contextlib
import json

import pytest

from lab.gateway import new_request
from lab.messages import Client
from lab.operator import Operator
from lab.peers import eventually
from lab.release import AnyGateway, AnySidecar
from lab.sidecar import refusal

RULES = [{"host": "allowed.test", "allow": ["read"], "ask": ["* /merges/*"], "deny": ["* /merges/main"]}]


@pytest.fixture
def server(serve):
    return serve("2")


@pytest.fixture
def sidecar(asking, server):
    return asking(requests=RULES, approval_wait=30)


def waiting_card(gateway, loop, waiting=1):
    loop.run_for(0.02)
    return gateway.card("allowed.test", waiting=waiting)


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_request_waits_and_once_lets_exactly_one_through(sidecar, gateway, server, loop, version):
    both = [Client(loop, sidecar, version).request("POST", "/merges/7?key=private", body=b"{}") for _ in range(2)]
    card = waiting_card(gateway, loop, 2)
    assert (card["method"], card["path"]) == ("POST", "/merges/7") and server.got_nothing_more()
    assert gateway.decide(card, "allow_once")["status"] == "once"
    request = server.take()
    assert (request[":path"], request.read_all()) == ("/merges/7?key=private", b"{}")
    request.respond(body=b"")
    second = waiting_card(gateway, loop)
    assert second["request_id"] != card["request_id"] and server.got_nothing_more() and gateway.listed("grants") == []
    gateway.decide(second, "deny")
    assert sorted(each.status for each in both) == [200, 403]
    assert sidecar.record("request")["grant"] == "allow_once" and "/merges/7" not in sidecar.log_path.read_text()
    assert "private" not in gateway.edit_database(".dump")


@pytest.mark.parametrize("decision", ["allow_temporary", "allow_sandbox"])
def test_grant_covers_that_method_and_path_alone(asking, gateway, server, loop, decision):
    sidecar = asking(requests=RULES)
    client = Client(loop, sidecar, "2")
    refused = client.request("POST", "/merges/7")
    assert refused.refusal == (403, "request_not_allowed")
    card = gateway.card("allowed.test")
    assert refused["x-postern-request-id"] == card["request_id"]
    gateway.decide(card, decision)
    sidecar.record("approval")
    for _ in range(2):
        server.serve(client.request("POST", "/merges/7"))
    for method, path in ("DELETE", "/merges/7"), ("POST", "/merges/8"), ("POST", "/other"), ("POST", "/merges/main"):
        assert client.request(method, path).status == 403
    cards = eventually(lambda: [each for each in [gateway.listed("requests")] if len(each) == 2])[0]
    assert [(each["method"], each["path"]) for each in cards] == [("DELETE", "/merges/7"), ("POST", "/merges/8")]


def test_revocation_cuts_that_request_and_no_other(sidecar, gateway, server, loop):
    client, asked = Client(loop, sidecar, "2"), {}
    for path in "/merges/1", "/merges/2":
        asked[path] = client.request("PUT", path)
        gateway.decide(waiting_card(gateway, loop), "allow_sandbox")
        request = server.take().respond()
    assert "PUT allowed.test:443/merges/1" in gateway.operator("grants").stdout
    gateway.operator("revoke", "job", "PUT https://allowed.test/merges/1")
    assert asked["/merges/1"].breaks() and request.send(b"on").end() and asked["/merges/2"].read_all() == b"on"
    assert [each["path"] for each in gateway.listed("grants")] == ["/merges/2"]
    gateway.operator("revoke", "job", "allowed.test")
    assert gateway.listed("grants") == []


def test_client_that_leaves_waits_no_more_and_its_once_serves_the_retry(sidecar, gateway, server, loop):
    asked = Client(loop, sidecar, "1.1").request("POST", "/merges/7")
    waiting_card(gateway, loop)
    asked.cancel()
    card = waiting_card(gateway, loop, 0)
    assert "POST allowed.test:443/merges/7" in gateway.operator("approvals").stdout
    assert "--save adds whole hosts" in gateway.operator("approve", card["request_id"], "--save", "p", status=1).stderr
    assert "once" in gateway.operator("approve", card["request_id"], "--for", "once").stderr
    sidecar.record("approval")
    server.serve(Client(loop, sidecar, "1.1").request("POST", "/merges/7"))


def test_restarted_sidecar_gets_its_grants_back_but_no_second_once(asking, gateway, server, loop):
    sidecar = asking(requests=RULES, approval_wait=30)
    for path, decision in ("/merges/1", "allow_once"), ("/merges/2", "allow_sandbox"):
        asked = Client(loop, sidecar, "2").request("PUT", path)
        gateway.decide(waiting_card(gateway, loop), decision)
        server.serve(asked)
    sidecar.stop()
    sidecar = asking(requests=RULES)
    sidecar.record("approval")
    client = Client(loop, sidecar, "2")
    server.serve(client.request("PUT", "/merges/2"))
    assert client.request("PUT", "/merges/1").status == 403


def test_otherwise_ask_needs_a_gateway_and_a_policy_that_prompts(start, asking, gateway, server, loop):
    rules = [{"host": "allowed.test", "otherwise": "ask"}]
    for sidecar in start(requests=rules), asking("--non-interactive", requests=rules):
        refused = Client(loop, sidecar, "2").request()
        assert refused.refusal == (403, "request_not_allowed") and refused.all("x-postern-request-id") == []
    assert Client(loop, asking(requests=rules, name="other"), "2").request(path="/a").status == 403
    assert gateway.card("allowed.test")["sandbox"] == "other"


def test_gateway_keeps_the_two_kinds_apart(gateway):
    _, token = gateway.enrol("job")
    whole, single = new_request("a.test"), new_request("a.test", method="POST", path="/x")
    gateway.report(token, http_requests=[whole], status=400)
    gateway.report(token, http_requests=[{**single, "path": "/x\n"}], status=400)
    gateway.report(token, whole, http_requests=[single])
    gateway.decide(whole, "allow_once", status=400)
    gateway.decide(single, "allow_sandbox")
    answer = gateway("GET", "/v1/sidecar/decisions", token=token)
    assert answer["decisions"] == [] and [each["path"] for each in answer["http_decisions"]] == ["/x"]
    assert [each["request_id"] for each in gateway.listed("requests")] == [whole["request_id"]]


def test_released_gateway_shows_no_card_for_the_whole_host(release, start, server, loop, cleanup, tmp_path):
    operator = cleanup.enter_context(contextlib.closing(Operator(release.programs)))
    gateway = cleanup.enter_context(contextlib.closing(AnyGateway(operator, release)))
    (tmp_path / "token").write_text(operator("token", "job").stdout)
    sidecar = start("--gateway", gateway.url, "--token-file", tmp_path / "token", requests=RULES)
    assert Client(loop, sidecar, "2").request("POST", "/merges/7").status == 403
    eventually(lambda: "too old to ask about single requests" in sidecar.words())
    sidecar.ask_for("asked.test:443")
    assert [gateway.card("asked.test")["request_id"]] == [each["request_id"] for each in gateway.listed("requests")]


def test_released_sidecar_takes_no_grant_for_the_whole_host(release, gateway, cleanup, tmp_path):
    _, token = gateway.enrol("job")
    single, whole = new_request("a.test", method="POST", path="/x"), new_request("b.test")
    gateway.report(token, whole, http_requests=[single])
    for each in single, whole:
        gateway.decide(each, "allow_sandbox")
    (tmp_path / "token").write_text(token)
    (tmp_path / "policy.yaml").write_text(json.dumps({"network": {"allow_domains": ["allowed.test"]}}))
    sidecar = AnySidecar([release.programs / "postern-proxy", "--config", tmp_path / "policy.yaml", "--gateway",
                          gateway.url, "--token-file", tmp_path / "token", "--listen", "127.0.0.1:0"], tmp_path)
    cleanup.callback(sidecar.stop)
    assert sidecar.record("approval")["host"] == "b.test"
    assert refusal(sidecar.ask_for("a.test:443"))[1] == "not_allowed"
