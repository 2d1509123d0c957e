"""check, audit, presets, metrics and MCP all know single requests."""

import csv
import io
import json
import urllib.request

import pytest
import yaml

from lab.messages import Client
from lab.peers import eventually

POLICY = """network:
  requests:
    - host: "*.api.test"
      allow: [read]
    - host: a.api.test
      allow: ["POST /repos/*/pulls", "GET /**"]
      ask: ["* /merges"]
      deny: ["* /keys/**"]
  secrets:
    - {name: TOKEN, command: [never-run], hosts: [a.api.test, keyed.test]}
"""


@pytest.mark.parametrize("typed, wanted", [
    ("POST https://a.api.test/repos/x/pulls?q#f", {"decision": "allow", "request_rule": "POST /repos/*/pulls",
                                                   "path": "/repos/x/pulls", "secrets": ["TOKEN"], "line": 5}),
    ("post  a.api.test/merges", {"decision": "deny", "asks": True, "method": "POST"}),
    ("https://a.api.test/keys", {"reason": "request_denied", "method": "GET"}),
    ("HEAD https://a.api.test", {"reason": "request_not_allowed", "path": "/"}),
    ("GET https://a.api.test/a/../keys", {"reason": "ambiguous_path"}),
    ("GET https://a.api.test/?_method=PUT", {"reason": "request_denied"}),
    ("POST https://b.api.test/app.git/git-upload-pack", {"decision": "allow", "request_rule": "read"}),
    ("POST https://b.api.test/app.git/git-receive-pack", {"decision": "deny"}),
    ("http://b.api.test/debs/./Packages", {"decision": "allow"}),
    ("a.api.test", {"decision": "allow", "inspected": True}), ("DELETE https://keyed.test/é", {"path": "/%C3%A9"}),
    ("GET https://other.test/", {"reason": "not_allowed"})], ids=lambda each: each if isinstance(each, str) else "")
def test_check_judges_a_request(operator, typed, wanted):
    flags = ["--config", operator.write("policy.yaml", POLICY)]
    result = operator("check", *flags, "--json", typed, status=None)
    [finding] = json.loads(result.stdout)
    assert wanted.items() <= finding.items() and result.returncode == (finding["decision"] == "deny")
    assert operator("check", *flags, typed, status=None).stdout.split()[0] == (
        "ask" if "asks" in finding else finding["decision"])


@pytest.mark.parametrize("entry, words", [
    ("{host: a.test, allow: ['GET /a*']}", "whole segment"), ("{host: a.test, allow: ['GET /a?b=c']}", "query"),
    ("{host: a.test, allow: ['/a']}", "one method and a path"), ("{host: a.test, deny: ['GET /{id}']}", "parameter"),
    ("{host: a.test, alow: [read]}", "allow"), ("{allow: [read]}", "needs a host"), ("a.test", "is a block"),
    ("{host: a.test}, {host: A.test}", "two entries"), ("{host: a.test, otherwise: allow}", "deny or ask")])
def test_mistake_in_an_entry_names_its_cure(operator, entry, words):
    file = operator.write("policy.yaml", f"network: {{requests: [{entry}]}}")
    assert words in operator("check", "--config", file, status=2).stderr


def test_check_warns_of_opened_hosts_that_anyone_can_own_or_that_are_denied(operator):
    file = operator.write("policy.yaml", "network: {deny_domains: [a.test], requests: [{host: a.test}]}")
    operator.environment["KEY"] = "made-up"
    words = operator("check", "--config", file, "--secret", "KEY@*.github.io").stderr
    assert "a.test can never match" in words and "*.github.io is a public suffix" in words


def test_read_only_presets_write_a_policy_that_only_reads(operator):
    operator("init", "--preset", "github:read,huggingface:READ,rust")
    network = yaml.safe_load((operator.project / "postern.yaml").read_text())["network"]
    assert "github.com" not in network["allow_domains"] and "crates.io" in network["allow_domains"]
    for typed, status in ("https://api.github.com/user", 0), ("POST github.com/gists", 1), ("PUT x.hf.co/a", 1):
        operator("check", "--config", "postern.yaml", typed, status=status)
    assert "choose one" in operator("init", "--preset", "github,github:read", "-", status=2).stderr
    assert ":read after it" in operator("init", "--preset", "github:write", "-", status=2).stderr


@pytest.fixture
def learn(start, serve, loop, operator, monkeypatch):
    """Makes the log of a run in learning mode."""
    def run(*flags):
        sidecar = start("--learn", *flags, requests=[{"host": "allowed.test", "allow": ["read"], "deny": ["PUT /**"]}],
                        secrets=[{"name": "KEY", "value": "$KEY", "hosts": ["allowed.test"]}])
        client = Client(loop, sidecar, "2")
        server.serve(client.request(fields={"x-api-key": sidecar.placeholder("KEY")}))
        for path in "/v1/a", "/v1/a?again", "/=1+1":
            server.serve(client.request("POST", path, body=b"{}"))
        assert client.request("PUT", "/v1/b").status == 403
        client.connection.close()
        sidecar.record("close")
        return operator.write("log.jsonl", sidecar.log_path.read_text())

    server = serve("2")
    monkeypatch.setenv("KEY", "made-up-key")
    operator.environment["KEY"] = "made-up-key"
    return run


def test_audit_lists_and_counts_requests(operator, learn):
    log = learn("--audit-paths")
    table = operator("audit", log).stdout
    assert "GET allowed.test:443/ " in table and "secret KEY" in table and "POST allowed.test:443/v1/a " in table
    assert [each["method"] for each in json.loads(operator("audit", log, "--denied", "--json").stdout)] == [
        "POST", "POST", "POST", "PUT"]
    [row] = json.loads(operator("audit", log, "--summary", "--json").stdout)
    [close] = [each for each in map(json.loads, log.open()) if each["event"] == "close"]
    assert [row[key] for key in ("allowed", "denied", "requests", "requests_refused", "bytes_up")] == [
        1, 0, 5, 1, close["bytes_up"]]
    assert operator("audit", log, "--summary").stdout.split()[-2:] == ["5", "1"]
    rows = list(csv.DictReader(io.StringIO(operator("audit", log, "--csv", "--reason", "request_denied").stdout)))
    assert [(each["path"], each["kind"]) for each in rows] == [("/v1/b", "write")]


@pytest.mark.parametrize("flags, writes", [(["--audit-paths"], ["POST /=1+1", "POST /v1/a"]), ([], ["POST /**"])])
def test_suggested_policy_covers_the_run_and_no_more(operator, learn, flags, writes):
    log = learn(*flags)
    suggested = operator.write("learned.yaml", operator("audit", log, "--suggest").stdout)
    assert yaml.safe_load(suggested.read_text())["network"] == {
        "allow_domains": None, "requests": [{"host": "allowed.test", "allow": [*writes, "read"]}],
        "secrets": [{"name": "KEY", "value": "$KEY", "hosts": ["allowed.test"]}]}
    assert '# - "PUT /' in suggested.read_text()
    replay = operator("check", "--config", suggested, "--replay", log)
    assert "no connection" in replay.stdout and ("could not be tried on 5" in replay.stderr) == (not flags)


@pytest.mark.parametrize("fields", [
    {"path": "/e/*", "would_deny": True}, {"rule": "POST /e/**", "grant": "allow_sandbox"}])
def test_suggestion_never_widens_an_odd_path_or_a_grant(operator, learn, fields):
    first = json.loads(learn().read_text().splitlines()[0])
    record = {key: first[key] for key in ("v", "time", "sandbox", "instance")}
    record.update(event="request", decision="allow", method="POST", host="a.test", port=443, kind="write", **fields)
    suggested = operator("audit", operator.write("one.jsonl", json.dumps(record) + "\n"), "--suggest").stdout
    assert not yaml.safe_load(suggested)["network"]["requests"][0]["allow"] and "it covers more than" in suggested


def test_replay_lists_the_requests_that_would_change(operator, learn):
    log = learn("--audit-paths")
    file = operator.write("policy.yaml", "network: {requests: [{host: allowed.test, allow: [read, 'PUT /v1/*']}]}")
    changes = json.loads(operator("check", "--config", file, "--replay", log, "--json", status=1).stdout)
    assert [(each["change"], each["method"], each["path"], each["requests"]) for each in changes] == [
        ("newly_allowed", "PUT", "/v1/b", 1), ("newly_denied", "POST", "/=1+1", 1),
        ("newly_denied", "POST", "/v1/a", 2)]


def test_metrics_count_requests(learn):
    learn("--metrics", "9090")
    page = urllib.request.urlopen("http://127.0.0.1:9090/metrics", timeout=30).read().decode()
    for line in ("postern_requests_allowed_total 4", 'postern_requests_denied_total{reason="request_denied"} 1',
                 "postern_requests_with_secret_total 1", "postern_requests_would_deny_total 3"):
        assert f"\n{line}\n" in page


POST = "curl -sd x http://allowed.test/a"


@pytest.mark.backends("local")
def test_summary_counts_learned_requests_and_activity_the_refused(postern, gateway, site):
    site.routes["/"] = lambda handler: (handler.read_body(), handler.answer(200))
    assert "learning let 1 request through" in postern.sh(POST, "--read-only", "allowed.test", "--learn").stderr
    words = postern.sh(f"{POST}; {POST}", "--read-only", "allowed.test", "--audit-paths").stderr
    assert "2 requests were refused" in words and "POST allowed.test:80/a: request_not_allowed, 2 times" in words
    activity = gateway("GET", "/v1/activity")
    assert [activity["totals"][key] for key in ("allowed", "denied", "requests_refused")] == [3, 0, 2]


@pytest.mark.backends("local")
def test_model_is_told_of_a_refused_request_and_of_its_card(postern, gateway, site):
    file = postern.write("../policy.yaml", "network: {requests: [{host: allowed.test, otherwise: ask}]}").resolve()
    server = postern.start("mcp", "--config", file, stdin=-1)
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
        "name": "run_bash_command", "arguments": {"command": POST}}}), file=server.stdin, flush=True)
    [refused] = json.loads(server.stdout.readline())["result"]["structuredContent"]["refused_egress"]
    card = gateway.card("allowed.test")
    assert (refused["method"], refused["reason"], refused["request_id"]) == (
        "POST", "request_not_allowed", card["request_id"]) and "has been asked" in refused["advice"]
    server.stdin.close()
    eventually(lambda: server.poll() == 0)
