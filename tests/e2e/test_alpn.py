"""A client inside opened TLS gets HTTP/2 if it offers that, except for a git whose pushes would suffer."""

import os
import pathlib
import random
import subprocess

import pytest

from lab import network, registries

ECDSA, RSA, CCM = "ECDHE-ECDSA-AES256-GCM-SHA384", "ECDHE-RSA-AES256-GCM-SHA384", "ECDHE-ECDSA-AES256-CCM"
TLS_1_3_WITH_CCM = ["-ciphersuites", "TLS_AES_256_GCM_SHA384:TLS_AES_128_CCM_SHA256"]
AS_GNUTLS = [*TLS_1_3_WITH_CCM, "-cipher", f"{ECDSA}:{CCM}:{RSA}"]
AS_OPENSSL_ON_RED_HAT = [*TLS_1_3_WITH_CCM, "-cipher", f"{ECDSA}:{RSA}:{CCM}"]


@pytest.fixture
def sidecar(start, trusting, site):
    return start(requests=[{"host": "allowed.test", "allow": ["read", "write"]}])


@pytest.fixture
def run(sidecar, tmp_path):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "https_proxy": sidecar.url,
                   "GIT_SSL_CAINFO": str(sidecar.authority_file)}
    return lambda *command: subprocess.check_output(command, cwd=tmp_path, env=environment, input="", text=True,
                                                    timeout=120)


def versions_in(sidecar):
    sidecar.record("close")
    return {record["http"] for record in sidecar.records("request")}


@pytest.mark.parametrize("flags, offered, chosen", [
    ([], "http/1.1,h2", "h2"), (["-tls1_2"], "http/1.1,h2", "h2"), (["-tls1_3"], "http/1.1,h2", "h2"),
    (AS_OPENSSL_ON_RED_HAT, "http/1.1,h2", "h2"), (AS_GNUTLS, "h2,http/1.1", "http/1.1"), (AS_GNUTLS, "h2", "h2"),
    ([*AS_GNUTLS, "-tls1_2"], "h2,http/1.1", "http/1.1")])
def test_version_follows_from_what_the_client_offers(run, sidecar, flags, offered, chosen):
    assert f"ALPN protocol: {chosen}\n" in run(
        "sh", "-c", 'openssl s_client "$@" | grep -a ALPN', "-", "-proxy", sidecar.url.removeprefix("http://"),
        "-connect", "allowed.test:443", "-alpn", offered, *flags)


@pytest.mark.parametrize("oldest_tls", ["tlsv1.2", "tlsv1.3"])
def test_git_gets_http1(run, sidecar, site, oldest_tls):
    registries.serve_repository(site, "app")
    assert "HEAD" in run("git", "-c", f"http.sslVersion={oldest_tls}", "ls-remote", "https://allowed.test/app.git")
    assert versions_in(sidecar) == {"1.1"}


def test_git_pushes_through_a_full_socket(run, sidecar, site, tmp_path, cleanup):
    """The socket keeps the send buffer that Linux gives it first on Ethernet or a veth."""
    cleanup.enter_context(network.with_mtu(1500))
    cleanup.enter_context(network.rewritten(pathlib.Path("/proc/sys/net/ipv4/tcp_wmem"), "4096 16384 46080"))
    repository = registries.serve_repository(site, "app")
    run("git", "clone", "-q", "https://allowed.test/app.git")
    (tmp_path / "app/big").write_bytes(random.Random(14).randbytes(12 << 20))
    run("sh", "-ec", "cd app; git config core.compression 0; git add big;"
        "git -c user.name=lab -c user.email=lab@lab.test commit -qm big; git push -q")
    assert run("git", "-C", repository, "rev-parse", "HEAD") == run("git", "-C", "app", "rev-parse", "HEAD")
