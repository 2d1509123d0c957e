"""Real clients that ignore the proxy do real work, with no flag but the policy."""

import contextlib
import hashlib
import os
import subprocess

import pytest

from lab import network
from lab.servers import PostgreSql, SshServer

pytestmark = pytest.mark.heavy

PSQL = "/clients/postgresql/bin/psql -U lab -d postgres -At"
WORK = "create table t (n int); insert into t select generate_series(1, 100000); select sum(n) from t"


@pytest.fixture
def corp(cleanup, dns):
    dns.add("corp.test", "10.9.0.5")
    cleanup.enter_context(network.routed_here("10.9.0.5"))


def ways_in(postern):
    return {(each["decision"], each.get("transparent")) for each in postern.records("egress")}


def test_psql_reaches_a_service_by_name_and_by_address(verifying, with_clients, corp, cleanup, tmp_path):
    cleanup.enter_context(contextlib.closing(PostgreSql(tmp_path, ("10.9.0.5", 5432))))
    script = f"{PSQL} -q -h corp.test -c '{WORK}' && {PSQL} -h 10.9.0.5 -c 'select count(*) from t'"
    flags = [*with_clients("postgresql"), "--service", "corp.test:5432=10.9.0.0/24", "--service", "10.9.0.5:5432"]
    assert verifying.sh(script, *flags).stdout.split() == ["5000050000", "100000"]
    assert ways_in(verifying) == {("allow", True)}


def test_psql_reaches_the_database_on_the_hosts_loopback(verifying, with_clients, cleanup, tmp_path):
    cleanup.enter_context(contextlib.closing(PostgreSql(tmp_path, ("127.0.0.1", 5432))))
    flags, script = with_clients("postgresql"), f"{PSQL} -q -h localhost -c '{WORK}'"
    assert "--host-port 5432" in verifying.sh(script, *flags, status=2).stderr
    assert verifying.sh(script, *flags, "--host-port", "5432").stdout == "5000050000\n"


def test_ssh_and_git_need_no_proxy_command(verifying, with_clients, corp, cleanup, tmp_path):
    server = cleanup.enter_context(contextlib.closing(SshServer(tmp_path, ("10.9.0.5", 2222))))
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "project.git"], check=True)
    verifying.write("key", server.client_key, 0o600)
    verifying.write("known", f"[corp.test]:2222 {server.host_key}")
    accounts = verifying.write("../passwd", f"agent:x:{verifying.uid}:{verifying.uid}::/tmp:/bin/sh\n").resolve()
    script = """export GIT_SSH_COMMAND="ssh -F none -p 2222 -i $PWD/key -o UserKnownHostsFile=$PWD/known"
        git clone -q lab@corp.test:project.git one && cd one && head -c 3000000 /dev/urandom >file && git add file &&
        git -c user.name=lab -c user.email=lab@corp.test commit -qm first && git push -q origin HEAD && cd .. &&
        git clone -q lab@corp.test:project.git two && cmp one/file two/file"""
    flags = [*with_clients(), "--mount", f"{accounts}:/etc/passwd:ro"]
    verifying.sh(script, *flags, "--service", "corp.test:2222=10.9.0.5")
    assert ways_in(verifying) == {("allow", True)}


def test_maven_fetches_a_parent_project(verifying, with_clients, site):
    ids = "<groupId>lab</groupId><artifactId>parent</artifactId><version>1</version>"
    pom = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    site.put("lab/parent/1/parent-1.pom", pom.format(ids))
    site.put("lab/parent/1/parent-1.pom.sha1", hashlib.sha1(pom.format(ids).encode()).hexdigest())
    verifying.write("pom.xml", pom.format(
        f"<parent>{ids}</parent><artifactId>app</artifactId><repositories><repository><id>central</id>"
        "<url>https://allowed.test</url></repository></repositories>"))
    verifying.sh("/clients/maven/bin/mvn -B -q --strict-checksums -Dmaven.repo.local=kept validate",
                 *with_clients("maven"), "--read-only", "allowed.test")
    assert (verifying.project / "kept/lab/parent/1/parent-1.pom").exists() and ways_in(verifying) == {("allow", True)}


AIOHTTP = """
import aiohttp, asyncio, hashlib, ssl
async def main():
    async with aiohttp.ClientSession() as session:
        async def fetch(trust=ssl.create_default_context(cafile="lab.pem")):
            async with session.get("https://allowed.test/blob", ssl=trust) as page:
                return hashlib.sha256(await page.read()).hexdigest()
        print(*set(await asyncio.gather(*(fetch() for _ in range(20)))))
asyncio.run(main())
"""
FETCH = """
const digest = async () => require("crypto").createHash("sha256")
  .update(Buffer.from(await (await fetch("https://allowed.test/blob")).arrayBuffer())).digest("hex");
Promise.all(Array.from({length: 20}, digest)).then((all) => console.log(...new Set(all)));
"""


@pytest.mark.parametrize("command, script", [
    ("/usr/bin/python3", AIOHTTP), ("NODE_EXTRA_CA_CERTS=lab.pem /clients/node20/bin/node", FETCH)],
    ids=["aiohttp", "node 20"])
def test_client_downloads_side_by_side(verifying, with_clients, site, authority, command, script):
    blob = site.put("blob", os.urandom(1 << 20)).read_bytes()
    verifying.write("lab.pem", authority.file.read_text())
    verifying.write("script", script)
    result = verifying.sh(f"{command} script", *with_clients("node20"), "--allow", "allowed.test")
    assert (result.stdout.strip(), result.stderr) == (hashlib.sha256(blob).hexdigest(), "")
    assert ways_in(verifying) == {("allow", True)}


def test_node_22_does_not_warn_of_the_proxy_variables_but_of_all_else(verifying, with_clients):
    flags = [*with_clients("node20", "node22"), "--env", "PATH=/clients/node22/bin:/usr/bin:/bin"]
    script = "node -e 'process.emitWarning(\"mine\", \"ExperimentalWarning\")' && /clients/node20/bin/node -e ''"
    errors = verifying.sh(script, *flags, "--env", "NODE_OPTIONS=--trace-warnings").stderr
    assert "ExperimentalWarning: mine\n    at " in errors and "EHPA" not in errors
    assert "EHPA" in verifying.sh("NODE_OPTIONS= node -e ''", *flags).stderr
