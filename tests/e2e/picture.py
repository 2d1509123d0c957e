"""Records the README's picture. Only scripts/picture runs it."""

import html
import re

import pytest

from lab import registries
from lab.agents import AGENTS
from lab.models import Model

COLUMNS, ROWS, SECONDS = 100, 22, 4
WIDTH, HEIGHT = 8.4, 18
WORK = ["python3 -m pip install -q --target vendor greeter && echo 'import greeter' >greet.py",
        "git add -A && git commit -qm 'Add a greeting' && git push -u origin main"]


def line_of(row, text, colour="#ddd"):
    """Each word has its own place, so that no font can shift the columns."""
    words = "".join(f'<tspan x="{12 + word.start() * WIDTH:.1f}">{html.escape(word[0])}</tspan>'
                    for word in re.finditer(r"\S+", text))
    return f'<text y="{20 + row * HEIGHT}" fill="{colour}">{words}</text>\n' if words else ""


def animation_of(frames):
    share = 100 / len(frames)
    groups = "".join(
        f'<g style="animation-delay:{number * SECONDS}s" opacity="{int(number == 0)}">\n' + line_of(0, title, "#fc6")
        + "".join(line_of(row + 1.6, line) for row, line in enumerate(screen.splitlines())) + "</g>\n"
        for number, (title, screen) in enumerate(frames))
    return f"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {24 + COLUMNS * WIDTH} {(ROWS + 3) * HEIGHT}"
 font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="14">
<style>g{{animation:show {len(frames) * SECONDS}s step-end infinite}}
@keyframes show{{0%{{opacity:1}}{share:.2f}%,100%{{opacity:0}}}}</style>
<rect width="100%" height="100%" rx="6" fill="#1c1c22"/><rect width="100%" height="30" rx="6" fill="#34343e"/>
{groups}</svg>
"""


@pytest.mark.backends("local")
def test_record(checkout, with_clients, tmux, site, root):
    operator, agent, frames = checkout.operator, AGENTS["claude"], []
    agent.install(operator, with_clients)
    operator.environment |= {agent.variable: agent.key_prefix + "made-up" * 4, "GITHUB_TOKEN": "ghp_" + "madeup" * 6}
    registries.serve_repository(site, "project", operator.environment["GITHUB_TOKEN"])
    registries.publish_wheel(site, "greeter")
    site.routes["/api/hello"] = site.routes["/v1/oauth/hello"] = lambda handler: handler.answer(200, b"{}")
    operator.write(operator.state / "homes/claude/.claude/settings.json",
                   '{"permissions": {"defaultMode": "default", "allow": ["Bash"]}}')
    operator.state.chmod(0o700)
    operator.write(".env", "")
    checkout.host("git remote add origin https://github.com/project.git")
    model, terminal = Model(site, WORK), tmux(columns=COLUMNS, rows=ROWS)

    def record():
        title = terminal.value("pane_title")
        screen = terminal.screen().replace(str(operator.home), "~").replace(str(operator.folder), "~")
        rows = [line[start:start + COLUMNS] for line in screen.splitlines()
                for start in range(0, len(line.rstrip()) or 1, COLUMNS)]
        frames.append((title if "Postern" in title else "", "\n".join(rows[:ROWS])))

    terminal.start("agent", "claude", "--secret", "GITHUB_TOKEN@github.com")
    terminal.expect("press Enter")
    record()
    agent.confirm_start(terminal)
    agent.give_task(terminal)
    agent.answer_until(terminal, "Postern: pypi.org")
    record()
    terminal.press("C-]")
    terminal.expect(r"\[q\]uit")
    record()
    terminal.enter("s")
    agent.answer_until(terminal, model.last_words)
    record()
    assert checkout.host("git log -1 --format=%s origin/main") == "Add a greeting"
    (root / "docs/agent.svg").write_text(animation_of(frames))
