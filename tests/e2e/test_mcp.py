"""`postern mcp`, with the official SDK and with raw lines."""

import base64
import json
import os
import pathlib
import signal
import subprocess

import pytest

from lab.peers import TIMEOUT, eventually

PREFIX = "io.modelcontextprotocol/"
STATELESS = {PREFIX + "protocolVersion": "2026-07-28", PREFIX + "clientCapabilities": {}}
REVISIONS = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]
UNTIL_GO = "until test -e go; do sleep 0.02; done"


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def command_request(id, command, **meta):
    return request(id, "tools/call", name="run_bash_command", arguments={"command": command}, _meta=meta)


class Client:
    def __init__(self, postern, *arguments):
        self.process = postern.start("mcp", *arguments, stdin=subprocess.PIPE)

    def send(self, message):
        self.process.stdin.write((message if isinstance(message, str) else json.dumps({"jsonrpc": "2.0", **message}))
                                 + "\n")
        self.process.stdin.flush()
        return self

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        return self.send(request(1, method, **params)).receive()

    def begin(self, id, tool, **arguments):
        return self.send({"id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})

    def call(self, tool, fails=False, **arguments):
        """The texts of its result."""
        result = self.begin(1, tool, **arguments).receive()["result"]
        assert result["isError"] == fails, result
        return [each["text"] for each in result["content"]]

    def run(self, command, **arguments):
        return json.loads(self.call("run_bash_command", command=command, **arguments)[0])

    def leave(self):
        output, errors = self.process.communicate("")
        assert (self.process.returncode, output) == (0, "") and "Sanitizer" not in errors, errors
        return errors


@pytest.mark.heavy
@pytest.mark.parametrize("revision", ["initialize", "2026-07-28"])
def test_official_sdk_works_in_one_sandbox_that_comes_and_goes_with_it(postern, gateway, site, dns, root, revision):
    site.put("file", "fetched")
    dns.add("inside.test", "10.9.0.7")
    sdk = subprocess.Popen(["node", root / "tests/lab/mcp_client.mjs", root / "build/packages/mcp-sdk", revision,
                            *postern.command("mcp", "--allow", "inside.test")], text=True, env=postern.environment,
                           cwd=postern.project, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def call(name, timeout=60000, progress=False, **arguments):
        print(json.dumps({"name": name, "arguments": arguments, "timeout": timeout, "progress": progress}),
              file=sdk.stdin)
        sdk.stdin.flush()
        return json.loads(sdk.stdout.readline())

    def run(command):
        return call("run_bash_command", command=command)["structuredContent"]

    with sdk:
        assert [each["name"] for each in json.loads(sdk.stdout.readline())["tools"]] == [
            "run_bash_command", "read_file", "write_file", "list_directory"]
        assert postern.statuses() == {}
        call("write_file", path="src/a.txt", content="grüß\n")
        assert run("cat src/a.txt; echo oops >&2; echo kept >/tmp/state; exit 3") == {
            "exit_code": 3, "stdout": "grüß\n", "stderr": "oops\n", "truncated": False, "refused_egress": []}
        run("cp /tmp/state src/b.txt")
        assert call("read_file", path="/workspace/src/b.txt")["content"][0]["text"] == "kept\n"
        assert [each["name"] for each in json.loads(call("list_directory", path="src")["content"][0]["text"])] == [
            "a.txt", "b.txt"]

        result = run("busybox wget -qO- http://allowed.test/file; busybox wget -q http://inside.test/")
        card = gateway.card("allowed.test")
        assert [(each["host"], each["reason"], each["request_id"]) for each in result["refused_egress"]] == [
            ("allowed.test", "not_allowed", card["request_id"]), ("inside.test", "private_address", None)]
        assert "10.9.0.7" not in json.dumps(result) and "no such tool" in call("approve")["error"]
        gateway.decide(card, "allow_sandbox")
        eventually(lambda: run("busybox wget -qO- http://allowed.test/file")["stdout"] == "fetched")

        assert call("run_bash_command", progress=True, command=UNTIL_GO)["progress"] > 0
        [workspace] = postern.state.glob("workspaces/*")
        (workspace / "go").touch()
        assert next(each for each in map(json.loads, sdk.stdout) if "progress" not in each)["isError"] is False

        assert "timed out" in call("run_bash_command", timeout=2000, command="sleep 1234")["error"]
        eventually(lambda: run("grep -l '123[4]' /proc/[0-9]*/cmdline")["stdout"] == "")
    eventually(lambda: postern.statuses() == {})
    assert len(list(postern.state.glob("workspaces/*/src/*"))) == 2


@pytest.mark.backends("local", "new")
def test_output_is_cut_and_marked_and_time_and_blocks_hold(postern):
    client = Client(postern, "--timeout", "3", "--block", "mkfs", "--audit-arguments")
    result = client.run("echo first; head -c 9000000 /dev/zero | tr '\\0' x; printf '\\377last'")
    assert result["truncated"] and len(result["stdout"]) < 33000
    assert all(words in result["stdout"] for words in ("first\nxx", "\n[... 8967243 bytes cut ...]\n", "x\ufffdlast"))
    assert client.run("cat; yes >&2 & echo left")["stdout"] == "left\n"
    assert [client.run("sleep 60", timeout=seconds)["stderr"].split()[9] for seconds in (1.0, 99)] == ["1", "3"]
    assert client.run("mkfs")["exit_code"] == 126 and postern.records("exec")[-1]["arguments"] == "-c mkfs"
    client.leave()


@pytest.mark.backends("local")
def test_file_tools_lose_nothing_and_stay_inside(postern):
    client = Client(postern, "--workspace", ".")
    text, data = "a\0" + "€" * 30000, bytes(range(256))
    client.call("write_file", path="text", content=text)
    first, mark = client.call("read_file", path="text")
    assert first + client.call("read_file", path="text", offset=int(mark.split()[-1][:-1]))[0] == text
    client.call("write_file", path="data", content=base64.encodebytes(data).decode(), encoding="base64")
    assert base64.b64decode(client.call("read_file", path="data", encoding="base64")[0]) == data
    client.run("mkdir many; cd many; touch $(seq 1000 1600)")
    assert "go on with offset 500" in client.call("list_directory", path="many")[1]
    assert len(json.loads(client.call("list_directory", path="many", offset=500)[0])) == 101
    for tool, arguments, words in [
        ("read_file", {"path": "data"}, "byte 128 is not UTF-8"), ("read_file", {"path": "../home"}, "leads out"),
        ("read_file", {"path": "text\0.png"}, "NUL"), ("read_file", {"path": "text", "offset": -1}, "whole number"),
        ("write_file", {"path": "data"}, "content is missing"), ("run_bash_command", {"command": 5}, "a string"),
        ("write_file", {"path": "data", "content": "x", "append": True}, "no parameter append"),
        ("write_file", {"path": "data", "content": "YWJj-_8=", "encoding": "base64"}, "not base64"),
        ("write_file", {"path": "data", "content": "YWJjZ", "encoding": "base64"}, "not base64"),
    ]:
        assert words in client.call(tool, fails=True, **arguments)[0]
    assert (postern.project / "data").read_bytes() == data
    client.leave()


@pytest.mark.backends("local")
def test_bad_lines_get_errors_and_calls_run_side_by_side(postern):
    client = Client(postern)
    for line, code in [("{", -32700), ("[]", -32600), ('{"id": 1, "method": "ping"}', -32600), ("x" * (33 << 20),
                                                                                                -32600),
                       ({"id": 1, "method": "resources/list"}, -32601), ({"id": 1, "method": "tools/call"}, -32602)]:
        assert client.send(line).receive()["error"]["code"] == code
    client.send("").send({"method": "notifications/initialized"}).send({"id": 1, "result": {}})
    for asked, given in *zip(REVISIONS[1:], REVISIONS[1:]), ("1999", "2025-11-25"), ("2026-07-28", "2025-11-25"):
        assert client.send({"id": "a", "method": "initialize", "params": {"protocolVersion": asked}}).receive()[
            "result"]["protocolVersion"] == given
    client.begin("slow", "run_bash_command", command="until test -e go; do sleep 0.02; done; sleep 0.5")
    client.begin("quick", "write_file", path="go", content="")
    assert [json.loads(line)["id"] for line in client.process.communicate("")[0].splitlines()] == ["quick", "slow"]


@pytest.mark.backends("local")
def test_batch_gets_one_array_under_the_revision_that_has_batches(postern):
    client, ping = Client(postern), request("ping", "ping")
    for revision in "2024-11-05", "2025-06-18", "2025-11-25":
        client.ask("initialize", protocolVersion=revision)
        assert client.send(json.dumps([ping])).receive()["error"]["code"] == -32600
    client.ask("initialize", protocolVersion="2025-03-26")
    for batch in [], [ping] * 257:
        assert client.send(json.dumps(batch)).receive()["error"]["code"] == -32600

    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "endless"}}
    client.send(json.dumps([command_request("waits", UNTIL_GO), command_request("endless", "sleep 600"), ping, 5,
                            request("again", "initialize"), command_request("frees", "touch go")]))
    assert client.ask("ping") == {"jsonrpc": "2.0", "id": 1, "result": {}}
    replies = client.send(json.dumps([cancel])).receive()
    assert len(replies) == 5 and {each["id"]: each.get("error", {}).get("code") for each in replies} == {
        "waits": None, "frees": None, "ping": None, None: -32600, "again": -32600}
    client.leave()


@pytest.mark.backends("local")
def test_stateless_revision_needs_no_greeting_and_checks_each_request(postern):
    client = Client(postern)
    found, listed, ran, mistaken = (client.ask(method, _meta=STATELESS, **params)["result"] for method, params in [
        ("server/discover", {}), ("tools/list", {}), ("tools/call", {"name": "list_directory"}),
        ("tools/call", {"name": "read_file"})])
    assert (found["supportedVersions"], found["capabilities"]) == (REVISIONS, {"tools": {}})
    assert (ran["isError"], mistaken["isError"]) == (False, True)
    for result in found, listed, ran, mistaken:
        assert result["resultType"] == "complete" and result["_meta"][PREFIX + "serverInfo"]["name"] == "postern"
    assert all(each["ttlMs"] >= 0 and each["cacheScope"] == "public" for each in (found, listed))
    assert client.ask("tools/list")["result"] == {"tools": listed["tools"]}

    error = client.ask("tools/list", _meta={**STATELESS, PREFIX + "protocolVersion": "2999-01-01"})["error"]
    assert (error["code"], error["data"]) == (-32022, {"supported": REVISIONS, "requested": "2999-01-01"})
    for method, meta, code in [("server/discover", {}, -32602), ("ping", STATELESS, -32601),
                               ("tools/list", {PREFIX + "protocolVersion": "2026-07-28"}, -32602)]:
        assert client.ask(method, _meta=meta)["error"]["code"] == code
    confirmed = client.ask("subscriptions/listen", notifications={"toolsListChanged": True}, _meta=STATELESS)
    assert confirmed["params"] == {"_meta": {PREFIX + "subscriptionId": 1}, "notifications": {}}
    assert client.receive()["result"]["_meta"][PREFIX + "subscriptionId"] == 1
    client.leave()


@pytest.mark.backends("local")
def test_only_a_running_call_with_a_token_gets_progress(postern):
    def progress():
        report = client.receive()
        assert (report["method"], report["params"]["progressToken"]) == ("notifications/progress", 7)
        return report["params"]["progress"]

    client = Client(postern, "--workspace", ".")
    client.send(command_request("silent", UNTIL_GO)).send(command_request("told", UNTIL_GO, progressToken=7))
    assert 0 < progress() < progress()
    (postern.project / "go").touch()
    ids = [json.loads(line).get("id") for line in client.process.communicate("")[0].splitlines()]
    assert set(ids) - {None} == {"silent", "told"} and None not in ids[ids.index("told"):]


@pytest.mark.backends("local")
def test_hidden_characters_are_escaped_and_a_listed_name_can_still_be_read(postern):
    client, name = Client(postern), "grüß\u202etxt\u2028\U000e0041"
    shown = r"grüß\u202etxt\u2028\udb40\udc41"
    assert client.call("write_file", path=name, content=name)[0].isprintable()
    [listing] = client.call("list_directory")
    assert shown in listing and shown in client.call("run_bash_command", command="cat *")[0]
    line = client.begin(1, "read_file", path=json.loads(listing)[0]["name"]).process.stdout.readline()
    assert shown in line and json.loads(line)["result"]["content"][0]["text"] == name
    client.leave()


@pytest.mark.backends("local")
def test_reply_that_cannot_be_written_ends_the_server_with_the_cause(postern):
    with open("/dev/full", "w") as full:
        result = postern("mcp", input=json.dumps(request(1, "ping")), stdout=full, status=1)
    assert "cannot write to the client: No space" in result.stderr


@pytest.mark.backends("local")
def test_signal_ends_a_server_whose_client_does_not_read(postern):
    postern.write("large", "\1" * 65536)
    client = Client(postern, "--workspace", ".").begin(1, "read_file", path="large")
    assert client.process.stdout.read(1) == "{"
    client.process.terminate()
    assert client.process.wait(TIMEOUT) == 0 and postern.statuses() == {}


@pytest.mark.long
@pytest.mark.once
@pytest.mark.backends("local")
def test_call_that_stands_still_gets_an_answer(postern):
    postern.up("box")
    client = Client(postern, "box").begin(1, "run_bash_command", command="sleep 600", timeout=20)
    eventually(lambda: postern.records("exec"))
    pid = client.process.pid
    os.kill(int(pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGSTOP)
    assert "for the sandbox to finish the call" in client.receive()["result"]["content"][0]["text"]
    client.leave()


def test_name_attaches_only_if_the_digest_matches(postern):
    postern.up("box", "--allow", "allowed.test")
    postern.inside("box", "echo shared >/tmp/state")
    same, other = Client(postern, "box", "--allow", "allowed.test"), Client(postern, "box")
    assert same.run("cat /tmp/state")["stdout"] == "shared\n"
    assert other.call("list_directory", fails=True) == ["box exists, and differs in: allow_domains"]
    assert "has allowed.test" in other.leave()
    same.leave()
    assert postern.statuses() == {"box": "running"} and len(list(postern.state.glob("workspaces/*"))) == 1

    assert "not running" in Client(postern, "new", "--attach").call("list_directory", fails=True)[0]
    killed = Client(postern, "new")
    killed.begin(1, "run_bash_command", command="sleep 600")
    eventually(lambda: len(postern.records("exec")) == 3)
    killed.process.kill()
    eventually(lambda: postern.statuses() == {"box": "running"})


@pytest.mark.backends("local", "new")
def test_idle_sandbox_comes_back_but_a_frozen_or_stopped_one_does_not(postern, http_origin):
    client = Client(postern, "box", "--idle-timeout", "4", "--freeze-after", "1", "--allow", "allowed.test")
    client.run("echo kept >file")
    eventually(lambda: postern.records("end"))
    text, note = client.call("read_file", path="file")
    assert text == "kept\n" and "afresh" in note

    result = client.run("busybox wget -q --header 'Host: other.test' http://allowed.test/; sleep 1234")
    assert result["exit_code"] == 125 and "frozen" in result["stderr"]
    assert "frozen" in client.call("read_file", fails=True, path="file")[0]
    postern("resume", "box")
    eventually(lambda: client.run("grep -l '123[4]' /proc/[0-9]*/cmdline")["stdout"] == "")
    postern("down", "box")
    assert "has ended" in client.call("read_file", fails=True, path="file")[0]
    assert "workspace stays" in client.leave()


@pytest.mark.backends("local")
def test_call_that_meets_the_idle_timeout_gets_a_fresh_sandbox(postern):
    client = Client(postern, "--idle-timeout", "3")
    client.run("echo kept >file")
    with postern.supervisor_held_back(3):
        client.begin(1, "run_bash_command", command="cat file")
    result = client.receive()["result"]
    assert result["structuredContent"]["stdout"] == "kept\n" and "afresh" in result["content"][1]["text"], result
    client.leave()


@pytest.mark.backends("local", "new")
def test_fresh_start_checks_and_guards_afresh_what_the_last_sandbox_left(postern):
    postern.write("out/file", "")
    postern.write(postern.home / ".ssh/key", "")
    flags = "--workspace", ".", "--mount", "out:/out"
    client = Client(postern, *flags, "--idle-timeout", "3")
    assert client.run(f"mv out old && ln -s {postern.home}/.ssh out && mkdir .git")["exit_code"] == 0
    eventually(lambda: postern.records("end"))
    assert "may have made the symbolic link" in client.call("list_directory", fails=True, path="/out")[0]
    assert "may have made the symbolic link" in postern("up", "box", *flags, status=1).stderr
    (postern.project / "out").unlink()
    (postern.project / "old").rename(postern.project / "out")
    assert "Read-only" in client.run("touch .git/config")["stderr"]
    client.leave()
