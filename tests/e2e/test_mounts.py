"""What a sandbox may see and change of the host's files."""

import os

import pytest

from lab.peers import eventually
from lab.sidecar import check_log, parse_log

local_only = pytest.mark.backends("local")


def which_succeed(postern, attempts, *flags):
    script = "".join(f"({attempt}) 2>/dev/null && echo {number}\n" for number, attempt in enumerate(attempts))
    return [attempts[int(number)] for number in postern.sh(script + "true", *flags).stdout.split()]


def test_workspace_and_mounts_are_where_and_how_they_were_asked_for(postern):
    odd = postern.write('../a, "b" c/file', "read me").parent
    out = postern.write("../out/old", "").parent
    output = postern.sh("pwd; cat /in/file; echo a >made; echo b >/deep/out/made; ! echo c >/in/file",
                        "--mount", f"{odd}:/in:ro", "--mount", "../out:/deep/out").stdout
    assert output == f"{'/workspace' if postern.engine else postern.project}\nread me"
    assert [file.read_text() for file in (postern.project / "made", out / "made", odd / "file")] == [
        "a\n", "b\n", "read me"]


def test_policy_and_half_a_git_folder_cannot_be_changed_or_swapped(postern):
    postern.write(".git/config", "[core]\n")
    postern.write("conf/deep/policy.yaml", "network: {}\n")
    allowed = ["echo x >conf/deep/other", "test -s conf/deep/policy.yaml"]
    assert which_succeed(postern, [
        "echo x >.git/HEAD", "echo x >>.git/config", "mv .git old", "echo x >>conf/deep/policy.yaml",
        "echo x >>/again/conf/deep/policy.yaml", "echo x >>/again/.git/config", "mv conf/deep conf/old", "mv conf old",
        "ln conf/deep/policy.yaml alias", *allowed], "--config", "conf/deep/policy.yaml", "--mount",
                         ".:/again") == allowed


def test_posterns_own_programs_cannot_be_changed_or_swapped(postern):
    assert which_succeed(postern, ["echo x >>/ours/postern-deerflow", "mv /ours/postern /ours/old",
                                   "rm -f /ours/postern-proxy", "chmod 0 /ours/postern-init", "touch /ours/new"],
                         "--mount", f"{postern.bin}:/ours") == ["touch /ours/new"]


def test_sandbox_ends_when_the_host_replaces_a_program_that_was_read_only(postern):
    postern.up("box", "--mount", f"{postern.bin}:/ours")
    postern.up("careful", "--mount", f"{postern.bin}:/ours:ro")
    postern.write(postern.bin / "new", "").rename(postern.bin / "postern-deerflow")
    eventually(lambda: postern.statuses() == {"box": "dead", "careful": "running"})
    assert "postern-deerflow was replaced on the host" in postern.inside("box", "true", status=125).stderr


def test_policy_that_an_editor_replaced_is_not_trusted_unseen(postern):
    postern.write("policy.yaml", "network:\n  allow_domains: [a.test]\n")
    postern.up("box", "--workspace", ".", "--config", "policy.yaml")
    assert "is the sandbox's policy" in postern.inside("box", "echo >>policy.yaml || true").stderr
    postern.shell("sed -i s/a.test/b.test/ policy.yaml")
    postern.inside("box", "echo '  enforce: false' >>policy.yaml")
    assert "enforce: false" in postern("reload", "box", "--config", "policy.yaml", status=2).stderr
    postern("down", "box")
    assert "enforce: false" in postern.sh("true", "--config", "policy.yaml", status=125).stderr
    postern.shell("sed -i /enforce/d policy.yaml")
    postern("check", "--accept", "--config", "policy.yaml")
    postern.sh("true", "--config", "policy.yaml")


@local_only
def test_up_does_not_adopt_a_sandbox_that_can_write_the_policy_file(postern):
    postern.write("policy.yaml", "network: {}\n")
    postern.up("box", "--workspace", ".")
    assert "read-only policy file" in postern("up", "box", "--workspace", ".", "--config", "policy.yaml",
                                              status=1).stderr


def test_mount_points_in_the_workspace_are_the_operators(postern):
    postern.write("../file", "")
    postern.sh("true", "--mount", ".:/w", "--mount", "../file:/w/sub/point")
    assert {(postern.project / name).stat().st_uid for name in ("sub", "sub/point")} == {postern.project.stat().st_uid}


def test_audit_log_in_the_workspace_is_out_of_reach_and_outlives_the_sandbox(postern):
    assert which_succeed(postern, ["grep -q start logs.jsonl", "rm logs.jsonl", "mv logs.jsonl old",
                                   f"ls {postern.state}", "echo x >>logs.jsonl; false"], "--audit", "logs.jsonl") == []
    check_log(parse_log((postern.project / "logs.jsonl").read_bytes()))


def test_named_home_is_kept_and_others_are_fresh(postern):
    postern.sh("echo kept >~/note", "--home", "mine")
    assert postern.sh("cat ~/note", "--home", "mine").stdout == "kept\n"
    assert postern.sh("ls -A ~; touch ~/new").stdout == ""


@local_only
@pytest.mark.parametrize("flags, cause", [
    (["--workspace", "../home"], "it is the home folder"),
    (["--mount", "..:/x:ro"], "it contains the home folder"),
    (["--mount", "link:/x"], "it is the home folder"),
    (["--mount", "../home/.local:/x"], "it contains Postern's state folder"),
    (["--mount", "../home/.local/state/postern/logs:/x"], "a part of Postern's state"),
    (["--mount", "../runtime:/x"], "it is the runtime folder"),
    (["--mount", "/run:/x"], "it is the runtime folder"),
    (["--mount", "../runtime/docker.sock:/x"], "Docker's socket"),
    (["--mount", ".:/usr/nowhere"], "inside a read-only folder"),
    (["--mount", "nowhere:/x"], '"nowhere": No such file'),
    (["--mount", ".:relative"], "write SRC:DST"),
    (["--mount", ".:/x:readonly"], "write SRC:DST"),
    (["--mount", ".:/.postern/x"], "the sandbox needs that place"),
    (["--mount", ".:/x", "--mount", ".:/x/"], "two mounts"),
    (["--mount", ".:/x", "--mount", ".:/x/link/y"], "is a symbolic link"),
    (["--workspace", "/etc"], "cannot be the workspace"),
    (["--config", "link/policy.yaml"], "could redirect the symbolic link"),
    (["--config", "../twin.yaml"], "a hard link"),
    (["--audit", "link/log"], "could redirect the symbolic link"),
    (["--home", "../x"], "--home cannot be"),
    (["--mode", "open"], "for Docker only"),
    (["--user", "root"], "for Docker only"),
])
def test_unsafe_request_is_refused_with_its_cause(postern, flags, cause):
    postern.environment["XDG_RUNTIME_DIR"] = str(postern.write("../runtime/docker.sock", "").parent)
    (postern.project / "link").symlink_to(postern.write("../home/policy.yaml", "network: {}\n").parent)
    os.link(postern.write("twin.yaml", "network: {}\n"), postern.folder / "twin.yaml")
    assert cause in postern.sh("touch ran", *flags, status=125).stderr
    assert not (postern.project / "ran").exists()


@local_only
def test_links_that_a_sandbox_left_in_git_lead_nowhere(postern):
    secret = postern.write("../home/.ssh/key", "secret").parent
    postern.sh(f"mkdir .git && ln -s {secret} .git/hooks")
    assert which_succeed(postern, ["cat .git/hooks/key", "rm .git/hooks", f"ls {secret}"]) == []
    (postern.project / ".git").rename(postern.project / "old")
    (postern.project / ".git").symlink_to(secret)
    assert which_succeed(postern, ["cat .git/key", f"ls {secret}"]) == []
