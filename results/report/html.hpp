#pragma once

#include <string>

#include "report/report.hpp"

namespace infersweep::report {

/// Returns one page that needs no other file. page/types.d.ts describes the data in it.
std::string report_as_html(const Report& report);

}  // namespace infersweep::report
