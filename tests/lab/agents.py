"""Real coding agents in a terminal, and the answers that each wants from a new user."""

import dataclasses
import re
import time

from lab.models import Model

START_SECONDS = 90


@dataclasses.dataclass
class Agent:
    name: str
    variable: str  # of its key
    key_prefix: str
    ready: str  # on its screen once it takes a prompt
    dialogs: dict  # what a screen says, and the keys that answer it
    quit: str = "/exit"

    def install(self, operator, with_clients):
        """As `npm install --global` would have. Returns the flags that Docker needs."""
        flags = with_clients(f"agents/{self.name}", "node22")
        operator.environment["PATH"] = ":".join([
            f"{operator.folder}/agents/{self.name}/bin", f"{operator.folder}/node22/bin", operator.environment["PATH"]])
        path = f"PATH=/clients/agents/{self.name}/bin:/clients/node22/bin:/usr/bin"
        return [*flags, "--env", path] if operator.engine else []

    def confirm_start(self, terminal):
        """Once only: the question stays on the screen while the agent loads, and a second Enter would reach it."""
        terminal.expect(r"press Enter to start it\s*\Z")
        terminal.press("Enter")

    def answer_until(self, terminal, pattern, dialogs={}):
        """Until the screen or the title matches. An agent drops keys that come right after a dialog has appeared."""
        def step():
            if re.search(pattern, screen := terminal.screen()) or re.search(pattern, terminal.value("pane_title")):
                return True
            for words, keys in [*dialogs.items(), *self.dialogs.items()]:
                if re.search(words, screen):
                    time.sleep(0.7)
                    if re.search(words, terminal.screen()):
                        terminal.press(*keys.split())
                        time.sleep(0.3)
                    break

        terminal.until(step, START_SECONDS)

    def say(self, terminal, text):
        time.sleep(1)
        terminal("send-keys", "-l", text)
        time.sleep(0.7)  # or it takes Enter for a part of pasted text
        terminal.press("Enter")

    def give_task(self, terminal):
        self.answer_until(terminal, self.ready)
        self.say(terminal, Model.PROMPT)


AGENTS = {each.name: each for each in [
    Agent("claude", "ANTHROPIC_API_KEY", "sk-ant-api03-", r"for shortcuts|shift\+tab", {
        "Choose the text style": "Enter", r"❯ No \(recommended": "Up", "❯ No": "Down", "❯ (1. )?Yes": "Enter",
        "Press Enter to continue": "Enter"}),
    Agent("codex", "OPENAI_API_KEY", "sk-proj-", r"← for agents", {"› 1. Trust and continue": "Enter"}),
    Agent("gemini", "GEMINI_API_KEY", "AIza", r"Type your message", {
        "● 1. Trust folder": "Enter", "● 2. Use Gemini API Key": "Enter", "Enter Gemini API Key": "Enter",
        "● 1. Allow once": "Enter"}, "/quit"),
    Agent("opencode", "ANTHROPIC_API_KEY", "sk-ant-api03-", "Ask anything", {"Allow once": "Enter"}),
]}
