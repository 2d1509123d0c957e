"""Each limit ends in a clear refusal, and the sidecar serves on."""

import json
import subprocess

import pytest

from lab import hello
from lab.peers import eventually
from lab.sidecar import alert, refusal


def head_of_size(size):
    start = "GET http://allowed.test/ HTTP/1.1\r\nHost: allowed.test\r\nCookie: "
    return start + "c" * (size - len(start) - 4) + "\r\n\r\n"


def test_head_of_64_kib_passes_and_one_byte_more_does_not(sidecar, http_origin):
    assert refusal(sidecar.send(head_of_size(65537))) == (431, "head_too_large")
    assert not http_origin.has_visitor()
    sidecar.send(head_of_size(65536))
    assert len(http_origin.accept().read_head()["cookie"]) > 65000


@pytest.mark.parametrize("flood", ["\r\n" * 40000, "GET http://allowed.test/ HTTP/1.1\r\n" + "A: b\r\n" * 300 +
                                   "\r\n"], ids=["blank lines", "fields"])
def test_head_cannot_grow_in_other_ways(sidecar, flood):
    assert refusal(sidecar.send(flood)) == (431, "head_too_large")


def test_trickling_does_not_put_off_the_heads_deadline(start):
    client = start(limits={"head_timeout": 1}).send("GET http://allowed.test/")
    for _ in range(300):
        if not client.send("a").is_quiet(0.1):
            break
    assert refusal(client) == (408, "client_timeout")


def test_connection_over_the_limit_is_refused_until_one_closes(start, tls_origin):
    sidecar = start(limits={"connections": 3})
    tunnels = [sidecar.tunnel("allowed.test", tls_origin) for _ in range(3)]
    assert refusal(sidecar.ask_for("allowed.test:443")) == (503, "overloaded")
    for end in tunnels[0]:
        end.close()
    sidecar.record("close")
    sidecar.tunnel("allowed.test", tls_origin)


def test_low_descriptor_limit_is_announced_and_refused_cleanly(start, tls_origin):
    sidecar = start(wrapper=["prlimit", "--nofile=128"])
    assert "leaves room for 31 connections" in sidecar.words()
    for _ in range(31):
        client, server = sidecar.tunnel("allowed.test", tls_origin)
    assert {refusal(sidecar.ask_for("allowed.test:443")) for _ in range(200)} == {(503, "overloaded")}
    server.send("still open")
    assert client.read(10) == b"still open"


def test_unfinished_heads_share_one_memory_limit(start, tls_origin):
    sidecar = start(limits={"memory_mib": 1})
    hoarders = [sidecar.send(head_of_size(60000)[:-1]) for _ in range(40)]
    sidecar.record("egress", 40 - 17)
    assert {record["reason"] for record in sidecar.records("egress")} == {"overloaded"}
    for client in hoarders:
        client.close()
    sidecar.record("egress", 40)
    sidecar.tunnel("allowed.test", tls_origin)


def test_two_thousand_connections_opened_before_any_is_used_are_all_served(sidecar, tls_origin):
    at_rest = sidecar.descriptors("socket")
    greeting = hello.made_of(hello.server_name(b"allowed.test"))
    clients = [sidecar.connect() for _ in range(2000)]
    eventually(lambda: sidecar.descriptors("socket") == at_rest + 2000)
    for client in clients:
        client.send(b"CONNECT allowed.test:443 HTTP/1.1\r\n\r\n" + greeting)
    for _ in clients:
        server = tls_origin.accept()
        server.send(server.read(len(greeting))).close()
    for client in clients:
        assert (client.read_head().status, client.read_all()) == (200, greeting)


@pytest.mark.parametrize("most, head_with, status", [
    (256, lambda count: "A: b\r\n" * count, 431), (32, lambda count: f"Connection: {','.join('a' * count)}\r\n", 400)])
def test_fields_and_connection_options_at_their_limits_pass_and_one_more_does_not(sidecar, http_origin, most,
                                                                                  head_with, status):
    sidecar.send(f"GET http://allowed.test/ HTTP/1.0\r\n{head_with(most)}\r\n")
    http_origin.accept().read_head()
    assert refusal(sidecar.send(f"GET http://allowed.test/ HTTP/1.0\r\n{head_with(most + 1)}\r\n"))[0] == status


def test_name_may_have_256_addresses_and_no_more(sidecar, dns, tls_origin):
    dns.add("most.wild.test", *["11.0.0.1"] * 256)
    dns.add("more.wild.test", *["11.0.0.1"] * 257)
    sidecar.tunnel("most.wild.test", tls_origin)
    assert refusal(sidecar.ask_for("more.wild.test:443")) == (502, "dns_failure")


def hello_of_size(size):
    """With the heads of its four records."""
    name = hello.server_name(b"allowed.test")
    padding = size - len(hello.made_of(name, hello.extension(hello.PADDING, b""))) - 3 * 5
    return hello.made_of(name, hello.extension(hello.PADDING, bytes(padding)))


def test_hello_of_64_kib_passes_and_one_byte_more_does_not(sidecar, tls_origin):
    sidecar.established("allowed.test:443").send(hello_of_size(65536))
    assert tls_origin.accept().read(65536) == hello_of_size(65536)
    assert alert(sidecar.established("allowed.test:443").send(hello_of_size(65537))) == 50
    assert tls_origin.accept().read_all() == b"" and sidecar.record("egress", 2)["reason"] == "head_too_large"


@pytest.mark.once
def test_8192_connections_fit_in_little_memory_and_one_more_does_not(start):
    sidecar = start(limits={"head_timeout": 600})
    if "leaves room" in sidecar.words():
        pytest.skip("the limit on open files is too low")
    clients = [sidecar.connect() for _ in range(8192)]
    assert refusal(sidecar.connect()) == (503, "overloaded") and sidecar.record("egress")["conn"] == 8193
    assert refusal(clients[-1].send("CONNECT other.test:443 HTTP/1.1\r\n\r\n")) == (403, "not_allowed")
    assert sidecar.resident_kib() < 16 << 10


@pytest.mark.once
def test_heads_fill_64_mib_and_no_more(start):
    sidecar = start(limits={"head_timeout": 600})
    for _ in range(1020):
        sidecar.send(head_of_size(65536)[:-1])
    eventually(lambda: sidecar.resident_kib() > 60 << 10)
    assert refusal(sidecar.ask_for("other.test:443"))[1] == "not_allowed" == sidecar.record("egress")["reason"]
    for _ in range(40):
        sidecar.send(head_of_size(65536)[:-1])
    assert sidecar.record("egress", 30)["reason"] == "overloaded" and int(sidecar.status("VmHWM")) < 96 << 10


def policy_of(size=0, rules=1, levels=2):
    text = json.dumps({"network": {"allow_domains": [f"n{number}.test" for number in range(rules)]}})[:-1]
    return f'{text}, "deep": {"[" * (levels - 1)}{"]" * (levels - 1)}}}'.ljust(size)


@pytest.mark.once
@pytest.mark.parametrize("what, most, words", [("size", 8 << 20, "8 MiB"), ("rules", 100000, "100,000"),
                                               ("levels", 64, "64 levels")])
def test_policy_file_at_its_limit_loads_and_one_past_it_does_not(programs, tmp_path, what, most, words):
    for amount in most, most + 1:
        (tmp_path / "policy.yaml").write_text(policy_of(**{what: amount}))
        result = subprocess.run(["prlimit", f"--data={128 << 20}", "--cpu=10", programs / "postern", "check",
                                 "--config",
                                 tmp_path / "policy.yaml"], capture_output=True, text=True)
        assert (result.returncode, words in result.stderr) == ((0, False) if amount == most else (2, True))


@pytest.mark.long
@pytest.mark.once
def test_default_deadlines_are_neither_shorter_nor_longer(sidecar, dns, tls_origin):
    tls_origin.stop_answering()
    silent, dialling = sidecar.connect(), sidecar.ask_for("allowed.test:443")
    assert dialling.is_quiet(14) and not dialling.is_quiet(3) and refusal(dialling) == (504, "upstream_timeout")
    assert silent.is_quiet(12) and not silent.is_quiet(5) and refusal(silent) == (408, "client_timeout")
