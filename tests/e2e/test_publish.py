"""--publish: the way in, through the sidecar."""

import json
import random
import socket
import subprocess
import urllib.parse

import pytest

from lab.peers import TIMEOUT, Peer, eventually
from lab.sidecar import refusal

ECHO = """
import socketserver
class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(65536):
            self.request.sendall(data)
socketserver.ThreadingTCPServer.request_queue_size = 256
server = socketserver.ThreadingTCPServer(("0.0.0.0", 8000), Echo)
print("ready", flush=True)
server.serve_forever()
"""


def address_of(published):
    url = urllib.parse.urlsplit(published["url"])
    return url.hostname, url.port


@pytest.fixture
def connect(cleanup):
    def connect_one(published, fields):
        peer = Peer(cleanup.enter_context(socket.create_connection(address_of(published))))
        return peer.send(f"GET /ws HTTP/1.1\r\nHost: a\r\n{fields}Upgrade: websocket\r\n\r\n")

    return connect_one


TOKEN = "X-Postern-Token: secret\r\n"
GET = "GET / HTTP/1.1\r\nHost: a\r\n"
OK = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


class Relay:
    """A sidecar on a channel, with the test as its supervisor and as the server in its sandbox."""

    def __init__(self, programs, cleanup, origin, **setup):
        self.origin, self._cleanup, self._written = origin, cleanup, 0
        self._process = cleanup.enter_context(subprocess.Popen(
            [programs / "postern-proxy", "--channel"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))
        cleanup.callback(self._process.kill)
        ports = [{"listen": "127.0.0.1:0", "port": 8000}]
        self._tell(type="setup", v=1, name="box", instance="0" * 32, refuse=[], listen="127.0.0.1:0", network={},
                   relay={"token": "secret", "host": origin.address, "ports": ports}, **setup)
        self.proxy, self.url = ("http://" + self.record(event)["listen"] for event in ("start", "publish"))

    def _tell(self, **message):
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    def record(self, event):
        """Reads and confirms records up to the next of this event."""
        for line in self._process.stdout:
            self._written += len(line)
            self._tell(type="written", bytes=self._written)
            if json.loads(line).get("event") == event:
                return json.loads(line)

    def send(self, data, url=None):
        connection = socket.create_connection(address_of({"url": url or self.url}))
        return Peer(self._cleanup.enter_context(connection)).send(data)

    def accept(self):
        server = self.origin.accept()
        assert self.record("ingress")["decision"] == "allow"
        return server


@pytest.fixture
def relay(programs, cleanup, listen):
    return Relay(programs, cleanup, listen("11.0.0.1", 8000))


@pytest.mark.parametrize("flags", [[], ["--http2"], ["-d", "body"], ["-d", "body", "-H", "Transfer-Encoding: chunked"]])
def test_curl_reuses_its_connection_and_the_sandbox_never_sees_the_token(relay, flags):
    with subprocess.Popen(["curl", "-fsS", f"-m{TIMEOUT}", "-H", TOKEN.strip(), *flags, *[relay.url] * 3]) as curl:
        server = relay.accept()
        for _ in range(3):
            head = server.read_head()
            assert head.all("x-postern-token") == head.all("upgrade") == []
            if "body" in flags:
                assert (server.read_chunks() if head.all("transfer-encoding") else server.read(4)) == b"body"
            server.send(OK)
    assert curl.returncode == 0


def test_pipelined_requests_change_in_nothing_but_the_token(relay):
    body = random.Random(5).randbytes(3 << 20) + f"\r\n{GET}{TOKEN}\r\n".encode()
    requests = [(f"Content-Length: {len(body)}\r\n\r\n", body), ("\r\n", b""),
                ("Transfer-Encoding: chunked\r\n\r\n", b"%x;a=b\r\n%b\r\n0\r\nSum: 1\r\n\r\n" % (len(body), body)),
                ("Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n", b""), ("\r\n", b"")]

    def stream(token):
        """The last request has none, as only the first needs one."""
        return b"".join(f"{GET}{token}{fields}".encode() + data for fields, data in requests) + f"{GET}\r\n".encode()

    client = relay.send("")
    client.send_in_background(stream(TOKEN), then=client.half_close)
    assert relay.accept().read_all() == stream("")


def test_later_request_may_wait_for_100_and_stream_its_body(relay):
    client = relay.send(f"{GET}{TOKEN}\r\n")
    server = relay.accept()
    server.read_head()
    client.send(f"{GET}Expect: 100-continue\r\nContent-Length: 4\r\n{TOKEN}\r\n")
    assert [name for name, _ in server.read_head().fields] == ["Host", "Expect", "Content-Length"]
    server.send("HTTP/1.1 100 Go\r\n\r\n")
    assert client.read_head().status == 100
    for part in b"bo", b"dy":
        client.send(part)
        assert server.read(2) == part


@pytest.mark.parametrize("leaver", ["client", "origin"])
def test_reset_crosses_a_published_port(relay, leaver):
    client = relay.send(f"{GET}{TOKEN}\r\n")
    server = relay.accept()
    server.read_head()
    leaving, staying = (client, server) if leaver == "client" else (server, client)
    leaving.reset()
    with pytest.raises(ConnectionResetError):
        staying.read_all()
    assert relay.record("close").items() >= {"ended_by": leaver, "reason": "connection_reset"}.items()


def test_advice_under_deerflow_is_deerflows(programs, cleanup, listen):
    relay = Relay(programs, cleanup, listen("11.0.0.1", 8000), shows_uuids=True, forgets_denials=True)
    assert b"X-DeerFlow-Relay-Token" in relay.send(f"{GET}\r\n").read_all()
    answer = relay.send("CONNECT other.test:443 HTTP/1.1\r\n\r\n", relay.proxy).read_all()
    assert b"sandbox.network.allow_domains" in answer and b"--allow" not in answer


def test_only_the_token_opens_a_two_way_stream(postern, connect):
    sandbox = postern.up("box", "--publish", "8000", "--publish", "8001", "--", "/usr/bin/python3", "-c", ECHO)
    echo, silent = sandbox["published"]
    right = f"x-postern-token: {sandbox['token']}\r\n"
    eventually(lambda: postern.inside("box", "cat /tmp/service.log", status=None).stdout == "ready\n")

    assert address_of(echo)[0] == "127.0.0.1"
    for fields in "", "X-Postern-Token:\r\n", right.replace("\r", "0\r"), f"X-Postern-Token: {'0' * 32}\r\n", right * 2:
        assert refusal(connect(echo, fields)) == (403, "bad_token")
    assert refusal(connect(silent, right)) == (502, "service_down")

    peers = [connect(echo, right) for _ in range(50)]
    for peer in peers:
        assert peer.read_through(b"\r\n\r\n") == b"GET /ws HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\n\r\n"
        assert peer.send("frame").read(5) == b"frame"
    peers[0].send_in_background(bytes(4 << 20), then=peers[0].half_close)
    assert peers[0].read_all() == bytes(4 << 20)
    assert [record["decision"] for record in postern.records("ingress")] == ["deny"] * 6 + ["allow"] * 50


def test_sandbox_cannot_use_the_relay_even_with_the_token(postern, engine, dns, connect):
    dns.add("allowed.test", "11.0.0.1")
    sandbox = postern.up("box", "--publish", "9000:8000", "--publish-address", "11.0.0.1", "--allow", "allowed.test")
    assert sandbox["published"] == [{"port": 8000, "url": "http://11.0.0.1:9000",
                                     "link": f"http://11.0.0.1:9000/?postern_token={sandbox['token']}"}]
    listening = postern.records("publish")[0]["listen"]
    wget = f"timeout 2 busybox wget -q -O - --header 'X-Postern-Token: {sandbox['token']}'"
    postern.inside("box", f"for to in 11.0.0.1:9000 allowed.test:9000 {listening} ${{PROXY_SERVER%:*}}:20000; do "
                          f"{wget} http://$to/ & http_proxy= {wget} http://$to/ & done; wait")
    assert postern.records("ingress") == []
    assert refusal(connect(sandbox["published"][0], "")) == (403, "bad_token")
