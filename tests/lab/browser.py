"""Headless Chromium on the gateway's page."""

import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from lab.peers import eventually


class Browser:
    def __init__(self, folder):
        options = webdriver.ChromeOptions()
        for flag in "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1100,900":
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        service = Service(shutil.which("chromedriver"), env={**os.environ, "HOME": str(folder)})
        self.driver = webdriver.Chrome(service=service, options=options)

    def open(self, url):
        self.driver.get(url)
        return self

    def shown(self, selector, text=""):
        """The visible elements that hold this text."""
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(each => each.checkVisibility() && each.innerText.includes(arguments[1]))", selector, text)

    def find(self, selector, text=""):
        return eventually(lambda: self.shown(selector, text))[0]

    def await_count(self, selector, count):
        eventually(lambda: len(self.shown(selector)) == count)

    def card(self, host):
        """Once it can be decided."""
        return self.find(".card:not(.is-settling)", host)

    def click(self, selector, text, label):
        def attempt():
            try:
                buttons = self.find(selector, text).find_elements(By.TAG_NAME, "button")
                next(each for each in buttons if each.text.startswith(label)).click()
                return True
            except StaleElementReferenceException:
                return False

        eventually(attempt)

    def choose(self, host, label):
        self.click(".card:not(.is-settling)", host, label)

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
            log = self.driver.get_log("browser")
            assert [each for each in log if each["level"] == "SEVERE" and each["source"] != "network"] == []
        finally:
            self.driver.quit()
