"""A sandbox uses a secret that is nowhere in its reach, nor in anything that Postern keeps."""

import base64
import json
import os
import pathlib
import subprocess
import threading

import pytest

from lab.peers import TIMEOUT, eventually

# No file of the project has it, and no other lab that runs beside this one.
VALUE = "sk-ant-api03-" + os.urandom(24).hex()
CALL = """import os, sys, urllib.request as web
call = web.Request("https://api.anthropic.com/v1/messages", b"{}", {"x-api-key": os.environ["ANTHROPIC_API_KEY"]})
for line in web.urlopen(call):
    print(line.decode(), end="", flush=True)
"""
FLAGS = ["--secret", "ANTHROPIC_API_KEY@api.anthropic.com"]
PYTHON = "/usr/bin/python3"


@pytest.fixture
def api(site, verifying):
    """Notes each key, and sends two events. It holds the second back while `may_go_on` is clear."""
    def route(handler):
        handler.read_body()
        site.keys.append(handler.headers["x-api-key"])
        handler.close_connection = True
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: first\n")
        assert site.may_go_on.wait(TIMEOUT)
        handler.wfile.write(f"data: your key is {site.keys[-1]}\n".encode())

    site.keys, site.may_go_on = [], threading.Event()
    site.may_go_on.set()
    site.routes["/v1/messages"] = route
    verifying.environment["ANTHROPIC_API_KEY"] = VALUE
    verifying.write("call.py", CALL)
    return site


def policy_with(postern, **source):
    secret = {"name": "ANTHROPIC_API_KEY", "hosts": ["api.anthropic.com"], **source}
    return ["--config", postern.write("../policy.yaml", json.dumps({"network": {"secrets": [secret]}})).resolve()]


def key_in_use(postern, api):
    postern("exec", "box", "--", PYTHON, "-c", CALL)
    return api.keys[-1]


@pytest.mark.each_engine
def test_answer_is_streamed_and_the_key_is_not_inside(verifying, api):
    api.may_go_on.clear()
    process = verifying.start("run", *FLAGS, "--", "sh", "-c", f"echo $ANTHROPIC_API_KEY; {PYTHON} call.py")
    placeholder = process.stdout.readline()
    assert placeholder.startswith("sk-ant-api03-") and process.stdout.readline() == "data: first\n"
    api.may_go_on.set()
    rest = process.stdout.read()
    assert process.wait() == 0 and api.keys == [VALUE]
    assert rest.startswith("data: your key is ") and VALUE[13:] not in placeholder + rest


# It prints every byte that the sandbox can read of its processes, and of its files outside the system's folders.
DUMP = r"""import glob, os, sys
def show(path):
    try:
        sys.stdout.buffer.write(open(path, "rb").read(1 << 22))
    except OSError:
        pass
for path in glob.glob("/proc/[0-9]*/environ") + glob.glob("/proc/[0-9]*/cmdline") + glob.glob("/proc/[0-9]*/mount*"):
    show(path)
for folder, folders, files in os.walk("/"):
    folders[:] = [each for each in folders if folder != "/" or each not in ("proc", "sys", "usr", "dev", "opt", "bin")]
    for path in filter(os.path.isfile, (os.path.join(folder, each) for each in files)):
        show(path)
"""


def readable(path):
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""


@pytest.mark.parametrize("source", ["value", "file", "command"])
def test_planted_secret_is_found_nowhere(verifying, gateway, api, engine, source):
    postern, file = verifying, verifying.write("../key", f"{VALUE}\n").resolve()
    flags = policy_with(postern, **{source: {"value": "$ANTHROPIC_API_KEY", "file": str(file),
                                             "command": ["cat", str(file)]}[source]})
    if source != "value":
        del postern.environment["ANTHROPIC_API_KEY"]
    sandbox = postern.up("box", *flags, "--audit-paths")
    said = [json.dumps(sandbox).encode(), postern("reload", "box", *flags, "--audit-paths", text=False).stderr,
            postern("check", *flags, text=False).stdout]
    postern.environment.pop("ANTHROPIC_API_KEY", None)
    assert key_in_use(postern, api) == VALUE
    places = {"the sandbox": postern("exec", "box", "--", PYTHON, "-c", DUMP, text=False).stdout,
              "the messages": b"".join(said) + postern("ls", "--json", text=False).stdout,
              "the state folder": b"".join(map(readable, postern.state.rglob("*"))),
              "/proc": b"".join(readable(each) for name in ("environ", "cmdline")
                                for each in pathlib.Path("/proc").glob(f"[0-9]*/{name}"))}
    if engine:
        things = engine.words("ps", "-aq") + engine.words("images", "-q") + engine.words("network", "ls", "-q")
        places["docker inspect"] = engine.run("inspect", *things).stdout
        places["the engine's files"] = b"".join(map(readable, (engine.folder / "data/containers").rglob("*")))
    assert b"BEGIN CERTIFICATE" in places["the sandbox"] and b"ANTHROPIC_API_KEY" in places["the state folder"]
    assert b"PRIVATE KEY" not in places["the state folder"] + places.get("docker inspect", b"")
    needles = [VALUE[13:].encode(), *(base64.b64encode(VALUE[at:].encode())[:24] for at in (13, 14, 15))]
    assert [place for place, data in places.items() if any(needle in data for needle in needles)] == []
    postern("down", "box")
    assert not list(postern.state.rglob("*.pem"))


def test_file_is_read_again_when_it_changes(verifying, api):
    file = verifying.write("../key", "first-key\n").resolve()
    verifying.up("box", *policy_with(verifying, file=str(file)))
    assert key_in_use(verifying, api) == "first-key"
    file.write_text("second-key\n")
    eventually(lambda: key_in_use(verifying, api) == "second-key")
    file.unlink()
    assert eventually(lambda: verifying.records("secret_stale"))[0]["secret"] == "ANTHROPIC_API_KEY"
    assert key_in_use(verifying, api) == "second-key"


def test_exec_cannot_bring_the_value_in(verifying, api):
    verifying.up("box", *FLAGS, "--audit-arguments")
    for arguments in ["--env", "ANTHROPIC_API_KEY", "--", "env"], ["--", "echo", f"key={VALUE}"]:
        result = verifying("exec", "box", *arguments, status=125)
        assert "would show the value" in result.stderr and VALUE not in result.stdout + result.stderr
    assert verifying.records("exec") == []


@pytest.mark.backends("local")
@pytest.mark.parametrize("flags, words", [
    ([*FLAGS, "--env", "ANTHROPIC_API_KEY=other"], "is also in --env"), (["--secret", "HOME@a.test"], "needs that")])
def test_secret_takes_no_other_variable_s_place(verifying, api, flags, words):
    assert words in verifying("run", *flags, "--", "true", status=125).stderr


@pytest.mark.backends("local")
def test_command_may_use_a_shell_but_no_file_of_the_sandbox(verifying, api):
    file = verifying.write("../shown/key", "first-key\n").resolve()
    verifying("run", *policy_with(verifying, command=["sh", "-c", f"cat {file}"]), "--", "true")
    for command in ["cat", str(file)], ["sh", "-c", f"sh {verifying.project}/key.sh"]:
        flags = [*policy_with(verifying, command=command), "--mount", f"{file.parent}:/shown:ro"]
        assert "could read or write" in verifying("run", *flags, "--", "true", status=125).stderr


@pytest.mark.backends("local")
@pytest.mark.parametrize("header, is_swapped", [("PRIVATE-TOKEN: $KEY", False), (r'X-Api-Key: key=\"$KEY\"', True)])
def test_summary_names_a_placeholder_that_was_not_swapped(verifying, api, header, is_swapped):
    script = f'KEY=$ANTHROPIC_API_KEY; curl -sSf -d x -H "{header}" https://api.anthropic.com/v1/messages'
    errors = verifying.sh(script, *FLAGS).stderr
    assert ("only the placeholder of ANTHROPIC_API_KEY" in errors) != is_swapped
    assert api.keys == [f'key="{VALUE}"' if is_swapped else None]


@pytest.mark.backends("local")
@pytest.mark.parametrize("size", [70_000, 30_000_000])
def test_curl_reads_the_refusal_of_a_large_upload(verifying, api, size):
    script = f"head -c {size} /dev/zero >body; curl -sS --http2 --data-binary @body https://api.anthropic.com/"
    assert "request_not_allowed" in verifying.sh(script, "--read-only", "api.anthropic.com").stdout


def test_command_runs_outside_and_again_at_a_reload(verifying, api):
    file = verifying.write("../key", "first-key\n").resolve()
    flags = policy_with(verifying, command=["cat", str(file)])
    verifying.up("box", *flags)
    file.write_text("second-key\n")
    assert "`postern reload` gives it new ones" in verifying("up", "box", *flags).stderr
    assert key_in_use(verifying, api) == "first-key"
    verifying("reload", "box", *flags)
    assert key_in_use(verifying, api) == "second-key"
    file.unlink()
    assert "ended with status 1" in verifying("reload", "box", *flags, status=1).stderr
    assert key_in_use(verifying, api) == "second-key"


@pytest.mark.backends("local")
@pytest.mark.parametrize("source, words", [
    ({"value": "$UNSET"}, "UNSET"), ({"value": "sk-in-the-file"}, "does not belong in the file"),
    ({"file": "/nowhere"}, "No such file"), ({"file": "/dev/null"}, "regular file"),
    ({"file": "project/call.py"}, "could read or replace"), ({"command": ["true"]}, "empty"),
    ({"command": ["false"]}, "status 1"), ({"command": ["printf", "a\\nb"]}, "line"),
    ({"command": ["project/call.py"]}, "could read or write"), ({"command": ["nothing"]}, "not on PATH"),
    ({"command": ["printf", "made-up\\0tail"]}, "NUL")], ids=repr)
def test_bad_source_stops_the_start(verifying, api, source, words):
    errors = verifying("run", *policy_with(verifying, **source), "--", "touch", "ran", status=125).stderr
    assert words in errors and "sk-in" not in errors and not (verifying.project / "ran").exists()


@pytest.mark.backends("local")
@pytest.mark.parametrize("arguments", [["--env", f"COPY={VALUE}", "--", "true"], ["--", "echo", VALUE]],
                         ids=["env", "argv"])
def test_value_is_not_handed_in_by_mistake(verifying, api, arguments):
    errors = verifying("run", *FLAGS, *arguments, status=125).stderr
    assert "would show the value" in errors and VALUE not in errors


@pytest.mark.backends("local")
def test_reload_changes_rules_and_says_what_needs_a_new_sandbox(verifying, api):
    verifying.up("box", "--allow", "allowed.test")
    assert "up --replace" in verifying("reload", "box", "--read-only", "allowed.test", status=1).stderr
    verifying.up("box", "--replace", *FLAGS)
    verifying("reload", "box", *FLAGS, "--read-only", "api.anthropic.com")
    assert "POST api.anthropic.com:443: request_not_allowed" in verifying(
        "exec", "box", "--", PYTHON, "-c", CALL, status=1).stderr


def test_freeze_reaches_an_open_request(verifying, api):
    api.may_go_on.clear()
    verifying.up("box", *FLAGS, "--block", "mkfs", "--freeze-after", "1")
    process = verifying.start("exec", "box", "--", PYTHON, "-c", CALL)
    assert process.stdout.readline() == "data: first\n"
    verifying.inside("box", "mkfs", status=126)
    assert eventually(lambda: verifying.records("request"))[0]["reason"] == "frozen"
    api.may_go_on.set()
    verifying("resume", "box")
    assert "your key" not in process.communicate(timeout=TIMEOUT)[0]


@pytest.mark.backends("local")
def test_person_is_told_of_a_waiting_request_and_lets_it_through(verifying, api, gateway):
    policy = verifying.write("../policy.yaml", json.dumps({"network": {
        "approval_wait": 30, "requests": [{"host": "api.anthropic.com", "otherwise": "ask"}]}})).resolve()
    process = verifying.start("run", "--config", policy, *FLAGS, "--", PYTHON, "call.py")
    assert "POST api.anthropic.com:443/v1/messages needs approval" in process.stderr.readline()
    verifying("approve", gateway.card("api.anthropic.com")["request_id"], "--for", "once")
    assert process.wait(TIMEOUT) == 0 and api.keys == [VALUE]


@pytest.mark.backends("local")
def test_supervisor_and_sidecar_hide_their_memory_from_their_own_user(verifying, api):
    verifying.up("box", *FLAGS)
    for pattern in f"^{verifying.bin}/postern up", "^/postern-proxy --channel":
        process = subprocess.check_output(["pgrep", "--newest", "--ns", str(os.getpid()), "--nslist", "net", "-f",
                                           pattern], text=True).strip()
        assert "denied" in verifying.shell(f"! cat /proc/{process}/environ")
