"""The scripts on a machine that is not Debian."""

import os
import shutil
import subprocess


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
