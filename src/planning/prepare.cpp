#include "planning/prepare.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "fit/warnings.hpp"
#include "job/job_load.hpp"
#include "planning/changed_scripts.hpp"
#include "planning/idle_settings.hpp"
#include "planning/job_hashes.hpp"
#include "planning/job_plan.hpp"
#include "planning/rehearsal.hpp"
#include "planning/site_launcher.hpp"
#include "planning/trace_check.hpp"
#include "runners/launch/access.hpp"
#include "runners/launch/plan_check.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::sweep {
namespace {

struct Warning {
  std::string text;
  std::vector<std::string> config_keys;
};

void add_warning(std::vector<Warning>& warnings, const std::string& text, const Job& job) {
  auto warning = std::ranges::find(warnings, text, &Warning::text);
  if (warning == warnings.end()) {
    warning = warnings.insert(warning, {text});
  }
  if (warning->config_keys.empty() || warning->config_keys.back() != job.setup.config_key) {
    warning->config_keys.push_back(job.setup.config_key);
  }
}

/// Finds the variants of a config that differ in nothing but their names.
class Twins {
 public:
  void add(const JobPlan& plan) {
    const Setup& setup = plan.job.setup;
    if (!setup.variant.empty()) {
      const std::string launch = describe(plan.launch, [](const std::string&) { return ""; });
      auto& [job, hash] = launches_[{setup.config_key, setup.variant}];
      job = plan.job;
      hash = stable_hash(
          fmt::format("{} {} {}", hash, launch, join(bench_command_of(plan.job, "", 0), " ")));
    }
  }

  void warn(std::vector<Warning>& warnings) const {
    std::map<std::pair<std::string, std::uint64_t>, std::string> firsts;
    for (const auto& [names, launch] : launches_) {
      const auto [first, is_new] = firsts.try_emplace({names.first, launch.second}, names.second);
      if (!is_new) {
        add_warning(warnings,
                    fmt::format("the variants '{}' and '{}' are launched alike", first->second,
                                names.second),
                    launch.first);
      }
    }
  }

 private:
  /// By config and variant: one of its jobs, and a hash of them all.
  std::map<std::pair<std::string, std::string>, std::pair<Job, std::uint64_t>> launches_;
};

bool speculates_on_noise(const JobPlan& plan) {
  const LoadOptions load = load_options_of(plan.job);
  return plan.job.topology.spec_decoding != "none" && plan.service.result_stem.empty() &&
         !plan.job.has_forced_acceptance() && !plan.job.scenario.is_agentic() &&
         load.dataset == "random" && !load.chat_template && !load.is_chat();
}

std::string why_unforced(const JobPlan& plan) {
  if (!plan.launch.origin.name.empty()) {
    return "its srt-slurm recipe forces no acceptance length";
  }
  return plan.recipe.starts_with("imported/")
             ? "its script forces no acceptance length"
             : fmt::format("no acceptance length is known for '{}'", plan.job.setup.model_prefix);
}

std::vector<std::string> surprises_in(const JobPlan& plan, const Job& as_written,
                                      const runners::Site& site, bool needs_runners) {
  const Setup& setup = as_written.setup;
  std::vector<std::string> surprises = as_written.corrections;
  if (setup.extrapolated) {
    surprises.emplace_back(
        "some points are labelled 'extrapolated', since their script was not run with their "
        "values; import it again, or add them to the tuning's 'seen'");
  }
  if (!plan.missing.empty()) {
    surprises.push_back("it can only be planned: " + plan.missing);
  }
  if (!plan.obstacle.empty()) {
    surprises.push_back("it can only be planned: " + plan.obstacle);
  } else if (speculates_on_noise(plan)) {
    surprises.emplace_back(
        "speculation accepts more of bare random prompts than of real ones; set "
        "'use-chat-template' or a dataset in its 'load'");
  }
  if (as_written.scenario.is_agentic() && as_written.topology.spec_decoding != "none" &&
      !as_written.acceptance && setup.url.empty()) {
    surprises.push_back(
        fmt::format("{}, so it uses real acceptance, which the trace's "
                    "synthetic text distorts; set 'acceptance-length' to a number or to 'real'",
                    why_unforced(plan)));
  }
  if (plan.settings.entry.empty() && needs_runners) {
    surprises.push_back(site.explain_unserved(setup.runner));
  }
  if (plan.settings.entry.empty() || plan.launch.is_elsewhere) {
    return surprises;
  }
  if (std::ranges::any_of(plan.launch.processes, [&](const plan::PlannedProcess& process) {
        return !process.setup.empty() && plan.settings.container_image_for(process.image).empty();
      })) {
    surprises.emplace_back("its set-up commands run outside any container, and their changes stay");
  }
  if (!setup.image.empty() && plan.settings.describe_home_of(setup.image).empty()) {
    surprises.emplace_back("the engine runs outside any container; 'image' is only a label");
  }
  if (plan.job.setup.revision != setup.revision) {
    surprises.push_back(fmt::format("the site's folder {} stands in for the revision {}",
                                    plan.job.setup.model_path, setup.revision));
  }
  if (runners::access_of(plan.launch, plan.settings) == runners::Access::open) {
    surprises.push_back("it is open to the network, since it " + runners::why_open(plan.launch));
  }
  if (plan.launch.nodes() > 1 && !plan.settings.is_on_cluster()) {
    surprises.push_back(fmt::format("its {} nodes are all this machine", plan.launch.nodes()));
  }
  return surprises;
}

/// So that a mistake in them shows now, and not after hours of load. A script needs no data of
/// ours.
void check_eval_files(const JobGroup& group, const runners::Site& site) {
  const eval::Gsm8kOptions& options = *group.eval;
  const auto needs_data = [&](const Job& job) {
    const runners::Settings settings = settings_for(job, *group.recipes, site);
    return job.takes_eval() && (settings.entry != elsewhere_entry || settings.script.empty());
  };
  if (!options.data.empty()) {
    eval::load_gsm8k(options.data, options.examples);
  } else if (std::ranges::any_of(group.matrix.jobs, needs_data)) {
    try {
      eval::load_gsm8k(options.data, options.examples);
    } catch (const Error& error) {
      print_diagnostic("warning: evals will fail, unless --no-evals leaves them out: {}\n",
                       error.what());
    }
  }
  if (!options.thresholds.empty()) {
    std::set<std::string> models = {""};
    for (const Job& job : group.matrix.jobs) {
      models.insert(job.takes_eval() ? job.setup.model_prefix : "");
    }
    for (const std::string& model : models) {
      static_cast<void>(options.threshold_for(model));
    }
  }
}

/// Returns one task for each curve: its lowest point, as the start of a search up to its highest.
std::vector<Task> as_searches(const std::vector<Task>& tasks) {
  std::vector<Task> searches;
  std::map<std::uint64_t, std::size_t> places;
  for (const Task& task : tasks) {
    const auto [place, is_new] = places.try_emplace(curve_key_of(*task.job), searches.size());
    Task& search = is_new ? searches.emplace_back(task) : searches[place->second];
    search.bracket.highest = std::max(search.bracket.highest, task.job->concurrency);
    search.job = task.job->concurrency < search.job->concurrency ? task.job : search.job;
  }
  return searches;
}

}  // namespace

PreparedSweep prepare_sweep(std::span<JobGroup> groups, const runners::Site& site,
                            const Preparation& preparation) {
  PreparedSweep prepared{.unplanned = check_plans(groups, site, preparation)};
  for (JobGroup& group : groups) {
    if (preparation.inputs != nullptr) {
      refuse_idle_settings(group.matrix.jobs, *preparation.inputs, *group.recipes, site);
    }
    // A config's own traces are its user's, unlike those that a stored sample names.
    if (!preparation.is_dry_run || preparation.inputs != nullptr) {
      for (const Job& job : group.matrix.jobs) {
        if (has_local_traces(job)) {
          check_traces(job);
        }
      }
    }
    if (preparation.rehearses) {
      turn_into_rehearsals(group.matrix, *group.recipes, site);
      prepared.untried += describe_untried(group.matrix.jobs, preparation.has_slo);
    }
    if (!preparation.is_dry_run) {
      check_eval_files(group, site);
    }
    auto pass = to_vector(group.matrix.jobs, [&](const Job& job) {
      return Task{.job = &job,
                  .recipes = group.recipes,
                  .eval = group.eval,
                  .kernel_choices = group.kernel_choices.empty() ? nullptr : &group.kernel_choices};
    });
    // A miniature's latencies cannot steer a search.
    for (Task task : preparation.has_slo && !preparation.rehearses ? as_searches(pass) : pass) {
      for (; task.repetition <= group.repeats; ++task.repetition) {
        prepared.tasks.push_back(task);
      }
    }
  }
  std::ranges::stable_sort(prepared.tasks, {}, &Task::repetition);
  return prepared;
}

void print_warnings(const Problems& warnings) {
  for (const std::string& line : warnings.lines()) {
    print_diagnostic("warning: {}\n", line);
  }
}

void warn_about_fit(const std::vector<matrix::Row>& rows) {
  Problems warnings(matrix::max_rows);
  try {
    fit::Catalogue catalogue;
    fit::warn_about_rows(rows, catalogue, warnings);
  } catch (const Error& error) {
    warnings.add_located(fmt::format("models are not checked against GPUs: {}", error.what()));
  }
  print_warnings(warnings);
}

std::size_t check_plans(std::span<JobGroup> groups, const runners::Site& site,
                        const Preparation& preparation) {
  std::vector<Warning> warnings;
  Twins twins;
  ChangedScripts scripts;
  std::size_t unrunnable = 0;
  std::map<std::string, std::string> mistakes;  // Each with the first job that has it.
  const auto check = [&](Job& job, const recipes::RecipeBook& recipes) {
    if (passes_over_launcher(job, recipes, site)) {
      add_warning(warnings, passed_over_launcher_warning, job);
    }
    try {
      if (preparation.inputs != nullptr) {
        adopt_tunings(job, recipes, site);
      }
      const JobPlan plan = plan_job(job, recipes, site);
      runners::check_plan(plan.launch, plan.settings);
      twins.add(plan);
      for (const std::string& change : scripts.changes_since(plan.sources)) {
        add_warning(warnings, change, job);
      }
      for (const std::string& surprise : surprises_in(plan, job, site, preparation.needs_runners)) {
        add_warning(warnings, surprise, job);
      }
    } catch (const recipes::RecipeError& error) {
      mistakes.try_emplace(error.what(), job.title());
    } catch (const Error& error) {
      if (dynamic_cast<const srt::Mistake*>(&error) != nullptr && !preparation.lists_refusals) {
        mistakes.try_emplace(error.what(), job.title());
        return;
      }
      ++unrunnable;
      add_warning(warnings, error.what(), job);
    }
  };
  for (JobGroup& group : groups) {
    for (Job& job : group.matrix.jobs) {
      check(job, *group.recipes);
    }
  }
  twins.warn(warnings);

  for (const Warning& warning : preparation.warns ? warnings : std::vector<Warning>()) {
    const std::size_t others = warning.config_keys.size() - 1;
    print_diagnostic("warning: {}{}: {}\n", warning.config_keys.front(),
                     others == 0 ? "" : " and " + count_of(others, "other"),
                     printable(warning.text, 1000));
  }
  Problems problems;
  for (const auto& [mistake, title] : mistakes) {
    problems.add_located(fmt::format("{} (for {})", mistake, printable(title, 200)));
  }
  problems.throw_if_any();
  return unrunnable;
}

}  // namespace infersweep::sweep
