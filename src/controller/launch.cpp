#include "controller/launch.hpp"

#include "core/strings.hpp"
#include "http/http_client.hpp"
#include "outcome/outcome.hpp"
#include "planning/job_plan.hpp"
#include "planning/launch_secrets.hpp"
#include "planning/sent_prompts.hpp"
#include "planning/topology_check.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"

namespace infersweep::sweep {
namespace {

using Class = runners::Failure::Class;

OrderedPoint point_for(const Item& item, const JobPlan& plan, const Workplace& workplace) {
  OrderedPoint point{*item.task.job,   item.task.repetition,
                     *item.task.eval,  folder_for(item, workplace.folder),
                     item.resume_hash, item.kept_engine};
  point.job.setup.model_path = plan.job.setup.model_path;
  point.job.setup.revision = plan.job.setup.revision;
  point.job.setup.script = plan.job.setup.script;
  return point;
}

Order order_for(const Batch& batch, const JobPlan& plan, const Workplace& workplace) {
  Order order{.launch = {plan.settings, plan.launch},
              .service = plan.service,
              .start_up_seconds = workplace.policy.start_up_seconds,
              .stuck_seconds = workplace.policy.stuck_seconds,
              .launcher_seconds = workplace.policy.queue_seconds,
              .silence_seconds = workplace.policy.silence_seconds(),
              .sent_files = files_sent_to(plan.service.url, workplace.sent_files)};
  order.points.reserve(batch.size());
  for (const Item* item : batch) {
    order.points.push_back(point_for(*item, plan, workplace));
  }
  order.launch.log_folder = order.points[0].folder = make_new_folder(order.points[0].folder);
  order.launch.work_folder = workplace.ledger.new_work_folder();
  return order;
}

/// Clears up after a launch, however it ends.
class Leftovers {
 public:
  Leftovers(const runners::Launch& launch, const Job& job)
      : work_folder_(launch.work_folder),
        job_folders_{launch.log_folder},
        hider_(hider_for(job, launch.plan, launch.settings)) {}
  Leftovers(const Leftovers&) = delete;
  Leftovers& operator=(const Leftovers&) = delete;

  /// What cannot be released now is tried again, and reported, when the ledger closes.
  ~Leftovers() {
    runners::Released released;
    runners::release_launch(work_folder_, released);
    hide_secrets_in_folders(job_folders_, hider_);
    if (std::error_code is_not_empty; std::uncaught_exceptions() > 0) {
      fs::remove(job_folders_.front(), is_not_empty);
    }
  }

  void add_job_folder(const fs::path& folder) {
    if (!folder.empty() && folder != job_folders_.back()) {
      job_folders_.push_back(folder);
    }
  }

  /// Hides secrets in what we read from the launch's logs ourselves.
  void hide_secrets_in(Setback& setback) {
    setback.log_tail = hider_.in_text(setback.log_tail);
    setback.failure.reason = hider_.in_prose(setback.failure.reason);
  }

 private:
  fs::path work_folder_;
  std::vector<fs::path> job_folders_;  ///< The first has the launch's logs.
  SecretHider hider_;
};

}  // namespace

std::optional<Setback> launch(const Batch& batch, const Workplace& workplace,
                              const Listeners& listeners) {
  const Task& first = batch.front()->task;
  const runners::Site& site = workplace.fleet.site();
  Setback setback{.phase = "config", .start_unix = unix_seconds()};
  JobPlan plan;
  Order order;
  try {
    if (!batch.front()->problem.empty()) {
      throw Error(batch.front()->problem);
    }
    plan = plan_job(*first.job, *first.recipes, site);
    setback.phase = "model";
    if (!plan.model_may_be_elsewhere()) {
      plan.job.setup.revision = workplace.models.commit_for(
          plan.job, [&](std::string_view activity) { listeners.on_activity(0, activity, 0); });
      plan = plan_job(plan.job, *first.recipes, site);
      setback.phase = "config";
      check_topology(plan.job);
    }
    setback.phase = "set-up";
    order = order_for(batch, plan, workplace);
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    setback.failure =
        runners::failure_of(error, setback.phase == "config" ? Class::config : Class::set_up);
    setback.failure.transient = dynamic_cast<const NetworkError*>(&error) != nullptr;
    return setback;
  }
  Leftovers leftovers(order.launch, plan.job);
  Listeners relays = listeners;
  relays.on_result = [&, folder = order.launch.work_folder](std::size_t point, Report report) {
    leftovers.add_job_folder(report.sample.folder);
    const bool has_added = listeners.on_result(point, std::move(report));
    if (has_added) {
      write_added_point(folder, batch.size() - 1, point_for(*batch.back(), plan, workplace));
    }
    return has_added;
  };
  std::optional<Setback> ending = dispatch(std::move(order), workplace.fleet.runner_for(plan),
                                           workplace.policy.queue_seconds, relays);
  if (ending) {
    leftovers.add_job_folder(ending->folder);
    leftovers.hide_secrets_in(*ending);
  }
  return ending;
}

Report report_of(const Item& item, const Setback& setback, const runners::Site& site) {
  const Job& job = *item.task.job;
  Outcome outcome{.phase = setback.phase,
                  .log_tail = setback.log_tail,
                  .start_unix = setback.start_unix,
                  .seconds = setback.folder.empty() ? 0 : unix_seconds() - setback.start_unix,
                  .folder = setback.folder,
                  .resume_hash = item.resume_hash};
  outcome.fail(setback.failure);
  if (setback.failure.kind != Class::config) {
    JobPlan plan = plan_job(job, *item.task.recipes, site);
    outcome.plan = std::move(plan.launch);
    outcome.service = std::move(plan.service);
  }
  return {sample_of(job, outcome), {}, outcome.failure};
}

fs::path folder_for(const Item& item, const fs::path& sweep_folder) {
  return fs::absolute(sweep_folder) /
         fmt::format("{:03}_{}", item.number, safe_file_name(item.task.job->title()));
}

}  // namespace infersweep::sweep
