"""An open tunnel: whole bytes, back-pressure, half-close, and nothing held while idle."""

import contextlib
import fcntl
import random
import signal
import socket
import sys
import termios
import time

import pytest

from lab.peers import eventually

SPARE_PIPE_DESCRIPTORS = 8


def noise(seed, size):
    return random.Random(seed).randbytes(size)


@pytest.mark.parametrize("memory_mib", [64, 1], ids=["pipes", "short of pipes"])
def test_streams_stay_whole_and_apart_in_both_directions(start, tls_origin, memory_mib):
    sidecar = start(limits={"memory_mib": memory_mib})
    ends = [end for _ in range(4) for end in sidecar.tunnel("allowed.test", tls_origin)]
    for number, end in enumerate(ends):
        end.send_in_background(noise(number, 12 << 20), then=end.half_close)
    for number, end in enumerate(ends):
        assert end.read_all() == noise(number ^ 1, 12 << 20)


@pytest.mark.parametrize("first", ["client", "origin"])
def test_side_that_half_closes_still_gets_its_answer(sidecar, tls_origin, first):
    ends = sidecar.tunnel("allowed.test", tls_origin)
    asker, answerer = ends if first == "client" else reversed(ends)
    asker.send("question").half_close()
    assert answerer.read_all() == b"question"
    answerer.send_in_background(noise(1, 1 << 20), then=answerer.close)
    assert asker.read_all() == noise(1, 1 << 20)
    assert sidecar.record("close")["ended_by"] == first


@pytest.mark.parametrize("leaver", ["client", "origin"])
@pytest.mark.parametrize("has_half_closed", [False, True])
def test_reset_on_one_side_resets_the_other(sidecar, tls_origin, leaver, has_half_closed):
    ends = sidecar.tunnel("allowed.test", tls_origin)
    leaving, staying = ends if leaver == "client" else reversed(ends)
    if has_half_closed:
        staying.half_close()
        assert leaving.read_all() == b""
    leaving.send("half").reset()
    assert staying.read(4) == b"half"
    with pytest.raises(ConnectionResetError):
        staying.read_all()
    assert [sidecar.record("close")[key] for key in ("ended_by", "reason")] == [leaver, "connection_reset"]


@pytest.mark.parametrize("leaver", ["client", "origin"])
def test_reset_waits_for_the_bytes_before_it(sidecar, tls_origin, leaver):
    ends = sidecar.tunnel("allowed.test", tls_origin)
    leaving, staying = ends if leaver == "client" else reversed(ends)
    sent = leaving.send_until_blocked()
    unacknowledged = int.from_bytes(fcntl.ioctl(leaving.socket, termios.TIOCOUTQ, bytes(4)), sys.byteorder)
    leaving.reset()
    staying.send(bytes(32 << 20))  # a peer that writes before it reads must not be stuck
    staying.read(sent - unacknowledged)
    with pytest.raises(ConnectionResetError):
        staying.read_all()


@pytest.mark.parametrize("leaver", ["client", "origin"])
def test_writer_learns_that_a_side_that_closed_has_gone(sidecar, tls_origin, leaver):
    ends = sidecar.tunnel("allowed.test", tls_origin)
    leaving, staying = ends if leaver == "client" else reversed(ends)
    leaving.send("whole").close()
    assert staying.read_all() == b"whole"
    with pytest.raises(ConnectionError):
        staying.send(bytes(64 << 20))
    assert "reason" not in sidecar.record("close")


def test_stop_resets_only_the_direction_that_has_not_finished(sidecar, tls_origin):
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    client.send("whole").half_close()
    assert server.read_all() == b"whole"
    for number in signal.SIGTERM, signal.SIGINT:
        sidecar.process.send_signal(number)
    assert sidecar.wait() == 0
    with pytest.raises(ConnectionResetError):
        client.read_all()
    assert server.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == 0


def test_reader_that_stalls_holds_back_its_writer_and_nobody_else(sidecar, tls_origin):
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    sent = server.send_until_blocked()
    assert sent < 256 << 20
    other_client, other_server = sidecar.tunnel("allowed.test", tls_origin)
    other_server.send("not held up")
    assert other_client.read(11) == b"not held up"
    server.close()
    assert len(client.read_all()) == sent


def test_bytes_left_in_a_pipe_never_reach_another_tunnel(sidecar, tls_origin):
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    server.send_until_blocked()
    client.reset()
    sidecar.record("close")
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    server.send("mine").close()
    assert client.read_all() == b"mine"


def test_idle_tunnels_hold_no_pipe_and_no_buffer(start, tls_origin):
    sidecar = start(limits={"memory_mib": 2})
    at_rest = sidecar.descriptors("pipe")
    for _ in range(300):
        client, server = sidecar.tunnel("allowed.test", tls_origin)
        for source, sink in (client, server), (server, client):
            source.send(bytes(32 << 10))
            sink.read(32 << 10)
    assert at_rest < sidecar.descriptors("pipe") <= at_rest + SPARE_PIPE_DESCRIPTORS


def test_quiet_connections_outlast_the_other_timeouts(start, tls_origin, http_origin):
    sidecar = start(limits={"head_timeout": 1, "connect_timeout": 1})
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    waiting = sidecar.send("GET http://allowed.test/ HTTP/1.0\r\n\r\n")
    assert client.is_quiet(2) and waiting.is_quiet(0)
    server.send("late")
    http_origin.accept().send("HTTP/1.1 204 Late\r\n\r\n")
    assert (client.read(4), waiting.read_head().status) == (b"late", 204)


def test_idle_timeout_counts_traffic_in_either_direction(start, tls_origin):
    sidecar = start(limits={"idle_timeout": 2})
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    for _ in range(15):
        server.send("x")
        time.sleep(0.2)
    assert client.read(15) == b"x" * 15
    for end in client, server:
        with pytest.raises(ConnectionResetError):
            end.read_all()
    record = sidecar.record("close")
    assert (record["reason"], record["ended_by"]) == ("idle_timeout", "proxy")


@pytest.mark.parametrize("leave", ["close", "reset"])
def test_client_may_leave_in_any_state(start, dns, tls_origin, http_origin, listen, leave):
    listen("11.0.0.2", 443).stop_answering()
    dns.add("dead.wild.test", "11.0.0.2")
    sidecar = start(limits={"connect_timeout": 1})
    at_rest = sidecar.descriptors("socket")
    tunnelling, server = sidecar.tunnel("allowed.test", tls_origin)
    uploading = sidecar.send("PUT http://allowed.test/ HTTP/1.0\r\nContent-Length: 9\r\n\r\npart")
    receiver = http_origin.accept()
    clients = [
        tunnelling,
        uploading,
        sidecar.connect(),
        sidecar.send("CONNECT allowed.te"),
        sidecar.ask_for("dead.wild.test:443"),
        sidecar.established("allowed.test:443"),
        sidecar.established("allowed.test:443").send(b"\x16\x03\x01\x02\x00\x01"),
        sidecar.established("allowed.test:80").send("GET / HT"),
        sidecar.ask_for("other.test:443"),
    ]
    for client in clients:
        getattr(client, leave)()
    for each in server, receiver:
        with contextlib.suppress(ConnectionResetError):
            each.read_all()
        each.close()
    eventually(lambda: sidecar.descriptors("socket") == at_rest)
    sidecar.record("egress", len(clients))
