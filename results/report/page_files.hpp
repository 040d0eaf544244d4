#pragma once

// The files of page/ and Chart.js, as they were at build time.

extern "C" {
extern const char report_page_html[];
extern const char report_page_css[];
extern const char report_page_js[];
extern const char report_chart_js[];
}
