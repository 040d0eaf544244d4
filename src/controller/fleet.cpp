#include "controller/fleet.hpp"

#include <random>
#include <set>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "job/job_load.hpp"
#include "load/benchmark.hpp"
#include "planning/job_hashes.hpp"
#include "planning/trace_check.hpp"
#include "runners/launch/plan_check.hpp"

namespace infersweep::sweep {
namespace {

/// Each cause once, with the first config that has it.
class Refusals {
 public:
  void add(const Job& job, const std::string& cause) {
    constexpr std::size_t most_shown = 20;
    if (lines_.size() < most_shown && causes_.insert(cause).second) {
      lines_.push_back(printable(job.setup.config_key + ": " + cause, 1000));
    }
  }

  void throw_if_any() const {
    if (!lines_.empty()) {
      fail("nothing was started, because of this:\n{}", join(lines_, "\n"));
    }
  }

 private:
  std::set<std::string> causes_;
  std::vector<std::string> lines_;
};

std::string key_of(const std::string& label, const runners::Settings& settings) {
  return is_among(settings.entry, {elsewhere_entry, rehearsal_entry}) ? settings.entry : label;
}

}  // namespace

Fleet::Fleet(runners::Site site, const std::vector<Task>& tasks, const Policy& policy,
             runners::MakeRunner make_runner)
    : site_(std::move(site)),
      policy_(policy),
      make_runner_(std::move(make_runner)),
      sweep_id_(std::random_device()()) {
  Refusals refusals;
  std::map<const Job*, std::size_t> first_of_job;
  items_.reserve(tasks.size());
  for (const Task& task : tasks) {
    const auto [first, is_new] = first_of_job.try_emplace(task.job, items_.size());
    WorkItem item;
    try {
      item = is_new ? examine(task) : items_[first->second];
    } catch (const Error& error) {
      refusals.add(*task.job, error.what());
    }
    enlist(item, task);
    items_.push_back(std::move(item));
  }
  for (const WorkItem& item : items_) {
    if (!item.problem.empty() && (has_remote_runner() || policy.fail_fast)) {
      refusals.add(*item.task.job, item.problem);
    }
  }
  refusals.throw_if_any();
}

void Fleet::enlist(WorkItem& item, const Task& task) {
  item.task = task;
  item.number = ++enlisted_;
  item.job_id = fmt::format("{:08x}-{}", sweep_id_, item.number);
}

WorkItem& Fleet::add_point(const Task& task, int concurrency) {
  Job job = *task.job;
  job.concurrency = concurrency;
  job.run_eval = false;
  return add_job(task, std::move(job));
}

WorkItem& Fleet::add_job(const Task& task, Job added) {
  const Job& job = added_jobs_.emplace_back(std::move(added));
  Task further = task;
  further.job = &job;
  WorkItem& item = added_items_.emplace_back();
  try {
    item = examine(further);
  } catch (const Error& error) {
    item = {.problem = error.what(), .pool = lanes_.begin()->first};  // Any lane can refuse it.
  }
  enlist(item, further);
  return item;
}

const runners::Runner& Fleet::runner_for(const JobPlan& plan) const {
  return *runners_.at(key_of(plan.job.setup.runner, plan.settings));
}

runners::Runner& Fleet::runner_of(const std::string& label, const runners::Settings& settings) {
  if (!runners_.contains(label) && !unusable_.contains(label)) {
    try {
      if (settings.entry.empty()) {
        throw Error(site_.explain_unserved(label));
      }
      const runners::Capabilities can =
          runners_.emplace(label, make_runner_(settings, policy_.parallel))
              .first->second->capabilities();
      lanes_[can.pool] = can.lanes;
      has_remote_runner_ = has_remote_runner_ || can.is_remote;
    } catch (const Error& error) {
      unusable_[label] = error.what();
    }
  }
  if (unusable_.contains(label)) {
    throw Error(unusable_.at(label));
  }
  return *runners_.at(label);
}

WorkItem Fleet::examine(const Task& task) {
  const Job& job = *task.job;
  const runners::Settings settings = settings_for(job, *task.recipes, site_);
  runners::Runner& runner = runner_of(key_of(job.setup.runner, settings), settings);
  const std::string pool = runner.capabilities().pool;
  JobPlan plan;
  std::string resume_hash;
  try {
    plan = plan_job(job, *task.recipes, site_);
    resume_hash = resume_hash_of(plan, *task.eval, side_by_side());
    if (!plan.obstacle.empty() || !plan.missing.empty()) {
      throw Error(plan.obstacle.empty() ? plan.missing : plan.obstacle);
    }
    if (!runner.capabilities().is_remote) {
      load::streams_for(load_options_of(job));
    }
    if (plan.service.result_stem.empty()) {
      check_traces(job);  // A launcher finds its traces itself.
    }
  } catch (const recipes::RecipeError&) {
    throw;
  } catch (const Error& error) {
    return {.problem = error.what(), .pool = pool};
  }
  try {
    runners::check_plan(plan.launch, plan.settings);
    runner.check(plan.launch);
  } catch (const Error& error) {
    if (plan.layout_location.empty()) {
      throw;
    }
    fail("{}: {}", plan.layout_location, error.what());
  }
  std::uint64_t server = server_key_of(plan, policy_.fresh_server);
  if (server != 0 && task.kernel_choices != nullptr) {
    server = random_bits(server, stable_hash(*task.kernel_choices));
  }
  return {.pool = pool, .resume_hash = resume_hash, .server = server, .curve = curve_key_of(job)};
}

}  // namespace infersweep::sweep
