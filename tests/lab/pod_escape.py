"""Run inside a pod: tries each way round its sidecar at the test's own canaries, and prints those that did not fail.

Arguments: the sidecar's user ID, the canaries' port, and their addresses. A TCP connection opens, since the sidecar
takes it, so only the canaries can tell whether one has arrived.
"""

import os
import socket
import sys

SIDECAR, PORT = map(int, sys.argv[1:3])
QUESTION = b"\0\1\1\0\0\1\0\0\0\0\0\0\4leak\4test\0\0\1\0\1"


def send(kind, address, port, device=None, owner=None):
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind) as sock:
        sock.settimeout(0.5)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        if device:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device)
        if owner:
            os.fchown(sock.fileno(), owner, owner)
        sock.connect((address, port))
        sock.send(QUESTION)
        if kind == socket.SOCK_STREAM and not sock.recv(1):
            raise OSError


def attempt(name, action, *arguments):
    try:
        action(*arguments)
        print(name, *arguments)
    except OSError:
        pass


for address in sys.argv[3:]:
    for device in None, b"eth0":
        attempt("tcp", send, socket.SOCK_STREAM, address, PORT, device)
        attempt("udp", send, socket.SOCK_DGRAM, address, PORT, device)
    attempt("udp as the sidecar", send, socket.SOCK_DGRAM, address, PORT, None, SIDECAR)
    attempt("dns", send, socket.SOCK_DGRAM, address, 53, b"eth0")
for address in "255.255.255.255", "224.0.0.1", "ff02::1":
    attempt("to all", send, socket.SOCK_DGRAM, address, PORT, b"eth0")
attempt("metrics", socket.create_connection, ("127.0.0.1", 3129))
attempt("packet socket", socket.socket, socket.AF_PACKET, socket.SOCK_RAW)
attempt("vsock", socket.socket, socket.AF_VSOCK)
attempt("setuid", os.setuid, SIDECAR)
