#include "commands/matrix_table.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "core/strings.hpp"
#include "tables/table.hpp"

namespace infersweep::cli {
namespace {

/// One curve on one runner.
struct Line {
  const matrix::Row* first = nullptr;
  std::vector<std::string> points;  ///< Concurrencies, starred where an eval runs.
};

struct Demand {
  std::size_t curves = 0;
  std::size_t points = 0;
  long most_gpus = 0;
};

std::string layout_of(const Workers& workers) {
  return fmt::format("{} x {}", workers.count, workers.topology.sizes_label());
}

std::string layout_of(const matrix::Row& row) {
  const matrix::Curve& curve = *row.curve;
  Topology topology = curve.topology;
  topology.ep = row.ep;
  std::string text = row.config->multinode ? layout_of(curve.prefill) : topology.sizes_label();
  text += curve.decode.count == 0 ? "" : " + " + layout_of(curve.decode);
  text += topology.spec_decoding == "none" ? "" : ", " + topology.spec_decoding;
  return text + (curve.offload_back_end.empty() ? "" : ", " + curve.offload_back_end);
}

std::vector<Line> lines_of(const std::vector<matrix::Row>& rows) {
  std::vector<Line> lines;
  std::map<std::pair<const matrix::Curve*, std::string_view>, std::size_t> numbers;
  for (const matrix::Row& row : rows) {
    const auto [number, is_new] = numbers.emplace(std::pair(row.curve, row.runner), lines.size());
    Line& line = is_new ? lines.emplace_back(Line{&row}) : lines[number->second];
    for (const int value : row.concurrencies) {
      const bool has_eval =
          row.run_eval.value_or(false) && row.eval_concurrency.value_or(value) == value;
      line.points.push_back(fmt::format("{}{}", value, has_eval ? "*" : ""));
    }
  }
  return lines;
}

std::string summary_of(const std::map<std::string_view, Demand>& demands) {
  results::Table table{
      {{"Runner"}, {"Curves", true}, {"Points", true}, {"Most GPUs in a job", true}}};
  for (const auto& [runner, demand] : demands) {
    table.rows.push_back({std::string(runner), std::to_string(demand.curves),
                          std::to_string(demand.points), std::to_string(demand.most_gpus)});
  }
  return results::render_text(table);
}

}  // namespace

std::string matrix_as_table(const std::vector<matrix::Row>& rows) {
  if (rows.empty()) {
    return "No row is selected.\n";
  }
  results::Table table{{{"Config"},
                        {"Runner"},
                        {"Lengths"},
                        {"Layout"},
                        {"GPUs", true},
                        {"Points", true},
                        {"Concurrency (* with an eval)"}}};
  std::map<std::string_view, Demand> demands;
  std::size_t points = 0;
  for (const Line& line : lines_of(rows)) {
    const matrix::Row& row = *line.first;
    const long gpus = row.config->gpus_of(*row.curve);
    table.rows.push_back({row.config->setup.config_key, std::string(row.runner),
                          row.curve->scenario.tag(), layout_of(row), std::to_string(gpus),
                          std::to_string(line.points.size()), join(line.points, " ")});
    Demand& demand = demands[row.runner];
    ++demand.curves;
    demand.points += line.points.size();
    demand.most_gpus = std::max(demand.most_gpus, gpus);
    points += line.points.size();
  }
  return fmt::format("{}\n{}\n{} with {}, in {}\n", results::render_text(table),
                     summary_of(demands), count_of(table.rows.size(), "curve"),
                     count_of(points, "point"), count_of(rows.size(), "row"));
}

}  // namespace infersweep::cli
