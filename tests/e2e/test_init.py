"""`postern init`, presets, and the warnings of `check`."""

import json
import re

import pytest
import yaml


def network_of(text):
    return yaml.safe_load(text)["network"]


def test_init_writes_a_valid_file_with_explicit_names_and_replaces_none(operator):
    operator("init", "--preset", "go, Ruby", "--preset", "huggingface,go")
    text = (operator.project / "postern.yaml").read_text()
    assert network_of(text)["allow_domains"] == ["proxy.golang.org", "sum.golang.org", "rubygems.org",
                                                 "index.rubygems.org", "huggingface.co", "hf.co", "*.hf.co"]
    assert "huggingface: it accepts uploads" in text and "7 allow" in operator("check", "--config",
                                                                               "postern.yaml").stdout
    assert "exists already" in operator("init", status=1).stderr
    assert (operator.project / "postern.yaml").read_text() == text
    operator("init", "empty.yaml")
    assert "nothing is allowed" in operator("check", "--config", "empty.yaml").stdout
    assert "there are python, rust" in operator("init", "--preset", "pip", status=2).stderr


@pytest.mark.parametrize("preset, name, words", [
    ("go", "storage.googleapis.com", "anyone can own a bucket"), ("java", "github.com", "gradlew"),
    ("github", "github-cloud.githubusercontent.com", "git LFS"), ("node", "nodejs.org", "node-gyp")])
def test_host_that_only_some_projects_need_is_proposed_and_not_allowed(operator, preset, name, words):
    text = operator("init", "--preset", preset, "-").stdout
    assert re.search(rf"(?m)^    # - {name} +# .*{words}", text) and name not in network_of(text)["allow_domains"]


def test_presets_ask_the_real_clients_but_nothing_of_the_workspace(operator, dns):
    dns.add("pip.corp.test", "10.9.0.5")
    operator.write(operator.home / ".config/pip/pip.conf",
                   "[global]\nindex-url = https://me:hunter2@pip.corp.test/simple\n"
                   "extra-index-url =\n  https://extra.test/a\n  http://other.test:8081/b\n")
    operator.write(operator.home / ".npmrc", "registry=https://npm.test/\n@ours:registry=https://scoped.test/\n")
    operator.write(".npmrc", "registry=https://planted.test/\n")
    operator.write("package.json", "{}")
    for name in "pip", "npm":
        operator.write(f".venv/bin/{name}", f"#!/bin/sh\ntouch {operator.project}/ran\n", 0o755)
    operator.environment["PATH"] = f"{operator.project}/.venv/bin:.venv/bin:{operator.environment['PATH']}"

    result = operator("init", "--preset", "python,node", "-")
    assert set(network_of(result.stdout)["allow_domains"]) >= {"pypi.org", "pip.corp.test", "extra.test", "npm.test",
                                                               "scoped.test"}
    assert "--env PIP_INDEX_URL=URL\n" in result.stdout
    assert "planted" not in result.stdout and "hunter2" not in result.stdout + result.stderr
    assert not (operator.project / "ran").exists() and network_of(result.stdout)["services"] is None
    front, back = result.stdout.split("  services:\n")
    uncommented = f"{front}  services:\n" + re.sub(r"(?m)^    # ", "    ", back)
    assert sorted(network_of(uncommented)["services"], key=str) == [
        {"host": "other.test", "port": 8081, "protocol": "http"},
        {"host": "pip.corp.test", "port": 443, "protocol": "https", "addresses": ["10.9.0.5/32"]}]


def test_apt_and_conda_presets_follow_their_clients(operator):
    operator.write("../sources.list", "deb http://apt.test/debian stable main\ndeb file:/srv stable main\n")
    operator.environment["APT_CONFIG"] = str(operator.write(
        "../apt.conf", f'Dir::Etc::sourcelist "{operator.folder}/sources.list"; Dir::Etc::sourceparts "-";'))
    operator.write(operator.bin / "conda", "#!/bin/sh\necho '{\"channels\": [\"https://conda.test/a\"]}'\n", 0o755)
    assert network_of(operator("init", "--preset", "apt,conda", "-").stdout)["allow_domains"] == ["apt.test",
                                                                                                  "conda.test"]
    operator.write(operator.bin / "conda", "#!/bin/sh\nexit 1\n", 0o755)
    assert "takes its names from your own conda" in operator("init", "--preset", "conda", status=2).stderr


@pytest.mark.backends("local")
def test_preset_on_run_allows_the_mirror_and_points_the_client_at_it(postern, site):
    site.put("file", "fetched")
    postern.write(postern.home / ".npmrc", "registry=http://other.test/\n")
    assert postern.sh("busybox wget -qO- ${NPM_CONFIG_REGISTRY}file", "--preset", "node").stdout == "fetched"
    assert postern.sh("echo $NPM_CONFIG_REGISTRY", "--preset=node", "--env", "NPM_CONFIG_REGISTRY=a").stdout == "a\n"


@pytest.mark.backends("local")
def test_sandbox_gets_the_index_that_pip_install_would_use(postern):
    def index(*sections):
        postern.write(postern.home / ".config/pip/pip.conf",
                      "".join(f"[{each}]\nindex-url = https://{each}.test/\n" for each in sections))
        return postern.sh("echo $PIP_INDEX_URL", "--preset", "python").stdout.strip()

    assert index("download", "global", "install") == "https://install.test/"
    assert index("download", "global") == "https://global.test/"
    postern.environment["PIP_INDEX_URL"] = "https://variable.test/"
    assert index("install") == "https://variable.test/"


def test_apt_preset_reads_a_list_of_mirrors_but_none_of_the_workspace(operator):
    ours = operator.write(operator.folder / "mirrors.list",
                          "# http://comment.test/\nhttp://one.test/debian\tpriority:1\n\nhttps://two.test\r\n")
    planted = operator.write("mirrors.list", "http://planted.test/\n")
    operator.write("../sources.list", f"deb mirror+file:{ours} stable main\ndeb mirror+file://{planted} stable main\n"
                                      "deb mirror+http://list.test/mirrors stable main\n")
    operator.environment["APT_CONFIG"] = str(operator.write(
        "../apt.conf", f'Dir::Etc::sourcelist "{operator.folder}/sources.list"; Dir::Etc::sourceparts "-";'))
    result = operator("init", "--preset", "apt", "-")
    assert network_of(result.stdout)["allow_domains"] == ["one.test", "two.test"]
    assert result.stderr.count("a sandbox may have written it") == result.stderr.count("is not fetched") == 1


def test_check_warns_of_public_suffixes_and_rules_that_never_match(operator):
    rules = ["*.github.io", "*.co.uk", "*.mine.github.io", "a.ads.test", "*.b.ads.test", "ads.test", "*.one.test",
             "app.localhost"]
    operator.write("policy.yaml", json.dumps({"network": {
        "allow_domains": rules, "deny_domains": ["*.ads.test", "x.one.test"],
        "services": [{"host": "db.ads.test", "port": 5432}]}}, indent=1))
    warnings = operator("check", "--config", "policy.yaml").stderr.splitlines()
    assert [" ".join(line.split()[2:8]) for line in warnings] == [
        "policy.yaml:4: warning: *.github.io is a public", "policy.yaml:5: warning: *.co.uk is a public",
        "policy.yaml:7: warning: a.ads.test can never match:", "policy.yaml:8: warning: *.b.ads.test can never match:",
        "policy.yaml:11: warning: app.localhost can never match:",
        "policy.yaml:18: warning: db.ads.test can never match"]
    assert "anyone can rent" in operator("check", "--allow", "*.amazonaws.com").stderr
    assert "loopback" in operator("check", "--service", "localhost:5432").stderr


@pytest.mark.parametrize("flag, words", [
    ("db.test:5432=0.0.0.0/0", "catch-all"), ("db.test:5432=::/0", "catch-all"), ("db.test:1=128.0.0.0/1", "catch-all"),
    ("db.test:1=::ffff:0:0/96", "catch-all"), ("db.test:1=2000::/3", "catch-all"), ("db.test:1=127.0.0.0/24", "never"),
    ("db.test:1=169.0.0.0/8", "never"), ("169.254.169.254:80", "never"), ("[::1]:80", "never"),
    ("db.test:1=64:ff9b::7f00:1", "never"), ("db.test:1=168.63.129.16", "never"), ("db.test:1=fe80::/64", "never"),
    ("db.test:1=10.0.0.5/24", "bits set past"), ("db.test:1=10.0.0/24", "write an address"), ("db.test", "HOST:PORT"),
    ("*.db.test:1", "without a wildcard"), ("0x0a000001:80", "like 10.0.0.5"), ("ftp://db.test:21", "HOST:PORT"),
    ("10.0.0.5:1=10.1.0.0/16", "does not hold"), ("db.test:1=", "HOST:PORT")])
def test_service_that_is_too_wide_or_malformed_is_refused(operator, flag, words):
    assert words in operator("check", "--service", flag, status=2).stderr


@pytest.mark.parametrize("block, words", [
    ("services: [{host: a.test}]", "needs a host and a port"), ("services: [a.test]", "must be a block"),
    ("services: [{host: 'a.test:22', port: 22}]", "key of its own"), ("upload_limit: 0", "above 0"),
    ("services: [{host: a.test, port: 22, protocol: ssh}]", "https, http or tcp"), ("upload_limit: 1.5 GB", "whole"),
    ("services: [{host: a.test, port: 22}, {host: A.test., port: 22}]", "two services"),
    ("upload_limit:", "has no value"), ("upload_limit: 10Mbit", "MiB"),
    ("enforce: false\n  upstream_proxy: {url: proxy.test, connect_by: name}", "learning cannot be used with"),
    ("services: [{host: a.test, port: 22, adresses: [10.0.0.1]}]", 'did you mean "addresses"')])
def test_mistake_in_the_file_is_named(operator, block, words):
    assert words in operator("check", "--config", operator.write("a.yaml", f"network:\n  {block}\n"), status=2).stderr
