"""Seeded runs of commands, kills, stops and a full disk. Afterwards `ls`, the log and the processes agree."""

import dataclasses
import json
import os
import pathlib
import random
import signal
import subprocess

import pytest

from lab.disk import fill, small_state_disk
from lab.peers import eventually
from lab.sidecar import parse_log

NAMES = ["one", "two", "three"]
STEPS = 40


@dataclasses.dataclass
class Expected:
    """What the test knows of one instance, without asking Postern."""
    listed: dict
    marker: str
    status: str = "running"
    allowed: str = "a.test"
    commands: int = 0
    has_sidecar: bool = True
    was_killed: bool = False


def pids(*arguments):
    return [int(each) for each in subprocess.run(["pgrep", *arguments], stdout=subprocess.PIPE).stdout.split()]


def state_of(pid):
    return subprocess.getoutput(f"ps -o state= -p {pid}")


class Scenario:
    def __init__(self, postern, disk, seed):
        self.postern, self.disk, self.random = postern, disk, random.Random(seed)
        self.present, self.all = {}, []

    def flags(self, allowed, marker):
        return "--allow", allowed, "--block", "mkfs", "--freeze-after", "1", "--", *marker.split()

    def up(self, name):
        marker = f"sleep {os.getpid()}{len(self.all):03}"
        expected = Expected(self.postern.up(name, "--replace", *self.flags("a.test", marker)), marker)
        self.present[name] = expected
        self.all.append(expected)

    def up_again(self, name, box):
        result = self.postern("up", name, *self.flags("a.test", box.marker), status=None)
        assert (result.returncode == 0) == (box.status == "running" and box.allowed == "a.test"), result

    def execute(self, name, box):
        status = self.random.choice([0, 3])
        self.postern.inside(name, f"exit {status}", status=125 if box.status == "frozen" else status)
        box.commands += box.status != "frozen"

    def kill_client(self, name, box):
        if box.status != "frozen":
            client = self.postern.start("exec", name, "--", "sh", "-c", f"echo; exec {box.marker}9")
            client.stdout.readline()
            client.kill()
            box.commands += 1
            eventually(lambda: not pids("-f", f"^{box.marker}9$"))

    def reload(self, name, box):
        wanted = self.random.choice(["a.test", "b.test"])
        self.postern("reload", name, "--allow", wanted, status=0 if box.has_sidecar else 1)
        box.allowed = wanted if box.has_sidecar else box.allowed

    def freeze_or_resume(self, name, box):
        if box.status == "frozen":
            self.postern("resume", name)
            box.status = "running" if box.has_sidecar else "cut off"
        else:
            self.postern.inside(name, "mkfs", status=126)
            box.status = "frozen"

    def kill_sidecar(self, name, box):
        for pid in pids("-P", str(box.listed["supervisor"]), "-f", "postern-proxy"):
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: "sidecar_lost" in [each["event"] for each in self.log_of(box)])
        box.has_sidecar, box.status = False, "frozen" if box.status == "frozen" else "cut off"

    def kill_supervisor(self, name, box):
        os.kill(box.listed["supervisor"], signal.SIGKILL)
        box.status, box.was_killed = "dead", True

    def stop_supervisor_during_a_command(self, name, box):
        os.kill(box.listed["supervisor"], signal.SIGSTOP)
        client = self.postern.start("list", name)
        os.kill(box.listed["supervisor"], signal.SIGCONT)
        assert client.wait(60) == (1 if box.status == "frozen" else 0)

    def remove_socket(self, name, box):
        (self.postern.state / f"sandboxes/{box.listed['instance']}.sock").unlink()

    def down(self, name, box):
        if box.status != "dead" and self.random.random() < 0.5:
            os.kill(box.listed["supervisor"], signal.SIGSTOP)
        self.postern("down", name)
        del self.present[name]

    def fill_or_free_disk(self, name, box):
        filler = self.disk / "filler"
        filler.unlink() if filler.exists() else fill(self.disk)

    def step(self):
        name = self.random.choice(NAMES)
        box = self.present.get(name)
        if not box or box.status == "dead":
            self.down(name, box) if box and self.random.random() < 0.5 else self.up(name)
            return
        self.random.choice([self.up_again, self.execute, self.execute, self.kill_client, self.reload, self.reload,
                            self.freeze_or_resume, self.freeze_or_resume, self.kill_sidecar, self.kill_supervisor,
                            self.stop_supervisor_during_a_command, self.remove_socket, self.down,
                            self.fill_or_free_disk, self.fill_or_free_disk])(name, box)

    def log_of(self, box):
        return parse_log(pathlib.Path(box.listed["audit"]).read_bytes())

    def check_listing_and_processes(self):
        wanted = {name: box.status for name, box in self.present.items()}
        eventually(lambda: self.postern.statuses() == wanted)
        for box in self.all:
            is_alive = box in self.present.values() and box.status != "dead"
            states = [] if not is_alive else ["T"] if box.status == "frozen" else ["S"]
            eventually(lambda: [state_of(pid) for pid in pids("-f", f"^{box.marker}$")] == states)

    def check_logs(self):
        for box in self.all:
            records = self.log_of(box)
            events = [each["event"] for each in records]
            allowed = [each["command"] for each in records if each["event"] == "exec" and each["decision"] == "allow"]
            assert len(allowed) == 1 + box.commands
            assert [each["command"] for each in records if each["event"] == "exec_end"] == allowed[1:]
            assert events.count("end") == box.was_killed and events.count("sidecar_lost") == (not box.has_sidecar)
            assert events.count("stop") == (box.has_sidecar and not box.was_killed)


@pytest.mark.once
@pytest.mark.backends("local")
@pytest.mark.parametrize("seed", [1, 2, *(pytest.param(each, marks=pytest.mark.long) for each in range(3, 21))])
def test_listing_log_and_processes_agree_and_nothing_is_left(postern, seed):
    with small_state_disk(postern) as disk:
        scenario = Scenario(postern, disk, seed)
        for _ in range(STEPS):
            scenario.step()
            scenario.check_listing_and_processes()

        postern("gc")
        for name, box in list(scenario.present.items()):
            del scenario.present[name]
            if box.status != "dead":
                postern("down", name)
        scenario.check_listing_and_processes()
        scenario.check_logs()
        assert json.loads(postern("ls", "--json").stdout) == [] and os.listdir(postern.state / "sandboxes") == []
        eventually(lambda: not pids("-f", str(postern.bin)))
        assert os.listdir(postern.state / "workspaces") == []
