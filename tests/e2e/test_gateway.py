"""The gateway's API, its guards and its database."""

import concurrent.futures
import fcntl
import json
import pathlib
import signal
import socket

import pytest

from lab.gateway import DAY_MS, OPERATIONS, Gateway, new_request
from lab.peers import Peer, eventually


def raised(gateway, *hosts, name="job", **fields):
    """Returns the sandbox's token, and its cards."""
    instance, token = gateway.enrol(name)
    gateway.report(token, *map(new_request, hosts), **fields)
    return token, gateway.listed("requests", f"sandbox={instance}")


def test_each_documented_operation_takes_its_own_kind_of_token_and_no_other(gateway):
    token, [card] = raised(gateway, "asked.test")
    frozen = {"freeze_id": card["request_id"], "violations": 1, "trail": []}
    bodies = {"reportRequests": {"temporary_grant_ttl": 30, "requests": [], "frozen": frozen},
              "decide": {"decision": "deny"}, "giveVerdict": {"verdict": "stop"},
              "enrolSandbox": {"name": "new", "token": "t" * 32}, "revoke": {"sandbox": "job", "host": "Asked.test"},
              "undo": {"of": "revocation"}, "addUser": {"token": "team-" + "u" * 32, "roles": ["viewer"]}}
    for method, path, operation in OPERATIONS:
        if operation["operationId"] in ("fetchBasePolicy", "readMetrics", "checkHealth", "enrolPod"):
            continue  # they take either token or a pod's, or give no JSON
        instance = gateway.enrol("other")[0] if path.endswith("/stop") else "b" * 32
        route = path.format(instance=instance, id=card["request_id"], name="dev")
        call = method, route, bodies.get(operation["operationId"])
        right, wrong = (token, gateway.token) if "security" in operation else (gateway.token, token)
        for unknown in "", "0" * 32, right[:-1], right + "0":
            assert gateway(*call, token=unknown, status=401)["error"] == "bad_token"
        assert gateway(*call, token=wrong, status=403)["error"] == "wrong_token"
        assert gateway(*call, token=right, status=403, headers={"Origin": "http://evil.test"})["error"] == "cross_site"
        gateway(*call, token=right)
    assert gateway.fetch("GET", f"/v1/requests?token={gateway.token}").status == 401
    assert gateway("GET", "/v1/nothing", status=404)["error"] == "no_route"


def test_sidecar_speaks_for_its_own_sandbox_only(gateway):
    _, [card] = raised(gateway, "asked.test")
    other, _ = raised(gateway, name="other")
    gateway.report(other, new_request("swapped.test", request_id=card["request_id"], attempts=9))
    assert [(each["host"], each["sandbox"], each["attempts"]) for each in gateway.listed("requests")] == [
        ("asked.test", "job", 1)]
    gateway.decide(card, "allow_sandbox")
    assert gateway("GET", "/v1/sidecar/decisions", token=other)["decisions"] == []
    gateway("PUT", f"/v1/sandboxes/{card['instance']}", {"name": "job", "token": "t" * 32}, status=409)


@pytest.mark.parametrize("headers, error", [
    ({"Host": "rebound.test"}, "bad_host"), ({"Host": "127.0.0.1.rebound.test"}, "bad_host"),
    ({"Origin": "null"}, "cross_site"), ({"Origin": "http://127.0.0.1:1"}, "cross_site"),
    ({"Sec-Fetch-Site": "same-site"}, "cross_site")])
def test_call_from_another_site_or_name_decides_nothing(gateway, headers, error):
    _, [card] = raised(gateway, "asked.test")
    route = f"/v1/requests/{card['request_id']}/decision"
    assert gateway("POST", route, {"decision": "allow_sandbox"}, headers=headers, status=403)["error"] == error
    assert gateway.listed("grants") == []


def test_page_has_a_strict_policy_and_no_secret_and_a_given_name_is_accepted(operator, cleanup):
    gateway = Gateway(operator, "--host", "approvals.test")
    cleanup.callback(gateway.stop)
    page = gateway.fetch("GET", "/")
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert b"<title>Postern" in page.body and gateway.token.encode() not in page.body
    assert "Access-Control-Allow-Origin" not in gateway.fetch("OPTIONS", "/v1/requests").headers
    assert gateway.fetch("GET", "/", headers={"Host": "rebound.test"}).status == 403
    gateway("GET", "/v1/gateway", headers={"Host": "approvals.test", "Origin": "https://approvals.test"})


def test_repeating_a_decision_changes_nothing_and_another_is_refused(gateway):
    token, [card] = raised(gateway, "asked.test")
    first = gateway.decide(card, "allow_temporary")
    assert (first["status"], first["seconds_left"]) == ("active", 300)
    assert gateway.decide(card, "allow_temporary")["decided_at"] == first["decided_at"]
    assert "already decided: allow_temporary" in gateway.decide(card, "deny", status=409)["message"]
    assert gateway("GET", "/v1/sidecar/decisions", token=token)["revision"] == 1
    gateway.revoke(card)
    gateway.revoke(card, status=404)
    gateway.decide(card, "allow_temporary", status=409)
    assert [each["status"] for each in gateway.listed("history")] == ["revoked"]


def test_of_decisions_made_at_once_one_wins(gateway):
    _, [card] = raised(gateway, "asked.test")
    headers = {"Authorization": f"Bearer {gateway.token}"}
    with concurrent.futures.ThreadPoolExecutor() as pool:
        statuses = pool.map(lambda decision: gateway.fetch("POST", f"/v1/requests/{card['request_id']}/decision",
                                                           json.dumps({"decision": decision}), headers).status,
                            ["deny", "allow_temporary", "allow_sandbox"])
    assert sorted(statuses) == [200, 409, 409]


def test_held_calls_are_answered_by_a_decision_or_the_sandboxs_end(gateway):
    token, [card] = raised(gateway, "asked.test")
    revision = gateway("GET", "/v1/changes")["revision"]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        poll = pool.submit(gateway, "GET", "/v1/sidecar/decisions?wait=25", token=token)
        change = pool.submit(gateway, "GET", f"/v1/changes?after={revision}&wait=25")
        assert concurrent.futures.wait([poll, change], 0.2).done == set()
        gateway.decide(card, "deny")
        assert [each["decision"] for each in poll.result()["decisions"]] == ["deny"]
        assert change.result()["revision"] != revision
        poll = pool.submit(gateway, "GET", "/v1/sidecar/decisions?after=1&wait=25", token=token, status=401)
        gateway("DELETE", f"/v1/sandboxes/{card['instance']}")
        assert poll.result()["error"] == "bad_token"
    assert [each["status"] for each in gateway.listed("history")] == ["ended"]


def test_card_tells_whose_name_it_is_and_what_it_imitates(gateway):
    expected = {
        "cdn.shop.co.uk": ("shop.co.uk", None, None), "someone.github.io": ("someone.github.io", None, None),
        "pypl.org": ("pypl.org", "pypi.org", None), "pypi.com": ("pypi.com", "pypi.org", None),
        "pypi.org.example.net": ("example.net", "pypi.org", None), "test.pypi.org": ("pypi.org", None, None),
        "files.pythonhotsed.org": ("pythonhotsed.org", "*.pythonhosted.org", None),
        "xn--bcher-kva.example": ("xn--bcher-kva.example", None, "bücher.example"),
        "xn--a.example": ("xn--a.example", None, None)}
    _, cards = raised(gateway, *expected, allow_domains=["*.pythonhosted.org", "pypi.org"])
    assert {each["host"]: (each["domain"], each["resembles"], each["unicode_host"]) for each in cards} == expected
    assert [each["host"] for each in cards if each["punycode"]] == ["xn--bcher-kva.example", "xn--a.example"]


def test_malformed_call_is_refused_whole(gateway):
    token, _ = raised(gateway)
    for fields in ({"host": "<img src=x>.test"}, {"host": "11.0.0.1"}, {"host": "db.internal"}, {"port": 0},
                   {"request_id": "' OR 1 --"}, {"attempts": -1}, {"host": "a.test\0b"}):
        gateway.report(token, new_request("good.test"), {**new_request("bad.test"), **fields}, status=400)
    gateway.report(token, *(new_request(f"n{number}.test") for number in range(257)), status=400)
    gateway.report(token, temporary_grant_ttl=86400, status=400)
    gateway.report(token, padding="x" * 600000, status=413)
    for route in "requests?limit=x", "requests?sandbox=a%27", "requests/xyz", "changes?wait=-1":
        gateway("GET", f"/v1/{route}", status=400)
    for data in b"\0" * 50 + b"\r\n\r\n", b"CONNECT a.test:443 HTTP/1.1\r\n\r\n":
        assert Peer(socket.create_connection(("127.0.0.1", gateway.port))).send(data).read_head().status == 400
    assert gateway.listed("requests") == []


def test_sidecar_that_keeps_changing_its_list_has_256_cards_at_most(gateway):
    token, _ = raised(gateway)
    for turn in range(3):
        gateway.report(token, *(new_request(f"n{number}.{turn}.test") for number in range(200)))
    assert gateway("GET", "/v1/sandboxes")["sandboxes"][0]["undecided"] == 256


def test_idle_strangers_keep_nobody_out(gateway, cleanup):
    for _ in range(1500):
        cleanup.enter_context(socket.create_connection(("127.0.0.1", gateway.port))).send(b"GET / HT")
    assert gateway.listed("requests") == []


def test_old_decisions_are_pruned_but_not_those_that_can_be_revoked(gateway):
    _, [lasting, expired, revoked] = raised(gateway, "lasting.test", "expired.test", "revoked.test")
    _, [ended, recent] = raised(gateway, "ended.test", "recent.test", name="gone")
    for card in lasting, ended, expired, recent, revoked:
        gateway.decide(card, "allow_sandbox" if card in (lasting, ended) else "allow_temporary")
    gateway.revoke(revoked)
    gateway("DELETE", f"/v1/sandboxes/{ended['instance']}")
    gateway.stop()
    gateway.edit_database(f"UPDATE requests SET expires_at = expires_at - {DAY_MS};"
                          f"UPDATE requests SET decided_at = decided_at - 31 * {DAY_MS},"
                          f"    revoked_at = revoked_at - 31 * {DAY_MS} WHERE host != 'recent.test'")
    gateway.start()
    assert {each["host"]: each["status"] for each in gateway.listed("history")} == {
        "lasting.test": "active", "expired.test": "expired", "recent.test": "expired"}


@pytest.mark.parametrize("days", [40, 100, -40])
def test_jump_of_the_wall_clock_changes_no_grants_time(gateway, days):
    token, cards = raised(gateway, "running.test", "expired.test")
    for card in cards:
        gateway.decide(card, "allow_temporary")
    gateway.edit_database("UPDATE requests SET expires_at = expires_at - iif(host = 'running.test', 100000, 400000)")
    gateway.restart_after_jump(days * DAY_MS)
    [grant] = gateway.listed("grants")
    running, expired = gateway("GET", "/v1/sidecar/decisions", token=token)["decisions"]
    assert grant["host"] == "running.test" and 0 < running["seconds_left"] <= grant["seconds_left"] <= 200
    assert expired["seconds_left"] == 0


@pytest.mark.parametrize("days", [40, -40])
def test_reboot_ends_temporary_grants_whatever_the_wall_clock_says(gateway, days):
    token, [lasting, *temporary] = raised(gateway, "lasting.test", "held.test", "short.test", "expired.test")
    gateway.decide(lasting, "allow_sandbox")
    for card in temporary:
        gateway.decide(card, "allow_temporary")
    # Two are made longer than this machine's uptime, and one shorter.
    gateway.edit_database("UPDATE requests SET temporary_grant_ttl = iif(host = 'short.test', 1, 1000000000);"
                          "UPDATE requests SET expires_at = decided_at + 1 WHERE host = 'expired.test'")
    eventually(lambda: gateway.edit_database("SELECT time > min(expires_at) FROM clock, requests") == "1\n")
    gateway.restart_after_jump(days * DAY_MS, has_rebooted=True)
    news = gateway("GET", "/v1/sidecar/decisions?after=4", token=token)["decisions"]
    gateway.edit_database("UPDATE requests SET temporary_grant_ttl = 300")
    assert {each["host"]: each["status"] for each in gateway.listed("history")} == {
        "lasting.test": "active", "held.test": "revoked", "short.test": "expired", "expired.test": "expired"}
    assert [(each["host"], each["decision"]) for each in news] == [("held.test", "revoke")]


def test_no_call_is_answered_by_times_that_could_not_be_corrected(gateway):
    token, [card] = raised(gateway, "asked.test")
    gateway.decide(card, "allow_temporary")
    gateway.edit_database("CREATE TRIGGER full BEFORE INSERT ON clock BEGIN SELECT RAISE(ABORT, 'no room'); END")
    gateway.restart_after_jump(-DAY_MS)
    gateway("GET", "/v1/sidecar/decisions", token=token, status=503)
    gateway.edit_database("DROP TRIGGER full")
    assert gateway.listed("grants")[0]["seconds_left"] <= 300


def test_decision_that_cannot_be_stored_is_not_acknowledged_or_passed_on(gateway):
    token, [card] = raised(gateway, "asked.test")
    gateway.edit_database("CREATE TRIGGER full BEFORE UPDATE ON sandboxes BEGIN SELECT RAISE(ABORT, 'no room'); END")
    assert "no room" in gateway.decide(card, "allow_sandbox", status=503)["message"]
    assert gateway("GET", "/v1/sidecar/decisions", token=token)["decisions"] == [] == gateway.listed("grants")
    gateway.edit_database("DROP TRIGGER full")
    gateway.decide(card, "allow_sandbox")


@pytest.mark.parametrize("script, words", [("PRAGMA user_version = 5", "newer version"),
                                           ("PRAGMA application_id = 7", "another program's"),
                                           (None, "not a database")])
def test_database_that_it_cannot_use_is_refused_and_left_alone(gateway, script, words):
    gateway.stop()
    file = gateway.folder / "gateway.db"
    gateway.edit_database(script) if script else file.write_text("words " * 1000)
    before = file.read_bytes()
    assert words in gateway.operator("gateway", "--detach", status=1).stderr and file.read_bytes() == before


def test_damaged_database_is_refused_and_left_alone(gateway):
    raised(gateway, "asked.test")
    gateway.stop()
    file = gateway.folder / "gateway.db"
    damaged = file.read_bytes()[:4096].ljust(file.stat().st_size, b"\xff")
    file.write_bytes(damaged)
    assert "cannot use" in gateway.operator("gateway", "--detach", status=1).stderr and file.read_bytes() == damaged


def test_database_of_format_1_opens_whole(gateway, root):
    gateway.stop()
    (gateway.folder / "gateway.db").unlink()
    gateway.edit_database(f".read {root}/tests/e2e/formats/gateway-1.sql")
    gateway.edit_database("UPDATE sandboxes SET seen_at = unixepoch() * 1000")
    gateway.start()
    assert {each["host"]: each["decision"] for each in gateway("GET", "/v1/sidecar/decisions", token="t" * 32)[
        "decisions"]} == {"granted.test": "allow_sandbox", "denied.test": "deny"}
    assert [each["host"] for each in gateway.listed("requests")] == ["pending.test"]


BACK_TO_3 = ("DROP TABLE users; DROP INDEX sandboxes_by_owner; DROP INDEX requests_undecided;" + "".join(
    f"ALTER TABLE sandboxes DROP COLUMN {each};" for each in ("owner", "enrolled_at", "facts", "stopped_by")))
BACK_TO_2 = (f"{BACK_TO_3} DROP TABLE clock; DROP INDEX requests_by_expiry; ALTER TABLE requests DROP COLUMN method;"
             "ALTER TABLE requests DROP COLUMN path;")


@pytest.mark.parametrize("version, script", [(2, BACK_TO_2), (3, BACK_TO_3)], ids=["2", "3"])
def test_database_of_an_earlier_format_keeps_its_temporary_grants_for_the_operator(gateway, version, script):
    token, [card] = raised(gateway, "asked.test")
    decided_at = gateway.decide(card, "allow_temporary")["decided_at"]
    gateway.stop()
    gateway.edit_database(f"{script} PRAGMA user_version = {version}")
    gateway.start()
    assert [(each["decided_at"], each["owner"]) for each in gateway.listed("grants")] == [(decided_at, "operator")]
    assert len(gateway("GET", "/v1/sidecar/decisions", token=token)["decisions"]) == 1
    assert gateway.edit_database("PRAGMA user_version") == "4\n"


@pytest.mark.parametrize("host, resembles", [
    ("og.dev", "go.dev"), ("fiels.pythonhosted.org", "files.pythonhosted.org"), ("grantde.example", "granted.example"),
    ("pypl.org", "pypi.org"), ("downloads.claude.ai", None), ("docs.pythonhosted.org", None), ("pkg.go.dev", None),
])
def test_look_alike_warnings_are_right_in_both_directions(gateway, host, resembles):
    token, [card] = raised(gateway, "granted.example")
    gateway.decide(card, "allow_sandbox")
    gateway.report(token, new_request(host),
                   allow_domains=["go.dev", "files.pythonhosted.org", "platform.claude.com", "pypi.org"])
    assert gateway.card(host)["resembles"] == resembles


def test_revocation_names_one_decision_and_can_be_undone_like_a_denial(gateway):
    token, [card] = raised(gateway, "asked.test")
    other_port = new_request("asked.test", 80)
    gateway.report(token, other_port)
    ends = gateway.decide(card, "allow_temporary")["expires_at"]
    gateway.decide(other_port, "deny")
    for _ in range(2):
        assert gateway("POST", f"/v1/requests/{card['request_id']}/revocation", {})["revoked_by"] == "operator"
    assert [each["port"] for each in gateway.listed("grants")] == [80]
    for _ in range(2):
        restored = gateway("POST", f"/v1/requests/{card['request_id']}/undo", {"of": "revocation"})
        gateway("POST", f"/v1/requests/{other_port['request_id']}/undo", {"of": "denial"})
    assert gateway.listed("grants")[0]["request_id"] == restored["request_id"] and restored["expires_at"] == ends
    assert [[each["port"] for each in gateway.listed(what)] for what in ("grants", "requests")] == [[443], [80]]


def test_files_are_private_and_hold_no_sidecars_token(gateway):
    token, _ = raised(gateway, "asked.test")
    gateway.stop(signal.SIGKILL)
    for file in filter(pathlib.Path.is_file, gateway.folder.iterdir()):
        assert file.stat().st_mode & 0o077 == 0 and token.encode() not in file.read_bytes()


def test_one_gateway_runs_however_many_start_it(operator):
    starters = [operator.start("gateway", "--detach") for _ in range(4)]
    [link] = {each.communicate()[0] for each in starters}
    assert link == f"http://127.0.0.1:7070/#token={(operator.state / 'gateway/token').read_text()}"
    assert "one runs already" in operator("gateway", status=1).stderr
    assert "stopped" in operator("gateway", "--stop").stderr
    assert "no gateway runs" in operator("approvals", status=1).stderr

    with socket.create_server(("127.0.0.1", 7070)):
        assert "Address already in use" in operator("gateway", "--detach", "--listen", "7070", status=1).stderr
        other = operator("gateway", "--detach").stdout
    assert ":7070/" not in other and other.endswith(link.partition("#")[2])
    eventually(lambda: operator("approvals", "--json").stdout == "[]\n")


def test_running_gateway_is_found_while_a_starter_is_stuck(gateway):
    with open(gateway.folder / "start.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert gateway.operator("gateway", "--detach").stdout.startswith(gateway.url)


@pytest.mark.once
@pytest.mark.parametrize("name, words", [
    ("gateway.lock", "waited 5 s for an earlier gateway"),
    pytest.param("start.lock", "waited 25 s for another command", marks=pytest.mark.heavy)])
def test_wait_for_a_lock_ends_and_says_what_it_was_for(gateway, name, words):
    gateway.stop()
    with open(gateway.folder / name, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        errors = gateway.operator("gateway", "--detach", status=1).stderr
    assert words in errors and name in errors
