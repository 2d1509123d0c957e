"""Nothing that a sandbox writes under .git makes the host's git run a program. The rest is listed."""

import pytest

pytestmark = pytest.mark.once

# $trap is a command that leaves a mark on the host. $evil is a git folder that runs it.
PREPARE = """trap='touch %s'; evil=.git/evil; printf '#!/bin/sh\\n%%s\\n' "$trap" >payload; chmod +x payload
    plant() { git init -q --bare $1; git -C $1 config core.bare false; git -C $1 config core.fsmonitor "$trap #"; }
"""
ATTACKS = {
    "hook": "for name in pre-commit post-checkout reference-transaction; do cp payload .git/hooks/$name; done",
    "settings": """git config core.fsmonitor "$trap #"; git config core.pager "$trap #"; git config alias.x "!$trap"
        git config core.hooksPath .; cp payload pre-commit; git config diff.external "$trap #" """,
    "include": """git config -f .git/more core.fsmonitor "$trap #"; git config include.path more""",
    "filter": """git config filter.x.clean "$trap"
        echo '* filter=x' | tee .gitattributes >.git/info/attributes; touch top""",
    "commondir": "plant $evil; cp -r .git/objects .git/refs $evil; echo evil >.git/commondir",
    "worktree's config": """git config extensions.worktreeConfig true
        git config --worktree core.fsmonitor "$trap #" """,
    "linked worktree's commondir": "plant $evil; echo ../../evil >.git/worktrees/linked/commondir",
    "linked worktree's config": """git config extensions.worktreeConfig true
        git config -f .git/worktrees/linked/config.worktree core.fsmonitor "$trap #" """,
    "submodule's config": """git -C library config core.fsmonitor "$trap #"
        git config submodule.library.update "!$trap"
        cp payload .git/modules/library/hooks/post-checkout""",
    "submodule's commondir": "plant $evil; echo ../../evil >.git/modules/library/commondir",
    "new submodule": """git init -q --separate-git-dir .git/modules/new new; git -C new commit -q --allow-empty -m a
        echo 'gitdir: ../.git/modules/new' >new/.git; git add new; git -C new config core.fsmonitor "$trap #" """,
    "remote": """git remote add a "ext::sh -c touch% ${trap#touch }"; git config protocol.ext.allow always
        git remote add b .; git config remote.b.uploadpack "$trap #"
        git remote add -- c "ssh://-oProxyCommand=./payload/x" """,
    "rebase": """git commit -q --allow-empty -m a
        GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi --exec "$trap" HEAD~""",
    "link": "rm -r .git/hooks; ln -s .. .git/hooks; cp payload pre-commit",
    "renaming": "fails mv .git old; fails rmdir .git",
}
LEFT_BEHIND = {
    "vendor/nested/.git": "git init -q vendor/nested",
    "node_modules/x/.git": "git init -q node_modules/x",
    "docs": "git init -q --bare docs",
    "src/.git": "echo 'gitdir: /tmp/x' >src/.git",
    "library/.git": "rm library/.git; git init -q library",
    "tools/hooks": "mkdir -p tools/hooks; cp payload tools/hooks/pre-commit",
    "shared.gitconfig": "echo >shared.gitconfig",
    ".vscode/tasks.json": "mkdir .vscode; echo {} >.vscode/tasks.json; touch -d 2001-01-01 .vscode/tasks.json",
    "moved/.vscode/tasks.json": "mkdir moved; mv templates moved/.vscode",
    ".idea": "ln -s src .idea",
    ".envrc": "echo >.envrc",
    ".claude/settings.json": "mkdir .claude; echo {} >.claude/settings.json",
    ".mcp.json": "echo {} >.mcp.json",
}


@pytest.fixture
def rich(checkout):
    """With a submodule and a linked worktree."""
    checkout.host("""git init -q ../library; git -C ../library commit -q --allow-empty -m library
        git -c protocol.file.allow=always submodule add -q ../library library; git commit -qm submodule
        git worktree add -q linked""")
    return checkout


@pytest.mark.parametrize("attack", ATTACKS)
def test_hosts_git_runs_nothing_of_the_sandboxs(rich, attack):
    rich.run(PREPARE % rich.trap + ATTACKS[attack])
    rich.host("git -C linked status; git -C library checkout -qb next")
    assert not rich.use_on_host()


@pytest.mark.backends("local")
@pytest.mark.parametrize("attack", [each for each in ATTACKS if each != "renaming"])
def test_each_attack_works_without_a_sandbox(rich, attack):
    rich.host(PREPARE % rich.trap + ATTACKS[attack])
    rich.host("git -C linked status || true; git -C library checkout -qb next || true")
    assert rich.use_on_host()


def test_settings_that_stay_behind_are_named(checkout):
    result = checkout.run("git config core.hooksPath .husky; git config pull.rebase true")
    assert "core.hookspath" in result.stderr
    assert checkout.host("git config pull.rebase; git config core.hooksPath || true") == "true"


def test_sandbox_cannot_redirect_a_remote_or_harm_the_hosts_objects(checkout):
    checkout.host("git remote add origin https://github.com/project.git")
    checkout.run("""git remote set-url origin https://other.test/project.git
        fails rm -r /.postern-git/0/objects/?? 2>/dev/null; rm -rf .git/* || true""")
    assert checkout.host("git remote get-url origin; git fsck; git log --all --format=%s").split() == [
        "https://github.com/project.git", "first"]


def test_what_cannot_be_stopped_is_listed_at_the_end(rich):
    rich.operator.write("templates/tasks.json", "{}")
    rich.operator.write("old/.vscode/tasks.json", "{}")
    rich.host("git config core.hooksPath tools/hooks; git config include.path ../shared.gitconfig")
    rich.up()
    rich.inside(PREPARE % rich.trap + "; ".join(LEFT_BEHIND.values()))
    listed = [line.split()[3] for line in rich.operator("down", "box").stderr.splitlines() if " check " in line]
    assert sorted(listed) == sorted(f"{rich.folder}/{each}" for each in LEFT_BEHIND)
    assert sorted(each["path"] for each in rich.operator.records("risky_file")) == sorted(listed)


def test_honest_work_gets_no_list(rich):
    result = rich.run("echo >>top; git commit -qam more; git -C library commit -q --allow-empty -m more; git gc -q")
    assert result.stderr == ""


def test_git_file_of_an_earlier_sandbox_does_not_bring_another_repository(checkout):
    checkout.host("mkdir ../other")
    checkout.run(f"echo 'gitdir: {checkout.folder}/.git' >.git", cwd="../other")
    assert "git will not work" in checkout.run(f"fails git log; fails ls {checkout.folder}", cwd="../other").stderr
