"""The audit log: what it says, and that nothing passes without it."""

import datetime
import fcntl
import os
import re
import resource
import stat
import subprocess
import threading

import pytest

from lab import hello
from lab.peers import eventually
from lab.sidecar import alert, check_log, parse_log, refusal

COMMON = {"v", "time", "event", "sandbox", "instance"}


def particulars(record):
    return {key: value for key, value in record.items() if key not in COMMON}


class Pipe:
    """A small pipe for the log, which nobody reads until `resume`."""

    def __init__(self):
        self._read_end, self.write_end = os.pipe()
        fcntl.fcntl(self.write_end, fcntl.F_SETPIPE_SZ, 4096)
        self.reads = []
        self._reader = threading.Thread(target=self._read, daemon=True)

    def _read(self):
        while data := os.read(self._read_end, 1 << 20):
            self.reads.append(data)

    def resume(self):
        self._reader.start()

    def break_(self):
        os.close(self._read_end)

    def finish(self):
        os.close(self.write_end)
        self._reader.join()
        os.close(self._read_end)
        return parse_log(b"".join(self.reads))


def refuse_until_unavailable(sidecar):
    """Returns the reason that each client was given."""
    reasons = []

    def is_unavailable():
        client = sidecar.ask_for("other.test:443")
        answer = refusal(client)
        client.close()
        reasons.append(answer[1])
        return answer == (503, "audit_unavailable")

    eventually(is_unavailable)
    return reasons


def test_allowed_tunnel_has_an_egress_and_a_close_record(start, tls_origin):
    sidecar = start("--sandbox-id", "job-7")
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    client.send(bytes(1000)).half_close()
    server.read_all()
    server.send(bytes(5000)).close()
    client.read_all()

    egress, close = sidecar.record("egress"), sidecar.record("close")
    assert particulars(egress) == {"conn": 1, "decision": "allow", "method": "CONNECT", "host": "allowed.test",
                                   "port": 443, "address": "11.0.0.1", "rule": "allowed.test"}
    assert particulars(close) == {
        "conn": 1, "host": "allowed.test", "port": 443, "ended_by": "client",
        "bytes_up": 1000 + len(hello.made_of(hello.server_name(b"allowed.test"))), "bytes_down": 5000,
        "duration_ms": close["duration_ms"]}
    assert (egress["v"], egress["sandbox"]) == (1, "job-7")
    assert re.fullmatch("[0-9a-f]{32}", egress["instance"])


def test_denied_name_has_one_record_with_its_rule(sidecar):
    sidecar.ask_for("denied.wild.test:443")
    assert particulars(sidecar.record("egress")) == {
        "conn": 1, "decision": "deny", "reason": "denied_by_rule", "method": "CONNECT",
        "host": "denied.wild.test", "port": 443, "rule": "denied.wild.test"}


def test_time_is_utc_whatever_the_zone(start):
    before = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(seconds=1)
    text = start(wrapper=["env", "TZ=XXX-9"]).record("start")["time"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", text)
    logged = datetime.datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z")
    assert before <= logged <= datetime.datetime.now(datetime.timezone.utc)


def test_start_record_has_the_digest_that_check_prints(sidecar, programs):
    printed = subprocess.check_output([programs / "postern", "check", *sidecar.process.args[1:3]], text=True)
    assert f"digest: {sidecar.record('start')['digest']}\n" in printed


def test_no_path_query_header_body_or_password_is_logged(sidecar, http_origin):
    for url in ("http://allowed.test/secret?secret", "http://other.test/secret", "http://a:secret@other.test/",
                "http://a:secret/x@other.test/", "https://allowed.test/secret", "/secret", "secret"):
        sidecar.send(f"PUT {url} HTTP/1.1\r\nHost: allowed.test\r\nCookie: secret\r\n"
                     "Content-Length: 6\r\n\r\nsecret")
    sidecar.send("CONNECT allowed.test:443/secret HTTP/1.1\r\n\r\n")
    sidecar.record("egress", 8)
    assert "secret" not in sidecar.log_path.read_text()


def test_file_is_private_and_appended_to(start, tmp_path):
    path = tmp_path / "log.jsonl"
    for _ in range(2):
        assert start("--audit", path).stop() == 0
    records = parse_log(path.read_bytes())
    assert [record["event"] for record in records] == ["start", "stop"] * 2
    assert records[0]["instance"] != records[2]["instance"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def events_in(path):
    return [record["event"] for record in parse_log(path.read_bytes())]


@pytest.mark.parametrize("how, detail", [("rm log", "removed"), ("mv log log.1", "renamed"),
                                         ("touch new && mv new log", "removed"), ("mv log ../log && >log", "renamed")])
def test_file_that_leaves_its_path_gets_a_successor_before_any_byte_passes(start, tls_origin, tmp_path, how, detail):
    path = tmp_path / "logs/log"
    path.parent.mkdir()
    sidecar = start("--audit", path)
    for _ in range(2):
        subprocess.run(["sh", "-c", how], cwd=path.parent, check=True)
        sidecar.tunnel("allowed.test", tls_origin)
        assert events_in(path) == ["log_reopened", "egress"]
        assert particulars(parse_log(path.read_bytes())[0]) == {"detail": f"the log was {detail}"}


@pytest.mark.parametrize("how", ["rm log", "mv log old"])
def test_without_a_successor_connections_are_refused_and_no_record_is_lost(start, http_origin, tmp_path, how):
    path, old = tmp_path / "log", tmp_path / "old"
    request = "GET http://allowed.test/ HTTP/1.0\r\n\r\n"
    sidecar = start("--audit", path)
    subprocess.run(["sh", "-c", f"{how} && mkdir log"], cwd=tmp_path, check=True)
    for _ in range(2):
        assert refusal(sidecar.send(request)) == (503, "audit_unavailable")
    assert http_origin.accept().read_all() == b"" and "was not reopened" in sidecar.words()

    path.rmdir()
    eventually(lambda: "being written again" in sidecar.words())
    sidecar.send(request)
    http_origin.accept().read_head()
    events = (events_in(old) if old.exists() else []) + events_in(path)
    assert (events.count("egress"), events.count("close"), events_in(path)[0]) == (3, 1, "log_reopened")


def test_records_for_a_removed_folder_fail_the_exit(start, tmp_path):
    (tmp_path / "logs").mkdir()
    sidecar = start("--audit", tmp_path / "logs/log")
    (tmp_path / "logs/log").unlink()
    (tmp_path / "logs").rmdir()
    refuse_until_unavailable(sidecar)
    assert sidecar.stop() == 1 and "audit records could not be written" in sidecar.words()


def test_stalled_pipe_refuses_new_connections_and_spares_open_ones(start, dns, tls_origin):
    pipe = Pipe()
    sidecar = start(popen={"stdout": pipe.write_end})
    client, server = sidecar.tunnel("allowed.test", tls_origin)
    undecided = sidecar.established("allowed.test:443")
    refuse_until_unavailable(sidecar)

    assert refusal(sidecar.ask_for("a.wild.test:443")) == (503, "audit_unavailable")
    assert dns.names_asked() == {"allowed.test"}
    assert alert(undecided.send(hello.real("allowed.test"))) == 80
    assert tls_origin.accept().read_all() == b""
    server.send("goes on")
    assert client.read(7) == b"goes on"
    assert "its reader has stalled" in sidecar.words()

    pipe.resume()
    eventually(lambda: "being written again" in sidecar.words())
    sidecar.tunnel("allowed.test", tls_origin)
    assert sidecar.stop() == 0
    check_log(pipe.finish())
    assert all(data.endswith(b"\n") for data in pipe.reads)


def test_no_byte_goes_upstream_before_its_record_is_written(start, http_origin):
    pipe = Pipe()
    sidecar = start(popen={"stdout": pipe.write_end})
    client = sidecar.established("allowed.test:80")
    for _ in range(40):
        refusal(sidecar.ask_for("other.test:443"))
    assert refusal(client.send("GET / HTTP/1.0\r\n\r\n")) == (503, "audit_unavailable")
    assert http_origin.accept().read_all() == b""
    pipe.resume()
    assert sidecar.stop() == 0
    check_log(pipe.finish())


def test_records_that_overflow_the_queue_are_counted(start):
    pipe = Pipe()
    sidecar = start(popen={"stdout": pipe.write_end})
    for _ in range(1000):
        client = sidecar.ask_for("\x01" * 250 + ":443")
        client.read_all()
        client.close()
    pipe.resume()
    assert sidecar.stop() == 0
    records = pipe.finish()
    lost = sum(record["lost"] for record in records if record["event"] == "gap")
    assert lost > 0 and lost + sum(record["event"] == "egress" for record in records) == 1000


def test_reader_that_is_gone_closes_the_gate_and_fails_the_exit(start):
    pipe = Pipe()
    sidecar = start(popen={"stdout": pipe.write_end})
    pipe.break_()
    refuse_until_unavailable(sidecar)
    assert sidecar.stop() == 1
    assert re.search(r"\d+ audit records could not be written", sidecar.words())


def test_full_disk_tears_no_line_and_loses_none(start, tls_origin):
    sidecar = start()
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (1500, resource.RLIM_INFINITY))
    reasons = refuse_until_unavailable(sidecar)
    eventually(lambda: sidecar.log_path.read_bytes().endswith(b"}\n"))
    assert len(sidecar.records("egress")) < len(reasons)
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    eventually(lambda: "being written again" in sidecar.words())
    sidecar.tunnel("allowed.test", tls_origin)
    logged = [(each["conn"], each.get("reason")) for each in sidecar.records("egress")]
    assert logged == list(enumerate([*reasons, None], start=1)) and not sidecar.records("gap")


@pytest.mark.parametrize("redirect, cause", [
    ("--audit /nowhere/log", "/nowhere/log"),
    ("--audit /dev/full", "No space left"),
    (">&-", "cannot write the audit log"),
])
def test_sidecar_does_not_start_without_its_log(programs, redirect, cause):
    result = subprocess.run(["sh", "-c", f'exec "$0" --allow allowed.test {redirect}',
                             programs / "postern-proxy"], capture_output=True, text=True, timeout=30)
    assert result.returncode == 1 and cause in result.stderr and "listening" not in result.stderr
