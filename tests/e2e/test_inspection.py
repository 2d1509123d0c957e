"""Inside opened TLS, ordinary HTTP works as without a sidecar, in each pairing of its versions."""

import gzip
import random

import pytest

from lab.messages import Client

EVERYTHING = [{"host": "allowed.test", "allow": ["read", "write"]}, {"host": "other.test", "allow": ["read"]}]
BLOB = random.Random(14).randbytes(3 << 20)


@pytest.fixture
def sidecar(start, trusting):
    return start(requests=EVERYTHING)


def test_request_and_response_keep_their_meaning_and_get_a_record(sidecar, pairing):
    packed = gzip.compress(BLOB[:5000])
    asked = pairing.connect(sidecar).request("POST", "/a%2Fb/c?q=private", {"x-own": "1", "user-agent": "t"}, b"up")
    request = pairing.server.take()
    assert [request[name] for name in (":method", ":authority", ":path", "x-own", "content-length")] == [
        "POST", "allowed.test", "/a%2Fb/c?q=private", "1", "2"]
    assert request.read_all() == b"up"
    request.respond(201, {"content-encoding": "gzip", "set-cookie": "a=b"}, packed)
    assert (asked.status, asked["set-cookie"], asked["content-encoding"]) == (201, "a=b", "gzip")
    assert asked.read_all() == packed
    record = sidecar.record("request")
    assert record.items() >= {"decision": "allow", "method": "POST", "host": "allowed.test", "status": 201,
                              "rule": "write", "kind": "write", "http": pairing.version}.items()
    assert record["bytes_down"] > len(packed) and record["bytes_up"] > 2
    assert sidecar.record("egress")["inspected"] and "path" not in record and "reason" not in record


def test_paths_are_logged_on_request_and_queries_never(start, pairing):
    sidecar = start("--audit-paths", requests=EVERYTHING)
    pairing.server.serve(pairing.connect(sidecar).request(path="/a/b?token=private"))
    assert sidecar.record("request")["path"] == "/a/b" and "private" not in sidecar.log_path.read_text()


def test_connections_are_kept_on_both_sides_and_shared_within_one_host(sidecar, pairing):
    for _ in range(3):
        client = pairing.connect(sidecar)
        for _ in range(3):
            pairing.server.serve(client.request())
    assert len(pairing.server.connections) == 1
    assert pairing.server.serve(pairing.connect(sidecar, "other.test").request())[":authority"] == "other.test"
    assert len(pairing.server.connections) == 2


def test_new_address_gets_a_new_connection(sidecar, pairing, serve, dns):
    dns.add("allowed.test", "11.0.0.1", ttl=0)
    pairing.server.serve(pairing.connect(sidecar).request())
    moved = serve(pairing.server.version, "11.0.0.2")
    dns.add("allowed.test", "11.0.0.2", ttl=0)
    pairing.server.loop.until(lambda: pairing.connect(sidecar) and moved.connections)
    moved.serve(pairing.connect(sidecar).request())
    assert pairing.server.got_nothing_more()


def test_session_is_resumed_after_the_origin_has_closed(sidecar, pairing):
    client = pairing.connect(sidecar)
    for _ in range(3):
        pairing.server.serve(client.request())
        pairing.server.connections[-1].close()
        pairing.server.loop.run_for(0.05)
    assert [each.was_resumed for each in pairing.server.connections] == [False, True, True]


def test_each_piece_of_a_stream_arrives_before_the_next_is_sent(sidecar, pairing):
    asked = pairing.connect(sidecar).begin("POST", "/")
    request = pairing.server.take().respond(200, {"content-type": "text/event-stream"})
    assert asked.status == 200
    for number in range(20):
        piece = b"data: %d\n\n" % number
        asked.send(piece)
        request.send(request.read(len(piece)))
        assert asked.read(len(piece)) == piece
    asked.end()
    assert request.read_all() == b"" and request.end() and asked.read_all() == b""


@pytest.mark.parametrize("length", [{}, {"content-length": str(len(BLOB))}], ids=["streamed", "announced"])
def test_large_bodies_pass_whole(sidecar, pairing, length):
    asked = pairing.connect(sidecar).begin("PUT", "/", length).send(BLOB).end()
    request = pairing.server.take()
    assert request.read_all() == BLOB
    request.respond(200, length).send(BLOB).end()
    assert asked.read_all() == BLOB


def test_trailers_pass_both_ways(sidecar, pairing):
    asked = pairing.connect(sidecar).begin("POST", "/", {"te": "trailers"}).send(b"up").end({"x-sum": "1"})
    request = pairing.server.take()
    assert (request.read_all(), request.trailers, request["te"]) == (b"up", [("x-sum", "1")], "trailers")
    request.respond().send(b"down").end({"grpc-status": "0"})
    assert (asked.read_all(), asked.trailers) == (b"down", [("grpc-status", "0")])


@pytest.mark.parametrize("method, status, fields", [("HEAD", 200, {"content-length": "7"}), ("HEAD", 200, {}),
                                                    ("GET", 204, {}), ("GET", 304, {"etag": "x"})])
def test_response_without_a_body_leaves_the_connection_usable(sidecar, pairing, method, status, fields):
    client = pairing.connect(sidecar)
    asked = client.request(method)
    pairing.server.take().respond(status, fields).end()
    assert (asked.status, asked.read_all()) == (status, b"") and fields.items() <= dict(asked.fields).items()
    pairing.server.serve(client.request())


def test_origin_answers_an_expectation(sidecar, pairing, loop):
    asked = pairing.connect(sidecar).begin("PUT", "/", {"expect": "100-continue", "content-length": "4"})
    request = pairing.server.take()
    assert request["expect"] == "100-continue" and not asked.interims
    request.respond(100)
    loop.until(lambda: asked.interims == [100])
    asked.send(b"body").end()
    assert request.read_all() == b"body" and request.respond(body=b"") and asked.status == 200


def test_early_error_reaches_a_client_that_is_still_sending(sidecar, pairing):
    asked = pairing.connect(sidecar).begin("PUT", "/", {"content-length": str(1 << 30)}).send(BLOB)
    pairing.server.take().respond(413, body=b"too much")
    assert (asked.status, asked.read_all()) == (413, b"too much")
    pairing.server.serve(pairing.connect(sidecar).request())


def test_early_success_still_gets_the_whole_upload(sidecar, pairing):
    asked = pairing.connect(sidecar).begin("PUT", "/")
    request = pairing.server.take().respond(202, body=b"")
    assert asked.status == 202
    asked.send(BLOB).end()
    assert request.read_all() == BLOB


def test_cancellation_reaches_the_origin(sidecar, pairing, loop):
    asked = pairing.connect(sidecar).request()
    request = pairing.server.take().respond().send(b"part")
    assert asked.read(4) == b"part"
    asked.cancel()
    loop.until(lambda: request.is_broken or request.framing.connection.is_closed)
    assert sidecar.record("request")["reason"] == "client_closed"
    pairing.server.serve(pairing.connect(sidecar).request())


def test_upload_that_breaks_off_never_looks_whole(sidecar, pairing):
    asked = pairing.connect(sidecar).begin("POST", "/").send(b"part")
    request = pairing.server.take()
    assert request.read(4) == b"part"
    asked.cancel()
    assert request.breaks()


def test_response_that_breaks_off_never_looks_whole(sidecar, pairing):
    asked = pairing.connect(sidecar).request()
    request = pairing.server.take().respond().send(b"part")
    assert asked.read(4) == b"part"
    request.cancel()
    assert asked.breaks() and sidecar.record("request")["reason"] == "bad_response"


def test_write_is_never_sent_twice(sidecar, pairing):
    client = pairing.connect(sidecar)
    pairing.server.serve(client.request())
    asked = client.request("POST", body=b"pay")
    pairing.server.take().framing.connection.close()
    assert asked.refusal == (502, "bad_response") and pairing.server.got_nothing_more()


def stall(stream):
    if hasattr(stream.framing, "stalled"):
        stream.framing.stalled.add(stream)
    else:
        stream.framing.connection.is_paused = True


@pytest.mark.parametrize("direction", ["down", "up"])
def test_slow_reader_slows_the_writer(sidecar, pairing, loop, direction):
    asked = pairing.connect(sidecar).begin("POST", "/")
    request = pairing.server.take().respond()
    writer, reader = (request, asked) if direction == "down" else (asked, request)
    assert asked.status == 200
    stall(reader)
    writer.send(bytes(40 << 20))
    left = None
    while left != writer.unsent():
        left = writer.unsent()
        loop.run_for(0.1)
    assert left > 16 << 20


def test_stalled_stream_holds_up_no_other(sidecar, serve, loop):
    server, client = serve("2"), Client(loop, sidecar, "2")
    stall(client.request())
    server.take().respond().send(BLOB)
    server.serve(client.request(), BLOB)


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_many_streams_are_answered_in_any_order(sidecar, serve, loop, version):
    server, client = serve(version), Client(loop, sidecar, "2")
    asked = [client.request(path=f"/{number}") for number in range(60)]
    for request in [server.take() for _ in asked][::-1]:
        request.respond(body=request[":path"].encode())
    assert [each.read_all() for each in asked] == [b"/%d" % number for number in range(60)]
    assert len(server.connections) == (1 if version == "2" else 60)


def test_pipelined_requests_are_judged_and_answered_in_order(sidecar, serve, loop):
    server, client = serve("2"), Client(loop, sidecar, None, "other.test")
    client.connection.send("".join(f"{line} HTTP/1.1\r\nHost: other.test\r\n{more}\r\n" for line, more in [
        ("GET /a", ""), ("DELETE /b", ""), ("GET /c", "Connection: close\r\n")]))
    for path in "/a", "/c":
        request = server.take()
        assert request[":path"] == path and request.respond(body=b"")
    assert [line[:3] for line in client.connection.read_all().split(b"HTTP/1.1 ")[1:]] == [b"200", b"403", b"200"]


def test_stream_that_the_origin_turns_away_unread_is_sent_again(sidecar, serve, loop):
    server = serve("2")
    asked = Client(loop, sidecar, "1.1").request("POST", body=b"again")
    first = server.take()
    first.read_all()
    first.framing.cancel(first, error=7)  # REFUSED_STREAM
    assert server.serve(asked).body == b"again"


def test_read_is_sent_again_if_an_idle_connection_closes_under_it(sidecar, pairing):
    client = pairing.connect(sidecar)
    pairing.server.serve(client.request())
    asked = client.request()
    pairing.server.take().framing.connection.close()
    pairing.server.serve(asked)


def test_cookies_of_http2_are_joined_for_http1(sidecar, serve, loop):
    server = serve("1.1")
    asked = Client(loop, sidecar, "2").request(fields=[("cookie", "a=1"), ("cookie", "b=2")])
    assert server.serve(asked)["cookie"] == "a=1; b=2"


def test_old_client_and_old_origin_end_their_bodies_by_closing(sidecar, serve, loop):
    server, client = serve(None), Client(loop, sidecar, None)
    client.connection.send("GET / HTTP/1.0\r\nHost: allowed.test\r\n\r\n")
    origin = loop.until(lambda: [each for each in server.connections if each.received])[0]
    origin.send("HTTP/1.0 200 OK\r\n\r\nto the end").flush().close()
    assert client.connection.read_all().endswith(b"\r\n\r\nto the end") and not client.connection.error


def test_head_may_take_longer_than_any_other_timeout(start, pairing, loop):
    sidecar = start(requests=EVERYTHING, limits={"head_timeout": 1, "connect_timeout": 1})
    asked = pairing.connect(sidecar).request()
    loop.run_for(1.4)
    pairing.server.serve(asked)


def test_it_works_through_a_companys_proxy(start, serve, loop, listen):
    company = listen("127.0.0.1", 3129)
    server = serve("2")
    sidecar = start(requests=EVERYTHING, upstream_proxy="http://127.0.0.1:3129")
    with company.tunnelling() as targets:
        client = Client(loop, sidecar, "2")
        for _ in range(2):
            server.serve(client.request())
            server.connections[-1].close()
            loop.run_for(0.05)
    assert targets == ["11.0.0.1:443"] * 2 and sidecar.record("egress")["upstream_proxy"]


def test_clients_window_stays_at_the_default(sidecar, serve, loop):
    """libcurl 7.88 can send a part of its upload twice with a larger one, and httpx fails with a smaller one."""
    server, client = serve("1.1"), Client(loop, sidecar, "2")
    asked = client.begin("PUT", "/").send(BLOB)
    assert server.take().read(len(BLOB)) == BLOB
    loop.run_for(0.05)
    assert client.framing.session.local_flow_control_window(asked.number) < 64 << 10
    assert client.framing.session.remote_settings.initial_window_size == 65535
