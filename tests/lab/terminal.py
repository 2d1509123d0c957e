"""A terminal for a `postern` command."""

import fcntl
import os
import pty
import re
import termios

from lab.peers import TIMEOUT, is_readable


class Terminal:
    def __init__(self, operator, *arguments, stdin=None):
        self.fd, self._device = pty.openpty()
        self.seen, self._unread = "", 0
        self.process = operator.start(*arguments, stdin=stdin or self._device, stdout=self._device,
                                      stderr=self._device, start_new_session=True,
                                      preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0))

    def glance(self):
        """All that it has shown so far."""
        if is_readable(self.fd):
            self.seen += os.read(self.fd, 4096).decode(errors="replace")
        return self.seen

    def expect(self, pattern):
        """Waits for a match after the last one."""
        while not (match := re.compile(pattern).search(self.seen, self._unread)):
            assert is_readable(self.fd, TIMEOUT), self.seen
            self.glance()
        self._unread = match.end()
        return match

    def type(self, text):
        os.write(self.fd, text.encode())

    def finish(self):
        try:
            return self.process.wait(TIMEOUT)
        finally:
            os.close(self.fd)
            os.close(self._device)
