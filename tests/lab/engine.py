"""A real Docker engine inside the lab, with its bridges and firewall rules confined there."""

import importlib.util
import io
import json
import os
import pathlib
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile

from lab import network
from lab.operator import ORDINARY_ID
from lab.peers import eventually

PACKAGES = pathlib.Path(__file__).resolve().parents[2] / "build/packages"
COMPOSE = PACKAGES / "compose/usr/libexec/docker/cli-plugins/docker-compose"
BUSYBOX = PACKAGES / "engine-old/bin/busybox"


def files_of(*programs):
    """The programs, and the shared libraries that they need."""
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return {*map(str, programs), *(word for word in listing.split() if word[0] == "/" and word[-1] != ":")}


def python_files():
    """This Python, with its standard library and pip."""
    folders = [sysconfig.get_path("stdlib"), importlib.util.find_spec("pip").submodule_search_locations[0]]
    files = [file for folder in folders for file in pathlib.Path(folder).rglob("*")
             if not {"test", "__pycache__"} & set(file.parts) and file.suffix != ".a"]
    return {*map(str, files), *files_of(sys.executable, *(file for file in files if file.suffix == ".so"))}


class Engine:
    """A rootful Docker, named "old" or "new". other_engines.py has the rest."""

    uid = 0
    disguise = []
    needs_root = False  # of its operator

    def __init__(self, name):
        self.name = name
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix=f"engine-{name}-", dir="/tmp"))
        self.settings = {}

        # An engine that sees the lab's resolver address looks for systemd's file.
        pathlib.Path("/run/systemd/resolve").mkdir(parents=True, exist_ok=True)
        pathlib.Path("/run/systemd/resolve/resolv.conf").write_text(f"nameserver {network.DNS_ADDRESS}\n")
        self.configure()
        self.start()

    def configure(self):
        trees = [PACKAGES / ("engine-old" if self.name == "old" else "engine-new"), PACKAGES / "engine-old"]
        path = [f"{tree}/usr/{folder}" for tree in trees for folder in ("bin", "sbin")]
        self.socket = pathlib.Path(f"/run/{self.name}.sock")
        self.client = shutil.which("docker", path=":".join(path))
        self.environment = {"PATH": ":".join([*path, os.environ["PATH"]]), "DOCKER_HOST": f"unix://{self.socket}"}
        runsc = str(PACKAGES / "gvisor/usr/bin/runsc")
        self.settings["runtimes"] = {"runsc": {"path": runsc},
                                     "runsc-hostinet": {"path": runsc, "runtimeArgs": ["--network=host"]}}
        if self.name == "old":
            self.settings["deprecated-key-path"] = f"{self.folder}/key.json"

    def daemon_command(self):
        run = self.socket.with_suffix("")
        return ["dockerd", "--config-file", self.folder / "daemon.json", "--data-root", self.folder / "data",
                "--exec-root", run, "--pidfile", f"{run}.pid", "--host", self.environment["DOCKER_HOST"]]

    def start(self):
        (self.folder / "daemon.json").write_text(json.dumps(self.settings))
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen([*self.disguise, *self.daemon_command()], env=self.environment,
                                            cwd="/", stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        eventually(self._answers)

    def equip(self, operator):
        shutil.copy(self.client, operator.bin / "docker")
        operator.environment["DOCKER_HOST"] = self.environment["DOCKER_HOST"]
        if self.uid == 0:
            os.chown(self.socket, 0, ORDINARY_ID)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self.socket.exists() and self.run("version", check=False).returncode == 0

    def run(self, *arguments, check=True, **options):
        result = subprocess.run([*self.disguise, self.client, *arguments], capture_output=True, timeout=300, cwd="/",
                                env={**self.environment, "HOME": str(self.folder)}, **options)
        assert result.returncode == 0 or not check, result.stderr
        return result

    def words(self, *arguments):
        return self.run(*arguments).stdout.decode().split()

    def import_image(self, tag, files=(), changes=()):
        """BusyBox, and files of this machine at their own paths."""
        data = io.BytesIO()
        with tarfile.open(fileobj=data, mode="w", dereference=True) as archive:
            archive.add(BUSYBOX, "bin/busybox")
            for applet in set(subprocess.check_output([BUSYBOX, "--list"], text=True).split()) - {"busybox"}:
                link = tarfile.TarInfo(f"bin/{applet}")
                link.type, link.linkname = tarfile.SYMTYPE, "busybox"
                archive.addfile(link)
            tmp = tarfile.TarInfo("tmp")
            tmp.type, tmp.mode = tarfile.DIRTYPE, 0o1777
            archive.addfile(tmp)
            for file in filter(os.path.isfile, files):
                archive.add(file)
        self.run("import", *(f"--change={change}" for change in changes), "-", tag, input=data.getvalue())

    def import_host_image(self, tag):
        """With /usr mounted in it, this runs the programs of this machine. It has no authorities of its own."""
        if self.words("images", "-q", tag):
            return
        data = io.BytesIO()
        with tarfile.open(fileobj=data, mode="w") as archive:
            for pattern in ("bin", "lib*", "sbin", "etc/alternatives", "etc/chromium*", "etc/fonts", "etc/java-*",
                            "etc/ld.so.*", "etc/python3*"):
                for path in pathlib.Path("/").glob(pattern):
                    archive.add(path)
            archive.add("/tmp", recursive=False)
        self.run("import", "-", tag, input=data.getvalue())

    def logs(self, container):
        return self.run("logs", container).stdout

    def networks(self):
        return self.words("network", "ls", "-q", "--filter", "type=custom")

    def leftovers(self):
        return self.words("ps", "-aq") + self.networks() + self.words("volume", "ls", "-q")

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def inspect(self, name):
        return json.loads(self.run("inspect", name).stdout)[0]

    def clear(self):
        if containers := self.words("ps", "-aq"):
            self.run("rm", "--force", "--volumes", *containers, check=False)
        self.run("network", "prune", "--force")
        if volumes := self.words("volume", "ls", "-q"):
            self.run("volume", "rm", *volumes, check=False)

    def remove_traces(self):
        network.ip("link", "del", "docker0")

    def close(self):
        self.clear()
        self.stop()
        self.remove_traces()
        shutil.rmtree(self.folder, ignore_errors=True)
