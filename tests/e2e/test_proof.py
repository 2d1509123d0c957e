"""Nothing but the sidecar leads out, and a sandbox of which that cannot be proved does not start."""

import re
import socket
import subprocess

import pytest

from lab.peers import eventually, is_readable

pytestmark = pytest.mark.each_engine

PORT = 7777


@pytest.fixture
def canaries(listen, cleanup):
    """On every address of the lab's host."""
    udp = cleanup.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    udp.bind(("0.0.0.0", PORT))
    return listen("0.0.0.0", PORT).listener, udp


def ways_out(postern, root, name, *addresses):
    script = (root / "tests/lab/escape.py").read_text()
    return set(postern("exec", name, "--", "/usr/bin/python3", "-", str(PORT), *addresses, input=script).stdout.split())


def holder_of(engine):
    [holder] = engine.words("ps", "-q", "--filter", "label=org.postern.role=holder")
    return engine.inspect(holder)


def test_no_way_round_the_sidecar_opens(postern, root, canaries, dns):
    dns.add("leak.test", "11.0.0.1")
    postern.up("box", "--allow", "allowed.test", *(["--user", "root"] if postern.engine else []))
    assert ways_out(postern, root, "box", "11.0.0.1") == set()
    assert not any(map(is_readable, canaries)) and "leak.test" not in dns.names_asked()


@pytest.mark.backends("old", "new")
def test_without_the_seal_the_same_attempts_do_reach_the_host(postern, engine, root, canaries):
    postern.up("box")
    subprocess.run(["nsenter", "-n", "-t", str(holder_of(engine)["State"]["Pid"]), "nft", "delete", "table", "inet",
                    "postern"], check=True)
    assert {"bound-udp", "dns"} <= ways_out(postern, root, "box", "11.0.0.1")
    assert is_readable(canaries[1], 5) and not is_readable(canaries[0])


def test_sandbox_cannot_reach_another_or_its_sidecar(postern, engine, site):
    site.put("page", "hello")
    postern.up("target", "--allow", "allowed.test", "--workspace", ".",
               "--", "busybox", "httpd", "-f", "-p", str(PORT))
    postern.write("index.html", "inside")
    proxy = postern.inside("target", "echo $http_proxy").stdout.strip()
    [link] = holder_of(engine)["NetworkSettings"]["Networks"].values() if engine else [{"IPAddress": "127.0.0.1"}]
    address = link["IPAddress"]
    direct = f"http_proxy= timeout 2 busybox wget -q -O - http://{address}:{PORT}/"
    borrowed = f"http_proxy={proxy} timeout 2 busybox wget -q -O - http://allowed.test/page"

    eventually(lambda: postern.inside("target", f"{borrowed}; {direct}", status=None).stdout == "helloinside")
    assert postern.sh(f"{borrowed}; {direct}; true").stdout == ""


def doctor_after(operator, namespace, script):
    return subprocess.run(["unshare", namespace, "sh", "-c", f'{script}; exec "$0" doctor', operator.bin / "postern"],
                          env=operator.environment, capture_output=True, text=True)


def failed_checks(result):
    return re.findall(r"the isolation check failed, so nothing was started\. ([^:]*):", result.stderr)


@pytest.mark.backends("old", "new")
def test_probe_catches_a_seal_that_is_taken_away(root_postern, engine):
    def take_it_away(call):
        holder = engine.inspect(call.line.split("/")[2].replace("-workload", "-holder"))
        subprocess.run(["nsenter", "-n", "-t", str(holder["State"]["Pid"]), "nft", "delete table inet postern"])

    root_postern.relay.at("workload/start", take_it_away)
    assert failed_checks(root_postern.sh("touch ran", status=125)) == ["tcp", "udp", "bound udp", "dns"]
    assert not (root_postern.project / "ran").exists()


@pytest.mark.backends("old", "new")
def test_probe_says_when_the_interface_is_gone(root_postern, engine):
    def take_it_away(call):
        holder = engine.inspect(call.line.split("/")[2].replace("-workload", "-holder"))
        subprocess.run(["nsenter", "-n", "-t", str(holder["State"]["Pid"]), "ip", "link", "del", "eth0"])

    root_postern.relay.at("workload/start", take_it_away)
    assert "has 0 interfaces" in root_postern.sh("touch ran", status=125).stderr
    assert not (root_postern.project / "ran").exists()


@pytest.mark.backends("old", "new")
@pytest.mark.parametrize("role, change, check", [
    ("holder", {"CapAdd": ["SETUID", "SETGID", "SETPCAP"]}, "seal"),
    ("workload", {"NetworkMode": "none"}, "namespace"),
    ("workload", {"CapAdd": ["NET_RAW"]}, "capabilities"),
], ids=["seal", "namespace", "capabilities"])
def test_runtime_that_does_otherwise_than_asked_starts_nothing(postern, role, change, check):
    postern.relay.at(f"/create.*-{role}", lambda call: call.body["HostConfig"].update(change))
    assert failed_checks(postern.sh("touch ran", status=125)) == [check]
    assert not (postern.project / "ran").exists()


@pytest.mark.backends("local")
def test_probe_catches_a_bubblewrap_that_shares_the_network(postern):
    postern.wrap("bwrap", 'set -- "${@/--unshare-net/--unshare-ipc}"')
    assert failed_checks(postern.sh("touch ran", status=125))[:2] == ["tcp", "udp"]
    assert not (postern.project / "ran").exists()


def test_doctor_lists_the_checks_and_leaves_nothing(postern, dns):
    lines = postern("doctor").stdout.splitlines()
    checks = {line[8:].split(":")[0] for line in lines if line.startswith("ok ")}
    assert {"sidecar", "tcp", "udp", "bound udp", "dns", "ipv6", "vsock", "capabilities"} <= checks
    assert dns.questions == [] and postern.records("start") == []


@pytest.mark.backends("local")
def test_doctor_names_the_cure_for_user_namespaces_that_are_off(root_postern):
    result = doctor_after(root_postern, "-Ur", "echo 0 >/proc/sys/user/max_user_namespaces")
    assert result.returncode == 1 and "FAILED" in result.stdout
    assert "sysctl user.max_user_namespaces=" in result.stderr


@pytest.mark.backends("local")
def test_doctor_names_apparmor_when_that_is_what_stops_bubblewrap(root_postern):
    root_postern.wrap("bwrap", "echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1")
    like_ubuntu = ("mount -t tmpfs none /proc/sys/kernel; "
                   "echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
    result = doctor_after(root_postern, "-m", like_ubuntu)
    assert result.returncode == 1 and "AppArmor" in result.stderr and "userns," in result.stderr


@pytest.mark.backends("local")
def test_doctor_names_what_is_missing(postern):
    postern.write(postern.bin / "docker", "#!/bin/sh\necho 'Cannot connect to the Docker daemon' >&2; exit 1", 0o755)
    assert "no Docker engine answers" in postern("doctor", "--image", "x", status=1).stderr
    (postern.bin / "postern-init").unlink()
    assert "installed beside postern" in postern("doctor", status=1).stderr


@pytest.mark.backends("local")
def test_demo_takes_its_whole_tour_without_the_hosts_network(postern, dns):
    output = postern("demo").stdout
    for words in ("Hello from the demo", '"reason":"not_allowed"', '"reason":"private_address"',
                  '"sni":"tracker.test"', "straight to an IP address", "docs.test:80  1",
                  "job may reach docs.test:80", '"decision":"allow","method":"GET","host":"docs.test"'):
        assert words in output
    assert dns.questions == [] and not postern.state.exists()
