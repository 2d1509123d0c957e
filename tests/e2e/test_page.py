"""The gateway's page in Chromium, with real clients in real sandboxes."""

import contextlib
import datetime
import json
import signal

import pytest

from lab.gateway import Gateway, new_request
from lab.operator import Operator
from lab.peers import eventually
from lab.sign_in import SignInProxy

pytestmark = [pytest.mark.heavy, pytest.mark.once]

HASTY = "for name in {}; do busybox wget -q http://$name/; done; true"


def outcomes(gateway):
    return {each["host"]: each["decision"] for each in gateway.listed("history")}


@pytest.mark.backends("local", "new")
def test_each_button_decides_for_a_waiting_client(postern, gateway, page, site, dns):
    site.put("file", "fetched")
    dns.add("third.test", "11.0.0.1")
    postern.up("box", "--wait", "600")
    for host, label, output in (("other.test", "Allow temporarily (5 min)", "fetched"), ("third.test", "Deny", ""),
                                ("allowed.test", "Allow for this sandbox", "fetched")):
        client = postern.start("exec", "box", "--", "busybox", "wget", "-qO-", f"http://{host}/file")
        text = page.card(host).text
        assert all(words in text for words in (f"{host}:80", "box", "1 attempt", "s ago", "1 connection waiting"))
        assert page.driver.title == "(1) Postern"
        page.choose(host, label)
        assert client.communicate()[0] == output
        page.await_count(".card", 0)
    assert outcomes(gateway) == {"other.test": "allow_temporary", "third.test": "deny", "allowed.test": "allow_sandbox"}
    assert page.driver.title == "Postern" and "token" not in page.driver.current_url

    page.click("nav", "", "Grants")
    countdown = page.find("#grants .badge", "left")
    first = countdown.text
    eventually(lambda: countdown.text < first)
    page.click("#grants li", "other.test", "Revoke")
    page.await_count("#grants li", 2)
    page.click("nav", "", "History")
    assert "revoked by operator (page), 20" in page.find("#history li", "other.test").text
    postern.start("exec", "box", "--", "busybox", "wget", "-q", "http://other.test/file")
    eventually(lambda: page.driver.title == "(1) Postern")


@pytest.mark.backends("local")
def test_keyboard_and_selection_decide_several(postern, gateway, page):
    postern.up("box")
    postern.inside("box", HASTY.format(" ".join(f"{letter}.test" for letter in "abcdefg")))
    page.card("g.test")
    page.press("jt")
    page.await_count(".card", 6)
    page.card("b.test")
    page.press("s")
    page.await_count(".card", 5)
    page.tick("c.test"), page.card("d.test")
    page.press("j")
    page.card("d.test")
    page.press("xd")
    page.await_count(".card", 3)
    page.click(".group-head", "box", "Select all")
    page.tick("g.test")
    page.click("#selection", "2 selected", "Allow temporarily")
    page.await_count(".card", 1)
    assert outcomes(gateway) == {"a.test": "allow_temporary", "b.test": "allow_sandbox", "c.test": "deny",
                                 "d.test": "deny", "e.test": "allow_temporary", "f.test": "allow_temporary"}


@pytest.mark.backends("local")
def test_flood_of_one_sandbox_leaves_anothers_card_usable(postern, gateway, page):
    postern.up("flooder"), postern.up("box")
    postern.inside("flooder", HASTY.format("$(seq -f n%g.test 300)"))
    postern.inside("box", HASTY.format("other.test"))
    page.find(".group", "Show 246 more")
    page.choose("other.test", "Allow for this sandbox")
    page.await_count(".card", 10)
    page.click(".group", "flooder", "Show 246")
    page.click(".group", "flooder", "Show fewer")
    page.await_count(".card", 10)
    page.open(f"{gateway.url}/#card={gateway.card('n99.test')['request_id']}").find(".card:focus", "n99.test")
    page.await_count(".card", 256)
    page.card("n256.test")
    page.click(".group-head", "flooder", "Select all")
    page.click("#selection", "n256.test:80 for flooder", "Deny")
    page.find("#no-requests")
    assert len(gateway.listed("grants")) == 257
    page.click("nav", "", "History")
    page.click("#pager", "There are more", "Next")
    page.find("#pager", "Page 2")
    page.find("#search").send_keys("OTHER.test:80")
    page.await_count("#history li", 1)
    page.driver.refresh()
    assert "other.test" in page.find("#history li").text


@pytest.mark.backends("local")
def test_card_flags_imitations_and_fits_a_phone_in_both_schemes(postern, gateway, page):
    long_name = ".".join(["w" * 60] * 3) + ".shop.co.uk"
    postern.up("box", "--allow", "pypi.org")
    postern.inside("box", HASTY.format(f"pypl.org xn--bcher-kva.example {long_name}"))
    assert "Looks like the allowed pypi.org" in page.card("pypl.org").text
    assert "displays as bücher.example" in page.card("xn--").text
    assert page.card("shop").find_element("css selector", "strong").text == "shop.co.uk"
    colours = set()
    for scheme in "light", "dark":
        page.emulate(320, 600, scheme)
        colours.add(page.find("body").value_of_css_property("background-color"))
        assert page.driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert len(colours) == 2

    request_id = gateway.card("pypl.org")["request_id"]
    page.open(f"{gateway.url}/#card={request_id[:8]}").find(".card:focus", "pypl.org")
    gateway("POST", f"/v1/requests/{request_id}/decision", {"decision": "deny", "by": "<img src=x onerror=alert(1)>"})
    page.press("3")
    assert page.find("#history li", "by <img src=x onerror=alert(1)>").find_elements("tag name", "img") == []


@pytest.mark.backends("local")
def test_page_says_when_the_gateway_is_gone_and_catches_up_in_every_tab(postern, gateway, page):
    postern.up("box")
    for _ in range(7):  # more than a browser's connections to one server
        page.driver.switch_to.new_window("tab")
        page.open(gateway.url).find("#no-requests")
    gateway.stop(signal.SIGKILL)
    page.find("#gone", "not answering")
    postern.inside("box", HASTY.format("other.test"))
    gateway.start()
    page.choose("other.test", "Deny")
    page.find("#no-requests")
    assert page.shown("#gone") == [] and outcomes(gateway) == {"other.test": "deny"}


@pytest.mark.backends("local")
def test_new_card_is_notified_while_the_page_is_in_the_background(postern, page):
    page.driver.execute_cdp_cmd("Browser.grantPermissions", {"permissions": ["notifications"]})
    page.driver.execute_script("""
        window.notes = [];
        document.hasFocus = () => false;
        window.Notification = class extends Notification {
          constructor(title, options) { super(title, options); notes.push([this.title, this.body]); }
        };""")
    postern.up("box")
    postern.inside("box", HASTY.format("other.test"))
    assert eventually(lambda: page.driver.execute_script("return notes")) == [["box asks for a name", "other.test:80"]]


def test_page_needs_the_token_and_another_site_can_neither_call_nor_frame_it(gateway, browser, site):
    browser.open(f"{gateway.url}/#token=wrong").find(".outcome", "not this gateway's token")
    browser.find("#token").send_keys(f"{gateway.url}/#token={gateway.token}\n")
    browser.find("#no-requests")

    site.put("index.html", f"<iframe src='{gateway.url}'></iframe>")
    browser.open("http://other.test/")
    assert browser.driver.execute_async_script("""
        const [url, token, done] = arguments;
        fetch(`${url}/v1/requests`, {headers: {Authorization: `Bearer ${token}`}}).then(() => done(1), () => done(0));
        """, gateway.url, gateway.token) == 0
    browser.driver.switch_to.frame(0)
    assert browser.shown("nav") == []
    browser.driver.get_log("browser")  # the refusals are errors there


@pytest.mark.backends("local")
def test_activity_charts_the_logs_and_filters_them(postern, page, site):
    postern.sh(HASTY.format("allowed.test other.test other.test '<b>x' third.test"), "--allow", "allowed.test")
    page.press("4")
    assert page.find(".legend").text.split() == ["1", "allowed", "4", "denied"]
    assert page.shown(".bar .denied") and page.find(".top").text.split()[:3] == ["other.test", "2", "not_allowed"]
    assert page.find("#findings li", "<b>x").find_elements("css selector", ".host b") == []
    page.click(".top", "", "third.test")
    page.await_count("#findings li", 1)
    page.driver.refresh()
    page.await_count("#findings li", 1)
    page.driver.back()
    page.await_count("#findings li", 5)
    for name, text in ("host", "ther.test:80"), ("sandbox", "any"), ("until", "now"):
        page.find(f"[name={name}]").send_keys(text)
    page.await_count("#findings li", 2)
    page.find("[name=since]").send_keys("4 days")
    page.find("#filter-fault", "like 30m")
    assert page.shown("#activity")  # a digit in a field is no key of the page's


@pytest.mark.backends("local", "new")
def test_frozen_sandbox_shows_its_trail_as_text_with_resume_and_stop(postern, gateway, page):
    postern.up("box", "--freeze-after", "1")
    for label, statuses in ("Resume", {"box": "running"}), ("Stop", {}):
        postern("read", "box", "../<img src=x>", status=1)
        assert "path_escape\nread ../<img src=x>" in page.find(".freeze", "box is frozen").text
        assert page.driver.title == "(1) Postern" and not page.shown("#no-requests")
        assert gateway("GET", "/v1/sandboxes?details=true")["sandboxes"][0]["frozen"]
        page.click(".freeze", "box", label)
        page.await_count(".freeze", 0)
        eventually(lambda: postern.statuses() == statuses)


@pytest.mark.backends("local")
def test_card_of_a_single_request_shows_its_path_as_text_and_can_be_allowed_once(postern, gateway, page, site):
    site.routes["/"] = lambda handler: handler.answer(200, b"done")
    file = postern.write("../policy.yaml", "network: {requests: [{host: allowed.test, otherwise: ask}]}").resolve()
    postern.up("box", "--config", file, "--wait", "600")
    for label, state in ("Allow once", "for one request"), ("Allow for this sandbox", "in force"):
        client = postern.start("exec", "box", "--", "curl", "-sX", "PUT", "http://allowed.test/<b>a?private")
        text = page.card("allowed.test").text
        assert "PUT allowed.test:80/<b>a\n" in text and "1 request waiting" in text
        page.choose("allowed.test", label)
        assert client.communicate()[0] == "done"
        page.await_count(".card", 0)
        page.click("nav", "", "History")
        page.find("#history li", state)
        page.click("nav", "", "Requests")
    page.click("nav", "", "Grants")
    page.click("#grants li", "/<b>a", "Revoke")
    eventually(lambda: gateway.listed("grants") == [])


def test_lost_answer_is_found_out_and_a_partial_result_names_each_item(asking, gateway, page):
    sidecar = asking()
    for host in "a.test", "b.test":
        sidecar.ask_for(f"{host}:443")
        page.tick(host)
    page.driver.execute_script("""
        const real = fetch;
        window.fetch = (url, options) => window.isLosing && options.body ? Promise.reject(new TypeError())
          : real(url, options);
        window.isLosing = true;""")
    page.click("#selection", "", "Deny")
    page.find(".outcome", "may or may not be done")
    gateway.decide(gateway.card("b.test"), "allow_sandbox")
    gateway.process.send_signal(signal.SIGSTOP)
    try:
        page.driver.execute_script("isLosing = false")
        page.find("#gone")
    finally:
        gateway.process.send_signal(signal.SIGCONT)
    text = page.find(".outcome.has-failed").text
    assert "Denied: a.test:443" in text and "already allowed for the sandbox by operator: b.test:443" in text


def test_grant_that_a_download_has_outlived_shows_as_expired_and_can_be_revoked(asking, gateway, page, tls_origin, dns):
    dns.add("asked.test", "11.0.0.1")
    sidecar = asking()
    sidecar.ask_for("asked.test:443")
    page.choose("asked.test", "Allow temporarily")
    sidecar.record("approval")
    sidecar.tunnel("asked.test", tls_origin)
    gateway.edit_database("UPDATE requests SET expires_at = unixepoch() * 1000 + 3000")
    page.click("nav", "", "History")
    page.find("#history li", "expired 20")
    page.click("nav", "", "Grants")
    page.click("#grants li", "1 connection still open", "Revoke")
    assert sidecar.record("close")["reason"] == "revoked"


def test_activity_says_what_is_cut_short_and_takes_the_times_that_it_shows(gateway, browser):
    now = datetime.datetime.now(datetime.timezone.utc)
    gateway.operator.write(gateway.operator.state / "logs/job.jsonl", "".join(json.dumps(
        {"v": 1, "time": f"{now - datetime.timedelta(minutes=100 - number):%FT%T}.000Z", "event": "egress",
         "sandbox": "job", "instance": "a" * 32, "decision": "deny", "reason": "not_allowed", "port": 443,
         "host": f"h{number % 12}.test" if number else "rare.test"}) + "\n" for number in range(61)))
    browser.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kolkata"})
    browser.open(f"{gateway.url}/#view=activity").find("#token").send_keys(f"{gateway.token}\n")
    browser.find(".more", "50 of 61")
    browser.click(".more", "10 of 13", "Show more")
    browser.find(".top", "rare.test")
    third = browser.shown("#findings li .facts span:nth-of-type(1)")[2].text
    browser.find("[name=since]").send_keys(third)
    browser.await_count("#findings li", 3)


@pytest.mark.backends("local")
def test_remote_gateway_behind_tls_shows_whose_sandbox_runs_and_stops_it(verifying, programs, authority, dns, site,
                                                                         browser, cleanup):
    host = cleanup.enter_context(contextlib.closing(Operator(programs)))
    gateway = cleanup.enter_context(contextlib.closing(Gateway.with_tls(host, authority, dns)))
    token = gateway.add_user("dev", "launcher")
    gateway.report(gateway.enrol("unseen")[1], new_request("private.test"))
    verifying("login", gateway.url, "--token-file", verifying.write("../token", token).resolve())
    verifying.up("box", "--allow", "allowed.test", "--label", "team=<b>web")
    verifying.inside("box", HASTY.format("other.test"))
    verifying.start("exec", "box", "--", "sh", "-c", "sleep 600 | openssl s_client -connect allowed.test:443")
    browser.open(f"{gateway.url}/#token={token}").find(".card", "waits for an approver")
    assert len(browser.shown(".card")) == 1 and browser.shown(".card button") == []
    browser.press("5")
    browser.find(".sandbox", "allowed.test:443 × 1").find_element("tag name", "summary").click()
    [row] = browser.shown(".sandbox")
    assert all(words in row.text for words in ("of dev", "team=<b>web", "1 connection open", "allows: allowed.test"))
    browser.emulate(320, 600)
    assert browser.driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    browser.click(".sandbox", "box", "Stop", confirms=True)
    browser.find("#sandboxes", "No sandbox runs")
    eventually(lambda: verifying.statuses() == {})


def test_person_signs_in_through_oauth2_proxy_and_decides_by_their_group(operator, start, browser, cleanup, tmp_path):
    operator.write("proxy.token", "p" * 32)
    gateway = cleanup.enter_context(contextlib.closing(
        Gateway(operator, "--proxy-token-file", "proxy.token", "--group", "security=approver")))
    proxy = cleanup.enter_context(contextlib.closing(SignInProxy(tmp_path, gateway, "p" * 32)))
    (tmp_path / "token").write_text(operator("token", "job").stdout)
    start("--gateway", gateway.url, "--token-file", tmp_path / "token").ask_for("asked.test:443")
    proxy.expect("guest@corp.test", "sales")
    browser.open(proxy.url).find("#refusal", "guest@corp.test has no role")
    browser.driver.execute_cdp_cmd("Network.clearBrowserCookies", {})
    proxy.expect("lead@corp.test", "sales", "security")
    browser.open(proxy.url).choose("asked.test", "Deny")
    assert eventually(lambda: gateway.listed("history"))[0]["decided_by"] == "lead@corp.test"
    browser.driver.execute_cdp_cmd("Network.clearBrowserCookies", {})
    browser.find("#sign-in", "pass its sign-in again")
