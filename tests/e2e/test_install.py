"""Installed outside the checkout, from the package, the tarball or a clone, Postern does its job."""

import os
import pathlib
import re
import shutil
import subprocess
import tempfile

import pytest

from lab.operator import Operator

pytestmark = [pytest.mark.heavy, pytest.mark.once]

ROOT = pathlib.Path(__file__).resolve().parents[2]


def from_package(build, folder):
    [package] = build.glob("postern_*.deb")
    needs = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    assert {"bubblewrap", "libc6", "libsqlite3-0"} <= {each.split()[0] for each in needs.split(",")}
    subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
    return folder / "usr"


def from_tarball(build, folder):
    shutil.copy(*build.glob("postern-*.tar.gz"), folder)
    [commands] = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/install.md").read_text())
    (folder / ".local/share").mkdir(0o700, parents=True)
    subprocess.run(["sh", "-e", "-c", commands], cwd=folder, env={"PATH": os.environ["PATH"], "HOME": folder},
                   check=True)
    assert (folder / ".local/share").stat().st_mode & 0o777 == 0o700
    (folder / ".local/share").chmod(0o755)
    for program in (folder / ".local/bin").iterdir():
        assert b"INTERP" not in subprocess.check_output(["readelf", "-l", program])
    return folder / ".local"


def from_clone(build, folder):
    """Of the working tree, committed apart. The lab has no mirror, so llhttp's sources come from this checkout."""
    origin, source, prefix = folder / "origin.git", folder / "clone", folder / "some prefix"
    apart = ["--git-dir", origin, "--work-tree", ROOT, "-c", "user.name=test", "-c", "user.email=test@postern.test"]
    for arguments in (["init", "--bare", origin], [*apart, "add", "--all"], [*apart, "commit", "--message=All"],
                      ["clone", origin.as_uri(), source]):
        subprocess.run(["git", *arguments], cwd=ROOT, check=True)
    for arguments in (["-S", ".", "-B", "build", "-DBUILD_TESTING=OFF", "-DCMAKE_BUILD_TYPE=Debug",
                       f"-DPOSTERN_LLHTTP_ROOT={ROOT}/build/packages/llhttp"],
                      ["--build", "build", "--parallel", "2"], ["--install", "build", "--prefix", prefix]):
        subprocess.run(["cmake", *arguments], cwd=source, check=True)
    shutil.rmtree(source)
    return prefix


@pytest.fixture(scope="module")
def installed():
    prefixes = {}
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="installed-") as top:
        def get(way, programs):
            if way not in prefixes:
                folder = pathlib.Path(top, way.__name__)
                folder.mkdir()
                prefixes[way] = way(programs.parent, folder)
            return prefixes[way]

        os.chmod(top, 0o755)
        yield get


@pytest.mark.backends("old")
@pytest.mark.parametrize("way", [from_package, from_tarball, from_clone])
def test_run_works_on_both_backends(installed, way, programs, engine, site):
    site.put("page", "hello")
    prefix = installed(way, programs)
    for backend in None, engine:
        operator = Operator(programs, backend, installed=prefix / "bin")
        try:
            result = operator.sh("for name in allowed other; do busybox wget -qO- http://$name.test/page; done",
                                 "--allow", "allowed.test", status=1)
            assert result.stdout == "hello" and "--allow other.test" in result.stderr
            assert operator("gateway", "--detach").stdout.startswith("http://127.0.0.1:")
        finally:
            operator.close()
    assert all(list(prefix.glob(each)) for each in [
        "share/man/man1/postern-run.1*", "share/bash-completion/completions/postern", "share/zsh/*/_postern",
        "share/postern/postern.schema.json", "share/systemd/user/postern-gateway.service"])


def test_each_command_has_a_sound_man_page_with_its_flags(installed, programs):
    prefix = installed(from_tarball, programs)
    commands = re.findall(r"(?m)^  ([a-z]+)  ", subprocess.check_output([programs / "postern", "--help"], text=True))
    assert len(commands) > 25
    for command in commands:
        source = prefix / f"share/man/man1/postern-{command}.1"
        page = subprocess.run(["groff", "-man", "-Tascii", "-P-cbou", "-ww", source],
                              capture_output=True, text=True, check=True)
        words = subprocess.check_output([programs / "postern", command, "--help"], text=True)
        assert page.stderr == "" and set(re.findall(r"--[a-z-]+", words)) <= set(re.findall(r"--[a-z-]+", page.stdout))
        assert all(f"   {group}\n" in page.stdout for group in re.findall(r"(?m)^(Network|Limits):$", words))


def test_units_command_starts_the_gateway(installed, programs, operator):
    unit = installed(from_tarball, programs) / "share/systemd/user/postern-gateway.service"
    keys = dict(re.findall(r"(?m)^(\w+)=(.*)", unit.read_text().replace("%h", str(unit.parents[4]))))
    operator.shell(f"{keys['Environment']} {keys['ExecStart']} &\n"
                   "for _ in {1..200}; do postern approvals && break; sleep 0.1; done; postern approvals")


BASH = """source completion; COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
_postern; echo "${{COMPREPLY[@]}}" """

# zsh completes only on a terminal, which its zpty gives. Ctrl-A then turns the line into an echo.
ZSH = r"""zmodload zsh/zpty; zpty shell zsh -fi
zpty -w shell 'bindkey -e; fpath=($PWD $fpath); autoload compinit; compinit -u -D; echo ready$((6 * 7))'
zpty -r -m shell seen '*ready42*'
zpty -w shell $1$'\t $((6 * 7))\C-aecho '
zpty -r -m shell seen '* 42*'
echo $seen
"""


@pytest.mark.parametrize("line, word", [("postern doc", "doctor"), ("postern run --non-i", "--non-interactive"),
                                        ("postern exec jo", "job-7"), ("~/bin/postern run --open-f", "--open-files")])
def test_shells_complete(operator, line, word):
    operator.up("job-7")
    (operator.home / "bin").symlink_to(operator.bin)
    shutil.copy(ROOT / "packaging/postern.bash", operator.project / "completion")
    shutil.copy(ROOT / "packaging/_postern", operator.project)
    assert operator.shell(BASH.format(line=line.replace("~", "\\~"))).split() == [word]
    assert f"{word} 42" in operator.shell(f"zsh -f {operator.write('complete.zsh', ZSH)} '{line}'")


def test_package_is_clean_under_lintian(programs):
    result = subprocess.run(["lintian", "--fail-on", "error,warning", *programs.parent.glob("postern_*.deb")],
                            capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_man_page_of_postern_init_is_about_the_program_and_then_the_command(installed, programs):
    source = installed(from_tarball, programs) / "share/man/man1/postern-init.1"
    page = subprocess.check_output(["groff", "-man", "-Tascii", "-P-cbou", source], text=True)
    assert page.index("postern-init seal") < page.index("THE COMMAND postern init") < page.index("--preset")


@pytest.mark.backends("local")
def test_limits_and_folders_in_memory_work_with_a_bubblewrap_older_than_0_7(postern):
    """Debian has no 0.6. Its 0.4.1 lacks what 0.6 lacks, and also --bind-fd, which Ubuntu's 0.6 has had since 2024."""
    if not (old := ROOT / "build/packages/bubblewrap-old/usr/bin/bwrap").exists():
        pytest.skip("tests/lab/fetch-engines unpacks the old bubblewrap, and needs root")
    shutil.copy(old, postern.bin / "bwrap")
    assert "security update" in postern("doctor", status=1).stderr
    postern.wrap("bwrap", """words=(); while (($#)); do
        case $1 in *bind-fd) words+=("${1%-fd}" "/proc/self/fd/$2"); shift ;; *) words+=("$1") ;; esac; shift
        done; set -- "${words[@]}" """)
    assert "0.4.1" in postern("doctor", "--json").stdout
    assert "No space left" in postern.sh("dd if=/dev/zero of=/tmp/big bs=1M count=30", "--memory", "64m",
                                         status=1).stderr
