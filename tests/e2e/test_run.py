"""`run` and `exec`: what passes between the caller and the command, the same on every backend."""

import fcntl
import os
import pty
import random
import signal
import struct
import subprocess
import termios

import pytest

from lab import registries
from lab.peers import TIMEOUT, eventually, is_readable
from lab.sidecar import check_log, parse_log


def read_until(terminal, wanted):
    seen = b""
    while wanted not in seen:
        assert is_readable(terminal, TIMEOUT), seen
        seen += os.read(terminal, 4096)
    return seen


def test_pip_downloads_through_the_sidecar_and_is_refused_elsewhere(postern, site, authority):
    registries.publish_wheel(site, "sample")
    postern.write("ca.pem", authority.file.read_text())
    pip = "/usr/bin/python3 -m pip download -q --disable-pip-version-check --retries=0 --cert=ca.pem sample -i"
    result = postern.sh(f"{pip} https://allowed.test/simple/ && {pip} https://other.test/simple/",
                        "--allow", "allowed.test", status=1)
    assert (postern.project / "sample-1.0-py3-none-any.whl").stat().st_uid == postern.project.stat().st_uid
    assert "other.test:443: not_allowed; to allow it: --allow other.test" in result.stderr
    assert {request.host for request in site.requests} == {"allowed.test"}
    [log] = (postern.state / "logs").iterdir()
    check_log(parse_log(log.read_bytes()))


def test_streams_and_status_pass_through_and_nothing_else_is_said(postern):
    data = random.Random(6).randbytes(3 << 20)
    result = postern.sh("cat; echo words >&2; exit 7", input=data, text=False, status=7)
    assert (result.stdout == data, result.stderr) == (True, b"words\n")


def test_files_serve_as_streams_and_cannot_be_reopened(postern):
    source, copy = postern.write("../source", "x" * 300000), postern.folder / "copy"
    with open(source) as reading, open(copy, "w") as writing:
        postern.sh("cat; echo end >&2; (echo spoilt >/proc/self/fd/0) 2>/dev/null; true",
                   stdin=reading, stdout=writing, stderr=writing)
    assert source.read_text() == "x" * 300000
    assert copy.read_text().replace("end\n", "") == "x" * 300000 != copy.read_text()


def test_exit_statuses_tell_whose_failure_it_was(postern):
    postern.write("plain", "not a program")
    postern.up("box", "--workspace", ".")
    assert "command not found" in postern("exec", "box", "--", "nowhere", status=127).stderr
    postern("exec", "box", "--", "./plain", status=126)
    postern.inside("box", "kill -9 $$", status=137)
    assert "no sandbox named other" in postern("exec", "other", "--", "true", status=125).stderr
    assert "put -- in front" in postern("exec", "box", "true", status=125).stderr
    assert "did you mean --allow" in postern("run", "--alow", "a.test", "--", "true", status=125).stderr


@pytest.mark.parametrize("command", [("run",), ("exec", "box")], ids=["run", "exec"])
def test_signals_reach_the_command(postern, command):
    if "box" in command:
        postern.up("box")
    process = postern.start(*command, "--", "sh", "-c",
                            "trap 'echo usr1' USR1; trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done")
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGUSR1)
    assert process.stdout.readline() == "usr1\n"
    process.terminate()
    assert process.wait(TIMEOUT) == 9


def test_terminal_has_its_size_and_keys_but_is_not_the_callers(postern):
    postern.write("typist.py", "import fcntl, termios\nfcntl.ioctl(0, termios.TIOCSTI, b'x')\n")
    terminal, device = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
    settings = termios.tcgetattr(device)
    process = postern.start("run", "--", "sh", "-c",
                            'echo ready; read line; echo "got $line"; /usr/bin/python3 typist.py; '
                            'until [ "$(stty size)" = "31 97" ]; do sleep 0.05; done; echo sized; '
                            'until [ "$(stty size)" = "40 120" ]; do sleep 0.05; done; echo resized; exec sleep 99',
                            stdin=device, stdout=device, stderr=device, start_new_session=True,
                            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    read_until(terminal, b"ready")
    os.write(terminal, b"hello\r")
    seen = read_until(terminal, b"sized")
    assert b"got hello" in seen and b"PermissionError" in seen
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    read_until(terminal, b"resized")
    os.write(terminal, b"\x03")
    assert process.wait(TIMEOUT) == 130
    assert termios.tcgetattr(device) == settings
    os.close(terminal)
    os.close(device)


def test_sandbox_gets_only_term_lang_what_is_named_and_the_proxy(postern, backend):
    postern.environment.update(SECRET="hidden", PASSED="two\nlines", TERM="vt100", FTP_PROXY="http://a:b@c.test")
    postern.write(postern.home / ".docker/config.json", '{"proxies": {"default": {"ftpProxy": "http://a:b@c.test"}}}')
    postern.up("box", "--env", "PASSED", "--env", "SET=1", "--env", "SET=a=b", "--env", "LD_PRELOAD=")
    output = postern("exec", "box", "--env", "EXTRA=yes", "--", "env", "-0").stdout
    variables = dict(entry.split("=", 1) for entry in output.split("\0")[:-1])

    url = variables["http_proxy"]
    host = url[len("http://"):-len(":3128")]
    assert f"-Dhttps.proxyHost={host} -Dhttps.proxyPort=3128" in variables.pop("JAVA_TOOL_OPTIONS")
    variables = {key: value for key, value in variables.items() if "/.postern-trust/" not in value}  # as the machine is
    assert {key: value for key, value in variables.items() if key not in ("PATH", "HOME", "HOSTNAME")} == {
        "USER": "sandbox", "LOGNAME": "sandbox",
        **({"TERMINFO_DIRS": ":/.postern-files/terminfo"} if backend != "local" else {}),
        "TERM": "vt100", "LANG": "C.UTF-8", "PASSED": "two\nlines", "SET": "a=b", "EXTRA": "yes", "LD_PRELOAD": "",
        "NODE_USE_ENV_PROXY": "1", "PROXY_SERVER": f"{host}:3128",
        **dict.fromkeys(["NO_PROXY", "no_proxy", "PROXY_EXCLUDE"], "localhost,127.0.0.1,::1"),
        **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy",
                         "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", "grpc_proxy"], url)}
    assert "two" not in (postern.state / "sandboxes/box.json").read_text()


def test_summary_lists_each_name_once_and_only_for_its_own_command(postern, dns):
    dns.add("private.test", "127.0.0.1")
    postern.write("../policy.yaml", "network: {allow_domains: [private.test, gone.test], deny_domains: [bad.test]}")
    postern.up("box", "--config", "../policy.yaml")
    fetch = "for name in {}; do busybox wget -q -O /dev/null http://$name/ 2>/dev/null; done; true"

    result = postern.inside("box", fetch.format("a.test a.test bad.test private.test gone.test"))
    assert result.stderr.splitlines()[:-1] == [
        "postern exec: 5 connections were refused or failed:",
        "  a.test:80: not_allowed, 2 times; to allow it: --allow a.test",
        "  bad.test:80: denied_by_rule; deny_domains has bad.test",
        "  private.test:80: private_address; the name resolves to a loopback address (127.0.0.1)",
        "  gone.test:80: dns_failure; DNS does not know the name"]
    assert postern.inside("box", "true").stderr == ""
    lines = postern.inside("box", fetch.format(" ".join(f"n{number}.test" for number in range(25)))).stderr.splitlines()
    assert len(lines) == 12 and lines[-1].startswith("  15 more are in the log: ")


@pytest.mark.parametrize("flags, reason", [([], "not_allowed"),
                                           (["--allow", "allowed.test", "--mode", "isolated"], "isolated")])
def test_empty_allowlist_and_isolated_mode_let_nothing_out(postern, dns, site, flags, reason):
    postern.sh("busybox wget -q http://allowed.test/", *flags, status=1)
    assert [record["reason"] for record in postern.records("egress")] == [reason]
    assert site.requests == [] and "allowed.test" not in dns.names_asked()


def test_run_ends_what_its_command_left_running(postern):
    assert postern.sh("sleep 999 >/dev/null 2>&1 & echo done").stdout == "done\n"
    assert subprocess.run(["pgrep", "-f", "^sleep 999$"], stdout=subprocess.DEVNULL).returncode == 1
    eventually(lambda: postern.statuses() == {})
    assert not postern.engine or postern.engine.leftovers() == []


def test_killed_run_takes_its_sandbox_with_it(postern):
    process = postern.start("run", "--", "sh", "-c", "echo ready; exec sleep 998")
    assert process.stdout.readline() == "ready\n"
    process.kill()
    eventually(lambda: postern.statuses() == {})
    assert subprocess.run(["pgrep", "-f", "^sleep 998$"], stdout=subprocess.DEVNULL).returncode == 1
    assert len(postern.records("stop")) == 1


@pytest.mark.parametrize("end", ["killed", "reader gone"])
def test_command_does_not_outlive_its_exec(postern, end):
    postern.up("box")
    process = postern.start("exec", "box", "--", "yes", "endless")
    assert process.stdout.readline() == "endless\n"
    process.kill() if end == "killed" else process.stdout.close()
    eventually(lambda: subprocess.run(["pgrep", "-f", "^yes endless$"], stdout=subprocess.DEVNULL).returncode == 1)
    postern.inside("box", "true")


def test_output_that_cannot_be_written_is_a_failure(postern):
    with open("/dev/full", "w") as full:
        result = postern.sh("echo lost", stdout=full, status=None)
    assert result.returncode != 0 and "no space left" in result.stderr.lower()
