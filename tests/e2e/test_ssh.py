"""--ssh lends the operator's ssh agent for one host, and never a key."""

import contextlib
import subprocess

import pytest

from lab.peers import eventually
from lab.servers import SshServer

pytestmark = [pytest.mark.once, pytest.mark.heavy]

FLAGS = ["--ssh", "lab@allowed.test:2222"]
SOCKET = "/.postern-files/ssh-agent"


@pytest.fixture
def key_type():
    return "ed25519"


@pytest.fixture
def servers(checkout, dns, cleanup, tmp_path, key_type):
    """Two that the operator knows, and that both take the key in the operator's agent."""
    operator, found = checkout.operator, []
    for name, address in ("allowed.test", "11.0.0.1"), ("other.test", "11.0.0.2"):
        (tmp_path / name).mkdir()
        dns.add(name, address)
        found.append(cleanup.enter_context(contextlib.closing(SshServer(tmp_path / name, (address, 2222), key_type))))
        subprocess.run(["git", "init", "-q", "--bare", tmp_path / name / "project.git"], check=True)
    (tmp_path / "other.test/client_key.pub").write_text((tmp_path / "allowed.test/client_key.pub").read_text())
    operator.write(operator.home / ".ssh/id", found[0].client_key, 0o600)
    operator.write(operator.home / ".ssh/known_hosts",
                   f"[allowed.test]:2222 {found[0].host_key}[other.test]:2222 {found[1].host_key}")
    # ssh asks the system, and not $HOME, where its files are.
    for program in "ssh", "ssh-keygen", "ssh-add":
        operator.wrap(program, """exec bwrap --dev-bind / / --ro-bind-data 7 /etc/passwd "$real" "$@" \\
            7<<<"operator:x:$UID:$UID::$HOME:/bin/sh" """)
    socket = operator.home / "agent"
    agent = cleanup.enter_context(operator.start_program("ssh-agent", "-D", "-a", socket))
    cleanup.callback(agent.kill)
    eventually(socket.exists)
    operator.environment["SSH_AUTH_SOCK"] = str(socket)
    checkout.host(
        "ssh-keygen -Hf ~/.ssh/known_hosts; ssh-add ~/.ssh/id; git remote add origin allowed.test:project.git")
    return found


@pytest.mark.parametrize("key_type", ["ed25519", "ecdsa", "rsa"])
def test_one_flag_pushes(checkout, servers, tmp_path):
    checkout.run("git push -qu origin main; fails grep -rs 'PRIVATE KEY' ~ /.postern-files /etc/ssh", *FLAGS)
    assert (tmp_path / "allowed.test/project.git/refs/heads/main").exists()
    assert checkout.host("git rev-parse --abbrev-ref @{u}") == "origin/main"


def test_agent_is_good_for_nothing_else(checkout, servers):
    public = checkout.host("ssh-add -L")
    checkout.operator.write("key.pub", public)
    checkout.operator.write("known", f"[other.test]:2222 {servers[1].host_key}")
    result = checkout.run(f"""export SSH_AUTH_SOCK={SOCKET}
        fails ssh-add -l; fails ssh-add -D; fails ssh-add -T key.pub; fails ssh-keygen -Y sign -n git -f key.pub top
        ssh -A allowed.test 'ssh-add -l || echo not forwarded'
        ssh -p 2222 -o UserKnownHostsFile=known -o ProxyCommand='postern connect %h %p' -i key.pub -o BatchMode=yes \\
            lab@other.test echo got in || echo refused""", *FLAGS, "--service", "tcp://other.test:2222")
    assert result.stdout.splitlines()[-2:] == ["not forwarded", "refused"] and "Permission denied" in result.stderr
    assert public.split()[1] not in result.stdout and "SHA256:" not in result.stdout
    assert not (checkout.folder / "top.sig").exists() and checkout.host("ssh-add -L") == public
    assert checkout.run("ssh other.test echo got in", "--ssh", "lab@other.test:2222").stdout == "got in\n"


def test_changed_host_key_is_refused(checkout, servers):
    checkout.operator.write(checkout.operator.home / ".ssh/known_hosts", f"[allowed.test]:2222 {servers[1].host_key}")
    assert "Host key verification failed" in checkout.run("git fetch", *FLAGS, status=128).stderr


def test_alias_of_the_operators_config_works(checkout, servers):
    checkout.operator.write(checkout.operator.home / ".ssh/config",
                            "Host work\n HostName allowed.test\n User lab\n Port 2222\n")
    assert checkout.run("ssh work echo got in", "--ssh", "work").stdout == "got in\n"


@pytest.mark.backends("local")
def test_what_is_missing_is_named(checkout, servers):
    assert "known_hosts has no key of new.test" in checkout.run("true", "--ssh", "new.test", status=125).stderr
    assert "--ssh cannot be" in checkout.run("true", "--ssh=-oProxyCommand=x", status=125).stderr
    del checkout.operator.environment["SSH_AUTH_SOCK"]
    assert "no ssh agent runs" in checkout.run("true", *FLAGS).stderr
