"""Building and installing without the scripts, and the scripts on a machine that is not Debian."""

import os
import shutil
import subprocess

from lab.sidecar import Sidecar, refusal


def test_plain_cmake_builds_and_installs_programs_that_work(root, tmp_path):
    build, prefix = tmp_path / "build", tmp_path / "some prefix"
    for arguments in (["-S", root, "-B", build, "-DBUILD_TESTING=OFF"], ["--build", build, "--parallel", "4"],
                      ["--install", build, "--prefix", prefix]):
        subprocess.run(["cmake", *arguments], check=True)
    shutil.rmtree(build)
    sidecar = Sidecar([prefix / "bin/postern", "proxy", "--allow", "allowed.test"], tmp_path)
    try:
        assert refusal(sidecar.ask_for("other.test:443")) == (403, "not_allowed")
    finally:
        assert sidecar.stop() == 0


def test_scripts_list_the_packages_where_there_is_no_apt(root, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in "bash", "dirname", "realpath", "mkdir", "flock", "nproc":
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    shutil.copytree(root / "scripts", tmp_path / "scripts")
    for script, package in ("postern", "libuv1-dev"), ("test", "libcmocka-dev"):
        result = subprocess.run([tmp_path / "scripts" / script], env={**os.environ, "PATH": f"{tmp_path}/bin"},
                                capture_output=True, text=True)
        assert result.returncode == 125 and "this is not Debian or Ubuntu" in result.stderr
        assert {"cmake", package, "libllhttp-dev"} <= {line.strip() for line in result.stderr.splitlines()}
