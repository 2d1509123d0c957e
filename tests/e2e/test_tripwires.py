"""Blocked commands, and freezing a sandbox that does what no honest tool does."""

import subprocess
import time

import pytest

from lab import hello
from lab.peers import eventually

TICKER = ["--", "sh", "-c", "while :; do echo >>ticks; sleep 0.05; done"]

# It holds a tunnel open, sends what it is given on another connection, and then says how the tunnel fares.
CLIENT = ["/usr/bin/python3", "-c", """
import os, socket, sys
host, port = os.environ["PROXY_SERVER"].split(":")
def send(data):
    proxy = socket.create_connection((host, int(port)))
    proxy.sendall(data)
    return proxy
held = send(b"CONNECT allowed.test:443 HTTP/1.1\\r\\n\\r\\n" + bytes.fromhex(sys.argv[1]))
held.recv(99)
send(bytes.fromhex(input())).recv(99)
try:
    print(held.recv(99))
except ConnectionResetError:
    print("reset")"""]

WAKER = ["--", "/usr/bin/python3", "-c", """
import ctypes, signal, struct, time
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
libc.timer_create(1, struct.pack("qii48x", 0, signal.SIGCONT, 0), ctypes.byref(timer))
libc.timer_settime(timer, 0, struct.pack("4q", 0, 1000000, 0, 1000000), None)
while True:
    print(file=open("ticks", "a"))
    time.sleep(0.01)"""]


def stands_still(file):
    size = file.stat().st_size
    time.sleep(0.4)
    return file.stat().st_size == size


def test_blocked_command_is_refused_before_it_runs_and_logged(postern):
    postern.up("box", "--workspace", ".", "--block", "rm -rf /", "--block", " dd ")
    for command in ["sh", "-c", "touch ran; rm \t -rf /none"], ["rm", "-rf", "/none"], ["dd"]:
        assert "which the policy blocks" in postern("exec", "box", "--", *command, status=126).stderr
    postern.inside("box", "! test -e ran # add rm -rf ./none")
    assert [(each["decision"], each.get("rule")) for each in postern.records("exec")] == [
        ("deny", "rm -rf /"), ("deny", "rm -rf /"), ("deny", " dd "), ("allow", None)]
    assert len(postern("audit", "--reason", "blocked_command").stdout.splitlines()) == 4
    assert postern.statuses() == {"box": "running"}
    postern.sh("mkfs", "--block", "mkfs", status=126)
    assert "blocks" in postern("up", "two", "--block", "mkfs", "--freeze-after", "1", "--", "mkfs", status=1).stderr


@pytest.mark.each_engine
def test_nth_violation_freezes_and_closes_and_resume_starts_the_count_again(postern, tls_origin, dns):
    dns.add("metadata.test", "169.254.169.254")
    postern.up("box", "--workspace", ".", "--allow", "allowed.test", "--allow", "metadata.test", "--freeze-after", "3",
               "--block", "mkfs", *TICKER)
    postern.inside("box", "for host in unlisted.test 169.254.169.254 metadata.test; do busybox wget -q http://$host/;"
                   "done; ln -s /etc out")
    postern("read", "box", "/etc/passwd", status=1)
    postern("read", "box", "out/passwd", status=1)
    postern.inside("box", "mkfs", status=126)
    client = postern.start("exec", "box", "--", *CLIENT, hello.real("allowed.test").hex(), stdin=subprocess.PIPE)
    server = tls_origin.accept()
    assert server.read(1) and postern.statuses() == {"box": "running"}

    client.stdin.write((b"CONNECT allowed.test:443 HTTP/1.1\r\n\r\n" + hello.real("other.test")).hex() + "\n")
    client.stdin.flush()
    assert "frozen after 3 violations" in client.stderr.readline() and postern.statuses() == {"box": "frozen"}
    eventually(lambda: [each for each in postern.records("close") if each["reason"] == "frozen"])
    assert stands_still(postern.project / "ticks")
    assert "postern resume box" in postern.inside("box", "true", status=125).stderr
    assert "frozen" in postern("write", "box", "file", status=1).stderr

    postern("resume", "box")
    assert client.communicate()[0] == "reset\n"
    eventually(lambda: not stands_still(postern.project / "ticks"))
    for status in "running", "running", "frozen":
        postern.inside("box", "mkfs", status=126)
        assert postern.statuses() == {"box": status}
    assert [len(postern.records(event)) for event in ("freeze", "resume")] == [2, 1]


def test_host_mismatch_freezes_a_run_whose_timeout_still_holds(postern, http_origin):
    result = postern.sh("busybox wget -q --header 'Host: other.test' http://allowed.test/; sleep 600; touch later",
                        "--allow", "allowed.test", "--freeze-after", "1", "--timeout", "4", status=124)
    assert "is frozen" in result.stderr and not (postern.project / "later").exists()


@pytest.mark.backends("local")
def test_process_that_wakes_itself_is_killed(postern):
    postern.up("box", "--workspace", ".", "--freeze-after", "1", "--block", "mkfs", *WAKER)
    eventually((postern.project / "ticks").exists)
    postern.inside("box", "mkfs", status=126)
    eventually(lambda: stands_still(postern.project / "ticks"))


@pytest.mark.backends("local", "new")
def test_gateway_has_the_trail_and_its_verdicts_take_effect_once(postern, gateway):
    def frozen():
        postern("read", "box", "../<b>", status=1)
        return eventually(lambda: [each for each in gateway("GET", "/v1/freezes")["freezes"] if not each["verdict"]])[0]

    def give(freeze, verdict, status=200):
        gateway("POST", f"/v1/freezes/{freeze['freeze_id']}/verdict", {"verdict": verdict, "by": "ops"}, status=status)

    postern.up("box", "--freeze-after", "1", "--non-interactive")
    first = frozen()
    assert [(each["reason"], each["what"]) for each in first["trail"]] == [("path_escape", "read ../<b>")]
    gateway.stop()
    gateway.start()
    give(first, "resume")
    eventually(lambda: gateway("GET", "/v1/freezes")["freezes"] == [])
    assert postern.statuses() == {"box": "running"} and postern.records("resume")[0]["decided_by"] == "ops"

    second = frozen()
    give(first, "resume", 404)
    give(second, "stop")
    eventually(lambda: postern.statuses() == {})
    assert "ops stopped it" in postern.records("end")[0]["detail"]
    assert gateway("GET", "/v1/freezes")["freezes"] == []


def test_sidecar_cannot_lift_a_freeze_or_send_a_garbled_one(gateway):
    _, token = gateway.enrol("box")
    frozen = {"freeze_id": "a" * 32, "violations": 1, "trail": [{"time": "t", "reason": "r", "what": "w"}]}
    gateway.report(token, frozen={**frozen, "trail": [{"what": 1}]}, status=400)
    gateway.report(token, frozen=frozen)
    route = f"/v1/freezes/{'a' * 32}/verdict"
    gateway("POST", route, {"verdict": "resume"}, token=token, status=403)
    for verdict, status in ("stop", 200), ("stop", 200), ("resume", 409), ("maybe", 400):
        gateway("POST", route, {"verdict": verdict}, status=status)
    gateway.report(token, frozen=frozen)
    assert gateway("GET", "/v1/sidecar/decisions", token=token)["verdict"]["verdict"] == "stop"
