"""Times `postern exec`, and measures `read` and `write`. tests/bench/run starts this in the lab."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time

from lab import network
from lab.engine import Engine

GIB = 1 << 30


@contextlib.contextmanager
def sandbox(postern, *flags):
    with tempfile.TemporaryDirectory() as state:
        os.environ["XDG_STATE_HOME"] = state
        subprocess.run([postern, "up", "box", "--json", *flags], check=True, stdout=subprocess.DEVNULL)
        try:
            yield
        finally:
            subprocess.run([postern, "down", "box", "--discard"], check=True, stderr=subprocess.DEVNULL)


def medians(commands, runs):
    """In milliseconds. They take turns, after one run of each to warm up."""
    def milliseconds(command):
        started = time.perf_counter()
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
        return 1000 * (time.perf_counter() - started)

    return map(statistics.median, zip(*[list(map(milliseconds, commands)) for _ in range(1 + runs)][1:]))


def copy(postern, operation, pipeline):
    started = time.perf_counter()
    result = subprocess.run(pipeline.format(f"/usr/bin/time -f %M {postern} {operation} box big"), shell=True,
                            check=True, capture_output=True, text=True)
    if int(result.stdout) != GIB:
        sys.exit(f"{operation} lost bytes")
    print(f"| `{operation}` | {time.perf_counter() - started:.1f} | {int(result.stderr) / 1024:.1f} |", flush=True)


def main():
    postern = f"{sys.argv[1]}/postern"
    ours = [postern, "exec", "box", "--", "true"]
    if not network.is_sealed():
        sys.exit("the benchmark needs the sealed lab")
    print("| ms | `docker exec` | `postern exec` |\n| --- | --- | --- |")
    with sandbox(postern):
        print(f"| local | | {next(medians([ours], 201)):.1f} |", flush=True)
    for name in "old", "new":
        with contextlib.closing(Engine(name)) as engine:
            engine.import_image("busybox")
            os.environ.update(engine.environment)
            [version] = engine.words("version", "--format", "{{.Server.Version}}")
            with sandbox(postern, "--image", "busybox"):
                [workload] = engine.words("ps", "-q", "--filter", "label=org.postern.role=workload")
                bare, whole = medians([[engine.client, "exec", workload, "true"], ours], 51)
                print(f"| Docker {version.partition('+')[0]} | {bare:.0f} | {whole:.0f} ({whole / bare:.2f}×) |")
    print("\n| 1 GiB | seconds | peak MiB |\n| --- | --- | --- |")
    with sandbox(postern):
        copy(postern, "write", f"head -c {GIB} /dev/zero | {{}} && {postern} exec box -- stat -c %s big")
        copy(postern, "read", "{} | wc -c")


if __name__ == "__main__":
    main()
