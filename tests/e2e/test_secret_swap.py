"""A sidecar that runs alone puts a secret where it belongs, and nowhere else."""

import base64
import os
import signal
import subprocess

import pytest

from lab.messages import Client
from lab.operator import is_real_root
from lab.peers import eventually
from lab.sidecar import refusal

VALUE = "ghp_Real0123456789abcdefghijklmnopqrstuvw"
SECRET = {"name": "TOKEN", "value": "$TOKEN", "hosts": ["allowed.test"]}


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


@pytest.fixture
def guarding(start, trusting, monkeypatch):
    """Starts a sidecar with the secret TOKEN for allowed.test; it opens the TLS of other.test too."""
    def start_one(*flags, secret=SECRET, **settings):
        sidecar = start("--audit-paths", *flags, **{
            "secrets": [secret], "requests": [{"host": "other.test", "allow": ["read"]}], **settings})
        sidecar.token = secret.get("placeholder") or sidecar.placeholder("TOKEN")
        started.append(sidecar)
        return sidecar

    started = []
    monkeypatch.setenv("TOKEN", VALUE)
    yield start_one
    assert not any(VALUE in each.words() + each.log_path.read_text() for each in started)


def test_placeholder_looks_like_the_value_and_is_new_each_time(guarding):
    first, second = guarding().token, guarding().token
    assert first.startswith("ghp_") and len(first) == len(VALUE) and len({first, second, VALUE}) == 3


def test_it_is_swapped_in_the_named_headers(guarding, pairing):
    sidecar = guarding()
    client = pairing.connect(sidecar)
    for name, form in [("authorization", "Bearer {}".format), ("authorization", "token {}".format), ("x-api-key", str),
                       ("authorization", lambda key: basic(f"x-access-token:{key}")), ("api-key", str),
                       ("authorization", lambda key: basic(f"{key}:")), ("x-goog-api-key", str)]:
        assert pairing.server.serve(client.request(fields={name: form(sidecar.token)}))[name] == form(VALUE)
    assert sidecar.record("request")["secret"] == "TOKEN"
    assert pairing.server.serve(client.request()).all("authorization") == []


def test_and_in_nothing_else(guarding, pairing):
    sidecar = guarding()
    token = sidecar.token
    asked = pairing.connect(sidecar).begin("POST", f"/{token}?key={token}", {"x-echo": token, "cookie": token})
    request = pairing.server.serve(asked.send(token.encode()).end({"x-api-key": token, "x-late": token}))
    assert [request[name] for name in (":path", "x-echo", "cookie")] == [f"/{token}?key={token}", token, token]
    assert (request.body, request.trailers) == (token.encode(), [("x-late", token)])
    asked = pairing.connect(sidecar, "other.test").request(fields={"authorization": f"Bearer {token}"})
    assert pairing.server.serve(asked)["authorization"] == f"Bearer {token}"


def test_own_headers_and_placeholder_replace_the_defaults(guarding, serve, loop):
    server = serve("2")
    sidecar = guarding(secret={**SECRET, "headers": ["Private-Token"], "placeholder": "not-the-token"})
    fields = {"private-token": "not-the-token", "authorization": "Bearer not-the-token"}
    request = server.serve(Client(loop, sidecar, "1.1").request(fields=fields))
    assert [request[name] for name in fields] == [VALUE, "Bearer not-the-token"]
    assert [name for name, _ in (each for each in request.raw_fields if not each.indexable)].count(b"private-token")


def test_another_credential_is_refused_unless_that_is_allowed(guarding, serve, loop):
    server, sidecar = serve("1.1"), guarding()
    token = sidecar.token
    for fields in ([("authorization", "Bearer ghp_theirs")], [("x-api-key", "theirs")],
                   [("authorization", basic("a:theirs"))], [("authorization", f"Bearer {token}"), ("api-key", "b")],
                   [("authorization", f"Bearer {token}"), ("authorization", "Bearer theirs")],
                   [("authorization", f"Bearer theirs, Bearer {token}")], [("x-api-key", f"theirs,{token}")],
                   [("x_api_key", "theirs")]):
        asked = Client(loop, sidecar, "2").request(fields=fields)
        assert asked.refusal == (403, "foreign_credential") and b"$TOKEN" in asked.body, fields
    assert server.got_nothing_more()
    lenient = guarding(secret={**SECRET, "other_credentials": "allow"})
    assert server.serve(Client(loop, lenient, "2").request(fields={"x-api-key": "theirs"}))["x-api-key"] == "theirs"


def test_it_goes_over_plain_http_only_to_the_operators_own_service(guarding, http_origin, listen):
    own = listen("11.0.0.1", 8080)
    sidecar = guarding("--service", "http://allowed.test:8080")
    text = "GET http://{0}/ HTTP/1.1\r\nHost: {0}\r\nX-Api-Key: " + sidecar.token + "\r\n\r\n"
    assert refusal(sidecar.send(text.format("allowed.test"))) == (403, "request_denied")
    assert http_origin.accept().read_all() == b""
    sidecar.send(text.format("allowed.test:8080"))
    assert own.accept().read_head()["x-api-key"] == VALUE


def test_echo_is_masked_in_the_head_the_body_and_the_trailers(guarding, pairing, loop):
    sidecar = guarding()
    asked = pairing.connect(sidecar).request(fields={"authorization": basic(f"me:{sidecar.token}")})
    request = pairing.server.take()
    encoded = request["authorization"].split()[1]
    text = f"bad key {VALUE}, or {encoded}.".encode()
    request.respond(401, {"x-echo": VALUE})
    for at in range(0, len(text), 7):
        request.send(text[at:at + 7])
        loop.run_for(0.005)
    request.end({"x-late": VALUE})
    seen = repr([asked.read_all(), asked.fields, asked.trailers])
    assert VALUE[8:] not in seen and encoded not in seen and len(asked.body) == len(text)
    assert asked.body.startswith(b"bad key ") and len(asked["x-echo"]) == len(VALUE)


def test_no_host_is_asked_to_echo_it(guarding, serve, loop):
    server, sidecar = serve("1.1"), guarding()
    asked = Client(loop, sidecar, "1.1").request("TRACE", fields={"x-api-key": sidecar.token})
    assert asked.refusal == (403, "request_denied") and server.got_nothing_more()


def test_mask_holds_back_no_event(guarding, pairing):
    asked = pairing.connect(guarding()).request()
    request = pairing.server.take().respond()
    for piece in b"data: g\n\n", b"data: ghp_Rea\n\n":
        assert request.send(piece) and asked.read(len(piece)) == piece


def memory_of(process):
    data = bytearray()
    with open(f"/proc/{process.pid}/mem", "rb", 0) as memory, open(f"/proc/{process.pid}/maps") as maps:
        for first, last in ([int(each, 16) for each in line.split()[0].split("-")] for line in maps if " rw" in line):
            data += os.pread(memory.fileno(), last - first, first)
    return data


def test_file_is_read_again_when_it_changes_and_a_bad_one_changes_nothing(guarding, pairing, tmp_path):
    def sent():
        return pairing.server.serve(client.request(fields={"x-api-key": sidecar.token}))["x-api-key"]

    (tmp_path / "keys").mkdir()
    file = tmp_path / "keys/token"
    file.write_text(f"{VALUE}\n")
    sidecar = guarding(secret={"name": "TOKEN", "file": str(file), "hosts": ["allowed.test"]})
    client = pairing.connect(sidecar)
    assert sent() == VALUE
    file.with_name("new").write_text("ghp_second\r\n")
    file.with_name("new").rename(file)
    eventually(lambda: sent() == "ghp_second")
    file.write_text("")
    eventually(lambda: "empty" in sidecar.words())
    assert sent() == "ghp_second"


@pytest.mark.once
def test_dropped_secret_is_wiped_and_no_core_is_dumped(guarding, pairing, tmp_path, monkeypatch):
    monkeypatch.delenv("TOKEN")
    if not is_real_root():
        pytest.skip("only root can read the memory of a sidecar that holds a secret")
    (tmp_path / "token").write_text(VALUE)
    sidecar = guarding(secret={"name": "TOKEN", "file": str(tmp_path / "token"), "hosts": ["allowed.test"]})
    client = pairing.connect(sidecar)
    for fields in {"x-api-key": sidecar.token}, {"authorization": basic(f"me:{sidecar.token}")}:
        pairing.server.serve(client.request(fields=fields))
    assert VALUE.encode() in memory_of(sidecar.process)
    sidecar.reload(secrets=[])
    pairing.server.loop.until(lambda: all(each.is_closed for each in pairing.server.connections))
    memory = memory_of(sidecar.process)
    assert VALUE[12:].encode() not in memory and basic(f"me:{VALUE}")[24:].encode() not in memory
    assert "Max core file size        0 " in open(f"/proc/{sidecar.process.pid}/limits").read()


def test_reload_keeps_the_placeholder_and_cuts_what_has_lost_its_secret(guarding, pairing):
    sidecar = guarding()
    client = pairing.connect(sidecar)
    sidecar.process.send_signal(signal.SIGHUP)
    sidecar.record("reload")
    asked = client.request(fields={"x-api-key": sidecar.token})
    assert pairing.server.take().respond()["x-api-key"] == VALUE and asked.status == 200
    sidecar.reload(secrets=[{**SECRET, "hosts": ["other.test"]}])
    assert asked.breaks()


@pytest.mark.parametrize("value, words", [(None, "not set"), ("", "empty"), (" \n", "empty"), ("a\nb", "line"),
                                          ("a\x01b", "character"), ("k" * 9000, "longer")])
def test_missing_or_malformed_value_stops_the_start(programs, value, words):
    result = subprocess.run([programs / "postern-proxy", "--secret", "KEY@allowed.test", "--listen", "127.0.0.1:0"],
                            env={} if value is None else {"KEY": value}, capture_output=True, text=True, timeout=30)
    assert result.returncode == 2 and "KEY" in result.stderr and words in result.stderr, result.stderr


def test_sidecar_runs_no_command(programs, tmp_path):
    (tmp_path / "policy.yaml").write_text(
        f"network:\n  secrets:\n    - {{name: KEY, command: [touch, {tmp_path}/ran], hosts: [allowed.test]}}\n")
    result = subprocess.run([programs / "postern-proxy", "--config", tmp_path / "policy.yaml"], capture_output=True,
                            text=True, timeout=30)
    assert result.returncode == 2 and "a sidecar runs none" in result.stderr and not (tmp_path / "ran").exists()
