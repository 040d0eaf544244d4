"""Tests the page that `infersweep report` writes, in a browser."""

import argparse
import sys
import tempfile
import unittest
from pathlib import Path

from report_page import ReportPage
from sample_report import (
    AGENTIC_AND_NOT,
    HOSTILE_LOG,
    LATER_ROWS,
    LONG_SERIES,
    MARKUP,
    POSSIBLE_AND_NOT,
    REMARKED_AND_NOT,
    SCRIPT_LINK,
    UNFINISHED_RUN,
    WEB_LINK,
    make_mixed_report,
    make_report_of,
)
from selenium.webdriver.common.keys import Keys

INTERACTIVITY = "#interactivity-chart"
LATENCY = "#latency-chart"
H200 = "h200 · vllm · fp8"
B200 = "b200 · trt · fp4"
MI355X = "mi355x · sglang · fp8"


class ReportTest(unittest.TestCase):
    program: Path
    screenshots: Path | None

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name)
        cls.report = make_mixed_report(cls.program, cls.folder / "mixed")
        cls.page = ReportPage()
        cls.addClassCleanup(cls.page.driver.quit)

    def setUp(self):
        self.open(self.report)

    def tearDown(self):
        self.assertEqual(self.page.console_problems(), [])
        self.assertEqual(self.page.requests(), [self.opened.as_uri()])

    def open(self, report, **screen):
        self.opened = report
        self.page.open(report, **screen)

    def screenshot(self, name):
        if self.screenshots:
            self.screenshots.mkdir(parents=True, exist_ok=True)
            self.page.driver.save_screenshot(self.screenshots / f"{name}.png")

    def assert_shown(self, series, count):
        """The table and both charts have `count` points, of just these series."""
        self.assertEqual(set(self.page.column("#points", "Series")), series)
        self.assertEqual(len(self.page.table("#points")), count)
        for chart in (INTERACTIVITY, LATENCY):
            self.assertEqual({dataset["series"] for dataset in self.page.datasets(chart)}, series)
            self.assertEqual(len(self.page.plotted(chart)), count)

    def h200_frontier(self, chart):
        datasets = self.page.datasets(chart)
        return next(one for one in datasets if one["series"] == H200 and one["joined"])

    def h200_marks(self):
        rows = self.page.table("#points")
        return {int(row["Conc."]): row["Frontier"] for row in rows if row["Series"] == H200}

    def test_first_screen_has_both_charts_of_the_largest_model_and_workload(self):
        self.assertEqual(self.page.text("#selection"), "alpha · 1024/1024 · 9 points")
        for chart in (INTERACTIVITY, LATENCY):
            box = self.page.find(f"{chart} canvas").rect
            self.assertGreater(box["height"], 250)
            self.assertLess(box["y"] + box["height"], 800)
        self.screenshot("light")

    def test_filters_govern_the_charts_and_the_table(self):
        self.assert_shown({H200, B200, MI355X}, 9)
        style = self.h200_frontier(INTERACTIVITY)["style"]
        self.page.press("#hardware", "h200")
        self.assert_shown({H200}, 6)
        self.assertEqual(self.h200_frontier(INTERACTIVITY)["style"], style)
        self.page.press("#hardware", "b200")
        self.assert_shown({H200, B200}, 8)
        self.page.press("#precision", "fp4")
        self.assert_shown({B200}, 2)

        self.page.press("#framework", "sglang")
        self.assertEqual(self.page.table("#points"), [])
        self.assertEqual(self.page.text(INTERACTIVITY), "No points to draw.")
        self.page.press("#hardware", "All")
        self.page.press("#precision", "All")
        self.assert_shown({MI355X}, 1)

        self.page.choose("#workload", "8192/1024")
        self.assertEqual(self.page.plotted(INTERACTIVITY), [[70, 777]])

    def test_synthetic_weights_are_labelled_and_kept_apart(self):
        self.assertNotIn([70, 888], self.page.plotted(INTERACTIVITY))
        self.assertNotIn("Synthetic weights", self.page.text("#charts"))
        self.page.choose("#model", "alpha (synthetic)")
        self.assertEqual(self.page.plotted(INTERACTIVITY), [[70, 888]])
        self.assertIn("Synthetic weights", self.page.text("#charts"))

    def test_mock_workers_are_labelled_and_kept_apart(self):
        self.assertNotIn([70, 999], self.page.plotted(INTERACTIVITY))
        self.page.choose("#model", "alpha (mock)")
        self.assertEqual(self.page.plotted(INTERACTIVITY), [[70, 999]])
        self.assertIn("Mock workers", self.page.text("#charts"))

    def test_each_chart_has_its_own_frontier_for_each_series(self):
        line = self.h200_frontier(INTERACTIVITY)["points"]
        self.assertEqual(line, [[80, 100], [60, 200], [40, 300], [20, 400]])
        line = self.h200_frontier(LATENCY)["points"]
        self.assertEqual(line, [[10, 100], [12, 150], [15, 200], [30, 400]])
        marks = {4: "both", 8: "both", 16: "latency", 32: "interactivity", 64: "both", 128: "–"}
        self.assertEqual(self.h200_marks(), marks)

        self.page.press("#latency", "TTFT")
        line = self.h200_frontier(LATENCY)["points"]
        self.assertEqual(line, [[0.1, 100], [0.2, 150], [0.4, 300], [0.9, 400]])
        self.assertEqual(self.h200_marks(), marks | {8: "interactivity", 32: "both"})

    def test_error_bars_span_the_repeats(self):
        for end in [(120, 400), (120, 560), (100, 500), (130, 500)]:
            self.assertTrue(self.page.has_colour_at(INTERACTIVITY, *end), end)
        for beyond in [(120, 380), (120, 580), (97, 500), (133, 500)]:
            self.assertFalse(self.page.has_colour_at(INTERACTIVITY, *beyond), beyond)

    def test_table_sorts_by_value_and_pages(self):
        self.open(make_report_of(self.program, self.folder / "long", LONG_SERIES))
        descending = [str(conc) for conc in range(30, 0, -1)]
        self.page.press("#points", "Throughput")
        self.assertEqual(self.page.column("#points", "Conc."), descending[:25])
        self.page.press("#points", "Next")
        self.assertEqual(self.page.column("#points", "Conc."), descending[25:])
        self.page.press("#points", "Throughput")
        self.assertEqual(self.page.column("#points", "Conc."), descending[::-1][:25])

    def test_failed_requests_are_beside_the_metrics(self):
        [row] = [row for row in self.page.table("#points") if row["Conc."] == "32"]
        self.assertEqual((row["Throughput"], row["Failed"]), ("300", "3 of 320"))

    def test_point_that_beats_physics_is_flagged(self):
        self.assertNotIn("physics", self.page.text("#charts"))
        self.open(make_report_of(self.program, self.folder / "roofline", POSSIBLE_AND_NOT))
        possible, impossible = self.page.column("#points", "Roofline")
        self.assertRegex(possible, r"^\d\d?\.\d%\s+memory$")
        self.assertIn("beats physics", impossible)
        self.assertIn("1 point here beats physics", self.page.text("#charts"))

    def test_reason_of_a_valid_point_is_in_its_row_and_its_details(self):
        self.open(make_report_of(self.program, self.folder / "remark", REMARKED_AND_NOT))
        remarked, plain = self.page.column("#points", "Series")
        self.assertIn(f"no TPOT {MARKUP}", remarked)
        self.assertNotIn("TPOT", plain)
        self.page.click_chart(INTERACTIVITY, 30, 100)
        self.page.wait_for_details()
        self.assertIn(f"no TPOT {MARKUP}", self.page.text("#details"))

    def test_click_on_a_point_shows_its_launch_and_provenance(self):
        self.page.choose("#model", "tiny")
        [point] = self.page.plotted(INTERACTIVITY)
        self.page.click_chart(INTERACTIVITY, *point)
        self.page.wait_for_details()
        launch = self.page.text("#details pre")
        self.assertIn("infersweep-engine serve", launch)
        self.assertIn("machine", self.page.text("#details .provenance").lower())
        self.screenshot("details")

        permissions = {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
        self.page.driver.execute_cdp_cmd("Browser.grantPermissions", permissions)
        self.page.press("#details", "Copy")
        self.page.wait_until(lambda: "Copied" in self.page.text("#details"), "the copy")
        self.assertEqual(self.page.script("return navigator.clipboard.readText()"), launch)

    def test_click_on_a_dominated_point_opens_that_point(self):
        self.page.click_chart(INTERACTIVITY, 50, 150)
        self.page.wait_for_details()
        self.assertEqual(self.page.text("#details-title"), H200)
        self.assertIn("concurrency 16", self.page.text("#details-subtitle"))

    def test_keyboard_filters_opens_and_closes(self):
        self.page.tab_to("#hardware [value=h200]")
        self.page.type(Keys.SPACE)
        self.assert_shown({H200}, 6)
        self.page.tab_to("#latency input")
        self.page.type(Keys.ARROW_RIGHT)
        self.assertIn([0.1, 100], self.page.plotted(LATENCY))

        first_row = "#points tbody tr:first-child button"
        self.page.tab_to(first_row)
        self.assertEqual(self.page.find(first_row).value_of_css_property("outline-style"), "solid")
        self.page.type(Keys.ENTER)
        self.page.wait_for_details()
        self.assertTrue(self.page.has_focus("#details *"))
        self.assertIn("img:1", self.page.text("#details .provenance"))
        self.assertEqual(self.page.column("#details", "Run"), ["later", "earlier"])
        self.assertEqual(self.page.plotted("#details-chart"), [[0, 80], [1, 100]])

        self.page.type(Keys.ESCAPE)
        self.page.wait_for_details(shown=False)
        self.assertTrue(self.page.has_focus(first_row))

    def test_history_follows_the_filters(self):
        changes = {row["Series"]: row["Since first"] for row in self.page.table("#history")}
        self.assertEqual(changes, {H200: "+25.0%", B200: "-20.0%"})
        self.page.press("#hardware", "h200")
        self.assertEqual(self.page.column("#history", "Series"), [H200])
        self.assertEqual(self.page.plotted("#history-chart"), [[0, 0], [1, 0.25]])

    def test_other_models_failures_and_evals_stay_in_view(self):
        self.page.press("#hardware", "b200")
        self.assertEqual(self.page.column("#failures", "Model"), ["doomed"])
        self.assertEqual(self.page.column("#evals", "Score"), ["95.0%"])
        rates = {row["Hardware"]: row["Rate"] for row in self.page.table("#success")}
        self.assertEqual(rates["gb300"], "90.0%")
        self.assertEqual(self.page.column("#runs", "Run"), ["real", "later", "earlier"])

    def test_report_of_only_failures_shows_them(self):
        failures = [row for row in LATER_ROWS if "status" in row]
        self.open(make_report_of(self.program, self.folder / "failed", failures))
        self.assertIn("No valid measurements", self.page.text("#notices"))
        self.assertFalse(self.page.find("#charts").is_displayed())
        self.assertEqual(self.page.column("#failures", "Model"), ["doomed"])

    def test_missing_points_make_the_report_incomplete(self):
        self.assertNotIn("incomplete", self.page.text("#notices"))
        contents = [UNFINISHED_RUN, LONG_SERIES[:1]]
        self.open(make_report_of(self.program, self.folder / "unfinished", *contents))
        self.assertIn("This report is incomplete", self.page.text("#notices"))
        self.assertEqual(self.page.column("#missing", "Model"), ["absent"])

    def test_changelog_links_only_to_the_web(self):
        [changelog] = [
            row["Changelog"] for row in self.page.table("#runs") if row["Run"] == "later"
        ]
        for text in ("Update the image", "alpha-h200", MARKUP, SCRIPT_LINK):
            self.assertIn(text, changelog)
        links = [link.get_attribute("href") for link in self.page.find_all("#runs a")]
        self.assertEqual(links, [WEB_LINK])

    def test_theme_follows_the_system_until_it_is_toggled(self):
        self.assertGreater(self.page.brightness(), 200)
        light_style = self.h200_frontier(INTERACTIVITY)["style"]
        self.page.set_system_scheme("dark")
        self.page.wait_until(lambda: self.page.brightness() < 50, "the dark theme")
        self.assertNotEqual(self.h200_frontier(INTERACTIVITY)["style"], light_style)
        self.screenshot("dark")
        self.page.press("header", "Light theme")
        self.assertGreater(self.page.brightness(), 200)
        self.assertEqual(self.h200_frontier(INTERACTIVITY)["style"], light_style)

    def test_phone_does_not_scroll_sideways(self):
        self.open(self.report, width=375, height=812)
        self.screenshot("phone")
        self.page.find("#failures summary").click()
        for model in ("alpha", "__proto__", "tiny"):
            self.page.choose("#model", model)
            self.assertEqual(self.page.overflow("html"), 0, model)
        self.page.find("#points tbody button").click()
        self.page.wait_for_details()
        self.assertEqual(self.page.overflow("#details-body"), 0)

    def test_agentic_frontier_goes_by_the_tail_unless_asked(self):
        self.open(make_report_of(self.program, self.folder / "agentic", AGENTIC_AND_NOT))
        self.screenshot("agentic")
        self.assertIn("acceptance length forced", self.page.text("#notices"))
        self.assertEqual(self.h200_frontier(INTERACTIVITY)["points"], [[40, 1000], [20, 2000]])
        self.assertTrue(self.page.has_colour_at(INTERACTIVITY, 20, 2000))
        self.assertEqual(self.h200_marks()[2], "latency")
        self.assertEqual(self.page.column("#points", "Cache hit rate"), ["0.875"] * 3)

        self.page.press("#interactivity", "Interactivity")
        self.assertEqual(len(self.h200_frontier(INTERACTIVITY)["points"]), 3)
        self.assertEqual(self.h200_marks()[2], "both")

        self.page.choose("#workload", "1024/1024")
        self.assertFalse(self.page.find("#interactivity").is_displayed())
        self.assertEqual(self.page.plotted(INTERACTIVITY), [[80, 100]])
        self.assertNotIn("Cache hit rate", self.page.text("#points-table"))

    def test_hostile_text_stays_text(self):
        self.page.find("#failures summary").click()
        self.assertEqual(self.page.text("#failures pre"), HOSTILE_LOG)
        self.assertIn(f"crashed {MARKUP}", self.page.text("#failures"))

        self.page.choose("#model", "__proto__")
        self.assert_shown({f"{MARKUP} · vllm · fp8", "constructor · __proto__ · fp8"}, 2)
        self.page.click_chart(INTERACTIVITY, 4, 20)
        self.page.wait_for_details()
        self.assertIn(MARKUP, self.page.text("#details .provenance"))
        self.assertEqual(self.page.find_all("img, b"), [])
        self.assertIsNone(self.page.script("return window.injected"))

    def test_tables_work_without_a_recent_chart_library(self):
        self.page.script("window.Chart = function versionTwo() {}")
        self.page.press("#hardware", "h200")
        self.assertIn("Charts need Chart.js 3", self.page.text(INTERACTIVITY))
        self.assertEqual(len(self.page.table("#points")), 6)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("infersweep", type=Path, help="the program to test")
    parser.add_argument("--screenshots", type=Path, metavar="DIR", help="save pictures here")
    arguments, unittest_arguments = parser.parse_known_args()
    ReportTest.program = arguments.infersweep.resolve()
    ReportTest.screenshots = arguments.screenshots
    unittest.main(argv=[sys.argv[0], *unittest_arguments])


if __name__ == "__main__":
    main()
