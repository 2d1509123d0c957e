"""What `scripts/package --arch aarch64` has built, on a real kernel for that architecture, with no network device."""

import pathlib
import shutil
import subprocess

import pytest

from lab.engine import PACKAGES

pytestmark = [pytest.mark.long, pytest.mark.once]

BUILD = pathlib.Path(__file__).resolve().parents[2] / "build/aarch64"
MACHINE = PACKAGES / "machine-aarch64"

# bubblewrap cannot leave the kernel's first root file system, so all is copied to another.
FIRST = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir /new; mount -t tmpfs -o mode=755 root /new; cp -a /bin /lib /usr /etc /test /new; exec switch_root /new /test
"""
TEST = """#!/bin/sh
mkdir -p /proc /dev /sys /tmp /home/dev; chown 1000:1000 /home/dev; chmod 1777 /tmp
mount -t proc proc /proc; mount -t devtmpfs dev /dev; mount -t sysfs sys /sys; ip link set lo up
export HOME=/home/dev PATH=/usr/bin:/bin; cd; uname -m
su dev -c 'postern demo </dev/null; echo "demo: $?"
    mkdir work; cd work; postern run -- grep Seccomp: /proc/self/status; cat ../.local/state/postern/logs/*'
poweroff -f
"""


def test_package_is_for_arm64():
    [package] = BUILD.glob("postern_*.deb")
    assert subprocess.check_output(["dpkg-deb", "--field", package, "Architecture"], text=True) == "arm64\n"
    assert "postern-run.1.gz" in subprocess.check_output(["dpkg-deb", "--contents", package], text=True)


def test_demo_and_a_sandbox_run_with_the_confinement_on(tmp_path):
    tree = tmp_path / "tree"
    shutil.copytree(MACHINE, tree, symlinks=True, ignore=shutil.ignore_patterns("boot", "modules", "share", "gconv"))
    subprocess.run(["tar", "-xf", *BUILD.glob("postern-*.tar.gz"), "-C", tree / "usr", "--strip-components=1"],
                   check=True)
    files = {"init": FIRST, "test": TEST, "etc/passwd": "dev:x:1000:1000::/home/dev:/bin/sh\n", "etc/hosts": "",
             "etc/group": "dev:x:1000:\n", "etc/resolv.conf": "nameserver 127.0.0.53\n"}
    for name, text in files.items():
        (tree / name).write_text(text)
        (tree / name).chmod(0o755)
    subprocess.run("find . | cpio --quiet -o -H newc >../initrd", shell=True, cwd=tree, check=True)

    output = subprocess.run(
        ["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a57", "-smp", "2", "-m", "1024", "-nodefaults",
         "-display", "none", "-serial", "stdio", "-no-reboot", "-kernel", *MACHINE.glob("boot/vmlinuz-*"),
         "-initrd", tmp_path / "initrd", "-append", "quiet panic=-1"],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600).stdout
    for words in "aarch64", "demo: 0", "Seccomp:\t2", '"confinement":"seccomp,landlock"':
        assert words in output, output
