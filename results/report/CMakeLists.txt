infersweep_component(report PUBLIC analysis PRIVATE inferencex)

find_file(CHART_JS NAMES chart.min.js chart.umd.min.js chart.umd.js Chart.min.js REQUIRED
  PATHS /usr/share /usr/local/share PATH_SUFFIXES javascript/chart.js nodejs/chart.js/dist
  DOC "Chart.js 3 or 4, which reports embed")

set(page ${CMAKE_CURRENT_SOURCE_DIR}/page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page}/scripts.txt)
file(STRINGS ${page}/scripts.txt scripts)
list(TRANSFORM scripts PREPEND ${page}/)
set(joined_scripts ${CMAKE_CURRENT_BINARY_DIR}/page.js)
add_custom_command(OUTPUT ${joined_scripts} DEPENDS ${scripts}
  COMMAND ${CMAKE_COMMAND} -E cat ${scripts} > ${joined_scripts})

set_source_files_properties(page_files.cpp PROPERTIES
  OBJECT_DEPENDS "${page}/page.html;${page}/page.css;${joined_scripts};${CHART_JS}"
  COMPILE_DEFINITIONS
    "PAGE_HTML=\"${page}/page.html\";PAGE_CSS=\"${page}/page.css\";PAGE_JS=\"${joined_scripts}\";CHART_JS=\"${CHART_JS}\"")
