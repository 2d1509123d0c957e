"""The manual points only at what exists, its samples are valid, and its commands work."""

import contextlib
import json
import pathlib
import re
import shutil
import subprocess

import jsonschema
import pytest
import yaml

from lab import registries
from lab.engine import COMPOSE
from lab.operator import IMAGE
from lab.terminal import Terminal
from lab.web import Authority, Site

pytestmark = pytest.mark.once

ROOT = pathlib.Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEED_DOCKER = ["images.md", "deerflow.md"]
RUN_ELSEWHERE = ["README.md", "install.md", "fuzzing.md"]  # below, by test_install.py, and by CI itself


def blocks(page, *languages):
    return [text for language, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text())
            if language in languages]


def pattern_of(line):
    """Numbers and ids change from run to run, and … stands for any text."""
    return re.sub(r"\b[0-9a-f]*\d[0-9a-f]*\b", r"\\w+", re.escape(line)).replace("…", ".*")


def run_page(operator, page):
    for block in blocks(page, "sh"):
        operator.shell(block.replace("git fetch", "git fetch || [ $? = 128 ]"))  # test_services.py has an sshd
    for block in blocks(page, "console"):
        operator.write("postern.yaml", "".join(blocks(page, "yaml")[:1]))
        command, *shown = block.removeprefix("$ ").splitlines()
        output = operator.shell(f"{command} 2>&1 || [ $? = 1 ]").splitlines()
        assert len(output) == len(shown), output
        assert all(any(re.fullmatch(pattern_of(line), each) for each in output) for line in shown), output


@pytest.fixture
def pypi(dns, cleanup, tmp_path):
    """The lab's stand-in. Returns its authority's file."""
    names = ["pypi.org", "files.pythonhosted.org"]
    authority = Authority(tmp_path, names)
    site = cleanup.enter_context(contextlib.closing(Site(tmp_path / "site", "11.0.0.1", authority)))
    for name in names:
        dns.add(name, "11.0.0.1")
    registries.publish_wheel(site, "requests")
    index = site.folder / "simple/requests/index.html"
    index.write_text(index.read_text().replace('href="', f'href="https://{names[1]}/simple/requests/'))
    return authority.file


def test_readme_transcript_is_what_happens(operator, pypi):
    [transcript] = blocks(ROOT / "README.md", "console")
    command, *shown = transcript.splitlines()
    trust = {"environment": {"PIP_CERT": str(operator.write("ca.pem", pypi.read_text()))}}
    operator.environment["POSTERN_CONFIG"] = str(operator.write(operator.home / "trust.yaml", json.dumps(trust)))
    terminal = Terminal(operator, *command.split()[2:])
    for line in shown:
        terminal.expect(pattern_of(line.strip()))
        if "waits up to" in line:
            terminal.type("\x1d")
            terminal.expect(r"\[q\]uit")
            terminal.type("s\r")
    assert terminal.finish() == 0 and list(operator.project.glob("requests-*.whl"))


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "sh", "console")
                                  and each.name not in NEED_DOCKER + RUN_ELSEWHERE], ids=lambda page: page.name)
def test_commands_work(operator, pypi, page):
    operator.write("input.csv", "a,b\n")
    operator.write("Makefile", "test:\n\tcurl -sf http://pypi.org/simple/\n")
    if page.name in ("audit.md", "files.md"):
        operator.up("job-7")
        operator.inside("job-7", "echo > report.pdf; curl -s https://tracker.example/; true")
    run_page(operator, page)


@pytest.mark.backends("new")
@pytest.mark.parametrize("name", NEED_DOCKER)
def test_docker_commands_work(postern, engine, name):
    shutil.copytree(ROOT / "docker", postern.project / "docker")
    (postern.home / ".docker/cli-plugins").mkdir(parents=True)
    shutil.copy(COMPOSE, postern.home / ".docker/cli-plugins")
    postern.environment["WORKLOAD_IMAGE"] = IMAGE
    run_page(postern, ROOT / "docs" / name)
    assert engine.words("images", "--quiet", "postern-deerflow" if name == "deerflow.md" else "postern-gateway")


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "yaml", "json")], ids=lambda page: page.name)
def test_samples_are_valid(programs, schema, page, tmp_path):
    for sample in blocks(page, "json"):
        json.loads(sample)
    for sample in blocks(page, "yaml"):
        jsonschema.validate(yaml.safe_load(sample), schema)
        (tmp_path / "sample.yaml").write_text(sample)
        subprocess.run([programs / "postern", "check", "--config", tmp_path / "sample.yaml"], check=True,
                       env={"HTTPS_PROXY": "http://proxy.test:3128", "PROXY_PASSWORD": "secret"})


def keys_in(schema):
    inner = [schema["items"]] if "items" in schema else schema.get("properties", {}).values()
    return {*schema.get("properties", {}), *(key for each in inner for key in keys_in(each))}


def test_schema_is_valid_and_the_manual_has_each_of_its_keys(schema):
    jsonschema.Draft7Validator.check_schema(schema)
    manual = "".join(page.read_text() for page in PAGES)
    keys = keys_in(schema["definitions"]["settings"])
    assert len(keys) > 40 and [key for key in keys if not re.search(rf"[`.]{key}`|\b{key}:", manual)] == []


@pytest.mark.parametrize("text", [
    "network: {allow_domain: []}", "network: {allow_domains: ['https://a.test']}",
    "network: {allow_domains: ['*.com']}", "sandbox: {network: {mode: closed}}", "network: {temporary_grant_ttl: 5}",
    "resources: {memory: 2 bananas}", "network: {services: [{host: a.test}]}", "resources: {cpus: lots}",
    "netwrok: {}", "network: {}\ndeny_domains: [a.test]"])
def test_schema_and_parser_refuse_the_same_mistake(operator, schema, text):
    assert not jsonschema.Draft7Validator(schema).is_valid(yaml.safe_load(text))
    operator("check", "--config", operator.write("policy.yaml", text), status=2)


def test_architecture_names_real_files():
    named = re.findall(r"`(\w+/[a-z_/.]*)`", (ROOT / "docs/architecture.md").read_text())
    assert len(named) > 20 and [each for each in named if not [*ROOT.glob(each), *ROOT.glob(f"[a-z]*/{each}")]] == []


def test_threat_model_names_real_tests(root):
    sources = "".join(each.read_text() for each in (root / "tests/e2e").glob("*.py"))
    named = re.findall(r"`(test_\w+)`", (root / "docs/security.md").read_text())
    assert len(named) >= 6 and [name for name in named if f"def {name}(" not in sources] == []


def test_links_lead_to_files_and_headings(root):
    for page in *root.glob("*.md"), *root.glob("docs/*.md"):
        for path, anchor in re.findall(r"]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / path if path else page
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            anchors = ["", *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)]
            assert target.exists() and anchor in anchors, (page.name, path, anchor)
