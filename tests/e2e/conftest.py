import contextlib
import itertools
import json
import pathlib
import subprocess
import types
import zlib

import pytest

from lab import messages, network
from lab.checkout import FIRST_COMMIT, Checkout
from lab.dns import NameServer
from lab.engine import python_files
from lab.gateway import Gateway
from lab.operator import IMAGE, Operator, is_real_root
from lab.other_engines import start_engine
from lab.peers import Origin
from lab.release import RELEASES
from lab.sidecar import Sidecar, check_log
from lab.tmux import Tmux
from lab.web import Authority, Site

ROOT = pathlib.Path(__file__).resolve().parents[2]
HOST_IMAGE = "lab/host"
# Each engine, and its lane.
ENGINES = {"old": "old", "new": "new", "remapped": "rootless", "rootless": "rootless", "podman4": "podman",
           "podman4-rootless": "podman", "podman5": "podman", "podman5-rootless": "podman",
           "podman5-rootless-socket": "podman"}
PLAIN_LANES = 4  # scripts/test names each
PUBLIC_NAMES = ["api.anthropic.com", "github.com", "pypi.org", "registry.npmjs.org", "huggingface.co",
                "platform.claude.com", "api.openai.com", "auth.openai.com", "chatgpt.com", "oauth2.googleapis.com",
                "generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "www.googleapis.com",
                "raw.githubusercontent.com"]


def pytest_addoption(parser):
    parser.addoption("--build", action="append", help="a CMake build folder to test; may be repeated")
    parser.addoption("--all", action="store_true", help="also run the tests marked heavy")
    parser.addoption("--long", action="store_true", help="also run the tests marked long")
    parser.addoption("--lane", help="run only one of the lanes that scripts/test runs side by side")
    parser.addoption("--engine", choices=ENGINES, help="run the tests that need an engine on this one alone")
    parser.addoption("--no-skips", action="store_true", help="fail a test that cannot run here")


def pytest_configure():
    if not network.is_sealed():
        raise pytest.UsageError("these tests run only in the sealed lab: use scripts/test or tests/lab/enter")


def is_plain(config):
    return not config.getoption("all") and not config.getoption("long")


def stable_number(function):
    return zlib.crc32(function.__name__.encode())


def pytest_generate_tests(metafunc):
    builds = [pathlib.Path(each).resolve() for each in metafunc.config.getoption("build") or [ROOT / "build/test"]]
    if metafunc.definition.get_closest_marker("once"):
        builds = builds[:1]
    elif is_plain(metafunc.config):
        builds = [builds[stable_number(metafunc.function) % len(builds)]]
    if "backend" in metafunc.fixturenames:
        # Docker is slow, so an engine meets one build, and without --long most tests meet one engine.
        cases = [("local", build) for build in builds] + [("old", builds[0]), ("new", builds[0])]
        wanted = metafunc.definition.get_closest_marker("backends")
        meets_both = not wanted or {"old", "new"} <= set(wanted.args)
        needs_both = metafunc.definition.get_closest_marker("each_engine") or metafunc.config.getoption("long")
        if meets_both and not needs_both:
            del cases[-2 + stable_number(metafunc.function) % 2]
        cases = [case for case in cases if not wanted or case[0] in wanted.args]
        if chosen := metafunc.definition.get_closest_marker("engines"):
            cases = [(name, builds[0]) for name in chosen.args or ENGINES]
        if only := metafunc.config.getoption("engine"):
            fits = only in dict(cases) or (meets_both and not chosen)
            cases = [(only, builds[0])] if fits else [case for case in cases if case[0] == "local"][:1] or cases[:1]
        metafunc.parametrize("backend, programs", [
            pytest.param(backend, build / "bin", id=f"{backend}-{build.name}",
                         marks=[] if backend == "local" else [pytest.mark.heavy]) for backend, build in cases])
    elif "programs" in metafunc.fixturenames:
        metafunc.parametrize("programs", [each / "bin" for each in builds], ids=[each.name for each in builds])


def engine_of(item):
    backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
    return backend if backend in ENGINES else ""


def lane_of(item):
    if is_plain(item.config):
        return f"plain{stable_number(item.function) % PLAIN_LANES}"
    if item.get_closest_marker("cluster"):
        return "cluster"
    if "browser" in item.fixturenames and not engine_of(item):
        return "browser"
    programs = item.callspec.params.get("programs") if hasattr(item, "callspec") else None
    return ENGINES.get(engine_of(item)) or (programs.parent.name if programs else "test")


def pytest_collection_modifyitems(config, items):
    unwanted = {marker for marker, flag in (("heavy", "all"), ("long", "long")) if not config.getoption(flag)}
    left_out = [item for item in items if any(map(item.get_closest_marker, unwanted))
                or config.getoption("lane") not in (None, lane_of(item))
                or config.getoption("engine") not in (None, engine_of(item))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = sorted((item for item in items if item not in left_out), key=engine_of)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped and item.config.getoption("no_skips"):
        report.outcome, report.longrepr = "failed", f"this test must not be skipped: {report.longrepr[2]}"


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def schema(programs):
    """Of the policy file."""
    return json.loads(subprocess.check_output([programs / "postern", "init", "--schema"]))


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def dns(cleanup):
    return cleanup.enter_context(NameServer())


@pytest.fixture
def listen(cleanup):
    return lambda address, port: cleanup.enter_context(contextlib.closing(Origin(address, port)))


@pytest.fixture
def tls_origin(dns, listen):
    """Port 443 of allowed.test."""
    dns.add("allowed.test", "11.0.0.1")
    return listen("11.0.0.1", 443)


@pytest.fixture
def http_origin(dns, listen):
    """Port 80 of allowed.test."""
    dns.add("allowed.test", "11.0.0.1")
    return listen("11.0.0.1", 80)


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"),
                     ["allowed.test", "other.test", "gateway.test", *PUBLIC_NAMES])


@pytest.fixture
def site(dns, authority, cleanup, tmp_path):
    """One web server, under the names allowed.test and other.test, and as the lab's stand-in for some public ones."""
    for name in "allowed.test", "other.test", *PUBLIC_NAMES:
        dns.add(name, "11.0.0.1")
    return cleanup.enter_context(contextlib.closing(Site(tmp_path / "site", "11.0.0.1", authority)))


@pytest.fixture
def start(programs, dns, tmp_path):
    """Starts sidecars; keywords are keys of the network block. Each must end cleanly, with a sound log."""
    sidecars = []
    numbers = itertools.count()

    def start_one(*flags, wrapper=(), popen=None, program="postern-proxy", **settings):
        folder = tmp_path / f"sidecar{next(numbers)}"
        folder.mkdir()
        rules = {"allow_domains": ["allowed.test", "*.wild.test"], "deny_domains": ["denied.wild.test"]}
        (folder / "policy.yaml").write_text(json.dumps({"network": {**rules, **settings}}))
        command = [*wrapper, programs / program, "--config", folder / "policy.yaml", *flags]
        if settings.keys() & {"requests", "secrets"}:
            command += ["--ca-output", folder / "authority.pem"]
        if "--listen" not in flags:
            command += ["--listen", "127.0.0.1:0"]
        sidecars.append(Sidecar(command, folder, **(popen or {})))
        return sidecars[-1]

    yield start_one
    running = [each for each in sidecars if each.process.returncode is None]
    assert [each.stop() for each in running] == [0] * len(running), [each.words() for each in running]
    for each in sidecars:
        assert "Sanitizer" not in each.words() and "runtime error" not in each.words(), each.words()
    for each in running:
        if each.log_path and "--audit" not in each.process.args:
            check_log(each.records())


@pytest.fixture
def sidecar(start):
    """Allows allowed.test and *.wild.test, and denies denied.wild.test."""
    return start()


@pytest.fixture
def trusting(authority, monkeypatch):
    """Sidecars that start from now on take the lab's authority for this machine's."""
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))


@pytest.fixture
def loop(cleanup, trusting):
    return cleanup.enter_context(contextlib.closing(messages.Loop()))


@pytest.fixture
def serve(loop, dns, authority):
    """Starts a scripted server on port 443 of allowed.test and other.test."""
    for name in "allowed.test", "other.test":
        dns.add(name, "11.0.0.1")
    return lambda version, address="11.0.0.1", signer=authority: messages.Server(loop, address, signer, version)


@pytest.fixture(params=["1.1 to 1.1", "1.1 to 2", "2 to 1.1", "2 to 2"])
def pairing(request, loop, serve):
    """A server, and a way to connect clients, for each pairing of HTTP's versions."""
    client, server = request.param.split(" to ")
    return types.SimpleNamespace(server=serve(server), version=client, connect=lambda sidecar, host="allowed.test":
                                 messages.Client(loop, sidecar, client, host))


@pytest.fixture(scope="session")
def engines():
    """One engine runs at a time, since each wants docker0 and the firewall for itself."""
    running = []

    def get(name):
        if not is_real_root():
            pytest.skip("A DOCKER ENGINE NEEDS ROOT, so the Docker backend was not tested: use sudo")
        if running and running[0].name != name:
            running.pop().close()
        if not running:
            running.append(start_engine(name))
            running[0].import_image(IMAGE, python_files())
        return running[0]

    yield get
    for each in running:
        each.close()


@pytest.fixture
def engine(backend, engines):
    return None if backend == "local" else engines(backend)


@pytest.fixture
def postern(programs, engine, dns, cleanup):
    """An operator who is not root."""
    return cleanup.enter_context(contextlib.closing(Operator(programs, engine)))


@pytest.fixture
def verifying(postern, authority):
    """The same, on a machine that trusts the lab's authority."""
    postern.environment["SSL_CERT_FILE"] = str(postern.write("../lab.pem", authority.file.read_text()).resolve())
    return postern


@pytest.fixture
def with_clients(verifying, engine, cleanup):
    """Gives the flags for a sandbox with this machine's programs, and with these of build/packages under /clients."""
    def flags_for(*names):
        flags = []
        if engine:
            engine.import_host_image(HOST_IMAGE)
            flags += ["--image", HOST_IMAGE, "--mount", "/usr:/usr:ro"]
        for name in names:
            folder = verifying.folder / name  # which the operator can reach
            folder.mkdir(parents=True)
            subprocess.run(["mount", "--bind", "-o", "ro", ROOT / "build/packages" / name, folder], check=True)
            cleanup.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
            flags += ["--mount", f"{folder}:/clients/{name}:ro"]
        return flags

    return flags_for


@pytest.fixture
def checkout(verifying, with_clients):
    """The project is a git checkout with one commit."""
    checkout = Checkout(verifying, with_clients())
    checkout.host(f"git init -q; {FIRST_COMMIT}")
    return checkout


@pytest.fixture
def tmux(postern, cleanup):
    """Opens a terminal emulator, with the operator's variables as they are by then."""
    return lambda **size: cleanup.enter_context(contextlib.closing(Tmux(postern, **size)))


@pytest.fixture
def root_postern(programs, engine, dns, cleanup):
    return cleanup.enter_context(contextlib.closing(Operator(programs, engine, is_root=True)))


@pytest.fixture
def operator(programs, dns, cleanup):
    """One who needs no backend."""
    return cleanup.enter_context(contextlib.closing(Operator(programs)))


@pytest.fixture(params=RELEASES, ids=lambda release: release.commit)
def release(request):
    if not request.param.programs.is_dir():
        pytest.skip(f"the release {request.param.commit} is not built: tests/lab/build-releases needs the git history")
    return request.param


@pytest.fixture
def gateway(request, programs, cleanup):
    """The own gateway of `postern`, or else of `operator`."""
    owner = request.getfixturevalue("postern" if "postern" in request.fixturenames else "operator")
    return cleanup.enter_context(contextlib.closing(Gateway(owner)))


@pytest.fixture
def asking(start, gateway, tmp_path):
    """Starts sidecars that call the gateway. Those of one name share a token, as after a restart."""
    def start_one(*flags, name="job", url=None, **settings):
        token_file = tmp_path / f"{name}.token"
        if not token_file.exists():
            token_file.write_text(gateway.operator("token", name).stdout)
        if url == gateway.socket_url:  # the sidecar is not the gateway's user, and keeps none of root's privileges
            for path in gateway.operator.folder, gateway.operator.state, gateway.folder, url.removeprefix("unix:"):
                pathlib.Path(path).chmod(0o777)
            for path in list(gateway.operator.state.parents)[:2]:
                path.chmod(0o711)
        return start("--gateway", url or gateway.url, "--token-file", token_file, *flags, **settings)

    return start_one


@pytest.fixture
def browser(request, tmp_path, cleanup):
    from lab.browser import Browser  # only --all installs Selenium

    # An engine's interfaces would get them a second after a sandbox has started, and at each new address Chromium
    # aborts the requests that have no connection yet.
    cleanup.enter_context(network.without_new_link_local_addresses())
    return cleanup.enter_context(contextlib.closing(Browser(tmp_path, getattr(request, "param", "chromium"))))


@pytest.fixture
def page(gateway, browser):
    browser.open(f"{gateway.url}/#token={gateway.token}").find("#no-requests", "postern run")
    return browser
