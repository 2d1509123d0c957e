"""A sandbox feels like the operator's machine, and keeps out what it is told to."""

import json

import pytest

from lab.peers import eventually

pytestmark = pytest.mark.once

local_only = pytest.mark.backends("local")


def test_time_zone_terminal_and_name_come_along(postern, with_clients):
    postern.write("../entry", "lab-term|made up,\n\tcolors#77,\n")
    postern.shell("tic -o ~/.terminfo ../entry")
    postern.environment |= {"TZ": "Asia/Tokyo", "TERM": "lab-term", "COLORTERM": "truecolor", "LC_TIME": "C",
                            "USER": "ada"}
    assert postern.sh("date +%z; tput colors; echo $COLORTERM $LC_TIME $USER; whoami",
                      *with_clients()).stdout.split() == [
        "+0900", "77", "truecolor", "C", "ada", "ada"]


def test_machines_own_authority_comes_along(verifying, site):
    site.put("file", "hello")
    script = "python3 -c 'import urllib.request as u; print(u.urlopen(\"https://allowed.test/file\").read().decode())'"
    assert verifying.sh(f"PATH=/usr/bin; {script}", "--allow", "allowed.test").stdout == "hello\n"


@local_only
def test_tools_follow_links_and_interpreters_and_leave_credentials(postern):
    postern.shell(r"""cd; tool() { mkdir -p "${1%/*}"; printf '#!%s\n%s\n' "$2" "$3" >"$1"; chmod +x "$1"; }
        mkdir -p .local/bin brew/bin brew/opt conda/ssl .ssh
        tool .local/share/native/versions/1 /bin/sh 'echo native'
        ln -s ~/.local/share/native/versions/1 .local/bin/native
        tool brew/Cellar/poured/1/bin/poured /bin/sh 'cat ~/brew/opt/poured/share/word'
        mkdir brew/Cellar/poured/1/share; echo poured >brew/Cellar/poured/1/share/word
        ln -s ../Cellar/poured/1/bin/poured brew/bin; ln -s ../Cellar/poured/1 brew/opt/poured
        mkdir -p runtime/bin; cp /bin/dash runtime/bin/shell
        tool .local/bin/scripted ~/runtime/bin/shell 'echo scripted'
        tool conda/bin/secure /bin/sh 'cat ~/conda/ssl/cert.pem'; echo authorities >conda/ssl/cert.pem
        tool code/app/run /bin/sh 'echo linked'; ln -s ~/code/app/run .local/bin/linked
        tool .app/local/program /bin/sh 'echo wrapped'
        tool .local/bin/wrapper /bin/sh 'exec "$HOME/.app/local/program"'
        tool code/app/bin/cli /bin/sh 'cat ~/code/app/package.json'; echo package >code/app/package.json
        mkdir -p .local/lib/node_modules; ln -s ~/code/app .local/lib/node_modules
        ln -s ../lib/node_modules/app/bin/cli .local/bin
        echo secret | tee .local/share/native/token code/app/.env .ssh/id runtime/token
        ln -s ~/.ssh/id .local/bin/key""")
    (postern.project / "bin").mkdir()
    postern.sh("ln -s ~/code/other/bin/run bin/planted")
    postern.write(postern.home / "code/other/bin/run", "secret", 0o755)
    folders = [postern.home / each for each in (".local/bin", "brew/bin", "conda/bin")] + [postern.project / "bin"]
    postern.environment["PATH"] = ":".join([*map(str, folders), postern.environment["PATH"]])
    assert postern.sh("native; poured; scripted; secure; linked; wrapper; cli; grep -Rs secret ~ .; true",
                      "--tools").stdout.split() == [
        "native", "poured", "scripted", "authorities", "linked", "wrapped", "package"]


def test_hidden_files_look_empty_and_stay_as_they_are(postern):
    for path in ".env", "app/.env.local", "keys/one", "node_modules/x/.env":
        postern.write(path, "secret\n")
    result = postern.sh("grep -rl secret .; echo x >.env; rm .env; mv keys old; ln app/.env.local copy; cat copy; true",
                        "--hide", "**/.env*", "--hide", "keys")
    assert result.stdout == "./node_modules/x/.env\n"
    assert "hidden from the sandbox: keys, .env, app/.env.local" in result.stderr
    assert ".env is hidden from the sandbox, and so cannot be changed" in result.stderr
    assert [(postern.project / each).read_text() for each in (".env", "keys/one")] == ["secret\n"] * 2
    assert "cannot hide" in postern.sh("true", "--hide", "missing", status=125).stderr


@local_only
def test_hidden_file_stays_hidden_after_an_editor_has_replaced_it(postern):
    postern.write(".env", "old\n")
    postern.up("box", "--workspace", ".", "--hide", ".env")
    assert postern("read", "box", ".env", status=None).stdout == ""
    postern.shell("sed -i s/old/new/ .env")
    eventually(lambda: postern.inside("box", "cat .env").stdout == "")
    assert (postern.project / ".env").read_text() == "new\n"


def test_committed_example_is_not_hidden_and_git_ignores_what_is(checkout):
    checkout.host("echo example >.env.example; git add .; git commit -qm example; echo secret >.env")
    assert checkout.run("cat .env*; git add -A; git status --porcelain", "--hide", "**/.env*").stdout == "example\n"


def test_pattern_covers_the_rest_of_a_checkout_and_holds_its_folder_in_place(checkout):
    checkout.host("mkdir src/keys; echo secret | tee .env src/keys/one; echo example >src/.env.sample")
    result = checkout.run("cat ../.env keys/one .env.sample; fails mv keys old", "--hide", "**/.env*", "--hide",
                          "keys/*",
                          cwd="src")
    assert result.stdout == "example\n"


def test_write_that_will_vanish_is_named_once(postern):
    postern.up("box")
    errors = postern.inside("box", "mkdir ~/notes ~/.cache; touch /tmp/file file").stderr
    assert "/notes. To keep" in errors and "cache" not in errors and "/file" not in errors
    assert postern.inside("box", "true").stderr == ""
    assert postern.sh("mkdir ~/notes", "--home", "kept").stderr == ""


def test_small_commands(postern):
    postern.write("deep/file", "")
    postern.up("one", "--workspace", ".", "--label", "team=red", "--", "sh", "-c", "echo begun; sleep 600")
    postern.up("two", "--label", "team=blue")
    assert postern("exec", "one", "--workdir", "deep", "--", "sh", "-c", "ls; env | grep -c FOLDER",
                   status=1).stdout == "file\n0\n"
    assert "cannot start in missing" in postern("exec", "one", "--workdir", "missing", "--", "true", status=125).stderr
    eventually(lambda: postern("logs", "one").stdout == "begun\n")
    assert "without a command" in postern("logs", "two", status=1).stderr
    assert [each["labels"]
            for each in json.loads(postern("ls", "--json", "--label", "team=red").stdout)] == [{"team": "red"}]
    assert "team=blue" in postern("ls", "--label", "team").stdout
    assert "runs already" in postern.sh("true", "--name", "two", status=125).stderr
    postern("down", "--all")
    assert postern.statuses() == {}


@local_only
def test_run_mentions_a_policy_file_that_it_ignores_and_takes_its_command_from_one(postern):
    postern.write("postern.yaml", "run: {command: [echo, hello], name: named}\nnetwork: {}")
    assert "postern.yaml is not used" in postern.sh("true").stderr
    result = postern("run", "--config", "postern.yaml")
    assert (result.stdout, result.stderr) == ("hello\n", "")
    assert "named" in {each["sandbox"] for each in postern.records("exec")}
