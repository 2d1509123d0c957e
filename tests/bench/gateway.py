"""Times approvals with real sidecars on one gateway, and Activity. tests/bench/run starts this in the lab."""

import contextlib
import http.client
import itertools
import json
import pathlib
import random
import re
import secrets
import socket
import statistics
import subprocess
import sys
import threading
import time

from bench import audit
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
        calls = [self.send(route) for route in ("requests?per_sandbox=10&counts=true&limit=200", "freezes", "gateway")]
        return [self.read(call) for call in calls][0]


def connect(port, host):
    return Peer(socket.create_connection(("127.0.0.1",
                                          port))).send(f"GET http://{host}/ HTTP/1.1\r\nHost: {host}\r\n\r\n")


def one_round(page, origin, port, instance, standing, host):
    """Returns the milliseconds from the denial to the card, and from the click to the origin's answer."""
    change = page.await_change()
    denied = time.perf_counter()
    client = connect(port, host)
    page.read(change)
    while page.cards()["undecided"].get(instance, 0) <= standing:
        assert time.perf_counter() < denied + 30
    found = page.read(page.send(f"requests?sandbox={instance}&search={host}"))["requests"]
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


def peak_mib(gateway):
    return int(re.search(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{gateway.process.pid}/status").read_text())[1]) / 1024


def flood(port, is_over):
    """Keeps 256 cards' counts changing, so that their sidecar reports them all, with its rules, again and again."""
    for number in itertools.count():
        connect(port, f"flood{number % 256}.test").read_all()
        if is_over.wait(0.005):
            return


def measure(programs, count, standing_count, has_flood):
    with contextlib.ExitStack() as stack:
        dns = stack.enter_context(NameServer())
        origin = stack.enter_context(contextlib.closing(Origin("11.0.0.1", 80)))
        operator = stack.enter_context(contextlib.closing(Operator(programs, is_root=True)))
        gateway = stack.enter_context(contextlib.closing(Gateway(operator)))
        page, ports, instances = Page(gateway), range(FIRST_PORT, FIRST_PORT + count), {}

        def start(port, *flags):
            instances[port], token = secrets.token_hex(16), secrets.token_hex(16)
            gateway("PUT", f"/v1/sandboxes/{instances[port]}", {"name": f"job-{port}", "token": token})
            sidecar = subprocess.Popen([programs / "postern-proxy", *flags, "--listen", str(port), "--gateway",
                                        gateway.url, "--token-file", operator.write(f"{port}.token", token),
                                        "--audit", operator.project / f"{port}.jsonl"], stderr=subprocess.DEVNULL)
            stack.callback(sidecar.wait)
            stack.callback(sidecar.kill)

        for port in ports:
            start(port, "--allow", "pypi.org", "--wait", "3600")
        if has_flood:
            start(ports.stop, *(f"--allow=files.package{number}.test" for number in range(1000)))
        eventually(lambda: all(each["connected"] for each in page.read(page.send("sandboxes"))["sandboxes"]))
        for port in ports[:standing_count]:
            stack.callback(connect(port, "undecided.test").close)
        if has_flood:
            is_over = threading.Event()
            flooder = threading.Thread(target=flood, args=(ports.stop, is_over))
            flooder.start()
            stack.callback(flooder.join)
            stack.callback(is_over.set)
        eventually(lambda: sum(page.cards()["undecided"].values()) == standing_count + 256 * has_flood)

        samples = []
        chooser = random.Random(1)
        for number in range(ROUNDS):
            dns.add(f"n{number}.test", "11.0.0.1")
            time.sleep(0.03)
            port = chooser.choice(ports)
            samples.append(one_round(page, origin, port, instances[port], port in ports[:standing_count],
                                     f"n{number}.test"))
        peak = peak_mib(gateway)
    cells = [f"{statistics.median(each):.1f} / {statistics.quantiles(each, n=100)[98]:.1f}" for each in zip(*samples)]
    label = f"{count:,} | {standing_count} | {'yes' if has_flood else 'no'}"
    print(f"| {label} | {' | '.join(cells)} | {peak:.1f} |", flush=True)


def measure_activity(programs):
    """The page's first call, over 1 GiB in 16 logs."""
    with contextlib.closing(Operator(programs, is_root=True)) as operator:
        lines = (json.dumps(each, separators=(",", ":")) + "\n" for each in itertools.chain.from_iterable(
            audit.records(lambda conn: f"t{conn % 3000}.tracker.test") for _ in itertools.count()))
        for number in range(16):
            with operator.write(operator.state / f"logs/{number}.jsonl", "").open("w") as log:
                while log.tell() < 64 << 20:
                    log.writelines(itertools.islice(lines, 1000))

        def view():
            began = time.perf_counter()
            answer = page.read(page.send("activity?partial=true&since=2026-01-05T00:00&until=2026-01-06T00:00"))
            return 1000 * (time.perf_counter() - began), 1 - answer["bytes_left"] / answer["bytes"]

        print("\n| Activity over 1 GiB | first view, ms | share counted | all counted after, s | peak MiB |\n"
              "| --- | --- | --- | --- | --- |")
        for label in "logs that the gateway has never read", "after a restart":
            with contextlib.closing(Gateway(operator)) as gateway:
                page, began = Page(gateway), time.perf_counter()
                ms, share = view()
                while share < 1 and view()[1] < 1:
                    time.sleep(1)
                print(f"| {label} | {ms:.0f} | {share:.0%} | {time.perf_counter() - began:.1f} | "
                      f"{peak_mib(gateway):.1f} |", flush=True)


def main():
    if not network.is_sealed():
        sys.exit("the benchmark needs the sealed lab")
    programs = pathlib.Path(sys.argv[1])
    print("| sidecars | standing cards | flood | denial to card, ms | click to traffic, ms | peak MiB |\n"
          "| --- | --- | --- | --- | --- | --- |")
    for case in [] if sys.argv[2:] == ["activity"] else [(1, 0, False), (5000, 500, False), (5000, 500, True)]:
        measure(programs, *case)
    measure_activity(programs)


if __name__ == "__main__":
    main()
