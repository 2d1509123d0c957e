"""What only minutes can show."""

import concurrent.futures
import random
import time

import pytest

from lab import hello
from lab.peers import eventually
from lab.sidecar import refusal

pytestmark = pytest.mark.long


@pytest.mark.once
def test_connections_stay_open_through_three_quiet_minutes(sidecar, tls_origin, http_origin):
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    waiting = sidecar.send("GET http://allowed.test/model HTTP/1.0\r\n\r\n")
    assert client.is_quiet(180) and waiting.is_quiet(0)
    server.send("late")
    http_origin.accept().send("HTTP/1.1 204 Late\r\n\r\n")
    assert (client.read(4), waiting.read_head().status) == (b"late", 204)


@pytest.mark.once
def test_request_whose_client_has_gone_is_freed_by_keep_alive(sidecar, http_origin):
    client = sidecar.send("GET http://allowed.test/ HTTP/1.0\r\n\r\n")
    server = http_origin.accept()
    server.read_head()
    client.close()
    assert not server.is_quiet(300) and sidecar.record("close")["ended_by"] == "client"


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
