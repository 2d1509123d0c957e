"""What the release build gives up after its start. The whole suite runs it so; test_confinement.c attacks it."""

import ctypes
import os
import re
import signal
import subprocess

import pytest

from lab.operator import ORDINARY_ID, is_real_root
from lab.peers import eventually
from lab.sidecar import Sidecar

pytestmark = pytest.mark.once

HAS_LANDLOCK = ctypes.CDLL(None).syscall(444, 0, 0, 1) > 0  # its version


def test_sidecar_has_no_capabilities_no_new_privileges_and_a_filter(sidecar):
    assert [int(sidecar.status(key), 16) for key in ("CapEff", "CapPrm", "CapInh", "NoNewPrivs", "Seccomp", "Threads")
            ] == [0, 0, 0, 1, 2, 1]
    assert sidecar.record("start")["confinement"] == ("seccomp,landlock" if HAS_LANDLOCK else "seccomp")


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


def test_reload_follows_a_swapped_link_and_says_why_it_cannot_leave_its_folders(programs, tmp_path, cleanup):
    def deploy(folder):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "policy.yaml").write_text("network: {}")
        (tmp_path / "app/next").symlink_to(tmp_path / folder)
        (tmp_path / "app/next").replace(tmp_path / "app/current")

    deploy("app/one")
    sidecar = Sidecar([programs / "postern-proxy", "--listen", "0", "--config", tmp_path / "app/current/policy.yaml"],
                      tmp_path)
    cleanup.callback(sidecar.stop)
    deploy("app/two")
    sidecar.process.send_signal(signal.SIGHUP)
    sidecar.record("reload")
    deploy("elsewhere")
    sidecar.process.send_signal(signal.SIGHUP)
    eventually(lambda: "if it has moved, restart" in sidecar.words() or not HAS_LANDLOCK)


def test_resolv_conf_that_moves_out_of_reach_leaves_the_name_servers_as_they_were(start, tmp_path, tls_origin):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/resolv.conf").write_text("nameserver 127.0.0.53\n")
    (tmp_path / "moved").write_text("nameserver 127.0.0.53\n")
    sidecar = start(wrapper=["unshare", "--mount", "sh", "-c", f'mount --bind {tmp_path}/etc /etc; exec "$0" "$@"'])
    (tmp_path / "etc/resolv.conf").unlink()
    (tmp_path / "etc/resolv.conf").symlink_to(tmp_path / "moved")
    sidecar.tunnel("allowed.test", tls_origin)
    assert ("out of reach" in sidecar.words()) == HAS_LANDLOCK


def test_root_is_warned_of_what_it_will_not_be_able_to_open_again(start, tmp_path):
    if not is_real_root():
        pytest.skip("this needs a second user")
    (tmp_path / "logs").mkdir(0o755)
    os.chown(tmp_path / "logs", ORDINARY_ID, ORDINARY_ID)
    assert "cannot make a new log there" in start("--audit", tmp_path / "logs/log").words()


def test_authority_in_a_hashed_folder_is_found_later(start, authority, dns, site, tmp_path):
    (tmp_path / "authorities").mkdir()
    (tmp_path / "authorities/ca.pem").symlink_to(authority.file)
    subprocess.run(["openssl", "rehash", tmp_path / "authorities"], check=True)
    (tmp_path / "token").write_text("t" * 32)
    sidecar = start("--gateway", "https://other.test", "--token-file", tmp_path / "token",
                    popen={"env": {**os.environ, "SSL_CERT_DIR": str(tmp_path / "authorities")}})
    eventually(lambda: "fails" in sidecar.words())
    assert "status 404" in sidecar.words()


@pytest.mark.parametrize("program", ["postern", "postern-init", "postern-proxy"])
def test_program_is_hardened(programs, program):
    facts = subprocess.check_output(["readelf", "-W", "-h", "-l", "-d", "-s", "--debug-dump=info", "--dwarf-depth=1",
                                     programs / program, *programs.glob(f"{program}.debug")], text=True,
                                    stderr=subprocess.DEVNULL)
    assert re.search(r"Type: +DYN", facts) and re.search(r"Flags:.* NOW.* PIE", facts) and "GNU_RELRO" in facts
    assert re.search(r"GNU_STACK .* RW +0x", facts) and "__stack_chk_fail" in facts and "printf_chk" in facts
    assert all("-fstack-protector-strong" in line for line in facts.splitlines() if "-std=c11" in line)
    assert "-std=c11" in facts


@pytest.mark.once
@pytest.mark.parametrize("program", ["postern-init", "postern-proxy"])
def test_first_page_of_a_program_names_its_build(programs, program):
    """The launcher tells builds apart by that page."""
    notes = subprocess.check_output(["readelf", "-n", programs / program], text=True)
    assert bytes.fromhex(re.search(r"Build ID: (\w{40})", notes)[1]) in (programs / program).read_bytes()[:4096]
