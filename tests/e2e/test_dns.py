"""What is asked of DNS, and how often."""

import time

import pytest

from lab import network
from lab.dns import SERVFAIL, NameServer
from lab.peers import eventually
from lab.sidecar import refusal


def test_search_domains_are_never_tried(sidecar, dns, listen):
    origin = listen("11.0.0.1", 443)
    dns.add("allowed.test.corp.test", origin.address)
    assert refusal(sidecar.ask_for("allowed.test:443")) == (502, "dns_failure")
    assert dns.names_asked() == {"allowed.test"} and not origin.has_visitor()


def test_answer_is_kept_while_its_ttl_lasts(sidecar, dns, tls_origin):
    sidecar.tunnel("allowed.test", tls_origin)
    dns.add("allowed.test", rcode=SERVFAIL)
    sidecar.tunnel("allowed.test", tls_origin)
    assert dns.lookups_of("allowed.test") == 1


@pytest.mark.parametrize("alias_ttl, address_ttl", [(300, 1), (1, 300)])
def test_answer_ends_with_the_shortest_ttl_in_its_chain(sidecar, dns, tls_origin, listen, alias_ttl,
                                                        address_ttl):
    dns.add("allowed.test", alias="cdn.test", ttl=alias_ttl)
    dns.add("cdn.test", tls_origin.address, ttl=address_ttl)
    sidecar.tunnel("allowed.test", tls_origin)
    moved = listen("11.0.0.2", 443)
    dns.add("cdn.test", moved.address)
    time.sleep(1.1)
    sidecar.tunnel("allowed.test", moved)
    assert dns.lookups_of("allowed.test") == 2


def test_cache_drops_the_least_recently_used_name(sidecar, dns):
    dns.add("*.wild.test", "11.0.0.2")
    for number in [0, 1, 0, *range(2, 1025), 0, 1]:
        client = sidecar.ask_for(f"n{number}.wild.test:443")
        assert refusal(client) == (502, "connect_failure")
        client.close()
    assert (dns.lookups_of("n0.wild.test"), dns.lookups_of("n1.wild.test")) == (1, 2)


def test_those_who_wait_share_one_lookup(sidecar, dns, tls_origin):
    dns.add("allowed.test", tls_origin.address, ttl=0)
    dns.hold()
    clients = [sidecar.ask_for("allowed.test:443") for _ in range(20)]
    assert refusal(sidecar.ask_for("other.test:443")) == (403, "not_allowed")
    dns.release()
    assert [client.read_head().status for client in clients] == [200] * 20
    assert dns.lookups_of("allowed.test") <= 3  # one lookup, and its retries on a slow machine


@pytest.mark.parametrize("details", [{"rcode": SERVFAIL}, {}], ids=["server failure", "no address"])
def test_failed_lookup_is_refused_and_not_remembered(sidecar, dns, tls_origin, details):
    dns.add("allowed.test", **details)
    assert refusal(sidecar.ask_for("allowed.test:443")) == (502, "dns_failure")
    assert not tls_origin.has_visitor()
    dns.add("allowed.test", tls_origin.address)
    sidecar.tunnel("allowed.test", tls_origin)


def test_answer_after_the_deadline_connects_nobody(start, dns, tls_origin):
    sidecar = start(limits={"connect_timeout": 1})
    dns.hold()
    assert refusal(sidecar.ask_for("allowed.test:443")) == (502, "dns_failure")
    dns.release()
    sidecar.tunnel("allowed.test", tls_origin)
    assert not tls_origin.has_visitor()


def test_resolver_that_drops_ipv6_questions_does_not_use_up_the_deadline(start, dns, tls_origin):
    dns.drops_ipv6 = True
    start(limits={"connect_timeout": 5}).tunnel("allowed.test", tls_origin)
    assert dns.names_asked() == {"allowed.test"}


def test_missing_name_server_is_a_dns_failure(start):
    sidecar = start("--dns", "127.0.0.54", limits={"connect_timeout": 2})
    assert refusal(sidecar.ask_for("allowed.test:443")) == (502, "dns_failure")


def test_client_that_leaves_during_the_lookup_spoils_nothing(sidecar, dns, tls_origin):
    dns.hold()
    leaver = sidecar.ask_for("allowed.test:443")
    eventually(lambda: dns.questions)
    stayer = sidecar.ask_for("allowed.test:443")
    leaver.reset()
    assert sidecar.record("egress")["reason"] == "client_closed"
    dns.release()
    assert stayer.read_head().status == 200


def test_answer_too_long_for_udp_is_checked_whole(sidecar, dns, tls_origin):
    public = [f"11.0.0.{number}" for number in range(1, 100)]
    dns.add("allowed.test", *public)
    sidecar.tunnel("allowed.test", tls_origin)
    dns.add("a.wild.test", *public, "127.0.0.1")
    assert refusal(sidecar.ask_for("a.wild.test:443")) == (403, "private_address")


def test_dns_flag_replaces_the_systems_servers(start, dns, tls_origin):
    with NameServer("127.0.0.54", 5353) as other:
        other.add("allowed.test", tls_origin.address)
        start("--dns", "127.0.0.54:5353").tunnel("allowed.test", tls_origin)
    assert dns.questions == []


def test_changed_resolv_conf_is_followed(sidecar, dns, tls_origin):
    with NameServer("127.0.0.54") as other, network.rewritten(network.RESOLV_CONF, "nameserver 127.0.0.54\n"):
        other.add("allowed.test", tls_origin.address)
        sidecar.tunnel("allowed.test", tls_origin)
    assert dns.questions == []


def test_hosts_file_is_honoured_and_checked(sidecar, dns, tls_origin):
    with network.rewritten(network.HOSTS, "11.0.0.1 a.wild.test\n127.0.0.1 b.wild.test\n"):
        sidecar.tunnel("a.wild.test", tls_origin)
        assert refusal(sidecar.ask_for("b.wild.test:443")) == (403, "private_address")
    assert dns.questions == []
