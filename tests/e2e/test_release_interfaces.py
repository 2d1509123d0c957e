"""A program that was written against a release keeps working: flags, exit statuses, JSON fields, tools and routes."""

import contextlib
import csv
import gzip
import json
import re
import shlex
import socket
import subprocess
import urllib.parse

import pytest

from lab.gateway import new_request
from lab.operator import Operator
from lab.peers import TIMEOUT, Peer, eventually
from lab.release import AnyGateway, lost_fields, without_additions

pytestmark = pytest.mark.once

# For the flags that would not take "1", should a version check values as it reads them.
FLAG_VALUES = {
    "--allow": "a.test", "--service": "a.test:22", "--mode": "isolated", "--preset": "rust", "--layout": "deerflow",
    "--publish-address": "127.0.0.1", "--mount": "/usr:/data", "--tmpfs": "/scratch:1m", "--env": "A=1",
    "--memory": "64m", "--processes": "64", "--open-files": "64", "--permit": "debuggers", "--for": "sandbox",
    "--gateway": "http://127.0.0.1:7171", "--host": "a.test", "--reason": "not_allowed", "--since": "1h",
    "--until": "1h", "--ech": "outer", "--dns": "127.0.0.53"}

# In order. The folder has policy.yaml and bad.yaml, and the policy is also in the folder above.
STATUSES = """
0 --version
0 --help
2 no-such-command
2 ls --no-such-flag
2 ls extra
2 check
2 check --config
2 check --config missing.yaml
2 check --config bad.yaml
0 check --config policy.yaml allowed.test
1 check --config policy.yaml other.test
0 init new.yaml
1 init new.yaml
2 init --preset no-such-preset -
2 proxy --config bad.yaml
2 proxy --mode open
2 connect allowed.test
2 image --deerflow --gateway
0 image --output sidecar.tar
0 doctor
2 doctor --config bad.yaml
0 run -- true
7 run -- sh -c 'exit 7'
143 run -- sh -c 'kill $$'
127 run -- no-such-program
126 run -- ./policy.yaml
126 run --block mkfs -- mkfs
124 run --timeout 1 -- sleep 60
125 run --config bad.yaml -- true
125 run --no-such-flag -- true
125 run
2 up
2 up ../box
2 up box --config bad.yaml
0 up box --workspace . --block mkfs --freeze-after 2
0 up box --workspace . --block mkfs --freeze-after 2
1 up box --allow other.test
7 exec box -- sh -c 'exit 7'
0 exec box --env A=1 -- sh -c 'test $A = 1'
127 exec box -- no-such-program
1 exec box -- postern connect other.test 22
125 exec nobody -- true
0 write box file
0 read box file
1 read box missing
1 read nobody file
2 read box
0 list box
1 list box missing
0 reload box --config ../policy.yaml
2 reload box --config bad.yaml
1 reload nobody --config ../policy.yaml
126 exec box -- mkfs
126 exec box -- mkfs
125 exec box -- true
1 write box file
0 resume box
0 resume box
1 resume nobody
2 resume
0 mcp
2 mcp --config bad.yaml
0 up box --replace
0 ls
0 gc
0 down box --discard
1 down box
2 down
0 audit
1 audit missing.jsonl
1 audit policy.yaml
2 audit --since never
1 approvals
1 grants
1 token job
0 gateway --stop
2 gateway --stop --detach
0 gateway --detach
0 approvals
0 grants
1 approve abcdef12
2 approve
2 approve abcdef12 --for ever
1 deny abcdef12
1 revoke job other.test
2 revoke job
0 token job --output job.token
0 token job --output job.token --keep
0 token job --end
0 gateway --stop
"""

AUDIT_VIEWS = [[], ["--all"], ["--denied"], ["--summary"], ["--sandbox", "box"], ["--host", "allowed.test"],
               ["--reason", "not_allowed"], ["--since", "1h", "--until", "0s"]]


@pytest.fixture
def compare(release, programs, dns):
    """Returns what a function gives for an operator of the release, and for one of today."""
    def run(function):
        results = []
        for version in release.programs, programs:
            with contextlib.closing(Operator(version)) as operator:
                results.append(function(operator))
        return results

    return run


@pytest.fixture
def web(site, dns, listen):
    """allowed.test and other.test have a page, and inside.test is a mock on loopback."""
    site.put("page", "hello")
    dns.add("inside.test", "127.0.0.1")
    listen("127.0.0.1", 80)


def json_of(operator, *arguments, **options):
    return json.loads(operator(*arguments, "--json", **options).stdout)


def fetch(*hosts):
    return "; ".join(f"busybox wget -qO- http://{host}/page" for host in hosts) + "; true"


def use_sandboxes(operator):
    """Makes most kinds of audit record, and returns the JSON that the commands printed."""
    operator.sh(fetch("other.test"), "--learn", "--preset", "rust", "--service", "git.test:22")
    operator("run", "--timeout", "1", "--", "sleep", "60", status=124)
    policy = operator.write("../policy.yaml", "network: {allow_domains: [allowed.test, inside.test], "
                            "deny_domains: [denied.test], services: [{host: other.test, port: 80}]}")
    box = operator.up("box", "--config", policy, "--workspace", ".", "--publish", "8000", "--audit-files",
                      "--audit-arguments", "--block", "mkfs", "--freeze-after", "3")
    operator.inside("box", fetch("allowed.test", "other.test", "denied.test", "unlisted.test", "inside.test",
                                 "11.0.0.1", "allowed.test:81") + "; mkdir folder; ln -s folder link")
    operator("write", "box", "file", input="text")
    operator("read", "box", "file")
    printed = {"up": box, "list": json_of(operator, "list", "box")}

    url = urllib.parse.urlsplit(box["published"][0]["url"])
    with socket.create_connection((url.hostname, url.port)) as visitor:
        Peer(visitor).send("GET / HTTP/1.1\r\nHost: box\r\n\r\n").read_all()
    operator("read", "box", "../outside", status=1)
    while operator.statuses()["box"] == "running":
        operator.inside("box", "mkfs", status=126)
    printed["ls"] = json_of(operator, "ls")
    operator("resume", "box")
    operator("reload", "box", "--allow", "allowed.test")
    eventually(lambda: {each["path"].rpartition("/")[2] for each in operator.records("change")} >= {"file", "link"})
    operator("down", "box")
    eventually(lambda: operator.statuses() == {})
    return printed


def read_logs(operator, *logs):
    """Each view of the logs that is meant for programs."""
    views = {" ".join(flags): json_of(operator, "audit", *logs, *flags) for flags in AUDIT_VIEWS}
    for flags in ["--csv"], ["--csv", "--summary"]:
        views[" ".join(flags)] = list(csv.DictReader(operator("audit", *logs, *flags).stdout.splitlines()))
    views["replay"] = json_of(operator, "check", "--allow", "unlisted.test", "--replay", operator.state / "logs",
                              status=1)
    suggestion = operator.write("../suggested.yaml", operator("audit", *logs, "--suggest").stdout)
    views["suggest"] = re.findall(r"sha256:\w+", operator("check", "--config", suggestion).stdout)
    return views


def test_every_command_and_flag_is_still_accepted(release, programs, tmp_path):
    def help_after(folder, command, *flags):
        result = subprocess.run([folder / command[0], *command[1:], *flags, "--help"], env={"HOME": str(tmp_path)},
                                cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                timeout=TIMEOUT)
        return result.stdout if result.returncode == 0 else None

    def accepts(folder, command, flag):
        return bool(help_after(folder, command, flag))

    names = re.findall(r"(?m)^  ([a-z]+)  ", help_after(release.programs, ["postern"]))
    tried = []
    for command in ["postern-proxy"], *(["postern", name] for name in names):
        assert help_after(programs, command), command
        assert not accepts(programs, command, "--no-such-flag"), "--help hides mistakes, so this test proves nothing"
        for flag in set(re.findall(r"--[a-z][a-z-]*", help_after(release.programs, command))):
            # The text also names other commands' flags. The release itself tells which are its own, and take a value.
            forms = [f"{flag}={FLAG_VALUES.get(flag, 1)}", flag]
            if form := next((each for each in forms if accepts(release.programs, command, each)), None):
                tried.append((command, form))
    assert len(names) >= 27 and len(tried) >= 250
    assert [each for each in tried if not accepts(programs, *each)] == []


def test_exit_statuses_stay(compare):
    wanted = STATUSES.strip().splitlines()

    def statuses(operator):
        for path in "policy.yaml", "../policy.yaml":
            operator.write(path, "network: {allow_domains: [allowed.test]}")
        operator.write("bad.yaml", "network: {mode: sometimes}")
        commands = [line.partition(" ")[2] for line in wanted]
        return [f"{operator(*shlex.split(each), status=None).returncode} {each}" for each in commands]

    old, new = compare(statuses)
    assert old == wanted
    assert new == wanted


def test_sandbox_options_and_keys_have_the_same_effect_inside(compare):
    script = """pwd; ulimit -n; echo $GIVEN $http_proxy $no_proxy; cat /data/file; touch /data/new || echo read-only
                touch /scratch/new && df -k /scratch | awk 'NR == 2 { print $2 }'; ls /mnt/user-data"""

    def effects(operator):
        data = operator.write("../data/file", "mounted\n").parent
        policy = operator.write("../policy.yaml", json.dumps({
            "workspace": str(operator.project), "layout": "deerflow", "environment": {"GIVEN": "yes"},
            "resources": {"open_files": 99}, "mounts": [
                {"host_path": str(data), "container_path": "/data", "read_only": True},
                {"container_path": "/scratch", "tmpfs": "2m"}]}))
        flags = ["--workspace", ".", "--layout", "deerflow", "--env", "GIVEN=yes", "--open-files", "99",
                 "--mount", f"{data}:/data:ro", "--tmpfs", "/scratch:2m"]
        return {"keys": operator.sh(script, "--config", policy).stdout, "flags": operator.sh(script, *flags).stdout,
                "variables": {line.partition("=")[0]: True for line in operator("run", "--", "env").stdout.split("\n")}}

    old, new = compare(effects)
    assert "mounted\nread-only\n2048\n" in old["keys"]
    assert without_additions(new, old) == old


def test_json_output_and_audit_records_keep_their_fields(compare, web):
    def outputs(operator):
        printed, records = use_sandboxes(operator), {}
        views = read_logs(operator)
        for record in views["--all"]:
            kind = " ".join(record[key] for key in ("event", "decision", "reason") if key in record)
            records.setdefault(kind, []).append(record)
        digests = [each["digest"] for each in views["--all"] if each["event"] in ("start", "reload")]
        return {**printed, "audit": views, "records": records, "digests": sorted(digests)}

    old, new = compare(outputs)
    assert {kind.split()[0] for kind in old["records"]} >= {
        "start", "probe", "publish", "egress", "ingress", "close", "exec", "exec_end", "file", "change", "freeze",
        "resume", "reload", "stop"}
    assert lost_fields(old, new) == []
    assert (new["digests"], new["audit"]["suggest"]) == (old["digests"], old["audit"]["suggest"])


def test_logs_of_the_release_are_read_whole(release, programs, operator, web):
    operator.install(release.programs)
    use_sandboxes(operator)
    logs = sorted((operator.state / "logs").glob("*.jsonl"))
    lines = [line for log in logs for line in log.read_text().splitlines()]
    old = read_logs(operator)

    operator.install(programs)
    new = read_logs(operator)
    assert without_additions(new, old) == old
    assert sorted(map(json.dumps, new["--all"])) == sorted(json.dumps(json.loads(line)) for line in lines)
    for log in logs:
        (operator.project / f"{log.name}.gz").write_bytes(gzip.compress(log.read_bytes()))
    unzipped = json_of(operator, "audit", "--all", *operator.project.glob("*.gz"))
    assert sorted(map(json.dumps, unzipped)) == sorted(map(json.dumps, new["--all"]))


def test_mcp_tools_keep_their_arguments_and_results(compare, web):
    calls = [("write_file", {"path": "a/file", "content": "aGk=", "encoding": "base64"}),
             ("read_file", {"path": "a/file", "offset": 1}), ("read_file", {"path": "missing"}),
             ("list_directory", {"path": "a", "offset": 0}), ("no_such_tool", {}),
             ("run_bash_command", {"command": fetch("allowed.test", "other.test") + "; exit 3", "timeout": 60})]

    def converse(operator):
        server = operator.start("mcp", "--allow", "allowed.test", stdin=subprocess.PIPE)

        def ask(method, **params):
            print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=server.stdin,
                  flush=True)
            return json.loads(server.stdout.readline())

        answers = {"initialize": ask("initialize", protocolVersion="2025-06-18", capabilities={},
                                     clientInfo={"name": "test", "version": "1"}),
                   "tools": {each["name"]: each for each in ask("tools/list")["result"]["tools"]}}
        for number, (tool, arguments) in enumerate(calls):
            answers[f"{tool} {number}"] = ask("tools/call", name=tool, arguments=arguments)
        answers["entries"] = json.loads(answers["list_directory 3"]["result"]["content"][0]["text"])
        server.communicate("", timeout=TIMEOUT)
        return answers

    old, new = compare(converse)
    assert lost_fields(old, new) == []
    assert new["initialize"]["result"]["protocolVersion"] == old["initialize"]["result"]["protocolVersion"]
    assert new["read_file 1"]["result"]["content"][0]["text"] == "i"
    for name, tool in old["tools"].items():
        needed_now, needed_then = (each["inputSchema"].get("required", []) for each in (new["tools"][name], tool))
        assert set(needed_now) <= set(needed_then)


def test_gateway_keeps_every_route_and_its_commands_keep_their_fields(compare, release, web):
    def call_everything(operator):
        operator.sh(fetch("allowed.test", "other.test"), "--allow", "allowed.test")
        eventually(lambda: operator.statuses() == {})
        with contextlib.closing(AnyGateway(operator, release)) as gateway:
            instance, token = gateway.enrol("job")
            cards = [new_request(host) for host in ("a.test", "b.test", "c.test", "xn--bcher-kva.test", "alowed.test")]
            frozen = {"freeze_id": "f" * 32, "violations": 1, "trail": [{"time": "t", "reason": "r", "what": "w"}]}

            def report():
                """A sidecar counts as connected only for a few seconds after each call."""
                gateway.report(token, *cards, allow_domains=["allowed.test"], frozen=frozen, withdraw_others=True)
                gateway("GET", "/v1/sidecar/decisions?after=0&wait=0", token=token)

            report()
            printed = {"approvals": json_of(operator, "approvals", "--sandbox", "job")}
            gateway.decide(cards[0], "allow_temporary")
            gateway.decide(cards[0], "deny", status=409)
            operator("approve", cards[1]["request_id"][:8], "--for", "sandbox")
            operator("deny", cards[2]["request_id"])
            printed["grants"] = json_of(operator, "grants")
            gateway.revoke({"instance": instance, "host": "b.test"})
            gateway.revoke({"instance": instance, "host": "b.test"}, status=404)
            gateway("POST", f"/v1/freezes/{'f' * 32}/verdict", {"verdict": "resume", "by": "ops"})
            for route in ("gateway", "sandboxes", "changes?after=0&wait=0", "requests?limit=9&per_sandbox=9", "freezes",
                          f"requests/{cards[0]['request_id']}", "grants?sandbox=job", "history", "activity?since=1h"):
                report()
                gateway("GET", f"/v1/{route}")
            gateway("GET", "/v1/requests", token=token, status=403)
            gateway("GET", "/v1/requests?limit=many", status=400)
            gateway("DELETE", f"/v1/sandboxes/{instance}")
            gateway.report(token, status=401)
        assert {f"{operation['operationId']} 200" for _, _, operation in gateway.operations} <= set(gateway.answers)
        return {**printed, **gateway.answers}

    old, new = compare(call_everything)
    assert old["approvals"] and old["grants"]
    assert lost_fields(old, new) == []
