"""Chaining through a company's proxy."""

import base64
import contextlib
import os
import subprocess
import urllib.parse

import pytest

from lab import hello
from lab.peers import eventually
from lab.servers import Squid
from lab.sidecar import alert, refusal

URL = "http://127.0.0.1:3129"
ESTABLISHED = "HTTP/1.1 200 OK\r\n\r\n"


@pytest.fixture
def company(listen, dns):
    dns.add("allowed.test", "11.0.0.1")
    return listen("127.0.0.1", 3129)


def test_it_asks_for_the_checked_address_and_still_checks_the_hello(start, company, dns):
    dns.add("inside.wild.test", "10.0.0.7")
    sidecar = start(upstream_proxy=URL)
    assert refusal(sidecar.ask_for("inside.wild.test:443"))[1] == "private_address" and not company.has_visitor()
    for name, passes in (b"other.test", False), (b"allowed.test", True):
        greeting = hello.made_of(hello.server_name(name))
        client = sidecar.ask_for("allowed.test:443").send(greeting)
        server = company.accept()
        head = server.read_head()
        assert (head.line, head.all("proxy-authorization")) == ("CONNECT 11.0.0.1:443 HTTP/1.1", [])
        assert server.send(ESTABLISHED[:9]).is_quiet(0.05) and client.is_quiet(0)
        server.send(ESTABLISHED[9:])
        assert client.read_head().status == 200
        assert server.read(len(greeting)) == greeting if passes else (alert(client), server.read_all()) == (49, b"")
    assert sidecar.record("egress", 3).items() >= {"upstream_proxy": True, "address": "11.0.0.1"}.items()


def test_by_name_it_looks_nothing_up_and_keeps_what_the_host_says_first(start, company, dns):
    sidecar = start("--service", "git.test:22", upstream_proxy={"url": URL, "connect_by": "name"})
    client = sidecar.ask_for("git.test:22")
    server = company.accept()
    assert server.read_head().line == "CONNECT git.test:22 HTTP/1.1"
    server.send(ESTABLISHED + "SSH-2.0")
    assert client.read_head().status == 200 and client.read(7) == b"SSH-2.0"
    assert "address" not in sidecar.record("egress") and dns.names_asked() == set()
    assert refusal(sidecar.ask_for("other.test:443"))[1] == "not_allowed" and not company.has_visitor()


@pytest.mark.parametrize("leaver", ["client", "origin"])
def test_reset_crosses_it(start, company, leaver):
    sidecar = start("--service", "allowed.test:22", upstream_proxy=URL)
    client = sidecar.ask_for("allowed.test:22")
    server = company.accept()
    server.read_head()
    server.send(ESTABLISHED)
    client.read_head()
    leaving, staying = (client, server) if leaver == "client" else (server, client)
    leaving.reset()
    with pytest.raises(ConnectionResetError):
        staying.read_all()
    assert [sidecar.record("close")[key] for key in ("ended_by", "reason")] == [leaver, "connection_reset"]


def test_next_address_is_tried_and_a_private_service_goes_direct(start, company, dns, listen):
    dns.add("allowed.test", "2a0f:11::1", "11.0.0.1")
    origin = listen("11.0.0.2", 5432)
    sidecar = start("--service", "11.0.0.2:5432", upstream_proxy=URL)
    client = sidecar.send("GET http://allowed.test/ HTTP/1.0\r\n\r\n")
    for target, answer in ("11.0.0.1:80", "HTTP/1.1 503 No\r\n\r\n"), ("[2a0f:11::1]:80", ESTABLISHED):
        server = company.accept()
        assert server.read_head().line == f"CONNECT {target} HTTP/1.1"
        server.send(answer)
    assert server.read_head().line == "GET / HTTP/1.0"
    server.send("HTTP/1.0 204 Fine\r\n\r\n")
    assert client.read_head().status == 204
    sidecar.established("11.0.0.2:5432")
    assert origin.has_visitor() and not company.has_visitor()


@pytest.mark.parametrize("answer, words", [
    ("HTTP/1.1 407 secret\r\n\r\nsecret", "wants credentials"), ("HTTP/1.1 403 secret\r\n\r\n", "refuses a CONNECT"),
    ("HTTP/1.1 502 X\r\n\r\n", "could not reach"), ("", "not one to a CONNECT"), ("secret\r\n\r\n", "not one to"),
    ("HTTP/1.1 200 OK\r\n" + "a: b\r\n" * 9000, "not one to"), (None, "could not be reached")], ids=range(7))
def test_its_failure_is_named_and_nothing_goes_direct(start, company, listen, answer, words):
    origin = listen("11.0.0.1", 443)
    client = start(upstream_proxy=URL if answer is not None else "127.0.0.1:1").ask_for("allowed.test:443")
    if answer is not None:
        server = company.accept()
        server.send_in_background(answer, server.half_close)
    said = client.read_all().decode()
    assert "502 Postern upstream_proxy_failure" in said and words in said and "secret" not in said
    assert not origin.has_visitor()


@pytest.mark.parametrize("setting, words", [
    ("http://me:hunter2@proxy.test:3128", "do not belong in the file"), ("https://proxy.test", "plain HTTP"),
    ("{url: 'http://proxy.test', username: me, password: hunter2}", "does not belong in the file"),
    ("{url: 'http://proxy.test', username: me}", "go together"), ("{connect_by: name}", "needs a url"),
    ("'http://me:hunter2#x@proxy.test'", "%23"), ("$BROKEN", "not written %25"), ("$UNSET", "UNSET is not set")])
def test_mistake_is_named_without_the_password(programs, tmp_path, setting, words):
    (tmp_path / "policy.yaml").write_text(f"network:\n  upstream_proxy: {setting}\n")
    result = subprocess.run([programs / "postern", "check", "--config", tmp_path / "policy.yaml"], text=True,
                            capture_output=True, env={**os.environ, "BROKEN": "http://me:hunter2%@proxy.test"})
    assert result.returncode == 2 and words in result.stderr and "hunter2" not in result.stderr


@pytest.mark.heavy
@pytest.mark.backends("local", "new")
def test_real_squid_carries_a_sandbox_and_nothing_shows_the_password(postern, site, authority, dns, tmp_path, cleanup):
    squid = cleanup.enter_context(contextlib.closing(Squid(tmp_path, ("11.0.0.9", 3129))))
    dns.add("proxy.corp.test", "11.0.0.9")
    site.put("file", "fetched")
    postern.write("ca.pem", authority.file.read_text())
    fetch = ("/usr/bin/python3 -c \"import ssl, urllib.request as web; print(web.urlopen('https://allowed.test/file', "
             "context=ssl.create_default_context(cafile='ca.pem')).read())\"")
    block = postern.write(postern.home / "block.yaml", "network: {allow_domains: [allowed.test], upstream_proxy: {url: "
                          "'proxy.corp.test:3129', username: agent, password: $PASSWORD, connect_by: name}}")
    url = postern.write(postern.home / "url.yaml", "network: {allow_domains: [allowed.test], upstream_proxy: $PROXY}")
    postern.environment.update(PROXY=f"http://agent:{urllib.parse.quote(Squid.PASSWORD)}@11.0.0.9:3129/", PASSWORD="no")

    postern.up("box", "--config", url, "--workspace", ".")
    assert "fetched" in postern.inside("box", fetch).stdout
    assert "refuses a CONNECT" in postern.inside("box", "busybox wget -q http://allowed.test/", status=1).stderr
    shown = postern("reload", "box", "--config", block).stdout
    assert "does not accept the credentials" in postern.inside("box", fetch, status=1).stderr
    postern.environment["PASSWORD"] = Squid.PASSWORD
    assert postern("reload", "box", "--config", block).stdout == "~ upstream_proxy: other credentials\n"
    assert "fetched" in postern.inside("box", fetch).stdout
    eventually(lambda: all(f"CONNECT {host}:443 agent" in squid.log.read_text() for host in ("11.0.0.1",
                                                                                             "allowed.test")))

    shown += postern.inside("box", "env").stdout + subprocess.check_output(["ps", "-eww", "-o", "args"], text=True)
    shown += "".join(each.read_text("latin-1") for each in postern.state.rglob("*") if each.is_file())
    if postern.engine:
        shown += " ".join(postern.engine.words("inspect", *postern.engine.words("ps", "-q")))
    assert "s3cr" not in shown and base64.b64encode(b"agent:s3c").decode() not in shown


@pytest.mark.backends("local")
def test_summary_suggests_the_key_where_the_host_has_a_proxy(postern):
    attempt = "busybox wget -q http://gone.test/", "--allow", "gone.test"
    assert "upstream_proxy" not in postern.sh(*attempt, status=1).stderr
    postern.environment["HTTPS_PROXY"] = "http://me:hunter2@proxy.test"
    errors = postern.sh(*attempt, status=1).stderr
    assert '"upstream_proxy: $HTTPS_PROXY"' in errors and "hunter2" not in errors
