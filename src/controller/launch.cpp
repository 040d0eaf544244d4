#include "controller/launch.hpp"

#include "core/strings.hpp"
#include "http/http_client.hpp"
#include "outcome/outcome.hpp"
#include "planning/job_plan.hpp"
#include "planning/launch_secrets.hpp"
#include "planning/sent_prompts.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"

namespace infersweep::sweep {
namespace {

using Class = runners::Failure::Class;

JobSpec job_spec_for(const WorkItem& item, const JobPlan& plan, const SweepContext& context) {
  JobSpec job_spec{*item.task.job,   item.task.repetition,
                   *item.task.eval,  folder_for(item, context.folder),
                   item.resume_hash, item.kept_engine};
  job_spec.job.setup.model_path = plan.job.setup.model_path;
  job_spec.job.setup.revision = plan.job.setup.revision;
  job_spec.job.setup.script = plan.job.setup.script;
  return job_spec;
}

LaunchSpec launch_spec_for(const LaunchItems& batch, const JobPlan& plan,
                           const SweepContext& context) {
  LaunchSpec spec{.launch = {plan.settings, plan.launch},
                  .service = plan.service,
                  .start_up_seconds = context.policy.start_up_seconds.value_or(
                      std::max(usual_start_up_seconds, plan.service.start_up_seconds)),
                  .stuck_seconds = context.policy.stuck_seconds,
                  .launcher_seconds = context.policy.queue_seconds,
                  .silence_seconds = context.policy.silence_seconds(),
                  .sent_files = files_sent_to(plan.service.url, context.sent_files)};
  spec.jobs.reserve(batch.size());
  for (const WorkItem* item : batch) {
    spec.jobs.push_back(job_spec_for(*item, plan, context));
  }
  if (const std::string* choices = batch.front()->task.kernel_choices) {
    spec.launch.kernel_choices = *choices;
  }
  spec.launch.log_folder = spec.jobs[0].folder = make_new_folder(spec.jobs[0].folder);
  spec.launch.work_folder = context.ledger.new_work_folder();
  return spec;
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
  void hide_secrets_in(LaunchFailure& failed) {
    failed.log_tail = hider_.in_text(failed.log_tail);
    failed.failure.reason = hider_.in_prose(failed.failure.reason);
  }

 private:
  fs::path work_folder_;
  std::vector<fs::path> job_folders_;  ///< The first has the launch's logs.
  SecretHider hider_;
};

}  // namespace

std::optional<LaunchFailure> launch(const LaunchItems& batch, const SweepContext& context,
                                    const Listeners& listeners) {
  const Task& first = batch.front()->task;
  const runners::Site& site = context.fleet.site();
  LaunchFailure failed{.phase = Phase::config, .start_unix = unix_seconds()};
  JobPlan plan;
  LaunchSpec spec;
  try {
    if (!batch.front()->problem.empty()) {
      throw Error(batch.front()->problem);
    }
    plan = plan_job(*first.job, *first.recipes, site);
    failed.phase = Phase::model;
    if (!plan.model_may_be_elsewhere()) {
      plan.job.setup.revision = context.models.commit_for(plan.job, [&](std::string_view activity) {
        listeners.on_activity(0, {std::string(activity), 0, true});
      });
      plan = plan_job(plan.job, *first.recipes, site);
      failed.phase = Phase::config;
      check_topology(plan.job);
    }
    failed.phase = Phase::set_up;
    spec = launch_spec_for(batch, plan, context);
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    failed.failure =
        runners::failure_of(error, failed.phase == Phase::config ? Class::config : Class::set_up);
    failed.failure.transient = dynamic_cast<const NetworkError*>(&error) != nullptr;
    return failed;
  }
  Leftovers leftovers(spec.launch, plan.job);
  Listeners relays = listeners;
  relays.on_result = [&](std::size_t job, AttemptResult result) {
    leftovers.add_job_folder(result.sample.folder);
    return listeners.on_result(job, std::move(result));
  };
  std::optional<LaunchFailure> ending =
      dispatch(std::move(spec), context.fleet.runner_for(plan), context.policy.queue_seconds,
               relays, [&] { return job_spec_for(*batch.back(), plan, context); });
  if (ending) {
    leftovers.add_job_folder(ending->folder);
    leftovers.hide_secrets_in(*ending);
  }
  return ending;
}

AttemptResult result_of(const WorkItem& item, const LaunchFailure& failed,
                        const runners::Site& site) {
  const Job& job = *item.task.job;
  Outcome outcome{.phase = failed.phase,
                  .log_tail = failed.log_tail,
                  .start_unix = failed.start_unix,
                  .seconds = failed.folder.empty() ? 0 : unix_seconds() - failed.start_unix,
                  .folder = failed.folder,
                  .resume_hash = item.resume_hash};
  outcome.fail(failed.failure);
  if (failed.failure.kind != Class::config) {
    JobPlan plan = plan_job(job, *item.task.recipes, site);
    outcome.plan = std::move(plan.launch);
    outcome.service = std::move(plan.service);
  }
  return {sample_of(job, outcome), {}, outcome.failure};
}

fs::path folder_for(const WorkItem& item, const fs::path& sweep_folder) {
  return fs::absolute(sweep_folder) /
         fmt::format("{:03}_{}", item.number, safe_file_name(item.task.job->title()));
}

}  // namespace infersweep::sweep
