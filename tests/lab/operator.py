"""A person who runs `postern`, with a home, a state folder and a project of their own."""

import contextlib
import functools
import json
import os
import pathlib
import shutil
import signal
import socket
import subprocess
import tempfile
import time

from lab.engine_relay import EngineRelay
from lab.sidecar import parse_log

IMAGE = "lab/tools"
ORDINARY_ID = 4242
PROGRAMS = "postern", "postern-cni", "postern-deerflow", "postern-init", "postern-proxy"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def is_real_root():
    return pathlib.Path("/proc/self/uid_map").read_text().split()[2] != "1"


class Operator:
    """Not root, unless `is_root`. With an engine, the sandboxes are on Docker."""

    def __init__(self, programs, engine=None, is_root=False, installed=None):
        self.engine = engine
        self.uid = 0 if is_root or (engine and engine.needs_root) else ORDINARY_ID
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="operator-", dir="/tmp"))
        self.home, self.project, self.bin = (self.folder / name for name in ("home", "project", "bin"))
        self.state = self.home / ".local/state/postern"
        for folder in self.home, self.project, self.bin:
            folder.mkdir()
        if installed:
            for name in PROGRAMS:
                (self.bin / name).symlink_to(installed / name)
        else:
            self.install(programs)
        self.environment = {"HOME": str(self.home), "PATH": f"{self.bin}:{SYSTEM_PATH}", "LANG": "C.UTF-8"}
        if engine:
            engine.equip(self)
        self.backend_flags = ["--image", IMAGE] if engine else []
        self._processes = []

    def install(self, programs):
        """Replaces the programs as a package manager does: what is running keeps the old ones."""
        for name in PROGRAMS:
            (self.bin / name).unlink(missing_ok=True)
            if (programs / name).exists():  # an earlier release has fewer
                shutil.copy(programs / name, self.bin)

    def _disguise(self):
        if self.uid == 0:
            return []
        if not is_real_root():
            return ["unshare", f"--map-user={self.uid}", f"--map-group={self.uid}"]
        # Only what is not yet theirs, as chown renews a file's time of change.
        subprocess.run(["find", self.folder, "-xdev", "!", "-uid", str(self.uid), "-exec", "chown", "-h",
                        f"{self.uid}:{self.uid}", "{}", "+"], stderr=subprocess.DEVNULL)
        return ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]

    def with_backend(self, arguments):
        """The commands that build a sandbox get this operator's backend."""
        builds = arguments[0] in ("agent", "run", "up", "doctor", "mcp") and "--image" not in arguments
        return [arguments[0], *(self.backend_flags if builds else []), *arguments[1:]]

    def command(self, *arguments):
        return [*self._disguise(), self.bin / "postern", *self.with_backend(arguments)]

    def start(self, *arguments, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True,
                   "cwd": self.project, **options}
        self._processes.append(subprocess.Popen(self.command(*arguments), env=self.environment, **options))
        return self._processes[-1]

    def start_program(self, *command, **options):
        """Any other program. The caller ends it."""
        return subprocess.Popen([*self._disguise(), *command], env=self.environment, cwd=self.project,
                                **{"stdout": subprocess.DEVNULL, **options})

    def own_processes(self):
        """The ids of this operator's `postern` processes, such as supervisors and their helpers."""
        found = []
        for link in pathlib.Path("/proc").glob("[0-9]*/exe"):
            with contextlib.suppress(OSError):
                if link.readlink() == self.bin / "postern":
                    found.append(int(link.parent.name))
        return found

    def __call__(self, *arguments, status=0, input=None, **options):
        process = self.start(*arguments, **options, **({} if input is None else {"stdin": subprocess.PIPE}))
        output, errors = process.communicate(input, timeout=180)
        assert status in (None, process.returncode), (process.returncode, output, errors)
        assert "Sanitizer" not in str(errors) and "runtime error" not in str(errors), errors
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors)

    def sh(self, script, *flags, **options):
        """Runs a script in a fresh sandbox."""
        return self("run", *flags, "--", "sh", "-c", script, **options)

    def shell(self, script):
        """Runs it on the host, and returns its output. What it leaves in the background must last, and is ended."""
        checks = 'for job in $(jobs -p); do sleep 0.5; kill -0 "$job"; done'
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen([*self._disguise(), "bash", "-e", "-o", "pipefail", "-c", f"{script}\n{checks}"],
                                       cwd=self.project, env=self.environment, stdin=subprocess.DEVNULL,
                                       stdout=output, stderr=output, start_new_session=True)
            try:
                process.wait(180)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
            output.seek(0)
            assert process.returncode == 0, output.read()
            return output.read()

    def up(self, name, *arguments):
        [sandbox] = json.loads(self("up", name, "--json", *arguments).stdout)
        return sandbox

    def inside(self, name, script, **options):
        return self("exec", name, "--", "sh", "-c", script, **options)

    def statuses(self):
        return {each["name"]: each["status"] for each in json.loads(self("ls", "--json").stdout)}

    @contextlib.contextmanager
    def supervisor_held_back(self, seconds):
        """The only sandbox's supervisor sleeps for so long, and wakes to what the block has sent it."""
        [record] = (self.state / "sandboxes").glob("*.json")
        sandbox = json.loads(record.read_text())
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
            control.settimeout(30)
            control.connect(sandbox["control"])
            control.send(json.dumps({"v": sandbox["control_version"], "type": "keep_alive"}).encode())
            assert json.loads(control.recv(4096))["type"] == "done"  # so the idle timer runs
        os.kill(sandbox["supervisor"], signal.SIGSTOP)
        try:
            time.sleep(seconds)
            yield
            time.sleep(0.5)
        finally:
            os.kill(sandbox["supervisor"], signal.SIGCONT)

    def records(self, event):
        """From all of this operator's logs."""
        records = [each for log in (self.state / "logs").iterdir() for each in parse_log(log.read_bytes())]
        return [each for each in records if each["event"] == event]

    def write(self, path, text, mode=0o644):
        file = self.project / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(mode)
        return file

    def wrap(self, program, script):
        """Puts a shell script in the place of `docker` or `bwrap`. $real is the program."""
        real = self.bin / f"real-{program}"
        if not real.exists():
            shutil.copy(shutil.which(program, path=self.environment["PATH"]), real)
        (self.bin / program).unlink(missing_ok=True)
        self.write(self.bin / program, f'#!/bin/bash\nreal={real}\n{script}\nexec "$real" "$@"\n', 0o755)

    @functools.cached_property
    def relay(self):
        """From its first use on, the engine's calls pass through it."""
        return EngineRelay(self)

    def close(self):
        """Nothing may be left once every sandbox is down."""
        try:
            for process in self._processes:
                process.kill()
                process.wait()
            if names := self.statuses():
                self("down", *names, status=None)
            if (self.state / "gateway").exists():
                self("gateway", "--stop")
            assert self.statuses() == {}
            assert not self.engine or self.engine.leftovers() == []
        finally:
            if "relay" in vars(self):
                self.relay.close()
            if self.engine:
                self.engine.clear()
            shutil.rmtree(self.folder, ignore_errors=True)
