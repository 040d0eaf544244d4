#include "commands/commands.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "matrix/config_rules.hpp"
#include "planning/builtin_support.hpp"
#include "planning/prepare.hpp"
#include "planning/row_jobs.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {
namespace {

void check_dram_budgets(const matrix::Inputs& inputs, Problems& findings) {
  for (const matrix::Config& config : inputs.configs) {
    findings.enter_file(config.file);
    for (const matrix::Curve& curve : config.curves) {
      if (!curve.dram_problem().empty()) {
        findings.add(curve.line, curve.dram_problem());
      }
    }
  }
}

}  // namespace

int validate(const ValidateFlags& flags) {
  Problems problems;
  Problems warnings(matrix::max_rows);
  const matrix::Inputs inputs = matrix::read_inputs(flags.configs.files, problems);
  // A config may be sound although its runners file is elsewhere.
  check_dram_budgets(inputs, inputs.runners.file.empty() ? warnings : problems);

  std::vector<matrix::Row> rows;
  try {
    rows = matrix::select_rows(inputs.configs, inputs.runners, {});
  } catch (const Error& error) {
    problems.add_located(error.what());
  }
  for (const matrix::Config& config : inputs.configs) {
    warnings.enter_file(config.file);
    matrix::rules::warn_about_entry(*config.entry, warnings);
  }
  sweep::print_warnings(warnings);
  sweep::warn_about_fit(rows);
  problems.throw_if_any();

  const recipes::RecipeBook recipes(flags.configs.recipe_folders);
  const runners::Site site(flags.site, inputs.runners);
  sweep::JobGroup group{sweep::jobs_of_rows(rows, recipes, site), &recipes};
  sweep::prepare_sweep({&group, 1}, site, {.inputs = &inputs, .is_dry_run = true});
  sweep::warn_about_builtin_models(group.matrix.jobs);
  if (!group.matrix.skipped.empty()) {
    print_diagnostic("warning: 'run' skips {}, and then exits with 1; the first is {}\n",
                     count_of(group.matrix.skipped.size(), "row"), group.matrix.skipped.front());
  }
  fmt::print("valid: {}, {}\n", count_of(inputs.configs.size(), "config"),
             count_of(rows.size(), "job"));
  return 0;
}

}  // namespace infersweep::cli
