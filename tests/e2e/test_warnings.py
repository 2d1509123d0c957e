"""Configuration is applied, refused or warned of, by every command that reads it."""

import subprocess

import pytest

from lab.sidecar import Sidecar


def check(operator, text, *arguments, status=0):
    operator.write("a.yaml", text)
    return operator("check", "--config", "a.yaml", *arguments, status=status)


@pytest.mark.parametrize("blank", ["", '""', "' '"])
def test_blank_value_that_would_drop_a_restriction_is_a_mistake(operator, blank):
    for template, name in [
            ("network:\n  upload_limit: %s", "upload_limit"), ("network:\n  upstream_proxy: %s", "upstream_proxy"),
            ("network:\n  deny_domains:\n  - %s", "a rule"), ("workspace: %s", "workspace"),
            ("network:\n  services:\n  - host: a.test\n    port: 8443\n    protocol: %s", "protocol"),
            ("network:\n  services:\n  - host: a.test\n    port: 22\n    addresses: %s", "addresses"),
            ("network:\n  services:\n  - host: a.test\n    port: 22\n    addresses:\n    - %s", "a range"),
            ("mounts:\n- host_path: /usr\n  container_path: /data\n  read_only: %s", "read_only"),
            *((f"resources:\n  {key}: %s", key) for key in ("memory", "cpus", "processes", "open_files")),
            *((f"{key}: %s", key) for key in ("idle_timeout", "freeze_after", "audit_limit")),
            ("commands:\n  timeout: %s", "timeout")]:
        [line] = check(operator, template % blank + "\n", status=2).stderr.splitlines()
        assert line.startswith(f"a.yaml:{len(template.splitlines())}:") and f" {name} has no value" in line


@pytest.mark.parametrize("text, name", [
    ("network:\n  mode: ''", "mode"), ("network:\n  approval:", "approval"), ("network:\n  ech: ' '", "ech"),
    ("network:\n  deny_domains:", "deny_domains"), ("commands:\n  block_if_contains:", "block_if_contains"),
    ("network:\n  limits: {connections: ''}", "connections"), ("network:\naudit_files:", "audit_files"),
    ("network:\nimage: ''", "image"), ("sandbox:\n  idle_timeout:", "idle_timeout"),
    ("network:\n  upstream_proxy: null", "upstream_proxy"), ("resources:\n  memory: ~", "memory"),
    ('{"network":\n{"upload_limit": null}}', "upload_limit")])
def test_other_blank_value_loads_with_a_warning(operator, text, name):
    assert f"a.yaml:2: warning: {name} has no value" in check(operator, text + "\n").stderr


def test_mount_flag_with_a_blank_mode_is_not_taken_for_writable(operator):
    assert "SRC:DST:ro" in operator("run", "--mount", f"{operator.project}:/data:", "--", "true", status=125).stderr


@pytest.mark.parametrize("line, words", [
    ("include: more.yaml", '"include" is ignored'), ("extends: base", '"extends" is ignored'),
    ("filesystem: {denyRead: [x]}", '"filesystem" is ignored'), ("home: mine", 'under "run:"'),
    ("memory: 2g", 'under "resources:"'), ("tools: true", 'under "run:"'),
    ("timeout: 5", 'under "commands:"'), ("sandbox: {seccomp: strict}", '"seccomp" is ignored'),
    ("sandbox: {image: debian}", '"image" is ignored here: move it out of')])
def test_ignored_key_is_named_in_a_warning(operator, line, words):
    [warning] = check(operator, f"network: {{}}\n{line}\n").stderr.splitlines()
    assert "a.yaml:2: warning: " in warning and words in warning


@pytest.mark.parametrize("text", [
    "x-note: 1\n.hidden: 1\n$schema: a.json\nnetwork: {}", "unused: &unused [a.test]\nnetwork: {}",
    "lists:\n  ours: &ours [a.test]\nnetwork: {allow_domains: *ours}",
    "config_version: 9\nlog_level: info\nmodels: []\ntools: []\nmemory: {enabled: true}\nuploads: {}\n"
    "sandbox:\n  use: a:B\n  port: 8080\n  replicas: 3\n  domain: e2b.test\n  network: {mode: allowlist}"])
def test_anchors_extensions_and_deerflows_keys_stay_quiet(operator, text):
    assert check(operator, text).stderr == ""


DOUBTFUL = """\
network:
  allow_domains: ["*.github.io", "*.amazonaws.com", "*.fine.test"]
  services: [{host: localhost, port: 5432}]
include: more.yaml
"""


def warnings_in(words):
    return sorted(line.partition(": warning: ")[2] for line in words.splitlines() if "a.yaml:" in line)


@pytest.mark.backends("local")
def test_launcher_gives_the_warnings_of_check(postern):
    wanted = warnings_in(check(postern, DOUBTFUL).stderr)
    assert len(wanted) == 4
    for command, *rest in ("run", "--", "true"), ("up", "job"), ("mcp",):
        assert warnings_in(postern(command, "--config", "a.yaml", *rest).stderr) == wanted, command


@pytest.mark.parametrize("command, has_suffix_list", [(["postern", "proxy"], True), (["postern-proxy"], False)])
def test_sidecar_gives_the_warnings_of_check_once(operator, programs, tmp_path, command, has_suffix_list):
    wanted = [each for each in warnings_in(check(operator, DOUBTFUL).stderr)
              if has_suffix_list or "public suffix" not in each]
    sidecar = Sidecar([programs / command[0], *command[1:], "--config", operator.project / "a.yaml", "--listen", "0"],
                      tmp_path)
    assert sidecar.stop() == 0
    assert warnings_in(sidecar.words()) == wanted


def test_postern_proxy_leaves_a_piped_policy_to_the_sidecar(programs):
    result = subprocess.run([programs / "postern", "proxy", "--config", "/dev/stdin"], input="network: {mode: open}",
                            capture_output=True, text=True, timeout=60)
    assert result.returncode == 2 and "nothing to enforce" in result.stderr


@pytest.mark.parametrize("flag, value, target", [("--service", "localhost:5432", "localhost:5432"),
                                                 ("--allow", "app.localhost", "app.localhost:443")])
def test_check_denies_a_loopback_name_as_the_sidecar_does(operator, start, dns, flag, value, target):
    dns.add(target.partition(":")[0], "127.0.0.1")
    assert operator("check", flag, value, target, status=1).stdout.startswith(f"deny   {target}  private_address")
    assert "private_address" in start(flag, value).ask_for(target).read_head().line
