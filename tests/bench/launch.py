"""Times `postern run -- true` beside the bare tool under it. tests/bench/run starts this in the lab."""

import contextlib
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time

from lab import network
from lab.engine import Engine

BARE_BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"]


def compare(label, bare, ours, runs, environment):
    """The two take turns, after one run of each to warm up."""
    with tempfile.TemporaryDirectory() as state, tempfile.TemporaryDirectory() as workspace:
        def milliseconds(command):
            started = time.perf_counter()
            subprocess.run(command, check=True, cwd=workspace, stdin=subprocess.DEVNULL,
                           env={**os.environ, **environment, "XDG_STATE_HOME": state})
            returned = time.perf_counter()
            while any(pathlib.Path(state).glob("postern/sandboxes/*")):
                time.sleep(0.002)
            return 1000 * (returned - started), 1000 * (time.perf_counter() - started)

        samples = [(milliseconds(bare)[0], *milliseconds(ours)) for _ in range(1 + runs)][1:]
    base, returned, cleared = map(statistics.median, zip(*samples))
    print(f"| {label} | {base:,.0f} | {returned:,.0f} (+{returned - base:,.0f}, {returned / base:.1f}×) "
          f"| {cleared:,.0f} ({cleared / base:.1f}×) |", flush=True)


def main():
    postern = f"{sys.argv[1]}/postern"
    if not network.is_sealed():
        sys.exit("the benchmark needs the sealed lab")
    print("| ms | the bare tool | `postern run` returns | all is removed |\n| --- | --- | --- | --- |")
    compare("bubblewrap", BARE_BUBBLEWRAP, [postern, "run", "--", "true"], 51, {})
    for name in "old", "new":
        with contextlib.closing(Engine(name)) as engine:
            engine.import_image("busybox")
            [version] = engine.words("version", "--format", "{{.Server.Version}}")
            compare(f"Docker {version.partition('+')[0]}", [engine.client, "run", "--rm", "busybox", "true"],
                    [postern, "run", "--image", "busybox", "--", "true"], 11, engine.environment)
            [image] = engine.words("images", "--quiet", "postern-sidecar")
            [size] = engine.words("image", "inspect", "--format", "{{.Size}}", image)
    print(f"\nThe sidecar's image has {int(size) / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
