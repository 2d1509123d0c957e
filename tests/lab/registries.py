"""Puts small packages on a site, laid out as each package manager expects."""

import base64
import hashlib
import io
import json
import os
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


def serve_repository(site, name, token=None):
    """At /NAME.git, by git's own CGI program. With a token, a push needs that as its password."""
    def route(handler):
        path, _, query = handler.path.partition("?")
        body = handler.read_body()
        wanted = "Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()
        if token and "git-receive-pack" in handler.path and handler.headers["Authorization"] != wanted:
            return handler.answer(401, fields={"WWW-Authenticate": 'Basic realm="lab"'})
        variables = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": handler.command, "REMOTE_USER": "lab",
                     "CONTENT_TYPE": handler.headers["Content-Type"], "GIT_PROTOCOL": handler.headers["Git-Protocol"],
                     "HTTP_CONTENT_ENCODING": handler.headers["Content-Encoding"], "GIT_HTTP_EXPORT_ALL": "1",
                     "GIT_PROJECT_ROOT": str(site.folder), **environment}
        output = subprocess.check_output(["git", "http-backend"], input=body,
                                         env={key: value for key, value in variables.items() if value is not None})
        head, _, answer = output.partition(b"\r\n\r\n")
        handler.answer(200, answer, dict(line.split(": ", 1) for line in head.decode().splitlines()))

    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    publish_repository(site, name, {"blob": random.Random(1).randbytes(1 << 20)}, environment)
    subprocess.run(["git", "clone", "-q", "--bare", name, f"{name}.git"], cwd=site.folder, env=environment, check=True)
    site.routes[f"/{name}.git/"] = route
    return site.folder / f"{name}.git"


def publish_crate(site, name):
    """In a sparse index under /crates. The name has at least four letters."""
    crate = tar_gz({f"{name}-1.0.0/Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\n'.encode(),
                    f"{name}-1.0.0/src/lib.rs": b"// from the crate\n"})
    site.put(f"crates/files/{name}/1.0.0/download", crate)
    site.put("crates/config.json", json.dumps({"dl": "https://allowed.test/crates/files"}))
    site.put(f"crates/{name[:2]}/{name[2:4]}/{name}", json.dumps(
        {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}))


def publish_go_module(site, name):
    """Under /go, as a module proxy has it."""
    site.put(f"go/{name}/@v/v1.0.0.info", '{"Version": "v1.0.0"}')
    site.put(f"go/{name}/@v/v1.0.0.mod", f"module {name}\n")
    with zipfile.ZipFile(site.put(f"go/{name}/@v/v1.0.0.zip", b""), "w") as archive:
        archive.writestr(f"{name}@v1.0.0/go.mod", f"module {name}\n")
        archive.writestr(f"{name}@v1.0.0/sample.go", "package sample // from the module\n")


def publish_model(site, name, files):
    """As much of the Hugging Face Hub's API as a download needs."""
    def route(handler):
        content = files[handler.path.rpartition("/")[2]]
        handler.answer(200, content, {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha1(content).hexdigest()}"'})

    def answering(value):
        return lambda handler: (handler.read_body(), handler.answer(200, json.dumps(value).encode()))

    commit = "1" * 40
    tree = [{"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
            for path, content in files.items()]
    site.routes |= {f"/{name}/resolve/": route, f"/api/models/{name}/paths-info/": answering(tree),
                    f"/api/models/{name}/tree/": answering(tree), f"/api/models/{name}/revision/": answering(
                        {"id": name, "sha": commit, "siblings": [{"rfilename": path} for path in files]})}
