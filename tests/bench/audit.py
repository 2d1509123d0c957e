"""Times `postern audit` on a million records, beside the same filter in jq. tests/bench/run starts this."""

import datetime
import json
import pathlib
import random
import statistics
import subprocess
import sys
import tempfile

LINES = 1000000
DENIED = 'select(.decision == "deny" or .would_deny)'


def records(name_of_denied):
    """A fifth of the connections are refused; the others have a `close` too."""
    chooser = random.Random(1)
    for conn in range(LINES):
        time = datetime.datetime(2026, 1, 5) + datetime.timedelta(milliseconds=50 * conn)
        front = {"v": 1, "time": time.isoformat(timespec="milliseconds") + "Z", "event": "egress",
                 "sandbox": f"job-{conn % 7}", "instance": f"{conn % 7:032x}", "conn": conn}
        if chooser.random() < 0.2:
            yield {**front, "decision": "deny", "reason": "not_allowed", "method": "CONNECT",
                   "host": name_of_denied(conn), "port": 443}
            continue
        target = {"host": f"files{chooser.randrange(200)}.packages.test", "port": 443}
        yield {**front, "decision": "allow", "method": "CONNECT", **target, "address": "11.0.0.1",
               "rule": "*.packages.test"}
        yield {**front, "event": "close", **target, "bytes_up": 1200, "bytes_down": chooser.randrange(1 << 24),
               "duration_ms": 40, "ended_by": "client"}


def measure(command, output):
    """The median seconds and the peak MiB of three runs."""
    samples = []
    for _ in range(3):
        with open(output, "wb") as file:
            errors = subprocess.run(["/usr/bin/time", "-f", "%e %M", *command], stdout=file, stderr=subprocess.PIPE,
                                    check=True).stderr
        samples.append([float(each) for each in errors.splitlines()[-1].split()])
    return statistics.median(each[0] for each in samples), max(each[1] for each in samples) / 1024


def main():
    with tempfile.TemporaryDirectory() as name:
        log, ours, theirs = (pathlib.Path(name) / each for each in ("audit.jsonl", "ours", "theirs"))
        with open(log, "w") as file:
            for _, record in zip(range(LINES), records(lambda conn: f"n{conn}.tracker.test")):
                file.write(json.dumps(record, separators=(",", ":")) + "\n")
        print("| `postern audit` | seconds | peak MiB | jq's seconds |\n| --- | --- | --- | --- |")
        for flags, program in (("--denied --json", DENIED),
                               ("--host files7.packages.test --all --json", 'select(.host == "files7.packages.test")'),
                               ("--csv", None), ("--summary", None), ("--suggest", None)):
            seconds, mib = measure([f"{sys.argv[1]}/postern", "audit", log, *flags.split()], ours)
            comparison = ""
            if program:
                their_seconds, _ = measure(["jq", "-c", program, log], theirs)
                assert json.loads(ours.read_text()) == [json.loads(line) for line in theirs.read_text().splitlines()]
                comparison = f"{their_seconds:.2f} ({their_seconds / seconds:.1f}×)"
            print(f"| `{flags}` | {seconds:.2f} | {mib:.1f} | {comparison} |", flush=True)


if __name__ == "__main__":
    main()
