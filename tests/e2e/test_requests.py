"""Plain HTTP on its way up: one checked request for each connection, in absolute form or inside a CONNECT."""

import random

import pytest

from lab.sidecar import refusal

HOST = "Host: allowed.test\r\n"
OK = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


@pytest.fixture(params=["absolute", "tunnelled"])
def ask(request, sidecar, http_origin):
    """Sends a request for /path to allowed.test; `rest` is all that follows the request line."""
    def send(method, rest):
        if request.param == "absolute":
            return sidecar.send(f"{method} http://allowed.test/path HTTP/1.1\r\n{rest}")
        return sidecar.established("allowed.test:80").send(f"{method} /path HTTP/1.1\r\n{rest}")

    return send


def bytes_received(origin):
    return origin.accept().read_all() if origin.has_visitor() else b""


def test_head_is_written_afresh_without_hop_by_hop_fields(ask, http_origin):
    client = ask("GET", "host:ALLOWED.test.:80\r\nAccept:  */*  \r\nConnection: keep-alive, X-Hop\r\n"
                 "X-Hop: 1\r\nKeep-Alive: 5\r\nProxy-Connection: keep-alive\r\nTE: trailers\r\n"
                 "Proxy-Authorization: Basic eDp5\r\nUpgrade: h2c\r\nAuthorization: Bearer x\r\n\r\n")
    server = http_origin.accept().send(OK)
    assert server.read_all() == (b"GET /path HTTP/1.1\r\nHost: allowed.test\r\nAccept: */*\r\n"
                                 b"Authorization: Bearer x\r\nConnection: close\r\n\r\n")
    assert client.read_all() == b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok"


@pytest.mark.parametrize("url, line", [
    ("http://allowed.test", "GET / HTTP/1.0"),
    ("HTTP://allowed.test:80?q", "GET /?q HTTP/1.0"),
    ("http://a_b.wild.test/a|b?c[]={d}^%20", "GET /a|b?c[]={d}^%20 HTTP/1.0"),
])
def test_url_becomes_a_path(sidecar, dns, http_origin, url, line):
    dns.add("a_b.wild.test", http_origin.address)
    sidecar.send(f"GET {url} HTTP/1.0\r\n\r\n")
    assert http_origin.accept().read_head().line == line


@pytest.mark.parametrize("fields, reason", [
    ("Host: other.test\r\n", "host_mismatch"),
    ("Host: a.wild.test\r\n", "host_mismatch"),
    ("Host: allowed.test:8080\r\n", "host_mismatch"),
    ("Host: other.test@allowed.test\r\n", "host_mismatch"),
    (HOST + "Host: other.test\r\n", "bad_request"),
    ("", "bad_request"),
    (HOST + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n", "bad_request"),
    (HOST + "Content-Length: 5\r\nTransfer-Encoding:\r\n", "bad_request"),
    (HOST + "Transfer-Encoding: chunked, gzip\r\n", "bad_request"),
    (HOST + "Transfer-Encoding: gzip, chunked\r\n", "bad_request"),
    (HOST + "Transfer-Encoding:\r\n", "bad_request"),
    (HOST + "Content-Length: 5\r\nContent-Length: 5\r\n", "bad_request"),
    (HOST + "Content-Length: +5\r\n", "bad_request"),
    (HOST + "Content-Length : 5\r\n", "bad_request"),
    (HOST + "X: a\r\n Host: other.test\r\n", "bad_request"),
    (HOST + "X: a\nHost: other.test\r\n", "bad_request"),
    (HOST + "X: a\rHost: other.test\r\n", "bad_request"),
])
def test_doubtful_head_never_reaches_the_origin(ask, http_origin, fields, reason):
    assert refusal(ask("POST", fields + "\r\n0\r\n\r\n")) == (400, reason)
    assert bytes_received(http_origin) == b""


def test_mismatch_is_logged_with_the_offending_host(ask, sidecar):
    ask("GET", "Host: allowed.test:8080\r\n\r\n")
    record = sidecar.record("egress")
    assert (record["host"], record["http_host"]) == ("allowed.test", "allowed.test:8080")


@pytest.mark.parametrize("inner, reason", [
    (f"GET http://other.test/ HTTP/1.1\r\n{HOST}\r\n", "host_mismatch"),
    ("CONNECT allowed.test:443 HTTP/1.1\r\n\r\n", "bad_request"),
    ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "bad_request"),
    ("\x16\x03\x01\x02\x00", "bad_request"),
])
def test_tunnel_to_port_80_carries_nothing_else(sidecar, http_origin, inner, reason):
    assert refusal(sidecar.established("allowed.test:80").send(inner)) == (400, reason)
    assert http_origin.accept().read_all() == b""


@pytest.mark.parametrize("framed", [
    "\r\n",
    "Content-Length: 4\r\n\r\nbody",
    "Transfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n",
    "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
], ids=["no body", "length", "chunked", "declined upgrade"])
def test_origin_never_sees_a_second_request(ask, http_origin, framed):
    second = "GET /second HTTP/1.1\r\nHost: other.test\r\n\r\n"
    client = ask("GET", HOST + framed + second)
    server = http_origin.accept()
    server.read_head()
    client.send(second)
    assert client.is_quiet(0.05)
    server.send(OK)
    assert client.read_all().count(b"HTTP/1.1") == 1
    assert server.read_all() in (b"", b"body", b"4\r\nbody\r\n0\r\n\r\n")


def test_upload_is_streamed(ask, http_origin):
    body = random.Random(1).randbytes(8 << 20)
    client = ask("PUT", f"{HOST}Content-Length: {len(body)}\r\n\r\n").send(body[:10])
    server = http_origin.accept()
    assert server.read_head()["content-length"] == str(len(body))
    assert server.read(10) == body[:10]
    client.send_in_background(body[10:])
    assert server.read(len(body) - 10) == body[10:]


def test_chunked_upload_gets_our_framing_without_extensions_or_trailers(ask, http_origin):
    rng = random.Random(2)
    pieces = [rng.randbytes(rng.randrange(1, 50000)) for _ in range(100)]
    client = ask("POST", f"{HOST}Transfer-Encoding: Chunked\r\n\r\n")
    client.send_in_background(b"".join(b'0%X;a=b ; c;d="e;"\r\n%b\r\n' % (len(each), each) for each in pieces) +
                              b"0\r\nHost: other.test\r\n\r\n")
    server = http_origin.accept()
    assert server.read_head()["transfer-encoding"] == "chunked"
    assert server.read_chunks() == b"".join(pieces)


@pytest.mark.parametrize("bad", ["5\nsmugg\r\n", "-1\r\n", "2\r\nabXX0\r\n\r\n", "1;a\nb\r\nx\r\n"])
def test_malformed_chunk_ends_the_upload_unfinished(ask, http_origin, bad):
    client = ask("POST", f"{HOST}Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n")
    server = http_origin.accept()
    server.read_head()
    assert server.read(7) == b"2\r\nok\r\n"
    assert refusal(client.send(bad)) == (400, "bad_request")
    assert server.read_all() == b""


def test_expect_100_continue_is_relayed(ask, http_origin):
    client = ask("PUT", f"{HOST}Expect: 100-continue\r\nContent-Length: 4\r\n\r\n")
    server = http_origin.accept()
    assert server.read_head()["expect"] == "100-continue"
    server.send("HTTP/1.1 100 Continue\r\n\r\n")
    assert client.read_head().status == 100
    client.send("body")
    assert server.read(4) == b"body"
    server.send(OK)
    assert client.read_head().status == 200


def test_early_refusal_reaches_a_client_that_is_still_uploading(ask, http_origin):
    client = ask("PUT", f"{HOST}Content-Length: 50000000\r\n\r\n")
    upload = client.send_in_background(bytes(50_000_000))
    server = http_origin.accept()
    server.read_head()
    server.send("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno").close()
    upload.join()
    assert client.read_head().status == 413
    assert client.read_all() == b"no"


def test_upload_goes_on_after_an_early_success(ask, http_origin):
    client = ask("PUT", f"{HOST}Content-Length: 4\r\n\r\nbo")
    server = http_origin.accept().send(OK)
    assert client.read_head().status == 200
    client.send("dy")
    assert server.read_all().endswith(b"\r\n\r\nbody")


def test_upload_that_is_given_up_is_not_blamed_on_the_origin(ask, sidecar, http_origin):
    client = ask("PUT", f"{HOST}Content-Length: 4\r\n\r\nbo")
    server = http_origin.accept()
    server.read_head()
    client.close()
    assert server.read_all() == b"bo"
    server.close()
    assert [sidecar.record("close")[key] for key in ("ended_by", "reason")] == ["client", "client_closed"]


def test_websocket_opens_only_after_the_origins_101(ask, http_origin):
    client = ask("GET", f"{HOST}Connection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\nearly frame")
    server = http_origin.accept()
    head = server.read_head()
    assert (head["upgrade"], head["connection"]) == ("websocket", "Upgrade")
    assert server.is_quiet()
    server.send("HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\nhello")
    assert client.read_head()["upgrade"] == "websocket"
    assert (client.read(5), server.read(11)) == (b"hello", b"early frame")
    client.send("more").half_close()
    assert server.read_all() == b"more"
