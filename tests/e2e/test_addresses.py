"""Which answers are dialled. Each refused address belongs to a mock, which must see nobody."""

import ipaddress

import pytest

from lab import network
from lab.peers import eventually
from lab.sidecar import refusal

needs_ipv6 = pytest.mark.skipif(not network.has_ipv6(), reason="this kernel has no IPv6")


@pytest.fixture
def mock(cleanup, listen):
    def hold(address):
        parsed = ipaddress.ip_address(address)
        parsed = getattr(parsed, "ipv4_mapped", None) or parsed
        if parsed.version == 6 and not network.has_ipv6():
            pytest.skip("this kernel has no IPv6")
        if not parsed.is_loopback and not parsed.is_unspecified:
            cleanup.enter_context(network.routed_here(str(parsed)))
        return listen(str(parsed), 443)

    return hold


@pytest.mark.parametrize("address, kind", [
    ("127.0.0.1", "loopback"),
    ("0.0.0.0", "unspecified"),
    ("10.1.2.3", "private"),
    ("172.31.255.254", "private"),
    ("192.168.0.1", "private"),
    ("100.64.0.1", "shared"),
    ("169.254.1.1", "link_local"),
    ("169.254.169.254", "metadata"),
    ("168.63.129.16", "metadata"),
    ("100.100.100.200", "metadata"),
    ("192.0.0.192", "metadata"),
    ("fd00:ec2::254", "metadata"),
    ("198.18.0.1", "synthetic"),
    ("::", "unspecified"),
    ("::1", "loopback"),
    ("fd12::1", "private"),
    ("::ffff:10.1.2.3", "private"),
    ("64:ff9b::a01:203", "private"),
    ("2002:a01:203::1", "private"),
])
def test_special_address_is_never_dialled_or_told(sidecar, dns, mock, address, kind):
    origin = mock(address)
    dns.add("allowed.test", address)
    answer = sidecar.ask_for("allowed.test:443").read_all().decode()
    assert answer.startswith("HTTP/1.1 403 Postern private_address") and origin.address not in answer
    record = sidecar.record("egress")
    assert (record["address"], record["address_class"]) == (origin.address, kind)
    assert not origin.has_visitor()


def test_one_private_answer_spoils_the_public_ones(sidecar, dns, tls_origin, mock):
    private = mock("10.1.2.3")
    dns.add("allowed.test", tls_origin.address, private.address)
    assert refusal(sidecar.ask_for("allowed.test:443")) == (403, "private_address")
    assert not tls_origin.has_visitor() and not private.has_visitor()


def test_plain_http_gets_the_same_address_check(sidecar, dns, listen):
    origin = listen("127.0.0.1", 80)
    dns.add("allowed.test", origin.address)
    assert refusal(sidecar.send("GET http://allowed.test/ HTTP/1.0\r\n\r\n")) == (403, "private_address")
    assert not origin.has_visitor()


def test_name_that_turns_private_is_refused_from_then_on(sidecar, dns, tls_origin, mock):
    private = mock("10.1.2.3")
    dns.add("allowed.test", tls_origin.address, ttl=0)
    sidecar.tunnel("allowed.test", tls_origin)
    dns.add("allowed.test", private.address, ttl=0)
    assert refusal(sidecar.ask_for("allowed.test:443")) == (403, "private_address")
    assert not private.has_visitor()


def test_nat64_around_a_public_address_passes(sidecar, dns, mock):
    origin = mock("64:ff9b::b00:1")
    dns.add("allowed.test", origin.address)
    sidecar.tunnel("allowed.test", origin)
    assert sidecar.record("egress")["address"] == origin.address


def test_fake_ip_answer_names_the_setting_that_accepts_it(start, dns, mock):
    origin = mock("198.19.0.7")
    dns.add("allowed.test", origin.address)
    assert "synthetic_dns" in start().ask_for("allowed.test:443").read_head().line
    assert not origin.has_visitor()
    start(synthetic_dns=True).tunnel("allowed.test", origin)


def test_the_machines_own_public_address_is_refused_while_it_has_it(start, tls_origin):
    early = start()
    with network.on_an_interface(tls_origin.address):
        for sidecar in early, start():
            assert refusal(sidecar.ask_for("allowed.test:443")) == (403, "private_address")
            assert sidecar.record("egress")["address_class"] == "this_machine"
        assert not tls_origin.has_visitor()
    early.tunnel("allowed.test", tls_origin)


@needs_ipv6
def test_dead_ipv6_address_does_not_hold_up_a_good_ipv4_one(start, dns, tls_origin, listen):
    dead = listen("2a0f:11::1", 443)
    dead.stop_answering()
    dns.add("allowed.test", dead.address, tls_origin.address)
    sidecar = start(limits={"connect_timeout": 3600})
    at_rest = sidecar.descriptors("socket")
    sidecar.tunnel("allowed.test", tls_origin)
    assert sidecar.record("egress")["address"] == tls_origin.address
    eventually(lambda: sidecar.descriptors("socket") == at_rest + 2)


@needs_ipv6
def test_working_ipv6_is_preferred(sidecar, dns, tls_origin, listen):
    origin = listen("2a0f:11::1", 443)
    dns.add("allowed.test", tls_origin.address, origin.address)
    sidecar.tunnel("allowed.test", origin)
    assert sidecar.record("egress")["address"] == origin.address


def test_next_address_is_tried_after_each_kind_of_failure(sidecar, dns, tls_origin, listen):
    dead = listen("11.0.0.3", 443)
    dead.stop_answering()
    dns.add("allowed.test", network.UNROUTED, "11.0.0.2", dead.address, tls_origin.address)
    sidecar.tunnel("allowed.test", tls_origin)
    assert sidecar.record("egress")["address"] == tls_origin.address


@pytest.mark.parametrize("address", ["11.0.0.2", network.UNROUTED], ids=["refused", "no route"])
def test_unreachable_host_is_a_connect_failure(sidecar, dns, address):
    dns.add("allowed.test", address)
    assert refusal(sidecar.ask_for("allowed.test:443")) == (502, "connect_failure")


def test_silent_host_is_a_timeout(start, tls_origin):
    tls_origin.stop_answering()
    sidecar = start(limits={"connect_timeout": 1})
    assert refusal(sidecar.ask_for("allowed.test:443")) == (504, "upstream_timeout")
