"""Times approvals with real sidecars on one gateway. tests/bench/run starts this in the lab."""

import contextlib
import http.client
import json
import pathlib
import random
import re
import socket
import statistics
import subprocess
import sys
import time

from lab import network
from lab.dns import NameServer
from lab.gateway import Gateway
from lab.operator import Operator
from lab.peers import Origin, Peer, eventually

ROUNDS = 1000
FIRST_PORT = 4000


class Page:
    """Makes the calls that the page makes."""

    def __init__(self, gateway):
        self.gateway = gateway

    def send(self, route, body=None):
        call = http.client.HTTPConnection("127.0.0.1", self.gateway.port, timeout=30)
        call.request("POST" if body else "GET", f"/v1/{route}", body and json.dumps(body),
                     {"Authorization": f"Bearer {self.gateway.token}"})
        return call

    @staticmethod
    def read(call):
        with contextlib.closing(call):
            response = call.getresponse()
            assert response.status == 200
            return json.load(response)

    def await_change(self):
        return self.send(f"changes?after={self.read(self.send('changes'))['revision']}&wait=25")

    def cards(self):
        sandboxes, requests = self.send("sandboxes"), self.send("requests?per_sandbox=10")
        self.read(sandboxes)
        return self.read(requests)["requests"]


def connect(port, host):
    return Peer(socket.create_connection(("127.0.0.1",
                                          port))).send(f"GET http://{host}/ HTTP/1.1\r\nHost: {host}\r\n\r\n")


def one_round(page, origin, port, host):
    """Returns the milliseconds from the denial to the card, and from the click to the origin's answer."""
    change = page.await_change()
    denied = time.perf_counter()
    client = connect(port, host)
    page.read(change)
    while not (found := [each for each in page.cards() if each["host"] == host]):
        assert time.perf_counter() < denied + 30
    shown = time.perf_counter()

    change = page.await_change()
    clicked = time.perf_counter()
    click = page.send(f"requests/{found[0]['request_id']}/decision", {"decision": "allow_temporary"})
    server = origin.accept()
    server.read_head()
    server.send("HTTP/1.1 204 No Content\r\n\r\n").close()
    assert client.read_head().status == 204
    flowing = time.perf_counter()
    client.close()
    page.read(click), page.read(change), page.cards()
    return 1000 * (shown - denied), 1000 * (flowing - clicked)


def measure(programs, count, has_standing_cards):
    with contextlib.ExitStack() as stack:
        dns = stack.enter_context(NameServer())
        origin = stack.enter_context(contextlib.closing(Origin("11.0.0.1", 80)))
        operator = stack.enter_context(contextlib.closing(Operator(programs, is_root=True)))
        gateway = stack.enter_context(contextlib.closing(Gateway(operator)))
        page, ports = Page(gateway), range(FIRST_PORT, FIRST_PORT + count)
        for port in ports:
            token_file = operator.write(f"{port}.token", gateway.enrol(f"job-{port}")[1])
            sidecar = subprocess.Popen([programs / "postern-proxy", "--allow", "pypi.org", "--listen", str(port),
                                        "--wait", "3600", "--gateway", gateway.url, "--token-file", token_file,
                                        "--audit", operator.project / f"{port}.jsonl"], stderr=subprocess.DEVNULL)
            stack.callback(sidecar.wait)
            stack.callback(sidecar.kill)
        eventually(lambda: all(each["connected"] for each in page.read(page.send("sandboxes"))["sandboxes"]))
        for port in ports if has_standing_cards else []:
            stack.callback(connect(port, "undecided.test").close)

        samples = []
        chooser = random.Random(1)
        for number in range(ROUNDS):
            dns.add(f"n{number}.test", "11.0.0.1")
            time.sleep(0.03)
            samples.append(one_round(page, origin, chooser.choice(ports), f"n{number}.test"))
        peak = re.search(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{gateway.process.pid}/status").read_text())[1]
    cells = [f"{statistics.median(each):.1f} / {statistics.quantiles(each, n=100)[98]:.1f}" for each in zip(*samples)]
    label = f"{count}, each with an undecided card" if has_standing_cards else count
    print(f"| {label} | {' | '.join(cells)} | {int(peak) / 1024:.1f} |", flush=True)


def main():
    if not network.is_sealed():
        sys.exit("the benchmark needs the sealed lab")
    print("| sidecars | denial to card, ms | click to traffic, ms | peak MiB |\n| --- | --- | --- | --- |")
    for count, has_standing_cards in (1, False), (500, False), (500, True):
        measure(pathlib.Path(sys.argv[1]), count, has_standing_cards)


if __name__ == "__main__":
    main()
