"""Measures the sidecar beside its peers. tests/bench/run starts this in the lab."""

import argparse
import contextlib
import ctypes
import os
import pathlib
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time

from bench.contenders import PORT, all_contenders
from lab import network
from lab.dns import NameServer

PROXY_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[0], sorted(os.sched_getaffinity(0))[-1]
CLONE_NEWUSER = 0x10000000
GIB = 1 << 30
IDLE_TUNNELS = 4000


class Running:
    """A freshly started contender."""

    def __init__(self, contender, programs, stack):
        self.contender, self.programs = contender, programs
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "config").write_text(contender.config)
        (folder / "allowed-names").write_text("^origin\\.test$\n")
        if contender.needs_hosts_file:
            stack.enter_context(network.rewritten(network.HOSTS, "11.0.0.1 origin.test\n"))
        log = stack.enter_context(open(folder / "output", "wb"))
        self.process = subprocess.Popen([contender.program, *contender.arguments(folder / "config")], cwd=folder,
                                        stdout=log, stderr=log, preexec_fn=self._pin_and_drop_root)
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)
        started = time.perf_counter()
        while not self._is_listening():
            if self.process.poll() is not None or time.perf_counter() > started + 30:
                sys.exit(f"{contender.name} did not start:\n{(folder / 'output').read_text()}")
        self.seconds_until_listening = time.perf_counter() - started

    @staticmethod
    def _pin_and_drop_root():
        os.sched_setaffinity(0, {PROXY_CORE})
        if ctypes.CDLL(None).unshare(CLONE_NEWUSER) != 0:
            raise OSError("cannot make a user namespace")

    @staticmethod
    def _is_listening():
        with socket.socket() as probe:
            probe.bind(("127.0.0.2", 0))  # else it could be given PORT, and connect to itself
            return probe.connect_ex(("127.0.0.1", PORT)) == 0

    def cpu_seconds(self):
        """User and system time, with that of threads that have ended: clock_getcpuclockid(3)."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def settle(self):
        """Waits until the work that the last connections left is done."""
        for _ in range(100):
            before = self.cpu_seconds()
            time.sleep(0.05)
            if self.cpu_seconds() - before < 0.001:
                return

    def resident_kib(self):
        self.settle()
        rollup = pathlib.Path(f"/proc/{self.process.pid}/smaps_rollup").read_text()
        return int(re.search(r"^Rss: +(\d+)", rollup, re.MULTILINE)[1])

    @contextlib.contextmanager
    def loaded(self, job, count, at_once, size):
        command = [self.programs / "bench-load", job, "relay" if self.contender.is_relay else "proxy",
                   *map(str, (PORT, count, at_once, size))]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as load:
            if load.stdout.readline() != b"done\n":
                sys.exit(f"{self.contender.name} failed the job {job}")
            yield

    def cpu_for_each(self, job, count, at_once=32, size=1024):
        with self.loaded(job, 200, 4, 1024):
            self.settle()
        before = self.cpu_seconds()
        with self.loaded(job, count, at_once, size):
            self.settle()
        return (self.cpu_seconds() - before) / count

    def kib_for_an_idle_tunnel(self):
        with self.loaded("tunnel", 200, 4, 1024):
            before = self.resident_kib()
        with self.loaded("hold", IDLE_TUNNELS, 4, 1024):
            return (self.resident_kib() - before) / IDLE_TUNNELS


# Each row: its name for --only, its label, whether a bare relay can do it, and how it is measured.
ROWS = [
    ("tunnel", "µs of CPU for a tunnel", True, lambda it: 1e6 * it.cpu_for_each("tunnel", 10000)),
    ("bulk", "ms of CPU for a GiB", True, lambda it: 1e3 * it.cpu_for_each("tunnel", 4, 4, GIB)),
    ("get", "µs of CPU for a plain GET", False, lambda it: 1e6 * it.cpu_for_each("get", 10000)),
    ("refusal", "µs of CPU for a refusal", False, lambda it: 1e6 * it.cpu_for_each("refused", 10000)),
    ("rest", "MiB resident at rest", True, lambda it: it.resident_kib() / 1024),
    ("idle", "KiB for an idle tunnel", True, Running.kib_for_an_idle_tunnel),
    ("start", "ms until listening", True, lambda it: 1e3 * it.seconds_until_listening),
]


def measure_row(contenders, programs, measure, runs):
    """The contenders take turns, so that a drift in the machine's speed meets them alike."""
    samples = {contender.name: [] for contender in contenders}
    for _ in range(runs):
        for contender in contenders:
            with contextlib.ExitStack() as stack:
                samples[contender.name].append(measure(Running(contender, programs, stack)))
    return {name: statistics.median(values) for name, values in samples.items()}


def cell(results, name):
    if name not in results:
        return ""
    value = results[name]
    text = f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
    return text if name == "Postern" else f"{text} ({value / results['Postern']:.1f}×)"


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description="Measures the sidecar and its peers.")
    parser.add_argument("programs", type=pathlib.Path, help=argparse.SUPPRESS)
    parser.add_argument("peers", type=pathlib.Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", action="append", choices=[row[0] for row in ROWS], help="measure this row")
    parser.add_argument("--runs", type=int, default=3, help="the median of how many runs (default: 3)")
    options = parser.parse_args()
    if not network.is_sealed() or PROXY_CORE == LOAD_CORE:
        sys.exit("the benchmark needs the sealed lab and two cores")
    os.sched_setaffinity(0, {LOAD_CORE})
    pathlib.Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").write_text("0")
    contenders = all_contenders(options.programs, options.peers)
    names = [contender.name for contender in contenders]

    with NameServer() as dns, subprocess.Popen([options.programs / "bench-origin"], stdout=subprocess.PIPE) as origin:
        try:
            dns.add("origin.test", "11.0.0.1", ttl=3600)
            origin.stdout.readline()
            print(f"| | {' | '.join(names)} |\n|{' --- |' * (1 + len(names))}")
            for key, label, suits_relay, measure in ROWS:
                if not options.only or key in options.only:
                    able = [each for each in contenders if suits_relay or not each.is_relay]
                    results = measure_row(able, options.programs, measure, options.runs)
                    print(f"| {label} | {' | '.join(cell(results, name) for name in names)} |", flush=True)
        finally:
            origin.kill()


if __name__ == "__main__":
    main()
