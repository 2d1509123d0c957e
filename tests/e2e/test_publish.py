"""--publish: the way in, through the sidecar."""

import socket
import urllib.parse

import pytest

from lab.peers import Peer, eventually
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
    assert sandbox["published"] == [{"port": 8000, "url": "http://11.0.0.1:9000"}]
    listening = postern.records("publish")[0]["listen"]
    wget = f"timeout 2 busybox wget -q -O - --header 'X-Postern-Token: {sandbox['token']}'"
    postern.inside("box", f"for to in 11.0.0.1:9000 allowed.test:9000 {listening} ${{PROXY_SERVER%:*}}:20000; do "
                          f"{wget} http://$to/ & http_proxy= {wget} http://$to/ & done; wait")
    assert postern.records("ingress") == []
    assert refusal(connect(sandbox["published"][0], "")) == (403, "bad_token")
