"""`postern audit`, `check --replay`, and the gateway's view of the logs."""

import csv
import datetime
import gzip
import io
import json
import os
import random
import signal
import subprocess

import pytest

from lab.terminal import Terminal


def record(minute, event="egress", sandbox="job", **fields):
    time = f"2026-01-05T{10 + minute // 60}:{minute % 60:02}:00.000Z"
    return {"v": 1, "time": time, "event": event, "sandbox": sandbox, "instance": f"{sandbox:a<32}", **fields}


def allowed(minute, host, **fields):
    return record(minute, **{"decision": "allow", "method": "CONNECT", "host": host, "port": 443, "address": "11.0.0.1",
                             **fields})


def denied(minute, host, reason="not_allowed", **fields):
    return record(minute, **{"decision": "deny", "reason": reason, "method": "CONNECT", "host": host, "port": 443,
                             **fields})


def lines(records):
    return "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in records)


LOG = [
    record(0, "start"), allowed(1, "files.wild.test", rule="*.wild.test"),
    record(2, "close", host="files.wild.test", port=443, bytes_up=100, bytes_down=3 << 20),
    denied(3, "tracker.test"), denied(4, "tracker.test", sandbox="other"), allowed(5, "learned.test", would_deny=True),
    allowed(6, "brief.test", grant="allow_temporary"), allowed(7, "kept.test", grant="allow_sandbox"),
    denied(8, "inside.test", "private_address", address="10.0.0.7"), denied(9, "10.0.0.1", "ip_literal"),
    record(10, "close", host="kept.test", port=443, bytes_up=999, bytes_down=0, reason="upload_limit"),
    record(11, "stop"),
]


@pytest.fixture
def audit(operator):
    operator.write("log.jsonl", lines(LOG))
    return lambda *arguments, **options: operator("audit", *arguments, **options)


def minutes(result):
    return [int(each["time"][14:16]) for each in json.loads(result.stdout)]


@pytest.mark.parametrize("flags, wanted", [
    ("", [1, 3, 4, 5, 6, 7, 8, 9, 10]), ("--all", list(range(12))), ("--denied", [3, 4, 5, 8, 9, 10]),
    ("--sandbox other", [4]), ("--sandbox otheraaa", [4]), ("--sandbox oth", []), ("--host TRACKER.test.", [3, 4]),
    ("--host *.wild.test --host 10.0.0.1", [1, 9]), ("--host wild.test", []),
    ("--reason would_deny,ip_literal", [5, 9]),
    ("--denied --sandbox job --host tracker.test", [3]), ("--since 2026-01-05T10:08 --until 2026-01-05T10:10", [8, 9]),
    ("--since 2026-01-05T11:09:59.5+01:00", [10]), ("--until 2026-01-05", []), ("--since 1h", [])])
def test_filters(audit, flags, wanted):
    assert minutes(audit("log.jsonl", "--json", *flags.split())) == wanted


def test_table_and_summary_say_what_happened_and_when(audit):
    result = audit("log.jsonl", "--host", "inside.test,kept.test")
    assert [line.split(None, 4)[2:] for line in result.stdout.splitlines()[1:]] == [
        ["job", "allow", "kept.test:443                     allow_sandbox"],
        ["job", "deny", "inside.test:443                   private_address (10.0.0.7)"],
        ["job", "cut", "kept.test:443                     upload_limit, sent 999, received 0"]]
    assert "12 records in 1 log, from 2026-01-05 10:00:00 to 2026-01-05 10:11:00 UTC" in result.stderr
    assert "files.wild.test 1 0 0 0 100 B 3.0 MiB 2026-01-05 10:01:00 2026-01-05 10:02:00" in " ".join(
        audit("log.jsonl", "--summary").stdout.split())
    assert json.loads(audit("log.jsonl", "--summary", "--json").stdout)[0] == {
        "host": "tracker.test", "allowed": 0, "denied": 2, "would_deny": 0, "cut": 0, "bytes_up": 0, "bytes_down": 0,
        "first": LOG[3]["time"], "last": LOG[4]["time"], "requests": 0, "requests_refused": 0}
    assert {each["host"]: each["cut"] for each in json.loads(
        audit("log.jsonl", "--summary", "--denied", "--json").stdout)}["kept.test"] == 1


def test_sandboxs_text_stays_text_in_a_spreadsheet_and_on_a_terminal(audit):
    texts = ["=cmd|' /C calc'!A0", "+1", "-1", "@SUM(1)", ' =1', "1e5", "127.1", 'a","=1', "\x1b[2J\t\n"]
    log = lines(denied(0, text, sni=text) for text in texts)
    for flags, column in ([], "sni"), ([], "host"), (["--summary"], "host"):
        cells = {row[column] for row in csv.DictReader(io.StringIO(audit("--csv", *flags, input=log).stdout))}
        assert cells == {*(f"'{text}" for text in texts[:7]), 'a","=1', r"\u001b[2J\t\n"}
    assert "\x1b" not in audit(input=log).stdout + audit("--summary", input=log).stdout
    assert "1 torn line" in audit(input=lines(LOG) + log.splitlines()[-1].replace("\\u001b", "\x1b")).stderr


def test_rotated_gzipped_and_overlapping_logs_come_in_order_and_once(audit, operator):
    chooser = random.Random(7)
    parts = [[] for _ in range(40)]
    for minute in range(600):
        parts[min(39, minute // 20 + chooser.randrange(12))].append(denied(minute, f"n{minute}.test"))
    for number, part in enumerate(parts):
        file = operator.write(f"logs/audit.jsonl.{39 - number}", lines(part))
        if number % 3 == 0:
            file.write_bytes(gzip.compress(lines(part[:2]).encode()) + gzip.compress(lines(part[2:]).encode()))
    result = audit("logs", "logs/audit.jsonl.5", "--json")
    assert [each["host"] for each in json.loads(result.stdout)] == [f"n{minute}.test" for minute in range(600)]
    assert json.loads(audit("--json", "--all", input=gzip.compress(lines(LOG).encode()), text=False).stdout) == LOG


def test_torn_and_foreign_lines_are_counted_and_the_rest_is_read(audit, operator):
    whole = lines(LOG).splitlines()
    later = {**denied(20, "later.test"), "list": [1, {"a": "}"}], "ratio": -0.5, "nothing": None}
    text = "\r\n".join(["\ufeff" + whole[1], "postern-proxy: listening on 127.0.0.1:3128", "", whole[3][:60],
                        '{"level":"info"}', "x" * 100000, f"2026-01-05T10:04:00.1Z {whole[4]}",
                        f"sidecar-1  | {whole[5]}",
                        whole[6][:50] + whole[7], json.dumps(later), whole[8][:-1]])
    result = audit("--json", input=text)
    assert json.loads(result.stdout) == [LOG[1], LOG[4], LOG[5], LOG[7], later]
    assert "3 torn lines were skipped, the first at standard input:4" in result.stderr
    assert "3 lines that are no records" in result.stderr

    (operator.project / "cut.gz").write_bytes(gzip.compress(lines(LOG * 500).encode())[:-200])
    for path, words in ("cut.gz", "cut short"), ("missing", "No such file"):
        result = audit(path, "log.jsonl", "--json", status=1)
        assert words in result.stderr and 10 in minutes(result)
    assert "newer format" in audit(input=lines([{**LOG[1], "v": 2}]), status=1).stderr
    assert "JSON Lines in ASCII" in audit(input=lines(LOG).encode("utf-16").decode("latin-1"), status=1).stderr


@pytest.mark.parametrize("flags, words", [
    ("--since yesterday", "like 30m"), ("--since 01/02/2026", "like 30m"), ("--until 2026-02-30", "like 30m"),
    ("--since 2", "like 30m"), ("--reason denied", "like not_allowed"), ("--host https://a.test", "without a scheme"),
    ("--json --csv", "choose one"), ("--follow --summary", "never ends"), ("--since 1h --until 2h", "earlier")])
def test_mistake_is_named(audit, flags, words):
    assert words in audit(*flags.split(), status=2).stderr


@pytest.mark.parametrize("named", ["logs", "logs/a.jsonl"])
def test_follow_gives_each_record_once_through_half_lines_and_rotation(operator, named):
    path = operator.write("logs/a.jsonl", lines(LOG[1:2]))
    process = operator.start("audit", named, "--follow", "--json")

    def append(file, text, *wanted):
        with open(file, "a") as log:
            log.write(text)
        assert [json.loads(process.stdout.readline()) for _ in wanted] == list(wanted)

    append(path, lines(LOG[3:5])[:-20], LOG[1], LOG[3])
    append(path, lines(LOG[3:5])[-20:], LOG[4])
    append(path.rename(path.with_suffix(".1")), lines(LOG[5:6]), LOG[5])
    append(path, lines(LOG[6:8]), *LOG[6:8])
    path.write_text("")
    append(path, lines(LOG[9:10]), LOG[9])
    process.send_signal(signal.SIGINT)
    output, errors = process.communicate()
    assert (output, process.returncode) == ("", 0) and "read 7 records" in errors and "torn" not in errors


def test_pipe_is_shown_as_it_comes_and_a_terminal_gets_a_bar(operator):
    process = operator.start("audit", "--follow", "--json", stdin=subprocess.PIPE)
    process.stdin.write(lines(LOG[:2]))
    process.stdin.flush()
    assert json.loads(process.stdout.readline()) == LOG[1] and process.communicate("")[0] == ""

    os.mkfifo(operator.project / "slow")
    terminal = Terminal(operator, "audit", "slow", "--summary")
    with open(operator.project / "slow", "w") as pipe:
        while "MiB read" not in terminal.glance():
            pipe.write(lines(LOG * 20))
    terminal.expect(r"\r\x1b\[KHOST")
    assert terminal.finish() == 0


@pytest.mark.once
def test_made_up_names_fill_no_memory_and_crowd_out_no_allowed_one(audit, operator):
    operator.write("flood.jsonl", lines([*(denied(0, f"n{number}.{'x' * 60}.test") for number in range(60000)), *LOG]))
    result = audit("flood.jsonl", "--summary", "--json")
    rows = {each["host"]: each for each in json.loads(result.stdout)}
    assert len(rows) < 30000 and "too many names" in result.stderr and rows["kept.test"]["allowed"] == 1
    assert sum(each["denied"] for each in rows.values()) == 60004
    assert len(audit("flood.jsonl", "--suggest").stdout.splitlines()) < 120


def test_suggestion_is_a_valid_policy_of_what_got_through(audit, operator):
    hostile = [allowed(20, "null"), allowed(21, "a.test\n    - evil.test"), denied(22, "x\ny")]
    text = audit("--suggest", input=lines(LOG + hostile)).stdout
    assert [" ".join(line.split()) for line in text.splitlines()[5:]] == [
        "- files.wild.test # 1 allowed", "- kept.test # 1 allowed", "- learned.test # 1 learned",
        '- "null" # 1 allowed',
        "# These were denied, or granted only for a while:", "# - tracker.test # 2 denied (not_allowed)",
        "# - brief.test # 1 by a temporary grant", "# - inside.test # 1 denied (private_address)"]
    for policy, words in (text, "4 allow"), (audit("--suggest").stdout, "0 allow"):
        assert words in operator("check", "--config", operator.write("new.yaml", policy)).stdout


def test_replay_shows_what_a_change_would_newly_allow_or_deny(audit, operator):
    def replay(network, *flags, status):
        policy = operator.write("new.yaml", json.dumps({"network": network}))
        return operator("check", "--config", policy, "--replay", "log.jsonl", *flags, status=status).stdout

    assert "no connection" in replay({"allow_domains": ["*.wild.test", "learned.test", "inside.test"]}, status=0)
    network = {"allow_domains": ["tracker.test", "brief.test"], "deny_domains": ["kept.test"],
               "services": [{"host": "inside.test", "port": 443, "addresses": ["10.0.0.0/24"]}]}
    assert replay(network, status=1).splitlines() == [
        "newly allowed  brief.test:443  1 connection; rule brief.test",
        "newly allowed  inside.test:443  1 connection; (a service)",
        "newly allowed  tracker.test:443  2 connections; rule tracker.test",
        "newly denied   files.wild.test:443  1 connection; not_allowed",
        "newly denied   kept.test:443  1 connection; denied_by_rule",
        "newly denied   learned.test:443  1 connection; not_allowed"]
    assert json.loads(replay(network, "--json", status=1))[-1] == {
        "change": "newly_denied", "host": "learned.test", "port": 443, "connections": 1, "reason": "not_allowed"}


def test_gateway_counts_the_state_folders_logs_with_the_same_filters(gateway):
    gateway.operator.write(gateway.operator.state / "logs/job.jsonl", lines(LOG) + "torn\n")
    period = "since=2026-01-05T10%3A00&until=2026-01-05T10:48"
    activity = gateway("GET", f"/v1/activity?{period}")
    assert [(minute, key) for minute, counts in enumerate(activity["buckets"]) for key in counts if counts[key]] == [
        (1, "allowed"), (3, "denied"), (4, "denied"), (5, "would_deny"), (6, "allowed"), (7, "allowed"), (8, "denied"),
        (9, "denied"), (10, "cut")]
    assert activity["top_denied"][0] == {"host": "tracker.test", "count": 2, "reason": "not_allowed"}
    assert {"host": "kept.test", "count": 1, "reason": "upload_limit"} in activity["top_denied"]
    assert (activity["recent"][0], activity["unread"]) == (LOG[10], 1)
    assert gateway("GET", f"/v1/activity?{period}&denied=true&host=%2A.test&sandbox=other")["recent"] == [LOG[4]]
    now = gateway("GET", "/v1/activity")
    assert now["recent"] == [] and now["bucket_ms"] == datetime.timedelta(minutes=30).seconds * 1000
    assert "like 30m" in gateway("GET", "/v1/activity?since=soon", status=400)["message"]
    gateway.operator.write(gateway.operator.state / "logs/more.jsonl", lines([denied(5, "tracker.test", "isolated")]))
    assert gateway("GET", f"/v1/activity?{period}")["top_denied"][0]["reason"] == "several"


def test_log_that_is_rotated_before_its_turn_is_still_read(operator):
    operator.write("logs/a.1.jsonl", lines([denied(0, "early.test")] * 5000))
    live = operator.write("logs/a.jsonl", lines(LOG[3:5]))
    doomed = operator.write("logs/b.jsonl", lines(LOG[8:9]))
    process = operator.start("audit", "logs", "--json")
    assert process.stdout.readline() == "[\n"  # it has listed the folder, and now waits for this pipe
    live.rename(live.with_name("a.2.jsonl"))
    live.write_text(lines(LOG[9:10]))
    doomed.unlink()
    assert json.loads("[" + process.stdout.read())[5000:] == LOG[3:5]
    assert process.wait() == 1 and "removed before its turn" in process.stderr.read()


def test_its_own_json_is_a_log_and_an_empty_one_proves_nothing(audit, operator):
    array = audit("log.jsonl", "--json").stdout
    again = audit("--json", input=array)
    assert again.stdout == array and "skipped" not in again.stderr
    assert "no record" in operator("check", "--allow", "a.test", "--replay", operator.write("none.json", "[]\n"),
                                   status=2).stderr


def test_suggestion_pins_no_public_or_synthetic_address_however_many(audit):
    log = [allowed(0, "git.test", port=22, service="tcp", address=f"{net}.0.{number}")
           for net in ("11.0", "198.18") for number in range(1, 20)]
    log += [allowed(1, "db.test", port=22, service="tcp", address=f"10.0.0.{number % 16}") for number in range(20)]
    text = audit("--suggest", input=lines(log)).stdout
    assert "git.test" in text and "11.0.0" not in text and "synthetic_dns: true" in text and text.count("/32") == 16


def test_reset_by_the_client_is_routine_but_one_by_the_origin_is_shown(operator):
    common = {"v": 1, "time": "2026-01-05T10:00:00.000Z", "event": "close", "sandbox": "box", "instance": "1",
              "host": "a.test", "port": 443, "reason": "connection_reset"}
    lines = [json.dumps({**common, "ended_by": party}, separators=(",", ":")) + "\n" for party in ("client", "origin")]
    shown = json.loads(operator("audit", operator.write("log.jsonl", "".join(lines)), "--json").stdout)
    assert [each["ended_by"] for each in shown] == ["origin"]
