"""Ordinary git works in a sandbox, in every layout, and what it does reaches the host."""

import os
import signal

import pytest

from lab import registries
from lab.checkout import FIRST_COMMIT
from lab.peers import eventually

pytestmark = pytest.mark.once

TOKEN = "ghp_" + os.urandom(18).hex()
COMMIT = "echo more >>file; git add file; git commit -qm second"
SUBMODULE = """git init -q ../library; git -C ../library commit -q --allow-empty -m library
    git -c protocol.file.allow=always submodule add -q ../library library; git commit -qm submodule"""
LAYOUTS = {
    "plain": ("", "."),
    "subfolder": ("", "src"),
    "linked worktree": ("git worktree add -q ../linked", "../linked"),
    "subfolder of a worktree": ("git worktree add -q ../linked", "../linked/src"),
    "worktree of a bare repository": ("git clone -q --bare . ../bare; git -C ../bare worktree add -q ../tree",
                                      "../tree"),
    "submodule": (SUBMODULE, "library"),
    "packed": ("git gc -q", "."),
    "detached": ("git checkout -q --detach", "."),
    "shallow": ("git commit -q --allow-empty -m more; git clone -q --depth 1 file://$PWD ../shallow", "../shallow"),
    "sparse": ("git sparse-checkout set --sparse-index other", "."),
    "split index": ("git config core.splitIndex true; git update-index --split-index", "."),
    "sha256": ("git init -q --object-format=sha256 ../new; git -C ../new commit -q --allow-empty -m first", "../new"),
    "unborn": ("git init -q ../new", "../new"),
    "separate git folder": ("git init -q --separate-git-dir ../apart.git", "."),
}


@pytest.fixture
def remote(site, checkout):
    checkout.operator.environment["GITHUB_TOKEN"] = TOKEN
    return registries.serve_repository(site, "project", TOKEN)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_commit_has_the_operators_name_and_reaches_the_host(checkout, layout):
    script, folder = LAYOUTS[layout]
    checkout.host(script or "true")
    checkout.run(f'test -z "$(git status --porcelain)"; {COMMIT}', cwd=folder)
    assert checkout.host(f"cd {folder}; git fsck 2>/dev/null >&2; git log -1 --format='%s %an %ae'; git status -s") == (
        "second Lab Operator operator@lab.test")
    assert list(checkout.operator.state.glob("git/*")) == []


@pytest.mark.heavy
def test_reftable_repository_works(checkout, with_clients):
    checkout.flags = with_clients("git")
    environment = checkout.operator.environment
    environment["PATH"] = f"{checkout.operator.folder}/git/bin:{environment['PATH']}"
    checkout.host("git refs migrate --ref-format=reftable; git branch old")
    checkout.run(f"git branch -D old; git checkout -qb work; {COMMIT}; git tag done")
    assert checkout.host("""git log -1 --format=%s; git for-each-ref --format='%(refname:short)'
        git branch --show-current; git status --porcelain""").split() == [
        "second", "main", "work", "done", "work"]


def test_subfolder_leaves_the_rest_of_the_checkout_read_only(checkout):
    result = checkout.run("cat ../top; fails touch ../new", cwd="src")
    assert result.stdout == "top\n" and "the rest of the checkout" in result.stderr
    assert f"a write was stopped: {checkout.folder}/new is in the read-only mount" in result.stderr
    checkout.run("fails test -e ../top; fails git status", "--workspace-only", cwd="src")
    checkout.run("touch ../new", "--workspace", "..", "--workdir", "src", cwd="src")


def test_branches_stashes_tags_and_a_rebase_reach_the_host(checkout):
    checkout.run(f"""git checkout -qb work; {COMMIT}; git branch -m topic; git tag -am release v1
        git checkout -q main; echo two >top; git commit -qam other; git checkout -q topic; git rebase -q main
        echo unsaved >top; git stash -q; echo later >top; git stash -q; git branch gone; git gc -q; git branch -qD gone
        git notes add -m note; echo staged >new; git add new""")
    assert checkout.host("git branch --format='%(refname:short)'; git tag; git log --format=%s").split() == [
        "main", "topic", "v1", "second", "other", "first"]
    assert checkout.host("git status --porcelain; git notes show; git show stash@{1}:top").split() == [
        "A", "new", "note", "unsaved"]
    assert "rebase (finish)" in checkout.host("git reflog; git fsck")


def test_merge_with_a_conflict_is_finished_on_the_host(checkout):
    checkout.run("""git checkout -qb work; echo a >top; git commit -qam a; git checkout -q main; echo b >top
        git commit -qam b; fails git merge work""")
    assert checkout.host("git status --porcelain") == "UU top"
    assert len(checkout.host("echo c >top; git commit -qam merged; git log -1 --format=%p").split()) == 2


def test_one_flag_pushes_over_https_and_the_upstream_reaches_the_host(checkout, remote):
    result = checkout.run(f"""git remote add origin https://github.com/project.git; git fetch -q
        git checkout -qb work; {COMMIT}; git push -qu origin work; git checkout -q master
        env; cat .git/config $GIT_CONFIG_SYSTEM""", "--secret", "GITHUB_TOKEN@github.com")
    assert TOKEN not in result.stdout + result.stderr
    assert (remote / "refs/heads/work").read_text().strip() == checkout.host("git rev-parse work")
    assert checkout.host("git rev-parse --abbrev-ref work@{u} master@{u}; git remote get-url origin").split() == [
        "origin/work", "origin/master", "https://github.com/project.git"]


def test_remote_written_for_ssh_is_pushed_to_with_the_secret(checkout, remote):
    checkout.host("git remote add origin git@github.com:project.git")
    checkout.run("git push -q origin main", "--secret", "GITHUB_TOKEN@github.com")
    assert (remote / "refs/heads/main").exists()


def test_credentials_in_the_hosts_config_stay_out(checkout):
    checkout.host(f"""git remote add origin https://me:{TOKEN}@github.com/project.git
        git config http.extraHeader 'Authorization: {TOKEN}'; git config --global github.token {TOKEN}""")
    result = checkout.run(f"fails grep -rs {TOKEN} .git /.postern-*; git remote get-url origin")
    assert result.stdout == "https://github.com/project.git\n"
    assert TOKEN in checkout.host("git remote get-url origin")


def test_submodule_is_added_and_committed_in(checkout, remote):
    checkout.run(f"""git submodule add -q https://github.com/project.git library; git commit -qm added
        cd library; {COMMIT}; cd ..; git commit -qam moved""", "--allow", "github.com")
    assert checkout.host("git status --porcelain; git -C library log -1 --format=%s; git -C library fsck") == "second"
    checkout.run("git submodule deinit -q -f library; git submodule update -q --init; test -e library/file")
    assert checkout.host("git status --porcelain; git -C library log -1 --format=%s") == "second"


def test_worktree_that_the_sandbox_adds_in_the_workspace_works_on_the_host(checkout):
    checkout.run(f"git worktree add -q trees/work; cd trees/work; {COMMIT}")
    assert checkout.host("git log -1 --format=%s work; git -C trees/work status --porcelain") == "second"


def test_worktree_beside_the_workspace_is_named_and_its_commits_are_kept(checkout):
    result = checkout.run(f"git worktree add -q ~/work; cd ~/work; {COMMIT}")
    assert "ends with the sandbox" in result.stderr and "/work" in result.stderr
    assert checkout.host("git log -1 --format=%s work") == "second"


@pytest.mark.heavy
def test_lfs_stores_its_objects_on_the_host(checkout):
    checkout.run(
        "git lfs install; git lfs track '*.bin'; head -c 99999 /dev/urandom >big.bin; git add .; git commit -qm big")
    assert checkout.host("git lfs install >/dev/null; rm big.bin; git checkout -q big.bin; wc -c <big.bin") == "99999"
    assert checkout.run("rm big.bin; git checkout -q big.bin; wc -c <big.bin").stdout == "99999\n"


@pytest.mark.heavy
@pytest.mark.parametrize("install", [
    "node /clients/husky/node_modules/husky/bin.js; echo 'touch ran' >.husky/pre-commit",
    """echo 'repos: [{repo: local, hooks: [{id: a, name: a, entry: touch ran, language: system, always_run: true}]}]' \\
        >.pre-commit-config.yaml; git add .; pre-commit install"""], ids=["husky", "pre-commit"])
def test_hook_manager_works_inside_and_not_on_the_host(checkout, with_clients, install):
    checkout.flags = with_clients("husky")
    result = checkout.run(f"{install}; {COMMIT}; rm ran")
    assert "git may run it as a hook" in result.stderr
    checkout.host("git commit -q --allow-empty -m host; test ! -e ran")


def test_hosts_hooks_run_inside_also_through_a_link(checkout):
    checkout.operator.write("hooks/pre-commit", "#!/bin/sh\ntouch ran\n", 0o755)
    checkout.host("rm -r .git/hooks; ln -s ../hooks .git/hooks; git add hooks; git commit -qm hooks; rm ran")
    result = checkout.run(f"{COMMIT}; rm ran; echo >>hooks/pre-commit")
    assert f"check {checkout.folder}/hooks before" in result.stderr


@pytest.mark.each_engine
def test_host_and_sandbox_take_turns_and_nothing_ends_it(checkout):
    policy = checkout.operator.write("postern.yaml", "network: {}\n")
    checkout.up("--config", policy)
    checkout.host(f"""git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main
        git config core.abbrev 12; git worktree add -q ../other; {COMMIT}; git gc -q --prune=now
        sed -i 's/{{}}/{{mode: allowlist}}/' postern.yaml""")
    assert checkout.inside(
        "git log -1 --format=%s; git rev-parse --abbrev-ref @{u}; git status --porcelain -uno").split() == [
        "second", "origin/main"]
    checkout.inside("git commit -q --allow-empty -m third")
    assert checkout.host("git log -1 --format=%s; git gc -q --prune=now") == "third"
    assert checkout.inside("git fsck --no-dangling; git log --format=%s").split() == ["third", "second", "first"]
    assert checkout.operator.statuses() == {"box": "running"}


def test_commit_reaches_the_host_while_the_command_runs(checkout):
    process = checkout.operator.start("run", *checkout.flags, "--", "sh", "-c", f"""{COMMIT}
        until git rev-parse -q --verify answer; do sleep 0.05; done""")
    checkout.await_host("git log -1 --format=%s", "second")
    checkout.host("git branch answer")
    assert process.wait(30) == 0


def test_both_sides_move_one_branch_and_neither_commit_is_lost(checkout):
    checkout.up()
    checkout.operator.write(".git/refs/heads/main.lock", "")
    checkout.inside("git commit -q --allow-empty -m inside")
    checkout.host(
        "git commit-tree -p main -m outside main^{tree} >.git/refs/heads/main.lock; mv .git/refs/heads/main{.lock,}")
    checkout.operator("down", "box")
    assert set(checkout.host("git log --all --format=%s").split()) == {"first", "inside", "outside"}
    assert checkout.host("git log -1 --format=%s main") == "outside"


@pytest.mark.each_engine
def test_no_commit_is_lost_when_all_of_postern_is_killed(checkout):
    checkout.up("--", "sh", "-c",
                f"until test -e go; do sleep 0.05; done; {COMMIT}; git branch kept; touch done; sleep 600")
    helpers = checkout.operator.own_processes()
    for pid in helpers:
        os.kill(pid, signal.SIGSTOP)
    checkout.operator.write("go", "")
    eventually((checkout.folder / "done").exists)
    for pid in helpers:
        os.kill(pid, signal.SIGKILL)
    assert checkout.host("git log -1 --format=%s") == "first"
    eventually(lambda: checkout.operator.statuses() == {"box": "dead"})
    checkout.operator("gc")
    assert checkout.host("git log -1 --format=%s kept; git status --porcelain -uno; git fsck") == "second"


def test_repository_that_the_sandbox_makes_works_and_is_listed(checkout):
    checkout.host("mkdir ../empty")
    result = checkout.run(f"git init -q; {FIRST_COMMIT}", cwd="../empty")
    assert "empty/.git before you work there: a git repository" in result.stderr


CONFLICT = "git checkout -qb work; echo a >top; git commit -qam a; git checkout -q main; echo b >top; git commit -qam b"


@pytest.mark.parametrize("backend_flag", ["--merge", "--apply"])
def test_rebase_is_begun_on_one_side_and_finished_on_the_other(checkout, backend_flag):
    finish = "echo c >top; git add top; GIT_EDITOR=true git rebase --continue"
    checkout.host(f"{CONFLICT}; git branch again; git rebase {backend_flag} work || true")
    checkout.run(finish)
    assert "rebas" not in checkout.host("git status")
    checkout.run(f"git checkout -q again; echo unsaved >src/file; fails git rebase {backend_flag} --autostash work")
    checkout.host(finish)
    assert checkout.host("git branch --show-current; git status -s").split() == ["again", "M", "src/file"]


def test_moved_submodule_works_on_the_host(checkout):
    checkout.host(SUBMODULE)
    checkout.run("git mv library src/library; git commit -qm moved")
    assert checkout.host("git status -s; git -C src/library log --format=%s") == "library"


def test_users_stashes_and_reflogs_are_not_lost_unnoticed(checkout):
    stash = checkout.host(f"{COMMIT}; echo mine >top; git stash -q; git rev-parse --short=12 stash")
    assert checkout.run("echo its >top; git stash -q; git stash pop -q").stderr == ""
    result = checkout.run("git stash clear; git reset -q --hard HEAD~; git reflog expire --expire=now --all")
    assert f"git stash store {stash}" in result.stderr and "second" in checkout.host("git reflog main")


def test_commits_follow_a_project_that_is_renamed_and_outlast_one_that_is_removed(checkout):
    checkout.host("git clone -q . ../first; git clone -q . ../doomed")
    checkout.operator.up("box", "--workspace", "../first", *checkout.flags)
    checkout.inside("true")
    checkout.host("mv ../first ../renamed")
    checkout.inside(COMMIT)
    checkout.operator("down", "box")
    assert checkout.host("git -C ../renamed log -1 --format=%s") == "second"

    checkout.operator.up("box", "--workspace", "../doomed", *checkout.flags)
    checkout.inside(COMMIT)
    checkout.host("rm -rf ../doomed")
    assert "/rescued/" in checkout.operator("down", "box").stderr
    assert list(checkout.operator.state.glob("rescued/*/objects/??/*"))


def test_worktree_that_the_host_adds_meanwhile_works_inside(checkout):
    checkout.up()
    checkout.host("git worktree add -q added")
    assert checkout.inside("git -C added branch --show-current") == "added"


def test_switch_of_branches_from_a_subfolder_is_explained(checkout):
    checkout.host(CONFLICT)
    assert "git could not change the files outside" in checkout.run("git checkout work || true", cwd="src").stderr
