#include "tables/point_columns.hpp"

#include <fmt/core.h>

#include "core/strings.hpp"
#include "inferencex/skipped_point.hpp"
#include "json/json.hpp"
#include "samples/conditions.hpp"

namespace infersweep::results {
namespace {

std::string roles_label(const Roles& roles) {
  const std::string prefill = roles.prefill.topology.sizes_label();
  if (roles.decode_gpus == 0) {
    return fmt::format("{}x {}", roles.prefill.count, prefill);
  }
  return fmt::format("{}P {} + {}D {}", roles.prefill.count, prefill, roles.decode.count,
                     roles.decode.topology.sizes_label());
}

}  // namespace

std::string model_label(const Point& point) {
  return point.weights == "real" ? point.model_prefix
                                 : fmt::format("{} ({})", point.model_prefix, point.weights);
}

std::string hardware_label(const Point& point) {
  if (!point.roles) {
    return point.hardware;
  }
  const auto of = [&](const Workers& workers) {
    return workers.hardware.empty() ? point.hardware : workers.hardware;
  };
  const std::string prefill = of(point.roles->prefill);
  const std::string decode = of(point.roles->decode);
  return point.roles->decode_gpus == 0 || prefill == decode ? prefill : prefill + "+" + decode;
}

std::string workload_label(const Point& point) {
  std::string text = fmt::format("{}/{}", point.lengths.input, point.lengths.output);
  if (!why_skipped(point).empty()) {
    return (text == "1/1" ? "agentic" : text) + " (skipped)";
  }
  if (point.range_ratio != usual_range_ratio) {
    text += " range_ratio=" + point.range_ratio_text();
  }
  if (!point.workload.empty()) {
    const JsonField workload = JsonField::parse(point.workload, "a stored workload");
    for (const std::string& key : workload.keys()) {
      const JsonField value = workload[key];
      text += fmt::format(" {}={}", key, value.is_string() ? value.string() : value.text());
    }
  }
  return text;
}

std::string layout_label(const Point& point) {
  std::string label = point.roles ? roles_label(*point.roles) : point.topology.sizes_label();
  if (point.topology.spec_decoding != "none") {
    label += " " + point.topology.spec_decoding;
  }
  if (point.topology.router) {
    label += " " + point.topology.router->name;
  }
  return point.variant.empty() ? label : fmt::format("{} [{}]", label, point.variant);
}

std::string tuning_label(const Sample& sample) {
  const bool is_untuned = contains(sample.aggregate, "\"untuned\"") &&
                          Fields(sample.aggregate).boolean_or("untuned", false);
  return is_untuned ? "untuned" : "";
}

std::string precision_label(const Point& point) {
  return point.precision + (point.is_quantised_at_load ? " (quantised at load)" : "");
}

Point labels_of(const Sample& sample) {
  Point point = read_point(sample.identity);
  point.is_quantised_at_load = !quantised_from(sample).empty();
  return point;
}

std::vector<Column> point_columns() {
  return {{"Model"}, {"HW"}, {"Engine"}, {"Precision"}, {"ISL/OSL"}, {"Layout"}, {"Conc", true}};
}

std::vector<std::string> point_cells(const Point& point) {
  return {model_label(point),
          hardware_label(point),
          point.framework,
          precision_label(point),
          workload_label(point),
          layout_label(point),
          std::to_string(point.concurrency)};
}

std::string describe_point(const Point& point) {
  std::vector<std::string> cells = point_cells(point);
  cells.back().insert(0, "conc");
  return join(cells, " ");
}

std::string format_figure(std::optional<double> value) {
  if (!value) {
    return "-";
  }
  if (*value < 1) {
    return fmt::format("{:.3f}", *value);
  }
  return fmt::format("{:.{}f}", *value, *value < 10 ? 2 : 1);
}

std::string ShownMetric::format(std::optional<double> stored_value) const {
  return format_figure(stored_value ? std::optional(*stored_value * scale) : std::nullopt);
}

}  // namespace infersweep::results
