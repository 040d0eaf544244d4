#include <algorithm>
#include <deque>
#include <iostream>
#include <set>
#include <string>
#include <vector>

#include "analysis/compare_output.hpp"
#include "commands/dry_run_output.hpp"
#include "commands/stored_points.hpp"
#include "commands/sweep_output.hpp"
#include "controller/own_samples.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "outcome/provenance.hpp"
#include "outcome/stored_job.hpp"
#include "planning/job_plan.hpp"
#include "planning/prepare.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "platform/standard_streams.hpp"
#include "samples/facts.hpp"
#include "secrets/secret_names.hpp"
#include "secrets/secrets.hpp"
#include "tables/point_columns.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {
namespace {

// An imported sample's commands and addresses are somebody else's.

/// A load's options may name a file of ours, which would be sent to the server.
std::string describe_inputs(const Job& job, const eval::Gsm8kOptions& eval) {
  std::string text = fmt::format("  model: {}\n", job.setup.model_path);
  for (const auto& [name, values] : job.setup.load) {
    text += fmt::format("  load option: {} {}\n", name, join(values, " "));
  }
  if (job.run_eval) {
    text += fmt::format("  eval data: {} {}\n", eval.data.string(), eval.examples.string());
  }
  return text;
}

/// Shows on standard error all that the jobs would run, read and call. Unless `has_consent`, it
/// then asks at the terminal. Throws if there is no terminal, or if the answer is not yes.
void obtain_consent(const DryRun& run, bool has_consent) {
  print_diagnostic(
      "These samples were imported, or you have no record of measuring them, so somebody else may "
      "have chosen all of this:\n");
  run.for_each_job([&](const DryRunJob& planned) {
    const auto task = std::ranges::find(run.tasks, planned.job, &sweep::Task::job);
    const std::string text = describe_plan(planned) + describe_inputs(*planned.job, *task->eval);
    for (const std::string_view line : split(trim(text), '\n')) {
      print_diagnostic("{}\n", printable(line, text.size()));  // No control code may hide a line.
    }
  });
  if (has_consent) {
    return;
  }
  if (!is_terminal(stdin)) {
    fail("nothing was run; if you trust these commands and addresses, add --yes");
  }
  print_diagnostic("Run them? [y/N] ");
  std::string answer;
  std::getline(std::cin, answer);
  if (!is_among(to_lower(trim(answer)), {"y", "yes"})) {
    fail("nothing was run");
  }
}

/// Takes the user's keys out of this process's variables, so that no launch or load inherits them,
/// and says which. Those in `passed` stay, and so do those of Slurm and the container runtimes.
void withhold_keys(const std::vector<std::string>& passed) {
  std::vector<std::string> withheld;
  for (const auto& [name, value] : environment_variables()) {
    const bool is_sites = name.starts_with("SLURM_") || name.starts_with("APPTAINER_");
    if (is_secret_name(name) && !is_sites && !value.empty() &&
        std::ranges::count(passed, name) == 0) {
      withheld.push_back(name);
    }
  }
  if (!withheld.empty()) {
    print_diagnostic("note: imported samples do not get {}; --pass-variable NAME gives them one\n",
                     join(withheld, ", "));
  }
  std::ranges::for_each(withheld, unset_variable);
}

struct Rerun {
  sweep::StoredJob stored;
  recipes::RecipeBook recipes;
};

/// Each line once.
class Remarks {
 public:
  void say(const std::string& line) {
    if (said_.insert(line).second) {
      print_diagnostic("{}\n", printable(line, 1000));
    }
  }

 private:
  std::set<std::string> said_;
};

Rerun prepare(const results::Sample& sample, const RerunFlags& flags, const runners::Site& site,
              Remarks& remarks) {
  Rerun rerun{sweep::stored_job_of(sample), recipes::RecipeBook(flags.recipe_folders)};
  Setup& setup = rerun.stored.job.setup;
  if (setup.miniature) {
    const RunLabels& labels = flags.sweep.labels;
    if (!flags.model_folder.empty() || !labels.branch.empty() || !labels.commit.empty()) {
      fail("it is a rehearsal, which takes no --model-path, --branch or --commit");
    }
    remarks.say("note: a rehearsal runs again as one, on its stored miniature");
    return rerun;
  }
  if (setup.mock) {
    remarks.say("note: it had mock workers, and runs with them again");
  }
  if (!flags.model_folder.empty()) {
    setup.model_path = fs::absolute(flags.model_folder);
    setup.revision.clear();
  } else if (setup.model_path.starts_with('/') &&
             site.settings_for(setup.runner).models.contains(setup.model)) {
    setup.model_path = setup.model;  // Which this site's folder then replaces.
  }
  if (setup.model_path.starts_with('/') && !is_folder(setup.model_path) &&
      !is_file(setup.model_path)) {
    fail("there is no model folder {}; --model-path names another", setup.model_path);
  }
  if (flags.current_recipe && rerun.stored.has_overrides) {
    fail("its config has overrides or variants, so only `run` can launch it with today's recipe");
  }
  if (!setup.url.empty()) {
    remarks.say("note: the server is whatever now runs at " + setup.url);
  } else if (flags.current_recipe) {
    remarks.say("note: launching with the current recipe");
  } else if (!rerun.stored.recipe) {
    remarks.say("note: no launch is stored, so the current recipe is used");
  } else if (rerun.stored.has_secret_flag) {
    fail("its launch had a secret in a flag, which was not stored; use --current-recipe");
  } else {
    rerun.recipes.replace(setup.script.empty() ? setup.framework : sweep::script_recipe,
                          *rerun.stored.recipe);
    for (const std::string& name : rerun.stored.secret_variables) {
      if (!environment_variable(name.c_str())) {
        remarks.say(fmt::format("warning: {} held a secret, and is not set here", name));
      }
    }
  }
  if (flags.current_recipe || !rerun.stored.recipe) {
    sweep::adopt_tunings(rerun.stored.job, rerun.recipes, site);
  }
  sweep::plan_job(rerun.stored.job, rerun.recipes, site);
  return rerun;
}

/// As far as that is known before the engine has started.
void tell_differences(const results::Sample& sample, const runners::Site& site, Remarks& remarks) {
  results::Facts here = results::facts_of(
      {.conditions = sample.conditions, .provenance = sweep::provenance_of_machine()});
  for (const auto& [name, value] : site.settings_for(sample.point.hardware).variables()) {
    here["environment." + name] = is_secret_name(name) ? std::string(hidden_secret) : value;
  }
  const results::Facts there = results::facts_of(sample);
  if (!there.contains("infersweep")) {
    remarks.say("note: the stored sample does not say what machine it ran on");
    return;
  }
  bool differs = false;
  for (const results::Difference& difference : results::differences_between(there, here)) {
    if (!is_among(difference.name, {"model_revision", "image_digest", "venv", "url"})) {
      remarks.say("here, " + results::describe(difference));
      differs = true;
    }
  }
  if (!differs) {
    remarks.say("here, the machine, its variables and infersweep are as they were");
  }
}

/// Returns the samples, and whether any of them is somebody else's.
std::pair<std::vector<results::Sample>, bool> choose(const RerunFlags& flags) {
  const results::Store store = results::Store::open(flags.sweep.database);
  std::vector<results::Sample> samples = chosen_samples(store, flags.points);
  const sweep::OwnSamples own;
  const bool is_imported = std::ranges::any_of(samples, [&](const results::Sample& sample) {
    return store.run(sample.run).is_imported || !own.contains(sample);
  });
  return {std::move(samples), is_imported};
}

}  // namespace

int rerun(const RerunFlags& flags) {
  if (!flags.sweep.dry_run) {
    outlive_closed_pipes();
  }
  const auto [stored, is_imported] = choose(flags);
  if (is_imported) {
    withhold_keys(flags.passed_variables);
  }
  const runners::Site site(flags.sweep.site, {}, flags.sweep.exclusive);
  Remarks remarks;
  std::deque<Rerun> reruns;
  std::vector<sweep::JobGroup> groups;
  for (const analysis::Repeats& repeats : analysis::repeats_of(stored)) {
    const results::Sample& sample = repeats.typical();
    try {
      reruns.push_back(prepare(sample, flags, site, remarks));
    } catch (const Error& error) {
      fail("cannot rerun {}: {}", printable(describe_point(sample.point)), error.what());
    }
    const Rerun& last = reruns.back();
    groups.push_back({{{last.stored.job}},
                      &last.recipes,
                      &last.stored.eval,
                      flags.repeats.value_or(static_cast<int>(repeats.samples.size())),
                      results::kernel_choices_of({&sample, 1})});
    tell_differences(sample, site, remarks);
  }
  // No file that an imported sample names is read before the user has agreed.
  const std::vector<sweep::Task> tasks =
      sweep::prepare_sweep(groups, site, {.is_dry_run = flags.sweep.dry_run || is_imported}).tasks;
  const std::vector<matrix::UnsupportedJob> none;
  const DryRun dry_run{tasks, none, site, flags.sweep.policy.fresh_server};
  if (flags.sweep.dry_run) {
    print_plans(dry_run);
    return 0;
  }
  if (is_imported) {
    obtain_consent(dry_run, flags.consents);
  }

  sweep::Sweep sweep = sweep_of(flags.sweep);
  sweep.run.is_imported = is_imported;  // Its commands and addresses are still somebody else's.
  const FinishedRun run = run_and_report(std::move(sweep), tasks, flags.sweep, site);
  const std::vector<results::Sample> samples =
      results::Store::open(flags.sweep.database).samples(run.name);
  fmt::print("\nAgainst the stored samples:\n{}",
             render_text(analysis::comparison_sheet(analysis::compare(stored, samples))));
  return run.exit_code;
}

}  // namespace infersweep::cli
