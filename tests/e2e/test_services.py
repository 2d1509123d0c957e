"""The operator's exceptions: private addresses, other ports, and raw TCP."""

import contextlib
import json
import re
import subprocess

import pytest

from lab import hello, network
from lab.peers import eventually
from lab.servers import SshServer
from lab.sidecar import alert, refusal


@pytest.fixture
def private(cleanup, dns):
    """corp.test is at 10.9.0.5, which the lab delivers."""
    dns.add("corp.test", "10.9.0.5")
    cleanup.enter_context(network.routed_here("10.9.0.0/24"))


def service(port, protocol, host="corp.test", addresses=("10.9.0.0/28",)):
    return {"host": host, "port": port, "protocol": protocol, "addresses": addresses}


def test_tcp_service_may_speak_first_after_its_record(start, private, listen):
    origin = listen("10.9.0.5", 5432)
    sidecar = start(services=[service(5432, "tcp")])
    client = sidecar.ask_for("CORP.test.:5432")
    server = origin.accept().send("greeting")
    assert client.read_head().status == 200 and client.read(8) == b"greeting"
    assert sidecar.records("egress")[0].items() >= {"service": "tcp", "address": "10.9.0.5", "port": 5432}.items()
    client.send("reply")
    assert server.read(5) == b"reply"
    assert [refusal(sidecar.ask_for(each))[1] for each in ("corp.test:5433", "corp.test:443", "10.9.0.5:5432")] == [
        "port_not_allowed", "not_allowed", "ip_literal"]


@pytest.mark.parametrize("host", ["corp.test", "10.9.0.5"])
def test_https_service_still_checks_the_server_name(start, private, listen, host):
    origin = listen("10.9.0.5", 8443)
    sidecar = start(services=[service(8443, "https", host)])
    wrong = hello.made_of(hello.server_name(b"other.test"))
    assert alert(sidecar.established(f"{host}:8443").send(wrong)) == 49 and origin.accept().read_all() == b""
    right = hello.made_of(hello.server_name(b"corp.test")) if host == "corp.test" else hello.made_of()
    sidecar.established(f"{host}:8443").send(right)
    assert origin.accept().read(len(right)) == right
    assert refusal(sidecar.send(f"GET http://{host}:8443/ HTTP/1.0\r\n\r\n"))[1] == "port_not_allowed"


@pytest.mark.parametrize("host", ["corp.test", "10.9.0.5"])
def test_http_service_still_checks_the_host_header(start, private, listen, host):
    origin = listen("10.9.0.5", 8081)
    sidecar = start("--service", f"http://{host}:8081=10.9.0.0/24")
    for claimed in host, "other.test:8081", "10.9.0.6:8081":
        client = sidecar.send(f"GET http://{host}:8081/ HTTP/1.1\r\nHost: {claimed}\r\n\r\n")
        assert refusal(client)[1] == "host_mismatch"
    request = f"GET /a HTTP/1.1\r\nHost: {host}:8081\r\n\r\n"
    for send in sidecar.send, lambda text: sidecar.established(f"{host}:8081").send(text):
        send(request.replace("/a", f"http://{host}:8081/a"))
        head = origin.accept().read_head()
        assert (head.line, head["host"]) == ("GET /a HTTP/1.1", f"{host}:8081")
    assert {each["host"] for each in sidecar.records("egress")} == {host}


@pytest.mark.parametrize("answers, ranges, kind", [
    (["10.9.0.16"], ["10.9.0.0/28"], "outside_service"), (["10.9.0.5", "11.0.0.1"], ["10.9.0.0/28"], "outside_service"),
    (["127.0.0.1"], ["10.9.0.0/28"], "loopback"), (["100.100.100.200"], ["100.64.0.0/10"], "metadata"),
    (["fd00:ec2::254"], ["fd00::/8"], "metadata"), (["10.9.0.5"], [], "private")])
def test_service_reaches_only_its_own_addresses(start, dns, answers, ranges, kind):
    dns.add("corp.test", *answers)
    sidecar = start(services=[service(22, "tcp", addresses=ranges)])
    assert refusal(sidecar.ask_for("corp.test:22")) == (403, "private_address")
    assert sidecar.record("egress")["address_class"] == kind


def test_this_machine_is_a_service_only_by_its_very_address(start, dns, listen):
    dns.add("corp.test", "10.9.0.5")
    with network.on_an_interface("10.9.0.5/32"):
        listen("10.9.0.5", 5432)
        assert refusal(start(services=[service(5432, "tcp")]).ask_for("corp.test:5432"))[1] == "private_address"
        start("--service", "corp.test:5432=10.9.0.5").established("corp.test:5432")


def test_deny_rules_and_isolation_win_over_a_service(start, private):
    assert refusal(start(services=[service(22, "tcp")], deny_domains=["corp.test"]).ask_for("corp.test:22"))[1] == (
        "denied_by_rule")
    assert refusal(start(services=[service(22, "tcp")], mode="isolated").ask_for("corp.test:22"))[1] == "isolated"


@pytest.mark.backends("local")
def test_summary_gives_the_flag_that_then_works_and_the_log_suggests_the_same(postern, private, dns, listen):
    dns.add("corp.test", "10.9.0.5", "10.9.0.6")
    origins = [listen(address, 80) for address in ("10.9.0.5", "10.9.0.6")]
    errors = postern.sh("busybox wget -q http://corp.test/; postern connect 127.0.0.1 22; postern connect a.test 22",
                        "--allow", "corp.test", status=1).stderr
    assert re.findall(r"If you trust it: (.*)", errors) == ["--service corp.test:80=10.9.0.5/32,10.9.0.6/32",
                                                            "--service a.test:22"]
    process = postern.start("run", "--service", "corp.test:80=10.9.0.5/32,10.9.0.6/32", "--", "busybox", "wget", "-qO-",
                            "http://corp.test/")
    origin = eventually(lambda: [each for each in origins if each.has_visitor()])[0]
    origin.accept().send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")
    assert process.communicate()[0] == "hi"
    postern.write("suggested.yaml", postern("audit", "--suggest").stdout)
    assert f"service http://corp.test:80={origin.address}/32" in postern(
        "check", "--config", "suggested.yaml", "http://corp.test/").stdout


def test_connect_carries_both_directions_in_any_sandbox(postern, listen):
    origin = listen("11.0.0.1", 2222)
    process = postern.start("run", "--service", "11.0.0.1:2222", "--", "sh", "-c",
                            "echo up | postern connect 11.0.0.1 2222; postern connect 11.0.0.1 23")
    server = origin.accept().send("down")
    assert server.read_all() == b"up\n"
    server.close()
    output, errors = process.communicate()
    assert (output, process.returncode) == ("down", 1) and "11.0.0.1:23: HTTP/1.1 403 Postern ip_literal" in errors


@pytest.mark.parametrize("source", ["/dev/null", "/dev/zero"])
@pytest.mark.backends("local")
def test_connect_fails_when_the_service_resets(postern, listen, source):
    origin = listen("11.0.0.1", 2222)
    process = postern.start("run", "--service", "11.0.0.1:2222", "--", "sh", "-c",
                            f"for i in $(seq 20); do postern connect 11.0.0.1 2222 <{source}; echo $?; done")
    for _ in range(20):  # the reset may reach the reading or the writing side first
        server = origin.accept()
        server.socket.recv(1)
        server.send("half ").reset()
    output, errors = process.communicate()
    assert output == "half 1\n" * 20 and errors.count("the connection was cut") == 20
    assert [(each["ended_by"], each["reason"]) for each in postern.records("close")] == [
        ("origin", "connection_reset")] * 20


@pytest.mark.heavy
@pytest.mark.backends("local")
def test_git_clones_and_pushes_over_ssh(root_postern, private, tmp_path, cleanup):
    server = cleanup.enter_context(contextlib.closing(SshServer(tmp_path, ("10.9.0.5", 2222))))
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "project.git"], check=True)
    root_postern.write("key", server.client_key, 0o600)
    root_postern.write("known", f"[corp.test]:2222 {server.host_key}")
    root_postern.write("policy.yaml", json.dumps({"network": {"services": [service(2222, "tcp")]}}))
    ssh = "ssh -F none -p 2222 -i /workspace/key -o UserKnownHostsFile=/workspace/known"
    ssh += " -o ProxyCommand='postern connect %h %p'"
    root_postern.up("box", "--workspace", ".", "--config", "policy.yaml", "--env", f"GIT_SSH_COMMAND={ssh}")
    root_postern.inside("box", """
        git clone -q lab@corp.test:project.git one && cd one && head -c 3000000 /dev/urandom >file && git add file &&
        git -c user.name=lab -c user.email=lab@corp.test commit -qm first && git push -q origin HEAD && cd .. &&
        git clone -q lab@corp.test:project.git two && cmp one/file two/file""")
    assert [each["service"] for each in root_postern.records("egress")] == ["tcp"] * 3
