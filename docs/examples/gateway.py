#!/usr/bin/env python3
"""A small gateway that asks on its terminal, with the `sidecar` and `launcher` operations of gateway-api.yaml.

    python3 gateway.py 7171 operator.token
    postern run --gateway http://127.0.0.1:7171 --token-file operator.token -- curl https://example.org

It keeps everything in memory, so a restart ends every grant. Put your own way of asking in `ask`.
"""

import dataclasses
import hmac
import json
import pathlib
import queue
import sys
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


@dataclasses.dataclass
class Sandbox:
    instance: str
    name: str
    asked: set[str] = dataclasses.field(default_factory=set)
    decisions: list[tuple[Json, float]] = dataclasses.field(default_factory=list)  # each with its end


sandboxes: dict[str, Sandbox] = {}  # by token
questions: queue.Queue[tuple[Sandbox, Json, int]] = queue.Queue()
changed = threading.Condition()


def ask(sandbox: Sandbox, request: Json) -> str:
    question = f"{sandbox.name} wants {request['host']}:{request['port']}"
    answer = input(f"{question!a}: allow [t]emporarily, for this [s]andbox, or [d]eny? ")
    return {"t": "allow_temporary", "s": "allow_sandbox"}.get(answer.strip(), "deny")


def take_report(sandbox: Sandbox, report: Json) -> Json:
    for request in report["requests"]:
        if request["request_id"] not in sandbox.asked:
            sandbox.asked.add(request["request_id"])
            questions.put((sandbox, request, report["temporary_grant_ttl"]))
    return {}


def await_decisions(sandbox: Sandbox, after: int, wait: int) -> Json:
    changed.wait_for(lambda: len(sandbox.decisions) > after, min(wait, 25))
    return {"revision": len(sandbox.decisions),
            "decisions": [{**decision, "seconds_left": max(0, int(end - time.time()))}
                          for decision, end in sandbox.decisions[after:]]}


class Handler(BaseHTTPRequestHandler):
    def serve(self) -> tuple[int, Json]:
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        is_operator = hmac.compare_digest(token.encode(), operator_token)
        if not is_operator and token not in sandboxes:
            return 401, {"error": "bad_token", "message": "the token is unknown"}
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")

        with changed:
            match is_operator, self.command, url.path.split("/")[1:]:
                case False, "PUT", ["v1", "sidecar", "requests"]:
                    return 200, take_report(sandboxes[token], body)
                case False, "GET", ["v1", "sidecar", "decisions"]:
                    return 200, await_decisions(sandboxes[token], int(query.get("after", 0)), int(query.get("wait", 0)))
                case True, "GET", ["v1", "gateway"]:
                    return 200, {"version": "example"}
                case True, "PUT", ["v1", "sandboxes", instance]:
                    sandboxes.setdefault(body["token"], Sandbox(instance, body["name"]))
                    return 200, {"instance": instance}
                case True, "DELETE", ["v1", "sandboxes", instance]:
                    for ended in [key for key, sandbox in sandboxes.items() if sandbox.instance == instance]:
                        del sandboxes[ended]
                    return 200, {"instance": instance}
        return 404, {"error": "no_route", "message": "this example has no such route for this token"}

    def do_GET(self) -> None:
        status, answer = self.serve()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_PUT = do_DELETE = do_GET


def main(port: int) -> None:
    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever, daemon=True).start()
    print(f"listening at http://127.0.0.1:{port}", flush=True)
    while True:
        sandbox, request, ttl = questions.get()
        decision = {key: request[key] for key in ("request_id", "host", "port")} | {"decision": ask(sandbox, request)}
        with changed:
            sandbox.decisions.append((decision, time.time() + ttl))
            changed.notify_all()


if __name__ == "__main__":
    [operator_token] = pathlib.Path(sys.argv[2]).read_bytes().split()
    main(int(sys.argv[1]))
