"""Runs the real gateway, and calls it. Every answer is held against docs/gateway-api.yaml."""

import functools
import http.client
import json
import pathlib
import re
import secrets
import signal
import ssl
import subprocess

import jsonschema
import yaml

from lab.peers import TIMEOUT, eventually

DAY_MS = 86400000
API = yaml.safe_load((pathlib.Path(__file__).parents[2] / "docs/gateway-api.yaml").read_text())
OPERATIONS = [(method.upper(), path, operation) for path, item in API["paths"].items()
              for method, operation in item.items() if method != "parameters"]


def resolved(value):
    """Without references, and closed, so that a field which the document lacks fails too."""
    if isinstance(value, list):
        return [resolved(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "$ref" in value:
        return resolved(functools.reduce(dict.get, value["$ref"].split("/")[1:], API))
    closing = {"additionalProperties": False} if "properties" in value else {}
    return {**{key: resolved(each) for key, each in value.items()}, **closing}


def check_against_the_document(method, route, body, status, answer):
    def validate(value, part):
        jsonschema.Draft202012Validator(resolved(part)["content"]["application/json"]["schema"]).validate(value)

    found = [operation for its_method, path, operation in OPERATIONS
             if its_method == method and re.fullmatch(re.sub(r"{\w+}", "[^/]*", path), route.partition("?")[0])]
    validate(answer, found[0]["responses"]["200"] if status == 200 else API["components"]["responses"]["Error"])
    if status == 200 and body is not None:
        validate(body, found[0]["requestBody"])


def new_request(host, port=443, **fields):
    return {"request_id": secrets.token_hex(16), "host": host, "port": port, "attempts": 1, "waiting": 0, **fields}


class Gateway:
    """An operator's own gateway. It keeps its port when it is started again."""

    def __init__(self, operator, *flags, context=None):
        self.operator, self.flags, self.port, self.context = operator, flags, 0, context
        self.folder = operator.state / "gateway"
        self.token_file = self.folder / "token"
        self.start()

    @classmethod
    def with_tls(cls, operator, authority, dns):
        """At https://gateway.test."""
        dns.add("gateway.test", "127.0.0.1")
        operator.write("cert.pem", authority.site_file.read_text())
        operator.write("key.pem", authority.site_key.read_text())
        return cls(operator, "--host", "gateway.test", "--tls-cert", "cert.pem", "--tls-key", "key.pem",
                   context=ssl.create_default_context(cafile=authority.file))

    def start(self):
        self.process = self.operator.start("gateway", "--listen", str(self.port), *self.flags)
        line = self.process.stderr.readline()
        assert "listening at" in line, line
        self.url, port = re.search(r"(https?://\S+:(\d+))", line).groups()
        self.port, self.token = int(port), self.token_file.read_text().strip()
        self.socket_url = f"unix:{self.folder}/gateway.sock"

    def stop(self, how=signal.SIGTERM):
        if self.process.returncode is None:
            self.process.send_signal(how)
            words = self.process.communicate(timeout=TIMEOUT)[1]
            assert self.process.returncode == (0 if how == signal.SIGTERM else -how), words
            assert "Sanitizer" not in words and "runtime error" not in words, words

    close = stop

    def fetch(self, method, route, data=None, headers={}):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        if self.context:
            connection = http.client.HTTPSConnection("gateway.test", self.port, timeout=TIMEOUT, context=self.context)
        connection.request(method, route, data, headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def __call__(self, method, route, body=None, *, token=None, status=200, headers={}):
        response = self.fetch(method, route, None if body is None else json.dumps(body),
                              {"Authorization": f"Bearer {self.token if token is None else token}", **headers})
        answer = json.loads(response.body)
        assert response.status == status, answer
        self.check(method, route, body, status, answer)
        return answer

    check = staticmethod(check_against_the_document)

    def add_user(self, name, *roles):
        """Returns the token."""
        return self.operator("user", "add", name, *(f"--role={role}" for role in roles)).stdout.strip()

    def enrol(self, name, owners_token=None):
        """Returns the instance and its token."""
        instance, token = secrets.token_hex(16), secrets.token_hex(16)
        self("PUT", f"/v1/sandboxes/{instance}", {"name": name, "token": token}, token=owners_token)
        return instance, token

    def report(self, token, *requests, status=200, **fields):
        body = {"temporary_grant_ttl": 300, "requests": list(requests), **fields}
        return self("PUT", "/v1/sidecar/requests", body, token=token, status=status)

    def listed(self, what, query=""):
        return self("GET", f"/v1/{what}?{query}")["requests"]

    def card(self, host, **fields):
        """Waits for it."""
        wanted = {"host": host, **fields}.items()
        return eventually(lambda: [each for each in self.listed("requests") if wanted <= each.items()])[0]

    def decide(self, card, decision, status=200):
        return self("POST", f"/v1/requests/{card['request_id']}/decision", {"decision": decision}, status=status)

    def revoke(self, card, status=200):
        return self("POST", "/v1/revocations", {"sandbox": card["instance"], "host": card["host"]}, status=status)

    def restart_after_jump(self, ms, has_rebooted=False):
        """To a gateway, a wall clock that has jumped ahead is the same as stored times that have all moved back."""
        self.stop(signal.SIGKILL)
        columns = {"requests": ["created_at", "decided_at", "expires_at", "revoked_at"], "sandboxes": ["seen_at"],
                   "clock": ["time"]}
        self.edit_database("".join(f"UPDATE {table} SET {column} = {column} - ({ms});"
                                   for table in columns for column in columns[table]))
        if has_rebooted:
            self.edit_database("UPDATE clock SET boot_id = 'another'")
        self.start()

    def edit_database(self, script):
        return subprocess.check_output(["sqlite3", "-bail", "-cmd", f".timeout {TIMEOUT * 1000}",
                                        self.folder / "gateway.db", script], text=True)
