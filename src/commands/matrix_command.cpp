#include <algorithm>

#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "commands/matrix_table.hpp"
#include "core/error.hpp"
#include "core/utf8.hpp"
#include "git/git.hpp"
#include "json/python_json.hpp"
#include "matrix/changelog_json.hpp"
#include "matrix/config_fields.hpp"
#include "matrix/node_sweep.hpp"
#include "matrix/row_json.hpp"
#include "platform/files.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::cli {
namespace {

void require_dram_budgets(const std::vector<matrix::Row>& rows) {
  Problems problems;
  for (const matrix::Row& row : rows) {
    if (!row.curve->dram_problem.empty()) {
      problems.enter_file(row.config->file);
      problems.add(row.curve->line, row.curve->dram_problem);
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
