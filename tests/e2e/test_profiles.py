"""Profiles and layers, with a script in the place of an agent."""

import json

import jsonschema
import pytest
import yaml

from lab.terminal import Terminal

pytestmark = pytest.mark.once

NAMES = ["claude", "codex", "gemini", "opencode"]
PROFILE = {"network": {"allow_domains": ["allowed.test"], "deny_domains": ["quiet.test", "loud.test"]},
           "environment": {"ONE": "profile", "TWO": "profile", "THREE": "profile"},
           "run": {"command": ["sh", "-c"], "home": "mine", "quiet": ["quiet.test"]}}


def write_profile(operator, name="mine", profile=PROFILE):
    return operator.write(operator.home / f".config/postern/agents/{name}.yaml", json.dumps(profile))


@pytest.mark.parametrize("name", NAMES)
def test_shown_profile_is_a_valid_file_that_means_the_same(operator, schema, name):
    shown = operator("agent", "--show", name).stdout
    jsonschema.validate(yaml.safe_load(shown), schema)
    built_in = operator("check", "--agent", name)
    assert operator("check", "--config", operator.write("copy.yaml", shown)).stdout == built_in.stdout
    assert built_in.stderr == ""


def test_own_profiles_are_listed_and_come_first(operator):
    own = write_profile(operator, "claude")
    write_profile(operator)
    rows = dict(line.split(None, 1) for line in operator("agent", "--list").stdout.splitlines()[1:])
    assert list(rows) == ["claude", "codex", "gemini", "mine", "opencode"] and rows["claude"] == str(own)
    assert operator("agent", "claude", "--", "echo own").stdout == "own\n"


@pytest.mark.parametrize("arguments, words", [
    (["claud"], "did you mean claude"), ([], "name a profile"), (["../x"], "a profile's name"),
    (["claude", "resume"], "put -- in front"), (["codex"], "codex is not on your PATH"), (["bare"], "has no command")])
def test_mistake_is_named(operator, arguments, words):
    write_profile(operator, "bare", {"network": {}})
    operator.environment["PATH"] = str(operator.bin)
    operator.bin.joinpath("setpriv").symlink_to("/usr/bin/setpriv")
    operator.bin.joinpath("unshare").symlink_to("/usr/bin/unshare")
    assert words in operator("agent", *arguments, status=125).stderr


def test_layers_add_up_and_the_last_value_wins(postern):
    write_profile(postern)
    postern.write(postern.home / "notes", "from home\n")
    postern.write("../a.yaml", "network: {allow_domains: [a.test]}\nenvironment: {TWO: a, THREE: a}")
    postern.write(postern.home / "b.yaml", """network: {allow_domains: [b.test]}
mounts: [{host_path: ~/notes, container_path: ~/notes, read_only: true}]""")
    layers = "--config", "../a.yaml", "--config=~/b.yaml", "--allow", "flag.test"
    result = postern("agent", "mine", *layers, "--env", "THREE=flag", "--", "echo $ONE $TWO $THREE; cat ~/notes; pwd")
    assert result.stdout == f"profile a flag\nfrom home\n{postern.project}\n"
    lines = postern("check", "--agent", "mine", *layers, "allowed.test", "a.test", "b.test",
                    "flag.test").stdout.splitlines()
    assert [word in line for word, line in zip(["mine.yaml", "a.yaml", "b.yaml", "flag"], lines)] == [True] * 4
    assert "profile claude" in postern("check", "--agent", "claude", "platform.claude.com").stdout


def test_first_start_is_introduced_and_so_is_a_change(postern):
    write_profile(postern)
    terminal = Terminal(postern, "agent", "mine", "--non-interactive", "--", "touch started")
    terminal.expect(rf"(?s)reaches: allowed.test.*writes: {postern.project}.*homes/mine.*press Enter")
    assert not (postern.project / "started").exists()
    terminal.type("\r")
    assert terminal.finish() == 0
    assert postern("agent", "mine", "--", "true").stderr == ""
    assert "allowed.test, other.test" in postern("agent", "mine", "--allow", "other.test", "--", "true").stderr


def test_first_start_names_host_ports_and_mounts_and_can_be_declined(postern):
    write_profile(postern)
    (postern.home / "notes").mkdir()
    terminal = Terminal(postern, "agent", "mine", "--non-interactive", "--host-port", "5432", "--mount", "~/notes:ro",
                        "--allow", "loud.test", "--", "touch started")
    assert "loud" not in terminal.expect(r"(?s)reaches: your localhost:5432.*also reads: \S*/notes.*press Enter")[0]
    terminal.type("n\r")
    assert terminal.finish() == 125 and not (postern.project / "started").exists()


def test_quiet_rule_is_logged_and_not_shown(postern):
    write_profile(postern)
    errors = postern("agent", "mine", "--", "wget -q http://quiet.test/; wget -q http://loud.test/; true").stderr
    assert "loud.test" in errors and "quiet.test" not in errors
    assert {each["host"] for each in postern.records("egress")} == {"quiet.test", "loud.test"}


def test_link_in_a_kept_home_cannot_steer_the_next_sandboxs_mounts(postern):
    write_profile(postern)
    (postern.home / "code/project").mkdir(parents=True)
    (postern.folder / "victim").mkdir()
    for target in f"/oldroot{postern.folder}/victim", f"{postern.folder}/victim":
        postern("agent", "mine", "--", f"rm -rf ~/code; ln -s {target} ~/code")
        postern("agent", "mine", "--", "true", cwd=postern.home / "code/project", status=None)
        assert list((postern.folder / "victim").iterdir()) == []
