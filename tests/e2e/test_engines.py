"""What differs between engines: rootless Docker, userns-remap, Podman and gVisor, and those that a relay imitates."""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import tarfile
import urllib.request

import pytest

from lab import network
from lab.operator import IMAGE
from lab.peers import eventually

FETCH = "busybox wget -q -O - http://allowed.test/page"
HOG = ["/usr/bin/python3", "-c", "data = b'x' * (300 << 20)"]
OTHERS = ("remapped", "rootless", "podman4", "podman4-rootless", "podman5", "podman5-rootless",
          "podman5-rootless-socket")


def report_of(postern, *flags, **options):
    report = json.loads(postern("doctor", "--json", *flags, **options).stdout)
    return report, {each["check"]: each for each in report["checks"]}


@pytest.mark.engines(*OTHERS)
def test_ordinary_work_leaves_files_of_the_operator_and_reaches_only_allowed_names(postern, engine, site, dns):
    site.put("page", "hello")
    dns.add("own.test", "11.0.0.9")
    postern.write("edited", "a")
    postern.environment["ftp_proxy"] = "http://user:password@proxy.test"
    with network.on_an_interface("11.0.0.9"):
        sandbox = postern.up("box", "--workspace", ".", "--allow", "allowed.test", "--allow", "own.test", "--publish",
                             "8000", "--", "busybox", "httpd", "-f", "-p", "8000")
        result = postern.inside("box", f"""
            sed -i s/a/b/ edited; mkdir made; {FETCH} >made/page; http_proxy= {FETCH}; touch ~/home; echo $ftp_proxy
            for url in other.test own.test; do busybox wget -q http://$url/page || echo refused; done
            http_proxy= busybox wget -q http://11.0.0.1/page || echo refused; exit 7""", status=7)
    assert result.stdout.split() == ["hello", "refused", "refused", "refused"] and len(site.requests) == 2
    assert {each.stat().st_uid for each in postern.project.rglob("*")} == {postern.uid}
    assert (postern.project / "edited").read_text() == "b"

    request = urllib.request.Request(f"{sandbox['published'][0]['url']}/made/page",
                                     headers={"X-Postern-Token": sandbox["token"]})
    assert urllib.request.urlopen(request, timeout=30).read() == b"hello"

    data = random.Random(1).randbytes(1 << 20)
    assert postern("exec", "box", "--", "cat", input=data, text=False).stdout == data
    for _ in range(3):
        result = postern("exec", "box", "--", "head", "-n", "50000", input="".join(f"{n}\n" for n in range(10**6)))
        assert (len(result.stdout.split()), result.stderr) == (50000, "")
    assert postern.inside("box", "awk -F: -v id=$(id -u) '$3 == id { print $6; exit }' /etc/passwd").stdout == (
        "/home/sandbox\n")
    assert "ran out of time" in postern("exec", "box", "--timeout", "1", "--", "sleep", "99", status=124).stderr


@pytest.mark.engines("remapped", "rootless", "podman5-rootless")
def test_root_leaves_files_of_the_operator_too(postern):
    postern.sh("touch plain given; chown 77:77 given", "--user", "root")
    assert {each.stat().st_uid for each in postern.project.iterdir()} == {postern.uid}


@pytest.mark.engines("remapped")
def test_root_that_has_left_the_remapping_has_no_power_over_the_seal(postern):
    """It would have every capability there if the holder were in a user namespace below its own."""
    postern.up("box", "--user", "root")
    raw = "import socket; socket.socket(socket.AF_PACKET, socket.SOCK_RAW)"
    assert "PermissionError" in postern("exec", "box", "--", "/usr/bin/python3", "-c", raw, status=1).stderr


@pytest.mark.engines("new", "rootless", "podman4-rootless", "podman5")
def test_doctor_tries_the_workspace_and_each_limit_and_a_run_warns_of_what_does_not_hold(postern, engine):
    is_rootless = "rootless" in engine.name  # the lab has no systemd to give it cgroups
    report, checks = report_of(postern)
    assert report["works"] and report["engine"]["rootless"] == is_rootless and checks["workspace"]["result"] == "ok"
    assert report["engine"]["name"] == ("Podman" if "podman" in engine.name else "Docker")
    assert {checks[name]["result"] for name in ("memory", "cpus", "processes")} == {"note" if is_rootless else "ok"}

    result = postern("run", "--memory", "128m", "--cpus", "1", "--processes", "40", "--", *HOG,
                     status=1 if is_rootless else 137)
    assert result.stderr.count("warning: ") == (3 if is_rootless else 0)
    assert ("MemoryError" if is_rootless else "ran out of memory") in result.stderr


@pytest.mark.engines("rootless", "podman4", "podman5-rootless")
def test_sandbox_freezes_with_cgroups_and_without(postern):
    postern.up("box", "--workspace", ".", "--block", "mkfs", "--freeze-after", "1", "--",
               "sh", "-c", "while :; do echo >>ticks; sleep 0.05; done")
    ticks = postern.project / "ticks"
    eventually(ticks.exists)
    postern.inside("box", "mkfs", status=126)
    eventually(lambda: postern.statuses() == {"box": "frozen"})

    def grows():
        before = ticks.stat().st_size
        subprocess.run(["sleep", "0.5"])
        return ticks.stat().st_size > before

    eventually(lambda: not grows())
    postern("resume", "box")
    eventually(grows)


@pytest.mark.engines("podman4-rootless", "podman5")
def test_podman_has_mode_open_and_gc_and_says_that_it_takes_no_runtime(postern, engine, site):
    site.put("page", "hello")
    assert postern.sh("busybox wget -q -O - http://11.0.0.1/page", "--mode", "open").stdout == "hello"
    assert "cannot use runsc" in postern.sh("true", "--runtime", "runsc", status=125).stderr
    os.kill(postern.up("box")["supervisor"], signal.SIGKILL)
    eventually(lambda: postern("gc") and engine.leftovers() == [])


@pytest.mark.engines("podman4-rootless")
@pytest.mark.parametrize("role, flags, url", [("holder", ["--allow", "allowed.test"], "allowed.test"),
                                              ("keepalive", ["--allow", "allowed.test"], "allowed.test"),
                                              ("workload", ["--mode", "open"], "11.0.0.1")])
def test_start_survives_the_end_of_the_only_other_container(postern, engine, site, role, flags, url):
    site.put("page", "hello")
    [bystander] = engine.words("run", "--detach", "--network=bridge", IMAGE, "sleep", "999")
    end_bystander = engine.end_during_network_setup(postern, bystander, role)
    process = postern.start("run", *flags, "--", "sh", "-c", f"sleep 1; busybox wget -q -O - http://{url}/page")
    end_bystander()
    output, errors = process.communicate(timeout=180)
    assert (process.returncode, output) == (0, "hello"), errors


@pytest.mark.engines("podman4-rootless")
def test_keepalive_leaves_no_container_and_no_zombie(postern, engine):
    supervisor = postern.up("box")["supervisor"]
    assert "Z" not in subprocess.check_output(["ps", "-o", "stat=", "--ppid", str(supervisor)], text=True)
    eventually(lambda: len(engine.words("ps", "-aq")) == 3)


@pytest.mark.engines("podman5-rootless")
def test_podman_is_found_behind_a_docker_that_only_runs_it_or_chosen_beside_a_real_one(postern):
    postern.write(postern.bin / "docker", '#!/bin/sh\nexec podman "$@"\n', 0o755)
    postern.sh("true")
    postern.write(postern.bin / "docker", '#!/bin/sh\necho "Cannot connect to the Docker daemon" >&2; exit 1\n', 0o755)
    assert "no Docker engine answers" in postern.sh("true", status=125).stderr
    postern.environment["POSTERN_ENGINE"] = "podman"
    postern.up("box")
    postern.environment.update(POSTERN_ENGINE="pod", CONTAINERS_STORAGE_CONF=os.devnull)
    assert postern.inside("box", "echo here").stdout == "here\n"
    assert "write docker or podman" in postern.sh("true", status=125).stderr
    del postern.environment["POSTERN_ENGINE"]


@pytest.mark.engines("new")
def test_engine_that_only_its_command_reaches_is_used_through_that(postern, engine):
    """As with a `docker` that calls sudo, or an engine behind ssh."""
    postern.wrap("docker", f"export DOCKER_HOST={postern.environment.pop('DOCKER_HOST')}; unset DOCKER_CONTEXT")
    assert postern("run", "--", "sh", "-c", "cat; exit 3", input="hello", status=3).stdout == "hello"
    eventually(lambda: postern.statuses() == {})


@pytest.mark.engines("new")
def test_workload_runs_under_gvisor_with_the_sealed_network(postern, site):
    site.put("page", "hello")
    script = f"dmesg | head -n 1; {FETCH}; http_proxy= {FETCH}; http_proxy= busybox wget -q http://11.0.0.1/page"
    result = postern.sh(script, "--runtime", "runsc-hostinet", "--allow", "allowed.test", status=1)
    assert "gVisor" in result.stdout and result.stdout.endswith("hellohello") and len(site.requests) == 2
    postern("run", "--runtime", "runsc-hostinet", "--timeout", "1", "--", "sleep", "99", status=124)

    postern.relay.at("/create.*-workload", lambda call: call.body["HostConfig"].update(NetworkMode="bridge"))
    assert "goes around the seal" in postern.sh("touch ran", "--runtime", "runsc-hostinet", status=125).stderr
    assert "nosuch" in postern.sh("touch ran", "--runtime", "nosuch", status=125).stderr
    assert not (postern.project / "ran").exists()


@pytest.mark.engines("new")
def test_gvisors_own_network_stack_starts_nothing_and_the_cure_is_named(postern):
    words = postern.sh("touch ran", "--runtime", "runsc", status=125).stderr
    for stranded in re.findall(r"/proc/(\d+)/ns/net", words):  # runsc leaves these behind when its start fails
        shim = subprocess.run(["ps", "-o", "ppid=", "-p", stranded], capture_output=True, text=True).stdout.strip()
        children = subprocess.run(["pgrep", "-P", shim, "-f", "^runsc-"], capture_output=True, text=True).stdout.split()
        for pid in [*children, shim] if shim not in ("", "1") else [stranded]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
    assert "--network=host" in words and not (postern.project / "ran").exists()


@pytest.mark.engines("new")
def test_sidecar_alone_serves_under_gvisor(postern, engine, site, cleanup):
    site.put("page", "hello")
    postern("image")
    [sidecar] = engine.words("run", "--detach", "--runtime", "runsc-hostinet", "--add-host", "allowed.test:11.0.0.1",
                             "postern-sidecar", "--allow", "allowed.test")
    proxy = f"http://{engine.inspect(sidecar)['NetworkSettings']['Networks']['bridge']['IPAddress']}:3128"
    eventually(lambda: subprocess.run(["curl", "-sm", "5", "-x", proxy, "http://allowed.test/page"],
                                      capture_output=True).stdout == b"hello")
    engine.run("rm", "--force", sidecar)


@pytest.mark.engines("new")
@pytest.mark.parametrize("facts, name, options", [
    ({"SecurityOptions": ["name=selinux"]}, "selinux", ["no-new-privileges", "label=disable"]),
    ({"DockerRootDir": "/var/snap/docker/common/var-lib-docker"}, "snap", []),
    ({"OperatingSystem": "Docker Desktop"}, "desktop", ["no-new-privileges"]),
    ({"Name": "another-machine"}, "remote", ["no-new-privileges"]),
], ids=["selinux", "snap", "desktop", "remote"])
def test_doctor_names_what_the_engine_says_of_itself(postern, facts, name, options):
    postern.relay.claim(**facts)
    report, checks = report_of(postern)
    assert report["engine"][name] and checks[name]["result"] == "note"
    assert postern.relay.created("workload")["HostConfig"]["SecurityOpt"] == options
    assert postern.sh("grep NoNewPrivs /proc/self/status").stdout.split()[1] == "1"


@pytest.mark.engines("new")
def test_doctor_fails_where_the_workspace_is_not_ours(postern):
    elsewhere = postern.write("../elsewhere/file", "").parent

    def mount_another(call):
        for mount in call.body["HostConfig"]["Mounts"]:
            mount["Source"] = str(elsewhere) if mount["Target"] == "/workspace" else mount["Source"]

    postern.relay.at("/create.*-workload", mount_another)
    assert "does not arrive" in report_of(postern, status=1)[1]["workspace"]["text"]
    postern.relay.at("/create.*-workload", lambda call: call.body.update(User="77:77"))
    assert "cannot write" in report_of(postern, status=1)[1]["workspace"]["text"]
    postern.project.chmod(0o777)
    assert "belong to user 77" in report_of(postern, "--workspace", ".", status=1)[1]["workspace"]["text"]


@pytest.mark.engines("new")
def test_cpus_are_the_engines_and_are_left_out_where_it_has_no_quotas(postern):
    postern.relay.claim(NCPU=1)
    postern.sh("true", "--cpus", "8")
    assert postern.relay.created("workload")["HostConfig"]["NanoCpus"] == 10**9
    postern.relay.claim(CpuCfsQuota=False)
    assert postern.sh("true").stderr == "" and "CPUs is not applied" in postern.sh("true", "--cpus", "1").stderr
    assert not any("NanoCpus" in postern.relay.created(role)["HostConfig"] for role in ("workload", "sidecar"))


@pytest.mark.engines("new")
def test_image_is_made_for_the_engines_architecture(postern, engine):
    postern.relay.claim(Architecture="riscv64")
    folder = postern.folder / "lib/postern/riscv64"
    assert f"tarball for riscv64 to {folder}" in postern.sh("true", status=125).stderr
    for name in "postern-init", "postern-proxy":
        postern.write(folder / name, f"{name} for another machine")
    postern("image", "--tag", "foreign")
    assert engine.inspect("foreign")["Architecture"] == "riscv64"
    postern("image", "--arch", "riscv64", "--output", "files.tar")
    with tarfile.open(postern.project / "files.tar") as files:
        assert files.extractfile("postern-proxy").read() == b"postern-proxy for another machine"


@pytest.mark.engines("old", "podman4")
def test_archive_is_made_without_an_engine_and_any_loads_it(postern, engine):
    postern("image", "--archive", "image.tar", "--tag", "registry.test/team/sidecar:1")
    engine.run("load", input=(postern.project / "image.tar").read_bytes())
    assert b"postern" in engine.run("run", "--rm", "--network=none", "registry.test/team/sidecar:1", "--version").stdout


@pytest.mark.engines("new", "podman5-rootless-socket")
def test_proxy_serves_where_the_engine_keeps_low_ports_from_the_holder(postern, site):
    site.put("page", "hello")
    postern.relay.at("/create.*-holder", lambda call: call.body["HostConfig"].setdefault("Sysctls", {}).update(
        {"net.ipv4.ip_unprivileged_port_start": "1024"}))
    assert postern.sh(FETCH, "--allow", "allowed.test").stdout == "hello"
