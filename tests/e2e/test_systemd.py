"""In a virtual machine with systemd, cgroup v2 and AppArmor, with Postern installed from the tarball."""

import contextlib
import io
import json
import pathlib
import re
import shlex
import subprocess
import tarfile
import time

import pytest

from lab.machine import Machine

pytestmark = [pytest.mark.long, pytest.mark.once]

ROOT = pathlib.Path(__file__).resolve().parents[2]
HOG = "dd if=/dev/zero of=/dev/null bs={}M count=1"
USER_SERVICE = "systemd-run --quiet --user --wait --pipe --collect --same-dir"
SYSTEM_SERVICE = "systemd-run --quiet --wait --pipe --collect --setenv=HOME=/root --working-directory=/srv"
DEVS_SERVICE = "systemd-run --quiet --wait --pipe --collect --uid=dev --working-directory=/home/dev/work"
CGROUPS = "find /sys/fs/cgroup -type d -regex '.*/postern-[0-9a-f]+[.scope]*'"

# Who logs in, and what the caller of `postern` runs in.
PLACES = {
    "ssh": ("dev", ""),
    "desktop": ("dev", "systemd-run --quiet --user --scope --slice=app"),
    "user-service": ("dev", USER_SERVICE),
    "delegated-user-service": ("dev", f"{USER_SERVICE} -p Delegate=yes"),
    "roots-ssh": ("root", ""),
    "system-service": ("root", SYSTEM_SERVICE),
    "delegated-service": ("root", f"{DEVS_SERVICE} -p Delegate=yes"),
}


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    with contextlib.closing(Machine(tmp_path_factory.mktemp("machine"))) as machine:
        [tarball] = (ROOT / "build/test").glob("postern-*.tar.gz")
        machine.run(
            "tar -xz -C /usr/local --strip-components=1; install -d -o dev -g dev /home/dev/work; mkdir -p work",
            user="root", input=tarball.read_bytes())
        yield machine


@pytest.fixture
def machine(booted):
    yield booted
    assert within_a_minute(lambda: booted.run(CGROUPS, user="root").stdout == "")


def within_a_minute(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(1)
    return result


def run_in(machine, place, script, *properties, **options):
    user, unit = PLACES[place]
    flags = " ".join(f"-p {each}" for each in properties)
    command = shlex.quote(script.replace("$", "$$") if "--wait" in unit else script)
    return machine.run(f"cd work; {unit} {flags} sh -ec {command}", user=user, **options)


def checks_of(output):
    return {each["check"]: each["result"] for each in json.loads(output)["checks"]}


@pytest.mark.parametrize("place", PLACES)
def test_each_limit_holds_with_no_recipe(machine, place):
    checks = checks_of(run_in(machine, place, "postern doctor --json").stdout)
    assert [checks[name] for name in ("workspace", "memory", "cpus", "processes")] == ["ok"] * 4
    assert "warning" not in checks


def test_memory_kill_is_reported_and_the_sandbox_and_its_limits_outlast_it_and_a_reload(machine):
    result = run_in(machine, "user-service", f"""postern up box --memory 64m
        systemctl --user daemon-reload
        postern exec box -- {HOG.format(200)} || postern exec box -- echo lives; postern down box""")
    assert "ran out of memory" in result.stdout and "lives" in result.stdout


@pytest.mark.parametrize("place", ["desktop", "user-service", "delegated-user-service", "system-service",
                                   "delegated-service"])
def test_callers_own_limit_is_not_loosened(machine, place):
    result = run_in(machine, place, f"postern run --processes 64 --cpus 1 -- {HOG.format(300)}", "MemoryMax=150M",
                    "OOMPolicy=continue", status=137)
    assert ("Delegate=yes" in result.stdout and "memory.max" in result.stdout) != ("delegated" in place)


def test_service_that_can_have_no_cgroup_is_told_what_to_do(machine):
    assert "Delegate=yes" in machine.run(f"{DEVS_SERVICE} postern run --cpus 1 -- true", user="root").stdout


TICKING = ("postern up box --workspace . --block mkfs --freeze-after 1 -- "
           "sh -c 'while :; do echo >>ticks; sleep 0.1; done'")
GROWTH = "a=$(wc -l <ticks); sleep 2; echo growth $(($(wc -l <ticks) - a))"
FREEZE = "postern exec box -- mkfs || true"


def test_cgroups_freezer_holds_the_sandbox_and_its_kill_ends_it(machine):
    output = run_in(machine, "ssh", f"""{TICKING}; {FREEZE}; {GROWTH}; cat $({CGROUPS})/processes/cgroup.events
        postern resume box; {GROWTH}; {FREEZE}
        pkill -CONT -f 'echo >>tick[s]' --ns $(head -n 1 $({CGROUPS})/processes/cgroup.procs); {GROWTH}
        a=$(wc -l <ticks); postern down box; echo growth $(($(wc -l <ticks) - a))""").stdout
    assert "frozen 1" in output
    assert [int(each) > 0 for each in re.findall(r"growth (\d+)", output)] == [False, True, False, False]


def test_frozen_sandbox_ends_with_its_supervisor(machine):
    run_in(machine, "ssh", f"""{TICKING}; {FREEZE}; kill -9 $(postern ls --json | jq .[0].supervisor)""")
    assert within_a_minute(lambda: machine.run(CGROUPS).stdout == "")
    machine.run("postern gc")


def test_sandbox_outlasts_a_logout_or_warns_that_it_will_not(machine):
    assert "warning" not in run_in(machine, "ssh", "postern up box --memory 64m").stdout
    time.sleep(20)  # systemd stops a user's manager 10 s after the last session
    assert machine.run("postern exec box -- echo lives; postern down box").stdout.startswith("lives")

    setting = "/etc/systemd/logind.conf.d/lab.conf"
    with machine.changed(f"printf '[Login]\\nKillUserProcesses=yes\\n' | install -D /dev/stdin {setting}; "
                         "systemctl restart systemd-logind", f"rm {setting}; systemctl restart systemd-logind"):
        assert "ends when you log out" in run_in(machine, "ssh", "postern up box --memory 64m").stdout
        assert within_a_minute(lambda: "running" not in machine.run("postern ls").stdout)
        with machine.changed("loginctl enable-linger dev", "loginctl disable-linger dev"):
            assert "warning" not in run_in(machine, "desktop", "postern gc; postern up box --memory 64m").stdout
            time.sleep(20)
            assert machine.run("postern exec box -- echo lives; postern down box").stdout.startswith("lives")


def test_gateways_unit_serves_comes_back_after_a_kill_and_stays_down_after_a_stop(machine):
    output = machine.run("""
        answers() { for _ in $(seq 60); do postern approvals --json 2>/dev/null && return; sleep 1; done; false; }
        systemctl --user enable --now postern-gateway; answers
        systemctl --user kill --signal KILL postern-gateway; sleep 1; answers
        postern gateway --stop; sleep 5
        systemctl --user show -p ActiveState -p Result postern-gateway
        systemctl --user disable postern-gateway""").stdout
    assert "ActiveState=inactive" in output and "Result=success" in output


def test_apparmor_profile_lets_postern_work_and_gives_a_sandbox_no_user_namespace(machine):
    """This kernel has AppArmor's rule for user namespaces, but not Ubuntu's switch that applies it to everyone."""
    profile = "/usr/local/share/postern/apparmor/postern"
    with machine.changed(f"apparmor_parser --replace {profile}", f"apparmor_parser --remove {profile}"):
        checks = checks_of(machine.run("postern doctor --json").stdout)
        assert [checks[name] for name in ("transparent", "workspace", "memory")] == ["ok"] * 3
        machine.run("postern demo </dev/null")
        output = run_in(machine, "ssh", "postern run --permit browsers --secret KEY@a.test -- "
                        "sh -c 'cat /proc/self/attr/current; unshare --user true || echo refused'"
                        .replace("postern run", "KEY=made-up-key-of-some-length postern run")).stdout
        assert "postern-sandbox" in output and "refused" in output
        assert machine.run("bwrap --dev-bind / / cat /proc/self/attr/current").stdout == "unconfined\n"


MAKE_IMAGE = """mkdir -p tree/bin; cp /usr/bin/busybox tree/bin; ln -sf busybox tree/bin/sh
    tar -C tree -c . | {} import - tools >/dev/null 2>&1"""
ENGINES = {  # Docker comes after rootful Podman, whose bridges its firewall rules would close
    "podman": ("root", "export POSTERN_ENGINE=podman", "podman"),
    "docker": ("root", "systemctl start docker", "docker"),
    "rootless-docker": ("dev", "PATH=$PATH:/usr/sbin systemd-run --quiet --user -E PATH -p Delegate=yes -u docker "
                        "/usr/share/docker.io/contrib/dockerd-rootless.sh; "
                        "export DOCKER_HOST=unix:///run/user/1000/docker.sock; "
                        "until docker version >/dev/null 2>&1; do sleep 2; done", "docker"),
    "rootless-podman": ("dev", "export POSTERN_ENGINE=podman", "podman"),
}


@pytest.mark.parametrize("name", ENGINES)
def test_engine_holds_each_limit(machine, name):
    user, start, command = ENGINES[name]
    script = f"{start}; {MAKE_IMAGE.format(command)}; postern doctor --json --image tools"
    checks = checks_of(machine.run(script, user=user).stdout)
    assert [checks[name] for name in ("transparent", "workspace", "memory", "cpus", "processes")] == ["ok"] * 5


def test_launchers_own_tests_pass(machine):
    files = subprocess.check_output(["git", "ls-files", "tests", "docs"], cwd=ROOT, text=True).split()
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tests:
        for name in files:
            tests.add(ROOT / name, name)
    suites = " ".join(f"tests/e2e/test_{name}.py" for name in ("local", "proof", "resources", "run", "tripwires"))
    machine.run(f"""rm -rf /srv/postern; mkdir -p /srv/postern/build/test; cd /srv/postern; tar -x
        ln -s /usr/local/bin build/test/bin
        tests/lab/enter python3 -m pytest -q --tb=short {suites}""", user="root", input=archive.getvalue(),
                timeout=3600)
