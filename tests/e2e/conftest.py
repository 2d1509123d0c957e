import contextlib
import itertools
import json
import pathlib

import pytest

from lab import network
from lab.dns import NameServer
from lab.peers import Origin
from lab.sidecar import Sidecar, check_log
from lab.web import Authority, Site

ROOT = pathlib.Path(__file__).resolve().parents[2]


def pytest_addoption(parser):
    parser.addoption("--build", action="append", help="a CMake build folder to test; may be repeated")
    parser.addoption("--all", action="store_true", help="also run the tests marked heavy")
    parser.addoption("--long", action="store_true", help="also run the tests marked long")


def pytest_configure():
    if not network.is_sealed():
        raise pytest.UsageError("these tests run only in the sealed lab: use scripts/test or tests/lab/enter")


def pytest_generate_tests(metafunc):
    if "programs" in metafunc.fixturenames:
        builds = [pathlib.Path(each).resolve() for each in metafunc.config.getoption("build") or []]
        builds = builds or [ROOT / "build/test"]
        if metafunc.definition.get_closest_marker("once"):
            builds = builds[:1]
        metafunc.parametrize("programs", [each / "bin" for each in builds], ids=[each.name for each in builds])


def pytest_collection_modifyitems(config, items):
    unwanted = {marker for marker, flag in (("heavy", "all"), ("long", "long")) if not config.getoption(flag)}
    left_out = [item for item in items if any(map(item.get_closest_marker, unwanted))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def root():
    return ROOT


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
    return Authority(tmp_path_factory.mktemp("authority"), ["allowed.test", "other.test"])


@pytest.fixture
def site(dns, authority, cleanup, tmp_path):
    """One web server, under the names allowed.test and other.test."""
    for name in "allowed.test", "other.test":
        dns.add(name, "11.0.0.1")
    return cleanup.enter_context(contextlib.closing(Site(tmp_path / "site", "11.0.0.1", authority)))


@pytest.fixture
def start(programs, dns, tmp_path):
    """Starts sidecars; keywords are keys of the network block. Each must end cleanly, with a sound log."""
    sidecars = []
    numbers = itertools.count()

    def start_one(*flags, wrapper=(), popen=None, **settings):
        folder = tmp_path / f"sidecar{next(numbers)}"
        folder.mkdir()
        rules = {"allow_domains": ["allowed.test", "*.wild.test"], "deny_domains": ["denied.wild.test"]}
        (folder / "policy.yaml").write_text(json.dumps({"network": {**rules, **settings}}))
        command = [*wrapper, programs / "postern-proxy", "--config", folder / "policy.yaml", *flags]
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
