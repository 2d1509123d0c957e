"""When the host's disk is full or files vanish, what Postern reports stays true and no record is lost in silence."""

import json
import os
import pathlib
import resource
import signal
import subprocess

import pytest

from lab.disk import fill, small_state_disk
from lab.peers import eventually
from lab.sidecar import parse_log

pytestmark = pytest.mark.backends("local")

FETCH = "busybox wget -q -O - http://allowed.test/page"


def events(path):
    return [each["event"] for each in parse_log(pathlib.Path(path).read_bytes())]


def test_reports_follow_the_running_sandbox_when_its_state_cannot_be_saved(postern):
    tight = "--allow", "a.test", "--block", "mkfs", "--freeze-after", "1"
    before = postern.up("box", *tight)
    obstacle = postern.state / "sandboxes/box.json.new"
    obstacle.mkdir()

    postern("reload", "box", "--allow", "b.test")
    assert "has b.test, wanted a.test" in postern("up", "box", *tight, status=1).stderr
    postern.inside("box", "mkfs", status=126)
    [now] = json.loads(postern("ls", "--json").stdout)
    assert now["status"] == "frozen" and now["digest"] != before["digest"]
    postern("resume", "box")
    postern.inside("box", "true")

    obstacle.rmdir()
    eventually(lambda: json.loads((postern.state / "sandboxes/box.json").read_text())["digest"] == now["digest"])


@pytest.mark.parametrize("options, hog", [
    ("size=24m", "while :; do cat /dev/zero >>big; sleep 0.01; done"),
    ("size=24m,nr_inodes=600", "i=0; while :; do i=$((i + 1)); true >big$i || sleep 0.01; done")],
    ids=["blocks", "inodes"])
def test_sandbox_that_keeps_the_disk_full_does_not_stop_the_others(postern, site, options, hog):
    site.put("page", "hello")
    with small_state_disk(postern, options) as disk:
        postern("gateway", "--detach")
        postern.up("other")
        postern.up("hog", "--", "sh", "-c", f"exec 2>/dev/null; {hog}")
        eventually(lambda: 0 in (os.statvfs(disk).f_bavail, os.statvfs(disk).f_favail))

        postern.inside("other", FETCH, status=1)
        [card] = eventually(lambda: json.loads(postern("approvals", "--json").stdout))
        postern("approve", card["request_id"])
        eventually(lambda: postern.inside("other", FETCH, status=None).stdout == "hello")
        assert postern.sh(FETCH, "--allow", "allowed.test").stdout == "hello"
        postern.inside("hog", "rm big*")
        assert "audit_unavailable" not in [each.get("reason") for each in postern.records("egress")]


def test_reserve_is_made_again_once_there_is_room(postern):
    with small_state_disk(postern) as disk:
        postern.up("box")
        pieces = len(os.listdir(postern.state / "reserve"))
        for _ in range(4):
            filler = fill(disk)
            postern("reload", "box", "--allow", "a.test")
        assert len(os.listdir(postern.state / "reserve")) <= pieces - 4
        filler.unlink()
        eventually(lambda: len(os.listdir(postern.state / "reserve")) >= pieces - 1)  # the log has grown


def test_records_of_what_happened_while_the_log_took_nothing_come_later(root_postern):
    sandbox = root_postern.up("box", "--block", "mkfs", "--freeze-after", "1")
    resource.prlimit(sandbox["supervisor"], resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    root_postern.inside("box", "mkfs", status=126)
    root_postern("resume", "box")
    resource.prlimit(sandbox["supervisor"], resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    eventually(lambda: events(sandbox["audit"])[-3:] == ["exec", "freeze", "resume"])


@pytest.mark.parametrize("flags", [[], ["--audit", "../log.jsonl"]], ids=["stored", "named"])
def test_removed_log_is_begun_again_before_anything_passes(postern, site, flags):
    site.put("page", "hello")
    log = pathlib.Path(postern.up("box", "--allow", "allowed.test", *flags)["audit"])
    size = log.stat().st_size
    log.unlink()
    assert postern.inside("box", FETCH).stdout == "hello"
    first, *rest = parse_log(log.read_bytes())
    assert (first["event"], first["bytes"]) == ("log_reopened", size) and "removed" in first["detail"]
    assert [each["event"] for each in rest][:2] == ["exec", "egress"]


def test_named_log_is_rotated_as_logrotate_does_it(postern):
    sandbox = postern.up("box", "--audit", "../log.jsonl")
    log = pathlib.Path(sandbox["audit"])
    old = log.rename(log.with_name("log.jsonl.1"))
    os.kill(sandbox["supervisor"], signal.SIGUSR1)
    eventually(log.exists)
    postern.inside("box", "true")
    assert events(old) == ["start", "probe", "launch"] and events(log) == ["log_reopened", "exec", "exec_end"]


def test_log_that_leaves_a_mount_goes_on_out_of_the_sandboxs_reach(postern):
    log = pathlib.Path(postern.up("box", "--workspace", ".", "--audit", "log.jsonl")["audit"])
    old = log.rename(log.with_name("old.jsonl"))
    postern.inside("box", "echo forged >log.jsonl")
    [sandbox] = json.loads(postern("ls", "--json").stdout)
    assert parse_log(old.read_bytes())[-1]["file"] == sandbox["audit"] and str(postern.state) in sandbox["audit"]
    assert events(sandbox["audit"]) == ["log_reopened", "exec", "exec_end"]
    words = postern.sh("true", "--audit", "capped.jsonl", "--audit-limit", "1m", status=125).stderr
    assert "outside the sandbox's mounts" in words


def test_audit_limit_caps_a_named_log_and_says_what_it_removed(postern):
    logs = postern.write("../logs/log.2024.jsonl", "").parent
    postern.up("box", "--audit", logs / "log.jsonl", "--audit-limit", "64k", "--audit-arguments")
    for _ in range(30):
        postern("exec", "box", "--", "true", "x" * 3000)
    parts = sorted(logs.iterdir())
    assert len(parts) == 9 and logs / "log.2024.jsonl" in parts
    assert sum(each.stat().st_size for each in parts) <= 64 << 10
    records = json.loads(postern("audit", logs, "--all", "--json").stdout)
    commands = [each["command"] for each in records if each["event"] == "exec"]
    assert commands == list(range(commands[0], 31)) and commands[0] > 1
    assert "pruned" in [each["event"] for each in records]


@pytest.mark.parametrize("command", [["ls"], ["audit"], ["gc"], ["down", "box"], ["up", "box"]], ids=lambda c: c[0])
def test_killed_supervisor_leaves_one_trace_in_the_log(postern, command):
    sandbox = postern.up("box")
    os.kill(sandbox["supervisor"], signal.SIGKILL)
    eventually(lambda: subprocess.getoutput(f"ps -o state= -p {sandbox['supervisor']}") in ("", "Z"))
    postern(*command)
    assert [each["reason"] for each in postern.records("end")] == ["supervisor_lost"]
    postern("gc")
    assert len(postern.records("end")) == 1


def test_killed_supervisor_leaves_its_trace_in_the_store_if_the_named_log_is_gone(postern):
    sandbox = postern.up("box", "--audit", "../log.jsonl")
    os.kill(sandbox["supervisor"], signal.SIGKILL)
    eventually(lambda: subprocess.getoutput(f"ps -o state= -p {sandbox['supervisor']}") in ("", "Z"))
    os.unlink(sandbox["audit"])
    postern("gc")
    assert [each["reason"] for each in postern.records("end")] == ["supervisor_lost"]


def test_run_whose_supervisor_is_killed_says_so_and_cleans_up(postern):
    client = postern.start("run", "--", "sh", "-c", "echo ready; exec sleep 2101")
    client.stdout.readline()
    os.kill(json.loads(postern("ls", "--json").stdout)[0]["supervisor"], signal.SIGKILL)
    assert "records may be missing" in client.communicate()[1] and client.returncode == 125
    assert postern.records("end")[0]["reason"] == "supervisor_lost" and postern.statuses() == {}


def test_killed_sidecar_leaves_a_trace_in_the_log(postern):
    sandbox = postern.up("box")
    bwrap = subprocess.check_output(["pgrep", "-P", str(sandbox["supervisor"]), "-f", "postern-proxy"])
    os.kill(int(bwrap), signal.SIGKILL)
    assert "137" in eventually(lambda: postern.records("sidecar_lost"))[0]["detail"]
    postern("down", "box")
    assert len(postern.records("sidecar_lost")) == 1


def test_probe_is_in_the_log_when_up_returns(postern):
    """The sidecar's output is a third of a second late, as on a busy machine."""
    postern.wrap("bwrap", '[[ $* != *--channel ]] || exec 1> >(while read -r line; do sleep 0.3; echo "$line"; done)')
    assert events(postern.up("box")["audit"]) == ["start", "probe", "launch"]
