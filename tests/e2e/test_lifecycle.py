"""Starting and stopping."""

import os
import pathlib
import signal
import socket
import subprocess

import pytest

from lab import network
from lab.peers import eventually
from lab.sidecar import Sidecar, check_log, refusal


def is_closed(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) != 0


def fails(programs, *flags):
    result = subprocess.run([programs / "postern-proxy", *flags], capture_output=True, text=True, timeout=30)
    assert result.stdout == ""
    return result.returncode, result.stderr


def test_postern_proxy_becomes_the_sidecar_on_loopback(programs, tmp_path, tls_origin):
    sidecar = Sidecar([programs / "postern", "proxy", "--allow", "allowed.test"], tmp_path)
    try:
        assert sidecar.address == ("127.0.0.1", 3128) and is_closed(("11.0.0.1", 3128))
        assert os.readlink(f"/proc/{sidecar.process.pid}/exe") == str(programs / "postern-proxy")
        sidecar.tunnel("allowed.test", tls_origin)
    finally:
        assert sidecar.stop() == 0


def test_request_right_after_the_start_record_is_served(programs, dns):
    with subprocess.Popen([programs / "postern-proxy", "--mode", "isolated"], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        try:
            assert b'"event":"start"' in process.stdout.readline()
            assert not is_closed(("127.0.0.1", 3128))
        finally:
            process.terminate()


@pytest.mark.parametrize("listen, warns", [("0.0.0.0:0", True), ("[::1]:0", False), ("0", False)])
def test_listen_takes_other_addresses_and_warns_of_open_ones(start, listen, warns):
    if "[" in listen and not network.has_ipv6():
        pytest.skip("this kernel has no IPv6")
    sidecar = start("--listen", listen)
    assert refusal(sidecar.ask_for("other.test:443")) == (403, "not_allowed")
    assert ("whoever can reach it" in sidecar.words()) == warns


def test_taken_port_is_named(programs, sidecar):
    status, words = fails(programs, "--allow", "allowed.test", "--listen", str(sidecar.address[1]))
    assert status == 1 and "Address already in use" in words and "--listen" in words


@pytest.mark.parametrize("flags, cause", [
    ([], "there is no policy"),
    (["--config", "/nowhere/postern.yaml"], '"/nowhere/postern.yaml": No such file'),
    (["--mode", "open"], "mode: open means a network without a sidecar"),
    (["--allow", "https://pypi.org/"], 'write "pypi.org"'),
    (["--alow", "pypi.org"], "did you mean --allow?"),
    (["--allow", "a.test", "--listen", "proxy.test:1"], "--listen cannot be"),
    (["--allow", "a.test", "--dns", "dns.test"], "--dns cannot be"),
    (["--allow", "a.test", "--sandbox-id", "a\x1bb"], '--sandbox-id cannot be "a\\x1bb"'),
])
def test_mistake_stops_the_sidecar_and_is_named(programs, flags, cause):
    status, words = fails(programs, *flags)
    assert status == 2 and cause in words


def test_open_mode_in_the_file_stops_the_sidecar(programs, tmp_path):
    (tmp_path / "open.yaml").write_text("network:\n  mode: open\n")
    status, words = fails(programs, "--config", tmp_path / "open.yaml")
    assert status == 2 and "nothing to enforce" in words


def test_sigterm_lets_open_connections_finish(sidecar, tls_origin):
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    sidecar.process.terminate()
    eventually(lambda: is_closed(sidecar.address))
    server.send("the rest").close()
    assert client.read_all() == b"the rest"
    client.close()
    assert sidecar.wait() == 0
    check_log(sidecar.records())


def test_sigterm_cuts_what_outlasts_the_drain(sidecar, dns, tls_origin):
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    dns.hold()
    resolving = sidecar.ask_for("a.wild.test:443")
    eventually(lambda: "a.wild.test" in dns.names_asked())
    sidecar.process.terminate()
    assert sidecar.wait() == 0
    for end in client, server:
        with pytest.raises(ConnectionResetError):
            end.read_all()
    assert refusal(resolving) == (503, "shutting_down")
    assert sidecar.record("close")["reason"] == "shutting_down"
    check_log(sidecar.records())


def test_sigterm_works_as_pid_1(start):
    sidecar = start(wrapper=["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"])
    wrapper = sidecar.process.pid
    pid = int(subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(wrapper)]))
    assert f"NSpid:\t{pid}\t1\n" in pathlib.Path(f"/proc/{pid}/status").read_text()
    os.kill(pid, signal.SIGTERM)
    assert sidecar.wait() == 0
    check_log(sidecar.records())
