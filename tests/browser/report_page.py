"""Drives the report in headless Chromium."""

import json
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

MOST_TAB_STOPS = 100

READ_TABLE = """
const table = document.querySelector(`${arguments[0]} table`);
const titles = [...table.querySelectorAll('th span')].map(title => title.textContent);
return [...table.tBodies[0].rows].map(row => Object.fromEntries(
    titles.map((title, index) => [title, row.cells[index].innerText.trim()])));
"""

READ_CHART = """
const chart = Chart.getChart(document.querySelector(`${arguments[0]} canvas`));
return chart.data.datasets.map(dataset => ({
  series: dataset.label,
  joined: dataset.showLine,
  style: [dataset.borderColor, dataset.pointStyle],
  points: dataset.data.map(datum => [datum.x, datum.y]),
}));
"""

PLACE_ON_SCREEN = """
const [selector, x, y] = arguments;
const canvas = document.querySelector(`${selector} canvas`);
canvas.scrollIntoView({block: 'nearest'});
const {scales} = Chart.getChart(canvas);
const box = canvas.getBoundingClientRect();
return [box.left + scales.x.getPixelForValue(x), box.top + scales.y.getPixelForValue(y)];
"""

# Grid lines and text are grey, so any strong colour belongs to a series.
HAS_COLOUR_AT = """
const [selector, x, y] = arguments;
const {ctx, scales} = Chart.getChart(document.querySelector(`${selector} canvas`));
const patch = new OffscreenCanvas(3, 3).getContext('2d');
patch.drawImage(ctx.canvas, 1 - scales.x.getPixelForValue(x), 1 - scales.y.getPixelForValue(y));
const {data} = patch.getImageData(0, 0, 3, 3);
return data.some((alpha, at) => at % 4 === 3 && alpha > 60 &&
    Math.abs(data[at - 3] - data[at - 1]) > 60);
"""


def find_program(*names):
    for name in names:
        if path := shutil.which(name):
            return path
    raise RuntimeError(f"{names[0]} is not on PATH")


def start_browser():
    os.environ["SE_OFFLINE"] = "true"
    options = webdriver.ChromeOptions()
    options.binary_location = find_program("chromium", "chromium-browser", "google-chrome")
    # Chromium's sandbox does not start as root, or in most containers.
    for flag in ["--headless=new", "--no-sandbox", "--disable-dev-shm-usage"]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.ChromeService(executable_path=find_program("chromedriver"))
    return webdriver.Chrome(options=options, service=service)


class ReportPage:
    def __init__(self):
        self.driver = start_browser()

    def open(self, report: Path, width=1280, height=800, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.set_system_scheme(scheme)
        self.driver.get("about:blank")
        self.requests()
        self.driver.get(report.as_uri())

    def set_system_scheme(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def wait_until(self, condition, description):
        WebDriverWait(self.driver, 10, 0.02).until(lambda _: condition(), description)

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.script("return arguments[0].innerText", self.find(selector))

    def choose(self, selector, label):
        Select(self.find(selector)).select_by_visible_text(label)

    def press(self, scope, label):
        """Clicks the button or chip with this label."""
        path = f".//*[self::button or self::label][.='{label}' or span='{label}']"
        self.find(scope).find_element(By.XPATH, path).click()

    def table(self, scope):
        return self.script(READ_TABLE, scope)

    def column(self, scope, title):
        return [row[title] for row in self.table(scope)]

    def datasets(self, chart):
        return self.script(READ_CHART, chart)

    def plotted(self, chart):
        return sorted(point for dataset in self.datasets(chart) for point in dataset["points"])

    def has_colour_at(self, chart, x, y):
        return self.script(HAS_COLOUR_AT, chart, x, y)

    def click_chart(self, chart, x, y):
        left, top = self.script(PLACE_ON_SCREEN, chart, x, y)
        mouse = ActionBuilder(self.driver, duration=0)
        mouse.pointer_action.move_to_location(round(left), round(top)).click()
        mouse.perform()

    def type(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def has_focus(self, selector):
        return self.script("return document.activeElement.matches(arguments[0])", selector)

    def tab_to(self, selector):
        for _ in range(MOST_TAB_STOPS):
            self.type(Keys.TAB)
            if self.has_focus(selector):
                return
        raise AssertionError(f"Tab never reaches {selector}")

    def wait_for_details(self, shown=True):
        dialog = self.find("#details")
        self.wait_until(lambda: dialog.is_displayed() == shown, f"details shown: {shown}")

    def brightness(self):
        """Of the page's background, from 0 to 255."""
        colour = self.script("return getComputedStyle(document.body).backgroundColor")
        return sum(int(part) for part in colour.removeprefix("rgb(")[:-1].split(",")) / 3

    def overflow(self, selector):
        """How many pixels an element can scroll sideways."""
        source = "return arguments[0].scrollWidth - arguments[0].clientWidth"
        return self.script(source, self.find(selector))

    def console_problems(self):
        """Those since the last call."""
        entries = self.driver.get_log("browser")
        return [entry["message"] for entry in entries if entry["level"] in ("WARNING", "SEVERE")]

    def requests(self):
        """The addresses that the page asked for since the last call."""
        entries = self.driver.get_log("performance")
        events = [json.loads(entry["message"])["message"] for entry in entries]
        sent = [event for event in events if event["method"] == "Network.requestWillBeSent"]
        addresses = [event["params"]["request"]["url"] for event in sent]
        return [address for address in addresses if not address.startswith("data:")]
