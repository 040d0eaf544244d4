#include "planning/dry_run.hpp"

#include <array>
#include <map>

#include "core/error.hpp"
#include "planning/job_hashes.hpp"
#include "runners/launch/plan_check.hpp"

namespace infersweep::sweep {
namespace {

using Kind = DryRunJob::Kind;

DryRunJob plan_dry_run_job(const Task& task, const runners::Site& site) {
  DryRunJob planned{.job = task.job, .search_ceiling = task.bracket.highest};
  try {
    auto plan = std::make_shared<JobPlan>(plan_job(*task.job, *task.recipes, site));
    runners::check_plan(plan->launch, plan->settings);
    planned.reason = plan->obstacle;
    planned.plan = std::move(plan);
  } catch (const Error& error) {
    planned.reason = error.what();
  }
  if (planned.plan && planned.reason.empty()) {
    const Kind of_recipe = task.job->setup.untuned ? Kind::untuned : Kind::tuned;
    planned.kind = planned.plan->launch.is_elsewhere ? Kind::script : of_recipe;
    planned.reason = planned.plan->missing;
  }
  if (planned.kind == Kind::untuned && task.recipes->has_imported_tunings()) {
    planned.reason =
        task.job->roles
            ? "no imported tuning is for it, since the import leaves out multi-node rows"
            : "no imported tuning is for it, since the import found no script for it";
  }
  return planned;
}

}  // namespace

const char* name_of(Kind kind) {
  constexpr std::array names = {"tuned", "untuned", "script", "refused"};
  return names.at(static_cast<std::size_t>(kind));
}

void DryRun::for_each_job(const std::function<void(const DryRunJob&)>& visit) const {
  auto next_unsupported = unsupported.begin();
  const auto visit_unsupported_before = [&](std::size_t row) {
    for (; next_unsupported != unsupported.end() && next_unsupported->job.row < row;
         ++next_unsupported) {
      visit({.job = &next_unsupported->job,
             .reason = next_unsupported->reason,
             .is_unsupported = true});
    }
  };
  int launches = 0;
  std::map<std::uint64_t, int> launch_of_server;
  for (const Task& task : tasks) {
    if (task.repetition > 1) {
      continue;
    }
    visit_unsupported_before(task.job->row);
    DryRunJob planned = plan_dry_run_job(task, site);
    if (planned.kind != Kind::refused) {
      const std::uint64_t server = server_key_of(*planned.plan, fresh_server);
      int& launch = launch_of_server[server];
      planned.launch = launch = launch == 0 || server == 0 ? ++launches : launch;
    }
    visit(planned);
  }
  visit_unsupported_before(SIZE_MAX);
}

}  // namespace infersweep::sweep
