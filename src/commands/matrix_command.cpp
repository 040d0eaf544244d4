#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "git/git.hpp"
#include "json/python_json.hpp"
#include "matrix/changelog_rows.hpp"
#include "matrix/config_fields.hpp"
#include "matrix/row_json.hpp"
#include "matrix/rows.hpp"
#include "platform/files.hpp"
#include "secrets/secrets.hpp"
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
  return text + (curve.offload_back_end().empty() ? "" : ", " + curve.offload_back_end());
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

/// A line for each curve on each runner, and then what each runner has to provide.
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

void require_dram_budgets(const std::vector<matrix::Row>& rows) {
  Problems problems;
  for (const matrix::Row& row : rows) {
    if (!row.curve->dram_problem().empty()) {
      problems.enter_file(row.config->file);
      problems.add(row.curve->line, row.curve->dram_problem());
    }
  }
  problems.throw_if_any();
}

std::string text_without_secrets(const matrix::Row& row) {
  const std::string text = to_python_text(matrix::to_json(row));
  const std::string hidden = SecretHider().in_json(text);
  return hidden == text ? text : to_python_text(parse_in_order(hidden, "a row"));
}

/// Row by row, so that the whole text is never in memory.
void print_json(const std::vector<matrix::Row>& rows) {
  fmt::print("[");
  for (const matrix::Row& row : rows) {
    fmt::print("{}{}", &row == rows.data() ? "" : ", ", text_without_secrets(row));
  }
  fmt::print("]\n");
}

}  // namespace

int print_matrix(const MatrixFlags& flags) {
  const matrix::Inputs inputs = matrix::load_inputs(flags.files);
  const auto select = flags.tests_nodes ? matrix::select_node_tests : matrix::select_rows;
  std::vector<matrix::Row> rows = select(inputs.configs, inputs.runners, flags.filters);
  require_dram_budgets(rows);
  matrix::select_evals(rows, evals_of(flags));
  if (flags.format == "table") {
    fmt::print("{}", matrix_as_table(rows));
  } else {
    print_json(rows);
  }
  return 0;
}

int print_changelog_matrix(const ChangelogFlags& flags) {
  const fs::path repository = fs::absolute(flags.file).parent_path();
  const std::string base =
      git::merge_base(repository, flags.base_ref, flags.head_ref.value_or("HEAD"));
  const matrix::Changelog changelog = matrix::read_changelog(flags.file, base, flags.head_ref);
  if (changelog.entries.empty()) {
    fail("{} has no new entry since {}", flags.file.string(), printable(flags.base_ref));
  }
  const matrix::InputFiles files{
      flags.files.configs.empty() ? matrix::find_master_configs() : flags.files.configs,
      flags.files.runners};
  const matrix::Inputs inputs = matrix::load_inputs(files);
  const matrix::ChangedRows rows = matrix::rows_of_changelog(
      changelog, inputs, flags.options, [&] { return matrix::load_inputs_at(base, files); });
  require_dram_budgets(rows.throughput);
  require_dram_budgets(rows.evals);
  const Json metadata = matrix::changelog_metadata(changelog, inputs, flags.base_ref,
                                                   flags.head_ref.value_or("HEAD"));
  fmt::print("{}\n",
             SecretHider().in_json(to_text(matrix::bucketed_matrix(rows, inputs, metadata))));
  return 0;
}

int print_schema() {
  fmt::print("{}\n", to_python_text(matrix::config_json_schema(), 2, /*indented_levels=*/4));
  return 0;
}

}  // namespace infersweep::cli
