"""Runs the real sidecar, talks to it, and reads its audit log."""

import collections
import json
import os
import pathlib
import re
import signal
import socket
import subprocess

from lab import hello
from lab.peers import TIMEOUT, Peer, eventually


def parse_log(data):
    """Leaves out a last line that is still being written."""
    return [json.loads(line) for line in data.decode("ascii").split("\n")[:-1]]


def check_log(records):
    """What holds for every complete log."""
    assert [records[0]["event"], records[-1]["event"]] == ["start", "stop"]
    assert {(record["v"], record["instance"]) for record in records} == {(1, records[0]["instance"])}
    events = collections.defaultdict(list)
    for record in records[1:-1]:
        if "conn" in record:
            events[record["conn"]].append("request" if record["event"] == "request" else
                                          record.get("decision", record["event"]))
    assert sorted(events) == list(range(1, len(events) + 1))
    sequences = [" ".join(each) for each in events.values()]
    assert [each for each in sequences if not re.fullmatch("probe|deny|allow( request)* close", each)] == []


class Sidecar:
    def __init__(self, command, folder, **popen):
        """The log goes to a file in `folder` unless `stdout` is given."""
        self.log_path = None if "stdout" in popen else folder / "audit.jsonl"
        self._words_path = folder / "stderr"
        self.policy_path, self.authority_file = folder / "policy.yaml", folder / "authority.pem"
        self._clients = []
        with open(self._words_path, "wb") as words, open(self.log_path or os.devnull, "ab") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=words,
                                            **{"stdout": log, **popen})
        host, port = eventually(self._listening_on).groups()
        self.address = host.strip("[]"), int(port)
        self.url = f"http://{host}:{port}"

    def _listening_on(self):
        assert self.process.poll() is None, self.words()
        return re.search(r"listening on (\S+):(\d+),", self.words())

    def words(self):
        return self._words_path.read_text()

    def records(self, event=None):
        return [each for each in parse_log(self.log_path.read_bytes()) if event in (None, each["event"])]

    def record(self, event, count=1):
        """Waits for the count-th record of an event."""
        return eventually(lambda: self.records(event)[count - 1:])[0]

    def placeholder(self, name):
        return eventually(lambda: re.findall(rf"export {name}=(\S+)", self.words()))[-1]

    def reload(self, **settings):
        """Keywords replace keys of the network block."""
        count = len(self.records("reload"))
        policy = json.loads(self.policy_path.read_text())
        self.policy_path.write_text(json.dumps({"network": {**policy["network"], **settings}}))
        self.process.send_signal(signal.SIGHUP)
        self.record("reload", count + 1)

    def connect(self):
        self._clients.append(Peer(socket.create_connection(self.address)))
        return self._clients[-1]

    def send(self, data):
        return self.connect().send(data)

    def ask_for(self, target):
        return self.send(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n")

    def established(self, target):
        client = self.ask_for(target)
        head = client.read_head()
        assert head.status == 200, head.line
        return client

    def tunnel(self, name, origin):
        """Both ends of a tunnel whose hello has passed."""
        greeting = hello.made_of(hello.server_name(name.encode()))
        client = self.established(f"{name}:443").send(greeting)
        server = origin.accept()
        assert server.read(len(greeting)) == greeting
        return client, server

    def descriptors(self, kind):
        """How many are open of a kind: "socket" or "pipe"."""
        count = 0
        for path in pathlib.Path(f"/proc/{self.process.pid}/fd").iterdir():
            try:
                count += os.readlink(path).startswith(kind)
            except FileNotFoundError:
                pass
        return count

    def status(self, key):
        return re.search(rf"(?m)^{key}:\s+(\S+)", pathlib.Path(f"/proc/{self.process.pid}/status").read_text())[1]

    def resident_kib(self):
        return int(self.status("VmRSS"))

    def wait(self):
        try:
            return self.process.wait(TIMEOUT)
        finally:
            self.process.kill()

    def stop(self):
        for client in self._clients:
            client.close()
        self.process.send_signal(signal.SIGTERM)
        self.process.send_signal(signal.SIGINT)  # a second signal skips the draining
        return self.wait()


def refusal(client):
    """Reads a refusal, checks that it is whole, and returns its status and reason."""
    head = client.read_head()
    body = client.read_all().decode("ascii")
    [reason] = re.fullmatch(r'postern; error=\w+; details="(\w+)"', head["proxy-status"]).groups()
    assert reason in head.line and reason in body
    assert (len(body), head["connection"]) == (int(head["content-length"]), "close")
    return head.status, reason


def alert(client):
    """Reads a fatal TLS alert and the close after it, and returns its number."""
    data = client.read_all()
    assert data[:-1] == b"\x15\x03\x03\x00\x02\x02"
    return data[-1]
