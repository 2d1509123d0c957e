"""Plain HTTP on its way down."""

import random

import pytest

from lab.sidecar import refusal

BODY = random.Random(3).randbytes(3 << 20)


@pytest.fixture
def exchange(sidecar, http_origin):
    """Both ends, once the origin has read a request."""
    def begin(method="GET", version="1.1"):
        client = sidecar.send(f"{method} http://allowed.test/ HTTP/{version}\r\nHost: allowed.test\r\n\r\n")
        server = http_origin.accept()
        server.read_head()
        return client, server

    return begin


def chunked(body):
    pieces = (body[at:at + 70000] for at in range(0, len(body), 70000))
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces) + b"0\r\n\r\n"


def test_response_says_close_and_ends_though_the_origin_stays(exchange):
    client, server = exchange()
    server.send_in_background(b"HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nKeep-Alive: timeout=5\r\n"
                              b"Set-Cookie: a\r\nSet-Cookie: b\r\nContent-Length: %d\r\n\r\n" % len(BODY) +
                              BODY + b"HTTP/1.1 200 Another\r\n\r\n")
    assert client.read_head().fields == [("Set-Cookie", "a"), ("Set-Cookie", "b"),
                                         ("Content-Length", str(len(BODY))), ("Connection", "close")]
    assert client.read_all() == BODY


def test_body_that_ends_at_the_close_arrives_whole(exchange):
    client, server = exchange()
    server.send_in_background(b"HTTP/1.0 200 OK\r\n\r\n" + BODY, then=server.close)
    assert client.read_head().status == 200
    assert client.read_all() == BODY


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_chunked_body_arrives_in_a_framing_that_the_client_knows(exchange, version):
    client, server = exchange(version=version)
    server.send_in_background(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunked(BODY))
    assert client.read_head().all("transfer-encoding") == (["chunked"] if version == "1.1" else [])
    assert (client.read_chunks() if version == "1.1" else client.read_all()) == BODY


def test_each_event_of_a_stream_is_passed_on_at_once(exchange):
    client, server = exchange()
    server.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    client.read_head()
    for event in b"7\r\ndata: 1\r\n", b"7\r\ndata: 2\r\n":
        server.send(event)
        assert client.read(len(event)) == event


@pytest.mark.parametrize("method, status", [("HEAD", 200), ("GET", 204), ("GET", 304)])
def test_bodiless_response_ends_at_its_head(exchange, method, status):
    client, server = exchange(method)
    server.send(f"HTTP/1.1 {status} X\r\nContent-Length: 100\r\n\r\n")
    assert client.read_head().status == status
    assert client.read_all() == b""


@pytest.mark.parametrize("version, statuses", [("1.1", [103, 102, 200]), ("1.0", [200])])
def test_interim_responses_reach_clients_that_know_them(exchange, version, statuses):
    client, server = exchange(version=version)
    server.send("HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 102 Busy\r\n\r\n"
                "HTTP/1.1 200\r\nContent-Length: 0\r\n\r\n")
    assert [client.read_head().status for _ in statuses] == statuses


def test_client_that_shuts_its_write_side_gets_the_whole_response(exchange):
    client, server = exchange()
    client.half_close()
    assert server.is_quiet()
    server.send_in_background(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(BODY), BODY))
    client.read_head()
    assert client.read_all() == BODY


@pytest.mark.parametrize("response", [
    "",
    "SSH-2.0-OpenSSH_9.2\r\n\r\n",
    "HTTP/1.1 2000 OK\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    "HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n",
    "HTTP/1.1 200 OK\r\nX: " + "a" * 66000 + "\r\n\r\n",
], ids=["none", "not http", "status", "two framings", "bad chunk", "unasked upgrade", "huge"])
def test_malformed_response_becomes_a_502(exchange, sidecar, response):
    client, server = exchange()
    server.send(response).close()
    assert refusal(client) == (502, "bad_response")
    assert sidecar.record("close")["reason"] == "bad_response"


def test_body_cut_short_does_not_look_whole(exchange, sidecar):
    client, server = exchange()
    server.send("HTTP/1.1 200 OK\r\n\r\npart")
    client.read_head()
    assert client.read(4) == b"part"
    server.reset()
    with pytest.raises(ConnectionResetError):
        client.read_all()
    assert sidecar.record("close")["detail"] == "the response was cut short"


def test_client_that_resets_while_it_waits_frees_the_origin(exchange, sidecar):
    client, server = exchange()
    client.reset()
    assert server.read_all() == b""
    assert sidecar.record("close")["ended_by"] == "client"
