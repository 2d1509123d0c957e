"""Real clients do real work through the sidecar. other.test is the same site, and only the policy stops them."""

import base64
import hashlib
import os
import random
import subprocess
import sys

import pytest

from lab import registries
from lab.peers import eventually

BLOB = random.Random(4).randbytes(5 << 20)


@pytest.fixture
def environment(sidecar, authority, tmp_path):
    return {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LC_ALL": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1",
            "http_proxy": sidecar.url, "https_proxy": sidecar.url, "PIP_CONFIG_FILE": os.devnull,
            **dict.fromkeys(["CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO"], str(authority.file))}


@pytest.fixture
def run(environment, tmp_path):
    def run_client(*command, succeeds=True):
        result = subprocess.run(command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120)
        assert (result.returncode == 0) == succeeds, result.stdout
        return result.stdout

    return run_client


@pytest.fixture
def other_was_refused(sidecar, dns, site):
    def check():
        # A refusal is answered before its record is written, and a client can be gone by then.
        reasons = eventually(lambda: {record.get("reason") for record in sidecar.records("egress")
                                      if record.get("host") == "other.test"})
        hosts = {request.host for request in site.requests}
        return reasons == {"not_allowed"} and "other.test" not in hosts | dns.names_asked()

    return check


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_curl_downloads_and_uploads(run, site, tmp_path, other_was_refused, scheme):
    site.put("blob", BLOB)
    run("curl", "-fsS", "-o", "copy", f"{scheme}://allowed.test/blob")
    run("curl", "-fsS", "-T", "copy", "-H", "Expect: 100-continue", f"{scheme}://allowed.test/back")
    assert (tmp_path / "copy").read_bytes() == site.uploads["/back"] == BLOB
    assert "403" in run("curl", "-fsS", f"{scheme}://other.test/blob", succeeds=False)
    assert other_was_refused()


def test_curl_cannot_reach_another_name_through_an_allowed_one(run, site, sidecar):
    words = run("curl", "-sS", "--connect-to", "other.test:443:allowed.test:443", "https://other.test/",
                succeeds=False)
    assert "access denied" in words and site.requests == []
    assert sidecar.record("egress")["sni"] == "other.test"


def test_pip_installs_a_wheel(run, site, other_was_refused):
    registries.publish_wheel(site, "sample")
    pip = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--no-cache-dir", "sample"]
    words = run(*pip, "--target=.", "--retries=1", "--index-url=https://other.test/simple/", succeeds=False)
    assert "not on the allowlist" in words and other_was_refused()
    run(*pip, "--target=.", "--index-url=https://allowed.test/simple/")
    assert run(sys.executable, "-c", "import sample; print(sample.greeting)") == "from the wheel\n"


def test_npm_installs_a_package(run, site, authority, tmp_path, other_was_refused):
    registries.publish_npm_package(site, "sample", "https://allowed.test")
    (tmp_path / "package.json").write_text("{}")
    npm = ["npm", "install", "--no-audit", "--no-fund", "--no-update-notifier", "--fetch-retries=0",
           f"--cafile={authority.file}", "sample"]
    assert "403" in run(*npm, "--registry=https://other.test/npm/", succeeds=False)
    assert other_was_refused()
    run(*npm, "--registry=https://allowed.test/npm/")
    assert run("node", "-p", "require('sample')") == "from the tarball\n"


def test_git_clones(run, site, environment, tmp_path, other_was_refused):
    registries.publish_repository(site, "project", {"blob": BLOB}, environment)
    run("git", "clone", "https://allowed.test/project/.git", "clone")
    assert (tmp_path / "clone/blob").read_bytes() == BLOB
    assert "403" in run("git", "clone", "https://other.test/project/.git", "refused", succeeds=False)
    assert other_was_refused()


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_apt_installs_fifty_debs(run, site, authority, environment, tmp_path, other_was_refused, scheme):
    contents = registries.publish_debs(site, 50)
    tree = tmp_path / "tree"
    for folder in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/dpkg", "var/log/apt",
                   "var/cache/apt/archives/partial", "var/lib/apt/lists/partial"):
        (tree / folder).mkdir(parents=True)
    (tree / "var/lib/dpkg/status").touch()
    (tmp_path / "apt.conf").write_text(
        f'Dir "{tree}"; Dir::State::status "{tree}/var/lib/dpkg/status"; APT::Sandbox::User "root";\n'
        f'DPkg::Options {{ "--root={tree}"; "--log=/dev/null"; "--force-unsafe-io"; }}; Dpkg::Use-Pty "0";\n'
        f'Acquire::https::CaInfo "{authority.file}"; Acquire::http::Pipeline-Depth "10";\n'
        'Acquire::Retries "0";\n')
    environment["APT_CONFIG"] = str(tmp_path / "apt.conf")

    (tree / "etc/apt/sources.list").write_text(f"deb [trusted=yes] {scheme}://other.test/debs ./\n")
    assert "not on the allowlist" in run("apt-get", "update", "--error-on=any", succeeds=False)
    assert other_was_refused()
    (tree / "etc/apt/sources.list").write_text(f"deb [trusted=yes] {scheme}://allowed.test/debs ./\n")
    run("apt-get", "update")
    run("apt-get", "install", "-y", *contents)
    assert {name: (tree / name).read_bytes() for name in contents} == contents


def test_busybox_wget_gets_http_and_is_told_why_not_https(run, site):
    site.put("page", "plain")
    assert run("busybox", "wget", "-qO-", "http://allowed.test/page") == "plain"
    assert "needs CONNECT" in run("busybox", "wget", "-qO-", "https://allowed.test/page", succeeds=False)
    assert len(site.requests) == 1


PYTHON_GET = "import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read().decode(), end='')"
CLIENTS = {"curl": ["curl", "-gfsS"], "wget": ["wget", "--no-config", "-qO-"], "busybox": ["busybox", "wget", "-qO-"],
           "python": [sys.executable, "-c", PYTHON_GET]}
ODD_URLS = {"http://allowed.test/page#part": "/page", "http://allowed.test": "/",
            "http://ALLOWED.Test:80/page": "/page", "http://allowed.test./page?a=b#c?d": "/page?a=b",
            "http://me:secret@allowed.test/page": "/page", "http://allowed.test/page?é": "/page?%C3%A9"}

# Fetches each URL with both of Java's clients.
JAVA_GET = """
import java.net.*;
import java.net.http.*;
class Get {
    public static void main(String[] urls) throws Exception {
        for (String url : urls) {
            System.out.write(URI.create(url).toURL().openStream().readAllBytes());
            System.out.print(HttpClient.newHttpClient().send(HttpRequest.newBuilder(URI.create(url)).build(),
                                                             HttpResponse.BodyHandlers.ofString()).body());
        }
    }
}
"""


@pytest.fixture
def pages(site):
    site.put("page", "found")
    site.put("index.html", "found")
    return site


@pytest.mark.parametrize("client", CLIENTS)
def test_odd_urls_reach_the_origin_in_their_plain_form(run, pages, sidecar, client):
    # Python cannot fetch the last two without a proxy either.
    urls = list(ODD_URLS)[:-2 if client == "python" else None]
    assert [run(*CLIENTS[client], url) for url in urls] == ["found"] * len(urls)
    assert pages.requests == [("allowed.test", ODD_URLS[url]) for url in urls]
    assert "secret" not in sidecar.log_path.read_text()


@pytest.mark.heavy
def test_odd_urls_of_java_do_too(run, pages, sidecar, tmp_path):
    urls = [url for url in ODD_URLS if url.isascii()]
    (tmp_path / "Get.java").write_text(JAVA_GET)
    host, port = sidecar.address
    run("java", f"-Dhttp.proxyHost={host}", f"-Dhttp.proxyPort={port}", "Get.java", *urls)
    assert pages.requests == [("allowed.test", ODD_URLS[url]) for url in urls for _ in range(2)]


@pytest.mark.parametrize("client", ["curl", "wget", "python"])
def test_ipv6_address_is_understood_with_or_without_brackets(run, sidecar, client):
    run(*CLIENTS[client], "https://[2001:db8::1]:8443/", succeeds=False)
    record = sidecar.record("egress")
    assert (record["reason"], record["host"].strip("[]"), record["port"]) == ("ip_literal", "2001:db8::1", 8443)


def test_busybox_wget_is_told_to_encode_a_space(run, pages):
    assert "write %20" in run(*CLIENTS["busybox"], "http://allowed.test/a page", succeeds=False)
    assert pages.requests == []


@pytest.mark.parametrize("flags, line", [(["--http1.0"], "GET / HTTP/1.0"), (["-X", "purge"], "purge / HTTP/1.1"),
                                         (["--http2"], "GET / HTTP/1.1"), (["-T", "-"], "PUT / HTTP/1.1")])
def test_curl_may_choose_its_version_method_and_framing(environment, http_origin, flags, line):
    with subprocess.Popen([*CLIENTS["curl"], *flags, "http://allowed.test/"], env=environment,
                          stdin=subprocess.PIPE) as curl:
        os.write(curl.stdin.fileno(), b"streamed")
        curl.stdin.close()
        server = http_origin.accept()
        assert server.read_head().line == line
        assert "-T" not in flags or server.send("HTTP/1.1 100 Go\r\n\r\n").read_chunks() == b"streamed"
        server.send("HTTP/1.1 204 Fine\r\n\r\n")
    assert curl.returncode == 0


@pytest.mark.heavy
def test_chromium_loads_a_page_but_not_its_part_from_another_name(run, site, authority, sidecar, tmp_path,
                                                                  other_was_refused):
    site.put("index.html", '<p id="a">waiting</p><script src="https://allowed.test/ours.js"></script>'
                           '<script src="https://other.test/theirs.js"></script>')
    site.put("ours.js", "a.textContent = 'ours ran'")
    site.put("theirs.js", "a.textContent = 'theirs ran'")
    key = run("openssl", "x509", "-in", authority.site_file, "-pubkey", "-noout").splitlines()[1:-1]
    pin = base64.b64encode(hashlib.sha256(base64.b64decode("".join(key))).digest()).decode()
    page = run("chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
               "--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}/profile",
               *(["--no-sandbox"] if os.geteuid() == 0 else []), f"--proxy-server={sidecar.url}",
               f"--ignore-certificate-errors-spki-list={pin}", "--dump-dom", "https://allowed.test/")
    assert '<p id="a">ours ran</p>' in page and other_was_refused()
    assert any(record["decision"] == "allow" and record["ech"] for record in sidecar.records("egress"))
