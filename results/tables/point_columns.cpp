#include "tables/point_columns.hpp"

#include <fmt/core.h>

#include "core/strings.hpp"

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

std::string layout_label(const Point& point) {
  std::string label = point.roles ? roles_label(*point.roles) : point.topology.sizes_label();
  if (point.topology.spec_decoding != "none") {
    label += " " + point.topology.spec_decoding;
  }
  if (point.workload.scenario.is_agentic() &&
      point.workload.find(forced_acceptance_trait) != nullptr) {
    label += " (forced)";  // A frontier may show it under a workload that does not say so.
  }
  if (point.topology.router) {
    label += " " + point.topology.router->name;
  }
  if (point.topology.kv_offload) {
    label += " dram:" + point.topology.kv_offload->back_end;
  }
  return point.variant.empty() ? label : fmt::format("{} [{}]", label, point.variant);
}

std::string tuning_label(const Sample& sample) {
  if (sample.conditions.untuned) {
    return "untuned";
  }
  return sample.conditions.extrapolated ? "extrapolated" : "";
}

std::string precision_label(const Point& point, const Conditions& conditions) {
  return point.precision + (conditions.quantised_from.empty() ? "" : " (quantised at load)");
}

std::vector<Column> point_columns() {
  return {{"Model"}, {"HW"}, {"Engine"}, {"Precision"}, {"ISL/OSL"}, {"Layout"}, {"Conc", true}};
}

std::vector<std::string> point_cells(const Point& point, const Conditions& conditions) {
  return {model_label(point),
          hardware_label(point),
          point.framework,
          precision_label(point, conditions),
          point.workload.label(),
          layout_label(point),
          std::to_string(point.concurrency)};
}

std::string describe_point(const Point& point, const Conditions& conditions) {
  std::vector<std::string> cells = point_cells(point, conditions);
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

std::vector<Metric> shown_metrics() {
  std::vector<Metric> shown;
  std::ranges::copy_if(metric_registry, std::back_inserter(shown),
                       [](const Metric& metric) { return metric.column != nullptr; });
  return shown;
}

void remove_idle_trace_columns(Table& table) {
  for (const Metric& metric : metrics_for<use::trace>) {
    table.remove_if_blank(metric.column);
  }
}

std::string format_cell(const Metric& metric, std::optional<double> value) {
  return format_figure(value ? std::optional(*value * metric.column_scale) : std::nullopt);
}

}  // namespace infersweep::results
