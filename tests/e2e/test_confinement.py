"""What the release build gives up after its start. The whole suite runs it so; test_confinement.c attacks it."""

import os
import re
import signal
import subprocess

import pytest

from lab.peers import eventually

pytestmark = pytest.mark.once


def test_sidecar_has_no_capabilities_no_new_privileges_and_a_filter(sidecar):
    assert [int(sidecar.status(key), 16) for key in ("CapEff", "CapPrm", "CapInh", "NoNewPrivs", "Seccomp", "Threads")
            ] == [0, 0, 0, 1, 2, 1]
    assert sidecar.record("start")["confinement"].startswith("seccomp")


def test_launched_sidecar_is_confined_too(postern):
    postern.sh("true")
    assert postern.records("start")[0]["confinement"].startswith("seccomp")


def test_files_may_be_replaced_and_lie_behind_links(start, tmp_path, tls_origin):
    for folder in "links", "logs":
        (tmp_path / folder).mkdir()
    (tmp_path / "links/log").symlink_to("../logs/log")
    sidecar = start("--audit", tmp_path / "links/log")
    draft = sidecar.process.args[2].with_name("draft")
    draft.write_text("network: {allow_domains: [bücher.test]}")
    draft.replace(sidecar.process.args[2])
    (tmp_path / "logs/log").rename(tmp_path / "logs/log.1")
    sidecar.process.send_signal(signal.SIGUSR1)
    eventually((tmp_path / "logs/log").exists)
    sidecar.process.send_signal(signal.SIGHUP)
    eventually(lambda: '"event":"reload"' in (tmp_path / "logs/log").read_text())


def test_authority_in_a_hashed_folder_is_found_later(start, authority, dns, site, tmp_path):
    (tmp_path / "authorities").mkdir()
    (tmp_path / "authorities/ca.pem").write_text(authority.file.read_text())
    subprocess.run(["openssl", "rehash", tmp_path / "authorities"], check=True)
    (tmp_path / "token").write_text("t" * 32)
    sidecar = start("--gateway", "https://other.test", "--token-file", tmp_path / "token",
                    popen={"env": {**os.environ, "SSL_CERT_DIR": str(tmp_path / "authorities")}})
    eventually(lambda: "fails" in sidecar.words())
    assert "status 404" in sidecar.words()


@pytest.mark.parametrize("program", ["postern", "postern-init", "postern-proxy"])
def test_program_is_hardened(programs, program):
    facts = subprocess.check_output(["readelf", "-W", "-h", "-l", "-d", "-s", "--debug-dump=info", "--dwarf-depth=1",
                                     programs / program], text=True, stderr=subprocess.DEVNULL)
    assert re.search(r"Type: +DYN", facts) and re.search(r"Flags:.* NOW.* PIE", facts) and "GNU_RELRO" in facts
    assert re.search(r"GNU_STACK .* RW +0x", facts) and "__stack_chk_fail" in facts and "printf_chk" in facts
    assert all("-fstack-protector-strong" in line for line in facts.splitlines() if "-std=c11" in line)
    assert "-std=c11" in facts
