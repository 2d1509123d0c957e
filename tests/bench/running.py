"""A contender's process, and the load that is put on it."""

import contextlib
import ctypes
import os
import pathlib
import re
import socket
import subprocess
import sys
import tempfile
import time

from bench.contenders import ADDRESSES, PORT
from lab import network

PROXY_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[0], sorted(os.sched_getaffinity(0))[-1]
CLONE_NEWUSER = 0x10000000


class Running:
    """A freshly started contender."""

    def __init__(self, contender, programs, stack):
        self.contender, self.programs = contender, programs
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "config").write_text(contender.config)
        (folder / "allowed-names").write_text("".join(f"^{re.escape(name)}$\n" for name in ADDRESSES))
        if contender.needs_hosts_file:
            hosts = "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
            stack.enter_context(network.rewritten(network.HOSTS, hosts))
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

    def start_load(self, job, count, at_once, size):
        return subprocess.Popen([self.programs / "bench-load", job, "relay" if self.contender.is_relay else "proxy",
                                 *map(str, (PORT, count, at_once, size))],
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    @contextlib.contextmanager
    def loaded(self, job, count, at_once, size):
        """Yields the 99th percentile of the jobs' seconds, once they are done. Any error ends the benchmark."""
        with self.start_load(job, count, at_once, size) as load:
            report = load.stdout.readline()
            if not report.startswith(b"p99 "):
                sys.exit(f"{self.contender.name} had errors in the job {job}")
            yield float(report.split()[1])

    def warm_up(self, job):
        with self.loaded(job, 200, 4, 1024):
            self.settle()
