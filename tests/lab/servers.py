"""Real servers from the distribution, which tests/lab/fetch-peers has unpacked."""

import contextlib
import os
import pathlib
import socket
import subprocess

from lab.peers import eventually

PEERS = pathlib.Path(__file__).resolve().parents[2] / "build/packages/peers"
ENVIRONMENT = {**os.environ, "LD_LIBRARY_PATH": ":".join(map(str, [*PEERS.glob("usr/lib/*-linux-*"), PEERS / "usr/lib",
                                                                   *PEERS.glob("lib/*-linux-*")]))}


def squid_files(peers=PEERS):
    return f"""
cache deny all
cache_log /dev/null
pid_filename none
pinger_enable off
shutdown_lifetime 0 seconds
visible_hostname lab
mime_table {peers}/usr/share/squid/mime.conf
icon_directory {peers}/usr/share/squid/icons
error_directory {peers}/usr/share/squid-langpack/templates
unlinkd_program {peers}/usr/lib/squid/unlinkd
logfile_daemon {peers}/usr/lib/squid/log_file_daemon
"""


class Server:
    """Runs as the user `lab`, whom only it knows, so that it has no privileges to drop."""

    def __init__(self, folder, address, command):
        (folder / "passwd").write_text(f"lab:x:4300:4300::{folder}:/bin/sh\n")
        self.process = subprocess.Popen(
            ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--unshare-pid", "--uid", "4300", "--gid", "4300",
             "--die-with-parent", "--tmpfs", "/dev/shm", "--ro-bind", folder / "passwd", "/etc/passwd", *command],
            cwd=folder, env=ENVIRONMENT)
        eventually(lambda: self._listens(address))

    def _listens(self, address):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    def close(self):
        self.process.kill()
        self.process.wait()


class Squid(Server):
    """Wants the user `agent` with this password, and tunnels to port 443 only, as Squid does by default."""

    PASSWORD = "s3cr:t p@ss"

    def __init__(self, folder, address):
        digest = subprocess.check_output(["openssl", "passwd", "-apr1", self.PASSWORD], text=True)
        (folder / "users").write_text(f"agent:{digest}")
        (folder / "squid.conf").write_text(f"""{squid_files()}
http_port {address[0]}:{address[1]}
auth_param basic program {PEERS}/usr/lib/squid/basic_ncsa_auth {folder}/users
acl known proxy_auth REQUIRED
acl tls port 443
http_access deny !tls
http_access allow known
access_log stdio:{folder}/access.log
""")
        self.log = folder / "access.log"
        super().__init__(folder, address, [PEERS / "usr/sbin/squid", "-N", "-f", folder / "squid.conf"])


class SshServer(Server):
    def __init__(self, folder, address, key_type="ed25519"):
        for name in "host_key", "client_key":
            subprocess.run(["ssh-keygen", "-qt", key_type, "-N", "", "-f", folder / name], check=True)
        self.client_key = (folder / "client_key").read_text()
        self.host_key = (folder / "host_key.pub").read_text()
        options = {"ListenAddress": "%s:%d" % address, "HostKey": folder / "host_key", "StrictModes": "no",
                   "AuthorizedKeysFile": folder / "client_key.pub", "PidFile": "none", "LogLevel": "QUIET"}
        options |= {"SshdSessionPath": each for each in PEERS.glob("usr/lib/openssh/sshd-session")}
        options |= {"SshdAuthPath": each for each in PEERS.glob("usr/lib/openssh/sshd-auth")}
        (folder / "sshd.conf").write_text("".join(f"{key} {value}\n" for key, value in options.items()))
        super().__init__(folder, address, [PEERS / "usr/sbin/sshd", "-De", "-f", folder / "sshd.conf"])


class PostgreSql(Server):
    """Trusts the user `lab` from anywhere."""

    PROGRAMS = PEERS.parent / "postgresql/bin"

    def __init__(self, folder, address):
        script = f"""{self.PROGRAMS}/initdb --no-sync -A trust -U lab data >/dev/null &&
            echo 'host all all all trust' >>data/pg_hba.conf &&
            exec {self.PROGRAMS}/postgres -D data -F -h {address[0]} -p {address[1]} -k '' 2>log"""
        super().__init__(folder, address, ["sh", "-c", script])
        eventually(lambda: "ready to accept" in (folder / "log").read_text())


@contextlib.contextmanager
def bench_origins(programs):
    """The fast origin of tests/bench, on ports 443 and 80."""
    with contextlib.ExitStack() as stack:
        for port in "443", "80":
            origin = stack.enter_context(subprocess.Popen([programs / "bench-origin", port], stdout=subprocess.PIPE))
            stack.callback(origin.kill)
            origin.stdout.readline()
        yield
