#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "commands/dry_run_output.hpp"
#include "core/strings.hpp"
#include "job/job_load.hpp"
#include "planning/launch_secrets.hpp"
#include "runners/launch/access.hpp"
#include "runners/runner.hpp"
#include "secrets/secrets.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {
namespace {

std::string describe_runner(const sweep::JobPlan& plan) {
  const runners::Settings& settings = plan.settings;
  if (plan.launch.is_elsewhere) {
    return "this machine, whose devices it leaves free";
  }
  if (settings.entry.empty()) {
    return fmt::format("none serves '{}' here", plan.job.setup.runner);
  }
  return runners::describe_request(plan.launch, settings);
}

std::string describe_recipe(const sweep::JobPlan& plan) {
  const Setup& setup = plan.job.setup;
  if (setup.miniature) {
    return fmt::format("{}, in place of the job's own launch", builtin_framework);
  }
  if (!setup.url.empty()) {
    return "none; the server is at " + setup.url;
  }
  std::vector<std::string> parts = {setup.script.empty() ? setup.framework : sweep::script_recipe};
  parts.insert(parts.end(), plan.tunings.begin(), plan.tunings.end());
  if (!setup.overrides.empty()) {
    parts.emplace_back("the entry's overrides");
  }
  return join(parts, " + ") + (setup.untuned ? " (untuned)" : "");
}

std::string describe_load(const sweep::JobPlan& plan) {
  if (!plan.service.result_stem.empty()) {
    return "the launcher's own";
  }
  const LoadOptions load = load_options_of(plan.job);
  return fmt::format("{}, then {}{}{}", count_of(load.number_of(load.warm_ups), "warm-up"),
                     count_of(load.number_of(*load.prompts), "prompt"),
                     load.chat_template ? " in the chat template" : "",
                     plan.job.takes_eval() ? ", then GSM8K" : "");
}

}  // namespace

std::string describe_plan(const DryRunJob& point) {
  std::string text = point.job->labelled_title() + "\n";
  if (!point.plan) {
    return SecretHider::of_environment().in_text(text +
                                                 fmt::format("  cannot run: {}\n", point.reason));
  }
  const sweep::JobPlan& plan = *point.plan;
  const auto home_of = [&](const std::string& image) {
    return plan.settings.describe_home_of(image);
  };
  text += fmt::format("{}  recipe: {}\n  runner: {}\n  load: {}\n",
                      plan::describe(plan.launch, home_of), describe_recipe(plan),
                      describe_runner(plan), describe_load(plan));
  const runners::Access access = runners::access_of(plan.launch, plan.settings);
  if (access == runners::Access::key) {
    text += "  access: it listens on the network, and requires a key that is made for the launch\n";
  } else if (access == runners::Access::open) {
    text += fmt::format("  access: open; it listens on the network, and {}\n",
                        runners::why_open(plan.launch));
  }
  if (point.search_ceiling > 0) {
    text += fmt::format("  search: from here up to concurrency {}\n", point.search_ceiling);
  }
  if (!point.reason.empty()) {
    text += fmt::format("  a run would be refused: {}\n", point.reason);
  }
  return sweep::hider_for(plan.job, plan.launch, plan.settings).in_text(text);
}

void print_plans(const DryRun& run, const std::string& remarks) {
  using Kind = DryRunJob::Kind;
  std::map<Kind, int> counts;
  std::size_t launched_points = 0;
  int launches = 0;
  run.for_each_job([&](const DryRunJob& point) {
    if (!point.is_unsupported) {
      fmt::print("{}", describe_plan(point));
    }
    ++counts[point.kind];
    launched_points += point.launch > 0 ? 1 : 0;
    launches = std::max(launches, point.launch);
  });
  std::fflush(stdout);
  print_diagnostic("{}{} in {} launch{}\n", remarks, count_of(launched_points, "point"), launches,
                   launches == 1 ? "" : "es");
  fmt::print("{} tuned, {} untuned, {} script, {} refused\n", counts[Kind::tuned],
             counts[Kind::untuned], counts[Kind::script], counts[Kind::refused]);
}

}  // namespace infersweep::cli
