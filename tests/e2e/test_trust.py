"""Real clients do real work through an opened host, in a sandbox, with no step from the user."""

import asyncio
import concurrent.futures
import os
import pathlib
import subprocess
import threading

import grpc
import pytest
import websockets.server

from lab import registries
from lab.peers import eventually

PACKAGES = pathlib.Path(__file__).resolve().parents[2] / "build/packages"


@pytest.fixture
def run(verifying, with_clients, site):
    """Runs a script with this machine's programs, and with those of conda-forge under /clients."""
    flags = with_clients(*{"python", "compilers"} & set(os.listdir(PACKAGES)))

    def run_script(script, *policy, **options):
        result = verifying.sh(script, *flags, *(policy or ["--read-only", "allowed.test"]), **options)
        assert verifying.records("request"), "no TLS was opened"
        return result

    site.put("page", "found")
    return run_script


NODE_GET = """
const tunnel = require("http").request(process.env.HTTPS_PROXY, {method: "CONNECT", path: "allowed.test:443"}).end();
tunnel.on("connect", (_, socket) =>
  require("https").get("https://allowed.test/page", {socket, agent: false}, (page) => page.pipe(process.stdout)));
"""


@pytest.mark.parametrize("command", [
    "curl -fsS --http1.1", "curl -fsS --http2", "curl -fsS --tls-max 1.2", "wget -qO-",
    "python3 -c 'import sys, urllib.request as web; print(web.urlopen(sys.argv[1]).read().decode())'",
    f"node -e '{NODE_GET}'"], ids=lambda command: command[:24])
def test_client_fetches_a_page(run, command):
    assert run(f"{command} https://allowed.test/page").stdout.strip() == "found"


def test_hosts_that_are_not_opened_are_still_trusted(run):
    assert run("curl -fsS https://allowed.test/page https://other.test/page", "--read-only", "allowed.test",
               "--allow", "other.test").stdout == "foundfound"


COMMIT = "cd app && echo more >new && git add new && git -c user.name=lab -c user.email=lab@lab.test commit -qm second"


def commits_in(repository):
    return int(subprocess.check_output(["git", "-C", repository, "rev-list", "--count", "--all"]))


@pytest.mark.parametrize("flags", [["--read-only", "github.com"], ["--preset", "github:read"]], ids=" ".join)
def test_git_clones_from_a_read_only_host_and_is_told_why_it_cannot_push(run, site, verifying, flags):
    repository = registries.serve_repository(site, "app")
    run("git clone -q https://github.com/app.git && git -C app -c protocol.version=0 fetch", *flags)
    assert (verifying.project / "app/blob").read_bytes() == (site.folder / "app/blob").read_bytes()
    words = run(f"{COMMIT} && git push", *flags, status=128).stderr
    assert "remote: Sandbox network policy denied" in words and "GET github.com:443: request_not_allowed" in words
    assert commits_in(repository) == 1


def test_git_pushes_with_a_token_that_it_never_sees(run, site, verifying):
    repository = registries.serve_repository(site, "app", token="ghp_0123456789abcdefghij")
    verifying.environment["GITHUB_TOKEN"] = "ghp_0123456789abcdefghij"
    run(f"git clone -q https://x-access-token:$GITHUB_TOKEN@github.com/app.git && head -c 3000000 /dev/urandom >app/big"
        f" && git -C app add big && {COMMIT} && git push", "--secret", "GITHUB_TOKEN@github.com")
    assert commits_in(repository) == 2 and "0123456789" not in (verifying.project / "app/.git/config").read_text()


def test_pip_installs_with_its_read_only_preset(run, site):
    registries.publish_wheel(site, "sample")
    assert run("python3 -m pip install -q --disable-pip-version-check --target=. sample &&"
               "python3 -c 'import sample; print(sample.greeting)'", "--preset", "python:read"
               ).stdout == "from the wheel\n"


def test_npm_installs_a_scoped_package_and_audits_it_but_cannot_publish(run, site, verifying):
    registries.publish_npm_package(site, "@scope/sample", "https://allowed.test")
    site.routes["/npm/-/npm/v1/security/"] = lambda handler: (handler.read_body(), handler.answer(200, b"{}"))
    verifying.write("package.json", '{"name": "mine", "version": "1.0.0"}')
    verifying.write("../home/.npmrc", "registry=https://allowed.test/npm/\n")
    verifying.write(".npmrc", "fetch-retries=0\ncafile=/etc/ssl/certs/ca-certificates.crt\n")
    result = run("npm install --no-update-notifier @scope/sample && node -p 'require(\"@scope/sample\")' && ! npm"
                 " publish --no-update-notifier --//allowed.test/npm/:_authToken=theirs", "--preset", "node:read")
    assert "found 0 vulnerabilities" in result.stdout and "from the tarball" in result.stdout
    assert "PUT allowed.test:443: request_not_allowed" in result.stderr and site.uploads == {}


def test_apt_downloads_a_package(run, site):
    registries.publish_debs(site, 2)
    run("mkdir -p lists/partial && echo 'deb [trusted=yes] https://allowed.test/debs ./' >sources && for step in"
        " 'update --error-on=any' 'download sample1'; do apt-get -o Dir::Etc::SourceList=$PWD/sources"
        " -o Dir::Cache=$PWD -o Dir::Etc::SourceParts=- -o Dir::State::Lists=$PWD/lists -o Dir::State::status=/dev/null"
        " -o Dir::Etc::Parts=$PWD/lists/partial $step || exit; done; test -s sample1_1_all.deb")


@pytest.mark.heavy
def test_python_3_13_checks_strictly_and_its_pip_installs(run, site):
    registries.publish_wheel(site, "sample")
    assert run("""PATH=/clients/python/bin; python -m pip install -q --disable-pip-version-check --target=. sample &&
        python -c 'import sample, ssl, urllib.request as web
assert ssl.create_default_context().verify_flags & ssl.VERIFY_X509_STRICT
print(web.urlopen("https://pypi.org/page").read().decode(), sample.greeting)'""", "--preset", "python:read"
               ).stdout == "found from the wheel\n"


@pytest.mark.heavy
def test_huggingface_downloads_a_model_but_cannot_upload(run, site, verifying):
    registries.publish_model(site, "lab/tiny", {"config.json": b"{}", "weights.bin": bytes(100000)})
    verifying.write("use.py", """import huggingface_hub as hub
hub.snapshot_download("lab/tiny", local_dir="model")
print(len(hub.get_paths_info("lab/tiny", ["config.json"])))
hub.upload_file(path_or_fileobj=b"data", path_in_repo="data", repo_id="lab/tiny", token="hf_theirs")""")
    result = run("/clients/python/bin/python use.py", "--preset", "huggingface:read", status=1)
    assert (verifying.project / "model/weights.bin").stat().st_size == 100000 and result.stdout == "2\n"
    assert "POST huggingface.co:443: request_not_allowed" in result.stderr


@pytest.mark.heavy
def test_cargo_fetches_a_crate(run, site, verifying):
    registries.publish_crate(site, "sample")
    verifying.write("Cargo.toml", '[package]\nname = "mine"\nversion = "1.0.0"\nedition = "2021"\n'
                                  '[dependencies]\nsample = { version = "1", registry = "lab" }\n')
    verifying.write("src/lib.rs", "")
    assert "from the crate" in run(
        "PATH=$PATH:/clients/compilers/bin CARGO_REGISTRIES_LAB_INDEX=sparse+https://allowed.test/crates/"
        " /clients/compilers/bin/cargo fetch && cat ~/.cargo/registry/src/*/sample-1.0.0/src/lib.rs").stdout


@pytest.mark.heavy
def test_go_downloads_a_module(run, site):
    registries.publish_go_module(site, "lab.test/sample")
    assert "from the module" in run(
        "GOPROXY=https://allowed.test/go GONOSUMDB=* GOTELEMETRY=off /clients/compilers/go/bin/go mod download"
        " lab.test/sample@v1.0.0 && cat ~/go/pkg/mod/lab.test/sample@v1.0.0/sample.go").stdout


@pytest.mark.heavy
def test_both_clients_of_java_fetch_a_page(run, verifying):
    verifying.write("Get.java", """import java.net.*; import java.net.http.*;
class Get { public static void main(String[] arguments) throws Exception {
    URI page = URI.create("https://allowed.test/page");
    System.out.write(page.toURL().openStream().readAllBytes());
    var answer = HttpClient.newHttpClient().send(HttpRequest.newBuilder(page).build(),
                                                 HttpResponse.BodyHandlers.ofString());
    System.out.print(" " + answer.body() + " " + answer.version());
} }""")
    assert run("java Get.java").stdout == "found found HTTP_2"


@pytest.mark.heavy
def test_chromium_loads_a_page_and_cannot_post(run, site):
    site.put("index.html", """<p id="a"></p><script>const call = new XMLHttpRequest();
        for (const method of ["GET", "POST"]) { call.open(method, "/page", false); call.send(); a.append(call.status); }
        </script>""")
    assert '<p id="a">200403</p>' in run(
        "chromium --headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking"
        " --disable-component-update --disable-sync --dump-dom https://allowed.test/").stdout


@pytest.mark.parametrize("command", [
    "curl --cacert lab.pem https://allowed.test/page", f"NODE_EXTRA_CA_CERTS= node -e '{NODE_GET}'",
    "SSL_CERT_FILE=lab.pem python3 -c 'import urllib.request as web; web.urlopen(\"https://allowed.test/\")'",
    "GIT_SSL_CAINFO=lab.pem git ls-remote https://allowed.test/app.git"], ids=["curl", "node", "python", "git"])
@pytest.mark.backends("local")
def test_summary_names_the_cure_when_a_client_refuses_the_certificate(verifying, site, authority, command):
    verifying.write("lab.pem", authority.file.read_text())
    words = verifying.sh(f"! {command}", "--read-only", "allowed.test").stderr
    assert "allowed.test:443: client_distrust" in words and "/.postern-trust/bundle.pem" in words


@pytest.fixture
def keyed(run, verifying, dns):
    """Runs a Python program with the secret KEY for other.test, which the test serves itself."""
    dns.add("other.test", "11.0.0.2")
    verifying.environment["KEY"] = "the-real-key"
    return lambda program: run(f"python3 {verifying.write('client.py', program).name}", "--secret", "KEY@other.test")


def test_grpc_streams_both_ways_and_gets_its_status(keyed, authority, cleanup):
    def echo(requests, context):
        assert dict(context.invocation_metadata())["authorization"] == "Bearer the-real-key"
        yield from (each.upper() for each in requests)
        context.abort(grpc.StatusCode.NOT_FOUND, "no more")

    server = grpc.server(concurrent.futures.ThreadPoolExecutor(2), [
        grpc.method_handlers_generic_handler("lab", {"Echo": grpc.stream_stream_rpc_method_handler(echo)})])
    server.add_secure_port("11.0.0.2:443", grpc.ssl_server_credentials(
        [(authority.site_key.read_bytes(), authority.site_file.read_bytes())]))
    server.start()
    cleanup.callback(lambda: server.stop(0).wait())
    assert keyed("""import grpc, os, queue
outbox = queue.Queue()
channel = grpc.secure_channel("other.test:443", grpc.ssl_channel_credentials())
call = channel.stream_stream("/lab/Echo")(iter(outbox.get, None),
                                          metadata=[("authorization", "Bearer " + os.environ["KEY"])])
for word in b"one", b"two":
    outbox.put(word)
    print(next(call).decode())
outbox.put(None)
print(call.code().name, call.details())
""").stdout == "ONE\nTWO\nNOT_FOUND no more\n"


def test_websocket_carries_messages_both_ways(keyed, authority, cleanup):
    async def echo(socket):
        assert socket.request_headers["x-api-key"] == "the-real-key"
        async for message in socket:
            await socket.send(message.upper())

    async def serve():
        async with websockets.server.serve(echo, "11.0.0.2", 443, ssl=authority.context):
            is_listening.set()
            await asyncio.to_thread(is_over.wait)

    is_listening, is_over = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    cleanup.callback(thread.join)
    cleanup.callback(is_over.set)
    eventually(is_listening.is_set)
    assert keyed("""import asyncio, http.client, os, websockets.client
async def talk():
    tunnel = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].rpartition("/")[2])
    tunnel.set_tunnel("other.test", 443)
    tunnel.connect()
    async with websockets.client.connect("wss://other.test/", sock=tunnel.sock, server_hostname="other.test",
                                         extra_headers={"x-api-key": os.environ["KEY"]}, compression=None) as socket:
        for message in "one", "x" * 500000:
            await socket.send(message)
            print(await socket.recv() == message.upper())
    print(socket.close_code)
asyncio.run(talk())
""").stdout == "True\nTrue\n1000\n"
