#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/strings.hpp"
#include "cli/commands.hpp"
#include "cli/preflight.hpp"
#include "matrix/load_block.hpp"
#include "results/listing.hpp"
#include "sweep/job_run.hpp"
#include "sweep/sweep.hpp"

namespace infersweep::cli {
namespace {

bool takes_eval(const matrix::Job& job) {
  return job.run_eval && !job.setup.synthetic;
}

void print_plans(const matrix::Matrix& matrix, const recipes::RecipeBook& recipes) {
  for (const matrix::Job& job : matrix.jobs) {
    fmt::print("{}{}\n", job.title(), job.setup.synthetic ? " (synthetic)" : "");
    try {
      const matrix::LoadOptions load = matrix::load_options_of(job);
      fmt::print("{}  load: {}, then {}{}\n", plan::describe(sweep::plan_job(job, recipes)),
                 count_of(load.number_of(load.warm_ups), "warm-up"),
                 count_of(load.number_of(*load.prompts), "prompt"),
                 takes_eval(job) ? ", then GSM8K" : "");
    } catch (const Error& error) {
      fmt::print("  cannot run: {}\n", error.what());
    }
  }
}

/// So that a mistake in them shows now, and not after hours of load.
void check_eval_files(const eval::Gsm8kOptions& options, const matrix::Matrix& matrix) {
  if (!options.data.empty()) {
    eval::load_gsm8k(options.data, options.examples);
  } else if (std::ranges::any_of(matrix.jobs, takes_eval)) {
    try {
      eval::load_gsm8k(options.data, options.examples);
    } catch (const Error& error) {
      fmt::print(stderr, "warning: evals will fail, unless --no-evals leaves them out: {}\n",
                 error.what());
    }
  }
  if (!options.thresholds.empty()) {
    static_cast<void>(options.threshold_for(""));
  }
}

/// Returns the name. Only a timestamp gives way to a run that has it already.
std::string begin_run(const results::Store& store, const RunFlags& flags) {
  if (!flags.name.empty()) {
    if (!store.begin_run(flags.name)) {
      fail("{} already has a run named '{}'; choose another --name", flags.database.string(),
           flags.name);
    }
    return flags.name;
  }
  const std::string timestamp = format_utc(unix_seconds(), "%Y%m%d-%H%M%S");
  std::string name = timestamp;
  for (int number = 2; !store.begin_run(name); ++number) {
    name = fmt::format("{}-{}", timestamp, number);
  }
  return name;
}

/// Prints the table and the closing line. Returns whether every sample is ok.
bool report(const std::vector<results::Sample>& samples, const sweep::Sweep& sweep,
            const RunFlags& flags, double seconds) {
  if (!samples.empty()) {
    fmt::print("{}", results::list_as_table(samples));
    std::fflush(stdout);
  }
  const auto count = [&](results::Status status) {
    return std::ranges::count(samples, status, &results::Sample::status);
  };
  fmt::print(stderr, "Run {}: {} ok, {} invalid, {} failed, in {}. Stored in {}; logs in {}\n",
             sweep.name, count(results::Status::ok), count(results::Status::invalid),
             count(results::Status::failed), format_duration(seconds), flags.database.string(),
             sweep.folder.string());
  return count(results::Status::ok) == std::ssize(samples);
}

}  // namespace

int run(const RunFlags& flags) {
  const matrix::Inputs inputs = matrix::load_inputs(flags.configs.files);
  std::vector<matrix::Row> rows =
      matrix::require_rows(inputs.configs, inputs.runners, flags.filters);
  matrix::select_evals(rows, evals_of(flags));
  if (rows.empty()) {
    fail("no selected row has an eval; those are for 8k1k");
  }
  matrix::Matrix matrix = matrix::to_jobs(rows);
  for (matrix::Job& job : matrix.jobs) {
    for (const auto& [name, values] : flags.load) {
      job.setup.load[name] = values;
    }
  }
  const recipes::RecipeBook recipes(flags.configs.recipe_folders);
  for (const std::string& line : matrix.skipped) {
    fmt::print(stderr, "skipped: {}\n", line);
  }
  if (matrix.jobs.empty()) {
    fail("every selected row was skipped");
  }
  warn_about_fit(rows);
  const std::size_t unrunnable = warn_about_jobs(matrix, recipes);
  if (flags.dry_run) {
    print_plans(matrix, recipes);
    return unrunnable == 0 ? 0 : exit_failure;
  }

  check_eval_files(flags.settings.eval, matrix);
  catch_interrupts();
  make_folder(flags.folder.empty() ? "sweeps" : flags.folder);  // Before the name is used up.
  const results::Store store = results::Store::open_or_create(flags.database);
  sweep::Sweep sweep{.name = begin_run(store, flags),
                     .folder = flags.folder,
                     .jobs = matrix.jobs,
                     .settings = flags.settings};
  if (sweep.folder.empty()) {
    sweep.folder = fs::path("sweeps") / safe_file_name(sweep.name);
  }
  fmt::print(stderr, "Run {}: {}\n", sweep.name,
             count_of(matrix.jobs.size() * flags.settings.repeats, "job"));

  const double start = monotonic_seconds();
  const bool finished = sweep::run_sweep(sweep, recipes, store);
  const bool all_ok = report(store.samples(sweep.name), sweep, flags, monotonic_seconds() - start);
  if (!finished) {
    throw Interrupted();
  }
  return all_ok ? 0 : exit_failure;
}

}  // namespace infersweep::cli
