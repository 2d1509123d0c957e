"""The sidecar's CPU time for transparent connections and lookups, beside CONNECT. It runs in a local sandbox."""

import json
import os
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import time

from bench.contenders import ADDRESSES
from bench.running import LOAD_CORE, PROXY_CORE
from lab import network
from lab.servers import bench_origins

COUNT, AT_ONCE, TURNS = 1000, 32, 21


def sidecar_below(pid):
    for child in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        if pathlib.Path(f"/proc/{child}/comm").read_text() == "postern-proxy\n":
            return int(child)
        if found := sidecar_below(child):
            return found
    return None


def measure(postern, sidecar, jobs):
    """The jobs take turns. The first turn warms up."""
    def microseconds(job):
        before = time.clock_gettime(~sidecar << 3 | 2)
        postern("exec", "box", "--", "/bench/bench-load", *job, str(COUNT), str(AT_ONCE), "1024")
        time.sleep(0.05)
        return 1e6 * (time.clock_gettime(~sidecar << 3 | 2) - before) / COUNT

    return map(statistics.median, zip(*[[*map(microseconds, jobs)] for _ in range(1 + TURNS)][1:]))


def compare(programs, state):
    def postern(*arguments):
        return subprocess.check_output([programs / "postern", *arguments], stdin=subprocess.DEVNULL, text=True,
                                       stderr=subprocess.PIPE, env={**os.environ, "XDG_STATE_HOME": state})

    [sandbox] = json.loads(postern("up", "box", "--json", "--allow", "origin.test", "--non-interactive",
                                   "--mount", f"{programs}:/bench:ro"))
    try:
        sidecar = sidecar_below(sandbox["supervisor"])
        os.sched_setaffinity(sidecar, {PROXY_CORE})
        origin = postern("exec", "box", "--", "getent", "hosts", "origin.test").split()[0]
        resolver = re.search(r"nameserver (\S+)", postern("exec", "box", "--", "cat", "/etc/resolv.conf"))[1]
        connect, transparent, refusal, lookup = measure(postern, sidecar, [
            ("tunnel", "proxy", "3128"), ("tunnel", f"relay@{origin}", "443"),
            ("refused", "proxy", "3128"), ("lookup", f"relay@{resolver}", "53")])
    finally:
        postern("down", "box")
    print("| µs of the sidecar's CPU | | beside | |\n| --- | --- | --- | --- |")
    print(f"| a transparent tunnel | {transparent:.1f} ({transparent / connect:.2f}×) | a CONNECT | {connect:.1f} |")
    print(f"| a lookup of a new name | {lookup:.1f} ({lookup / refusal:.2f}×) | a refusal | {refusal:.1f} |")


def main():
    programs = pathlib.Path(sys.argv[1])
    if not network.is_sealed():
        sys.exit("the benchmark needs the sealed lab")
    os.sched_setaffinity(0, {LOAD_CORE})
    hosts = "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
    with tempfile.TemporaryDirectory() as state, network.rewritten(network.HOSTS, hosts), bench_origins(programs):
        compare(programs, state)


if __name__ == "__main__":
    main()
