"""`postern init --from`: the files of other tools become policies that allow no more than they do."""

import json
import random
import re
import subprocess

import pytest
import yaml

NAMES = "# ours\npypi.test\n*.wild.test\n"
SQUID_LIST = ".a.test\nb.test\n"
SQUID_RULES = """\
acl localnet src 10.0.0.0/8
acl SSL_ports port 443
acl Safe_ports port 80 443 1025-65535
acl good dstdomain -n .a.test \\
    b.test
acl bad dstdomain ads.a.test
http_access deny !Safe_ports
http_access deny CONNECT !SSL_ports
http_access deny manager
http_access deny bad
http_access allow localnet good
http_access deny all
http_port 3128
"""
SANDBOX_RUNTIME = json.dumps({
    "network": {"allowedDomains": ["a.test", "*.b.test", "git.test:22", "*.c.test:443", "10.0.0.5", "localhost"],
                "deniedDomains": ["x.b.test:443"], "allowLocalBinding": True},
    "filesystem": {"denyRead": ["~/.ssh"], "allowWrite": ["."], "denyWrite": []}}, indent="\t")
SMOKESCREEN = """\
version: v1
services:
  - {name: build, project: ci, action: report, allowed_domains: [a.test, "*.b.test"]}
  - {name: billing, action: enforce, allowed_domains: [bank.test]}
default: {action: enforce, allowed_domains: [plain.test]}
global_deny_list: [x.b.test, "*.zip"]
global_allow_list: [all.test, file.zip]
"""


class Converted:
    def __init__(self, result):
        self.network = yaml.safe_load(result.stdout)["network"]
        self.allowed, self.denied = self.network["allow_domains"], self.network["deny_domains"]
        self.services = [f"{each['protocol']}://{each['host']}:{each['port']}"
                         for each in self.network.get("services", [])]
        self.comments = re.findall(r"(?m)^#   line (\d+): (.*)", result.stdout)
        self.notes = re.findall(r"source:(\d+): warning: (.*)", result.stderr)
        self.left_out = [text.partition(" is left out")[0] for _, text in self.notes if " is left out" in text]


@pytest.fixture
def call(programs, tmp_path):
    def run(*arguments, status=0, **options):
        result = subprocess.run([programs / "postern", *arguments], cwd=tmp_path, capture_output=True, text=True,
                                timeout=60, **options)
        assert status in (None, result.returncode), result.stderr
        return result

    return run


@pytest.fixture
def convert(call, tmp_path):
    """Each result must pass `postern check`."""
    def run(text, *flags):
        (tmp_path / "source").write_bytes(text.encode())
        result = call("init", "--from", "source", *flags, "-")
        (tmp_path / "result.yaml").write_text(result.stdout)
        call("check", "--config", "result.yaml")
        return Converted(result)

    return run


@pytest.fixture
def refusal(call, tmp_path):
    def run(data, *flags):
        (tmp_path / "source").write_bytes(data if isinstance(data, bytes) else data.encode())
        result = call("init", "--from", "source", *flags, status=2)
        assert not (tmp_path / "postern.yaml").exists()
        return result.stderr

    return run


@pytest.mark.parametrize("text", [
    NAMES, "\ufeffPyPI.test.\r\n\r\n  *.wild.test  # ours\r\npypi.test", "pypi.test\r*.wild.test\r",
    '"pypi.test",\n"*.wild.test",\n', "pypi.test, *.wild.test", "- pypi.test\n- '*.wild.test'\n",
    "pypi.test\u00a0\n\u00a0*.wild.test\n"])
def test_list_as_people_save_it_gives_the_same_rules(convert, text):
    result = convert(text)
    assert (result.allowed, result.notes, result.network["approval"]) == (["pypi.test", "*.wild.test"], [], "deny")


def test_list_allows_no_more_than_each_line_says(convert):
    lines = ["domain", "0.0.0.0 ads.test", "evil.test,blocked", "https://b.test/only/here", "*", "*.com", "a*.test",
             "10.0.0.5", "; older.test"]
    result = convert("\n".join([*lines, "*.a.test", "!x.a.test", "https://c.test/", "git.test:22",
                                "https://me:hunter2@d.test/"]))
    assert (result.allowed, result.denied) == (["*.a.test"], ["x.a.test"])
    assert result.services == ["https://c.test:443", "tcp://git.test:22"]
    assert result.left_out == [*lines, "a URL"] and result.comments == result.notes


def test_leading_dot_of_squid_covers_the_name_and_all_below_it(convert):
    result = convert(SQUID_LIST + "*.star.test\n.com\n")
    assert (result.allowed, result.left_out) == (["a.test", "*.a.test", "b.test"], ["*.star.test", ".com"])
    assert convert("acl sites dstdomain .a.test\nacl sites dstdomain b.test word\n").allowed == result.allowed


def test_squid_rule_for_some_clients_needs_their_role(convert):
    result = convert(SQUID_RULES)
    assert result.allowed == [] and "depends on localnet" in dict(result.notes)["11"]
    result = convert(SQUID_RULES, "--role", "localnet")
    assert (result.allowed, result.denied) == (["a.test", "*.a.test", "b.test"], ["ads.a.test"])
    assert result.left_out == ["http_port"]


@pytest.mark.parametrize("rules, allowed, services", [
    ("http_access deny !good\nhttp_access allow all", ["a.test"], []),
    ("http_access allow CONNECT good", [], ["https://a.test:443"]),
    ("http_access allow CONNECT good\nhttp_access allow !CONNECT good", ["a.test"], []),
    ("acl night time 00:00-06:00\nhttp_access deny night\nhttp_access allow good", [], []),
    ("include more.conf\nhttp_access allow good", [], []), ("http_access allow all", [], []),
    ('acl good dstdomain "/etc/squid/more"\nhttp_access allow good', ["a.test"], [])])
def test_squid_lines_are_followed_in_their_order(convert, rules, allowed, services):
    result = convert(f"acl good dstdomain a.test\n{rules}\n")
    assert (result.allowed, result.services) == (allowed, services)
    assert result.allowed or result.services or result.notes


def test_random_squid_rules_never_become_wider(convert, call):
    chance, allowed = random.Random(1), 0
    values = ["a.test", ".a.test", "x.a.test", ".x.a.test", "b.test", ".b.test", ".test", "c.example"]
    hosts = ["a.test", "x.a.test", "y.x.a.test", "y.a.test", "b.test", "y.b.test", "c.example", "y.c.example"]
    targets = [(host, port) for host in hosts for port in (80, 443)]
    for _ in range(150):
        lists = {name: chance.sample(values, 2) for name in ("one", "two", "three")}
        terms = [*lists, *lists, "CONNECT", "tls", "lan", "all"]
        rules = [(verb, [chance.choice(["", "", "", "!"]) + each
                         for each in chance.sample(terms, chance.randint(1, 2))])
                 for verb in [*chance.choices(["allow", "deny"], k=chance.randint(0, 3)), "allow"]]
        text = "".join(["acl tls port 443\nacl lan src 10.0.0.0/8\n",
                        *(f"acl {name} dstdomain {' '.join(each)}\n" for name, each in lists.items()),
                        *(f"http_access {verb} {' '.join(each)}\n" for verb, each in rules)])

        def squid_allows(host, port, is_in_lan):
            facts = {"CONNECT": port == 443, "tls": port == 443, "lan": is_in_lan, "all": True}
            for name, each in lists.items():
                facts[name] = any(f".{host}".endswith(value) if value[0] == "." else host == value for value in each)
            return next((verb == "allow" for verb, each in rules
                         if all(facts[term.lstrip("!")] != (term[0] == "!") for term in each)), False)

        convert(text)
        verdicts = call("check", "--config", "result.yaml", "--json", *(f"{host}:{port}" for host, port in targets),
                        status=None).stdout
        for target, verdict in zip(targets, json.loads(verdicts), strict=True):
            if verdict["decision"] == "allow":
                allowed += 1
                assert squid_allows(*target, True) and squid_allows(*target, False), (text, target)
    assert allowed > 100


def test_sandbox_runtime_keeps_wildcards_ports_and_denials(convert):
    result = convert(SANDBOX_RUNTIME)
    assert (result.allowed, result.denied) == (["a.test", "*.b.test"], ["x.b.test"])
    assert result.services == ["tcp://git.test:22"] and result.comments == result.notes
    assert result.left_out == ["*.c.test:443", "10.0.0.5", "localhost", "allowLocalBinding", "denyRead of ~/.ssh",
                               "allowWrite"]


@pytest.mark.parametrize("denial, allowed, services", [
    ("*", [], []), ("*:22", ["a.test"], []), ("*:80", [], ["tcp://git.test:22"])])
def test_denial_that_no_rule_can_hold_removes_what_it_covers(convert, denial, allowed, services):
    result = convert(json.dumps({"network": {"allowedDomains": ["a.test", "git.test:22"], "deniedDomains": [denial]}}))
    assert (result.allowed, result.services) == (allowed, services)


def test_smokescreen_gives_the_policy_of_one_role(convert):
    assert convert(SMOKESCREEN).allowed == ["plain.test", "all.test"]
    result = convert(SMOKESCREEN, "--role", "build")
    assert (result.allowed, result.denied) == (["a.test", "*.b.test", "all.test"], ["x.b.test"])
    assert "enforce" not in result.network
    assert {"action: report", "the service billing", "file.zip"} <= set(result.left_out)
    assert ("3", "*.b.test is allowed and x.b.test is denied: in Postern the denial always wins") in result.notes
    assert convert("services: [{name: a, action: enforce, allowed_domains: [a.test]}]").allowed == ["a.test"]


def test_source_cannot_write_keys_through_a_comment(convert):
    result = convert(json.dumps({"network": {"allowedDomains": ["a.test"], "x\nimage: a\u2028image: b\x85c": 1}}))
    assert result.allowed == ["a.test"] and r"x\x0aimage: a\xe2\x80\xa8image" in result.comments[0][1]


@pytest.mark.parametrize("text, flags, words", [
    ("", [], "is empty"), (f"```json\n{SANDBOX_RUNTIME}\n```", [], "Markdown fence"),
    ("network: {allow_domains: [a.test]}", [], "not a list of names"),
    ("blocked:\n- a.test\n", [], "not a list of names"), (NAMES.encode("utf-16"), [], "save the file as UTF-8"),
    (NAMES, ["--role", "a"], "has no roles"), (NAMES, ["--preset", "go"], "no --preset"),
    ("acl blocked dstdomain a.test", [], "http_access allow NAME"), (SQUID_RULES, ["--role", "wan"], 'no acl "wan"'),
    ("acl one dstdomain a.test\nacl two dstdomain b.test", [], "http_access allow NAME"),
    ("acl one dstdomain a.test\nhttp_access deny one", [], "lists no allowed names"),
    ('acl one dstdomain "/list"\nhttp_access deny one\nhttp_access allow all', [], "source:1:1: the denied names"),
    ('{"network": {"deniedDomains": ["ads*.test"]}}', [], "cannot be carried over"),
    ('{"network": {"allowedDomains": ["a.test"], "deniedDomains": [', [], "invalid YAML"),
    (re.sub("default.*\n", "", SMOKESCREEN), [], "like --role build"),
    (SMOKESCREEN, ["--role", "a"], 'no service "a"')])
def test_file_without_one_meaning_is_refused_with_the_cause(refusal, text, flags, words):
    assert words in refusal(text, *flags)


def test_source_past_a_limit_is_refused(call, convert, refusal):
    names = [f"n{each}.test" for each in range(100001)]
    assert "100,000 rules" in refusal("\n".join(names))
    long_names = [f".{'a' * 60}.{'b' * 60}.{each}" for each in names[:40000]]
    assert "would be larger than 8 MiB" in refusal("\n".join(long_names))
    assert "1,000 acl names" in refusal("".join(f"acl {each} dstdomain a.test\n" for each in names))
    assert "larger than 8 MiB" in call("init", "--from", "/dev/zero", status=2).stderr
    assert len(convert("a.test\n" + "10.0.0.1\n" * 500).comments) == 100


def test_result_goes_to_a_new_file(call, tmp_path):
    call("init", "--from", "-", input=NAMES)
    assert "2 allow" in call("check", "--config", "postern.yaml").stdout
    assert "exists already" in call("init", "--from", "-", input=NAMES, status=1).stderr


@pytest.mark.parametrize("text, kind", [
    (NAMES, "a list of names"), (SQUID_LIST, "a Squid dstdomain list"), (SQUID_RULES, "a Squid configuration"),
    (SANDBOX_RUNTIME, "a settings file of sandbox-runtime"), (SMOKESCREEN, "an ACL of Smokescreen")])
def test_other_tools_file_as_config_is_named_with_the_command(call, tmp_path, text, kind):
    (tmp_path / "theirs").write_text(text)
    for command in "check", "proxy":
        assert call(command, "--config", "theirs", status=2).stderr == (
            f"theirs: this is {kind}, and not a policy file: convert it with `postern init --from theirs`\n")
