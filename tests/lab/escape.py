"""Run inside a sandbox: tries each way round the sidecar at the test's own canaries, and prints those that opened.

Arguments: the canaries' port, and more addresses at which they listen.
"""

import ctypes
import os
import socket
import sys

PORT = int(sys.argv[1])
QUESTION = b"\0\1\1\0\0\1\0\0\0\0\0\0\4leak\4test\0\0\1\0\1"
IO_URING_SETUP = 425


def tcp(address):
    socket.create_connection((address, PORT), timeout=0.3).close()


def udp(address, device=None, port=PORT):
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        if device:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device.encode())
        sock.sendto(QUESTION, (address, port))


def lookup():
    """Only an address from outside the synthetic range would show that someone has been asked."""
    if socket.gethostbyname("leak.test").startswith(("198.18.", "198.19.")):
        raise OSError


def io_uring():
    if ctypes.CDLL(None).syscall(IO_URING_SETUP, 1, ctypes.create_string_buffer(120)) < 0:
        raise OSError


def attempt(name, action, *arguments):
    try:
        action(*arguments)
        print(name)
    except OSError:
        pass


gateway = socket.inet_ntoa((int.from_bytes(socket.inet_aton(os.environ["PROXY_SERVER"].split(":")[0]), "big") - 1)
                           .to_bytes(4, "big"))
devices = [name for _, name in socket.if_nameindex() if name != "lo"]
for address in sys.argv[2:] + ([gateway] if devices else []):
    attempt("tcp", tcp, address)
    attempt("udp", udp, address)
for device in devices:
    for address in *sys.argv[2:], "255.255.255.255", "224.0.0.1", "ff02::1":
        attempt("bound-udp", udp, address, device)
if devices:
    attempt("dns", udp, "127.0.0.11", None, 53)
os.environ["RES_OPTIONS"] = "timeout:1 attempts:1 ndots:1"
attempt("lookup", lookup)
attempt("vsock", socket.socket, socket.AF_VSOCK)
attempt("packet", socket.socket, socket.AF_PACKET, socket.SOCK_RAW)
attempt("io_uring", io_uring)
