"""The proof covers each rule for transparent connections, and a kernel that lacks them leaves the proxy."""

import re
import shutil

import pytest

pytestmark = [pytest.mark.heavy, pytest.mark.once, pytest.mark.backends("local")]

# It runs a script in the sandbox's network before or after the real helper, and holds the helper's report back.
HELPER = """#!/usr/bin/python3
import fcntl, os, subprocess
SIOCGSKNS = 0x894C
network = fcntl.ioctl(4, SIOCGSKNS)
def inside(script):
    subprocess.run(["nsenter", f"--net=/proc/self/fd/{{network}}", "bash", "-e", "-o", "pipefail", "-c", script],
                   pass_fds=[network], env={{"PATH": "/usr/sbin:/usr/bin"}}, check=True)
inside({before!r})
report = subprocess.run([{real!r}, "network"], pass_fds=[3, 4], stdout=subprocess.PIPE).stdout
inside({after!r})
os.write(1, report)
"""


def tamper(postern, before="true", after="true"):
    init, real = postern.bin / "postern-init", postern.bin / "real-init"
    shutil.move(init, real)
    postern.write(init, HELPER.format(real=str(real), before=before, after=after), 0o755)
    postern.wrap("bwrap", f'set -- "${{@/#{str(init).replace("/", chr(92) + "/")}/{real}}}"')


def without(chain, pattern):
    place = f"ip postern_transparent {chain}"
    return f"nft delete rule {place} $(nft -a list chain {place} | grep -E '{pattern}' | grep -o 'handle [0-9]*$')"


@pytest.mark.parametrize("change, check", [
    (without("output", "198.18.0.0/15"), "transparent"),
    (without("output", "dport 53"), "lookups"),
    (without("output", "198.18.0.1 accept"), "lookups"),
    (without("output", "reject"), "real addresses"),
    ("nft 'chain ip postern_transparent output { policy accept; }'", "other udp"),
    (without("prerouting", "tproxy"), "transparent"),
    (without("prerouting", "198.18.0.1 accept") + "; " + without("prerouting", "127.0.0.0/8"), "loopback"),
    ("nft delete table ip postern_transparent", "real addresses"),
    ("ip address del 198.18.0.1/15 dev lo", "lookups"),
], ids=lambda text: text[-50:])
def test_proof_catches_a_rule_that_is_taken_away(root_postern, change, check):
    tamper(root_postern, after=change)
    errors = root_postern.sh("touch ran", status=125).stderr
    assert check in re.findall(r"nothing was started\. ([^:]*):", errors), errors
    assert not (root_postern.project / "ran").exists()


def test_sandbox_starts_with_only_the_proxy_where_the_rules_cannot_be_loaded(root_postern, site, listen):
    tamper(root_postern, before="nft 'add table ip postern_transparent; add chain ip postern_transparent prerouting'")
    site.put("page", "hello")
    listen("127.0.0.1", 5000)
    script = "curl -s http://allowed.test/page; curl -s --noproxy '*' http://allowed.test; echo $?; ip -4 -br a; " \
        "curl -sm 1 127.0.0.1:5000"
    result = root_postern.sh(script, "--allow", "allowed.test", "--host-port", "5000", status=None)
    assert result.stdout.startswith("hello6\n") and "198.18" not in result.stdout
    assert [each["host"] for each in root_postern.records("egress")] == ["allowed.test", "localhost"]
    assert re.search(r"(?m)^note +transparent: .* nft_tproxy", root_postern("doctor").stdout)
