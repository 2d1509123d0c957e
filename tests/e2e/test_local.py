"""The local backend: this machine's programs, and none of its secrets."""

import socket
import subprocess

import pytest

from lab.peers import is_readable

pytestmark = pytest.mark.backends("local")
NAMESPACES = " ".join(f"/proc/self/ns/{name}" for name in ("user", "mnt", "pid", "ipc", "net"))


@pytest.fixture(params=["user", "root"])
def anyone(request, postern, root_postern):
    return postern if request.param == "user" else root_postern


def test_sandbox_has_its_own_namespaces_and_no_power(anyone):
    inside = anyone.sh(f"readlink {NAMESPACES}").stdout.split()
    assert len(inside) == 5 and set(inside).isdisjoint(subprocess.getoutput(f"readlink {NAMESPACES}").split())
    privileges = anyone.sh("id -u; grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2")
    assert privileges.stdout.split() == [str(anyone.uid), "0" * 16, "0" * 16, "1", "2"]


def test_system_is_read_only_and_the_rest_is_fresh(anyone):
    anyone.write(anyone.home / ".ssh/id", "secret")
    output = anyone.sh("for place in /usr /etc / /.postern; do touch $place/x 2>/dev/null && echo $place; done; "
                       "test -w /proc/sys/kernel/core_pattern && echo sysctl; cat /proc/1/environ /etc/shadow; "
                       "find /run /var/tmp ~ -mindepth 1; ls /tmp; touch /tmp/x ~/x").stdout
    assert output == f"{anyone.folder.name}\n"


def test_host_socket_in_a_mount_is_covered_unless_it_is_the_mount(anyone, cleanup):
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(str(anyone.project / "agent.sock"))
    listener.listen()
    connect = ["/usr/bin/python3", "-c", "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"]
    anyone("run", "--", *connect, "agent.sock", status=1)
    assert not is_readable(listener)
    anyone("run", "--mount", "agent.sock:/run/agent", "--", *connect, "/run/agent")


def test_sidecar_sees_only_itself_and_the_resolvers_files(root_postern):
    sandbox = root_postern.up("box", "--env", "KEY=secret")
    bwrap = subprocess.getoutput(f"pgrep -P {sandbox['supervisor']} -f postern-proxy")
    pid = subprocess.getoutput(f"pgrep -P {bwrap}")
    files = subprocess.getoutput(f"cd /proc/{pid}/root && "
                                 "find . -path ./proc -prune -o ! -type d ! -name '*.so*' -print")
    assert sorted(files.split()) == ["./dev/urandom", "./etc/hosts", "./etc/resolv.conf", "./postern-proxy"]
    assert "secret" not in subprocess.getoutput(f"cat /proc/{pid}/environ")
    assert "secret" not in subprocess.getoutput(f"ps -ww -o args --ppid {sandbox['supervisor']}")


def test_tools_come_without_their_credentials(postern):
    for path, text in {
        ".cargo/bin/mycargo": "#!/bin/sh\ncat ~/.rustup/toolchains/stable", ".rustup/toolchains/stable": "rust ",
        ".pyenv/shims/mypython": "#!/bin/sh\ncat ~/.pyenv/versions/3", ".pyenv/versions/3": "python ",
        ".nvm/versions/node/v1/lib/npm": "#!/bin/sh\necho npm", ".local/bin/other": "",
        **dict.fromkeys([".cargo/credentials.toml", ".nvm/versions/node/v1/etc/npmrc", ".npmrc",
                         ".local/share/keyrings/login"], "secret"),
    }.items():
        postern.write(postern.home / path, text, 0o755)
    (postern.home / ".nvm/versions/node/v1/bin").mkdir()
    (postern.home / ".nvm/versions/node/v1/bin/mynpm").symlink_to("../lib/npm")
    folders = ".cargo/bin", ".pyenv/shims", ".nvm/versions/node/v1/bin", ".local/bin", ""
    postern.environment["PATH"] = "".join(f"{postern.home}/{each}:" for each in folders) + postern.environment["PATH"]

    assert "add --tools" in postern("run", "--", "mycargo", status=127).stderr
    assert "add --tools" in postern.sh("mycargo", status=127).stderr
    script = "mycargo; mypython; mynpm; grep -r secret ~; ! touch ~/.cargo/bin/x"
    assert postern.sh(script, "--tools").stdout == "rust python npm\n"
    assert postern.sh(script, "--tools", "--home", "kept").stdout == "rust python npm\n"


@pytest.mark.parametrize("step", ["postern-init", "postern-proxy"])
def test_up_clears_up_after_a_supervisor_killed_while_starting(postern, step):
    postern.wrap("bwrap", f'[[ $* != *{step}* ]] || kill -9 $PPID')
    assert "the supervisor ended while it started" in postern("up", "box", status=1).stderr
    assert list((postern.state / "sandboxes").iterdir()) == []
