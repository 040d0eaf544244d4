#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "commands/commands.hpp"
#include "commands/dry_run_output.hpp"
#include "commands/output_files.hpp"
#include "commands/sweep_output.hpp"
#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "job/job_load.hpp"
#include "planning/prepare.hpp"
#include "planning/row_jobs.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {
namespace {

void keep_variants(matrix::Matrix& matrix, const std::vector<std::string>& wanted) {
  auto known = to_set(matrix.jobs, [](const Job& job) { return job.setup.variant; });
  for (const std::string& name : wanted) {
    if (!known.contains(name)) {
      fail("no selected config has a variant '{}'; there are: {}", printable(name),
           printable(join({known.begin(), known.end()}, "; "), 400));
    }
  }
  const auto is_unwanted = [&](const Job& job) {
    return !wanted.empty() && std::ranges::count(wanted, job.setup.variant) == 0;
  };
  std::erase_if(matrix.jobs, is_unwanted);
  std::erase_if(matrix.unsupported,
                [&](const matrix::UnsupportedJob& other) { return is_unwanted(other.job); });
}

/// A search picks its own concurrencies, and needs every percentile of its SLO.
void prepare_for_search(Job& job, const results::Slo& slo) {
  job.row_concurrencies.reset();
  job.setup.load.erase("percentile-metrics");
  const LoadOptions load = load_options_of(job);
  if (const int prompts = load.number_of(load.prompts.value_or(RequestCount{1, true}));
      prompts < job.concurrency && !job.scenario.is_agentic()) {
    fail("{}: {} cannot fill {} streams; give a search a multiple, as in --num-prompts 4x",
         job.setup.config_key, count_of(prompts, "prompt"), job.concurrency);
  }
  const std::vector<double>& usual = load.percentiles;
  std::set<double> percentiles(usual.begin(), usual.end());
  const std::size_t count = percentiles.size();
  for (const double percentile : slo.percentiles()) {
    percentiles.insert(percentile);
  }
  if (percentiles.size() > count) {
    job.setup.load["metric-percentiles"] = {fmt::format("{}", fmt::join(percentiles, ","))};
  }
}

void apply_flags(std::vector<Job>& jobs, const RunFlags& flags) {
  matrix::separate_evals(jobs);
  for (Job& job : jobs) {
    for (const auto& [name, values] : flags.load) {
      job.setup.load[name] = values;
    }
    if (flags.sweep.policy.slo) {
      prepare_for_search(job, *flags.sweep.policy.slo);
    }
  }
}

/// The arguments must outlive the result.
sweep::JobsOfConfig unfiltered_jobs(const RunFlags& flags, const matrix::Inputs& inputs,
                                    const recipes::RecipeBook& recipes, const runners::Site& site) {
  return [&](const std::string& config_key) {
    std::vector<matrix::Row> rows = matrix::select_rows(inputs.configs, inputs.runners, {});
    std::erase_if(
        rows, [&](const matrix::Row& row) { return row.config->setup.config_key != config_key; });
    std::vector<Job> jobs = sweep::jobs_of_rows(rows, recipes, site).jobs;
    apply_flags(jobs, flags);
    for (Job& job : jobs) {
      sweep::adopt_tunings(job, recipes, site);
    }
    return jobs;
  };
}

std::vector<fs::path> inputs_of(const RunFlags& flags, const matrix::Inputs& inputs,
                                const std::vector<Job>& jobs) {
  std::set<fs::path> paths = {inputs.runners.file, flags.sweep.site, flags.eval.data,
                              flags.eval.examples, flags.eval.thresholds};
  paths.insert(flags.configs.files.configs.begin(), flags.configs.files.configs.end());
  paths.insert(flags.configs.recipe_folders.begin(), flags.configs.recipe_folders.end());
  for (const Job& job : jobs) {
    const LoadOptions load = load_options_of(job);
    paths.insert({job.setup.model_path, job.setup.draft_model, job.setup.script, load.dataset_path,
                  load.tokenizer});
  }
  return {paths.begin(), paths.end()};
}

}  // namespace

int run(const RunFlags& flags) {
  if (!flags.sweep.dry_run) {
    outlive_closed_pipes();
  }
  const matrix::Inputs inputs = matrix::load_inputs(flags.configs.files);
  std::vector<matrix::Row> rows =
      matrix::require_rows(inputs.configs, inputs.runners, flags.filters);
  matrix::refuse_idle_filters(inputs.configs, flags.filters, rows);
  matrix::select_evals(rows, evals_of(flags));
  if (rows.empty()) {
    fail("no selected row has an eval; those are for 8k1k");
  }
  const recipes::RecipeBook recipes(flags.configs.recipe_folders);
  const runners::Site site(flags.sweep.site, inputs.runners, flags.sweep.exclusive);
  sweep::JobGroup group{sweep::jobs_of_rows(rows, recipes, site, flags.filters), &recipes,
                        &flags.eval, flags.repeats};
  matrix::Matrix& matrix = group.matrix;
  keep_variants(matrix, flags.variants);
  apply_flags(matrix.jobs, flags);
  for (const std::string& line : matrix.skipped) {
    print_diagnostic("skipped: {}\n", line);
  }
  const bool is_for_program = flags.format == "json";
  if (matrix.jobs.empty() && !is_for_program) {
    fail("every selected row was skipped");
  }
  sweep::warn_about_fit(rows);
  const auto [tasks, unplanned, untried] =
      sweep::prepare_sweep({&group, 1}, site,
                           {.inputs = &inputs,
                            .needs_runners = !flags.rehearse || !flags.sweep.site.empty(),
                            .rehearses = flags.rehearse,
                            .has_slo = flags.sweep.policy.slo.has_value(),
                            .is_dry_run = flags.sweep.dry_run,
                            .lists_refusals = flags.sweep.dry_run});
  SweepFlags sweep_flags = flags.sweep;
  if (flags.rehearse) {
    sweep_flags.policy.slo.reset();
  }
  if (flags.sweep.dry_run) {
    const DryRun dry_run{tasks, matrix.unsupported, site, flags.sweep.policy.fresh_server};
    if (is_for_program) {
      print_plans_as_json(dry_run);
      return 0;
    }
    print_plans(dry_run, untried);
    return unplanned == 0 ? 0 : exit_failure;
  }

  if (!flags.report.empty()) {
    check_page_file(flags.report, flags.sweep.database, inputs_of(flags, inputs, matrix.jobs));
  }
  sweep::Sweep sweep = sweep_of(sweep_flags);
  for (const matrix::UnsupportedJob& other : matrix.unsupported) {
    sweep.skipped.push_back(sweep::skipped_point_of(other.job, other.reason));
  }
  if (!flags.rehearse) {
    sweep.jobs_of = unfiltered_jobs(flags, inputs, recipes, site);
  }
  const FinishedRun run = run_and_report(std::move(sweep), tasks, sweep_flags, site);
  print_diagnostic("{}", untried);
  if (!flags.report.empty()) {
    write_report({flags.sweep.database, {run.name}, flags.report});
  }
  return run.exit_code;
}

}  // namespace infersweep::cli
