"""A real terminal emulator with a shell in it, whose screen a test can read."""

import re
import shlex
import subprocess
import time

from lab.peers import TIMEOUT

PROMPT = "lab$"


class Tmux:
    def __init__(self, operator, columns=110, rows=32):
        self.operator = operator
        self._command = ["tmux", "-u", "-f", "/dev/null", "-S", operator.folder / "tmux"]
        self._stream = operator.folder / "stream"
        self._server = operator.start_program(*self._command, "-D")
        while not (operator.folder / "tmux").exists():
            assert self._server.poll() is None
            time.sleep(0.01)
        self("new-session", "-d", "-x", columns, "-y", rows, "-c", operator.project, "env", f"PS1={PROMPT} ",
             f"PATH={operator.environment['PATH']}", "bash", "--norc", "--noprofile")
        self("pipe-pane", f"cat >{self._stream}")
        self.expect(re.escape(PROMPT))

    def __call__(self, *arguments):
        client = self.operator.start_program(*self._command, *map(str, arguments), stdout=subprocess.PIPE, text=True)
        output = client.communicate(timeout=TIMEOUT)[0]
        assert client.returncode == 0
        return output

    def screen(self, *flags):
        return self("capture-pane", "-p", "-J", *flags)

    def value(self, name):
        """One of tmux's formats, such as pane_title."""
        return self("display-message", "-p", f"#{{{name}}}").strip()

    def stream(self):
        """Every byte that has been written to the terminal."""
        return self._stream.read_bytes().decode(errors="replace")

    def until(self, condition, seconds=TIMEOUT):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, self.screen()
            time.sleep(0.05)
        return result

    def expect(self, pattern, seconds=TIMEOUT):
        return self.until(lambda: re.search(pattern, self.screen(), re.MULTILINE), seconds)

    def press(self, *keys):
        self("send-keys", *keys)

    def enter(self, line):
        self("send-keys", "-l", "--", line)
        self.press("Enter")

    def start(self, *arguments):
        """A `postern` command."""
        self.enter(shlex.join(["postern", *map(str, self.operator.with_backend(arguments))]))

    def status(self):
        """Waits for the shell's prompt, and gives the last command's status."""
        self.expect(re.escape(PROMPT) + r"\s*\Z")
        self.enter("echo status $?")
        return int(self.expect(rf"^status (\d+)\s+{re.escape(PROMPT)}\s*\Z")[1])

    def close(self):
        self("kill-server")
        self._server.wait(TIMEOUT)
