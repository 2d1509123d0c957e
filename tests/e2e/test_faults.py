"""Peers that break at any moment, and a sidecar that runs out of what it needs."""

import contextlib
import itertools
import os
import resource
import socket
import time

import pytest

from lab import hello
from lab.faults import Faults
from lab.peers import eventually, is_readable
from lab.sidecar import refusal

HELLO = hello.made_of(hello.server_name(b"allowed.test"))
POST = b"POST http://allowed.test/ HTTP/1.1\r\nHost: allowed.test\r\nTransfer-Encoding: chunked\r\n\r\n"
ANSWER = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
UPGRADE = b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"

# Each step is who sends what, and what the other end then has to see before the next step.
SCRIPTS = {
    "tunnel": [("client", b"CONNECT allowed.test:443 HT", None), ("client", b"TP/1.1\r\n\r\n", "dialled"),
               ("client", HELLO[:20], None), ("client", HELLO[20:], HELLO), ("origin", b"hi", b"hi")],
    "inner": [("client", b"CONNECT allowed.test:80 HTTP/1.1\r\n\r\n", "dialled"), ("client", b"GET / HTTP/1.0", None)],
    "websocket": [("client", b"GET http://allowed.test/ HTTP/1.1\r\nHost: allowed.test\r\n" + UPGRADE, b"\r\n\r\n"),
                  ("origin", b"HTTP/1.1 101 Go\r\n" + UPGRADE, b"\r\n\r\n")],
    "plain": [("client", POST + b"2\r\nab\r\n", b"ab\r\n"), ("client", b"0\r\n\r\n", b"0\r\n\r\n"),
              ("origin", ANSWER[:20], None), ("origin", ANSWER[20:] + b"2\r\nok\r\n", b"ok\r\n")],
}
HASTE = {"head_timeout": 2, "connect_timeout": 2, "idle_timeout": 2}


@pytest.fixture
def faults(tmp_path):
    return Faults.in_file(tmp_path / "faults")


def misbehave(peer, how):
    if how != "stall":
        getattr(peer, how)()


def is_over(sidecar, count):
    """Whether so many connections have had their last record."""
    return sum(each["event"] == "close" or each.get("decision") == "deny" for each in sidecar.records()) == count


@pytest.mark.parametrize("how", ["reset", "half_close", "stall"])
def test_either_peer_may_break_after_any_step(start, tls_origin, http_origin, how):
    sidecar = start(limits=HASTE)
    at_rest = sidecar.descriptors("socket")
    peers = []
    for name, script in SCRIPTS.items():
        for steps, side in itertools.product(range(len(script) + 1), ["client", "origin"]):
            ends = {"client": sidecar.connect()}
            for sender, data, seen in script[:steps]:
                ends[sender].send(data)
                if seen and "origin" not in ends:
                    ends["origin"] = (tls_origin if name == "tunnel" else http_origin).accept()
                if isinstance(seen, bytes):
                    ends["origin" if sender == "client" else "client"].read_through(seen)
                elif not seen:
                    ends["client"].is_quiet(0.02)  # the sidecar shows no sign of having read it
            misbehave(ends.get(side, ends["client"]), how)
            peers.append(ends)
    eventually(lambda: is_over(sidecar, len(peers)))
    for peer in itertools.chain(*map(dict.values, peers)):
        with contextlib.suppress(ConnectionError):
            assert peer.socket.fileno() < 0 or peer.read_all() is not None  # it has been let go, and does not hang
        peer.close()
    eventually(lambda: sidecar.descriptors("socket") == at_rest)


@pytest.mark.parametrize("how", ["reset", "half_close", "stall"])
def test_client_may_break_while_a_person_a_name_server_or_a_host_keeps_it_waiting(asking, dns, tls_origin, how):
    sidecar = asking(limits=HASTE, approval_wait=2)
    dns.add("slow.wild.test", "11.0.0.1")
    sidecar.tunnel("allowed.test", tls_origin)
    tls_origin.stop_answering()
    dns.hold()
    clients = [sidecar.ask_for(f"{name}:443") for name in ("asked.test", "slow.wild.test", "allowed.test")]
    eventually(lambda: "slow.wild.test" in dns.names_asked())
    for client in clients:
        misbehave(client, how)
    eventually(lambda: is_over(sidecar, 4))
    if how != "reset":
        assert [refusal(each)[1] for each in clients] == ["not_allowed", "dns_failure", "upstream_timeout"]


def test_five_thousand_trickling_clients_keep_no_honest_one_out(sidecar, tls_origin):
    tricklers = [sidecar.connect() for _ in range(5000)]
    for byte in b"CON":
        for client in tricklers:
            client.send(bytes([byte]))
        client, server = sidecar.tunnel("allowed.test", tls_origin)
        assert server.send("served") and client.read(6) == b"served"
        time.sleep(1)
    assert len(sidecar.records("egress")) == 3 and not any(is_readable(each.socket) for each in tricklers)


@pytest.mark.once
def test_readers_that_never_read_leave_memory_flat(sidecar, tls_origin, http_origin):
    writers = [end for _ in range(2) for end in sidecar.tunnel("allowed.test", tls_origin)]
    sidecar.send(POST + b"0\r\n\r\n")
    writers.append(http_origin.accept().send(ANSWER + b"7fffffff\r\n"))
    before = sidecar.resident_kib()
    assert all(each.send_until_blocked() < 64 << 20 for each in writers * 2)
    assert sidecar.resident_kib() - before < 1024


def cpu_seconds(sidecar):
    """clock_getcpuclockid(3)."""
    return time.clock_gettime(~sidecar.process.pid << 3 | 2)


@contextlib.contextmanager
def spare_descriptors(sidecar, count):
    pid = sidecar.process.pid
    taken = set(map(int, os.listdir(f"/proc/{pid}/fd")))
    limit = [number for number in range(1000) if number not in taken][count]
    before = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, before[1]))
    yield
    resource.prlimit(pid, resource.RLIMIT_NOFILE, before)


def test_without_descriptors_it_sleeps_relays_without_pipes_and_recovers(sidecar, tls_origin):
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    pipes, data = sidecar.descriptors("pipe"), os.urandom(8 << 20)
    with spare_descriptors(sidecar, 0):
        waiting = sidecar.ask_for("allowed.test:443")
        server.send_in_background(data)
        assert client.read(len(data)) == data and sidecar.descriptors("pipe") == pipes
        before = cpu_seconds(sidecar)
        assert waiting.is_quiet(1) and cpu_seconds(sidecar) - before < 0.1
    assert waiting.read_head().status == 200 and tls_origin.accept()
    with spare_descriptors(sidecar, 1):
        assert refusal(sidecar.ask_for("allowed.test:443")) == (503, "overloaded")
    sidecar.tunnel("allowed.test", tls_origin)


def exchange(sidecar, origin, request, last_bytes, answer):
    """Returns what the client gets. The origin may never be dialled, or be dropped, but gets nothing unrecorded."""
    allowed = sum(each["decision"] == "allow" for each in sidecar.records("egress"))
    client = sidecar.connect()
    with contextlib.closing(client), contextlib.suppress(OSError):
        client.send(request)
        eventually(lambda: origin.has_visitor() or is_readable(client.socket))
        if origin.has_visitor():
            with contextlib.closing(origin.accept()) as server, contextlib.suppress(ConnectionError):
                if server.socket.recv(8, socket.MSG_PEEK) not in (b"", b"CONNECT "):
                    assert sum(each["decision"] == "allow" for each in sidecar.records("egress")) > allowed
                with contextlib.suppress(AssertionError):
                    server.read_through(last_bytes)
                server.send(answer)
        client.half_close()
        return client.read_all()
    return b""


@pytest.mark.parametrize("kind", ["tunnel", "plain", "chained", "asked"])
def test_each_allocation_of_a_connection_may_fail(start, asking, faults, dns, listen, kind):
    dns.add("allowed.test", "11.0.0.1", ttl=0 if kind == "tunnel" else 300)
    origin = listen("11.0.0.1", {"plain": 80, "chained": 3129}.get(kind, 443))
    connect = b"CONNECT allowed.test:443 HTTP/1.1\r\n\r\n" + HELLO
    request, last_bytes, answer = {
        "tunnel": (connect, HELLO, b"whole"), "asked": (connect.replace(b"allowed", b"asked", 1), b"", b""),
        "plain": (POST + b"2\r\nab\r\n0\r\n\r\n", b"0\r\n\r\n", ANSWER + b"5\r\nwhole\r\n0\r\n\r\n"),
        "chained": (connect, b"\r\n\r\n", b"HTTP/1.1 403 whole\r\n\r\n")}[kind]
    wanted = {"asked": b"not_allowed", "chained": b"upstream_proxy_failure"}.get(kind, b"whole")
    for count in itertools.count(1):
        sidecar = (asking if kind == "asked" else start)(
            **faults.options, upload_limit="1 MB", upstream_proxy="11.0.0.1:3129" if kind == "chained" else None)
        faults.allocations_left = count
        exchange(sidecar, origin, request, last_bytes, answer)
        has_failed, faults.allocations_left = faults.allocations_left == 0, 0
        while origin.has_visitor():
            origin.accept().close()
        assert wanted in exchange(sidecar, origin, request, last_bytes, answer), (count, sidecar.records())
        assert sidecar.stop() == 0, sidecar.words()
        assert len(sidecar.records("egress")) + sum(each["lost"] for each in sidecar.records("gap")) >= 2
        if not has_failed:
            break
    assert count > 4


@pytest.mark.parametrize("sender", [0, 1], ids=["client", "origin"])
def test_tunnel_that_cannot_hold_its_bytes_is_cut(start, faults, tls_origin, sender):
    sidecar = start(**faults.options)
    ends = sidecar.tunnel("allowed.test", tls_origin)
    faults.allocations_left = 1
    ends[sender].send("lost")
    assert sidecar.record("close")["reason"] == "overloaded"
    with pytest.raises(ConnectionResetError):
        ends[1 - sender].socket.recv(4)


def test_wall_clock_may_jump_but_a_suspend_ends_grants_and_answers(asking, gateway, faults, dns, tls_origin):
    dns.add("asked.test", "11.0.0.1", ttl=200)
    sidecar = asking(**faults.options)
    refusal(sidecar.ask_for("asked.test:443"))
    gateway.decide(gateway.card("asked.test"), "allow_temporary")
    sidecar.record("approval")
    for days in 4000, -4000:
        faults.wall_clock_shift = days * 86400
        client, server = sidecar.tunnel("asked.test", tls_origin)
    years = [each["time"][:4] for each in sidecar.records("egress")]
    assert years[2] < years[0] < years[1] and dns.lookups_of("asked.test") == 1

    faults.suspended_for = 250
    sidecar.tunnel("asked.test", tls_origin)
    assert dns.lookups_of("asked.test") == 2
    faults.suspended_for = 301
    assert refusal(sidecar.ask_for("asked.test:443")) == (403, "not_allowed")
    assert server.send("open") and client.read(4) == b"open"
