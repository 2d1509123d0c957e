"""Measures opened TLS beside HAProxy, Squid and mitmproxy. tests/bench/run starts this in the lab."""

import argparse
import concurrent.futures
import contextlib
import os
import pathlib
import socket
import ssl
import statistics
import subprocess
import sys
import tempfile
import time

from bench.inspectors import ADDRESSES, PLACEHOLDER, SECRET, all_inspectors, postern, start_nginx
from bench.measure import measure_table, print_table
from bench.rows import GIB, Row
from bench.running import LOAD_CORE, PROXY_CORE
from lab import network
from lab.dns import NameServer
from lab.web import Authority

AT_ONCE = 8


def authority_of(running):
    return running.folder / "authority.pem"


def fetch(running, version, path, count, *flags):
    """With curl. nginx wants the real secret, and any other answer ends the benchmark."""
    port = running.contender.port
    route = ["--connect-to", f"::127.0.0.1:{port}"] if running.contender.is_relay else ["-x", f"127.0.0.1:{port}"]
    url = f"https://http{version[0]}.test/{path}?[1-{count}]"
    report = subprocess.run(["curl", "-s", "-Z", "--parallel-max", str(AT_ONCE), f"--http{version}", *route, *flags,
                             "--cacert", authority_of(running), "-H", f"Authorization: Bearer {PLACEHOLDER}",
                             "-w", "%{stderr}%{exitcode} %{http_code} %{http_version}\n", url],
                            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True).stderr
    if report.count(f"0 200 {version}\n") != count:
        sys.exit(f"{running.contender.name} had errors: {set(report.splitlines())}")


def cpu_for_each(version, path, count, *flags, scale):
    def measure(running):
        if version not in running.warm_jobs:
            running.warm_jobs.add(version)
            fetch(running, version, "small", 50)
        running.settle()
        before = running.cpu_seconds()
        fetch(running, version, path, count, *flags)
        running.settle()
        return scale * (running.cpu_seconds() - before) / count

    return measure


def cpu_for_a_connection(running):
    """Each curl makes one connection, and has no session to resume."""
    fetch(running, "1.1", "small", 1)
    before = running.cpu_seconds()
    for _ in range(40):
        fetch(running, "1.1", "small", 1)
    running.settle()
    return 1e3 * (running.cpu_seconds() - before) / 40


def mib_afterwards(running):
    for version in "1.1", "2" if running.contender.name != "Squid" else "1.1":
        fetch(running, version, "small", 1000)
        fetch(running, version, "large", AT_ONCE)
    return running.resident_kib() / 1024


def open_stream(running):
    client = socket.create_connection(("127.0.0.1", running.contender.port), timeout=30)
    if not running.contender.is_relay:
        client.sendall(b"CONNECT events.test:443 HTTP/1.1\r\nHost: events.test:443\r\n\r\n")
        client.recv(1024)
    context = ssl.create_default_context(cafile=authority_of(running))
    client = context.wrap_socket(client, server_hostname="events.test")
    client.sendall(f"GET / HTTP/1.1\r\nHost: events.test\r\nAuthorization: Bearer {PLACEHOLDER}\r\n\r\n".encode())
    return client


def event_delay(running):
    """From before the origin's write until after the client's read: the median and the 99th percentile."""
    def accept():
        server = context.wrap_socket(listener.accept()[0], server_side=True)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        assert SECRET.encode() in server.recv(4096)
        server.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        return server

    def delay():
        time.sleep(0.002)
        started, received = time.perf_counter(), b""
        server.sendall(b"d\r\ndata: event\n\n\r\n")
        while b"event\n\n" not in received:
            received += client.recv(4096)
        return 1e3 * (time.perf_counter() - started)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*(pathlib.Path(os.environ["SSL_CERT_FILE"]).with_name(f"site.{kind}")
                              for kind in ("pem", "key")))
    with socket.create_server((ADDRESSES["events.test"], 443)) as listener, \
            concurrent.futures.ThreadPoolExecutor() as pool:
        listener.settimeout(30)
        accepted = pool.submit(accept)
        with open_stream(running) as client, accepted.result() as server:
            delays = [delay() for _ in range(301)][1:]
    return statistics.median(delays), statistics.quantiles(delays, n=100)[-1]


ROWS = [
    Row("http1", ["µs of CPU for a request, HTTP/1.1"], "all", 5, cpu_for_each("1.1", "small", 2000, scale=1e6)),
    Row("http2", ["µs of CPU for a request, HTTP/2"], "HTTP/2", 5, cpu_for_each("2", "small", 2000, scale=1e6)),
    Row("connection", ["ms of CPU for a new connection"], "all", 3, cpu_for_a_connection),
    Row("gib", ["ms of CPU for a GiB, HTTP/1.1"], "all", 3, cpu_for_each("1.1", "large", AT_ONCE, scale=16e3)),
    Row("gib2", ["ms of CPU for a GiB, HTTP/2"], "HTTP/2", 3, cpu_for_each("2", "large", AT_ONCE, scale=16e3)),
    Row("memory", ["MiB resident afterwards"], "all", 1, mib_afterwards),
    Row("event", ["ms for an event to arrive, median", "the same, p99"], "all", 1, event_delay),
]


def parse_options():
    parser = argparse.ArgumentParser(prog="tests/bench/run inspection", description=__doc__)
    parser.add_argument("programs", type=pathlib.Path, help=argparse.SUPPRESS)
    parser.add_argument("packages", type=pathlib.Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", action="append", choices=[row.key for row in ROWS], help="measure this row")
    parser.add_argument("--beside", action="append", choices=["HAProxy", "Squid", "mitmproxy"], help="and this peer")
    parser.add_argument("--baseline", type=pathlib.Path, metavar="FOLDER", help="and the sidecar in this folder")
    parser.add_argument("--runs", type=int, default=5, help="the median of how many runs (default: 5)")
    return parser.parse_args()


def main():
    options = parse_options()
    if not network.is_sealed() or PROXY_CORE == LOAD_CORE:
        sys.exit("the benchmark needs the sealed lab and two cores")
    os.sched_setaffinity(0, {LOAD_CORE})
    with contextlib.ExitStack() as stack:
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/run")))
        authority = Authority(folder, ADDRESSES)
        # Without this machine's own settings, everyone's key exchange is X25519.
        os.environ.update(OPENSSL_CONF=os.devnull, SSL_CERT_FILE=str(authority.file), KEY=SECRET)
        dns = stack.enter_context(NameServer())
        for name, address in ADDRESSES.items():
            dns.add(name, address, ttl=3600)
        (folder / "small").write_bytes(bytes(1024))
        (folder / "large").write_bytes(os.urandom(GIB // 16))
        stack.enter_context(contextlib.closing(start_nginx(options.packages, folder)))

        ours, *peers = all_inspectors(options.programs, options.packages, folder)
        if options.beside or options.baseline:
            peers = [peer for peer in peers if peer.name in (options.beside or ())]
        if options.baseline:
            peers.insert(0, postern(options.baseline, "baseline"))
        table = [row for row in ROWS if not options.only or row.key in options.only]
        print_table(measure_table(table, [ours, *peers], options))


if __name__ == "__main__":
    main()
