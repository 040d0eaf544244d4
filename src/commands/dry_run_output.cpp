#include "commands/dry_run_output.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "inferencex/identity.hpp"
#include "job/job_load.hpp"
#include "json/json_values.hpp"
#include "planning/launch_secrets.hpp"
#include "runners/launch/access.hpp"
#include "runners/runner.hpp"
#include "secrets/secrets.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {
namespace {

Json by_name(const std::map<std::string, plan::Text>& texts) {
  Json members = Json::object();
  for (const auto& [name, text] : texts) {
    members[name] = text.symbolic();
  }
  return members;
}

Json record_of(const plan::PlannedProcess& process) {
  Json record = {{"name", process.name},
                 {"image", process.image},
                 {"node", process.node},
                 {"nodes", std::max(1, process.mpi_nodes)},
                 {"gpus", process.gpus ? Json(*process.gpus) : Json()},
                 {"tasks", std::max(1, process.mpi_nodes * process.gpus.value_or(1))},
                 {"argv", plan::symbolic_words(process.argv)},
                 {"environment", by_name(process.environment)},
                 {"files", by_name(process.files)},
                 {"setup", Json::array()}};
  for (const std::vector<plan::Text>& command : process.setup) {
    record["setup"].push_back(plan::symbolic_words(command));
  }
  return record;
}

/// Every record has the same keys, so the lengths that an agentic point lacks are null.
Json identity_of(const Job& job) {
  Json identity = from_text(results::identity_of(results::point_of(job)));
  identity["scenario_type"] = job.scenario.name();
  if (job.scenario.is_agentic()) {
    identity["isl"] = identity["osl"] = identity["random_range_ratio"] = nullptr;
  }
  return identity;
}

Json record_of(const DryRunJob& planned) {
  Json record = {{"config_key", planned.job->setup.config_key}};
  record.update(identity_of(*planned.job));
  record.update(
      {{"row", planned.job->row},
       {"plan", name_of(planned.kind)},
       {"extrapolated", planned.job->setup.extrapolated},
       {"reason", planned.reason},
       {"launch", planned.launch == 0 ? Json() : Json(planned.launch)},
       {"access", nullptr},
       {"notes", planned.plan ? planned.plan->launch.origin.notes : std::vector<std::string>()},
       {"processes", Json::array()},
       {"estimated_seconds", nullptr}});
  if (planned.plan && !planned.plan->launch.is_elsewhere) {
    record["access"] = name_of(runners::access_of(planned.plan->launch, planned.plan->settings));
  }
  if (planned.plan) {
    for (const plan::PlannedProcess& process : planned.plan->launch.processes) {
      record["processes"].push_back(record_of(process));
    }
  }
  return record;
}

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
  std::vector<std::string> parts = {plan.recipe};
  if (const plan::Origin& origin = plan.launch.origin; !origin.name.empty()) {
    parts.push_back(fmt::format("{}, as srt-slurm {} launches it", origin.name, origin.revision));
  }
  parts.insert(parts.end(), plan.tunings.begin(), plan.tunings.end());
  if (!setup.overrides.empty()) {
    parts.emplace_back("the entry's overrides");
  }
  return join(parts, " + ") + (setup.untuned ? " (untuned)" : "") +
         (setup.extrapolated ? " (extrapolated)" : "");
}

std::string describe_load(const sweep::JobPlan& plan) {
  if (!plan.service.result_stem.empty()) {
    return "the launcher's own";
  }
  const LoadOptions load = load_options_of(plan.job);
  const std::string measured =
      load.has_lanes()
          ? fmt::format("{:g} s of {} in {}", load.replay.duration.value_or(usual_replay_seconds),
                        load.dataset_path, count_of(load.concurrency.value_or(1), "lane"))
      : load.prompts ? count_of(load.number_of(*load.prompts), "prompt")
                     : "the requests of " + load.dataset_path;
  return fmt::format("{}, then {}{}{}", count_of(load.number_of(load.warm_ups), "warm-up"),
                     measured, load.chat_template ? " in the chat template" : "",
                     plan.job.takes_eval() ? ", then GSM8K" : "");
}

}  // namespace

std::string describe_plan(const DryRunJob& planned) {
  std::string text = planned.job->labelled_title() + "\n";
  if (!planned.plan) {
    return SecretHider::of_environment().in_text(text +
                                                 fmt::format("  cannot run: {}\n", planned.reason));
  }
  const sweep::JobPlan& plan = *planned.plan;
  const auto home_of = [&](const std::string& image) {
    return plan.settings.describe_home_of(image);
  };
  text += fmt::format("{}  recipe: {}\n  runner: {}\n  load: {}\n",
                      plan::describe(plan.launch, home_of), describe_recipe(plan),
                      describe_runner(plan), describe_load(plan));
  for (const std::string& note : plan.launch.origin.notes) {
    text += fmt::format("  note: {}\n", note);
  }
  const runners::Access access = runners::access_of(plan.launch, plan.settings);
  if (access == runners::Access::key) {
    text += "  access: it listens on the network, and requires a key that is made for the launch\n";
  } else if (access == runners::Access::open) {
    text += fmt::format("  access: open; it listens on the network, and {}\n",
                        runners::why_open(plan.launch));
  }
  if (planned.search_ceiling > 0) {
    text += fmt::format("  search: from here up to concurrency {}\n", planned.search_ceiling);
  }
  if (!planned.reason.empty()) {
    const bool is_untuned = planned.kind == DryRunJob::Kind::untuned;
    text +=
        fmt::format("  {}: {}\n", is_untuned ? "note" : "a run would be refused", planned.reason);
  }
  return sweep::hider_for(plan.job, plan.launch, plan.settings).in_text(text);
}

void print_plans(const DryRun& run, const std::string& remarks) {
  using Kind = DryRunJob::Kind;
  std::map<Kind, int> counts;
  std::size_t launched_jobs = 0;
  int launches = 0;
  run.for_each_job([&](const DryRunJob& planned) {
    if (!planned.is_unsupported) {
      fmt::print("{}", describe_plan(planned));
    }
    ++counts[planned.kind];
    launched_jobs += planned.launch > 0 ? 1 : 0;
    launches = std::max(launches, planned.launch);
  });
  std::fflush(stdout);
  print_diagnostic("{}{} in {} launch{}\n", remarks, count_of(launched_jobs, "point"), launches,
                   launches == 1 ? "" : "es");
  fmt::print("{} tuned, {} untuned, {} script, {} refused\n", counts[Kind::tuned],
             counts[Kind::untuned], counts[Kind::script], counts[Kind::refused]);
}

void print_plans_as_json(const DryRun& run) {
  SecretHider hider = SecretHider::of_environment();
  JsonArrayText jobs;
  run.for_each_job([&](const DryRunJob& planned) {
    jobs.add(parse_in_order(hider.in_json(to_text(record_of(planned))), "a planned job"));
  });
  fmt::print("{}", jobs.finish());
}

}  // namespace infersweep::cli
