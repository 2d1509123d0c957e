"""The released programs, clients that were written against them, and ways to compare their answers with today's."""

import functools
import json
import os
import pathlib
import re
import signal
import socket
import struct

import jsonschema
import yaml

from lab.gateway import Gateway
from lab.peers import eventually
from lab.sidecar import Sidecar

ROOT = pathlib.Path(__file__).resolve().parents[2]

# Programs branch on the values of these fields, so the values must stay too.
KEYWORD_FIELDS = {"v", "event", "decision", "reason", "status", "operation", "mode", "backend", "error", "verdict",
                  "grant", "service", "address_class", "type", "method", "code", "exit_code", "isError"}


class Release:
    """What tests/lab/build-releases has made of a commit."""

    def __init__(self, commit):
        self.commit = commit[:7]
        self.programs = ROOT / "build/releases" / self.commit / "bin"
        self.source = self.programs.with_name("source")

    @functools.cached_property
    def api(self):
        return yaml.safe_load((self.source / "docs/gateway-api.yaml").read_text())

    @functools.cached_property
    def policy_schema(self):
        return json.loads((self.source / "packaging/postern.schema.json").read_text())


RELEASES = [Release(each) for each in re.findall(r"(?m)^[0-9a-f]{40}", (ROOT / "tests/lab/releases.txt").read_text())]


def fields_of(value, path=""):
    """Each field as a line like ".published[].port: int". The items of a list share one path."""
    found = {f"{path}: {type(value).__name__}"}
    if isinstance(value, dict):
        for key, each in value.items():
            found |= fields_of(each, f"{path}.{key}")
            if key in KEYWORD_FIELDS and isinstance(each, (str, int)):
                found.add(f"{path}.{key} = {each}")
    elif isinstance(value, list):
        for each in value:
            found |= fields_of(each, f"{path}[]")
    return found


def lost_fields(old, new):
    return sorted(fields_of(old) - fields_of(new))


def without_additions(new, old):
    """`new` without the fields that `old` lacks, so that the two are equal if nothing else has changed."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_additions(each, old[key]) for key, each in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [without_additions(*pair) for pair in zip(new, old)]
    return new


class AnySidecar(Sidecar):
    """Finds its address in the log, as the messages differ between versions."""

    def _listening_on(self):
        assert self.process.poll() is None, self.words()
        starts = self.records("start")
        return starts and re.fullmatch(r"(\S+):(\d+)", starts[0]["listen"])


class AnyGateway(Gateway):
    """Runs whichever gateway the operator has installed, and holds its answers against a release's document."""

    def __init__(self, operator, release, *flags):
        self.api = release.api
        self.operations = [(method.upper(), path, operation) for path, item in self.api["paths"].items()
                           for method, operation in item.items() if method != "parameters"]
        self.answers = {}
        super().__init__(operator, "--listen", "7171", *flags)

    def start(self):
        """Only the first start has flags. Later ones must find them in gateway.json."""
        self.link = self.operator("gateway", "--detach", *self.flags).stdout.strip()
        self.url, port, self.token = re.fullmatch(r"(http://\S+:(\d+))/#token=(\S+)", self.link).groups()
        self.port, self.flags = int(port), ()

    def stop(self, how=signal.SIGTERM):
        if how == signal.SIGTERM:
            self.operator("gateway", "--stop")
        else:
            os.kill(self._process_id(), how)
            eventually(lambda: not self._process_id())
        words = (self.folder / "gateway.log").read_text()
        assert "Sanitizer" not in words and "runtime error" not in words, words

    close = stop

    def _process_id(self):
        with socket.socket(socket.AF_UNIX) as peer:
            if peer.connect_ex(str(self.folder / "gateway.sock")) != 0:
                return None
            return struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]

    def check(self, method, route, body, status, answer):
        """Unknown fields pass, as later versions may add some. The answers are kept by operation and status."""
        [operation] = [operation for its_method, path, operation in self.operations if its_method == method
                       and re.fullmatch(re.sub(r"{\w+}", "[^/]*", path), route.partition("?")[0])]
        response = operation["responses"]["200" if status == 200 else "default"]
        if "$ref" in response:
            response = self.api["components"]["responses"][response["$ref"].rpartition("/")[2]]
        schema = response["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator({**schema, "components": self.api["components"]}).validate(answer)
        self.answers.setdefault(f"{operation['operationId']} {status}", []).append(answer)
