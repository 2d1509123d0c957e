"""Times DeerFlow's control call beside a bare `docker exec`. tests/bench/run starts this in the lab."""

import contextlib
import os
import statistics
import subprocess
import sys
import time

from lab import deerflow, network
from lab.engine import Engine

RUNS = 101


def main():
    if not network.is_sealed():
        sys.exit("the benchmark needs the sealed lab")
    with contextlib.closing(Engine("new")) as engine:
        subprocess.run([f"{sys.argv[1]}/postern", "image", "--deerflow"], env={**os.environ, **engine.environment},
                       stdout=subprocess.DEVNULL, check=True)
        flow = deerflow.DeerFlow(engine, "postern-deerflow")

        def milliseconds(*command):
            started = time.perf_counter()
            engine.run("exec", flow.proxy, *command)
            return 1000 * (time.perf_counter() - started)

        pairs = [(milliseconds("/postern-proxy", "--version"), milliseconds("python", deerflow.SCRIPT, "pending"))
                 for _ in range(RUNS)]
    bare, call = map(statistics.median, zip(*pairs))
    print(f"bare: {bare:.1f} ms; pending: {call:.1f} ms; "
          f"the median difference: {statistics.median(second - first for first, second in pairs):+.1f} ms")


if __name__ == "__main__":
    main()
