"""Approvals in real sandboxes, decided on the command line."""

import contextlib
import json
import os
import re
import signal
import subprocess

import pytest

from lab.gateway import Gateway, new_request
from lab.operator import Operator
from lab.peers import eventually
from lab.terminal import Terminal

FETCH = "busybox wget -qO- http://other.test/file"


@pytest.fixture(autouse=True)
def file(site):
    site.put("file", "fetched")


def cards(postern, *flags):
    return json.loads(postern("approvals", "--json", *flags).stdout)


def await_approvals(postern, count):
    eventually(lambda: len(postern.records("approval")) == count)


def test_refusal_approval_retry_revocation_and_denial(postern, gateway):
    postern.up("box")
    [short_id] = re.findall(r"to allow it: postern approve (\w+)", postern.inside("box", FETCH, status=1).stderr)
    [card] = eventually(lambda: cards(postern))
    assert card.items() >= {"sandbox": "box", "host": "other.test", "port": 80}.items()
    assert card["request_id"].startswith(short_id)
    assert f"{short_id}  box      other.test:80" in postern("approvals").stdout

    assert "box may reach other.test:80 for 5 min" in postern("approve", short_id).stderr
    await_approvals(postern, 1)
    assert postern.inside("box", FETCH).stdout == "fetched"
    assert re.search(r"box +other.test:80 +allow_temporary +in 5 min .*command line", postern("grants").stdout)
    assert "already decided" in postern("deny", short_id, status=1).stderr

    postern("revoke", "box", "other.test")
    await_approvals(postern, 2)
    postern.inside("box", FETCH, status=1)
    postern("deny", gateway.card("other.test")["request_id"])
    await_approvals(postern, 3)
    advice = f"to be asked again: postern revoke {gateway.listed('grants')[0]['request_id'][:8]}\n"
    assert advice in postern.inside("box", FETCH, status=1).stderr


def test_run_with_piped_input_starts_a_gateway_and_shows_its_link(postern):
    terminal = Terminal(postern, "run", "--", "sh", "-c", FETCH, stdin=subprocess.DEVNULL)
    link = terminal.expect(r"decide on unlisted names at (http://127.0.0.1:7070/#token=\w+)\r\n")[1]
    terminal.expect(r"other.test:80 is not on the allowlist, and waits up to 60 s for your decision\r\n")
    short_id = terminal.expect(rf"decide at: {re.escape(link)}&card=(\w+)\r\n")[1]
    eventually(lambda: cards(postern))
    postern("approve", short_id, "--for", "sandbox")
    terminal.expect("fetched")
    assert terminal.finish() == 0 and json.loads(postern("grants", "--json").stdout) == []
    assert postern("gateway", "--detach").stdout == link + "\n"


@pytest.mark.backends("local")
def test_without_a_terminal_or_a_gateway_or_when_told_not_to_nobody_is_asked(postern):
    postern.sh(FETCH, "--wait", "600", status=1)
    assert Terminal(postern, "run", "--non-interactive", "--", "sh", "-c", FETCH).finish() == 1
    assert not (postern.state / "gateway").exists()
    postern("gateway", "--detach")
    postern.sh(FETCH, "--wait", "600", "--non-interactive", status=1)
    assert ["request_id" in each for each in postern.records("egress")] == [False] * 3


@pytest.mark.backends("local")
def test_files_own_wait_wins_on_a_terminal_and_notices_are_few_and_keep_the_token_from_pipes(postern, gateway):
    policy = postern.write("policy.yaml", "network: {approval_wait: 0}")
    assert Terminal(postern, "run", "--config", policy, "--", "sh", "-c", FETCH).finish() == 1
    errors = postern.sh("for n in $(seq 20); do busybox wget -q http://n$n.test/ & done; wait", "--wait", "2").stderr
    assert errors.count("waits up to 2 s") == 5 and errors.count("more names wait") == 1
    assert gateway.token not in errors and cards(postern) == []


@pytest.mark.backends("local")
def test_sandbox_asks_a_gateway_that_starts_later_or_again_with_a_new_token(postern):
    postern.up("box")
    postern("gateway", "--detach")
    eventually(lambda: "postern approve" in postern.inside("box", FETCH, status=1).stderr)
    [card] = eventually(lambda: cards(postern))
    postern("approve", card["request_id"], "--for", "sandbox")
    await_approvals(postern, 1)
    postern("gateway", "--stop")
    assert postern.inside("box", FETCH).stdout == "fetched"
    postern.inside("box", "busybox wget -q http://allowed.test/", status=1)

    for name in "token", "gateway.db":
        (postern.state / "gateway" / name).unlink()
    postern("gateway", "--detach")
    assert [each["host"] for each in eventually(lambda: cards(postern))] == ["allowed.test"]
    postern.inside("box", FETCH, status=1)


@pytest.mark.backends("local")
@pytest.mark.parametrize("end", ["down", "killed"])
def test_cards_and_grants_end_with_their_sandbox_and_its_successor_has_none(postern, gateway, end):
    sandbox = postern.up("box")
    postern.inside("box", f"{FETCH}; busybox wget -q http://allowed.test/", status=1)
    gateway.decide(gateway.card("other.test"), "allow_sandbox")
    gateway.card("allowed.test")
    postern("down", "box") if end == "down" else os.kill(sandbox["supervisor"], signal.SIGKILL)
    eventually(lambda: gateway.listed("requests") == gateway.listed("grants") == [])
    postern.up("box")
    postern.inside("box", FETCH, status=1)


def test_remote_gateway_serves_launcher_and_commands(postern, programs, cleanup):
    remote = Gateway(cleanup.enter_context(contextlib.closing(Operator(programs))))
    cleanup.callback(remote.stop)
    flags = "--gateway", remote.url, "--token-file", postern.write(postern.home / "token", "wrong")
    assert "token is missing or unknown" in postern.sh("true", *flags, status=125).stderr
    flags[-1].write_bytes(b"\xef\xbb\xbf" + remote.token.encode() + b"\r\n")

    process = postern.start("run", *flags, "--wait", "600", "--", "sh", "-c", FETCH)
    [card] = eventually(lambda: cards(postern, *flags))
    postern("approve", card["request_id"], *flags)
    output, errors = process.communicate()
    assert output == "fetched" and f"{remote.url}#card={card['request_id'][:8]}" in errors
    assert remote("GET", "/v1/sandboxes")["sandboxes"] == []
    remote.stop()
    assert "warning: the gateway" in postern.sh(FETCH, *flags, status=1).stderr


def test_no_sandbox_reaches_the_gateway(postern, dns, cleanup):
    dns.add("allowed.test", "127.0.0.1")
    link = postern("gateway", "--detach", "--listen", "0.0.0.0:7070").stdout
    assert link.startswith("http://localhost:7070/")
    result = postern.sh(f"""
        for url in 127.0.0.1:7070 localhost:7070 allowed.test:7070 allowed.test 11.0.0.1:7070; do
            busybox wget -T 2 -qO- http://$url/; busybox wget -T 2 -Y off -qO- http://$url/
        done; cat {postern.state}/gateway/token; find {postern.state} -name '*.sock'; echo done""",
                        "--allow", "allowed.test")
    assert result.stdout == "done\n"


def test_watch_asks_about_each_request_and_ignores_what_was_typed_ahead(gateway):
    _, token = gateway.enrol("job")
    terminal = Terminal(gateway.operator, "approvals", "--watch")
    terminal.expect("waiting for requests")
    terminal.type("s")
    terminal.expect("s")
    gateway.report(token, *map(new_request, ["pypl.org", "b.test", "c.test", "d.test", "e.test"]),
                   allow_domains=["pypi.org"])
    gateway("GET", "/v1/sidecar/decisions", token=token)
    for host, answer in (r"pypl.org:443\s+careful: looks like", ""), ("pypl.org", "d"), ("b.test", "T"), (
            "c.test", "l"), ("d.test", "s"):
        terminal.expect(rf"job: wants {host}[^?]*emporarily \(5 min\)[^?]*\? ")
        gateway("GET", "/v1/sidecar/decisions", token=token)  # as a sidecar would, to stay connected
        terminal.type(answer + "\n")
    terminal.expect("wants e.test")
    gateway.decide(gateway.card("e.test"), "deny")
    terminal.expect("decided elsewhere")
    terminal.type("q\n")
    assert terminal.finish() == 0
    assert {each["host"]: each["decision"] for each in gateway.listed("history")} == {
        "pypl.org": "deny", "b.test": "allow_temporary", "d.test": "allow_sandbox", "e.test": "deny"}


@pytest.mark.backends("local")
def test_save_adds_the_name_in_place_and_the_running_sandbox_lives_on(postern, gateway):
    text = "# ours\nnetwork:\n  allow_domains:\n    - allowed.test  # why\n{}  approval: prompt\n"
    policy = postern.write("policy.yaml", text.format(""))
    postern.up("box", "--config", policy, "--workspace", ".")
    postern.inside("box", FETCH, status=1)
    request_id = gateway.card("other.test")["request_id"]

    shared = postern.write("shared.yaml", "hosts: &hosts [a.test]\nnetwork: {allow_domains: *hosts}\n")
    for path, words in (shared, "YAML anchor"), ("missing.yaml", "No such file"), (".", "Is a directory"):
        assert words in postern("approve", request_id, "--save", path, status=1).stderr
    assert gateway.listed("grants") == []
    assert "now allows other.test" in postern("approve", request_id, "--save", policy).stderr
    assert "already" in postern("approve", request_id, "--save", policy).stderr
    await_approvals(postern, 1)
    assert postern.inside("box", f"{FETCH}; cat policy.yaml").stdout == "fetched" + text.format("    - other.test\n")


@pytest.mark.parametrize("arguments, status, words", [
    (["approve"], 2, "id is missing"), (["deny", "other.test"], 2, "not a request's id"),
    (["approve", "abcd", "--for", "ever"], 2, "temporary or sandbox"), (["approve", "abcd"], 1, "no request abcd"),
    (["revoke", "box"], 2, "SANDBOX NAME"), (["revoke", "box", "bücher.test:443"], 1, "for xn--bcher-kva.test"),
    (["approvals", "--watch"], 2, "needs a terminal"), (["grants", "--sandbox", "a&b"], 2, "a sandbox's name"),
    (["token", "job", "--end"], 1, "no token for job"), (["gateway", "--host", "a.test:80"], 2, "without a port"),
    (["approvals"], 0, "nothing waits")])
def test_command_names_what_is_wrong(gateway, arguments, status, words):
    result = gateway.operator(*arguments, status=status)
    assert words in result.stderr and result.stdout == ""
