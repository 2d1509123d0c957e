"""A gateway that a team shares: roles, logins, TLS, a sign-in proxy, and what its operator watches it with."""

import base64
import contextlib
import json
import os
import queue
import secrets
import shutil
import socket
import sqlite3
import ssl
import subprocess
import urllib.request

import pytest

from lab.gateway import API, OPERATIONS, Gateway, new_request
from lab.operator import Operator
from lab.peers import eventually
from lab.web import Authority

ROLES = API["components"]["schemas"]["Roles"]["items"]["enum"]
PROXY_TOKEN = "p" * 32

# The table of docs/teams.md: who may call it for their own sandboxes, and who for anyone's.
SEEING = {"viewer", "approver", "admin"}
DECIDING = {"approver", "admin"}
PERMITTED = {
    **dict.fromkeys(["fetchBasePolicy", "describeGateway", "awaitChange", "checkHealth"], (set(ROLES), set(ROLES))),
    **dict.fromkeys(["listSandboxes", "listRequests", "describeRequest", "listFreezes", "listGrants", "listHistory",
                     "surveyActivity"], (set(ROLES), SEEING)),
    **dict.fromkeys(["decide", "revokeOne", "undo", "revoke", "giveVerdict"], ({"owner"} | DECIDING, DECIDING)),
    **dict.fromkeys(["listUsers", "addUser", "removeUser"], ({"admin"}, {"admin"})),
    **dict.fromkeys(["reportRequests", "awaitDecisions", "reportSummary"], (set(), set())),
    "enrolSandbox": ({"launcher", "owner", "admin"}, {"launcher", "owner", "admin"}),
    "endSandbox": ({"launcher", "owner", "admin"}, {"admin"}),
    "stopSandbox": ({"launcher", "owner"} | DECIDING, DECIDING),
    "readMetrics": (SEEING, SEEING),
}


def furnish(gateway, owner):
    """A sandbox of that user with a card, a grant, a denial, a freeze and a refusal. Returns each operation's call."""
    name = f"box-{secrets.token_hex(4)}"
    instance, token = gateway.enrol(name)
    gateway.edit_database(f"UPDATE sandboxes SET owner = '{owner}' WHERE instance = '{instance}'")
    card, grant, denial = (new_request(f"{each}.test") for each in ("card", "grant", "denial"))
    freeze = secrets.token_hex(16)
    gateway.report(token, card, grant, denial, frozen={"freeze_id": freeze, "violations": 1, "trail": []})
    gateway.decide(grant, "allow_sandbox"), gateway.decide(denial, "deny")
    gateway("PUT", "/v1/sidecar/summary", {"batch_id": instance, "records": [
        {"time": "2026-01-01T00:00:00.000Z", "event": "egress", "decision": "deny", "reason": "not_allowed"}]},
        token=token)
    return name, {
        "describeRequest": (card["request_id"], None), "decide": (card["request_id"], {"decision": "deny"}),
        "revokeOne": (grant["request_id"], {}), "undo": (denial["request_id"], {"of": "denial"}),
        "revoke": ("", {"sandbox": name, "host": "grant.test"}), "giveVerdict": (freeze, {"verdict": "resume"}),
        "enrolSandbox": (secrets.token_hex(16), {"name": "new", "token": secrets.token_hex(16)}),
        "endSandbox": (instance, None), "stopSandbox": (instance, {}), "removeUser": ("spare", None),
        "addUser": (name, {"token": "team-" + secrets.token_hex(16), "roles": ["viewer"]}),
    }


@pytest.mark.parametrize("role", ROLES)
def test_every_route_holds_the_role_to_its_own_sandboxes_or_to_none(gateway, role):
    token = gateway.add_user("caller", role)
    gateway.add_user("another", "owner"), gateway.add_user("spare", "viewer")
    for method, path, operation in OPERATIONS:
        key = operation["operationId"]
        if key == "enrolPod":  # only on Kubernetes, and with a pod's token
            assert gateway.fetch(method, path, "{}", {"Authorization": f"Bearer {token}"}).status == 403
            continue
        assert set(operation.get("x-roles", PERMITTED[key][0])) == PERMITTED[key][0]
        for owner, permitted in zip(("caller", "another"), PERMITTED[key]):
            name, calls = furnish(gateway, owner)
            item, body = calls.get(key, ("", None))
            route = path.partition("{")[0] + item + path.partition("}")[2]
            before = gateway.edit_database(".dump")
            nobody = gateway.fetch(method, route, body and json.dumps(body), {"X-Forwarded-User": "caller"})
            assert nobody.status == (200 if key == "checkHealth" else 401)
            response = gateway.fetch(method, route, body and json.dumps(body), {"Authorization": f"Bearer {token}"})
            if key.startswith(("list", "survey")) and key != "listUsers":
                assert (name.encode() in response.body) == (role in permitted), (key, owner)
            elif role in permitted:
                assert response.status == 200, (key, owner, response.body)
            else:
                assert response.status in (403, 404) and name.encode() not in response.body, (key, owner)
                changed = set(gateway.edit_database(".dump").splitlines()) ^ set(before.splitlines())
                assert all("clock" in line for line in changed), (key, owner)
            if key == "removeUser" and role in permitted:
                gateway.add_user("spare", "viewer")
            gateway("DELETE", f"/v1/sandboxes/{calls['endSandbox'][0]}")


def test_who_decided_comes_from_the_token_and_ends_with_the_user(gateway):
    assert gateway("GET", "/v1/gateway")["team"] is False
    token = gateway.add_user("dev", "owner")
    _, sidecar = gateway.enrol("job", token)
    first, second = new_request("a.test"), new_request("b.test")
    gateway.report(sidecar, first, second)
    for card, caller, signed in (first, token, "dev"), (second, None, "operator, as lead"):
        assert gateway("POST", f"/v1/requests/{card['request_id']}/decision", {"decision": "deny", "by": "lead"},
                       token=caller)["decided_by"] == signed
    gateway.operator("user", "set", "dev", "--role", "viewer")
    assert "viewer" in gateway.operator("user", "ls").stdout
    assert gateway("GET", "/v1/gateway", token=token)["roles"] == ["viewer"]
    assert "there is a user dev" in gateway.operator("user", "add", "dev", "--role", "admin", status=1).stderr
    assert "launcher, owner" in gateway.operator("user", "add", "x", "--role", "boss", status=2).stderr
    gateway.operator("user", "add", "lost", "--role", "admin", "--output", "no/folder", status=1)
    gateway.operator("user", "rm", "dev")
    assert json.loads(gateway.operator("user", "ls", "--json").stdout) == []
    gateway("GET", "/v1/requests", token=token, status=401), gateway.report(sidecar, status=401)


def test_revoking_by_a_name_that_two_users_have_asks_for_the_id(gateway):
    cards = [new_request("a.test"), new_request("a.test")]
    for user, card in zip(("one", "two"), cards):
        gateway.report(gateway.enrol("job", gateway.add_user(user, "launcher"))[1], card)
        gateway.decide(card, "allow_sandbox")
    assert "revoke one by its id" in gateway.operator("revoke", "job", "a.test", status=1).stderr
    [line] = [each for each in gateway.operator("grants").stdout.splitlines() if "job (two)" in each]
    assert "job (two): the grant of a.test:443" in gateway.operator("revoke", line.split()[-1]).stderr
    assert [each["owner"] for each in gateway.listed("grants")] == ["one"]


@pytest.fixture
def host(programs, dns, cleanup):
    """The operator of a gateway on another machine."""
    return cleanup.enter_context(contextlib.closing(Operator(programs)))


@pytest.mark.backends("local", "new")
def test_launcher_logs_in_over_tls_and_an_approver_sees_decides_and_stops(verifying, host, authority, site, dns,
                                                                          cleanup):
    gateway = cleanup.enter_context(contextlib.closing(Gateway.with_tls(host, authority, dns)))
    token_file = verifying.write("../dev.token", "\ufeff" + gateway.add_user("dev", "launcher") + "\r\n").resolve()
    assert "you are dev (launcher)" in verifying("login", gateway.url, "--token-file", token_file).stderr
    token_file.unlink()
    site.put("file", "fetched")
    verifying.up("box", "--allow", "allowed.test", "--label", "team=web")
    verifying.inside("box", "busybox wget -q -O- http://allowed.test/file")
    verifying.inside("box", f"test ! -e {verifying.state}/login.token")
    refusal = verifying.inside("box", "busybox wget -q -O- http://other.test/file", status=1).stderr
    card = gateway.card("other.test")
    assert f"postern approve {card['request_id'][:8]}\n" in refusal
    assert "dev has no role" in verifying("approve", card["request_id"], status=1).stderr
    gateway("POST", f"/v1/requests/{card['request_id']}/decision", {"decision": "allow_sandbox"},
            token=gateway.add_user("lead", "approver"))
    assert eventually(lambda: verifying.records("approval"))[0]["decided_by"] == "lead"

    [launch] = verifying.records("launch")
    assert (launch["owner"], launch["machine"], launch["labels"]) == ("dev", os.uname().nodename, "team=web")
    assert launch.get("image") == (verifying.backend_flags or [None])[-1] and launch["launched_by"]
    [sandbox] = eventually(lambda: [each for each in gateway("GET", "/v1/sandboxes?details=true")["sandboxes"]
                                    if each["traffic"] and each["traffic"]["bytes_down"]])
    assert sandbox["facts"]["labels"] == ["team=web"] and "allows: allowed.test" in sandbox["facts"]["policy"]
    gateway("POST", f"/v1/sandboxes/{sandbox['instance']}/stop", {})
    eventually(lambda: verifying.statuses() == {})
    verifying.sh("busybox wget -q http://short.test/", status=1)
    activity = gateway("GET", "/v1/activity")
    assert (activity["totals"]["allowed"], activity["totals"]["denied"]) == (1, 2)
    assert {each["owner"] for each in activity["recent"]} == {"dev"}

    gateway.stop()
    assert "nothing starts without the base policy" in verifying.sh("true", status=125).stderr
    verifying("login", "--forget")
    verifying.sh("true")


@pytest.mark.backends("local")
def test_advice_names_the_gateway_unless_the_variables_do(postern, host, cleanup):
    gateway = cleanup.enter_context(contextlib.closing(Gateway(host)))
    token_file = postern.write("../it's a token", gateway.add_user("dev", "owner")).resolve()
    postern.up("box", "--gateway", gateway.url, "--token-file", token_file)
    advice = postern.inside("box", "busybox wget -q http://other.test/", status=1).stderr
    gateway.card("other.test")
    assert "may reach other.test:80" in postern.shell(advice.partition("to allow it: ")[2].splitlines()[0])
    postern.environment["POSTERN_GATEWAY"] = gateway.url
    assert "go together" in postern("grants", status=2).stderr
    postern.environment["POSTERN_TOKEN_FILE"] = str(token_file)
    assert "other.test:80" in postern("grants").stdout


def test_tls_takes_up_a_renewed_certificate_and_outlasts_other_bytes(host, authority, dns, cleanup, tmp_path):
    gateway = cleanup.enter_context(contextlib.closing(Gateway.with_tls(host, authority, dns)))
    for junk in b"GET / HTTP/1.1\r\n\r\n", b"\x16\x03\x01\xff\xff" + b"x" * 99:
        with socket.create_connection(("127.0.0.1", gateway.port)) as client:
            client.sendall(junk)
    assert gateway.fetch("GET", "/healthz").body == b"ok\n"
    renewed = Authority(tmp_path, ["gateway.test"])
    host.write("cert.pem", renewed.site_file.read_text()), host.write("key.pem", renewed.site_key.read_text())
    gateway.context = ssl.create_default_context(cafile=renewed.file)

    def is_trusted():
        with contextlib.suppress(ssl.SSLError):
            return gateway.fetch("GET", "/healthz")

    eventually(is_trusted)
    gateway.stop()
    host.write("key.pem", authority.site_key.read_text())
    assert "key.pem" in host("gateway", "--tls-cert", "cert.pem", "--tls-key", "key.pem", status=1).stderr


def test_identity_counts_only_beside_the_proxys_token(host, cleanup):
    host.write("proxy.token", PROXY_TOKEN)
    gateway = cleanup.enter_context(contextlib.closing(
        Gateway(host, "--proxy-token-file", "proxy.token", "--group", "security=approver")))
    person = {"X-Forwarded-Email": "lead@corp.test", "X-Forwarded-Groups": "all, security"}

    def ask(headers):
        response = gateway.fetch("GET", "/v1/gateway", headers=headers)
        return json.loads(response.body).get("roles", response.status)

    def basic(password):
        return {"Authorization": "Basic " + base64.b64encode(f"x:{password}".encode()).decode()}

    assert ask({**person, **basic(PROXY_TOKEN)}) == ask({**person,
                                                         "X-Postern-Proxy-Token": PROXY_TOKEN}) == ["approver"]
    for proof in {}, basic(""), basic("q" * 32), {"X-Postern-Proxy-Token": ""}, {"X-Forwarded-For": "127.0.0.1"}:
        assert ask({**person, **proof}) == 401
    assert ask({**person, "Authorization": f"Bearer {gateway.add_user('dev', 'viewer')}"}) == ["viewer"]
    assert ask({**person, "Authorization": f"Bearer {PROXY_TOKEN}"}) == 401
    for other in {"X-Forwarded-Groups": "security2"}, {"X-Forwarded-Email": "operator"}:
        assert ask({**person, **other, **basic(PROXY_TOKEN)}) == 403


def test_webhook_gets_a_link_without_a_token_and_names_as_plain_text(host, authority, site, cleanup):
    messages = queue.Queue()
    site.routes["/services/"] = lambda handler: (messages.put((handler.path, json.loads(handler.read_body()))),
                                                 handler.answer(200, b"ok"))
    host.environment["SSL_CERT_FILE"] = str(host.write("lab.pem", authority.file.read_text()))
    host.write("hook", "https://allowed.test/services/T0/B0/x\r\n")
    gateway = cleanup.enter_context(contextlib.closing(Gateway(host, "--webhook-file", "hook")))
    card = new_request("a.test", method="GET", path="/<!channel>")
    gateway.report(gateway.enrol("job")[1], http_requests=[card])
    path, message = messages.get(timeout=30)
    assert path == "/services/T0/B0/x" and message["text"].endswith(f"{gateway.url}/#card={card['request_id']}")
    assert message["blocks"][1]["text"] == {"type": "plain_text", "emoji": False,
                                            "text": "job, of operator, asks for GET a.test:443/&lt;!channel&gt;"}
    assert gateway.token not in json.dumps(message)


@pytest.mark.heavy
@pytest.mark.once
def test_metrics_satisfy_promtool(gateway, root):
    card = new_request("a.test")
    gateway.report(gateway.enrol("job")[1], card, new_request("b.test"))
    gateway.decide(card, "deny")
    page = gateway.fetch("GET", "/metrics", headers={"Authorization": f"Bearer {gateway.token}"}).body
    subprocess.run([root / "build/packages/peers/usr/bin/promtool", "check", "metrics"], input=page, check=True)
    assert {b"postern_gateway_undecided_requests 1", b'postern_gateway_decisions_total{decision="deny"} 1'} <= set(
        page.splitlines())


@pytest.mark.heavy
@pytest.mark.once
@pytest.mark.backends("local")
def test_rsyslog_example_delivers_whole_logs(postern, root, dns, listen, cleanup, tmp_path):
    dns.add("logs.example.org", "11.0.0.9")
    collector, peers = listen("11.0.0.9", 5170), root / "build/packages/peers"
    example = (root / "docs/examples/rsyslog.conf").read_text().replace("/home/*", f"{postern.folder}/*")
    (tmp_path / "rsyslog.conf").write_text(f'global(workDirectory="{tmp_path}")\n{example}')
    [modules] = peers.glob("usr/lib/*/rsyslog")
    postern.sh("busybox wget -q http://other.test/", status=1)
    rsyslog = subprocess.Popen([peers / "usr/sbin/rsyslogd", "-n", "-iNONE", "-M", f"{modules}/", "-f",
                                tmp_path / "rsyslog.conf"], env={"LD_LIBRARY_PATH": modules.parent})
    cleanup.callback(lambda: (rsyslog.kill(), rsyslog.wait()))
    [log] = (postern.state / "logs").iterdir()
    assert collector.accept().read(log.stat().st_size) == log.read_bytes()


def test_backup_of_a_running_gateway_restores_users_and_grants(gateway):
    token, card = gateway.add_user("dev", "owner"), new_request("a.test")
    gateway.report(gateway.enrol("job", token)[1], card)
    gateway.decide(card, "allow_sandbox")
    gateway.operator("gateway", "--backup", "copy.db")
    copy = gateway.operator.project / "copy.db"
    assert "copy.db" in gateway.operator("gateway", "--backup", "copy.db", status=1).stderr
    assert copy.stat().st_mode & 0o077 == 0
    with contextlib.closing(sqlite3.connect(copy)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    gateway.stop()
    for file in gateway.folder.glob("gateway.db*"):
        file.unlink()
    shutil.copy(copy, gateway.folder / "gateway.db")
    gateway.start()
    assert [each["host"] for each in gateway("GET", "/v1/grants", token=token)["requests"]] == ["a.test"]


def test_gateway_keeps_the_port_that_it_fell_back_to(operator, listen):
    listen("127.0.0.1", 7070)
    links = [(operator("gateway", "--detach").stdout, operator("gateway", "--stop"))[0] for _ in range(2)]
    assert links[0] == links[1] and ":7070" not in links[0]


@pytest.mark.backends("local", "new")
def test_metrics_take_port_0(postern, start):
    sandbox = postern.up("box", "--metrics", "127.0.0.1:0")
    assert postern.up("box", "--metrics", "127.0.0.1:0")["instance"] == sandbox["instance"]
    for address in f"127.0.0.1:{sandbox['metrics_port']}", start("--metrics", "127.0.0.1:0").record("start")["metrics"]:
        with urllib.request.urlopen(f"http://{address}/healthz") as response:
            assert response.status == 200
