"""Clients that ignore the proxy: lookups stay inside, and a connection is judged as a CONNECT is."""

import ipaddress
import json
import struct

import pytest

from lab import hello, network
from lab.peers import eventually

PYTHON = "/usr/bin/python3"
PRELUDE = """
import errno, socket, struct, sys
socket.setdefaulttimeout(30)
def talk(host, port, data):
    try:
        with socket.create_connection((host, port)) as sock:
            sock.sendall(data)
            return sock.makefile("rb").read()
    except OSError as error:
        return errno.errorcode[error.errno]
def get(host, port=80, name=None):
    return talk(host, port, f"GET /page HTTP/1.1\\r\\nHost: {name or host}\\r\\n\\r\\n".encode())
RESOLVER = open("/etc/resolv.conf").read().split()[1], 53
"""


def python(postern, script, *flags, **options):
    return postern("run", *flags, "--", PYTHON, "-c", PRELUDE + script, **options)


def inside(postern, script):
    return postern("exec", "box", "--", PYTHON, "-c", PRELUDE + script).stdout.strip()


def policy(postern, **keys):
    return ["--config", postern.write("../policy.yaml", json.dumps({"network": keys})).resolve()]


def query(name, kind):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack(">B2H", 0, kind, 1)


@pytest.mark.each_engine
def test_allowed_name_is_reached_and_logged(postern, site):
    site.put("page", "hello")
    assert python(postern, "print(get('Allowed.test.'))", "--allow", "allowed.test").stdout.endswith("hello'\n")
    [record] = postern.records("egress")
    assert record.items() >= {"decision": "allow", "host": "allowed.test", "port": 80, "transparent": True,
                              "address": "11.0.0.1", "rule": "allowed.test"}.items()


def test_lookups_of_any_type_stay_inside_and_raise_nothing(postern, gateway, dns):
    kinds = [1, 2, 5, 12, 15, 16, 28, 33, 65, 252, 255]
    script = f"""
queries = {[query(name, kind) for name in ("allowed.test", "secret.leak.test") for kind in kinds]}
udp, tcp = socket.socket(type=socket.SOCK_DGRAM), socket.create_connection(RESOLVER)
for junk in b"", b"x", bytes(5000), b"\\xff" * 40:
    socket.socket(type=socket.SOCK_DGRAM).sendto(junk, RESOLVER)
tcp.sendall(b"".join(struct.pack(">H", len(each)) + each for each in queries))
stream = tcp.makefile("rb")
for each in queries:
    udp.sendto(each, RESOLVER)
    answer = udp.recv(512)
    assert answer == stream.read(*struct.unpack(">H", stream.read(2)))
    print(answer[3] & 15, answer[7])
"""
    result = python(postern, script, "--allow", "allowed.test")
    assert result.stdout.splitlines() == [f"0 {int(kind in (1, 255))}" for kind in kinds] * 2
    assert (dns.questions, postern.records("egress"), gateway.listed("requests"), result.stderr) == ([], [], [], "")


def test_refusal_is_told_in_the_protocol_of_the_client(postern, dns):
    script = f"""
print(get("denied.test").split()[:4], get("denied.test", 8080).split()[:4], sep="\\n")
print(talk("denied.test", 443, {hello.real("denied.test")}).hex())
print(talk("denied.test", 22, b"SSH-2.0-lab\\r\\n"), talk("denied.test", 3306, b""))
"""
    result = python(postern, script)
    usual, other, alert, resets = result.stdout.splitlines()
    assert "403" in usual and "not_allowed" in usual and "403" in other and "port_not_allowed" in other
    assert (alert, resets) == ("15030300020231", "ECONNRESET ECONNRESET")
    assert "denied.test:443: not_allowed; to allow it: --allow denied.test" in result.stderr
    assert "--service denied.test:22" in result.stderr and dns.questions == []


def test_every_guard_of_a_connect_holds(postern, dns, site, listen, cleanup):
    dns.add("private.test", "10.9.0.5")
    dns.add("fenced.test", "11.0.0.70")
    cleanup.enter_context(network.routed_here("10.9.0.5"))
    canaries = listen("10.9.0.5", 80), listen("11.0.0.70", 80)
    site.put("page", "hello")
    script = f"""
get("private.test"), get("fenced.test"), get("allowed.test", name="other.test")
talk("allowed.test", 443, {hello.real("other.test")}), talk("allowed.test", 443, b"GET / HTTP/1.1\\r\\n\\r\\n")
get("allowed.test", name="allowed.test\\r\\n\\r\\nGET /second HTTP/1.1\\r\\nHost: other.test")
"""
    flags = policy(postern, allow_domains=["*.a.test", "allowed.test", "private.test", "fenced.test"],
                   deny_addresses=["11.0.0.64/26"])
    errors = python(postern, script, *flags).stderr
    assert [(each.get("reason"), each.get("address_class")) for each in postern.records("egress")] == [
        ("private_address", "private"), ("private_address", "denied"), ("host_mismatch", None), ("sni_mismatch", None),
        ("not_tls", None), (None, None)]
    assert site.requests == [("allowed.test", "/page")] and not any(each.has_visitor() for each in canaries)
    assert "deny_addresses covers the host's address (11.0.0.70)\n" in errors


def test_unlisted_name_raises_a_card_and_waits(postern, gateway, site):
    site.put("page", "hello")
    process = postern.start("run", "--wait", "60", "--", PYTHON, "-c", PRELUDE + "print(get('other.test'))")
    gateway.decide(gateway.card("other.test"), "allow_sandbox")
    assert process.communicate(timeout=60)[0].endswith("hello'\n")


@pytest.mark.each_engine
def test_real_address_fails_at_once_and_is_named_and_udp_is_closed(postern, listen):
    canary = listen("11.0.0.9", 443)
    script = """
own = socket.create_server(("0.0.0.0", 4430))
print(talk("11.0.0.9", 443, b"x"), talk("11.0.0.9", 4430, b"x"))
for host in "11.0.0.9", "allowed.test":
    try:
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"quic", (host, 443))
    except PermissionError:
        print("closed")
"""
    result = python(postern, script, "--allow", "allowed.test")
    assert result.stdout.split() == ["ECONNREFUSED"] * 2 + ["closed"] * 2 and not canary.has_visitor()
    assert "11.0.0.9:443: ip_literal; the client connected straight to an IP address" in result.stderr


@pytest.mark.parametrize("host", ["corp.test", "10.9.0.5"])
def test_service_may_speak_first_although_the_sandbox_listens_on_its_port(postern, dns, listen, cleanup, host):
    dns.add("corp.test", "10.9.0.5")
    cleanup.enter_context(network.routed_here("10.9.0.5"))
    origin = listen("10.9.0.5", 3306)
    script = f"own = socket.create_server(('0.0.0.0', 3306)); print(talk('{host}', 3306, b''))"
    process = postern.start("run", "--service", f"{host}:3306=10.9.0.5", "--", PYTHON, "-c", PRELUDE + script)
    origin.accept().send("greeting").close()
    assert process.communicate(timeout=60)[0] == "b'greeting'\n"


@pytest.mark.backends("local")
def test_flood_of_lookups_redirects_no_address(postern, site):
    site.put("page", "hello")
    script = """
names = "allowed.test", "db.test", "first.test", "first.wild.test"
before = [socket.gethostbyname(name) for name in names]
flood = [socket.gethostbyname(f"n{number}.{domain}") for number in range(4200) for domain in ("test", "wild.test")]
assert len(set(before + flood)) == len(before + flood)
assert [socket.gethostbyname(name) for name in names[:2]] == before[:2]
print(get(before[0], name="allowed.test")[-5:], *(get(address).split()[3] for address in before[2:]))
"""
    result = python(postern, script, "--allow", "allowed.test", "--allow", "*.wild.test", "--service", "db.test:5432")
    assert result.stdout == "b'hello' b'unknown_address:' b'unknown_address:'\n"


def test_range_can_be_set_and_its_end_leads_nowhere(postern, site):
    site.put("page", "hello")
    script = """
last = [socket.gethostbyname(f"n{number}.test") for number in range(1100)][-1]
print(last, socket.gethostbyname("allowed.test"), get(last).split()[3], get("allowed.test")[-5:])
"""
    result = python(postern, script, *policy(postern, allow_domains=["allowed.test"], synthetic_range="100.96.16.0/20"))
    last, allowed, *answers = result.stdout.split()
    assert last == "100.96.16.3" and ipaddress.ip_address(allowed) in ipaddress.ip_network("100.96.16.0/20")
    assert answers == ["b'unknown_address:'", "b'hello'"] and "more names than its synthetic_range" in result.stderr


def test_client_may_give_the_proxy_an_address_that_it_has_looked_up(postern, site):
    site.put("page", "hello")
    script = """
import http.client, os
for name in "allowed.test", "other.test":
    proxy = http.client.HTTPConnection(os.environ["PROXY_SERVER"])
    proxy.request("GET", f"http://{socket.gethostbyname(name)}/page", headers={"Host": name})
    print(proxy.getresponse().status)
"""
    result = python(postern, script, "--allow", "allowed.test")
    assert result.stdout.split() == ["200", "403"] and "--allow other.test" in result.stderr


def test_own_names_and_servers_stay_inside(postern):
    script = """
assert len(socket.getaddrinfo("localhost", 80, socket.AF_INET, socket.SOCK_STREAM)) == len(
    [line for line in open("/etc/hosts") if line.startswith("127.") and "localhost" in line.split()]) == 1
own = socket.create_server(("0.0.0.0", 8000))
for name in "localhost", "app.localhost", socket.gethostname(), "0.0.0.0":
    socket.create_connection((name, 8000)), own.accept()
"""
    assert python(postern, script).stderr == "" and postern.records("egress") == []


@pytest.mark.backends("local")
def test_entry_in_the_hosts_file_does_not_lead_past_the_resolver(postern, site):
    site.put("page", "hello")
    with network.rewritten(network.HOSTS, "127.0.0.1 localhost mine.test\n11.0.0.1 pinned.test\n"):
        result = python(postern, "print(socket.gethostbyname('mine.test'), get('pinned.test')[-5:])",
                        "--allow", "pinned.test")
    assert result.stdout == "127.0.0.1 b'hello'\n"


@pytest.mark.each_engine
def test_transparent_false_has_no_resolver_and_no_route(postern, site):
    site.put("page", "hello")
    script = "RES_OPTIONS='timeout:1 attempts:1'; export RES_OPTIONS; busybox wget -qO- http://allowed.test/page; " \
        f"{PYTHON} -c \"import socket; socket.gethostbyname('allowed.test')\"; busybox ip addr show lo"
    result = postern.sh(script, *policy(postern, allow_domains=["allowed.test"], transparent=False))
    assert result.stdout.startswith("hello") and "198.18" not in result.stdout and "gaierror" in result.stderr


@pytest.mark.backends("local")
def test_reload_reaches_transparent_connections_but_cannot_rebuild_the_network(postern, site, tls_origin_apart):
    postern.up("box", "--allow", "apart.test")
    process = postern.start("exec", "box", "--", PYTHON, "-c",
                            PRELUDE + f"print(talk('apart.test', 443, {hello.real('apart.test')}))")
    tls_origin_apart.accept().read(5)
    postern("reload", "box", "--service", "11.0.0.2:443")
    assert process.communicate(timeout=60)[0] == "ECONNRESET\n"
    assert inside(postern, "print(talk('11.0.0.2', 443, b''))") == "ECONNREFUSED"
    assert "a reload has added this service" in eventually(lambda: postern.records("egress")[1:])[0]["detail"]
    for keys in {"transparent": False}, {"synthetic_range": "100.96.0.0/16"}, {"host_ports": [5000]}:
        assert "up --replace" in postern("reload", "box", *policy(postern, **keys), status=1).stderr


@pytest.fixture
def tls_origin_apart(dns, listen):
    dns.add("apart.test", "11.0.0.2")
    return listen("11.0.0.2", 443)


def test_secrets_and_rules_for_requests_hold(verifying, site):
    keys = []
    site.routes["/key"] = lambda handler: (keys.append(handler.headers["Authorization"]), handler.answer(200))
    verifying.environment["KEY"] = "made-up-value"
    script = """
import http.client, os
web = http.client.HTTPSConnection("allowed.test")
for method in "GET", "POST":
    web.request(method, "/key", headers={"Authorization": os.environ["KEY"]})
    answer = web.getresponse()
    print(answer.status, len(answer.read()) > 0)
"""
    result = python(verifying, script, "--secret", "KEY@allowed.test", "--read-only", "allowed.test")
    assert (result.stdout, keys) == ("200 False\n403 True\n", ["made-up-value"])
    assert verifying.records("egress")[0].items() >= {"transparent": True, "inspected": True}.items()


@pytest.mark.backends("local")
def test_log_is_replayed_as_tunnels(postern, tls_origin_apart):
    process = postern.start("run", "--allow", "apart.test", "--audit", "../log", "--", PYTHON, "-c",
                            PRELUDE + f"talk('apart.test', 443, {hello.real('apart.test')})")
    origin = tls_origin_apart.accept()
    origin.read(5), origin.close(), process.wait(60)
    assert "no connection" in postern("check", "--allow", "apart.test", "--replay", "../log").stdout
    fenced = policy(postern, allow_domains=["apart.test"], deny_addresses=["11.0.0.2"])
    assert "private_address" in postern("check", *fenced, "--replay", "../log", status=1).stdout


@pytest.mark.parametrize("text, words", [
    ("synthetic_range: 198.18.0.0/24", "of /8 to /20"), ("synthetic_range: 198.18.0.1/16", "first address"),
    ("synthetic_range: fd00::/16", "IPv4"), ("synthetic_range: 127.0.0.0/16", "loopback"),
    ("synthetic_range: 192.0.0.0/16", "192.0.2.0/24"), ("deny_addresses: [a.test]", "write an address or a range"),
    ("deny_addresses: [11.0.0.1/24]", "bits set past"), ("deny_addresses: ['']", "has no value"),
    ("host_ports: [0]", "write the host's port"), ("host_ports: ['localhost:80']", "write the host's port"),
    ("host_ports: [3128]", "13128:3128"), ("host_ports: ['80:81', '80:82']", "both 81 and 82")])
def test_mistake_names_its_cause(operator, text, words):
    file = operator.write("policy.yaml", f"network:\n  {text}\n")
    assert words in operator("check", "--config", file, "a.test", status=2).stderr


@pytest.mark.parametrize("denied, address, is_refused", [
    ("11.0.0.0/25", "11.0.0.1", True), ("11.0.0.2", "11.0.0.1", False), ("0.0.0.0/0", "64:ff9b::b00:1", True),
    ("::/0", "11.0.0.1", False), ("2a0f:11::/120", "2a0f:11::1", True)])
def test_deny_addresses_wins_over_rules_and_services(start, dns, listen, denied, address, is_refused):
    dns.add("allowed.test", address)
    listen("11.0.0.1", 443), listen("11.0.0.1", 8443)
    sidecar = start(deny_addresses=[denied], services=[{"host": "allowed.test", "port": 8443, "addresses": [address]}])
    for port in 443, 8443:
        assert sidecar.ask_for(f"allowed.test:{port}").read_head().status == (403 if is_refused else 200)
    assert not is_refused or sidecar.records("egress")[0]["address_class"] == "denied"
