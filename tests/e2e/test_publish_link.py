"""A published port in a browser: the link, its cookie, and other sites."""

import contextlib
import http.client
import json
import urllib.parse

import pytest

from lab import network
from lab.peers import eventually

SERVER = """
import http.server, json, socket, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps([self.path, dict(self.headers)]).encode()
        open("seen", "ab").write(body + b"\\n")
        self.wfile.write(b"HTTP/1.1 200 OK\\r\\nContent-Type: text/html\\r\\n\\r\\n" + body)
    do_POST = do_GET
http.server.HTTPServer.address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
server = http.server.ThreadingHTTPServer((sys.argv[1], 8000), Handler)
open("seen", "w").close()
server.serve_forever()
"""


class Published:
    def __init__(self, postern, *flags, name="box", address="127.0.0.1"):
        self.seen = postern.write(f"{name}/server.py", SERVER).with_name("seen")
        sandbox = postern.up(name, "--workspace", name, "--publish", "8000", *flags, "--",
                             "/usr/bin/python3", "server.py", address)
        self.token, self.link = sandbox["token"], sandbox["published"][0]["link"]
        self.address = urllib.parse.urlsplit(sandbox["published"][0]["url"]).netloc
        eventually(self.seen.exists)

    def ask(self, url, method="GET", **fields):
        parts = urllib.parse.urlsplit(url)
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=30)) as connection:
            connection.request(method, parts._replace(scheme="", netloc="").geturl(), headers={
                "Host": parts.netloc, **{name.replace("_", "-"): value for name, value in fields.items()}})
            response = connection.getresponse()
            response.body = response.read().decode()
            return response

    def log_in(self):
        welcome = self.ask(self.link)
        assert welcome.status == 303 and "; HttpOnly; SameSite=Strict" in welcome.headers["Set-Cookie"]
        return urllib.parse.urljoin(self.link, welcome.headers["Location"]), welcome.headers["Set-Cookie"].split(";")[0]


@pytest.mark.each_engine
@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0", "::1"])
def test_link_becomes_a_cookie_that_the_sandbox_never_sees(postern, address):
    if ":" in address and (not network.has_ipv6() or postern.engine and postern.engine.name == "old"):
        address = "localhost"  # these have no IPv6 inside
    box = Published(postern, address=address)
    home, cookie = box.log_in()
    path, fields = json.loads(box.ask(f"{home}a?b", Cookie=f"mine=1; {cookie}; postern-0ther=x; more=2").body)
    assert (path, fields["Cookie"], f"http://{fields['Host']}/") == ("/a?b", "mine=1; more=2", home)
    assert "mine=1" in box.ask(home, X_Postern_Token=box.token, Cookie=f"{cookie}; mine=1").body
    assert box.ask(home, Cookie=cookie, Referer=f"{home}?{box.token}").status == 200
    assert box.token not in box.seen.read_text() and len(postern.records("link")) == 1


@pytest.mark.backends("local")
@pytest.mark.parametrize("flags", [[], ["--publish-address", "127.0.0.9"]], ids=["by name", "by address"])
def test_other_sites_and_wrong_tokens_are_refused(postern, flags):
    box = Published(postern, *flags)
    home, cookie = box.log_in()
    for fields in ({"Origin": "http://evil.test"}, {"Origin": "null"}, {"Sec_Fetch_Site": "cross-site"},
                   {"Origin": "http://127.0.0.9:1"}, {"Referer": "http://localhost:1/"}):
        assert "cross_site" in box.ask(home, "POST", Cookie=cookie, **fields).reason
    for url, sent in (home, "a=b"), (home, cookie[:-1]), (home, "postern-x=" + box.token), (box.link + "0", cookie):
        assert "bad_token" in box.ask(url, Cookie=sent).reason
    assert flags or "bad_token" in box.ask(urllib.parse.urljoin(box.link, "/worker.js"), Cookie=cookie).reason
    assert box.seen.read_text() == ""
    assert box.ask(home, "POST", Cookie=cookie, Origin=home[:-1], Sec_Fetch_Site="same-origin").status == 200


@pytest.mark.backends("local")
def test_link_may_have_a_path_and_more_parameters(postern):
    box = Published(postern)
    home, cookie = box.log_in()
    paths = {"docs?T": "docs", "?a=1&T": "?a=1", "?T&b=2": "?b=2", "/evil.test/?a&T&b": "/evil.test/?a&b"}
    for given, onward in paths.items():
        for start in box.link.partition("?")[0], home:
            answer = box.ask(start + given.replace("T", f"postern_token={box.token}"), Cookie=cookie)
            assert answer.headers["Location"] == home + onward
    assert box.ask(f"{home}?token={box.token}", Cookie=cookie).status == 403 and box.seen.read_text() == ""


@pytest.mark.backends("local")
def test_own_forms_and_preflights_pass_and_a_worker_needs_a_name(postern):
    box, by_address = Published(postern), Published(postern, "--publish-address", "127.0.0.9", name="other")
    home, cookie = box.log_in()
    other_port = f"http://{urllib.parse.urlsplit(home).hostname}:1"
    consent = box.ask(home, "OPTIONS", Origin=other_port, Access_Control_Request_Method="PUT")
    assert (consent.status, consent.headers["Access-Control-Allow-Origin"]) == (204, other_port)
    assert box.ask(home, "OPTIONS", Origin="http://evil.test", Access_Control_Request_Method="PUT").status == 403
    assert box.seen.read_text() == ""
    assert box.ask(home, "POST", Cookie=cookie, Origin="null", Sec_Fetch_Site="same-origin").status == 200
    assert box.ask(home, Cookie=cookie, Service_Worker="script").status == 200
    home, cookie = by_address.log_in()
    assert "service worker" in by_address.ask(home, Cookie=cookie, Service_Worker="script").reason


@pytest.fixture
def browser(tmp_path, cleanup):
    from lab.browser import Browser
    driver = Browser(tmp_path)
    cleanup.callback(driver.driver.quit)
    return driver


@pytest.mark.heavy
@pytest.mark.once
@pytest.mark.backends("local")
def test_page_gains_no_token_and_no_way_into_another_sandbox(postern, gateway, browser):
    victim, thief = Published(postern, name="victim"), Published(postern, name="thief")
    browser.open(f"{gateway.url}/#token={gateway.token}")
    home = browser.open(victim.link).driver.current_url
    assert victim.token not in home and browser.find("body", "Host")
    browser.open(thief.link)
    before = victim.seen.read_text().count('["/"')
    own_port_there = f"http://{urllib.parse.urlsplit(home).hostname}:{thief.address.split(':')[1]}/"
    found = browser.driver.execute_async_script("""
        const [urls, done] = arguments;
        Promise.allSettled(urls.map((url) => fetch(url, {credentials: "include", mode: "no-cors"})))
          .then(() => done([document.cookie, localStorage.length, document.referrer]));""", [home, own_port_there])
    assert found == ["", 0, ""]
    browser.driver.execute_script("location = arguments[0]", home)
    assert browser.find("body", "bad_token") and victim.seen.read_text().count('["/"') == before
    assert not any(token in thief.seen.read_text() for token in (victim.token, thief.token, gateway.token))

    browser.open(gateway.url).driver.execute_script("location = arguments[0]", victim.link)  # a click on another site
    assert browser.find("body", "Host") and victim.token not in victim.seen.read_text()


@pytest.mark.heavy
@pytest.mark.once
@pytest.mark.each_engine
def test_vite_serves_pages_and_assets_and_reloads_hot(verifying, with_clients, browser):
    module = "document.querySelector('p').innerText = '%s'; import.meta.hot.accept();"
    verifying.write("index.html", '<p></p><img src="dot.svg"><script type="module" src="main.js"></script>')
    verifying.write("dot.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>')
    verifying.write("main.js", module % "first")
    sandbox = verifying.up("box", *with_clients("node20", "vite"), "--workspace", ".", "--publish", "5173", "--",
                           "/clients/node20/bin/node", "/clients/vite/node_modules/vite/bin/vite.js")
    eventually(lambda: "ready" in verifying.inside("box", "cat /tmp/service.log").stdout)
    browser.open(sandbox["published"][0]["link"]).find("p", "first")
    eventually(lambda: any("connected" in each["message"] for each in browser.log()))
    browser.driver.execute_script("window.isSamePage = true")
    verifying.write("main.js", module % "second")
    browser.find("p", "second")
    assert browser.driver.execute_script("return [isSamePage, document.images[0].naturalWidth]") == [True, 7]
