"""A virtual machine with systemd and cgroup v2, under software emulation. It reaches the lab, and nothing else."""

import contextlib
import shlex
import subprocess
import time

from lab.engine import PACKAGES

FILES = PACKAGES / "machine"
SSH_PORT = 2222
PATIENCE = "systemd.default_device_timeout_sec=600 systemd.default_timeout_start_sec=600"


class Machine:
    """It has the users root and dev. Its disk does not change."""

    def __init__(self, folder):
        self.console = folder / "console"
        self.process = subprocess.Popen([
            "qemu-system-x86_64", "-accel", "tcg,thread=multi", "-machine", "q35", "-cpu", "qemu64", "-smp", "2",
            "-m", "3072", "-nodefaults", "-display", "none", "-no-reboot", "-serial", f"file:{self.console}",
            "-kernel", FILES / "kernel", "-initrd", FILES / "initrd", "-device", "virtio-rng-pci",
            "-append", f"root=/dev/vda rw console=ttyS0 quiet mitigations=off panic=-1 systemd.ssh_auto=no {PATIENCE}",
            "-drive", f"file={FILES}/disk,format=raw,if=virtio,snapshot=on",
            "-netdev", f"user,id=lab,ipv6=off,hostfwd=tcp:127.0.0.1:{SSH_PORT}-10.0.2.15:22",
            "-device", "virtio-net-pci,netdev=lab,romfile="], stdin=subprocess.DEVNULL)
        deadline = time.monotonic() + 600
        while self.run("test ! -e /run/nologin", user="root", status=None).returncode != 0:
            assert self.process.poll() is None and time.monotonic() < deadline, self.console.read_text()
            time.sleep(1)

    @staticmethod
    def run(script, user="dev", status=0, input=b"", timeout=900):
        """In a login session of its own. Both outputs come back as one text."""
        options = ["IdentitiesOnly=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR",
                   "KexAlgorithms=curve25519-sha256", "ConnectTimeout=20"]
        result = subprocess.run(["ssh", "-F", "none", "-i", FILES / "key", "-p", str(SSH_PORT),
                                 *(f"-o{option}" for option in options), f"{user}@127.0.0.1",
                                 f"bash -e -c {shlex.quote(script)}"],
                                input=input, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=timeout)
        result.stdout = result.stdout.decode(errors="replace")
        assert status in (None, result.returncode), (result.returncode, result.stdout)
        return result

    @contextlib.contextmanager
    def changed(self, how, undo):
        self.run(how, user="root")
        try:
            yield
        finally:
            self.run(undo, user="root")

    def close(self):
        self.process.kill()
        self.process.wait()
