"""`postern check`, and the manners of both programs."""

import json
import os
import pty
import re
import subprocess

import pytest

POLICY = """\
network:
  allow_domains:
    - allowed.test
    - "*.wild.test"
    - bücher.test
  deny_domains:
    - denied.wild.test
"""


@pytest.fixture
def run(programs, tmp_path):
    (tmp_path / "postern.yaml").write_text(POLICY, encoding="utf-8")

    def run_one(program, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.run([programs / program, *arguments], cwd=tmp_path, text=True, **options)

    return run_one


@pytest.fixture
def check(run):
    return lambda *arguments, **options: run("postern", "check", "--config", "postern.yaml", *arguments,
                                             **options)


@pytest.mark.parametrize("name, status, line", [
    ("allowed.test", 0, "allow  allowed.test:443  rule allowed.test (line 3)"),
    ("http://user:secret@A.wild.test/x?y", 0, "allow  a.wild.test:80  rule *.wild.test (line 4)"),
    ("Bücher.test", 0, "allow  xn--bcher-kva.test:443  rule xn--bcher-kva.test (line 5)"),
    ("denied.wild.test", 1, "deny   denied.wild.test:443  denied_by_rule: rule denied.wild.test (line 7)"),
    ("wild.test", 1, "deny   wild.test:443  not_allowed: the name is not on the allowlist"),
])
def test_verdict_names_its_rule_and_sends_nothing(check, dns, name, status, line):
    result = check(name)
    assert (result.returncode, result.stdout, result.stderr) == (status, line + "\n", "")
    assert dns.questions == []


def test_check_and_sidecar_agree(run, sidecar):
    targets = ["allowed.test:443", "A.wild.test.:80", "wild.test:443", "denied.wild.test:443", "11.1:443",
               "allowed.test:22", "[2a0f:11::1]:443", "a..wild.test:443"]
    verdicts = json.loads(run("postern", "check", *sidecar.process.args[1:3], "--json", *targets).stdout)
    answers = [re.search(r"Postern (\w+)", sidecar.ask_for(each).read_head().line)[1] for each in targets]
    assert [verdict.get("reason", "dns_failure") for verdict in verdicts] == answers


def test_json_is_one_array_of_objects(check):
    assert json.loads(check("--json", "allowed.test", "other.test:80").stdout) == [
        {"decision": "allow", "host": "allowed.test", "port": 443, "rule": "allowed.test", "line": 3,
         "layer": "postern.yaml"},
        {"decision": "deny", "host": "other.test", "port": 80, "reason": "not_allowed"},
    ]


def test_every_mistake_is_reported_with_its_place(check, tmp_path):
    (tmp_path / "postern.yaml").write_text(
        "network:\n  mode: alowlist\n  allow_domains:\n    - *.a.test\n    - https://b.test/x\n  ecg: deny\n")
    result = check("b.test")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.splitlines() == [
        'postern.yaml:2:9: mode cannot be "alowlist": write allowlist, isolated or open',
        'postern.yaml:4:7: a wildcard must be quoted in YAML: write "*.a.test"',
        'postern.yaml:5:7: a rule is a name, not a URL: write "b.test"',
        'postern.yaml:6:3: unknown key "ecg": did you mean "ech"?',
    ]


def test_policy_comes_from_the_variable_but_never_the_working_directory(run):
    assert run("postern", "check").returncode == 2
    result = run("postern", "check", env={**os.environ, "POSTERN_CONFIG": "postern.yaml"})
    assert result.stdout.startswith("valid: mode allowlist, 3 allow and 1 deny rules\n")


def test_deerflow_file_without_a_mode_is_announced_as_allowlist(check, tmp_path):
    (tmp_path / "postern.yaml").write_text("models: []\nsandbox:\n  use: x\n  network:\n    approval: deny\n")
    result = check("other.test")
    assert result.returncode == 1 and "Postern uses allowlist" in result.stderr


def test_endless_file_is_refused(run):
    result = run("postern", "check", "--config", "/dev/zero")
    assert result.returncode == 2 and "larger than 8 MiB" in result.stderr


def test_terminal_escape_stays_text(check):
    assert check("\x1b[2Ja.test").stdout.startswith("deny   \\x1b[2Ja.test:443  bad_request")


@pytest.mark.parametrize("no_colour, has_colour", [("", True), ("1", False)])
def test_colour_on_a_terminal_yields_to_no_color(check, no_colour, has_colour):
    terminal, device = pty.openpty()
    check("allowed.test", stdout=device, env={**os.environ, "NO_COLOR": no_colour})
    assert (b"\x1b[" in os.read(terminal, 1000)) == has_colour
    os.close(terminal)
    os.close(device)


@pytest.mark.parametrize("command", ["postern", "postern check", "postern proxy", "postern-proxy"])
def test_help_has_examples_and_version_a_number(run, command):
    words = command.split()
    helped = run(*words, "--help")
    assert helped.returncode == 0 and helped.stdout.startswith(f"Usage: {command} ")
    assert f"Examples:\n  {command} " in helped.stdout
    assert re.fullmatch(rf"{words[0]} \d+\.\d+\.\d+\n", run(*words, "--version").stdout)


def test_misspelt_command_gets_a_suggestion(run):
    result = run("postern", "chekc")
    assert result.returncode == 2 and 'did you mean "check"?' in result.stderr
