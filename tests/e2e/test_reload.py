"""Swapping the policy, learning one, and reopening the log."""

import json
import os
import re
import signal

import pytest

from lab import hello, network
from lab.peers import eventually
from lab.sidecar import alert, parse_log, refusal


def reload(sidecar, **settings):
    count = len(sidecar.records("reload"))
    sidecar.process.args[2].write_text(json.dumps({"network": settings}))
    sidecar.process.send_signal(signal.SIGHUP)
    return sidecar.record("reload", count + 1)


def is_open(ends):
    try:
        ends[0].send(b"x")
        return ends[1].socket.recv(1) == b"x"
    except ConnectionError:
        return False


def test_reload_closes_what_is_now_forbidden_and_keeps_the_rest_and_the_flags(start, dns, tls_origin):
    names = "allowed.test", "a.wild.test", "b.wild.test", "flag.test"
    for name in *names, "new.test":
        dns.add(name, "11.0.0.1")
    sidecar = start("--allow", "flag.test")
    tunnels = [sidecar.tunnel(name, tls_origin) for name in names]
    record = reload(sidecar, allow_domains=["a.wild.test", "b.wild.test", "new.test"], deny_domains=["b.wild.test"])
    assert record["digest"] != sidecar.record("start")["digest"]
    assert [is_open(each) for each in tunnels] == [False, True, False, True]
    assert [each["reason"] for each in sidecar.records("close")] == ["not_allowed", "denied_by_rule"]
    sidecar.tunnel("new.test", tls_origin)
    reload(sidecar, mode="isolated")
    assert not any(map(is_open, tunnels))


def test_connection_is_caught_in_any_state(sidecar, dns, tls_origin):
    greeting = hello.made_of(hello.server_name(b"allowed.test"))
    reading, before_hello = sidecar.send("CONNECT allowed.te"), sidecar.established("allowed.test:443")
    dns.hold()
    resolving = sidecar.ask_for("slow.wild.test:443")
    eventually(lambda: "slow.wild.test" in dns.names_asked())
    reload(sidecar)
    dns.release()
    assert refusal(resolving) == refusal(reading.send("st:443 HTTP/1.1\r\n\r\n")) == (403, "not_allowed")
    assert alert(before_hello.send(greeting)) == 49
    with pytest.raises(ConnectionResetError):
        tls_origin.accept().socket.recv(1)


def test_narrower_service_closes_its_connection(start, dns, listen):
    dns.add("corp.test", "10.9.0.5")
    service = {"host": "corp.test", "port": 22, "addresses": ["10.9.0.0/24"]}
    with network.routed_here("10.9.0.5"):
        origin = listen("10.9.0.5", 22)
        sidecar = start(services=[service])
        ends = sidecar.established("corp.test:22"), origin.accept()
        reload(sidecar, services=[{**service, "addresses": ["10.9.0.5"]}])
        assert is_open(ends)
        reload(sidecar, services=[{**service, "addresses": ["10.9.0.6"]}])
        assert not is_open(ends) and sidecar.record("close")["reason"] == "private_address"


@pytest.mark.parametrize("text, words", [("network: {alow_domains: []}", "did you mean"), ("", "no network block"),
                                         ("network: {mode: open}", "without a sidecar"), (None, "No such file")])
def test_bad_file_keeps_the_old_policy_and_says_so(sidecar, tls_origin, text, words):
    ends = sidecar.tunnel("allowed.test", tls_origin)
    sidecar.process.args[2].unlink() if text is None else sidecar.process.args[2].write_text(text)
    sidecar.process.send_signal(signal.SIGHUP)
    sidecar.record("reload_failed")
    assert words in sidecar.words() and "the old one stays in force" in sidecar.words()
    assert is_open(ends) and is_open(sidecar.tunnel("allowed.test", tls_origin))


def test_pipe_in_the_files_place_stalls_nothing(sidecar, tls_origin):
    sidecar.process.args[2].unlink()
    os.mkfifo(sidecar.process.args[2])
    sidecar.process.send_signal(signal.SIGHUP)
    sidecar.record("reload_failed")
    assert "not a regular file" in sidecar.words() and is_open(sidecar.tunnel("allowed.test", tls_origin))


def test_grants_outlast_a_reload_that_still_asks_and_needless_cards_go(asking, gateway, dns, tls_origin):
    for name in "granted.test", "listed.test":
        dns.add(name, "11.0.0.1")
    sidecar = asking("--wait", "600")
    clients = {name: sidecar.ask_for(f"{name}.test:443") for name in ("granted", "listed", "denied", "still")}
    gateway.card("still.test")
    gateway.decide(gateway.card("granted.test"), "allow_sandbox")
    clients["granted"].read_head(), tls_origin.accept()
    ends = sidecar.tunnel("granted.test", tls_origin)

    reload(sidecar, allow_domains=["listed.test"], deny_domains=["denied.test"])
    assert clients["listed"].read_head().status == 200 and refusal(clients["denied"])[1] == "denied_by_rule"
    eventually(lambda: [(each["host"], each["waiting"]) for each in gateway.listed("requests")] == [("still.test", 1)])
    assert is_open(ends) and clients["still"].is_quiet()
    reload(sidecar, approval="deny")
    assert not is_open(ends) and refusal(clients["still"])[1] == "not_allowed"
    assert refusal(sidecar.ask_for("granted.test:443"))[1] == "not_allowed"


def test_learning_lets_public_names_through_marked_and_keeps_every_other_check(start, dns, tls_origin):
    dns.add("other.test", "11.0.0.1"), dns.add("inside.test", "10.0.0.7")
    sidecar = start(enforce=False)
    assert "NOT ENFORCED" in sidecar.words() and sidecar.record("start")["learning"]
    tunnels = [sidecar.tunnel(name, tls_origin) for name in ("other.test", "allowed.test")]
    assert [each.get("would_deny") for each in sidecar.records("egress")] == [True, None]
    assert [refusal(sidecar.ask_for(each))[1] for each in (
        "denied.wild.test:443", "inside.test:443", "11.0.0.1:443", "other.test:22", "db.internal:443")] == [
        "denied_by_rule", "private_address", "ip_literal", "port_not_allowed", "not_allowed"]
    assert alert(sidecar.established("other.test:443").send(hello.made_of(hello.server_name(b"allowed.test")))) == 49
    reload(sidecar, allow_domains=["allowed.test"])
    assert [is_open(each) for each in tunnels] == [False, True]


def test_sigusr1_reopens_the_log_and_a_failure_keeps_the_old_one(start, tmp_path):
    path = tmp_path / "rotated.jsonl"
    sidecar = start("--audit", path)
    old = path.rename(tmp_path / "rotated.jsonl.1")
    path.mkdir()
    sidecar.process.send_signal(signal.SIGUSR1)
    eventually(lambda: "was not reopened" in sidecar.words())
    refusal(sidecar.ask_for("first.test:443"))
    eventually(lambda: "first.test" in old.read_text())
    path.rmdir()
    sidecar.process.send_signal(signal.SIGUSR1)
    eventually(path.exists)
    refusal(sidecar.ask_for("second.test:443"))
    eventually(lambda: "second.test" in path.read_text())
    assert [each.get("host", each["event"]) for each in parse_log(path.read_bytes())] == ["log_reopened", "second.test"]
    assert path.stat().st_mode & 0o777 == 0o600 and "second.test" not in old.read_text()


def test_reload_command_prints_the_difference_and_up_compares_with_what_is_in_force(postern, site):
    site.put("file", "fetched")
    old = postern.write("old.yaml", "network: {allow_domains: [allowed.test]}")
    new = postern.write("new.yaml", "network: {allow_domains: [other.test], upload_limit: 1 kB}")
    sandbox = postern.up("box", "--config", old)
    assert "stays in force" in postern("reload", "box", "--config", postern.write("bad.yaml", "a: ["), status=2).stderr
    assert "up --replace" in postern("reload", "box", "--config", new, "--mode", "open", status=1).stderr
    assert postern("reload", "box", "--config", new).stdout.splitlines() == [
        "- allow_domains: allowed.test", "+ allow_domains: other.test", "+ upload_limit: 1000"]
    assert postern.inside("box", "busybox wget -qO- http://other.test/file http://allowed.test/file",
                          status=1).stdout == "fetched"
    assert "same policy" in postern("reload", "box", "--config", new).stderr
    assert postern.up("box", "--config", new)["instance"] == sandbox["instance"]
    assert "has other.test, wanted allowed.test" in postern("up", "box", "--config", old, status=1).stderr


@pytest.mark.backends("local")
def test_reload_takes_a_large_policy_but_no_file_that_the_sandbox_could_write(postern):
    guarded = postern.write("policy.yaml", "network: {}")
    postern.up("box", "--config", guarded, "--workspace", ".")
    postern.inside("box", "echo 'network: {enforce: false}' >mine.yaml; ln -s ../home/other.yaml link.yaml")
    postern.write(postern.home / "other.yaml", "network: {}")
    for path in "mine.yaml", "link.yaml":
        assert "the sandbox can write that file" in postern("reload", "box", "--config", path, status=1).stderr
    guarded.write_text(json.dumps({"network": {"allow_domains": [f"n{number}.test" for number in range(100000)]}}))
    assert len(postern("reload", "box", "--config", "policy.yaml").stdout.splitlines()) == 100000
    postern("reload", "box", "--learn")
    assert "LEARNING" in postern("ls").stdout
    postern.write("draft", "network: {}").replace(guarded)
    assert "since a sandbox could write it" in postern("reload", "box", "--config", "policy.yaml", status=2).stderr


@pytest.mark.backends("local")
def test_learned_run_suggests_the_policy_that_repeats_it(postern, site):
    site.put("file", "fetched")
    job = "busybox wget -qO- http://other.test/file"
    errors = postern.sh(job, "--learn").stderr
    assert "NOT ENFORCED" in errors
    command = errors.partition("covers this run: postern ")[2].split()
    postern.write("learned.yaml", postern(*command).stdout)
    assert "would_deny  other.test:80" in postern("audit", "--denied").stdout
    result = postern.sh(f"{job}; busybox wget -q http://allowed.test/", "--config", "learned.yaml", status=1)
    assert result.stdout == "fetched"


@pytest.mark.backends("local")
def test_reload_applies_each_flag_that_its_help_lists(postern):
    flags = {"--config": ([postern.write(postern.home / "a.yaml", "network: {ech: deny}")], "ech: deny"),
             "--mode": (["isolated"], "mode: isolated"), "--allow": (["b.test"], "allow_domains: b.test"),
             "--non-interactive": ([], "approval: deny"), "--wait": (["5"], "approval_wait: 5"),
             "--learn": ([], "enforce: false"), "--service": (["db.test:5432"], "services: "),
             "--preset": (["rust"], "allow_domains: crates.io"), "--audit-paths": ([], "audit_paths: true"),
             "--read-only": (["c.test"], 'requests: {"host": "c.test"'),
             "--secret": (["KEY@d.test"], 'secrets: {"name": "KEY"')}
    assert {*re.findall(r"(?m)^  (--[a-z-]+) ", postern("reload", "--help").stdout)} == {*flags, "--host-port"}
    postern.environment["KEY"] = "made-up-key"
    postern.up("box", "--secret", "KEY@a.test", "--host-port", "5000")
    flags["--host-port"] = ["5000"], "host_ports: 5000:5000"
    for flag, (arguments, change) in flags.items():
        assert f"+ {change}" in postern("reload", "box", "--allow", "a.test", flag, *arguments).stdout


@pytest.mark.backends("local")
@pytest.mark.parametrize("change, status, words", [
    ({"commands": {"block_if_contains": ["mkfs", "sudo "]}}, 1, "also changes commands.block_if_contains."),
    ({"freeze_after": 2, "image": "a:1"}, 1, "also changes image, freeze_after."),
    ({"mounts": [{"container_path": "/scratch", "tmpfs": "1m"}]}, 1, "also changes mounts."),
    ({"environment": {"TOKEN": "other"}}, 1, "also changes environment."),
    ({"resources": {"memory": "banana"}}, 2, 'memory cannot be "banana"'),
    ({"commands": {}}, 0, "stay as they are: environment, commands.block_if_contains"),
    ({"idle_timeout": "2h"}, 0, "has the new policy"),
    ({}, 0, "has the new policy")])
def test_reload_names_each_key_outside_the_network_block_that_it_cannot_apply(postern, change, status, words):
    """The path has a control character, and only the first shell has the variable."""
    first = {"commands": {"block_if_contains": ["mkfs"]}, "idle_timeout": "1h", "environment": {"TOKEN": "$TOKEN"}}
    path = postern.write("../policy\u0092.yaml", json.dumps(first))
    postern.environment["TOKEN"] = "secret"
    before = postern.up("box", "--config", path, "--idle-timeout", "2h")
    del postern.environment["TOKEN"]

    path.write_text(json.dumps({**first, **change, "network": {"allow_domains": ["a.test"]}}))
    assert words in postern("reload", "box", "--config", path, status=status).stderr
    assert (json.loads(postern("ls", "--json").stdout)[0]["digest"] == before["digest"]) == (status != 0)


@pytest.mark.backends("local")
def test_reload_gives_the_warnings_of_check(postern):
    postern.up("box")
    assert "is a public suffix" in postern("reload", "box", "--allow", "*.co.uk").stderr
