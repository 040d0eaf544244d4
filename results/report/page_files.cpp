#include "report/page_files.hpp"

#define EMBED_TEXT(symbol, path)                            \
  asm(".pushsection .rodata\n.global " #symbol "\n" #symbol \
      ":\n"                                                 \
      ".incbin \"" path "\"\n.byte 0\n.popsection")

EMBED_TEXT(report_page_html, PAGE_HTML);
EMBED_TEXT(report_page_css, PAGE_CSS);
EMBED_TEXT(report_page_js, PAGE_JS);
EMBED_TEXT(report_chart_js, CHART_JS);
