"""What the sidecar's benchmark measures. docs/performance.md has the method."""

import collections
import os
import random
import subprocess
import sys
import tempfile
import time

from lab import registries

GIB = 1 << 30
IDLE_TUNNELS = 4000
PACKAGES = [f"sample{number}" for number in range(200)]


def cpu_for_each(running, job, count=1000, at_once=32, size=1024):
    running.warm_up(job)
    before = running.cpu_seconds()
    with running.loaded(job, count, at_once, size):
        running.settle()
    return (running.cpu_seconds() - before) / count


def microseconds(job, **load):
    return lambda running: 1e6 * cpu_for_each(running, job, **load)


def milliseconds_for_a_gib(job):
    return lambda running: 4e3 * cpu_for_each(running, job, 4, 4, GIB // 4)


def kib_for_an_idle_tunnel(running):
    running.warm_up("tunnel")
    before = running.resident_kib()
    with running.loaded("hold", IDLE_TUNNELS, 4, 1024):
        return (running.resident_kib() - before) / IDLE_TUNNELS


def p99_beside_bulk(running):
    running.warm_up("get")
    with running.start_load("paced", 4, 4, 1024 * GIB) as bulk:
        try:
            time.sleep(0.3)
            with running.loaded("get", 500, 1, 1024) as p99:
                if bulk.poll() is not None:
                    sys.exit(f"{running.contender.name} broke a bulk stream")
                return 1e3 * p99
        finally:
            bulk.kill()


def publish_packages(site):
    """Wheels of 10 KiB to 1 MiB, evenly on a logarithmic scale: 43 MiB in all."""
    for number, name in enumerate(PACKAGES):
        registries.publish_wheel(site, name, random.Random(number).randbytes(int(10240 * 100 ** (number / 199))))


def pip_seconds(**variables):
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check",
                        "--no-cache-dir", "--retries=0", "--index-url=https://registry.test/simple/", *PACKAGES],
                       env={"PIP_CERT": os.environ["PIP_CERT"], "PIP_CONFIG_FILE": os.devnull, **variables}, cwd=folder)
        if len(os.listdir(folder)) != len(PACKAGES):
            sys.exit(f"pip got {len(os.listdir(folder))} of {len(PACKAGES)} packages")
        return time.perf_counter() - started


def pip_job(running):
    before = running.cpu_seconds()
    seconds = pip_seconds(https_proxy=f"http://127.0.0.1:{running.contender.port}")
    running.settle()
    return seconds, 1e3 * (running.cpu_seconds() - before)


# `key` is for --only. `measure` gives one figure for each label, and does so `turns` times in each of `starts`.
# `who` is all, proxies (not the TCP relay), real proxies (nor the floor), or rules (Postern with few and many).
Row = collections.namedtuple("Row", "key labels who turns measure starts", defaults=[1])
ROWS = [
    Row("tunnel", ["µs of CPU for a tunnel"], "all", 8, microseconds("tunnel")),
    Row("crowd", ["the same, with 10 times the connections"], "all", 1,
        microseconds("tunnel", count=10000, at_once=320)),
    Row("down", ["ms of CPU for a GiB down"], "all", 3, milliseconds_for_a_gib("tunnel")),
    Row("up", ["ms of CPU for a GiB up"], "all", 3, milliseconds_for_a_gib("upload")),
    Row("download", ["ms of CPU for a GiB of plain HTTP"], "all", 3, milliseconds_for_a_gib("get")),
    Row("get", ["µs of CPU for a plain GET"], "all", 8, microseconds("get")),
    Row("refusal", ["µs of CPU for a refusal"], "proxies", 4, microseconds("refused")),
    Row("p99", ["ms for a GET beside 4 bulk streams, p99"], "all", 3, p99_beside_bulk),
    Row("rest", ["MiB resident at rest"], "all", 1, lambda running: running.resident_kib() / 1024),
    Row("idle", ["KiB for an idle tunnel"], "all", 1, kib_for_an_idle_tunnel),
    Row("start", ["ms until listening"], "all", 1, lambda running: 1e3 * running.seconds_until_listening, starts=5),
    Row("pip", ["seconds for `pip download`", "ms of the proxy's CPU for it"], "real proxies", 1, pip_job),
    Row("rules", ["ms until the first answer"], "rules", 1, lambda running: 1e3 * running.seconds_until_answering),
    Row("rules", ["µs of CPU for a tunnel"], "rules", 16, microseconds("tunnel")),
]
