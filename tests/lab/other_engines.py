"""Engines beside the plain rootful Docker. Their users, settings and setuid helpers exist only in the lab's mounts."""

import contextlib
import glob
import json
import os
import pathlib
import resource
import shutil
import signal
import subprocess
import sysconfig

from lab.engine import PACKAGES, Engine
from lab.operator import ORDINARY_ID, SYSTEM_PATH
from lab.peers import eventually

ACCOUNT = "operator"
SUBORDINATE_ID = 400000
KIT = pathlib.Path("/tmp") / f"engine-kit-{os.stat('/proc/self/ns/net').st_ino}"
AS_ORDINARY = ["setpriv", f"--reuid={ORDINARY_ID}", f"--regid={ORDINARY_ID}", "--clear-groups"]


def run(*command):
    subprocess.run(command, check=True)


@contextlib.contextmanager
def mounted(target, *how):
    run("mount", *how, target)
    try:
        yield
    finally:
        run("umount", "--lazy", target)


@contextlib.contextmanager
def prepared_system():
    """What installing the packages would have done. The operator cannot reach the build folder, so KIT shows it."""
    with contextlib.ExitStack() as stack:
        KIT.mkdir()
        stack.callback(KIT.rmdir)
        stack.enter_context(mounted(KIT, "-t", "tmpfs", "-o", "mode=755", "lab"))
        for name in "packages", "bin":
            (KIT / name).mkdir()
        run("mount", "--bind", "-o", "ro", PACKAGES, KIT / "packages")
        for name in "newuidmap", "newgidmap":
            pathlib.Path(shutil.copy(PACKAGES / "rootless/usr/bin" / name, KIT / "bin")).chmod(0o4755)

        multiarch = sysconfig.get_config_var("MULTIARCH")
        (KIT / "ld.so.conf").write_text("include /etc/ld.so.conf\n" + "".join(
            f"{KIT}/packages/{tree}/{lib}/{multiarch}\n" for tree in ("podman4", "rootless")
            for lib in ("lib", "usr/lib")))
        run("ldconfig", "-X", "-f", KIT / "ld.so.conf", "-C", KIT / "ld.so.cache")
        for name, line in ("passwd", f"{ORDINARY_ID}:{ORDINARY_ID}::/:/bin/sh"), ("group", f"{ORDINARY_ID}:"):
            (KIT / name).write_text(pathlib.Path("/etc", name).read_text() + f"{ACCOUNT}:x:{line}\n")
        for name in "subuid", "subgid":
            (KIT / name).write_text(f"{ACCOUNT}:{SUBORDINATE_ID}:65536\n")
        for name in "ld.so.cache", "passwd", "group", "subuid", "subgid":
            stack.enter_context(mounted(f"/etc/{name}", "--bind", KIT / name))
        run("mknod", "-m", "666", KIT / "tun", "c", "10", "200")
        stack.enter_context(mounted("/dev/net/tun", "--bind", KIT / "tun"))
        for folder in "/var/lib", "/var/cache", "/dev/shm":
            stack.enter_context(mounted(folder, "-t", "tmpfs", "lab"))
        yield


class OnPreparedSystem(Engine):
    def __init__(self, name):
        self.system = contextlib.ExitStack()
        self.system.enter_context(prepared_system())
        super().__init__(name)

    def make_home(self):
        """Gives the variables that a login would."""
        runtime = pathlib.Path(f"/run/user/{self.uid}")
        runtime.mkdir(parents=True, exist_ok=True, mode=0o700)
        for folder in self.folder, runtime:
            os.chown(folder, self.uid, self.uid)
        return {"HOME": str(self.folder), "XDG_RUNTIME_DIR": str(runtime)}

    def close(self):
        with self.system:
            super().close()


class RemappedDocker(OnPreparedSystem):
    def configure(self):
        super().configure()
        self.folder.chmod(0o711)
        self.settings["userns-remap"] = ACCOUNT


class RootlessDocker(OnPreparedSystem):
    uid = ORDINARY_ID
    disguise = AS_ORDINARY

    def configure(self):
        trees = [KIT / "packages" / name for name in ("engine-new", "engine-old", "rootless")]
        path = [f"{tree}/usr/{folder}" for tree in trees for folder in ("bin", "sbin")]
        self.environment = {**self.make_home(), "PATH": ":".join([f"{KIT}/bin", *path, SYSTEM_PATH])}
        self.socket = pathlib.Path(self.environment["XDG_RUNTIME_DIR"], "docker.sock")
        self.environment["DOCKER_HOST"] = f"unix://{self.socket}"
        self.client = str(trees[0] / "usr/bin/docker")

    def daemon_command(self):
        return [KIT / "packages/engine-new/usr/share/docker.io/contrib/dockerd-rootless.sh", "--config-file",
                self.folder / "daemon.json", "--data-root", self.folder / "data"]

    def remove_traces(self):
        """Its bridge was in a namespace of its own."""


class Podman(OnPreparedSystem):
    """Named podman4 or podman5, with -rootless if so, and with -socket if the operator has only `docker`."""

    def configure(self):
        if "rootless" in self.name:
            self.uid, self.disguise = ORDINARY_ID, AS_ORDINARY
        four, five = KIT / "packages/podman4/usr", KIT / "packages/podman5"
        tree = four if "4" in self.name else five
        self.environment = {**self.make_home(), "PATH": f"{KIT}/bin:{KIT}/packages/rootless/usr/bin:{SYSTEM_PATH}"}
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        self.write_settings("CONTAINERS_CONF", {
            "containers": {"default_ulimits": [f"nofile={files}:{files}", "nproc=4096:4096"]},
            "engine": {"cgroup_manager": "cgroupfs", "events_logger": "file", "runtime": "runc",
                       "conmon_path": [f"{tree}/bin/conmon"],
                       "helper_binaries_dir": [f"{tree}/libexec/podman", f"{tree}/lib/podman", f"{four}/lib/podman",
                                               f"{KIT}/packages/rootless/usr/bin"]},
            "engine.runtimes": {"runc": [f"{five}/bin/runc"]},
            "network": {"default_rootless_network_cmd": "slirp4netns", "network_backend": "netavark",
                        "network_config_dir": f"{self.folder}/networks"}})
        self.write_settings("CONTAINERS_STORAGE_CONF", {"storage": {
            "driver": "overlay", "graphroot": f"{self.folder}/data", "rootless_storage_path": f"{self.folder}/data",
            "runroot": f"{self.environment['XDG_RUNTIME_DIR']}/{self.name}"}})
        self.furnish(self.folder)
        run("chown", "-R", f"{self.uid}:{self.uid}", self.folder)

        for command in {os.path.realpath(each) for folder in SYSTEM_PATH.split(":")
                        for each in glob.glob(f"{folder}/docker")}:
            self.system.enter_context(mounted(command, "--bind", os.devnull))
        self.podman = self.client = str(tree / "bin/podman")
        self.socket = None
        self.needs_root = self.uid == 0
        if "socket" in self.name:
            self.socket = pathlib.Path(self.environment["XDG_RUNTIME_DIR"], "podman.sock")
            self.environment["DOCKER_HOST"] = f"unix://{self.socket}"
            self.client = str(KIT / "packages/engine-new/usr/bin/docker")

    def write_settings(self, variable, tables):
        file = self.folder / f"{variable.lower()}.toml"
        file.write_text(
            "".join(f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
                    for name, table in tables.items()))
        self.environment[variable] = str(file)

    @staticmethod
    def furnish(home):
        (home / ".config/containers").mkdir(parents=True)
        (home / ".config/containers/policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')

    def daemon_command(self):
        return [self.podman, "system", "service", "--time=0", self.environment["DOCKER_HOST"]]

    def start(self):
        if self.socket:
            super().start()

    def stop(self):
        if self.socket:
            super().stop()

    def equip(self, operator):
        if self.socket:
            return super().equip(operator)
        (operator.bin / "podman").symlink_to(self.podman)
        self.furnish(operator.home)
        operator.environment.update({**self.environment, "HOME": str(operator.home),
                                     "PATH": f"{operator.bin}:{self.environment['PATH']}"})

    def end_during_network_setup(self, operator, bystander, role):
        """Returns a function to call once a sandbox is starting. It removes `bystander` when the container with that
        role has its interface, and Podman has not yet recorded so. The locks are set aside to hold that moment."""
        reached = self.folder / "reached"
        helpers = operator.write(operator.folder / "helpers/netavark", f"""#!/bin/bash
request=$(cat)
{KIT}/packages/podman4/usr/lib/podman/netavark "$@" <<<"$request" || exit
[[ " $* " == *" setup "* && $request == *-{role}\\"* ]] || exit 0
touch {reached}
for _ in {{1..1200}}; do [[ -e {reached} ]] && sleep 0.1; done
exit 0
""", 0o755).parent
        settings = pathlib.Path(self.environment["CONTAINERS_CONF"]).read_text()
        operator.environment["CONTAINERS_CONF"] = str(operator.write(
            helpers / "containers.conf", settings.replace("binaries_dir = [", f'binaries_dir = ["{helpers}", ')))

        def end():
            eventually(reached.exists)
            locks = [*pathlib.Path(self.environment["XDG_RUNTIME_DIR"]).glob("libpod/tmp/rootless-netns.lock"),
                     *self.folder.glob("networks/*.lock")]
            for lock in locks:
                lock.rename(f"{lock}.held")
            self.run("rm", "--force", "--time=0", bystander)
            for lock in locks:
                os.replace(f"{lock}.held", lock)
            reached.unlink()

        return end

    def networks(self):
        return [name for name in self.words("network", "ls", "--format", "{{.Name}}")
                if name not in ("podman", "bridge")]

    def remove_traces(self):
        runtime = pathlib.Path(self.environment["XDG_RUNTIME_DIR"])
        services = ["pgrep", "--ns", str(os.getpid()), "--nslist", "net", "-f", "system service --time=5"]
        eventually(lambda: subprocess.run(services, stdout=subprocess.DEVNULL).returncode == 1)  # Postern's, when idle
        for file in runtime.glob("libpod/tmp/pause.pid"):
            pid = int(file.read_text())
            os.kill(pid, signal.SIGKILL)
            eventually(lambda: not os.path.exists(f"/proc/{pid}/ns/user"))
        subprocess.run(["umount", "--lazy", self.folder / "data/overlay"], capture_output=True)
        for folder in runtime, "/run/libpod", "/run/containers":
            shutil.rmtree(folder, ignore_errors=True)


def start_engine(name):
    kinds = {"old": Engine, "new": Engine, "remapped": RemappedDocker, "rootless": RootlessDocker}
    return kinds.get(name, Podman)(name)
