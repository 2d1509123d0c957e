"""A sidecar on its own and the real gateway: requests, decisions, waiting, and restarts of each side."""

import pathlib
import re
import signal
import socket

import pytest

from lab import hello
from lab.gateway import DAY_MS
from lab.peers import eventually
from lab.sidecar import refusal


@pytest.fixture
def origin(dns, listen):
    """Port 443 of asked.test, which no rule covers."""
    dns.add("asked.test", "11.0.0.2")
    return listen("11.0.0.2", 443)


def attempt(sidecar, target="asked.test:443"):
    return refusal(sidecar.ask_for(target))[1]


def decided(gateway, sidecar, decision, host="asked.test"):
    """Raises the request, decides it, and waits until the sidecar knows."""
    count = len(sidecar.records("approval"))
    assert attempt(sidecar, f"{host}:443") == "not_allowed"
    card = gateway.decide(gateway.card(host), decision)
    sidecar.record("approval", count + 1)
    return card


@pytest.mark.parametrize("transport", ["url", "socket_url"])
def test_unlisted_name_is_refused_at_once_with_the_id_of_its_one_request(asking, gateway, dns, transport):
    sidecar = asking(url=getattr(gateway, transport))
    heads = [sidecar.ask_for(spelling).read_head() for spelling in ("asked.test:443", "ASKED.test.:443")]
    card = gateway.card("asked.test", attempts=2)
    assert (card["sandbox"], card["port"], card["waiting"], card["temporary_grant_ttl"]) == ("job", 443, 0, 300)
    for head in heads:
        assert head.status == 403 and head["x-postern-request-id"] == card["request_id"]
        assert card["request_id"] in head.line
    assert sidecar.record("egress", 2)["request_id"] == card["request_id"]
    assert len(gateway.listed("requests")) == 1 and dns.names_asked() == set()


def test_what_cannot_be_granted_raises_no_request(asking, gateway, dns):
    dns.add("inside.wild.test", "10.0.0.7")
    sidecar = asking()
    for target in ("11.0.0.2:443", "asked.test:22", "denied.wild.test:443", "intranet:443", "app.localhost:443",
                   "printer.local:443", "db.corp.internal:443", "inside.wild.test:443"):
        head = sidecar.ask_for(target).read_head()
        assert (head.status, head.all("x-postern-request-id")) == (403, [])
    attempt(sidecar, "last.test:443")
    assert [gateway.card("last.test")["request_id"]] == [each["request_id"] for each in gateway.listed("requests")]


@pytest.mark.parametrize("flags, settings", [(["--non-interactive"], {}), ([], {"approval": "deny"}),
                                             ([], {"mode": "isolated"})])
def test_sidecar_that_may_not_ask_refuses_at_once_and_raises_no_card(asking, gateway, flags, settings):
    head = asking("--wait", "600", *flags, **settings).ask_for("asked.test:443").read_head()
    assert (head.status, head.all("x-postern-request-id")) == (403, [])
    eventually(lambda: gateway("GET", "/v1/sandboxes")["sandboxes"][0]["connected"])
    assert gateway.listed("requests") == []


@pytest.mark.parametrize("decision", ["allow_temporary", "allow_sandbox"])
def test_grant_opens_one_name_and_port_for_one_sandbox(asking, gateway, origin, decision):
    sidecar, neighbour = asking(), asking(name="other")
    card = decided(gateway, sidecar, decision)
    assert not origin.has_visitor()  # nothing is replayed
    sidecar.tunnel("asked.test", origin)
    assert sidecar.record("egress", 2).items() >= {"decision": "allow", "request_id": card["request_id"]}.items()
    assert sidecar.record("approval").items() >= {"decision": decision, "decided_by": "operator"}.items()
    assert {attempt(sidecar, "asked.test:80"), attempt(sidecar, "www.asked.test:443"), attempt(neighbour)} == {
        "not_allowed"}


def test_grant_opens_neither_a_private_address_nor_another_server_name(asking, gateway, dns, origin):
    dns.add("inside.test", "10.0.0.7")
    sidecar = asking()
    for host in "inside.test", "asked.test":
        decided(gateway, sidecar, "allow_sandbox", host)
    assert attempt(sidecar, "inside.test:443") == "private_address"
    sidecar.established("asked.test:443").send(hello.made_of(hello.server_name(b"other.test"))).read_all()
    assert sidecar.record("egress", 4)["reason"] == "sni_mismatch" and gateway.listed("requests") == []


def test_denial_is_remembered_until_it_is_revoked(asking, gateway, dns):
    sidecar = asking()
    card = decided(gateway, sidecar, "deny")
    assert attempt(sidecar) == "denied_by_user" and gateway.listed("requests") == []
    gateway.revoke(card)
    assert sidecar.record("approval", 2)["decision"] == "revoke"
    assert attempt(sidecar) == "not_allowed" and gateway.card("asked.test")["request_id"] != card["request_id"]
    assert dns.names_asked() == set()


def test_revoking_closes_the_connections_of_that_grant_alone(asking, gateway, origin, tls_origin):
    sidecar = asking()
    card = decided(gateway, sidecar, "allow_sandbox")
    client, server = sidecar.tunnel("asked.test", origin)
    bystander, its_server = sidecar.tunnel("allowed.test", tls_origin)
    gateway.revoke(card)
    for end in client, server:
        with pytest.raises((ConnectionResetError, AssertionError)):
            end.read(1)
    assert sidecar.record("close")["reason"] == "revoked"
    bystander.send(b"still here")
    assert its_server.read(10) == b"still here" and attempt(sidecar) == "not_allowed"


def test_restarted_sidecar_gets_its_grant_back_with_the_first_expiry(asking, gateway, origin):
    first = asking()
    card = decided(gateway, first, "allow_temporary")
    first.process.kill()
    first.wait()
    gateway.edit_database("UPDATE requests SET expires_at = expires_at - 295000")

    second = asking()
    assert second.record("approval")["seconds_left"] <= 5
    client, server = second.tunnel("asked.test", origin)
    eventually(lambda: gateway.listed("history")[0]["status"] == "expired")
    assert attempt(second) == "not_allowed" and gateway.card("asked.test")["request_id"] != card["request_id"]
    assert gateway.decide(card, "allow_temporary")["status"] == "expired"
    client.send(b"expiry closes nothing")
    assert server.read(6) == b"expiry"
    gateway.revoke(card)
    assert second.record("close")["reason"] == "revoked"


def test_grant_is_listed_and_revoked_after_the_wall_clock_has_jumped(asking, gateway, origin):
    sidecar = asking()
    card = decided(gateway, sidecar, "allow_temporary")
    sidecar.tunnel("asked.test", origin)
    gateway.restart_after_jump(40 * DAY_MS)
    assert [each["request_id"] for each in gateway.listed("grants")] == [card["request_id"]]
    gateway.operator("revoke", "job", "asked.test")
    assert sidecar.record("close")["reason"] == "revoked" and attempt(sidecar) == "not_allowed"


def test_new_sandbox_under_an_old_name_inherits_nothing(asking, gateway, origin, tmp_path):
    decided(gateway, asking(), "allow_sandbox")
    (tmp_path / "job.token").unlink()
    assert attempt(asking()) == "not_allowed"


def test_sidecar_whose_token_has_ended_forgets_its_grants(asking, gateway, origin):
    sidecar = asking()
    decided(gateway, sidecar, "allow_sandbox")
    sidecar.tunnel("asked.test", origin)
    gateway.operator("token", "job", "--end")
    assert sidecar.record("close")["reason"] == "revoked" and sidecar.record("approvals_void")
    eventually(lambda: "its sandbox has ended" in sidecar.words())
    assert attempt(sidecar) == "not_allowed" and gateway.listed("grants") == []


def test_waiting_connections_go_on_with_what_they_had_sent(asking, gateway, dns, listen):
    dns.add("asked.test", "11.0.0.2")
    origin = listen("11.0.0.2", 80)
    sidecar = asking("--wait", "600")
    request = "POST http://asked.test/ HTTP/1.1\r\nHost: asked.test\r\nContent-Length: 4\r\n\r\nbody"
    clients = [sidecar.send(request) for _ in range(3)]
    gateway.card("asked.test", waiting=3)
    clients.pop().reset()
    card = gateway.card("asked.test", waiting=2, attempts=3)
    assert clients[0].is_quiet() and dns.names_asked() == set()
    gateway.decide(card, "allow_temporary")
    for _ in clients:
        server = origin.accept()
        assert (server.read_head().line, server.read(4)) == ("POST / HTTP/1.1", b"body")
        server.send("HTTP/1.1 204 No Content\r\n\r\n")
    assert [client.read_head().status for client in clients] == [204, 204]


@pytest.mark.parametrize("framing", ["Content-Length: 300000", "Transfer-Encoding: chunked"])
def test_upload_whose_client_could_leave_unseen_does_not_wait(asking, gateway, framing):
    client = asking("--wait", "600").send(f"PUT http://asked.test/ HTTP/1.1\r\nHost: asked.test\r\n{framing}\r\n\r\n")
    assert refusal(client) == (403, "not_allowed") and gateway.card("asked.test", waiting=0)


def test_revoke_says_when_the_sidecar_has_yet_to_hear_it(asking, gateway, origin):
    sidecar = asking()
    decided(gateway, sidecar, "allow_sandbox")
    sidecar.process.send_signal(signal.SIGSTOP)
    gateway.stop()
    assert gateway.operator("gateway", "--detach", "--listen", str(gateway.port)).stdout.startswith(gateway.url)
    gateway.operator("gateway", "--stop")
    assert gateway.operator("gateway", "--detach").stdout.startswith(gateway.url)
    assert "its sidecar is not connected" in gateway.operator("revoke", "job", "asked.test").stderr
    sidecar.process.send_signal(signal.SIGCONT)
    assert sidecar.record("approval", 2)["decision"] == "revoke"


def test_waiting_ends_with_a_denial_or_the_deadline_after_which_the_card_stays(asking, gateway):
    patient, hasty = asking(approval_wait=600), asking("--wait", "1", name="hasty")
    client = patient.ask_for("asked.test:443")
    gateway.decide(gateway.card("asked.test", waiting=1), "deny")
    assert refusal(client) == (403, "denied_by_user")
    assert attempt(hasty) == "not_allowed"
    gateway.card("asked.test", sandbox="hasty", waiting=0)


def test_sidecar_stops_while_a_connection_waits(asking, gateway):
    sidecar = asking("--wait", "600")
    client = sidecar.ask_for("asked.test:443")
    gateway.card("asked.test", waiting=1)
    sidecar.process.terminate()
    assert client.read_head().status == 503 and sidecar.wait() == 0
    eventually(lambda: gateway.listed("requests") == [])


def test_killed_gateway_loses_no_decision_and_gets_each_waiting_request_once(asking, gateway, origin, tls_origin):
    sidecar = asking()
    attempt(sidecar), attempt(sidecar, "before.test:443")
    card, _ = gateway.card("asked.test"), gateway.card("before.test")
    sidecar.process.send_signal(signal.SIGSTOP)
    gateway.decide(card, "allow_sandbox")
    gateway.stop(signal.SIGKILL)
    sidecar.process.send_signal(signal.SIGCONT)

    sidecar.tunnel("allowed.test", tls_origin)
    assert [attempt(sidecar, "meanwhile.test:443") for _ in range(3)] == ["not_allowed"] * 3
    eventually(lambda: "Requests wait for it" in sidecar.words())
    gateway.start()
    gateway.card("meanwhile.test", attempts=3)
    assert [each["host"] for each in gateway.listed("requests")] == ["before.test", "meanwhile.test"]
    sidecar.tunnel("asked.test", origin)
    assert len(sidecar.records("approval")) == 1


def resident_kib(process):
    return int(re.search(r"VmRSS:\s*(\d+)", pathlib.Path(f"/proc/{process.pid}/status").read_text())[1])


@pytest.mark.once
def test_ten_thousand_names_leave_memory_bounded_and_other_cards_usable(asking, gateway, origin):
    def flood(numbers):
        for number in numbers:
            with socket.create_connection(flooder.address) as client:
                client.sendall(b"CONNECT n%d.%s.test:443 HTTP/1.1\r\n\r\n" % (number, b"x" * 60))
                assert client.recv(12) == b"HTTP/1.1 403"

    flooder, neighbour = asking(name="flooder"), asking()
    flood(range(1000))
    eventually(lambda: len(gateway.listed("requests")) == 256)
    before = [resident_kib(each.process) for each in (flooder, gateway)]
    flood(range(1000, 10000))
    growth = [resident_kib(each.process) - kib for each, kib in zip((flooder, gateway), before)]
    assert max(growth) < 1024 or "sanitize" in str(flooder.process.args[0]), growth
    assert "too many requests" in flooder.ask_for("one-more.test:443").read_head().line

    attempt(neighbour)
    gateway.card("asked.test")
    assert [each["sandbox"] for each in gateway.listed("requests", "limit=2")] == ["flooder", "job"]
    assert len(gateway.listed("requests")) == 257
    decided(gateway, neighbour, "allow_temporary")
    neighbour.tunnel("asked.test", origin)


def test_reload_that_shortens_the_ttl_shows_on_a_standing_card(asking, gateway):
    sidecar = asking()
    attempt(sidecar)
    gateway.card("asked.test", temporary_grant_ttl=300)
    sidecar.reload(temporary_grant_ttl=30)
    assert gateway.decide(gateway.card("asked.test", temporary_grant_ttl=30), "allow_temporary")["seconds_left"] <= 30
