"""Puts small packages on a site, laid out as each package manager expects."""

import base64
import hashlib
import io
import json
import random
import subprocess
import tarfile
import zipfile


def tar_gz(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz", format=tarfile.GNU_FORMAT) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def publish_wheel(site, name, data=b""):
    """Under /simple. The module has one variable, `greeting`."""
    info = f"{name}-1.0.dist-info"
    wheel = site.put(f"simple/{name}/{name}-1.0-py3-none-any.whl", b"")
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{name}.py", "greeting = 'from the wheel'\n")
        archive.writestr(f"{name}.bin", data)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    site.put(f"simple/{name}/index.html", f'<!doctype html><a href="{wheel.name}#sha256={digest}">1.0</a>')


def publish_npm_package(site, name, base_url):
    """Under /npm. The module exports one string."""
    manifest = {"name": name, "version": "1.0.0"}
    tarball = tar_gz({"package/package.json": json.dumps(manifest).encode(),
                      "package/index.js": b"module.exports = 'from the tarball'\n"})
    site.put(f"npm/{name}.tgz", tarball)
    dist = {"tarball": f"{base_url}/npm/{name}.tgz",
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()}
    site.put(f"npm/{name}", json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"},
                                        "versions": {"1.0.0": {**manifest, "dist": dist}}}))


def deb(control, files):
    members = {"debian-binary": b"2.0\n", "control.tar.gz": tar_gz({"./control": control.encode()}),
               "data.tar.gz": tar_gz(files)}
    return b"!<arch>\n" + b"".join(
        f"{name:16}{0:<12}{0:<6}{0:<6}{100644:<8}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2)
        for name, data in members.items())


def publish_debs(site, count):
    """A flat repository under /debs. Returns the content of each package's one file, by their name."""
    contents = {f"sample{number}": random.Random(number).randbytes(4000 * number) for number in range(count)}
    index = ""
    for name, content in contents.items():
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: a sample\n"
        package = deb(control, {f"./{name}": content})
        site.put(f"debs/{name}.deb", package)
        index += (f"{control}Filename: ./{name}.deb\nSize: {len(package)}\n"
                  f"SHA256: {hashlib.sha256(package).hexdigest()}\n\n")
    site.put("debs/Packages", index)
    return contents


def publish_repository(site, name, files, environment):
    """At /NAME/.git, for git's static-file protocol."""
    for path, content in files.items():
        site.put(f"{name}/{path}", content)
    for command in "init", "add .", "-c user.name=lab -c user.email=lab@lab.test commit -m first", "gc":
        subprocess.run(["git", *command.split()], cwd=site.folder / name, env=environment, check=True,
                       capture_output=True)
