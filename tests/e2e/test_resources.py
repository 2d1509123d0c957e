"""Limits on memory, processes and time, and the seccomp filter."""

import json
import os
import pathlib
import socket

import pytest

from lab.operator import is_real_root
from lab.peers import eventually
from lab.sidecar import parse_log

PYTHON = ["/usr/bin/python3", "-c"]
HOG = [*PYTHON, "data = b'x' * (300 << 20)"]
FORKER = [*PYTHON, """
import os, time
count = 0
try:
    while count < 200 and (os.fork() or time.sleep(60) or os._exit(0)):
        count += 1
except BlockingIOError:
    print(count, os.sysconf("SC_OPEN_MAX"))"""]

# A plain child, one in a session of its own whose parent has gone, and one that ignores SIGTERM.
TREE = "sleep 1001 & (setsid sleep 1002 &); trap '' TERM; sleep 1003"
SLEEPERS = "cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' ' | grep -o 'sleep 10[0-9][0-9]' || true"

CALLS = [*PYTHON, """
import ctypes, json, os, platform, sys
libc = ctypes.CDLL(None, use_errno=True)
numbers = dict(zip(["ptrace", "bpf", "keyctl", "add_key", "mount"], {
    "x86_64": [101, 321, 250, 248, 165], "aarch64": [117, 280, 219, 217, 40]}[platform.machine()]), io_uring=425)
def error_of(call):
    if not os.fork():
        os._exit(0 if call() >= 0 else ctypes.get_errno())
    return os.waitstatus_to_exitcode(os.wait()[1])
errors = {name: error_of(lambda: libc.syscall(number, 0, 0, 0, 0, 0)) for name, number in numbers.items()}
json.dump({**errors, "userns": error_of(lambda: libc.unshare(0x10000000))}, sys.stdout)"""]


def test_memory_processes_and_files_are_limited_and_a_kill_is_reported(root_postern):
    if not is_real_root():
        pytest.skip("cgroups need root")
    started = root_postern("up", "box", "--memory", "128m", "--cpus", "0.5", "--processes", "40", "--open-files", "77")
    if "warning" in started.stderr:
        pytest.skip("no cgroup is delegated here")
    assert "ran out of memory" in root_postern("exec", "box", "--", *HOG, status=137).stderr
    assert "memory" not in root_postern.inside("box", "kill -9 $$", status=137).stderr
    assert "ran out of memory" in root_postern("exec", "box", "--", "sh", "-c", '"$@"; true', "sh", *HOG).stderr
    assert [(each["status"], each.get("reason")) for each in root_postern.records("exec_end")] == [
        (137, "out_of_memory"), (137, None), (0, "out_of_memory")]
    root_postern("exec", "box", "--", "sh", "-c", '(sleep 1; "$@") >/dev/null 2>&1 &', "sh", *HOG)
    eventually(lambda: sum(each["processes"] for each in root_postern.records("memory_kill")) == 3)
    record = json.loads((root_postern.state / "sandboxes/box.json").read_text())
    if root_postern.engine:
        [workload] = root_postern.engine.words("ps", "-q", "--filter", "label=org.postern.role=workload")
        assert root_postern.engine.inspect(workload)["HostConfig"]["NanoCpus"] == 500000000
    else:
        [quota] = [each for name in ("cpu.max", "cpu.cfs_quota_us")
                   for each in pathlib.Path(record["cgroups"]["cpu"]).glob(name)]
        assert quota.read_text().split()[0] == "50000"
    forks, files = root_postern.start("exec", "box", "--", *FORKER[:2], FORKER[2] + "; os.sys.stdout.flush()"
                                      ).stdout.readline().split()
    assert 10 < int(forks) < 40 and files == "77"
    root_postern("down", "box")
    assert not any(map(os.path.exists, record.get("cgroups", {}).values()))


@pytest.mark.parametrize("who", ["postern", "root_postern"])
def test_folders_in_memory_are_limited_and_leave_room_to_empty_them(request, who, backend, programs):
    postern = request.getfixturevalue(who)
    postern.up("box", "--memory", "64m")
    folders = ["/tmp", "/var/tmp", "/dev/shm", "$HOME", *([] if postern.engine else ["/run", "/dev", "/"])]
    for folder in folders:
        words = postern.inside("box", f"dd if=/dev/zero of={folder}/big bs=1M count=100", status=None).stderr
        assert "No space left" in words or "Read-only" in words, folder
    postern.inside("box", "test $(wc -c </dev/shm/big) -ge 12000000 && rm /tmp/big && echo again >/tmp/small")


def test_shared_memory_is_large_enough_for_a_browser_by_default(postern):
    size = postern("run", "--", *PYTHON, "import shutil; print(shutil.disk_usage('/dev/shm').total)").stdout
    assert int(size) >= 512 << 20


@pytest.mark.backends("local")
def test_without_cgroups_rlimits_stand_in_and_it_says_what_is_missing(postern):
    result = postern("run", "--memory", "128m", "--cpus", "1", "--", *HOG, status=None)
    if "ran out of memory" in result.stderr:
        pytest.skip("this user has cgroups")
    assert all(words in result.stderr for words in ("MemoryError", "each process's own", "CPUs is not applied"))
    if is_real_root():
        assert 10 < int(postern("run", "--processes", "40", "--", *FORKER).stdout.split()[0]) < 40


def test_timeout_ends_the_whole_tree_and_nothing_else(postern):
    postern.up("box", "--timeout", "1")
    postern("exec", "box", "--timeout", "0", "--", "sh", "-c", "sleep 1000 >/dev/null 2>&1 & sleep 1.2")
    assert "ran out of time after 1 s" in postern.inside("box", TREE, status=124).stderr
    assert postern("exec", "box", "--timeout", "1m", "--", "sh", "-c", SLEEPERS).stdout == "sleep 1000\n"
    assert [each.get("reason") for each in postern.records("exec_end")] == [None, "timeout", None]
    if not postern.engine:  # an engine waits a while for such output
        assert postern.inside("box", "sleep 999 & echo started").stdout == "started\n"
    assert "like 15m" in postern("exec", "box", "--timeout", "1.5", "--", "true", status=125).stderr


@pytest.mark.backends("local", "old")
def test_idle_sandbox_ends_but_not_during_a_command(postern):
    postern.up("box", "--idle-timeout", "4")
    postern.inside("box", "sleep 4.5; touch result")
    assert postern.statuses() == {"box": "running"}
    eventually(lambda: postern.statuses() == {"box": "dead"})
    assert postern.records("end")[0]["reason"] == "idle_timeout"
    assert "idle_timeout" in postern.inside("box", "true", status=125).stderr
    assert "workspace stays" in postern("down", "box").stderr


@pytest.mark.backends("local")
def test_command_that_meets_the_idle_timeout_is_not_admitted_after_the_end(postern):
    """It speaks as `exec` does, which cannot be held between its connect and its request."""
    postern.up("box", "--idle-timeout", "3")
    path = json.loads((postern.state / "sandboxes/box.json").read_text())["control"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
        control.connect(path)
        with postern.supervisor_held_back(3):
            control.send(json.dumps({"v": 2, "type": "begin", "operation": "exec", "subject": ["true"]}).encode())
        eventually(lambda: postern.statuses() == {"box": "dead"})
    events = [each["event"] for log in (postern.state / "logs").iterdir() for each in parse_log(log.read_bytes())]
    assert "exec" not in events[events.index("end"):]


def test_filter_refuses_the_kernels_risky_parts_unless_they_are_permitted(postern):
    refused = {"ptrace": 1, "bpf": 1, "keyctl": 1, "add_key": 1, "mount": 1, "io_uring": 38, "userns": 1}
    assert json.loads(postern("run", "--", *CALLS).stdout) == refused
    assert json.loads(postern("run", "--permit", "debuggers", "--", *CALLS).stdout) == {**refused, "ptrace": 0}
    if postern.engine:
        assert "--no-sandbox" in postern.sh("true", "--permit", "browsers", status=125).stderr
    else:
        assert json.loads(postern("run", "--permit", "browsers", "--", *CALLS).stdout) == {**refused, "userns": 0}


@pytest.mark.heavy
@pytest.mark.once
@pytest.mark.backends("local")
def test_chromium_keeps_its_own_sandbox_with_the_permit(postern):
    browse = "chromium --headless --disable-gpu --dump-dom 'data:text/html,<p>drawn</p>'"
    assert "drawn" not in postern.sh(browse, status=None).stdout
    assert "drawn" in postern.sh(browse, "--permit", "browsers").stdout
