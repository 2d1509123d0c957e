"""The base policy, from this machine's file and from a gateway."""

import contextlib
import json
import pathlib
import subprocess

import pytest

from lab.gateway import Gateway, new_request
from lab.operator import Operator
from lab.peers import eventually
from lab.sidecar import refusal

BASE = "version: 1\ndeny_domains: [other.test]\nonly_domains: [other.test, allowed.test]\n"


@pytest.fixture
def own_base(tmp_path, cleanup):
    """/etc/postern/base.yaml, in the lab's own mounts."""
    layer = tmp_path / "layer"
    layer.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "lab", layer], check=True)
    cleanup.callback(subprocess.run, ["umount", "--lazy", layer], check=True)
    for name in "upper/postern", "work":
        (layer / name).mkdir(parents=True)
    for name in "resolv.conf", "hosts":
        (layer / "upper" / name).write_text(pathlib.Path("/etc", name).read_text())
    subprocess.run(["mount", "-t", "overlay", "lab", "-o", f"lowerdir=/etc,upperdir={layer}/upper,workdir={layer}/work",
                    "/etc"], check=True)
    cleanup.callback(subprocess.run, ["umount", "--lazy", "/etc"], check=True)
    file = pathlib.Path("/etc/postern/base.yaml")
    file.write_text(BASE)
    return file


@pytest.fixture
def served(programs, dns, cleanup):
    """A gateway on another machine, with a base policy."""
    host = cleanup.enter_context(contextlib.closing(Operator(programs)))
    host.write("base.yaml", BASE + "caps: {temporary_grant_ttl: 60}\n")
    return cleanup.enter_context(contextlib.closing(Gateway(host, "--base-policy", "base.yaml")))


@pytest.mark.backends("local")
def test_machines_base_binds_flags_files_learning_reloads_and_cards(own_base, postern, gateway, site):
    site.put("file", "fetched")
    file = postern.write("../policy.yaml", "network: {allow_domains: [other.test, pypi.org, allowed.test]}").resolve()
    names = "other.test", "pypi.org", "allowed.test"
    fetch = f"for host in {' '.join(names)}; do busybox wget -qO- http://$host/file; done"
    for flags in [f"--allow={each}" for each in names], ["--config", file], ["--learn"]:
        result = postern.sh(fetch, *flags)
        assert result.stdout == "fetched" and "pypi.org:80: base_policy" in result.stderr
    postern.up("box")
    postern.inside("box", fetch, status=1)
    gateway.card("allowed.test")
    assert len(gateway.listed("requests")) == 1
    own_base.write_text(BASE.replace("other.test", "allowed.test", 1))
    assert "base policy /etc/postern/base.yaml forbids allowed.test" in postern("reload", "box", "--config",
                                                                                file).stderr
    assert postern.inside("box", fetch, status=1).stdout == "fetched"
    assert [each.host for each in site.requests] == ["allowed.test"] * 3 + ["other.test"]
    assert "base_policy" in postern("check", "--config", file, "allowed.test", status=1).stdout


@pytest.mark.backends("local")
def test_forbidden_features_and_an_unreadable_base_start_nothing(own_base, postern):
    own_base.write_text("version: 1\nforbid: [learning, open, host_ports, services]\n")
    for flags in ["--learn"], ["--mode", "open"], ["--host-port", "8000"], ["--service", "db.test:5432=10.0.0.1"]:
        assert "the base policy /etc/postern/base.yaml forbids" in postern.sh("true", *flags, status=125).stderr
    postern.up("box")
    assert "forbids learning" in postern("reload", "box", "--allow", "a.test", "--learn", status=1).stderr
    for text in "", "version: 2", "version: 1\ndeny_domain: [a.test]", "version: 1\nonly_domains:", "version: [":
        own_base.write_text(text)
        assert "base.yaml" in postern.sh("true", status=125).stderr
        assert "base.yaml" in postern("proxy", "--allow", "a.test", status=2).stderr
    own_base.unlink()
    own_base.symlink_to("nowhere")
    assert "cannot read the base policy" in postern.sh("true", status=125).stderr


@pytest.mark.parametrize("text, allowed", [
    ("deny_domains: ['*.wild.test']", ["allowed.test", "wild.test"]), ("only_domains: []", []),
    ("only_domains: ['*.wild.test']", ["a.wild.test"]),
])
def test_check_shows_what_a_base_takes_away_and_it_adds_nothing(operator, text, allowed):
    operator.write("base.yaml", f"\ufeffversion: 1\r\n{text}\r\n")
    names = ["allowed.test", "wild.test", "a.wild.test"]
    for flags in ["--allow=allowed.test", "--allow=wild.test", "--allow=*.wild.test"], ["--learn"]:
        found = json.loads(operator("check", "--base", "base.yaml", *flags, "--json", *names, status=1).stdout)
        assert [name for name, each in zip(names, found) if each["decision"] == "allow"] == allowed
    operator("check", "--base", "base.yaml", "a.wild.test", status=1)


@pytest.mark.backends("local", "new")
def test_gateways_base_binds_its_users_sandboxes_and_caps_their_grants(postern, served, site):
    site.put("file", "fetched")
    postern("login", served.url, "--token-file", postern.write("../token", served.add_user("dev", "owner")).resolve())
    postern.up("box", "--allow", "other.test")
    assert "other.test:80: base_policy" in postern.inside("box", "busybox wget -q http://other.test/", status=1).stderr
    postern.inside("box", "busybox wget -q http://allowed.test/", status=1)
    assert served.card("allowed.test")["temporary_grant_ttl"] == 60

    def runs_under_it():
        [sandbox] = served("GET", "/v1/sandboxes?details=true")["sandboxes"]
        return sandbox["facts"] and sandbox["facts"]["base_digest"] == served("GET", "/v1/gateway")["base_digest"]

    eventually(runs_under_it)
    postern("check", "--allow", "other.test", "other.test", status=1)
    elsewhere = "--gateway", "http://127.0.0.1:7171", "--token-file", postern.write("../other", "x" * 32).resolve()
    assert "base_policy" in postern.sh("busybox wget -q http://other.test/", "--learn", *elsewhere, status=1).stderr
    served.decide(served.card("allowed.test"), "allow_sandbox")
    served.operator.write("base.yaml", "version: 1\ndeny_domains: [allowed.test]\n")
    assert not runs_under_it()
    eventually(lambda: [each for each in postern.records("approval") if each["decided_by"] == "the base policy"])
    postern.inside("box", "busybox wget -q http://allowed.test/", status=1)
    assert served.decide(served.card("allowed.test"), "allow_sandbox", status=403)["error"] == "base_policy"
    postern("reload", "box", "--allow", "other.test")
    eventually(lambda: runs_under_it() and served.listed("requests") == [])
    postern.inside("box", "busybox wget -qO- http://other.test/file")

    served.operator.write("base.yaml", "")
    assert "base policy cannot be used" in postern.sh("true", status=125).stderr
    assert served.fetch("GET", "/healthz").status == 503


def test_sidecar_that_runs_alone_fetches_the_base_and_keeps_it_over_a_reload(served, start, tls_origin, tmp_path):
    (tmp_path / "token").write_text(served.operator("token", "job").stdout)
    flags = "--gateway", served.url, "--token-file", tmp_path / "token"
    sidecar = start(*flags)
    sidecar.reload(allow_domains=["other.test", "allowed.test"], enforce=False)
    assert refusal(sidecar.ask_for("other.test:443")) == refusal(sidecar.ask_for("pypi.org:443")) == (403,
                                                                                                      "base_policy")
    sidecar.tunnel("allowed.test", tls_origin)
    served.stop()
    result = subprocess.run([*sidecar.process.args], capture_output=True, text=True, timeout=30)
    assert result.returncode == 1 and "nothing starts without the base policy" in result.stderr


@pytest.mark.backends("local")
def test_own_gateways_base_binds_its_operator_too(postern, site, cleanup):
    postern.write("base.yaml", BASE), postern.write("proxy.token", "p" * 32)
    gateway = cleanup.enter_context(contextlib.closing(
        Gateway(postern, "--base-policy", "base.yaml", "--proxy-token-file", "proxy.token")))
    assert postern.sh("cat proxy.token; echo 'version: 1' >base.yaml || echo kept").stdout == "kept\n"
    card = new_request("other.test")
    gateway.report(gateway.enrol("older")[1], card)
    assert "base policy forbids other.test" in postern("approve", card["request_id"], status=1).stderr
    gateway.stop()
    assert "base_policy" in postern.sh("busybox wget -q http://other.test/", "--allow", "other.test", status=1).stderr
    assert "its last start had the base policy" in postern("gateway", "--detach", "--listen", "0").stderr
    postern("gateway", "--stop")


@pytest.mark.backends("local")
def test_base_denies_addresses_and_caps_uploads(own_base, postern, site):
    site.put("file", "fetched")
    own_base.write_text("version: 1\ndeny_addresses: [11.0.0.0/24]\n")
    result = postern.sh("busybox wget -qO- http://allowed.test/file", "--allow", "allowed.test", status=1)
    assert result.stdout == "" and site.requests == []
    own_base.write_text("version: 1\ncaps: {upload_limit: 64k}\n")
    upload = "head -c 1000000 /dev/zero >big; curl -s -T big http://allowed.test/big; true"
    assert "upload_limit" in postern.sh(upload, "--allow", "allowed.test").stderr
