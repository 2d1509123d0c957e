"""No action reaches an item that the person did not choose, in Chromium and in Firefox."""

import random
import threading
import time

import pytest

from lab.peers import eventually

pytestmark = [pytest.mark.heavy, pytest.mark.once, pytest.mark.parametrize("browser", ["chromium", "firefox"],
                                                                           indirect=True)]

SETTLE_MS = 600


@pytest.fixture
def ask(asking, gateway):
    """Raises cards from real sidecars."""
    sidecars = {}

    def raise_cards(*hosts, sandbox="job"):
        sidecars[sandbox] = sidecars.get(sandbox) or asking(name=sandbox)
        for host in hosts:
            sidecars[sandbox].ask_for(f"{host}:443").read_all()
        return [gateway.card(host) for host in hosts]

    return raise_cards


def names(count):
    return [f"n{number}.test" for number in range(count)]


def decided(gateway):
    return {each["host"]: each["decision"] for each in gateway.listed("history") if each["status"] != "revoked"}


def test_double_click_acts_once_on_every_kind_of_button(gateway, page, ask):
    ask(*names(10))
    for pause in 0.03, 0.25:
        host = page.find(".card h3").text.split(":")[0]
        page.double_click(page.control(".card", host, "Deny"), pause)
    assert decided(gateway) == dict.fromkeys(names(2), "deny")

    for host in names(4)[2:]:
        page.tick(host)
    assert "2 selected: n2.test:443, n3.test:443 for job" in page.find("#selection").text
    page.double_click(page.control("#selection", "", "Deny"), 0.25)
    assert decided(gateway) == dict.fromkeys(names(4), "deny")
    page.click(".outcome", "n3.test", "Undo")
    page.await_count(".card", 8)

    page.click("nav", "", "Grants")
    page.double_click(page.control("#grants li", "n1.test", "Revoke"), 0.25)
    assert decided(gateway) == {"n0.test": "deny"}
    page.click(".outcome", "n1.test", "Undo")
    page.await_count("#grants li", 2)


def test_card_that_the_browser_scrolls_under_the_pointer_is_not_decided(gateway, page, ask):
    cards = ask(*names(10))
    page.card("n9.test")
    page.driver.execute_script("scrollTo(0, document.body.scrollHeight)")
    page.control(".card", "n8.test", "Allow for")
    above = page.control(".card", "n7.test", "Allow for")
    page.driver.execute_script("""
        const [above] = arguments, {y} = above.getBoundingClientRect();
        new MutationObserver((_, self) => {
          if (above.getBoundingClientRect().y === y) return;
          self.disconnect();
          setTimeout(() => above.click());
        }).observe(document.body, {subtree: true, childList: true});""", above)
    gateway.decide(cards[9], "deny")
    page.find("#hint", "only just moved")
    assert decided(gateway) == {"n9.test": "deny"}


def test_card_that_has_just_arrived_is_neither_ticked_nor_selected_with_all(gateway, page, ask):
    ask(*names(2))
    page.card("n1.test")
    page.driver.execute_script("""
        const [selectAll] = arguments;
        new MutationObserver((_, self) => {
          const box = document.querySelector("[aria-label^='Select late']");
          if (!box) return;
          self.disconnect();
          setTimeout(() => (box.click(), selectAll.click()));
        }).observe(document.body, {subtree: true, childList: true});""", page.control(".group-head", "", "Select all"))
    ask("late.test")
    assert page.find("#selection .names").text == "2 selected: n0.test:443, n1.test:443 for job"


def test_key_means_the_focused_card_and_never_one_that_took_its_place(gateway, page, ask):
    cards = ask(*names(12))
    page.tick("n0.test")
    page.press("j")
    gateway.decide(cards[1], "allow_sandbox")
    eventually(lambda: not page.shown(".card", "n1.test"))
    page.card("n2.test")
    page.press("d")
    page.find("#hint", "no card has the focus")
    page.press("j")
    page.card("n2.test")
    page.press("dd")
    eventually(lambda: not page.shown(".card", "n2.test"))
    assert decided(gateway) == {"n1.test": "allow_sandbox", "n2.test": "deny"}

    ask("x.test", "y.test")
    page.find(".group", "Show 2 more")
    while not page.shown(".card:focus", "y.test"):
        page.press("j")
    page.tick("y.test")
    page.click(".group", "job", "Show fewer")
    page.find(".group", "Show 1 more")
    assert "n0.test:443, y.test:443" in page.find("#selection").text and page.shown(".card", "y.test")


@pytest.mark.parametrize("is_ticked", [False, True], ids=["focused", "ticked"])
def test_step_that_was_meant_for_a_card_that_has_just_gone_decides_nothing(gateway, page, ask, is_ticked):
    cards = ask(*names(3))
    if is_ticked:
        page.tick("n0.test")
    page.driver.execute_script("""
        arguments[0].focus();
        new MutationObserver((_, self) => {
          if (document.querySelectorAll(".card").length === 3) return;
          self.disconnect();
          for (const key of "ks") setTimeout(() => dispatchEvent(new KeyboardEvent("keydown", {key})));
        }).observe(document.body, {subtree: true, childList: true});""", page.card("n2.test"))
    gateway.decide(cards[1], "deny")
    page.find("#hint", "only just moved")
    assert decided(gateway) == {"n1.test": "deny"}


AIM = """
    const buttons = [...document.querySelectorAll(".card button")].filter((each) => {
      const {x, y, width, height} = each.getBoundingClientRect();
      return document.elementFromPoint(x + width / 2, y + height / 2) === each;
    });
    const button = buttons[Math.floor(arguments[0] * buttons.length)];
    if (!button) return null;
    const {x, y, width, height} = button.getBoundingClientRect();
    window.aimedAt = performance.now();
    return [button.closest(".card").dataset.id, button.dataset.decision, x + width / 2, y + height / 2];"""

# A click that comes later than the settling time could have been meant for what is there by then.
WATCH = """
    window.late = [];
    addEventListener("click", ({target}) => {
      if (performance.now() - aimedAt >= arguments[0]) late.push(target.closest(".card")?.dataset.id);
    }, true);"""


@pytest.mark.parametrize("seed", [1, 2])
def test_clicks_among_random_arrivals_reach_only_what_was_aimed_at(gateway, page, ask, seed):
    person, world, is_over = random.Random(seed), random.Random(-seed), threading.Event()
    for sandbox in "abc":
        ask(*(f"{sandbox}{each}" for each in names(4)), sandbox=sandbox)

    def stir():
        for number in range(200):
            if is_over.wait(world.expovariate(2)):
                return
            if world.random() < 0.55:
                ask(f"new{number}.test", sandbox=world.choice("abc"))
            for card in gateway.listed("requests")[world.randrange(16):][:1]:
                gateway.fetch("POST", f"/v1/requests/{card['request_id']}/decision", '{"decision": "deny"}',
                              {"Authorization": f"Bearer {gateway.token}"})

    def by_the_page():
        return {(each["request_id"], each["decision"]) for each in gateway.listed("history", "limit=2000")
                if each["decided_by"] == "operator (page)"}

    stirring, aimed = threading.Thread(target=stir), set()
    page.driver.execute_script(WATCH, SETTLE_MS - 20)
    stirring.start()
    try:
        for _ in range(30):
            page.driver.execute_script("scrollTo(0, arguments[0] * document.body.scrollHeight)", person.random())
            time.sleep(person.uniform(0, 0.6))
            if target := page.driver.execute_script(AIM, person.random()):
                aimed.add(tuple(target[:2]))
                time.sleep(person.uniform(0.1, 0.3))
                page.click_at(*target[2:], person.choice([None, 0.05, 0.2]))
                if not page.shown("#requests"):  # the list has shrunk, and brought a tab under the pointer
                    page.click("nav", "", "Requests")
    finally:
        is_over.set()
        stirring.join()
    late = page.driver.execute_script("return late")
    assert [each for each in by_the_page() - aimed if each[0] not in late] == []
    [last] = ask("last.test", sandbox="d")
    page.choose("last.test", "Deny")
    eventually(lambda: (last["request_id"], "deny") in by_the_page())
