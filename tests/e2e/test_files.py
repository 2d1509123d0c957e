"""`read`, `write` and `list`, and sandboxes that try to lead them astray."""

import json
import os
import random
import subprocess

import pytest

from lab.peers import eventually

SWAPPER = """/usr/bin/python3 -c "
import ctypes, os
os.mkdir('folder'); open('folder/secret', 'w').write('decoy'); os.symlink('{home}', 'link')
os.mkfifo('fifo'); open('file', 'w').write('decoy'); os.symlink('ro', 'to-ro'); os.mkdir('rw')
print(flush=True)
while True:
    for one, other in (b'folder', b'link'), (b'file', b'fifo'), (b'rw', b'to-ro'):
        ctypes.CDLL(None).renameat2(-100, one, -100, other, 2)"
"""


@pytest.fixture
def box(postern):
    postern.write(postern.home / "secret", "the host's")
    postern.write(postern.folder / "shelf/book", "book")
    postern.write(".git/config", "safe")
    postern.up("box", "--workspace", ".", "--mount", f"{postern.folder}/shelf:/workspace/ro:ro", "--tmpfs", "/mem:1m",
               "--config", postern.write("policy.yaml", "network: {}"))
    return postern


def test_any_bytes_go_both_ways_under_any_name(box):
    data, name = random.Random(6).randbytes(3 << 20), b"new/deep/\xff \x1b[2J\n.bin"
    box("write", "box", name, input=data, text=False)
    assert box("read", "box", b"/workspace/" + name, text=False).stdout == data
    assert box.inside("box", "cat new/deep/*", text=False).stdout == data
    [entry] = json.loads(box("list", "box", "new/deep", "--json").stdout)
    assert (bytes.fromhex(entry["name_hex"]), entry["type"], entry["size"]) == (name[9:], "file", len(data))
    assert box("list", "box", "new/deep").stdout.endswith(r"\xff \x1b[2J\x0a.bin" + "\n")
    assert [(each["operation"], each["decision"]) for each in box.records("file")] == [
        (word, "allow") for word in ("write", "read", "list", "list")]

    box.inside("box", "ln -s /workspace/ro/book absolute; ln -s new/../ro near; ln -s made dangling")
    assert [box("read", "box", path).stdout for path in ("absolute", "near/book", "near/../ro/./book")] == ["book"] * 3
    box("write", "box", "dangling", input="through")
    assert (box.project / "made").read_text() == "through" and (box.project / "dangling").is_symlink()


@pytest.mark.backends("local")
def test_name_cannot_turn_or_hide_text_in_a_listing_or_a_message(box):
    name, shown = "grüß\u202etxt\u200b\u2028.sh", r"grüß\xe2\x80\xaetxt\xe2\x80\x8b\xe2\x80\xa8.sh"
    box.inside("box", f"mkdir odd && ln -s '{name}' 'odd/{name}'")
    assert box("list", "box", "odd").stdout.endswith(f"{shown} -> {shown}\n")
    listing = box("list", "box", "odd", "--json").stdout
    assert listing.isascii() and json.loads(listing)[0]["name"] == name
    assert shown in box("read", "box", f"odd/{name}", status=1).stderr


@pytest.mark.backends("local")
def test_write_is_all_or_nothing_and_keeps_the_mode(box):
    script = box.write("script", "old", 0o4750)
    writer = box.start("write", "box", "script", stdin=subprocess.PIPE)
    writer.stdin.write("x" * (1 << 20))
    writer.stdin.flush()
    before = sorted(os.listdir(box.project))
    writer.kill()
    writer.wait()
    assert script.read_text() == "old" and before == [".git", "policy.yaml", "ro", "script"]
    box("write", "box", "script", input="new")
    assert (script.read_text(), script.stat().st_mode & 0o7777) == ("new", 0o750)


def test_nothing_leads_outside_past_a_read_only_mount_or_into_a_hang(box):
    box.inside("box",
               f"ln -s {box.home} home; ln -s ../home/secret up; ln -s ro/book book; ln -s loop loop; mkfifo fifo;"
               "ln -s /dev/zero zero; ln -s /proc/self/root/etc/passwd magic; ln -s .git/config config;"
               "ln -s /usr/bin/python3 python")
    for operation, path, words, reason in [
        ("read", "../etc/passwd", "leads out", "path_escape"), ("read", "home/secret", "not among", "not_mounted"),
        ("read", "python", "not among", "not_mounted"), ("write", "~/a", "only a shell", None),
        ("write", "new/.", "a folder's", None),
        ("write", "up", "leads out", "path_escape"), ("list", "home", "not among", "not_mounted"),
        ("read", "zero", "leads out", "path_escape"), ("read", "magic", "leads out", "path_escape"),
        ("write", "new/../../home/new", "leads out", "path_escape"),
        ("read", f"{box.home}/secret", "not among", "not_mounted"), ("write", "/mem/a", "memory", "not_mounted"),
        ("write", "ro/new/file", "read-only", "read_only"), ("write", "book", "read-only", "read_only"),
        ("write", "config", "read-only", "read_only"), ("write", ".git/hooks/pre-commit", "read-only", "read_only"),
        ("write", "policy.yaml", "read-only", "read_only"), ("read", "loop", "loop", None),
        ("read", "fifo", "not a regular file", None), ("write", "fifo", "not a regular file", None),
        ("list", "fifo", "Not a directory", None), ("read", ".", "a folder", None), ("write", "a/", "a folder's", None),
        ("read", "none", "No such file", None), ("read", "a/" * 3000, "too long", None),
    ]:
        result = box(operation, "box", path, status=1)
        assert words in result.stderr and result.stdout == "" and box.records("file")[-1].get("reason") == reason, path
    assert not (box.project / "new").exists() and os.listdir(box.folder / "shelf") == ["book"]


@pytest.mark.once
@pytest.mark.backends("local", "new")
def test_swap_during_the_call_gains_nothing(box):
    swapper = box.start("exec", "box", "--", "sh", "-c", SWAPPER.format(home=box.home))
    swapper.stdout.readline()
    outputs = set()
    for _ in range(30):
        outputs |= {box("read", "box", path, status=None).stdout for path in ("folder/secret", "file")}
        for path in "folder/planted", "rw/planted":
            box("write", "box", path, status=None)
    assert outputs == {"", "decoy"} and swapper.poll() is None
    assert not (box.home / "planted").exists() and os.listdir(box.folder / "shelf") == ["book"]


@pytest.mark.backends("local")
def test_device_lease_and_growing_file_hold_nothing_up(root_postern):
    root_postern.up("box", "--workspace", ".", "--audit", "log.jsonl")
    assert "not among" in root_postern("read", "box", "log.jsonl", status=1).stderr
    os.mknod(root_postern.project / "device", 0o20666, 0)  # a whiteout, which needs no privilege
    assert "not a regular file" in root_postern("read", "box", "device", status=1).stderr
    holder = root_postern.start("exec", "box", "--", "/usr/bin/python3", "-c", """
import fcntl, signal, time
signal.signal(signal.SIGIO, signal.SIG_IGN)
leased, growing = open("leased", "w"), open("growing", "w")
fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
for size in range(1, 10 ** 6):
    growing.truncate(size << 16)
    time.sleep(0.05)""")
    growing = root_postern.project / "growing"
    eventually(lambda: growing.exists() and growing.stat().st_size)
    assert "lease" in root_postern("read", "box", "leased", status=1).stderr
    assert len(root_postern("read", "box", "growing").stdout) % 65536 == 0 and holder.poll() is None


def test_log_has_each_command_and_its_arguments_only_on_request(postern):
    postern.sh("exit 3 # hunter2", status=3)
    assert "hunter2" not in postern("audit", "--all", "--json").stdout
    assert [(each["program"], each["command"]) for each in postern.records("exec")] == [("sh", 1)]
    assert postern.records("exec_end")[0]["status"] == 3
    postern.sh("true # hunter2 " + "é" * 9000, "--audit-arguments")
    assert "exec sh -c true # hunter2 " in postern("audit").stdout
    assert [each["truncated"] for each in postern.records("exec") if "arguments" in each] == [True]
