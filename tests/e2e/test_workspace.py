"""Private workspaces, mounts from the file, DeerFlow's layout, and the log of what changes."""

import json
import os
import pathlib
import signal

import pytest

from lab.peers import eventually


@pytest.mark.backends("local", "new")
def test_each_instance_has_a_private_workspace_that_down_keeps_unless_told(postern):
    first = postern.up("box")
    assert postern.up("box") == first
    assert postern.inside("box", "pwd; echo one >result").stdout == "/workspace\n"
    assert f"stays at {first['workspace']}" in postern("up", "box", "--replace", "--allow", "a.test").stderr
    postern.inside("box", "! test -e result && mkdir -p locked/in && chmod 0 locked")
    postern("down", "box", "--discard")
    assert [each.read_text() for each in (postern.state / "workspaces").glob("*/*")] == ["one\n"]

    postern.sh("test -e result", "--workspace", first["workspace"])
    postern.up("empty")
    assert "stays" not in postern("down", "empty").stderr and len(os.listdir(postern.state / "workspaces")) == 1
    postern.up("own", "--workspace", postern.write("kept/file", "").parent)
    assert "of your own" in postern("down", "own", "--discard").stderr and (postern.project / "kept/file").exists()


def test_deerflows_keys_and_layout(postern):
    postern.write(postern.home / "conf/data/fact", "fact")
    postern.write("thread/uploads/given", "given")
    postern.environment["KEY"] = "secret"
    config = postern.write(postern.home / "conf/config.yaml", """
sandbox:
  use: deerflow.community.aio_sandbox:AioSandboxProvider
  mounts:
    - {host_path: data, container_path: /mnt/data, read_only: true}
    - {container_path: /scratch, tmpfs: 1 MiB}
  environment: {API_KEY: $KEY, DEBUG: false, EMPTY: "", HASH: $$2b}
""")
    postern.up("box", "--config", config, "--layout", "deerflow", "--workspace", "thread")
    assert postern.inside("box", "pwd; cat /mnt/data/fact ../uploads/given; echo $API_KEY $DEBUG ${EMPTY+set}$HASH;"
                          "echo made >../outputs/made").stdout.splitlines() == [
        "/mnt/user-data/workspace", "factgivensecret false set$2b"]
    assert (postern.project / "thread/outputs/made").stat().st_uid == postern.project.stat().st_uid
    for script in "touch /mnt/data/new", "touch ../uploads/new", "head -c 2000000 /dev/zero >/scratch/big":
        assert postern.inside("box", script, status=None).returncode != 0
    table = {line.split()[1]: line.split()[3] for line in postern.inside("box", "cat /proc/mounts").stdout.splitlines()}
    for target in ["/scratch"] + ([] if postern.engine else ["/mnt/data", "/mnt/user-data/outputs"]):
        assert "nosuid,nodev" in table[target]
    assert [each["name"] for each in json.loads(postern("list", "box", "..", "--json").stdout)] == [
        "outputs", "uploads", "workspace"]
    assert "uploads is read-only" in postern("write", "box", "../uploads/given", status=1).stderr
    assert "secret" not in (postern.state / "sandboxes/box.json").read_text()


@pytest.mark.backends("local")
@pytest.mark.parametrize("text, words", [
    ("mounts: [{host_path: /no/such, container_path: /a}]", '"/no/such": No such file'),
    ("mounts: [{host_path: /opt}]", "needs a container_path"), ("resources: {memroy: 1g}", 'mean "memory"'),
    ("resources: {memory: 512}", "with a unit"), ("freze_after: 3", 'mean "freeze_after"'),
    ("environment: [A=b]", "NAME: value"), ("commands: {block_if_contains: rm}", "must be a list"),
    ("idle_timeout: soon", "like 15m"), ("permit: [everything]", "debuggers or browsers")])
def test_mistake_in_the_file_is_named(postern, text, words):
    assert words in postern("up", "box", "--config", postern.write("a.yaml", text), status=2).stderr
    assert not list(postern.state.glob("workspaces/*"))


@pytest.mark.backends("local")
def test_every_setting_counts_in_the_digest_alike_from_the_file_and_from_flags(postern):
    flags = {"--memory": "1g", "--cpus": "0.5", "--processes": "99", "--open-files": "99", "--timeout": "2m",
             "--idle-timeout": "1h", "--permit": "debuggers", "--block": "mkfs", "--freeze-after": "2",
             "--tmpfs": "/scratch:1m", "--layout": "deerflow", "--env": "A=b"}
    words = [f"{flag}={value}" for flag, value in flags.items()] + ["--audit-files", "--audit-arguments"]
    postern.up("box", "--config", postern.write(postern.home / "a.yaml", json.dumps({
        "resources": {"memory": "1 GiB", "cpus": 0.5, "processes": 99, "open_files": 99}, "idle_timeout": 3600,
        "commands": {"timeout": 120, "block_if_contains": ["mkfs"]}, "permit": ["debuggers"], "freeze_after": 2,
        "mounts": [{"container_path": "/scratch", "tmpfs": "1 MiB"}], "layout": "deerflow", "environment": {"A": "b"},
        "audit_files": True, "audit_arguments": True})))
    assert "already up" in postern("up", "box", *words).stderr
    for word in words:
        assert "differs" in postern("up", "box", *set(words) - {word}, status=1).stderr


@pytest.mark.backends("new")
@pytest.mark.parametrize("user", ["root", "5151"])
def test_files_of_another_user_stay_usable(postern, user):
    workspace = pathlib.Path(postern.up("box", "--user", user)["workspace"])
    postern.inside("box", "mkdir folder; echo theirs >folder/file")
    made = (workspace / "folder").stat()
    assert made.st_uid == postern.uid or made.st_mode & 0o007 == 0o007
    postern("write", "box", "ours/file", input="ours")
    postern.inside("box", "echo more >>ours/file; touch ours/other")
    postern("down", "box", "--discard")


def changes(postern):
    return [(each["operation"], each["path"].removeprefix("/workspace/")) for each in postern.records("change")]


def test_audit_files_follows_new_and_moved_folders_and_no_link(postern):
    postern.write("old/file", "")
    postern.up("box", "--workspace", ".", "--audit-files")
    postern.inside("box", f"echo a >new; echo b >>old/file; mkdir -p a/b; touch a/b/c; ln -s {postern.home} home")
    postern.inside("box", "mv a z")
    postern.write(postern.home / "private", "")
    postern.inside("box", r"rm z/b/c; chmod +x new; touch $(printf 'odd\033')")
    seen = changes(postern)
    assert {("created", "new"), ("changed", "old/file"), ("created", "a/b/c"), ("removed", "a"), ("created", "z"),
            ("removed", "z/b/c"), ("changed", "new"), ("created", r"odd\x1b")} <= set(seen)
    (postern.project / "z").rename(postern.home / "z")
    postern.write(postern.home / "z/b/private", "")
    postern("write", "box", "new", input="again")
    postern.inside("box", "true")
    assert not [path for _, path in changes(postern) if "private" in path or "#" in path]
    assert postern.records("change_overflow") == []


@pytest.mark.backends("local")
def test_audit_files_says_when_it_overflowed_and_crowds_out_no_refusal(postern):
    postern.environment["POSTERN_LOG_MIB"] = "4"
    supervisor = postern.up("box", "--workspace", ".", "--audit-files")["supervisor"]
    queue = int(pathlib.Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    os.kill(supervisor, signal.SIGSTOP)
    for number in range(queue):
        (postern.project / str(number % 2)).touch()
        (postern.project / str(number % 2)).unlink()
    postern.write("late/file", "")
    os.kill(supervisor, signal.SIGCONT)
    eventually(lambda: any("faster" in each["detail"] for each in postern.records("change_overflow")))
    assert "1 connection was refused" in postern.inside("box", "busybox wget -q http://a.test/", status=1).stderr
    assert sum(each.get("lost", 0) for each in postern.records("change_overflow")) > 0 < len(changes(postern)) < 1000


@pytest.mark.backends("local")
def test_log_in_the_workspace_does_not_record_itself(postern):
    postern.sh("touch file", "--audit-files", "--audit", "log.jsonl")
    assert {json.loads(line).get("path") for line in (postern.project / "log.jsonl").open()} == {
        None, f"{postern.project}/file"}
