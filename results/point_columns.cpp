#include "results/point_columns.hpp"

#include <fmt/core.h>

#include "base/strings.hpp"

namespace infersweep::results {
namespace {

/// "tp8 ep8 dpa mtp"
std::string layout_of(const JsonField& identity) {
  std::string layout = "tp" + identity["tp"].text();
  for (const char* key : {"pp", "ep", "dcp_size", "pcp_size"}) {
    if (identity[key].text() != "1") {
      layout += fmt::format(" {}{}", replace_all(key, "_size", ""), identity[key].text());
    }
  }
  if (identity["dp_attention"].string() == "true") {
    layout += " dpa";
  }
  if (identity["spec_decoding"].string() != "none") {
    layout += " " + identity["spec_decoding"].string();
  }
  if (identity["router"].present()) {
    layout += " " + identity["router"]["name"].string();
  }
  return layout;
}

/// "1024/1024", with whatever is unusual in the load.
std::string workload_of(const JsonField& identity) {
  std::string text = identity["isl"].text() + "/" + identity["osl"].text();
  if (identity["random_range_ratio"].text() != "0.8") {
    text += " range_ratio=" + identity["random_range_ratio"].text();
  }
  for (const std::string& key : identity["workload"].keys()) {
    const JsonField value = identity["workload"][key];
    text += fmt::format(" {}={}", key, value.is_string() ? value.string() : value.text());
  }
  return text;
}

}  // namespace

std::vector<Column> point_columns() {
  return {{"Model"}, {"HW"}, {"Engine"}, {"Precision"}, {"ISL/OSL"}, {"Layout"}, {"Conc", true}};
}

std::vector<std::string> point_cells(const JsonField& identity) {
  const bool synthetic = identity["weights"].string() == "synthetic";
  return {identity["infmax_model_prefix"].string() + (synthetic ? " (synthetic)" : ""),
          identity["hw"].string(),
          identity["framework"].string(),
          identity["precision"].string(),
          workload_of(identity),
          layout_of(identity),
          identity["conc"].text()};
}

std::string describe_point(const JsonField& identity) {
  std::vector<std::string> cells = point_cells(identity);
  cells.back().insert(0, "conc");
  return join(cells, " ");
}

std::string ShownMetric::format(double stored_value) const {
  const double value = stored_value * scale;
  if (value < 1) {
    return fmt::format("{:.3f}", value);
  }
  return fmt::format("{:.{}f}", value, value < 10 ? 2 : 1);
}

}  // namespace infersweep::results
