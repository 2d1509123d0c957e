"""How long the launcher keeps logs, and what a sandbox can do to them."""

import json
import os
import time

import pytest

pytestmark = pytest.mark.backends("local")

FLOOD = """/usr/bin/python3 -c "
import socket
for number in range({}):
    with socket.create_connection(('127.0.0.1', 3128)) as proxy:
        proxy.sendall(b'GET http://{}/ HTTP/1.0\\r\\n\\r\\n')
        while proxy.recv(9999): pass"
"""


def old_log(postern, name, days, size=10):
    file = postern.write(postern.state / "logs" / name, "\n" * size)
    os.utime(file, (time.time() - days * 86400,) * 2)
    return file


def test_flood_of_refusals_is_counted_and_erases_nothing(postern, site):
    postern.environment["POSTERN_LOG_MIB"] = "1"
    errors = postern.sh("busybox wget -q http://early.test/;" + FLOOD.format(5000, "flood.test")
                        + "busybox wget -qO- http://allowed.test/; true", "--allow", "allowed.test").stderr
    [log] = (postern.state / "logs").iterdir()
    hosts = [each["host"] for each in postern.records("egress")]
    assert log.stat().st_size < 25000 and (hosts[0], hosts[-1]) == ("early.test", "allowed.test")
    lost = sum(each["lost"] for each in postern.records("gap"))
    assert hosts.count("flood.test") + lost == 5000 and "5001 connections were refused" in errors
    assert f"{lost} more: came in a flood" in errors and "more are in the log" not in errors
    assert f"{lost} records are missing" in postern("audit").stderr


def test_busy_sandbox_rotates_within_its_share_and_leaves_a_trace(postern, site):
    site.put("index.html", "")
    postern.environment["POSTERN_LOG_MIB"] = "1"
    bystander = old_log(postern, f"other-{'a' * 32}.jsonl", 1)
    postern.sh(FLOOD.format(1000, "allowed.test"), "--allow", "allowed.test")
    own = list((postern.state / "logs").glob("run-*"))
    assert len(own) == 8 and sum(each.stat().st_size for each in own) < 270000 and bystander.exists()
    traces = json.loads(postern("audit", "--json").stdout)
    assert [each["file"].split(".")[1] for each in traces if each["event"] == "pruned"][:3] == ["1", "2", "3"]
    assert "removed for the size cap" in postern("audit", "--denied").stderr


def test_summary_covers_the_parts_that_were_put_aside_during_the_command(postern, site):
    site.put("index.html", "")
    postern.environment["POSTERN_LOG_MIB"] = "1"
    postern.up("box", "--allow", "allowed.test")
    busy = FLOOD.format(100, "allowed.test")
    postern.inside("box", f"busybox wget -q http://before.test/; {busy}")
    errors = postern.inside("box", "".join(f"busybox wget -q http://n{number}.test/ 2>&-; {busy}"
                                           for number in range(3))).stderr
    assert "3 connections were" in errors and all(f"n{number}.test" in errors for number in range(3))


def test_old_logs_go_and_then_the_oldest_but_never_a_live_or_foreign_one_and_not_by_gc(postern):
    live = postern.state / "logs" / os.path.basename(postern.up("live")["audit"])
    postern.inside("live", "true")  # its supervisor prunes after `up` has returned, and admits a command only then
    os.utime(live, (0, 0))
    files = {name: old_log(postern, name, days, size) for name, days, size in [
        (f"aged-{'a' * 32}.jsonl", 31, 10), (f"big-{'b' * 32}.1.jsonl", 20, 700000), ("notes.txt", 99, 10),
        (f"big-{'b' * 32}.jsonl", 10, 700000), ("pruned-2020-01.jsonl", 31, 10)]}
    postern("gc")
    assert all(each.exists() for each in files.values())

    postern.environment["POSTERN_LOG_MIB"] = "1"
    os.utime(postern.state / "pruned", (0, 0))
    postern.sh("true")
    assert [name for name, file in files.items() if file.exists()] == ["notes.txt", f"big-{'b' * 32}.jsonl"]
    assert live.exists()
    assert [each["sandbox"] for each in json.loads(postern("audit", "--json").stdout)
            if each["event"] == "pruned"] == ["big"]
    postern.environment["POSTERN_LOG_DAYS"] = "30d"
    assert "POSTERN_LOG_DAYS cannot be" in postern.sh("true", status=125).stderr
