"""The Docker backend: what it asks of the engine, and what it leaves there."""

import ipaddress
import json
import os
import signal
import subprocess
import threading

import pytest

from lab import network
from lab.engine import files_of
from lab.operator import IMAGE
from lab.peers import eventually

pytestmark = pytest.mark.backends("old", "new")
FETCH = "busybox wget -q -O - http://allowed.test/page"
STATUS = "grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2"


def parts_of(engine):
    ids = engine.words("ps", "-aq") + engine.words("network", "ls", "-q", "--filter", "type=custom")
    return {part.get("Config", part)["Labels"]["org.postern.role"]: part for part in map(engine.inspect, ids)}


def test_each_part_is_labelled_and_confined(postern, engine):
    with network.routed_here("10.213.0.0/16"):
        sandbox = postern.up("box")
    parts = parts_of(engine)
    assert sorted(parts) == ["holder", "inner", "outer", "sidecar", "workload"]
    assert {part.get("Config", part)["Labels"]["org.postern.digest"] for part in parts.values()} == {sandbox["digest"]}

    inner = ipaddress.ip_network(parts["inner"]["IPAM"]["Config"][0]["Subnet"])
    assert parts["inner"]["Internal"] and inner.num_addresses == 8
    assert not inner.overlaps(ipaddress.ip_network("10.213.0.0/16"))
    assert network.ip("-4", "address", "show", "dev", "br-" + parts["inner"]["Id"][:12]) == ""
    assert ipaddress.ip_address(postern.records("start")[0]["listen"].split(":")[0]) in inner

    sidecar, limits = parts["sidecar"]["HostConfig"], parts["workload"]["HostConfig"]
    assert sidecar["ReadonlyRootfs"] and sidecar["Memory"] == 256 << 20
    assert [(each["Destination"], each["RW"]) for each in parts["sidecar"]["Mounts"]] == [("/.postern", False)]
    assert (limits["Memory"], limits["PidsLimit"], limits["NanoCpus"]) == (2 << 30, 512, min(os.cpu_count(), 2) * 10**9)
    for role in "sidecar", "holder":
        with open(f"/proc/{parts[role]['State']['Pid']}/status") as file:
            status = dict(line.split(":\t") for line in file.read().splitlines() if ":\t" in line)
        assert (status["Uid"].split()[0], int(status["CapBnd"], 16)) == ("65532", 0)
    assert postern.inside("box", f"id -u; {STATUS}").stdout.split() == [str(postern.uid), "0" * 16, "0" * 16, "1", "2"]


def test_root_gets_only_the_start_up_capabilities(postern):
    chown, dac_override, fowner, kill, setgid, setuid = (1 << bit for bit in (0, 1, 3, 5, 6, 7))
    uid, effective, bounding, *_ = postern.sh(f"id -u; {STATUS}", "--user", "root").stdout.split()
    assert (uid, effective) == ("0", bounding)
    assert int(bounding, 16) == chown | dac_override | fowner | kill | setgid | setuid


def test_open_mode_is_ordinary_networking_with_a_warning(postern, engine, site):
    site.put("page", "hello")
    assert "can reach anything" in postern("up", "box", "--mode", "open").stderr
    assert sorted(parts_of(engine)) == ["holder", "workload"]
    assert postern.inside("box", "echo $http_proxy; busybox wget -q -O - http://11.0.0.1/page").stdout == "\nhello"


def test_hosts_own_public_address_is_refused(postern, dns, listen):
    origin = listen("11.0.0.1", 80)
    dns.add("allowed.test", origin.address)
    with network.on_an_interface(origin.address):
        postern.sh(FETCH, "--allow", "allowed.test", status=1)
    assert postern.records("egress")[0]["address_class"] == "this_machine" and not origin.has_visitor()


def test_docker_desktop_turns_on_synthetic_dns(postern):
    postern.relay.claim(OperatingSystem="Docker Desktop")
    postern.sh("true")
    postern.write("../synthetic.yaml", "network: {synthetic_dns: true}")
    assert postern.records("start")[0]["digest"] in postern("check", "--config", "../synthetic.yaml").stdout


def test_deerflow_file_selects_the_image_and_its_own_command_starts(postern, engine):
    engine.import_image("lab/service", changes=['ENTRYPOINT ["/bin/echo"]', 'CMD ["from the image"]'])
    postern.write("../config.yaml", "sandbox:\n  image: lab/service\n  network: {mode: allowlist}\n")
    postern.backend_flags = []
    assert postern.up("box", "--config", "../config.yaml")["image"] == "lab/service"
    eventually(lambda: postern.inside("box", "cat /tmp/service.log", status=None).stdout == "from the image\n")

    engine.import_image("lab/service")
    assert "  image: has sha256:" in postern("up", "box", "--config", "../config.yaml", status=1).stderr


def test_proxy_image_overrides_by_digest_and_a_stranger_is_refused(postern, engine):
    postern.sh("true")
    eventually(lambda: postern.statuses() == {})
    own = engine.words("images", "-q", "--no-trunc", "postern-sidecar")[0]
    postern.write("../policy.yaml", f"network: {{proxy_image: '{own}'}}")
    postern.up("box", "--config", "../policy.yaml")
    assert parts_of(engine)["sidecar"]["Image"] == own
    postern.write("../policy.yaml", f"network: {{proxy_image: {IMAGE}}}")
    assert "is not a sidecar for this Postern" in postern.sh("true", "--config", "../policy.yaml", status=125).stderr


def test_missing_image_is_pulled_or_named(postern):
    assert "could not pull 127.0.0.1:9/none" in postern.sh("true", "--image", "127.0.0.1:9/none", status=125).stderr


def test_taken_subnets_are_passed_over(postern, engine):
    engine.run("network", "create", "--internal", "--subnet", "10.213.0.0/16", "--opt",
               "com.docker.network.bridge.inhibit_ipv4=true", "theirs")
    assert "10.213." not in postern.sh("echo $http_proxy").stdout
    engine.run("network", "rm", "theirs")


@pytest.mark.parametrize("step", [
    "/volumes/create", "/networks/create.*outer", "/create.*-holder", "/create.*-sidecar", "/connect", "holder/start",
    "sidecar/start", "/create.*-workload", "workload/start", "sidecar/json", "DELETE /networks"])
def test_gc_clears_up_after_a_supervisor_killed_at_any_step(postern, engine, step):
    """The launcher is killed too, or it would clear up itself."""
    def kill(call):
        postern.relay.at("nothing", None)
        children = subprocess.check_output(["pgrep", "-P", str(launcher.pid)]).split()
        for pid in launcher.pid, *map(int, children):
            os.kill(pid, signal.SIGKILL)

    postern.relay.at(step, kill)
    launcher = postern.start("run", "--publish", "80", "--", "true")
    launcher.communicate()
    eventually(lambda: list(postern.statuses().values()) == ["dead"])
    eventually(lambda: postern("gc") and postern.statuses() == {} and engine.leftovers() == [])


def test_gc_finds_a_volume_that_a_late_call_has_made_again(postern, engine):
    def kill_and_clear(call):
        postern.relay.at("nothing", None)
        for pid in launcher.pid, *map(int, subprocess.check_output(["pgrep", "-P", str(launcher.pid)]).split()):
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: postern("gc") and engine.leftovers() == [])
        has_cleared.set()

    has_cleared = threading.Event()
    postern.relay.at("/create.*-holder", kill_and_clear)
    launcher = postern.start("run", "--", "true")
    assert has_cleared.wait(60)
    eventually(lambda: engine.words("ps", "-aq"))
    eventually(lambda: postern("gc") and engine.leftovers() == [])


def test_gc_after_a_reboot_takes_only_what_is_ours(postern, root_postern, engine):
    engine.run("create", "--name", "bystander", IMAGE, "true")
    sandboxes = [operator.up("box") for operator in (postern, root_postern)]
    for sandbox in sandboxes:
        os.kill(sandbox["supervisor"], signal.SIGKILL)
    engine.stop()
    assert "could not list" in postern("gc", status=1).stderr and postern.statuses() == {"box": "dead"}
    engine.start()
    os.chown(engine.socket, 0, postern.uid)

    (postern.state / "sandboxes/box.json").unlink()
    assert "stray" in postern("gc").stderr
    left = engine.words("network", "ls", "--filter", "type=custom", "--format", '{{.Label "org.postern.instance"}}')
    assert left == [sandboxes[1]["instance"]] * 2
    root_postern("gc")
    engine.run("rm", "bystander")


def test_launcher_works_from_a_container_that_has_the_socket(root_postern, engine, site, dns):
    site.put("page", "hello")
    programs = root_postern.bin
    engine.import_image("lab/launcher", files_of(*programs.iterdir()))
    root_postern.write("sub/.git/config", "")
    dns.add("own.test", "11.0.0.9")

    def in_container(script):
        return engine.run("run", "--rm", "-v", f"{engine.socket}:/var/run/docker.sock", "-v",
                          f"{root_postern.project}:/data", "-e", f"PATH={programs}:/bin", "-e", "HOME=/root",
                          "-w", "/data", "lab/launcher", "sh", "-c", script, check=False)

    with network.on_an_interface("11.0.0.9"):
        result = in_container(
            f"postern up box --json --image {IMAGE} --workspace sub --allow allowed.test --allow own.test "
            f"--publish 80 --publish-address 11.0.0.1 && postern exec box -- sh -c "
            f"'{FETCH} >page; busybox wget -q http://own.test/; echo x >.git/config'; postern down box")
    assert json.loads(result.stdout)[0]["published"][0]["url"].startswith("http://11.0.0.1:"), result.stderr
    assert b"the machine that runs the proxy" in result.stderr
    assert [(root_postern.project / name).read_text() for name in ("sub/page", "sub/.git/config")] == ["hello", ""]
    assert b"only in the launcher's own container" in in_container(
        f"mkdir /own; postern run --image {IMAGE} --workspace /own -- true").stderr


@pytest.mark.each_engine
def test_sandbox_keeps_the_context_that_it_started_with(postern, engine):
    address = postern.environment.pop("DOCKER_HOST")
    postern.shell(f"docker context create first --docker host={address}; docker context use first\n"
                  f"docker context create second --docker host=unix://{postern.home}/nothing.sock")
    postern.up("box")
    postern.shell("docker context use second")
    assert postern.inside("box", "echo here").stdout == "here\n"
    postern("down", "box")
    assert parts_of(engine) == {}
    postern.environment["DOCKER_HOST"] = address


def test_folder_with_the_socket_of_any_context_is_not_mounted(postern):
    socket = postern.write("run/engine.sock", "")
    postern.shell(f"docker context create other --docker host=unix://{socket}")
    assert "Docker's socket" in postern.sh("true", status=125).stderr
