"""The docker commands with which DeerFlow starts and calls its sidecar."""

import json
import socket

from lab.peers import Peer

SCRIPT = "/tmp/deerflow-network-proxy.py"
RELAY = "127.0.0.1", 8090
TOKEN = "a-secret_of-DeerFlow"
VARIABLES = {"DEERFLOW_NETWORK_MODE": "allowlist", "DEERFLOW_ALLOW_DOMAINS_JSON": '["allowed.test"]',
             "DEERFLOW_RECORD_DENIALS": "1", "DEERFLOW_ALLOW_SYNTHETIC_DNS": "0",
             "DEERFLOW_SANDBOX_TARGET": "deer-flow-sandbox-1:8080", "DEERFLOW_RELAY_TOKEN": TOKEN}
LOOP = f"while [ ! -f {SCRIPT} ]; do sleep 0.05; done; exec python {SCRIPT} serve"


def flags_for(variables):
    return [word for name, value in {**VARIABLES, **variables}.items() for word in ("-e", f"{name}={value}")]


class DeerFlow:
    proxy, sandbox = "deer-flow-proxy-1", "deer-flow-sandbox-1"

    def __init__(self, engine, image, **variables):
        self.engine = engine
        bridge = "com.docker.network.bridge."
        engine.run("network", "create", "--internal", "--opt", f"{bridge}gateway_mode_ipv4=isolated", "inner")
        engine.run("network", "create", "--opt", f"{bridge}enable_icc=false", "outer")
        engine.run("create", "--rm", "--cap-drop=ALL", "--security-opt", "no-new-privileges", "--memory", "256m",
                   "--cpus", "1", "--pids-limit", "128", "--read-only", "--tmpfs", "/tmp:rw,noexec,nosuid,size=16m",
                   "--user", "65532:65532", "-p", "{}:{}:8080".format(*RELAY), "--network", "outer",
                   "--name", self.proxy, *flags_for(variables), image, "sh", "-c", LOOP)
        engine.run("network", "connect", "inner", self.proxy)
        engine.run("start", self.proxy)
        engine.run("exec", "-i", self.proxy, "python", "-c", "import sys; sys.stdin.buffer.read()",
                   input=b"# a script\n" * 20000)

    def start_sandbox(self, image, *command):
        self.engine.run("run", "--detach", "--name", self.sandbox, "--network", "inner",
                        *(f"--env={name}_proxy=http://{self.proxy}:3128" for name in ("http", "https")),
                        image, *command)

    def inside(self, *command, **options):
        return self.engine.run("exec", "-i", self.sandbox, *command, **options).stdout

    def call(self, *arguments, status=0):
        result = self.engine.run("exec", self.proxy, "python", SCRIPT, *arguments, check=False)
        assert result.returncode == status, result
        return json.loads(result.stdout) if result.stdout else None

    def connect(self, *tokens):
        fields = "".join(f"x-deerflow-relay-token: {token}\r\n" for token in tokens)
        return Peer(socket.create_connection(RELAY)).send(f"GET /busybox HTTP/1.1\r\nHost: sandbox\r\n{fields}\r\n")
