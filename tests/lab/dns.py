"""A name server that logs its questions, and can fail or keep its answers back."""

import collections
import dataclasses
import ipaddress
import selectors
import socket
import struct
import threading

from lab.network import DNS_ADDRESS

A, CNAME, AAAA = 1, 5, 28
SERVFAIL, NXDOMAIN = 2, 3
UDP_MAX = 512

Question = collections.namedtuple("Question", "name type")


@dataclasses.dataclass
class Entry:
    addresses: tuple = ()
    ttl: int = 300
    alias: str = ""
    rcode: int = 0


def encode_name(name):
    return b"".join(bytes([len(label)]) + label.encode() for label in name.split(".")) + b"\0"


def read_question(query):
    labels, at = [], 12
    while query[at]:
        labels.append(query[at + 1:at + 1 + query[at]].decode("latin-1"))
        at += 1 + query[at]
    return Question(".".join(labels).lower(), *struct.unpack_from("!H", query, at + 1)), query[12:at + 5]


def record(name, kind, ttl, data):
    return encode_name(name) + struct.pack("!HHIH", kind, 1, ttl, len(data)) + data


class NameServer:
    def __init__(self, address=DNS_ADDRESS, port=53):
        self.entries = {}
        self.questions = []
        self.drops_ipv6 = False
        self._held = None
        self._lock = threading.Lock()
        self._udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._udp.bind((address, port))
        self._tcp = socket.create_server((address, port))
        self._wake, self._woken = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._wake.close()
        self._thread.join()

    def add(self, name, *addresses, **details):
        """A name that starts with "*." answers for every name below it."""
        self.entries[name] = Entry(addresses, **details)

    def names_asked(self):
        return {question.name for question in self.questions}

    def lookups_of(self, name):
        """A slow lookup asks for IPv4 twice, so the IPv6 questions are counted."""
        return self.questions.count(Question(name, AAAA))

    def hold(self):
        self._held = []

    def release(self):
        with self._lock:
            held, self._held = self._held, None
        for answer, client in held:
            self._udp.sendto(answer, client)

    def _find(self, name):
        return self.entries.get(name) or self.entries.get("*." + name.partition(".")[2], Entry(rcode=NXDOMAIN))

    def _answer(self, query, size_limit):
        question, echo = read_question(query)
        self.questions.append(question)
        name, records = question.name, []
        while (entry := self._find(name)).alias:
            records.append(record(name, CNAME, entry.ttl, encode_name(entry.alias)))
            name = entry.alias
        for address in map(ipaddress.ip_address, entry.addresses):
            if question.type == (A if address.version == 4 else AAAA):
                records.append(record(name, question.type, entry.ttl, address.packed))
        flags = 0x8180 | entry.rcode
        if 12 + len(echo) + sum(map(len, records)) > size_limit:
            flags, records = flags | 0x0200, []
        return query[:2] + struct.pack("!HHHHH", flags, 1, len(records), 0, 0) + echo + b"".join(records)

    def _answer_datagram(self):
        query, client = self._udp.recvfrom(4096)
        with self._lock:
            answer = self._answer(query, UDP_MAX)
            if self.drops_ipv6 and self.questions[-1].type == AAAA:
                return
            if self._held is None:
                self._udp.sendto(answer, client)
            else:
                self._held.append((answer, client))

    def _answer_stream(self, stream):
        size = stream.recv(2, socket.MSG_WAITALL)
        if size:
            answer = self._answer(stream.recv(int.from_bytes(size, "big"), socket.MSG_WAITALL), 65535)
            stream.sendall(struct.pack("!H", len(answer)) + answer)
        return bool(size)

    def _serve(self):
        with selectors.DefaultSelector() as selector:
            for each in self._udp, self._tcp, self._woken:
                selector.register(each, selectors.EVENT_READ)
            while (ready := selector.select()[0][0].fileobj) is not self._woken:
                if ready is self._udp:
                    self._answer_datagram()
                elif ready is self._tcp:
                    selector.register(self._tcp.accept()[0], selectors.EVENT_READ)
                elif not self._answer_stream(ready):
                    selector.unregister(ready).fileobj.close()
            for key in selector.get_map().values():
                key.fileobj.close()
