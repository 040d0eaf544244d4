#include <fmt/core.h>

#include "commands/dry_run_output.hpp"
#include "inferencex/identity.hpp"
#include "json/json_values.hpp"
#include "runners/launch/access.hpp"
#include "secrets/secrets.hpp"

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
                 {"argv", plan::symbolic_words(process.argv)},
                 {"environment", by_name(process.environment)},
                 {"files", by_name(process.files)},
                 {"setup", Json::array()}};
  for (const std::vector<plan::Text>& command : process.setup) {
    record["setup"].push_back(plan::symbolic_words(command));
  }
  return record;
}

/// An agentic point has no lengths, and an identity cannot do without them.
Json identity_of(const Job& job) {
  Json identity = Json::parse(results::identity_of(results::point_of(job)));
  identity["scenario_type"] = job.scenario.name();
  if (job.scenario.is_agentic()) {
    identity["isl"] = identity["osl"] = identity["random_range_ratio"] = nullptr;
  }
  return identity;
}

Json record_of(const DryRunJob& point) {
  Json record = {{"config_key", point.job->setup.config_key}};
  record.update(identity_of(*point.job));
  record.update({{"row", point.job->row},
                 {"plan", name_of(point.kind)},
                 {"reason", point.reason},
                 {"launch", point.launch == 0 ? Json() : Json(point.launch)},
                 {"access", nullptr},
                 {"processes", Json::array()},
                 {"estimated_seconds", nullptr}});
  if (point.plan && !point.plan->launch.is_elsewhere) {
    record["access"] = name_of(runners::access_of(point.plan->launch, point.plan->settings));
  }
  if (point.plan) {
    for (const plan::PlannedProcess& process : point.plan->launch.processes) {
      record["processes"].push_back(record_of(process));
    }
  }
  return record;
}

}  // namespace

void print_plans_as_json(const DryRun& run) {
  SecretHider hider = SecretHider::of_environment();
  JsonArrayText points;
  run.for_each_job([&](const DryRunJob& point) {
    points.add(parse_in_order(hider.in_json(to_text(record_of(point))), "a planned point"));
  });
  fmt::print("{}", points.finish());
}

}  // namespace infersweep::cli
