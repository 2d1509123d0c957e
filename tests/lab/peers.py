"""Both ends of a connection, for tests that script every byte."""

import contextlib
import dataclasses
import select
import socket
import struct
import threading
import time

# How long anything may take before it counts as hung. Nothing waits this long when all is well.
TIMEOUT = 30


def eventually(condition):
    """Waits for a true result, and returns it."""
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return result


def is_readable(sock, seconds=0):
    poll = select.poll()
    poll.register(sock, select.POLLIN)
    return bool(poll.poll(seconds * 1000))


@dataclasses.dataclass
class Head:
    line: str
    fields: list

    def __getitem__(self, name):
        [value] = self.all(name)
        return value

    def all(self, name):
        return [value for key, value in self.fields if key.lower() == name]

    @property
    def status(self):
        return int(self.line.split()[1])


class Peer:
    def __init__(self, sock):
        self.socket = sock
        self._unread = bytearray()
        sock.settimeout(TIMEOUT)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, data):
        self.socket.sendall(data.encode("latin-1") if isinstance(data, str) else data)
        return self

    def send_in_background(self, data, then=lambda: None):
        def work():
            with contextlib.suppress(OSError):
                self.send(data)
                then()

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        return thread

    def send_until_blocked(self):
        """Returns how many zeros went out before the other side stopped taking them."""
        sent = 0
        self.socket.settimeout(0.3)
        with contextlib.suppress(socket.timeout):
            while sent < 1 << 30:
                sent += self.socket.send(bytes(1 << 16))
        self.socket.settimeout(TIMEOUT)
        return sent

    def _fill(self):
        data = self.socket.recv(1 << 20)
        self._unread += data
        return bool(data)

    def read(self, count):
        while len(self._unread) < count:
            assert self._fill(), f"closed after {len(self._unread)} of {count} bytes"
        data = bytes(self._unread[:count])
        del self._unread[:count]
        return data

    def read_through(self, end):
        while end not in self._unread:
            assert self._fill(), f"closed after {bytes(self._unread[:200])}"
        return self.read(self._unread.index(end) + len(end))

    def read_all(self):
        while self._fill():
            pass
        return self.read(len(self._unread))

    def read_head(self):
        line, *fields = self.read_through(b"\r\n\r\n").decode("latin-1").split("\r\n")[:-2]
        return Head(line, [(name, value.strip()) for name, _, value in (f.partition(":") for f in fields)])

    def read_chunks(self):
        body = bytearray()
        while size := int(self.read_through(b"\r\n"), 16):
            body += self.read(size)
            assert self.read(2) == b"\r\n"
        assert self.read(2) == b"\r\n"
        return bytes(body)

    def is_quiet(self, seconds=0.15):
        return not self._unread and not is_readable(self.socket, seconds)

    def half_close(self):
        self.socket.shutdown(socket.SHUT_WR)

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self):
        self.socket.close()


class Origin:
    """A listening socket. The kernel lets visitors in, and they wait until the test accepts them."""

    def __init__(self, address, port, backlog=8192):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.address = address
        self.listener = socket.create_server((address, port), family=family, backlog=backlog)
        self.listener.settimeout(TIMEOUT)
        self._peers = []

    def accept(self):
        self._peers.append(Peer(self.listener.accept()[0]))
        return self._peers[-1]

    def has_visitor(self):
        return is_readable(self.listener)

    @contextlib.contextmanager
    def tunnelling(self):
        """Answers each CONNECT as a company's proxy would. Yields the list of their targets."""
        def copy(source, sink):
            with contextlib.suppress(OSError):
                while data := source.recv(1 << 16):
                    sink.sendall(data)
                sink.shutdown(socket.SHUT_WR)

        def serve():
            with contextlib.suppress(OSError):
                while client := self.accept():
                    targets.append(client.read_head().line.split()[1])
                    host, port = targets[-1].split(":")
                    self._peers.append(origin := Peer(socket.create_connection((host, int(port)))))
                    client.send("HTTP/1.1 200 OK\r\n\r\n")
                    for ends in (client.socket, origin.socket), (origin.socket, client.socket):
                        threading.Thread(target=copy, args=ends, daemon=True).start()

        targets = []
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield targets
        finally:
            self.listener.shutdown(socket.SHUT_RDWR)
            thread.join()

    def stop_answering(self):
        """With a full backlog the kernel drops each SYN, as a dead host would."""
        self.listener.listen(0)
        self._peers.append(Peer(socket.create_connection(self.listener.getsockname()[:2])))
        eventually(self.has_visitor)

    def close(self):
        for each in self.listener, *self._peers:
            each.close()
