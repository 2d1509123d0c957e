"""Timeouts hold against the command and without the client, and no wait lasts for ever."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time

import pytest

from lab.peers import TIMEOUT, eventually

EVASIONS = {
    "stops its watcher": "os.kill(os.getppid(), signal.SIGSTOP)",
    "changes its mark": "resource.setrlimit(10, (0, 0))",
    "starves init": "with contextlib.suppress(PermissionError): resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0))",
    "claims to have finished": "ctypes.CDLL(None).sigqueue(1, signal.SIGRTMIN, resource.getrlimit(10)[1])",
    "stops everything": "os.kill(-1, signal.SIGSTOP); os.kill(1, signal.SIGSTOP)",
}

# Each step is a new process in a new session, so that no list of processes is ever right.
HOP = """
import os, time
until = time.time() + 60
if os.fork():
    time.sleep(60)
while time.time() < until:
    open("/tmp/beat", "a").write(".")
    if os.fork():
        os._exit(0)
    os.setsid()"""

# Other labs run these tests at the same time, and their processes can be seen here.
SECONDS = f"2000.{os.getpid()}"
OTHER_SECONDS = f"2001.{os.getpid()}"


def sleepers(seconds=SECONDS):
    return subprocess.run(["pgrep", "-f", f"^sleep {seconds}$"], stdout=subprocess.PIPE, text=True).stdout.split()


@pytest.mark.parametrize("evasion", EVASIONS)
def test_command_cannot_evade_its_timeout(postern, evasion):
    postern.up("box")
    script = ("import contextlib, ctypes, os, resource, signal\n"
              f"{EVASIONS[evasion]}\nos.system('setsid sleep {SECONDS}')")
    result = postern("exec", "box", "--timeout", "3", "--", "/usr/bin/python3", "-c", script, status=124)
    assert "ran out of time after 3 s" in result.stderr and not sleepers()
    assert [(each["status"], each["reason"]) for each in postern.records("exec_end")] == [(124, "timeout")]


def test_command_that_outruns_the_list_of_processes_is_ended(postern):
    postern.up("box", "--", "sleep", SECONDS)
    postern("exec", "box", "--timeout", "3", "--", "/usr/bin/python3", "-c", HOP, status=124)
    before, after = postern.inside("box", "wc -c </tmp/beat; sleep 0.5; wc -c </tmp/beat").stdout.split()
    assert before == after
    [pid] = sleepers()
    assert subprocess.check_output(["ps", "-o", "state=", "-p", pid], text=True).strip() == "S"


@pytest.mark.backends("new")
def test_timeout_ends_processes_that_root_has_given_to_another_user(postern):
    postern.up("box", "--user", "root")
    script = f"import os; os.setuid(1234); os.system('setsid sleep {SECONDS}')"
    postern("exec", "box", "--timeout", "3", "--", "/usr/bin/python3", "-c", script, status=124)
    assert not sleepers()


def test_command_that_kills_its_watcher_is_ended_and_the_client_says_so(postern):
    postern.up("box")
    postern.inside("box", f"sleep {OTHER_SECONDS} >/dev/null 2>&1 &")
    script = f"kill -9 $PPID; exec sleep {SECONDS}"
    result = postern("exec", "box", "--timeout", "1m", "--", "sh", "-c", script, status=None)
    assert result.returncode in (125, 137) and "were killed too" in result.stderr
    assert sleepers(OTHER_SECONDS) and not sleepers()


@pytest.mark.parametrize("command", [["run"], ["exec", "box"]], ids=["run", "exec"])
def test_timeout_holds_while_the_client_is_stopped(postern, command):
    if "box" in command:
        postern.up("box")
    client = postern.start(*command, "--timeout", "4", "--", "sh", "-c", f"echo ready; exec sleep {SECONDS}")
    assert client.stdout.readline() == "ready\n"
    client.send_signal(signal.SIGSTOP)
    [end] = eventually(lambda: postern.records("exec_end"))
    assert end["reason"] == "timeout" and not sleepers()
    client.send_signal(signal.SIGCONT)
    assert client.wait(TIMEOUT) == 124


@pytest.mark.backends("local")
def test_command_that_ends_in_time_has_not_timed_out_because_its_reader_is_slow(postern):
    client = postern.start("run", "--timeout", "4", "--", "sh", "-c", "echo ready; read go", stdin=subprocess.PIPE)
    assert client.stdout.readline() == "ready\n"
    client.send_signal(signal.SIGSTOP)
    print(file=client.stdin, flush=True)
    time.sleep(4.5)
    client.send_signal(signal.SIGCONT)
    assert client.wait(TIMEOUT) == 0 and "reason" not in postern.records("exec_end")[0]


def test_server_that_a_finished_command_has_left_outlives_the_timeout(postern):
    postern.up("box")
    client = postern.start("exec", "box", "--timeout", "4", "--", "sh", "-c",
                           f"sleep {SECONDS} & echo ready; until [ -e /tmp/go ]; do sleep 0.05; done")
    assert client.stdout.readline() == "ready\n"
    client.send_signal(signal.SIGSTOP)
    postern.inside("box", "touch /tmp/go")
    time.sleep(4.5)
    client.send_signal(signal.SIGCONT)
    assert client.wait(TIMEOUT) == 0 and sleepers()


@pytest.mark.backends("local")
def test_timeout_holds_on_a_host_that_limits_file_locks(postern):
    client = postern.start("run", "--timeout", "2", "--", "setsid", "-w", "sleep", SECONDS,
                           preexec_fn=lambda: resource.setrlimit(10, (0, 0)))
    assert client.wait(TIMEOUT) == 124 and not sleepers()


@pytest.mark.backends("local")
def test_sandbox_whose_name_was_taken_while_its_state_was_gone_ends(postern):
    first = postern.up("box", "--", "sleep", SECONDS)
    eventually(lambda: sleepers())
    os.kill(first["supervisor"], signal.SIGSTOP)
    (postern.state / "sandboxes/box.json").unlink()
    second = postern.up("box")
    os.kill(first["supervisor"], signal.SIGCONT)
    assert eventually(lambda: postern.records("end"))[0]["reason"] == "state_lost" and not sleepers()
    assert [each["supervisor"] for each in json.loads(postern("ls", "--json").stdout)] == [second["supervisor"]]
    postern.inside("box", "true")


@pytest.mark.backends("local")
def test_sandbox_outlives_its_runtime_folder_and_its_socket(postern):
    runtime = postern.write("../runtime/keep", "").parent
    postern.environment["XDG_RUNTIME_DIR"] = str(runtime)
    postern.up("box")
    shutil.rmtree(runtime)
    postern.inside("box", "true")
    for file in (postern.state / "sandboxes").glob("*.sock"):
        file.unlink()
    postern.inside("box", "true")
    (postern.state / "sandboxes/box.json").unlink()
    eventually(lambda: postern.statuses() == {"box": "running"})


@pytest.mark.backends("local")
def test_sandbox_ends_when_its_state_folder_is_removed(postern):
    postern.up("box", "--", "sleep", SECONDS)
    eventually(lambda: sleepers())
    (postern.state / "locks").unlink()
    eventually(lambda: not sleepers())
    assert eventually(lambda: postern.records("end"))[0]["reason"] == "state_lost"
    eventually(lambda: not postern.own_processes())


def test_stopped_supervisor_is_not_vouched_for_and_down_ends_it(postern):
    sandbox = postern.up("box", "--", "sleep", SECONDS)
    os.kill(sandbox["supervisor"], signal.SIGSTOP)
    waiting = [postern.start(*each) for each in (["ls", "--json"], ["up", "box", "--", "sleep", SECONDS],
                                                 ["exec", "box", "--", "true"], ["resume", "box"])]
    (listing, _), (_, up), (_, executed), (_, resumed) = (each.communicate(timeout=60) for each in waiting)
    assert json.loads(listing)[0]["status"] == "not answering" and "does not answer" in up
    assert "not answering" in executed and "not answering" in resumed
    assert [each.returncode for each in waiting] == [0, 1, 125, 1]

    for file in (postern.state / "sandboxes").glob("*.sock"):
        file.unlink()
    postern("down", "box")
    assert not sleepers() and len(postern.records("stop")) == 1


@pytest.mark.long
@pytest.mark.backends("local")
def test_down_kills_a_supervisor_that_is_stuck(postern):
    """A debugger holds it, so that no signal but SIGKILL reaches it."""
    sandbox = postern.up("box", "--", "sleep", SECONDS)
    holder = subprocess.Popen(["/usr/bin/python3", "-c", f"""
import ctypes, os
assert ctypes.CDLL(None).ptrace(16, {sandbox["supervisor"]}, 0, 0) == 0
print(flush=True)
while os.WIFSTOPPED(os.wait()[1]):
    continue"""], stdout=subprocess.PIPE)
    holder.stdout.readline()
    assert "waiting for the supervisor of box to stop" in postern("down", "box").stderr
    assert holder.wait(TIMEOUT) == 0 and not sleepers()
    assert postern.records("end")[0]["reason"] == "supervisor_lost"


@pytest.mark.backends("local")
def test_bubblewrap_that_is_killed_during_the_start_gives_an_error_and_leaves_nothing(postern):
    """The stand-in leaves a child that holds the report's socket, as the real one does before it lets it go on."""
    postern.wrap("bwrap", f"sleep {SECONDS} <&0 & kill -9 $$")
    assert "ended with status 137" in postern("up", "box", status=1).stderr
    assert postern.statuses() == {}
    eventually(lambda: not sleepers())


@pytest.mark.backends("new")
def test_engine_that_does_not_pause_in_time_ends_the_sandbox(postern):
    postern.relay.at("/pause", lambda call: time.sleep(20))
    postern.up("box", "--block", "mkfs", "--freeze-after", "1")
    postern.inside("box", "mkfs", status=126)
    eventually(lambda: postern.statuses() == {"box": "dead"})
    assert "no answer in 10 s" in postern.records("end")[0]["detail"]


@pytest.mark.once
@pytest.mark.backends("local")
def test_command_for_which_no_descriptor_is_left_is_told_so(postern):
    postern("up", "box", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (140, 140)))
    clients = []
    while not clients or clients[-1].stdout.readline():
        clients.append(postern.start("exec", "box", "--", "sh", "-c", "echo; read go", stdin=subprocess.PIPE))
        assert len(clients) < 140
    assert "no file descriptors" in clients.pop().stderr.read() and postern.statuses() == {"box": "running"}
    assert [(each.communicate("\n"), each.returncode)[1] for each in clients] == [0] * len(clients)
    postern.inside("box", "true")
