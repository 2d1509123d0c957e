"""What the rules for single requests refuse, and that no form of a request gets round them."""

import contextlib
import ssl
import subprocess

import pytest

from lab import hello
from lab.messages import Client, Connection
from lab.sidecar import refusal
from lab.web import Authority

RULES = [{"host": "allowed.test", "allow": ["read", "POST /repos/*/pulls"], "deny": ["* /secret/**"]}]
PUBLIC_ONLY = [{"host": "allowed.test", "allow": ["GET /public/**"]}]


@pytest.fixture
def sidecar(start, trusting):
    return start(requests=RULES)


def test_rules_decide_each_request_of_a_connection(sidecar, pairing):
    client = pairing.connect(sidecar)
    pairing.server.serve(client.request(path="/anything"))
    pairing.server.serve(client.request("POST", "/repos/app/pulls?draft=1", body=b"{}"))
    refused = client.request("DELETE", "/repos/app")
    assert refused.refusal == (403, "request_not_allowed") and b"POST /repos/*/pulls" in refused.body
    assert client.request(path="/secret/key").refusal == (403, "request_denied")
    assert client.request("HEAD", "/SECRET").status == 403
    pairing.server.serve(client.request())
    assert pairing.connect(sidecar).request(body=b"a GET with a body").refusal == (403, "request_not_allowed")
    assert pairing.server.got_nothing_more()
    assert [(each["decision"], each.get("rule")) for each in sidecar.records("request")][:4] == [
        ("allow", "read"), ("allow", "POST /repos/*/pulls"), ("deny", None), ("deny", "* /secret/**")]


def test_naming_a_host_allows_it_but_deny_domains_and_isolated_win(start, serve, loop):
    server, rules = serve("1.1"), [{"host": "other.test", "allow": ["read"]}]
    server.serve(Client(loop, start(requests=rules), "1.1", "other.test").request())
    assert refusal(start(requests=rules, deny_domains=["other.test"]).ask_for("other.test:443"))[1] == "denied_by_rule"
    assert refusal(start(requests=rules, mode="isolated").ask_for("other.test:443"))[1] == "isolated"


def test_other_hosts_keep_their_own_tls(start, serve, loop, authority):
    server, sidecar = serve("2"), start(requests=[{"host": "other.test", "allow": ["read"]}])
    server.serve(Client(loop, sidecar, "2", trusted=authority.file).request("DELETE"))
    assert "inspected" not in sidecar.record("egress") and sidecar.records("request") == []


def test_inspected_host_is_never_a_tunnel_even_as_a_service(start, serve, listen):
    serve("1.1")
    other_port = listen("11.0.0.1", 8443)
    sidecar = start("--service", "tcp://allowed.test:8443", requests=RULES)
    assert refusal(sidecar.ask_for("allowed.test:8443"))[1] == "port_not_allowed" and not other_port.has_visitor()
    assert "this tcp service is refused" in sidecar.words()


@pytest.mark.parametrize("through_a_tunnel", [False, True])
def test_same_rules_hold_for_plain_http(sidecar, http_origin, through_a_tunnel):
    def send(line):
        client = sidecar.established("allowed.test:80") if through_a_tunnel else sidecar.connect()
        prefix = "" if through_a_tunnel else "http://allowed.test"
        return client.send(f"{line.replace(' ', ' ' + prefix)} HTTP/1.1\r\nHost: allowed.test\r\n\r\n")

    client = send("GET /page")
    server = http_origin.accept()
    assert server.read_head().line == "GET /page HTTP/1.1"
    server.send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
    assert client.read_head().status == 200 and client.read_all() == b"ok"
    assert refusal(send("DELETE /page")) == (403, "request_not_allowed")
    assert refusal(send("GET /secret/a")) == (403, "request_denied")


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_path_that_servers_read_in_two_ways_is_refused(start, serve, loop, version):
    server, sidecar = serve("1.1"), start(requests=PUBLIC_ONLY)
    for path in ("/public/../secret", "/public/%2e%2e/secret", "/public/%2E./secret", "/public/..;x/secret",
                 "/public//secret", "/public/..%2fsecret", "/public/..%5csecret", "/public/%252e%252e/secret",
                 "/public/./a", "/public/a%00", "/public/%zz", "/public%2fa", "/public/..\\secret"):
        assert Client(loop, sidecar, version).request(path=path).refusal == (400, "ambiguous_path"), path
    assert server.got_nothing_more()
    for path in "/public/@scope%2fname", "/public/a;v=1", "/public/a%20b", "/public/..a/", "/public/a?next=../b//c":
        assert server.serve(Client(loop, sidecar, version).request(path=path))[":path"] == path


@pytest.mark.parametrize("path, fields", [
    ("/", {"x-http-method-override": "DELETE"}), ("/", {"x-method-override": "PUT"}), ("/", {"x_http_method": "PUT"}),
    ("/?_method=DELETE", {}), ("/?a=1&%5Fmethod=PUT", {}), ("/", {"x-original-url": "/secret/a"}),
    ("/", {"x-rewrite-url": "/secret/a"}), ("/", {"x-forwarded-host": "other.test"}),
    ("/", {"forwarded": "host=other.test"})])
def test_no_header_names_another_method_path_or_host(sidecar, serve, loop, path, fields):
    server = serve("1.1")
    assert Client(loop, sidecar, "2").request(path=path, fields=fields).refusal == (403, "request_denied")
    assert server.got_nothing_more()


def test_trailers_cannot_either(sidecar, pairing):
    pairing.connect(sidecar).begin("POST", "/repos/a/pulls").send(b"x").end({"x-http-method-override": "PUT", "a": "b"})
    request = pairing.server.take()
    assert (request.read_all(), request.trailers) == (b"x", [("a", "b")])


def test_host_must_be_the_one_of_the_tunnel(sidecar, pairing):
    client = pairing.connect(sidecar)
    client.host = "other.test"
    assert client.request().refusal == (400, "host_mismatch") and pairing.server.got_nothing_more()
    assert sidecar.record("request")["http_host"] == "other.test"


def test_sni_must_be_too(sidecar, tls_origin):
    client = sidecar.established("allowed.test:443").send(hello.made_of(hello.server_name(b"other.test")))
    assert client.read_all()[0] == 21 and sidecar.record("egress")["reason"] == "sni_mismatch"


SMUGGLED = "DELETE /secret/a HTTP/1.1\r\nHost: allowed.test\r\n\r\n"
POST = "POST /repos/a/pulls HTTP/1.1\r\nHost: allowed.test\r\n"


@pytest.mark.parametrize("text", [
    f"{POST}Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n{SMUGGLED}",
    f"{POST}Content-Length: 0\r\nContent-Length: 49\r\n\r\n{SMUGGLED}",
    f"{POST}Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n{SMUGGLED}",
    f"{POST}Transfer-Encoding: chunked\r\n\r\n1;\nx\r\nx\r\n0\r\n\r\n{SMUGGLED}",
    f"{POST}X: a\rHost: other.test\r\n\r\n", f"{POST}Host: other.test\r\n\r\n",
    "GET https://other.test/ HTTP/1.1\r\nHost: allowed.test\r\n\r\n",
    "CONNECT allowed.test:443 HTTP/1.1\r\nHost: allowed.test\r\n\r\n",
    "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "SSH-2.0-OpenSSH_9.2\r\n\r\n", "\x16\x03\x01\x00\x05hello"])
def test_what_is_not_one_clear_request_in_http1_goes_nowhere(sidecar, serve, loop, text):
    server, client = serve(None), Client(loop, sidecar, None)
    answer = client.connection.send(text).read_all()
    assert answer.startswith(b"HTTP/1.1 4") and answer.count(b"Proxy-Status") == 1
    loop.run_for(0.05)
    assert [each.received for each in server.connections] == [b""]


HEAD = {":method": "GET", ":scheme": "https", ":authority": "allowed.test", ":path": "/"}


@pytest.mark.parametrize("changes", [
    {":path": "/ HTTP/1.1\r\nHost: other.test\r\n\r\nGET /"}, {":path": "/a b"}, {":path": "https://other.test/"},
    {":path": "/a#/../secret"}, {":method": "GET /secret/a HTTP/1.1\r\nX:"}, {":method": "CONNECT"},
    {"x": "a\r\nhost: other.test"}, {"x\r\nhost": "other.test"}, {"x:y": "z"}, {"Host": "other.test"},
    {"host": "other.test"}, {":authority": "me@other.test"}, {":authority": "allowed.test:8443"},
    {"transfer-encoding": "chunked"}, {"connection": "upgrade"}, {"content-length": "5"}, {"x": "a\0b"}], ids=repr)
def test_nor_does_it_in_http2(sidecar, serve, loop, changes):
    server, client = serve(None), Client(loop, sidecar, "2")
    asked = client.framing.send_head(list({**HEAD, **changes}.items()))
    assert asked.breaks() or asked.status in (400, 403)
    loop.run_for(0.05)
    assert [each.received for each in server.connections] == [b""]


def test_upgrade_to_another_protocol_opens_no_tunnel(start, serve, loop):
    server, sidecar = serve(None), start(requests=[{"host": "allowed.test", "allow": ["read", "write"]}])
    client = Client(loop, sidecar, None)
    client.connection.send("GET / HTTP/1.1\r\nHost: allowed.test\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n")
    [origin] = loop.until(lambda: [each for each in server.connections if each.received])
    assert b"h2c" not in origin.received
    origin.send("HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n")
    assert loop.until(lambda: client.connection.received).startswith(b"HTTP/1.1 502")


def test_websocket_is_no_read(sidecar, serve, loop):
    server = serve("1.1")
    asked = Client(loop, sidecar, "1.1").request(fields={"connection": "Upgrade", "upgrade": "websocket"})
    assert asked.refusal == (403, "request_not_allowed") and server.got_nothing_more()


def test_client_that_offers_no_http_is_refused(sidecar, serve, loop):
    serve("1.1")
    assert "no application protocol" in str(Client(loop, sidecar, None, alpn=["ssh"]).connection.error).lower()
    assert sidecar.record("close")["reason"] == "bad_request"


@pytest.mark.parametrize("fault", ["authority", "name"])
def test_origin_that_cannot_be_verified_gets_nothing(start, serve, loop, dns, tmp_path, fault):
    dns.add("a.wild.test", "11.0.0.1")
    server = serve("2", signer=Authority(tmp_path, ["a.wild.test"])) if fault == "authority" else serve("2")
    sidecar = start(requests=[{"host": "*.wild.test", "allow": ["read"]}])
    asked = Client(loop, sidecar, "1.1", "a.wild.test").request()
    assert asked.refusal == (502, "origin_certificate") and server.requests == []
    assert (b"another name" if fault == "name" else b"no trusted authority") in asked.body


@pytest.mark.parametrize("trusted, sent, passes", [("root", "leaf middle", True), ("middle", "leaf", True),
                                                   ("leaf", "leaf", True), ("root", "leaf", False),
                                                   ("twin", "leaf middle root", False)])
def test_origins_chain_must_lead_to_a_certificate_in_the_file(start, serve, loop, tmp_path, monkeypatch, trusted, sent,
                                                              passes):
    def make(name, subject, *options):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={subject}", "-keyout",
                        f"{name}.key", "-out", name, *options], cwd=tmp_path, check=True, capture_output=True)

    make("root", "root")
    make("twin", "root")
    make("middle", "middle", "-CA", "root", "-CAkey", "root.key")
    make("leaf", "leaf", "-CA", "middle", "-CAkey", "middle.key", "-addext", "subjectAltName=DNS:allowed.test")
    (tmp_path / "chain").write_text("".join((tmp_path / name).read_text() for name in sent.split()))
    server = serve("1.1")
    server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.context.load_cert_chain(tmp_path / "chain", tmp_path / "leaf.key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / trusted))
    asked = Client(loop, start(requests=RULES), "1.1").request()
    assert server.serve(asked) if passes else asked.refusal == (502, "origin_certificate")


def test_certificate_is_for_one_host_and_each_sidecar_has_its_own_authority(start, serve, loop):
    server, sidecar = serve("1.1"), start(requests=RULES)
    certificate = ssl.DER_cert_to_PEM_cert(Client(loop, sidecar, "1.1").connection.socket.getpeercert(True))
    text = subprocess.run(["openssl", "x509", "-noout", "-text"], input=certificate, capture_output=True, text=True)
    assert "CA:FALSE" in text.stdout and text.stdout.count("DNS:") == 1 and server.requests == []
    assert "PRIVATE" not in sidecar.authority_file.read_text()
    assert Client(loop, start(requests=RULES), "1.1", trusted=sidecar.authority_file).connection.error


def test_openssl_settings_of_this_machine_do_not_count(start, serve, loop, tmp_path, monkeypatch):
    server = serve("1.1")
    (tmp_path / "openssl.cnf").write_text("openssl_conf=a\n[a]\nalg_section=b\n[b]\ndefault_properties=fips=yes\n")
    monkeypatch.setenv("OPENSSL_CONF", str(tmp_path / "openssl.cnf"))
    server.serve(Client(loop, start(requests=RULES), "1.1").request())


def test_client_that_refuses_the_certificate_is_recorded(sidecar, serve, loop, authority):
    serve("1.1")
    assert Client(loop, sidecar, "1.1", trusted=authority.file).connection.error
    assert sidecar.record("close")["reason"] == "client_distrust"


def test_reload_reaches_the_next_request_and_the_open_one(sidecar, pairing):
    client, streaming = pairing.connect(sidecar), pairing.connect(sidecar).request(path="/events")
    pairing.server.take().respond().send(b"first")
    assert streaming.read(5) == b"first"
    kept = pairing.connect(sidecar).request(path="/kept")
    kept_request = pairing.server.take().respond()
    pairing.server.serve(client.request(path="/a"))
    sidecar.reload(requests=[{"host": "allowed.test", "allow": ["GET /kept", "DELETE /a"]}])
    assert streaming.breaks() and client.request(path="/a").refusal == (403, "request_not_allowed")
    pairing.server.serve(client.request("DELETE", "/a"))
    assert kept_request.send(b"still").end() and kept.read_all() == b"still"
    sidecar.reload(deny_domains=["allowed.test"])
    pairing.server.loop.until(lambda: client.connection.is_closed)


def test_reload_that_adds_rules_ends_the_hosts_tunnels(start, serve, loop, authority):
    server, sidecar = serve("1.1"), start(requests=[])
    client = Client(loop, sidecar, "1.1", trusted=authority.file)
    server.serve(client.request())
    sidecar.reload(requests=RULES)
    loop.until(lambda: client.connection.is_closed)
    assert Client(loop, sidecar, "1.1").request("DELETE").refusal == (403, "request_not_allowed")


@pytest.mark.parametrize("own, general", [({}, "100 KiB"), ({"upload_limit": "100 KiB"}, "1 GiB")])
def test_upload_limit_counts_bodies_and_heads_over_all_connections(start, pairing, own, general):
    sidecar = start(requests=[{"host": "allowed.test", "allow": ["read", "write"], **own}], upload_limit=general)
    pairing.server.serve(pairing.connect(sidecar).request("PUT", body=bytes(60 << 10)))
    assert pairing.connect(sidecar).request("PUT", body=bytes(60 << 10)).refusal == (403, "upload_limit")
    pairing.server.serve(pairing.connect(sidecar).request(fields={"x": "a" * 30000}))
    client = pairing.connect(sidecar)
    assert client.request(fields={"x": "a" * 30000}).refusal == (403, "upload_limit")
    streamed = client.begin("PUT", "/").send(b"first")
    request = pairing.server.take()
    streamed.send(bytes(60 << 10)).end()
    assert request.breaks() and len(request.body) < 12 << 10


def test_learning_lets_through_what_no_rule_covers_but_not_what_one_denies(start, serve, loop):
    server, sidecar = serve("1.1"), start("--learn", requests=RULES)
    client = Client(loop, sidecar, "1.1")
    server.serve(client.request("DELETE"))
    assert client.request(path="/secret/a").refusal == (403, "request_denied")
    assert sidecar.record("request")["would_deny"]


@pytest.mark.parametrize("version", ["1.1", "2"])
@pytest.mark.parametrize("fields", [{"x": "a" * 70000}, {f"x{number}": "a" for number in range(300)}],
                         ids=["bytes", "fields"])
def test_head_past_the_limits_is_refused(sidecar, serve, loop, version, fields):
    server, client = serve("1.1"), Client(loop, sidecar, version)
    asked = client.request(fields=fields)
    loop.until(lambda: asked.is_whole or asked.is_broken)
    assert (asked.is_broken or asked.refusal == (431, "head_too_large")) and server.got_nothing_more()


def test_flood_of_resets_ends_the_connection(sidecar, serve, loop):
    serve("2")
    client = Client(loop, sidecar, "2")
    assert loop.until(lambda: client.framing.session.remote_settings.max_concurrent_streams == 100)
    for _ in range(1100):
        stream = client.framing.session.get_next_available_stream_id()
        client.framing.session.send_headers(stream, list(HEAD.items()), end_stream=True)
        client.framing.session.reset_stream(stream)
    client.framing.flush()
    loop.until(lambda: client.connection.is_closed)
    assert sidecar.record("close")["reason"] == "bad_request"


def test_slow_head_and_silent_handshake_run_out_of_time(start, serve, loop):
    serve("1.1")
    sidecar = start(requests=RULES, limits={"head_timeout": 1})
    Client(loop, sidecar, None).connection.send("GET / HT").flush()
    context, incoming, outgoing = ssl.create_default_context(), ssl.MemoryBIO(), ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(incoming, outgoing, server_hostname="allowed.test").do_handshake()
    Connection(loop, sidecar.established("allowed.test:443").socket).send(outgoing.read()).read_all()
    assert [sidecar.record("close", count)["reason"] for count in (1, 2)] == ["client_timeout"] * 2


@pytest.mark.once
def test_stalled_streams_stay_within_the_memory_limit(start, serve, loop):
    server, sidecar = serve("2"), start(requests=RULES, limits={"memory_mib": 16})
    before = sidecar.resident_kib()
    clients = [Client(loop, sidecar, "2") for _ in range(3)]
    for client in clients:
        client.framing.stalled.update(client.request() for _ in range(60))
    for request in [server.take() for _ in range(180)]:
        request.respond().send(bytes(400 << 10))
    # Which allocation meets the limit decides what ends: a stream, or a connection on either side.
    connections = [*server.connections, *(client.connection for client in clients)]
    loop.until(lambda: any(each.is_closed for each in connections) or any(each.is_broken for each in server.requests))
    loop.run_for(0.5)
    assert int(sidecar.status("VmHWM")) - before < 24 << 10
    for client in clients:
        client.connection.close()
    loop.until(lambda: len(sidecar.records("close")) == 3)
    assert {each.get("reason") for each in sidecar.records()} - {None, "client_closed"} == {"overloaded"}
    asked = Client(loop, sidecar, "2").request(path="/after")
    loop.until(lambda: [each for each in server.requests if each[":path"] == "/after"])[0].respond(body=b"served")
    assert asked.read_all() == b"served"
