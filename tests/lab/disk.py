"""A small disk of its own for an operator's state folder."""

import contextlib
import os
import subprocess


@contextlib.contextmanager
def small_state_disk(operator, options="size=24m"):
    """Yields the mount point. All sandboxes are taken down before it goes."""
    disk = operator.home / ".local"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", disk], check=True)
    try:
        yield disk
    finally:
        (disk / "filler").unlink(missing_ok=True)
        if names := operator.statuses():
            operator("down", "--discard", *names, status=None)
        if (operator.state / "gateway").exists():
            operator("gateway", "--stop")
        subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    """Takes every free block, in a file that the caller may remove."""
    with open(disk / "filler", "ab", buffering=0) as filler:
        with contextlib.suppress(OSError):
            while filler.write(bytes(1 << 16)):
                continue
    assert os.statvfs(disk).f_bavail == 0
    return disk / "filler"
