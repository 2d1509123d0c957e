"""A policy means today what it meant to each release: the same digest, and the same decisions."""

import json
import random
import re
import subprocess

import pytest
import yaml

from lab.operator import SYSTEM_PATH
from lab.peers import TIMEOUT
from lab.release import AnySidecar, without_additions

pytestmark = pytest.mark.once

VARIABLES = {"NAME": "variable.test", "NUMBER": "77", "SECRET": "hunter2", "SWITCH": "true"}
RULES = ["a.test", "A.Test.", "*.a.test", "www.a.test", "*.deep.a.test", "b.test", "*.b.test", "bücher.test",
         "under_score.test", "intranet", "$NAME"]
TARGETS = ["a.test", "WWW.a.test.", "x.deep.a.test:443", "http://a.test/path", "https://user@b.test/", "a.test:22",
           "wss://c.b.test", "ssh://git.test", "xn--bcher-kva.test", "under_score.test", "variable.test", "intranet",
           "unlisted.test", "11.0.0.1", "[2a0f:11::1]:443", "127.1", "db.test:5432", "https://api.test:8443",
           "http://api.test:8443", "http://11.0.0.9:8080", "ftp://a.test", "not a name", "a..test"]

# Values other than the default, for each key of any release.
VALUES = {
    "version": [1],
    "network.mode": ["isolated", "open"],
    "network.allow_domains": [RULES, RULES[::-1] * 2, *([rule] for rule in RULES)],
    "network.deny_domains": [["www.a.test"], ["*.deep.a.test", "b.test", "db.test"]],
    "network.approval": ["deny"],
    "network.temporary_grant_ttl": [30, 3600, "$NUMBER"],
    "network.approval_wait": [1, 3600, "45"],
    "network.ech": ["deny"],
    "network.synthetic_dns": [True, "yes", "on", "$SWITCH"],
    "network.proxy_image": ["sidecar:1", f"registry.test/sidecar@sha256:{'a' * 64}"],
    "network.enforce": [False, "no", "off"],
    "network.upload_limit": [1, "10k", "3 MiB", "2G", "5gb"],
    "network.limits.connections": [1, 1000000],
    "network.limits.memory_mib": [1, 65536],
    "network.limits.head_timeout": [1, 3600],
    "network.limits.connect_timeout": [1, 3600],
    "network.limits.idle_timeout": [1, 604800],
    "network.services": [
        [{"host": "git.test", "port": 22}],
        [{"host": "a.test", "port": 443, "addresses": ["10.1.0.0/16"]}, {"host": "a.test", "port": 80}],
        [{"host": "db.test", "port": 5432, "protocol": "tcp", "addresses": ["fd00::/64", "10.0.0.5"]},
         {"host": "API.test", "port": "8443", "protocol": "https"},
         {"host": "11.0.0.9", "port": 8080, "protocol": "http"}]],
    "network.upstream_proxy": [
        "http://proxy.test:3128", {"url": "http://11.0.0.3:8080", "connect_by": "name"},
        {"url": "http://proxy.test:3128", "username": "me", "password": "$SECRET", "connect_by": "address"}],
    "image": ["python:3.12"],
    "workspace": ["."],
    "layout": ["deerflow"],
    "mounts": [[{"host_path": "/usr/share", "container_path": "/data", "read_only": True},
                {"container_path": "/scratch", "tmpfs": "8m"}]],
    "environment": [{"TEXT": "a b", "COUNT": 3, "FLAG": True, "PASSED": "$SECRET", "DOLLAR": "$$5"}],
    "resources.memory": ["512m", 1 << 30],
    "resources.cpus": [0.5, "2"],
    "resources.processes": [16, 4194304],
    "resources.open_files": [16, 4194304],
    "permit": [["debuggers"], ["browsers", "debuggers"]],
    "idle_timeout": [90, "15m", "2h", "1d"],
    "commands.timeout": [5, "30s"],
    "commands.block_if_contains": [["mkfs", " dd "]],
    "freeze_after": [1, "$NUMBER"],
    "audit_files": [True],
    "audit_arguments": ["yes"],
}

FLAGS = [["--allow", "unlisted.test"], ["--allow", "*.b.test", "--allow=Bücher.test"], ["--mode", "isolated"],
         ["--mode", "allowlist"], ["--learn"], ["--wait", "20"], ["--non-interactive"],
         ["--service", "cache.test:6379=10.0.0.0/24,10.2.0.1"], ["--service", "https://other.test:8443"]]

SPELLINGS = {
    "nothing but defaults": b"network: {}\n",
    "empty values": b"network:\n  mode:\n  allow_domains:\n  limits:\n  services:\nmounts:\n",
    "defaults written out": b"network: {mode: allowlist, approval: prompt, ech: outer, enforce: true}\nlayout: plain\n",
    "anchors": b"x-base: &base\n  allow_domains: &names [a.test]\nnetwork:\n  <<: *base\n  deny_domains: *names\n",
    "DeerFlow's file": b"models: []\nsandbox:\n  use: provider\n  network:\n    allow_domains: [a.test]\n",
    "comments and CRLF": b"---\r\n# rules\r\nnetwork:\r\n  allow_domains:\r\n  - ' a.test ' # one\r\n...\r\n",
    "UTF-8 with a mark": "network: {allow_domains: [bücher.test]}".encode("utf-8-sig"),
    "UTF-16": "network: {allow_domains: [bücher.test]}".encode("utf-16"),
    "many rules": json.dumps({"network": {"allow_domains": [f"n{each}.test" for each in range(100000)]}}).encode(),
}

MISTAKES = ["network: [", "version: 999", "network: {mode: sometimes}", "network: {alow_domains: [a.test]}",
            "allow_domains: [a.test]", "network: {ech: deny, ech: deny}", "network: {allow_domains: ['*']}",
            "network: {allow_domains: [$UNSET]}", "network: {temporary_grant_ttl: -1}", "network: !include other.yaml",
            "network: {services: [{host: a.test}]}", "resources: {memory: plenty}"]


def keys_of_schema(schema, prefix=""):
    for key, each in schema.get("items", schema).get("properties", {}).items():
        yield prefix + key
        yield from keys_of_schema(each, f"{prefix}{key}.")


def keys_of_value(value, prefix=""):
    for item in value if isinstance(value, list) else [value]:
        for key, each in item.items() if isinstance(item, dict) else ():
            yield prefix + key
            yield from keys_of_value(each, f"{prefix}{key}.")


def nested(settings):
    policy = {"network": {}}
    for path, value in settings.items():
        *blocks, key = path.split(".")
        place = policy
        for block in blocks:
            place = place.setdefault(block, {})
        place[key] = value
    return policy


@pytest.fixture
def keys(release):
    return set(keys_of_schema(release.policy_schema["definitions"]["settings"]))


@pytest.fixture
def call(tmp_path):
    def run(programs, *arguments):
        return subprocess.run([programs / "postern", *arguments], cwd=tmp_path, capture_output=True, text=True,
                              env={"HOME": str(tmp_path), "PATH": SYSTEM_PATH, **VARIABLES}, timeout=TIMEOUT)

    return run


@pytest.fixture
def meaning(call, tmp_path):
    """What one version makes of a policy file."""
    def find(programs, data, *flags):
        (tmp_path / "policy.yaml").write_bytes(data)
        summary = call(programs, "check", "--config", "policy.yaml", *flags)
        verdicts = call(programs, "check", "--config", "policy.yaml", *flags, "--json", *TARGETS)
        return {"statuses": [summary.returncode, verdicts.returncode],
                "digest": re.findall(r"sha256:[0-9a-f]{64}", summary.stdout),
                "verdicts": json.loads(verdicts.stdout or "null")}

    return find


@pytest.fixture
def common_digest(release, programs, meaning):
    """Asserts that the release takes a policy, and that it means the same today."""
    def compare(data, *flags):
        old, new = meaning(release.programs, data, *flags), meaning(programs, data, *flags)
        assert old["statuses"][0] == 0, (data[:2000], flags)
        assert without_additions(new, old) == old, (data[:2000], flags)
        [digest] = old["digest"]
        return digest

    return compare


def test_every_key_loads_with_the_same_digest_and_decisions(keys, common_digest):
    default, tried = common_digest(b"network: {}"), set()
    for key in sorted(keys & set(VALUES)):
        for value in VALUES[key]:
            policy = nested({key: value})
            digest = common_digest(yaml.safe_dump(policy).encode())
            assert (digest != default) == key.startswith("network."), policy
            tried.update(keys_of_value(policy))
    assert keys - tried == set(), "add these keys to VALUES"


def test_schema_keeps_every_key(keys, schema):
    assert keys - set(keys_of_schema(schema["definitions"]["settings"])) == set()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_way_to_write_a_file_keeps_its_meaning(common_digest, spelling):
    common_digest(SPELLINGS[spelling])


def test_flags_change_a_policy_in_the_same_way(common_digest):
    for flags in FLAGS:
        common_digest(b"network: {allow_domains: [a.test], deny_domains: [c.b.test], approval_wait: 5}", *flags)


def test_random_policies_with_random_flags_keep_their_meaning(release, programs, keys, meaning):
    chance, known, valid = random.Random(1), sorted(keys & set(VALUES)), 0
    for _ in range(150):
        settings = {key: chance.choice(VALUES[key]) for key in chance.sample(known, chance.randint(1, 16))}
        settings["network.allow_domains"] = chance.choices(RULES, k=chance.randint(0, 8))
        settings["network.deny_domains"] = chance.choices(RULES, k=chance.randint(0, 2))
        policy = chance.choice([nested(settings), {"sandbox": nested(settings)}])
        text = yaml.safe_dump(policy, sort_keys=False, default_flow_style=chance.choice([True, False, None]))
        flags = sum(chance.sample(FLAGS, chance.randint(0, 3)), [])
        old, new = (meaning(each, text.encode(), *flags) for each in (release.programs, programs))
        assert without_additions(new, old) == old, (text, flags)
        valid += old["statuses"][0] == 0
    assert valid > 100  # some keys and flags exclude each other


def test_mistaken_policies_are_still_refused(release, programs, meaning):
    for text in MISTAKES:
        for version in release.programs, programs:
            assert meaning(version, text.encode())["statuses"] == [2, 2], (text, version)


@pytest.mark.parametrize("preset", ["rust", "go", "java", "ruby", "github", "huggingface", "python", "rust,go"])
def test_init_writes_the_same_policy_for_a_preset(release, programs, call, meaning, common_digest, preset):
    old, new = (call(each, "init", "--preset", preset, "-") for each in (release.programs, programs))
    assert (old.returncode, new.returncode) == (0, 0)
    assert [common_digest(old.stdout.encode())] == meaning(programs, new.stdout.encode())["digest"]


def test_sidecar_logs_the_digest_that_the_release_gave(programs, common_digest, tmp_path, dns):
    flags = ["--allow", "b.test", "--service", "git.test:22=10.0.0.5", "--wait", "9"]
    digest = common_digest(b"network: {allow_domains: [a.test], upload_limit: 1m, limits: {connections: 9}}", *flags)
    sidecar = AnySidecar([programs / "postern-proxy", "--config", tmp_path / "policy.yaml", "--listen", "0", *flags],
                         tmp_path)
    assert sidecar.stop() == 0
    assert sidecar.record("start")["digest"] == digest
