"""A contender's process, and the load that is put on it."""

import contextlib
import ctypes
import mmap
import os
import pathlib
import re
import socket
import subprocess
import sys
import tempfile
import time

from bench.contenders import ADDRESSES

PROXY_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[0], sorted(os.sched_getaffinity(0))[-1]
CLONE_NEWUSER, CLONE_NEWNS, MS_BIND = 0x10000000, 0x20000, 4096


class Running:
    """A freshly started contender."""

    def __init__(self, contender, programs, stack):
        self.contender, self.programs, self.warm_jobs = contender, programs, set()
        # The lab's /run is in memory. On a disk, tinyproxy's fsync for each line would double its CPU time.
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/run")))
        self._exec_time = ctypes.c_double.from_buffer(mmap.mmap(-1, 8))  # shared with the child
        (folder / "config").write_text(contender.config)
        (folder / "allowed-names").write_text("".join(f"^{re.escape(name)}$\n" for name in ADDRESSES))
        (folder / "hosts").write_text("".join(f"{address} {name}\n" for name, address in ADDRESSES.items()))
        self.folder = folder
        contender.prepare(folder)
        log = stack.enter_context(open(folder / "output", "wb"))
        self.process = subprocess.Popen([contender.program, *contender.arguments(folder / "config")], cwd=folder,
                                        stdout=log, stderr=log, preexec_fn=self._pin_and_drop_root)
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)
        started = self._exec_time.value
        while not self._is_listening():
            if self.process.poll() is not None or time.perf_counter() > started + 30:
                sys.exit(f"{contender.name} did not start:\n{(folder / 'output').read_text()}")
            time.sleep((time.perf_counter() - started) / 100)  # spinning would slow the other core
        self.seconds_until_listening = time.perf_counter() - started
        if contender.name.endswith("rules"):  # the digest of the rules is made after `listen`
            self.seconds_until_answering = self._time_of_an_answer() - started

    def _pin_and_drop_root(self):
        libc = ctypes.CDLL(None)
        os.sched_setaffinity(0, {PROXY_CORE})
        if libc.unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 or (
                self.contender.needs_hosts_file and libc.mount(b"hosts", b"/etc/hosts", None, MS_BIND, None) != 0):
            raise OSError("cannot make its namespaces")
        self._exec_time.value = time.perf_counter()

    def _is_listening(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.2", 0))  # else it could be given the port, and connect to itself
            return probe.connect_ex(("127.0.0.1", self.contender.port)) == 0

    def _time_of_an_answer(self):
        with socket.create_connection(("127.0.0.1", self.contender.port), timeout=30) as client:
            client.sendall(b"CONNECT denied.test:443 HTTP/1.1\r\nHost: denied.test:443\r\n\r\n")
            if client.recv(12, socket.MSG_WAITALL) != b"HTTP/1.1 403":
                sys.exit(f"{self.contender.name} did not refuse an unlisted name")
            return time.perf_counter()

    def cpu_seconds(self):
        """User and system time, with that of threads that have ended: clock_getcpuclockid(3)."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def settle(self):
        """Waits until the work that the last connections left is done."""
        for _ in range(100):
            before = self.cpu_seconds()
            time.sleep(0.02)
            if self.cpu_seconds() - before < 0.0005:
                return

    def resident_kib(self):
        self.settle()
        rollup = pathlib.Path(f"/proc/{self.process.pid}/smaps_rollup").read_text()
        return int(re.search(r"^Rss: +(\d+)", rollup, re.MULTILINE)[1])

    def start_load(self, job, count, at_once, size):
        return subprocess.Popen([self.programs / "bench-load", job, "relay" if self.contender.is_relay else "proxy",
                                 *map(str, (self.contender.port, count, at_once, size))],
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
        if job not in self.warm_jobs:
            self.warm_jobs.add(job)
            with self.loaded(job, 200, 4, 1024):
                self.settle()
