"""Headless Chromium or Firefox on the gateway's page."""

import contextlib
import os
import pathlib
import shutil
import time

from selenium import webdriver
from selenium.common.exceptions import ElementClickInterceptedException, StaleElementReferenceException
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.support import expected_conditions

from lab.peers import eventually

GECKODRIVER = pathlib.Path(__file__).parents[2] / "build/packages/geckodriver/bin/geckodriver"


def start_chromium(environment):
    options = webdriver.ChromeOptions()
    for flag in "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1100,900":
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.accept_insecure_certs = True  # the lab's
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"), env=environment)
    return webdriver.Chrome(service=service, options=options)


def start_firefox(environment):
    options = webdriver.FirefoxOptions()
    for flag in "-headless", "--width=1100", "--height=900":
        options.add_argument(flag)
    options.binary_location = shutil.which("firefox-esr")
    service = webdriver.firefox.service.Service(str(GECKODRIVER), env=environment, log_path=os.devnull)
    return webdriver.Firefox(service=service, options=options)


class Browser:
    def __init__(self, folder, name="chromium"):
        self.name = name
        self.driver = {"chromium": start_chromium, "firefox": start_firefox}[name]({**os.environ, "HOME": str(folder)})

    def open(self, url):
        self.driver.get(url)
        return self

    def select(self, script, *arguments):
        """Runs a script that returns elements. Firefox fails it if the page removes one while it is handed over."""
        for _ in range(20):
            with contextlib.suppress(StaleElementReferenceException):
                return self.driver.execute_script(script, *arguments)
        raise AssertionError("the page keeps replacing its elements")

    def shown(self, selector, text=""):
        """The visible elements that hold this text."""
        return self.select(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(each => each.checkVisibility() && each.innerText.includes(arguments[1]))", selector, text)

    def find(self, selector, text=""):
        try:
            return eventually(lambda: self.shown(selector, text))[0]
        except AssertionError:
            words = self.driver.execute_script("return document.body?.innerText")
            raise AssertionError(f"no {selector} has {text!r}. The page says {words!r}. {self.log()}") from None

    def log(self):
        """What is new in the console. Firefox does not give it."""
        return self.driver.get_log("browser") if self.name == "chromium" else []

    def await_count(self, selector, count):
        eventually(lambda: len(self.shown(selector)) == count)

    def card(self, host):
        """Once it can be decided."""
        return self.find(".card:not(:has(.is-settling))", host)

    def control(self, selector, text, label):
        """On the screen, and ready."""
        return eventually(lambda: self.select("""
            const [selector, text, label] = arguments;
            const control = [...document.querySelectorAll(selector)]
              .filter((each) => each.checkVisibility() && each.innerText.includes(text))
              .flatMap((each) => [...each.querySelectorAll("button, input")])
              .find((each) => each.checkVisibility() && (each.innerText || each.ariaLabel)?.startsWith(label));
            if (!control) return null;
            const {x, y, width, height} = control.getBoundingClientRect();
            if (control.contains(document.elementFromPoint(x + width / 2, y + height / 2))) {
              return control.matches(".is-settling") ? null : control;
            }
            control.scrollIntoView({block: "center"});""", selector, text, label))

    def click(self, selector, text, label, confirms=False):
        """Tries again if the page has moved meanwhile, and so has refused the click."""
        def attempt():
            self.driver.execute_script("window.isRefused = false; "
                                       "onclick = (event) => { isRefused = event.defaultPrevented; }")
            try:
                self.control(selector, text, label).click()
            except (StaleElementReferenceException, ElementClickInterceptedException):
                return False
            if confirms and (alert := expected_conditions.alert_is_present()(self.driver)):
                alert.accept()
            return not self.driver.execute_script("return window.isRefused")

        eventually(attempt)

    def choose(self, host, label):
        self.click(".card", host, label)

    def tick(self, host):
        self.click(".card", host, "Select")

    def click_at(self, x, y, pause=None):
        """With a pause, it clicks there twice."""
        actions = ActionBuilder(self.driver, duration=0)
        actions.pointer_action.move_to_location(int(x), int(y)).click()
        if pause is not None:
            actions.pointer_action.pause(pause).click()
        actions.perform()

    def double_click(self, control, pause):
        """Returns once a second action would have shown."""
        self.click_at(*self.driver.execute_script(
            "const {x, y, width, height} = arguments[0].getBoundingClientRect(); "
            "return [x + width / 2, y + height / 2]", control), pause)
        eventually(lambda: expected_conditions.invisibility_of_element(control)(self.driver))
        time.sleep(0.7)

    def press(self, keys):
        webdriver.ActionChains(self.driver).send_keys(keys).perform()

    def emulate(self, width=1100, height=900, scheme="light", scale=1):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def close(self):
        """A script's error, or something that the CSP had to block, fails the test."""
        try:
            assert [each for each in self.log() if each["level"] == "SEVERE" and each["source"] != "network"] == []
        finally:
            self.driver.quit()
