"""Configuration is applied, refused or warned of, by every command that reads it."""

import pytest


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
    ("network:\nimage: ''", "image"), ("sandbox:\n  idle_timeout: null", "idle_timeout")])
def test_other_blank_value_loads_with_a_warning(operator, text, name):
    assert f"a.yaml:2: warning: {name} has no value" in check(operator, text + "\n").stderr


def test_mount_flag_with_a_blank_mode_is_not_taken_for_writable(operator):
    assert "SRC:DST:ro" in operator("run", "--mount", f"{operator.project}:/data:", "--", "true", status=2).stderr


@pytest.mark.parametrize("line, words", [
    ("include: more.yaml", '"include" is ignored'), ("extends: base", '"extends" is ignored'),
    ("filesystem: {denyRead: [x]}", '"filesystem" is ignored'), ("home: mine", "give the flag --home"),
    ("memory: 2g", 'under "resources:"'), ("tools: true", "give the flag --tools"),
    ("timeout: 5", 'under "commands:"'), ("sandbox: {denyRead: [x]}", '"denyRead" is ignored'),
    ("sandbox: {image: debian}", '"image" is ignored here: move it out of')])
def test_ignored_key_is_named_in_a_warning(operator, line, words):
    [warning] = check(operator, f"network: {{}}\n{line}\n").stderr.splitlines()
    assert "a.yaml:2: warning: " in warning and words in warning


@pytest.mark.parametrize("text", [
    "x-note: 1\n.hidden: 1\n$schema: a.json\nnetwork: {}", "unused: &unused [a.test]\nnetwork: {}",
    "lists:\n  ours: &ours [a.test]\nnetwork: {allow_domains: *ours}",
    "config_version: 9\nlog_level: info\nmodels: []\ntools: []\nmemory: {enabled: true}\nuploads: {}\n"
    "sandbox:\n  use: a:B\n  port: 8080\n  replicas: 3\n  bash_output_max_chars: 9\n  network: {mode: allowlist}"])
def test_anchors_extensions_and_deerflows_keys_stay_quiet(operator, text):
    assert check(operator, text).stderr == ""
