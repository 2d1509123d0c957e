"""The real agents do a day's work under their profiles, with made-up keys and against stand-ins for their APIs."""

import base64
import json
import os
import re
import subprocess

import pytest

from lab import registries
from lab.agents import AGENTS
from lab.models import Model

pytestmark = [pytest.mark.once, pytest.mark.heavy]

TOKEN = "ghp_" + os.urandom(18).hex()
WORK = ["echo 'import greeter' >greet.py; env >/tmp/seen; cat .env >>/tmp/seen; cp /tmp/seen ~/seen",
        "python3 -m pip install -q --target vendor --index-url https://pypi.org/simple/ greeter",
        "git add -A && git commit -qm greet && git push -qu origin main"]


def agents(*names):
    return pytest.mark.parametrize("agent", [
        pytest.param(AGENTS[name], id=name, marks=[] if name == "claude" else [pytest.mark.long]) for name in names])


def answer_json(site, path, value):
    def route(handler):
        handler.read_body()
        handler.answer(200, json.dumps(value).encode(), {"Content-Type": "application/json"})
    site.routes[path] = route


@pytest.fixture
def vendor(site):
    for path in "/api/hello", "/v1/oauth/hello":
        answer_json(site, path, {})
    return site


@agents(*AGENTS)
def test_agent_edits_installs_commits_and_pushes_and_sees_no_secret(checkout, with_clients, tmux, vendor, agent):
    operator, key = checkout.operator, agent.key_prefix + os.urandom(24).hex()
    flags = agent.install(operator, with_clients)
    operator.environment |= {agent.variable: key, "GIT_TOKEN": TOKEN}
    operator.write(".env", f"DATABASE_PASSWORD={key}\n")
    remote = registries.serve_repository(vendor, "project", TOKEN)
    registries.publish_wheel(vendor, "greeter")
    checkout.host("git remote add origin https://github.com/project.git")
    model, terminal = Model(vendor, WORK), tmux()

    terminal.start("agent", agent.name, *flags, "--secret", "GIT_TOKEN@github.com")
    terminal.expect(rf"(?s)hidden from the sandbox: .env.*reaches: .*writes: {operator.project}.*{agent.variable}")
    agent.confirm_start(terminal)
    agent.give_task(terminal)
    agent.answer_until(terminal, "Postern: pypi.org")
    assert "allowlist" not in terminal.screen()
    terminal.press("C-]")
    terminal.expect("wants pypi.org:443")
    terminal.enter("s")
    agent.answer_until(terminal, rf"(?s)greet.*{model.last_words}")
    agent.say(terminal, agent.quit)
    assert terminal.status() == 0 and "refused or failed" not in terminal.screen()

    assert (remote / "refs/heads/main").read_text().strip() == checkout.host("git rev-parse @{u}")
    assert checkout.host("git log -1 --format='%s %an'; git status --porcelain -uno") == "greet Lab Operator"
    assert "vendor/greeter" in checkout.host("git ls-files") and ".env" not in checkout.host("git ls-files")
    assert model.credentials == {key} and not any(key.encode() in body for body in model.bodies)
    assert "GIT_TOKEN=ghp_" in (operator.state / "homes" / agent.name / "seen").read_text()
    checkout.host(f"! grep -rqF -e {key} -e {TOKEN} {operator.state}")
    assert re.findall(r"\]9;Postern: ([^:]*)", terminal.stream()) == ["pypi.org"]
    assert (operator.state / "gateway/token").read_text().strip() not in terminal.stream()


@agents("claude")
@pytest.mark.backends("local")
def test_agent_is_suspended_and_resumed(checkout, with_clients, tmux, vendor, agent):
    agent.install(checkout.operator, with_clients)
    checkout.operator.environment[agent.variable] = agent.key_prefix + "made-up"
    model, terminal = Model(vendor, []), tmux()
    terminal.start("agent", agent.name)
    agent.confirm_start(terminal)
    agent.answer_until(terminal, agent.ready)
    terminal.press("C-z")
    terminal.expect("Stopped")
    terminal.enter("fg")
    agent.give_task(terminal)
    terminal.expect(model.last_words)


def id_token():
    claims = {"email": "operator@lab.test", "exp": 4102444800,
              "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "lab"}}
    return ".".join(base64.urlsafe_b64encode(json.dumps(each).encode()).decode().rstrip("=")
                    for each in ({"alg": "none"}, claims, "x"))


@agents("claude", "codex", "gemini")
@pytest.mark.backends("local")
def test_login_by_subscription_is_kept_in_the_agents_home(checkout, with_clients, tmux, vendor, agent):
    agent.install(checkout.operator, with_clients)
    token = "sk-ant-oat01-" + os.urandom(24).hex()
    for path in "/v1/oauth/token", "/oauth/token", "/token":
        answer_json(vendor, path, {"access_token": token, "refresh_token": "again", "expires_in": 86400,
                                   "id_token": id_token(), "token_type": "Bearer", "scope": "user:inference"})
    answer_json(vendor, "/api/accounts/deviceauth/usercode", {"device_auth_id": "a", "user_code": "b", "interval": "0"})
    answer_json(vendor, "/api/accounts/deviceauth/token",
                dict.fromkeys(["authorization_code", "code_challenge", "code_verifier"], "c"))
    answer_json(vendor, "/api/oauth/", {"account": {"uuid": "a", "email": "operator@lab.test"},
                                        "organization": {"uuid": "b", "organization_type": "claude_pro"}})
    terminal, home = tmux(), checkout.operator.state / "homes" / agent.name
    terminal.start("agent", agent.name)
    agent.confirm_start(terminal)
    agent.answer_until(terminal, "Paste code|authorization code|one-time code \\(|Signed in|account/read", {
        "Select login method": "Enter", "> 1. Sign in with ChatGPT": "Down",
        "> 2. Sign in with Device": "Enter", "● 1. Sign in with Google": "Enter"})
    if agent.name != "codex":
        agent.say(terminal, "code#state")
    # grep passes over a file that the agent removes meanwhile.
    terminal.until(lambda: subprocess.call(["grep", "-qsF", "-e", token, "/dev/null", *home.glob(".*/*.json")]) == 0)
    assert "]9;Postern" not in terminal.stream()
