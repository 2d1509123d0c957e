"""What only minutes, or very many connections, can show."""

import collections
import concurrent.futures
import json
import pathlib
import random
import re
import subprocess
import time

import pytest

from lab import hello, network
from lab.peers import eventually
from lab.servers import bench_origins
from lab.sidecar import refusal


@pytest.mark.long
@pytest.mark.once
def test_connections_stay_open_through_three_quiet_minutes(sidecar, tls_origin, http_origin):
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    waiting = sidecar.send("GET http://allowed.test/model HTTP/1.0\r\n\r\n")
    assert client.is_quiet(180) and waiting.is_quiet(0)
    server.send("late")
    http_origin.accept().send("HTTP/1.1 204 Late\r\n\r\n")
    assert (client.read(4), waiting.read_head().status) == (b"late", 204)


@pytest.mark.long
@pytest.mark.once
def test_request_whose_client_has_gone_is_freed_by_keep_alive(sidecar, http_origin):
    client = sidecar.send("GET http://allowed.test/ HTTP/1.0\r\n\r\n")
    server = http_origin.accept()
    server.read_head()
    client.close()
    assert not server.is_quiet(300) and sidecar.record("close")["ended_by"] == "client"


@pytest.mark.long
def test_a_minute_of_mixed_and_broken_traffic_leaves_nothing_behind(sidecar, site):
    page = random.Random(5).randbytes(300_000)
    site.put("page", page)
    get = b"GET http://allowed.test/page HTTP/1.1\r\nHost: allowed.test\r\n\r\n"
    openings = [get, b"CONNECT allowed.test:443 HTTP/1.1\r\n\r\n" + hello.real("allowed.test"),
                b"CONNECT allowed.test:80 HTTP/1.1\r\n\r\n" + get]
    at_rest = sidecar.descriptors("socket")
    deadline = time.monotonic() + 60

    def churn(seed):
        rng = random.Random(seed)
        while time.monotonic() < deadline:
            opening = rng.choice(openings)
            honest, denied = sidecar.send(get), sidecar.ask_for("other.test:443")
            quitter = sidecar.send(opening[:rng.randrange(2 * len(opening))])
            quitter.is_quiet(rng.random() / 200)
            rng.choice([quitter.close, quitter.reset])()
            assert honest.read_all().endswith(page) and refusal(denied) == (403, "not_allowed")
            honest.close()
            denied.close()

    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(churn, range(6)))
    eventually(lambda: sidecar.descriptors("socket") == at_rest)


@pytest.mark.parametrize("count", [8000, pytest.param(1000000, marks=[pytest.mark.long, pytest.mark.once])])
def test_mixed_connections_leave_memory_and_descriptors_as_they_were_and_have_one_decision_each(
        start, programs, cleanup, tmp_path, count):
    def load(count):
        subprocess.run([programs / "bench-load", "mixed", "proxy", str(sidecar.address[1]), str(count), "16", "20000"],
                       stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True, timeout=1800)
        eventually(lambda: sidecar.descriptors("socket") == at_rest)
        return sidecar.resident_kib()

    cleanup.enter_context(network.rewritten(network.HOSTS, "11.0.0.1 origin.test\n"))
    cleanup.enter_context(network.rewritten(pathlib.Path("/proc/sys/net/ipv4/tcp_max_tw_buckets"), "0"))
    cleanup.enter_context(bench_origins(programs))
    sidecar = start("--audit", tmp_path / "log", allow_domains=["origin.test"])
    at_rest, pipes = sidecar.descriptors("socket"), sidecar.descriptors("pipe")
    before, after = load(2000), load(count)
    print(f"resident KiB: {before} before, {after} after")
    assert after - before < 512 or json.loads(
        (tmp_path / "log").open().readline())["confinement"] == "none"  # a sanitizer holds freed memory back
    assert sidecar.descriptors("pipe") - pipes <= 8 and sidecar.stop() == 0  # four spare pipes are kept

    counts = collections.defaultdict(lambda: bytearray(2001 + count))
    with open(tmp_path / "log") as log:
        for found in filter(None, map(re.compile(r'"conn":(\d+)(?:,"decision":"(\w+)")?').search, log)):
            counts[found[2] or "close"][int(found[1])] += 1
    assert {allowed + denied for allowed, denied in zip(counts["allow"][1:], counts["deny"][1:])} == {1}
    assert counts["close"] == counts["allow"] and sum(counts["allow"]) >= count // 2
