"""Postern is upgraded in place. What the release has stored opens whole, and what it left running is looked after."""

import contextlib
import json
import os
import pathlib
import signal
import subprocess
import urllib.request

import pytest

from lab.gateway import new_request
from lab.peers import TIMEOUT, eventually, is_readable
from lab.release import AnyGateway, AnySidecar, without_additions
from lab.sidecar import check_log, parse_log, refusal

FETCH = "busybox wget -qO- http://allowed.test/page"
CURE = "up --replace"
OPTIONS = ["--workspace", ".", "--allow", "allowed.test", "--block", "mkfs", "--freeze-after", "1"]

# It fetches the page whenever the file "go" appears, so a test needs no `exec`, which a new version may refuse.
FETCHER = ["--", "sh", "-c", f"while :; do if rm go; then {FETCH} >next; mv next got; fi; sleep 0.05; done 2>/dev/null"]


@pytest.fixture
def upgrade(request, release, programs):
    """Gives `postern`, or else `operator`, the release. Calling the result installs today's programs."""
    owner = request.getfixturevalue("postern" if "postern" in request.fixturenames else "operator")
    owner.install(release.programs)
    return lambda: owner.install(programs)


@pytest.fixture
def page(site):
    site.put("page", "hello")


def listing(postern):
    return json.loads(postern("ls", "--json").stdout)


def fetched(postern):
    """What FETCHER gets now."""
    result = postern.project / "got"
    result.unlink(missing_ok=True)
    os.close(os.open(postern.project / "go", os.O_CREAT))  # in one step: the sandbox removes it at once
    eventually(result.exists)
    return result.read_text()


def has_ended(process_id):
    try:
        return pathlib.Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def works(result):
    """A command on an older sandbox either works, or names the cure."""
    assert result.returncode == 0 or (result.returncode in (1, 125) and CURE in result.stderr), result
    return result.returncode == 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_gateway_opens_the_database_and_settings_of_the_release(operator, upgrade, release, cleanup, how):
    gateway = cleanup.enter_context(contextlib.closing(AnyGateway(operator, release, "--host", "cards.test")))
    (instance, token), (ended, ended_token) = gateway.enrol("job"), gateway.enrol("ended")
    cards = [new_request(host, attempts=3) for host in (
        "temporary.test", "lasting.test", "denied.test", "revoked.test", "xn--bcher-kva.test", "alowed.test")]
    past = new_request("past.test", 80)
    gateway.report(token, *cards, allow_domains=["allowed.test"], temporary_grant_ttl=3000, frozen={
        "freeze_id": "f" * 32, "violations": 2, "trail": [{"time": "t", "reason": "path_escape", "what": "read .."}]})
    gateway.report(ended_token, past)
    for card, decision in zip([past, *cards], ["deny", "allow_temporary", "allow_sandbox", "deny", "allow_sandbox"]):
        gateway.decide(card, decision)
    gateway.revoke({"instance": instance, "host": "revoked.test"})
    gateway("POST", f"/v1/freezes/{'f' * 32}/verdict", {"verdict": "resume", "by": "ops"})
    gateway("DELETE", f"/v1/sandboxes/{ended}")

    def timeless(value):
        if isinstance(value, dict):
            return {key: each is None if key in ("age_seconds", "seconds_left") else timeless(each)
                    for key, each in value.items()}
        return [timeless(each) for each in value] if isinstance(value, list) else value

    def contents():
        found = {"link": gateway.link}
        for route in "sandboxes", "requests", "grants", "history", "freezes":
            found["decisions"] = gateway("GET", "/v1/sidecar/decisions", token=token)  # so it counts as connected
            found[route] = gateway("GET", f"/v1/{route}", headers={"Host": "cards.test"})
        return timeless(found)

    old = contents()
    assert [len(old[what]["requests"]) for what in ("requests", "grants", "history")] == [2, 3, 5]
    assert old["freezes"]["freezes"]
    gateway.stop(how)
    upgrade()
    gateway.start()
    assert without_additions(contents(), old) == old
    assert 2000 < gateway("GET", f"/v1/requests/{cards[0]['request_id']}")["seconds_left"] <= 3000
    gateway.report(ended_token, status=401)
    gateway.decide(cards[-1], "deny")
    news = gateway("GET", f"/v1/sidecar/decisions?after={old['decisions']['revision']}", token=token)
    assert [each["host"] for each in news["decisions"]] == ["alowed.test"]


def test_sidecar_of_the_release_works_with_todays_gateway(operator, upgrade, release, cleanup, tls_origin, tmp_path):
    gateway = cleanup.enter_context(contextlib.closing(AnyGateway(operator, release)))
    (tmp_path / "token").write_text(operator("token", "job").stdout)
    gateway.stop()
    upgrade()
    gateway.start()
    sidecar = AnySidecar([release.programs / "postern-proxy", "--allow", "other.test", "--listen", "0",
                          "--gateway", gateway.url, "--token-file", tmp_path / "token"], tmp_path)
    cleanup.callback(sidecar.stop)

    for turn, decision in enumerate(["allow_temporary", "allow_sandbox", "deny"]):
        assert refusal(sidecar.ask_for("allowed.test:443")) == (403, "not_allowed")
        card = gateway.decide(gateway.card("allowed.test"), decision)
        assert sidecar.record("approval", 2 * turn + 1)["decision"] == decision
        if decision == "deny":
            assert refusal(sidecar.ask_for("allowed.test:443")) == (403, "denied_by_user")
        else:
            sidecar.tunnel("allowed.test", tls_origin)
        gateway.revoke(card)
        assert sidecar.record("approval", 2 * turn + 2)["decision"] == "revoke"
    refusal(sidecar.ask_for("allowed.test:443"))
    gateway.decide(gateway.card("allowed.test"), "allow_sandbox")
    sidecar.record("approval", 7)
    operator("token", "job", "--end")
    sidecar.record("approvals_void")


@pytest.mark.parametrize("had_gateway", [True, False], ids=["gateway-restarted", "first-gateway"])
def test_supervisor_of_the_release_works_with_todays_gateway(postern, upgrade, release, cleanup, page, had_gateway):
    if had_gateway:
        postern("gateway", "--detach")
    for name, flags in ("asking", ["--workspace", ".", *FETCHER]), ("frozen", OPTIONS[2:]):
        postern.up(name, *flags)
    postern.inside("frozen", "mkfs", status=126)
    upgrade()
    postern("gateway", "--stop")
    gateway = cleanup.enter_context(contextlib.closing(AnyGateway(postern, release)))

    [card] = eventually(lambda: fetched(postern) == "" and gateway.listed("requests"))
    postern("approve", card["request_id"])
    eventually(lambda: fetched(postern) == "hello")
    postern("revoke", "asking", "allowed.test")
    eventually(lambda: fetched(postern) == "")
    [freeze] = eventually(lambda: gateway("GET", "/v1/freezes")["freezes"])
    gateway("POST", f"/v1/freezes/{freeze['freeze_id']}/verdict", {"verdict": "resume"})
    eventually(lambda: postern.statuses()["frozen"] == "running")
    postern("down", "asking", "frozen")
    eventually(lambda: gateway("GET", "/v1/sandboxes")["sandboxes"] == [])


def test_running_sandboxes_are_listed_whole_and_down_ends_them(postern, upgrade, page):
    data = postern.write("../data/page", "served").parent
    web = postern.up("web", "--publish", "8000", "--mount", f"{data}:/data:ro", "--tmpfs", "/scratch:1m", "--learn",
                     "--env", "A=1", "--home", "kept", "--timeout", "1h", "--audit", postern.home / "web.jsonl",
                     "--", "/usr/bin/python3", "-m", "http.server", "--directory", "/data", "8000")
    postern.up("own", "--workspace", ".", "--allow", "allowed.test", *FETCHER)
    frozen = postern.up("frozen", *OPTIONS[2:])
    for name in "web", "frozen":
        postern("write", name, "file", input=name)
    postern.inside("frozen", "mkfs", status=126)
    old = listing(postern)
    assert [each["status"] for each in old] == ["frozen", "running", "running"]

    upgrade()
    postern("gc")
    assert without_additions(listing(postern), old) == old
    assert fetched(postern) == "hello"
    request = urllib.request.Request(web["published"][0]["url"] + "/page", headers={"X-Postern-Token": web["token"]})

    def served():
        with contextlib.suppress(OSError), urllib.request.urlopen(request, timeout=TIMEOUT) as response:
            return response.read()

    assert eventually(served) == b"served"
    postern("down", "frozen")
    postern("down", "web", "own", "--discard")
    assert listing(postern) == [] and not served()
    eventually(lambda: all(has_ended(each["supervisor"]) for each in old))
    assert (pathlib.Path(frozen["workspace"]) / "file").read_text() == "frozen"
    assert not os.path.exists(web["workspace"]) and (postern.project / "got").exists()
    check_log(parse_log(pathlib.Path(frozen["audit"]).read_bytes()))


def test_dead_sandboxes_are_listed_whole_and_cleared_by_down_up_and_gc(postern, upgrade):
    for name in "down", "gc", "up":
        sandbox = postern.up(name, "--publish", "8000", "--tmpfs", "/scratch:1m")
        postern("write", name, "file", input=name)
        os.kill(sandbox["supervisor"], signal.SIGKILL)
    postern.up("idle", "--idle-timeout", "1")
    eventually(lambda: set(postern.statuses().values()) == {"dead"})
    old = listing(postern)

    upgrade()
    assert without_additions(listing(postern), old) == old
    postern.inside("down", "true", status=125)
    postern("down", "down", "--discard")
    postern.up("up")
    postern("gc")
    assert postern.statuses() == {"up": "running"}
    assert {each["name"] for each in old if os.path.exists(f"{each['workspace']}/file")} == {"gc", "up"}
    assert all(os.path.exists(each["audit"]) for each in old)


def test_up_adopts_a_running_sandbox_or_says_to_replace_it(postern, upgrade, page):
    old = postern.up("box", *OPTIONS)
    upgrade()
    result = postern("up", "box", *OPTIONS, status=None)
    assert result.returncode == 0 or (result.returncode == 1 and "--replace" in result.stderr), result
    assert [(each["instance"], each["status"]) for each in listing(postern)] == [(old["instance"], "running")]

    new = postern.up("box", *OPTIONS, "--replace")
    assert (new["instance"] == old["instance"]) == (result.returncode == 0)
    assert postern.inside("box", FETCH).stdout == "hello"


def test_commands_work_on_a_running_sandbox_or_say_to_replace_it(postern, upgrade, page):
    postern.write("file", "text")
    postern.up("box", *OPTIONS, *FETCHER)
    postern.up("frozen", *OPTIONS[2:])
    postern.inside("frozen", "mkfs", status=126)
    upgrade()

    if works(result := postern.inside("box", f"cat; {FETCH}", input="say ", status=None)):
        assert result.stdout == "say hello"
    if works(result := postern("read", "box", "file", status=None)):
        assert result.stdout == "text"
    if works(result := postern("list", "box", "--json", status=None)):
        assert "file" in [each["name"] for each in json.loads(result.stdout)]
    is_written = works(postern("write", "box", "file", input="new", status=None))
    assert (postern.project / "file").read_text() == ("new" if is_written else "text")
    is_reloaded = works(postern("reload", "box", "--allow", "other.test", status=None))
    assert fetched(postern) == ("" if is_reloaded else "hello")
    is_resumed = works(postern("resume", "frozen", status=None))
    assert postern.statuses() == {"box": "running", "frozen": "running" if is_resumed else "frozen"}


def test_mcp_attaches_to_a_running_sandbox_or_says_to_replace_it(postern, upgrade):
    postern.write("file", "text")
    old = postern.up("box", *OPTIONS)
    upgrade()
    server = postern.start("mcp", "box", "--attach", *OPTIONS, stdin=subprocess.PIPE)
    with contextlib.suppress(BrokenPipeError):
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
            "name": "read_file", "arguments": {"path": "file"}}}), file=server.stdin, flush=True)
    assert is_readable(server.stdout, TIMEOUT)
    answer = server.stdout.readline()
    errors = server.communicate("", timeout=TIMEOUT)[1]

    assert [(each["instance"], each["status"]) for each in listing(postern)] == [(old["instance"], "running")]
    if answer and not json.loads(answer)["result"]["isError"]:
        assert json.loads(answer)["result"]["content"][0]["text"] == "text"
    elif CURE not in answer + errors:
        pytest.fail(f"it failed, and did not say `{CURE}`: {answer} {errors}")


@pytest.mark.backends("old", "new")
def test_pinned_sidecar_image_of_the_release_works_or_is_refused_by_name(postern, upgrade, release, engine, page):
    image = f"pinned-sidecar:{release.commit}"
    postern("image", "--tag", image)
    policy = postern.write("../policy.yaml", f"network: {{proxy_image: '{image}', allow_domains: [allowed.test]}}")
    upgrade()
    result = postern.sh(f"{FETCH}; ! busybox wget -q http://other.test/page", "--config", policy, status=None)
    eventually(lambda: postern.statuses() == {})
    if result.returncode == 0:
        assert result.stdout == "hello"
        assert [each["decision"] for each in postern.records("egress")] == ["allow", "deny"]
    else:
        assert (result.returncode, result.stdout) == (125, "") and image in result.stderr, result
