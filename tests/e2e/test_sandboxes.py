"""`up`, `ls`, `down` and `gc`: a sandbox's life, and what a crash leaves."""

import json
import os
import re
import resource
import signal
import subprocess

import pytest

from lab.peers import eventually

FETCH = "busybox wget -q -O - http://allowed.test/page"


def sidecar_pid(sandbox):
    bwrap = subprocess.check_output(["pgrep", "-P", str(sandbox["supervisor"]), "-f", "postern-proxy"], text=True)
    return int(subprocess.check_output(["pgrep", "-P", bwrap.strip()]))


def test_sandbox_lasts_from_up_to_down_and_its_log_longer(postern, site):
    site.put("page", "hello")
    sandbox = postern.up("box", "--allow", "allowed.test", "--", "sh", "-c", "echo started")
    postern.inside("box", f"{FETCH} >/tmp/page; cp /tmp/page /workspace")
    eventually(lambda: postern.inside("box", "cat page /tmp/service.log", status=None).stdout == "hellostarted\n")
    assert re.fullmatch(r"NAME +STATUS .*\nbox +running +(local|docker).* allowlist .*\n", postern("ls").stdout)
    assert json.loads(postern("ls", "--json").stdout) == [sandbox]

    waiting = postern.start("exec", "box", "--", "sh", "-c", "echo ready; exec sleep 99")
    assert waiting.stdout.readline() == "ready\n"
    assert sandbox["audit"] in postern("down", "box").stderr
    assert waiting.wait(30) == 125 and postern.statuses() == {}
    assert [record["instance"] for record in postern.records("close")] == [sandbox["instance"]]
    assert "no sandbox named box" in postern("down", "box", status=1).stderr


def test_up_adopts_the_same_refuses_another_and_replaces_on_request(postern):
    first = postern.up("box", "--allow", "a.test", "--allow", "b.test", "--workspace", ".")
    postern.inside("box", "touch /tmp/mark; mkdir -p .git/objects .git/refs; echo ref: refs/heads/main >.git/HEAD")
    assert postern.up("box", "--workspace", postern.project, "--allow", "B.test", "--allow", "a.test",
                      "--replace") == first

    words = postern("up", "box", "--allow", "a.test", "--env", "KEY=secret", "--workspace", ".", status=1).stderr
    assert [line.split(":")[0].strip() for line in words.splitlines()[1:-1]] == ["allow_domains", "environment KEY"]
    assert "has a.test b.test, wanted a.test" in words
    assert "--replace" in words and "secret" not in words
    postern.inside("box", "test -e /tmp/mark")

    second = postern.up("box", "--replace")
    assert second["instance"] != first["instance"] and second["digest"] != first["digest"]
    postern.inside("box", "test ! -e /tmp/mark")


@pytest.mark.backends("local")
def test_each_option_that_counts_once_resolved_makes_another_sandbox(postern):
    """tests/unit/test_keys.c walks the other keys, and lists these."""
    (postern.project / "data").mkdir()
    published = ["--publish", "8080"]
    postern.up("box", *published)
    for flags, part in [(["--preset", "rust"], "allow_domains"), (["--publish", "8081"], "published ports"),
                        (["--publish-address", "127.0.0.2"], "published ports"), (["--workspace", "data"], "mounts"),
                        (["--metrics", "127.0.0.1:9100"], "metrics"), (["--mount", "data:/data"], "mounts"),
                        (["--tmpfs", "/scratch:1m"], "mounts"), (["--audit", "log.jsonl"], "audit log")]:
        assert f"differs in: {part}\n" in postern("up", "box", *published, *flags, status=1).stderr


@pytest.mark.backends("local")
@pytest.mark.parametrize("field, value, words", [
    ("backend", "firecracker", 'the backend "firecracker", which this Postern does not know'),
    ("status", "paused", 'its field "status" is missing or wrong'),
    ("timeout", "5", 'its field "timeout" is missing or wrong'),
    ("control_version", 99, "`postern up --replace`")])
def test_state_that_cannot_be_understood_is_not_guessed_at(postern, field, value, words):
    postern.up("box")
    path = postern.state / "sandboxes/box.json"
    sound = path.read_text()
    path.write_text(json.dumps({**json.loads(sound), field: value}))
    try:
        command = ["down", "box"] if field == "backend" else ["list", "box"]
        assert words in postern(*command, status=1).stderr
    finally:
        path.write_text(sound)
    assert postern.records("file") == [] and postern.statuses() == {"box": "running"}


def test_ups_at_once_make_one_sandbox_and_gc_leaves_it_alone(postern):
    racers = [postern.start("up", "box", "--json") for _ in range(3)]
    while any(racer.poll() is None for racer in racers):
        postern("gc")
    assert len({json.loads(racer.stdout.read())[0]["instance"] for racer in racers}) == 1
    assert "nothing to remove" in postern("gc").stderr
    assert len(postern.records("start")) == 1
    postern.inside("box", "true")


def test_killed_sidecar_leaves_the_sandbox_cut_off(postern, engine, site):
    site.put("page", "hello")
    sandbox = postern.up("box", "--allow", "allowed.test")
    if engine:
        engine.run("kill", *engine.words("ps", "-q", "--filter", "label=org.postern.role=sidecar"))
    else:
        os.kill(sidecar_pid(sandbox), signal.SIGKILL)
    eventually(lambda: postern.statuses() == {"box": "cut off"})

    result = postern.inside("box", f"timeout 2 {FETCH} || http_proxy= timeout 2 busybox wget -q 11.0.0.1 || echo none")
    assert result.stdout == "none\n" and "cut off" in result.stderr and site.requests == []
    assert "--replace" in postern("up", "box", "--allow", "allowed.test", status=1).stderr
    postern.up("box", "--allow", "allowed.test", "--replace")
    assert postern.inside("box", FETCH).stdout == "hello"


def test_sandbox_dies_with_its_supervisor_and_gc_clears_the_rest(postern):
    doomed = postern.up("doomed", "--", "sleep", "997")
    postern.up("spared")
    os.kill(doomed["supervisor"], signal.SIGKILL)
    eventually(lambda: subprocess.run(["pgrep", "-f", "^sleep 997$"], stdout=subprocess.DEVNULL).returncode == 1)
    assert postern.statuses() == {"doomed": "dead", "spared": "running"}
    assert "is dead" in postern.inside("doomed", "true", status=125).stderr
    assert "removed the dead sandbox doomed" in postern("gc").stderr
    assert postern.statuses() == {"spared": "running"} and os.path.exists(doomed["audit"])
    postern.inside("spared", "true")


@pytest.mark.backends("local", "new")
def test_nothing_passes_while_the_supervisor_cannot_write_the_log(root_postern, site):
    site.put("page", "hello")
    sandbox = root_postern.up("box", "--allow", "allowed.test")
    client = root_postern.start("exec", "box", "--", "sh", "-c", f"echo; read go; {FETCH}", stdin=subprocess.PIPE)
    client.stdout.readline()
    resource.prlimit(sandbox["supervisor"], resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    assert "audit_unavailable" in client.communicate("\n")[1]
    assert "because the audit log cannot be written" in root_postern.inside("box", "true", status=125).stderr
    assert "because the audit log cannot be written" in root_postern("write", "box", "file", status=1).stderr
    assert site.requests == []
    resource.prlimit(sandbox["supervisor"], resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    eventually(lambda: root_postern.inside("box", FETCH, status=None).stdout == "hello")


def test_failed_start_is_rolled_back(postern, listen):
    listen("127.0.0.1", 9000)
    assert "in use" in postern("up", "box", "--publish", "9000:80", status=1).stderr
    assert postern.statuses() == {}


@pytest.mark.backends("local")
def test_long_state_path_still_has_a_control_socket(postern):
    postern.environment["XDG_STATE_HOME"] = str(postern.home / ("long" * 50))
    postern.up("box")
    assert postern.inside("box", "echo in").stdout == "in\n"
    assert (postern.home / ("long" * 50) / "postern").stat().st_mode & 0o777 == 0o700


@pytest.mark.backends("local")
def test_record_from_a_newer_version_is_refused_and_left_alone(postern):
    record = postern.write(postern.state / "sandboxes/box.json", '{"v": 2, "name": "box"}')
    for command in ["ls"], ["gc"], ["up", "box"], ["down", "box"]:
        assert "not of this version" in postern(*command, status=1).stderr
    assert record.read_text() == '{"v": 2, "name": "box"}'
    record.unlink()


@pytest.mark.once
@pytest.mark.long
def test_a_hundred_sandboxes_fit_at_once(postern):
    names = [f"box{number}" for number in range(100)]
    for at in range(0, len(names), 4):
        starts = [postern.start("up", name) for name in names[at:at + 4]]
        assert [(each.communicate()[1], each.returncode)[1] for each in starts] == [0] * 4
    assert postern.statuses() == dict.fromkeys(names, "running")
    for at in range(0, len(names), 10):
        postern.inside(names[at], "true")
        postern("down", *names[at:at + 10])
