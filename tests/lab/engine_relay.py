"""Stands between an operator and a real engine's socket, where a test can change a call or its answer."""

import contextlib
import dataclasses
import json
import os
import re
import socket
import socketserver
import threading


@dataclasses.dataclass
class Call:
    line: str  # such as "POST /containers/create?name=x"
    body: object  # the JSON, which may be changed; or None
    edit_answer = None  # may be set to a function that changes the answer's JSON

    def matches(self, pattern):
        """In the line, or else in the name that the body has."""
        return re.search(pattern, f"{self.line} {(self.body or {}).get('Name', '')}".strip())


def copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.read1(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        head = b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n"))
        if not head:
            return
        length = re.search(rb"Content-Length: (\d+)", head)
        body = self.rfile.read(int(length[1])) if length else b""
        call = Call(head.split(b" HTTP/")[0].decode(), json.loads(body) if body[:1] == b"{" else None)
        self.server.calls.append(call)
        self.server.on_call(call)
        if call.body is not None:
            body = json.dumps(call.body).encode()
            head = head.replace(length[0], b"Content-Length: %d" % len(body))
        with socket.socket(socket.AF_UNIX) as engine, engine.makefile("rb") as answers:
            engine.connect(self.server.engine_socket)
            engine.sendall(head + b"\r\n" + body)
            if call.edit_answer:
                head, _, body = answers.read().partition(b"\r\n\r\n")
                call.edit_answer(answer := json.loads(body))
                self.wfile.write(head + b"\r\n\r\n" + json.dumps(answer).encode())
                return
            threading.Thread(target=copy, args=(self.rfile, engine), daemon=True).start()
            copy(answers, self.connection)


class EngineRelay(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, operator):
        path = str(operator.folder / "relay.sock")
        super().__init__(path, Handler)
        os.chmod(path, 0o666)
        self.engine_socket = str(operator.engine.socket)
        self.calls = []
        self.on_call = lambda call: None
        operator.environment["DOCKER_HOST"] = f"unix://{path}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def at(self, pattern, action):
        """From now on, gives `action` each call that matches, before the engine gets it."""
        self.on_call = lambda call: call.matches(pattern) and action(call)

    def claim(self, **facts):
        """Changes what the engine says of itself."""
        self.at("GET /info", lambda call: setattr(call, "edit_answer", lambda info: info.update(facts)))

    def created(self, role):
        return [call.body for call in self.calls if call.matches(f"/containers/create.*-{role}$")][-1]

    def close(self):
        self.shutdown()
        self.server_close()
