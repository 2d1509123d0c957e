"""The gateway's Activity: it counts as `postern audit` does, from logs and from sidecars' summaries."""

import datetime
import gzip
import json
import random
import secrets
import signal

import pytest

from lab.peers import eventually
from lab.sidecar import refusal

COUNTS = "allowed", "would_deny", "denied", "cut", "requests", "requests_refused"
KINDS = [
    {"decision": "allow"}, {"decision": "allow", "would_deny": True}, {"decision": "deny", "reason": "not_allowed"},
    {"decision": "deny", "reason": "dns_failure"}, {"event": "close"}, {"event": "close", "reason": "revoked"},
    {"event": "close", "reason": "upload_limit"}, {"event": "close", "reason": "idle_timeout"},
    {"event": "request", "decision": "allow"}, {"event": "request", "decision": "allow", "would_deny": True},
    {"event": "request", "decision": "deny", "reason": "request_denied"}, {"event": "approval", "decision": "deny"},
    {"event": "ingress", "decision": "allow"}, {"event": "probe"},
    {"decision": "deny", "reason": "bad_request", "host": None},
    {"event": "file", "decision": "deny", "reason": "path_escape", "host": None, "path": "../x"},
]


def generated(chooser, count):
    for _ in range(count):
        time = datetime.datetime(2026, 1, 5) + datetime.timedelta(milliseconds=chooser.randrange(7200000))
        number = chooser.randrange(3)
        record = {"v": 1, "time": time.isoformat(timespec="milliseconds") + "Z", "event": "egress",
                  "sandbox": f"job{number}", "instance": f"{number:032}", "conn": 1, "port": 443,
                  "host": f"h{int(chooser.paretovariate(0.7)) % 500}.zone{chooser.randrange(2)}.test",
                  **chooser.choice(KINDS)}
        yield json.dumps({key: value for key, value in record.items() if value}, separators=(",", ":")) + "\n"


def compare(gateway, **filters):
    filters = {"since": "2026-01-05T00:00", "until": "2026-01-06T00:00", **filters}
    activity = gateway("GET", "/v1/activity?hosts=1000&" + "&".join(f"{key}={each}" for key, each in filters.items()))
    flags = [f"--{key}" if key == "denied" else f"--{key}={each}" for key, each in filters.items()]
    rows = json.loads(gateway.operator("audit", "--summary", "--json", *flags, status=None).stdout)
    assert {key: activity["totals"][key] for key in COUNTS} == {key: sum(row[key] for row in rows) for key in COUNTS}
    for key in "would_deny", "denied", "cut", "requests_refused":
        assert sum(bucket[key] for bucket in activity["buckets"]) == activity["totals"][key]
    assert {row["host"] for row in rows if row["denied"] and ".test" in (row["host"] or "")} <= {
        each["host"] for each in activity["top_denied"]}
    return activity


@pytest.mark.parametrize("seed", range(3))
def test_counts_are_those_of_audit_while_logs_grow_rotate_and_are_replaced(gateway, seed):
    chooser, folder = random.Random(seed), gateway.operator.state / "logs"
    live = gateway.operator.write(folder / "a.jsonl", "".join(generated(chooser, 9000)))
    (folder / "old.jsonl.gz").write_bytes(gzip.compress("".join(generated(chooser, 500)).encode()))
    assert compare(gateway)["totals"]["cut"] > 0
    with live.open("a") as log:
        log.writelines([*generated(chooser, 300), '{"v":1,"ti'])
    for filters in ({}, {"sandbox": "job1"}, {"host": "*.zone0.test"}, {"denied": "true"}, {"reason": "revoked"},
                    {"reason": "would_deny"}, {"since": "2026-01-05T00:17", "until": "2026-01-05T01:03"}):
        compare(gateway, **filters)
    live.rename(folder / "a.1.jsonl")
    live.write_text("".join(generated(chooser, 100)))
    compare(gateway)
    (folder / "a.1.jsonl").write_text("".join(generated(chooser, 12000)))
    compare(gateway)
    gateway.stop()
    for index in (gateway.folder / "indexes").iterdir():
        index.write_bytes(index.read_bytes()[:chooser.randrange(200)] + chooser.randbytes(999))
    gateway.start()
    escapes = compare(gateway, reason="path_escape")
    assert escapes["totals"]["other_refusals"] == escapes["records"] > 50 and escapes["recent"][0]["path"] == "../x"


@pytest.mark.backends("local")
def test_log_outside_the_state_folder_is_found_by_a_part_of_a_name(postern, gateway):
    postern.sh("busybox wget -q http://other.test/", "--audit", postern.home / "own.jsonl", status=1)
    assert [gateway("GET", f"/v1/activity?search={part}")["records"] for part in ("THER", "test:80", ":443")] == [1, 1,
                                                                                                                  0]


def test_sidecar_elsewhere_sends_all_its_counts_in_bounded_summaries(asking, gateway, tls_origin):
    sidecar = asking(approval="deny")
    sidecar.tunnel("allowed.test", tls_origin)
    for number in range(400):
        refusal(sidecar.ask_for(f"n{number}.test:443"))
    [sandbox] = eventually(lambda: [each for each in gateway("GET", "/v1/sandboxes?details=true")["sandboxes"]
                                    if each["traffic"] and each["traffic"]["connections"]])
    assert sandbox["traffic"]["open"] == [{"host": "allowed.test", "port": 443, "connections": 1, "request_id": None}]
    gateway("POST", f"/v1/sandboxes/{sandbox['instance']}/stop", {})
    assert sidecar.record("freeze")["decided_by"] == "operator"
    assert refusal(sidecar.ask_for("allowed.test:443"))[1] == "frozen"
    assert sidecar.stop() == 0
    activity = gateway("GET", "/v1/activity")
    assert [activity["totals"][key] for key in ("allowed", "denied", "cut")] == [1, 401, 1]
    assert activity["records"] < 300 and 0 < activity["unnamed"] < 400
    assert gateway("GET", "/v1/activity?host=allowed.test")["totals"]["allowed"] == 1


def test_summary_cannot_speak_for_another_sandbox_or_grow_without_bound(gateway):
    _, token = gateway.enrol("job")
    record = {"time": "2099-01-01T00:00:00.000Z", "event": "egress", "decision": "deny", "reason": "not_allowed",
              "host": 'a"\n.test', "sandbox": "other", "owner": "other", "instance": "0" * 32}

    def send(records, status, batch=None):
        gateway("PUT", "/v1/sidecar/summary", {"batch_id": batch or secrets.token_hex(16), "records": records},
                token=token, status=status)

    send([record], 200, "a" * 32), send([record], 200, "a" * 32)
    [stored] = gateway("GET", "/v1/activity")["recent"]
    assert (stored["sandbox"], stored["owner"], stored["host"]) == ("job", "operator", 'a"\\x0a.test')
    for records in ([record] * 257, [{**record, "event": 'x"'}], [{**record, "times": -1}],
                    [{**record, **dict.fromkeys(("host", "path", "rule", "target"), "\\" * 255)}]):
        send(records, 400)
    statuses = [gateway.fetch("PUT", "/v1/sidecar/summary", "{}", {"Authorization": f"Bearer {token}"}).status
                for _ in range(40)]
    assert 429 in statuses


def test_sidecar_with_a_report_due_stops_cleanly_while_its_gateway_hangs(asking, gateway):
    sidecar = asking()
    refusal(sidecar.ask_for("asked.test:443"))
    gateway.card("asked.test")
    gateway.process.send_signal(signal.SIGSTOP)
    try:
        refusal(sidecar.ask_for("asked.test:443"))
        assert sidecar.stop() == 0
    finally:
        gateway.process.send_signal(signal.SIGCONT)
