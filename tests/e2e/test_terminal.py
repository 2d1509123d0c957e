"""A command that draws keeps its screen, the operator answers without leaving it, and the terminal is restored."""

import os
import re
import signal

import pytest

from lab.peers import eventually

pytestmark = pytest.mark.once

PYTHON = "/usr/bin/python3"
# It draws once, and only ever adds to that. Each line that is typed is a statement for it to run.
PROGRAM = r"""
import os, signal, sys, termios, threading, tty, urllib.request
def say(text): os.write(1, text.encode())
def fetch(name):
    def run():
        try: result = urllib.request.urlopen(f"http://{name}/").status
        except OSError as error: result = error.code
        say(f"\033[9;1H{name} gave {result}")
    threading.Thread(target=run).start()
def ended(*_):
    os.system("sleep 0.3; touch cleaned-up")
    os._exit(0)
signal.signal(signal.SIGTERM, ended)
signal.signal(signal.SIGWINCH, lambda *_: say("\033[11;1Hcolumns %d " % os.get_terminal_size().columns))
signal.signal(signal.SIGCONT, lambda *_: open("continued", "w"))
tty.setcbreak(0)
say("\033[?1049h" * (sys.argv[1] == "alternate") + "\033[H\033[2J\033[?25l\033[?1002h\033[?1h\033]2;its own\a")
say("\033[3;5H\033[1;32mdrawn\033[m \u2588\u754c\033[2;20r\033[7m\033[5;1Hready")
while True:
    line = sys.stdin.buffer.raw.readline()
    open("typed", "ab").write(line)
    if line.startswith(b"do "): exec(line[3:])
"""
MODES = "alternate_on", "cursor_flag", "mouse_any_flag", "keypad_cursor_flag", "scroll_region_upper"
USUAL = ["0", "1", "0", "0", "0"]


@pytest.fixture
def drawing(postern, tmux):
    def start(*flags, screen="alternate"):
        postern.write("program.py", PROGRAM)
        terminal = tmux()
        terminal.start("run", *flags, "--", PYTHON, "program.py", screen)
        terminal.expect("^ready")
        return terminal
    return start


def modes_of(terminal):
    return [terminal.value(name) for name in MODES]


def picture_of(terminal):
    """Without the line on which the program tells of a new size."""
    lines = terminal.screen("-e").splitlines()
    return lines[:8], modes_of(terminal)


def is_restored(terminal):
    terminal.until(lambda: modes_of(terminal) == USUAL)
    terminal.enter("clear; stty -a | grep -o ' -\\?\\(echo\\|icanon\\)\\b' | tr -d '\\n'")
    return terminal.expect("^ icanon echo")


@pytest.mark.each_engine
@pytest.mark.parametrize("screen", ["main", "alternate"])
def test_one_key_takes_a_decision_and_gives_the_screen_back(postern, site, drawing, screen):
    site.put("index.html", "")
    terminal = drawing(screen=screen)
    before, whole = picture_of(terminal), terminal.screen()
    terminal.enter("do fetch('other.test')")
    terminal.until(lambda: "other.test" in terminal.value("pane_title"))
    assert terminal.value("window_bell_flag") == "1" and "\033]9;Postern: other.test" in terminal.stream()
    assert picture_of(terminal) == before and "other.test" not in terminal.screen()

    terminal.press("C-]")
    terminal.expect(r"wants other.test:80.*\n.*\[s\]andbox")
    assert "drawn" not in terminal.screen() and "drawn" in whole
    terminal.enter("s")
    terminal.expect("other.test gave 200")
    assert picture_of(terminal) == before
    terminal.until(lambda: terminal.value("pane_title") == "its own")
    assert (postern.project / "typed").read_text() == "do fetch('other.test')\n"
    assert (postern.state / "gateway/token").read_text().strip() not in terminal.stream()


def test_menu_has_the_link_and_can_pass_its_key_on(postern, drawing):
    terminal = drawing()
    terminal.press("C-]")
    terminal.expect("nothing waits")
    terminal.enter("b")
    terminal.expect("page is at http.*token=")
    terminal.press("C-]")
    terminal.expect("drawn")
    terminal.press("Enter")
    eventually(lambda: (postern.project / "typed").exists() and (postern.project / "typed").read_text() == "\x1d\n")
    assert "token=" not in terminal.screen("-S", "-")


def test_program_must_draw_again_if_the_size_changed_under_the_menu(drawing):
    terminal = drawing()
    terminal.press("C-]")
    terminal.expect("nothing waits")
    terminal("resize-window", "-x", 90)
    terminal.press("Escape")
    terminal.expect("columns 90")


def test_sandbox_can_neither_press_the_key_nor_answer(postern, site, drawing):
    terminal = drawing()
    terminal.enter("do fetch('other.test')")
    terminal.until(lambda: "other.test" in terminal.value("pane_title"))
    terminal.enter(r"do say('\x1d\033[93;5us\n\033]2;\x1ds\a\033[21t\033[c\033[6n\033[12;1Hwritten')")
    terminal.expect("written")
    terminal.press("Enter")
    terminal.enter(r"do import fcntl; exec('try: fcntl.ioctl(0, termios.TIOCSTI, b\'\\x1d\')\nexcept OSError: pass')")
    terminal("set-buffer", "pasted \x1d s\n")
    terminal("paste-buffer")
    terminal.enter("do say(' too')")
    terminal.expect("written too")
    assert "wants" not in terminal.stream() and len(postern("approvals").stdout.splitlines()) == 2

    terminal.press("C-]")
    terminal.expect(r"\[s\]andbox")
    terminal("send-keys", "-l", "\033P1$r\rs\r\033\\")  # a reply in which a terminal echoes the query
    terminal.expect("written too")
    assert len(postern("approvals").stdout.splitlines()) == 2


def test_plain_command_gets_the_notice_as_a_line(postern, site, tmux):
    terminal = tmux()
    postern.write("fetch", "printf fetching; until test -e go; do sleep 0.1; done; wget -qO- http://other.test/")
    terminal.start("run", "--", "sh", "fetch")
    terminal.expect("^fetching")  # or the notice could overtake it
    postern.write("go", "")
    terminal.expect(r"^fetching\n.*other.test:80 is not on the allowlist.*press Ctrl-\]")
    terminal.press("C-]")
    terminal.expect(r"\[d\]eny")
    terminal.enter("d")
    assert terminal.status() != 0 and "denied_by_user" in terminal.screen()


@pytest.mark.each_engine
def test_ctrl_z_gives_the_shell_and_fg_the_screen(postern, drawing):
    terminal = drawing()
    before = picture_of(terminal)
    terminal.press("C-z")
    terminal.expect("Stopped")
    assert is_restored(terminal) and not (postern.project / "continued").exists()
    terminal.enter("fg")
    eventually((postern.project / "continued").exists)
    assert picture_of(terminal) == before
    terminal.enter("do os._exit(7)")
    assert terminal.status() == 7 and is_restored(terminal)


def test_suspended_job_can_be_killed(postern, drawing):
    terminal = drawing()
    terminal.press("C-z")
    terminal.expect("Stopped")
    terminal.enter("bg; sleep 0.2; kill %1")
    eventually((postern.project / "cleaned-up").exists)
    eventually(lambda: postern.statuses() == {})


def test_sandbox_cannot_suspend_postern_by_itself(postern, drawing):
    terminal = drawing()
    terminal.enter("do os.kill(0, signal.SIGSTOP); say(' again')")
    terminal.expect("ready again")
    assert "Stopped" not in terminal.stream()


def test_shell_in_the_sandbox_has_its_own_jobs(with_clients, tmux):
    terminal = tmux()
    terminal.start("run", *with_clients(), "--env", "PS1=inside> ", "--", "bash", "--norc")
    terminal.expect("^inside>")
    terminal.enter("sh -c 'echo begun; exec sleep 600'")
    terminal.expect("^begun")
    terminal.press("C-z")
    terminal.expect(r"Stopped.*\ninside>")


def test_ctrl_z_stops_a_command_without_a_terminal_too(postern, tmux):
    terminal = tmux()
    script = 'trap "exit 3" CONT; echo begun; while :; do sleep 0.1; done'
    terminal.enter(f"postern {' '.join(postern.with_backend(['run']))} -- sh -c '{script}' </dev/null")
    terminal.expect("^begun")
    terminal.press("C-z")
    terminal.expect("Stopped")
    terminal.enter("fg")
    assert terminal.status() == 3


@pytest.mark.each_engine
@pytest.mark.parametrize("end", ["down", "timeout", "kill", "supervisor", "hidden file"])
def test_however_it_ends_the_command_cleans_up_and_the_terminal_is_restored(postern, drawing, end, backend):
    if end == "hidden file" and backend == "local":
        end = "down"
    secret = postern.write("secret", "")
    terminal = drawing("--name", "box", "--hide", "secret", "--non-interactive", "--timeout", "3" if end == "timeout"
                       else "0")
    supervisor = int(re.search(r'"supervisor": ?(\d+)', (postern.state / "sandboxes/box.json").read_text())[1])
    if end == "down":
        postern("down", "box")
    elif end == "hidden file":
        postern.write("new", "").rename(secret)
    elif end != "timeout":
        launcher = int(open(f"/proc/{supervisor}/stat").read().split()[3])
        os.kill(launcher if end == "kill" else supervisor, signal.SIGKILL)
    eventually((postern.project / "cleaned-up").exists)
    terminal.until(lambda: modes_of(terminal) == USUAL)
    terminal.press("Enter")  # after a kill, the prompt may have gone with the alternate screen
    assert terminal.status() == {"timeout": 124, "kill": 137}.get(end, 125)
    assert end != "hidden file" or "was replaced on the host" in terminal.screen()
    assert is_restored(terminal)
    eventually(lambda: postern.statuses().get("box") in (None, "dead"))


def test_command_that_ignores_sigterm_is_killed_and_a_background_one_is_told(postern):
    postern.up("box", "--workspace", ".", "--", "sh", "-c",
               "trap 'touch told' TERM; touch begun; while :; do sleep 0.1; done")
    eventually((postern.project / "begun").exists)
    postern("down", "box")
    assert (postern.project / "told").exists() and postern.statuses() == {}
