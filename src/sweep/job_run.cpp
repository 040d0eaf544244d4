#include "sweep/job_run.hpp"

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/json.hpp"
#include "base/machine.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "load/validity.hpp"
#include "recipes/planner.hpp"
#include "sweep/live_server.hpp"

namespace infersweep::sweep {
namespace {

/// A dying server closes its sockets a moment before it can be seen to have ended.
constexpr double death_notice_seconds = 0.5;

/// One attempt at a job. Each step leaves what it learns in the outcome, for the case that a later
/// one fails.
class JobRun {
 public:
  JobRun(matrix::Job job, int repetition, const JobContext& context)
      : job_(std::move(job)),
        context_(context),
        warm_up_(warm_up_workload(job_, context.settings, repetition)),
        outcome_{.start_unix = unix_seconds(),
                 .workload = measured_workload(job_, context.settings, repetition),
                 .warm_ups = warm_up_.requests} {}

  Outcome run(const fs::path& folder) {
    const double start = monotonic_seconds();
    try {
      prepare();
      start_up(folder);
      warm_up();
      measure();
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      throw_if_interrupted();  // Whoever signalled us may have signalled the engine too.
      outcome_.status = results::Status::failed;
      outcome_.reason = repair_utf8(error.what());
    }
    if (server_ && outcome_.status != results::Status::ok) {
      outcome_.log_tail = server_->log_tail();
    }
    outcome_.seconds = monotonic_seconds() - start;
    return std::move(outcome_);
  }

 private:
  void prepare() {
    outcome_.phase = "config";
    plan_job(job_, context_.recipes);
    load::check_connection_limit(job_.concurrency);

    outcome_.phase = "model";
    const ModelFacts& facts = context_.models.facts(job_.setup, context_.progress);
    job_.setup.revision = facts.commit;
    outcome_.model_commit = facts.commit;
    vocabulary_ = facts.vocabulary;
  }

  void start_up(const fs::path& folder) {
    outcome_.phase = "start-up";
    outcome_.folder = make_new_folder(fs::absolute(folder));
    deployment_ =
        runners::launch(job_.setup.runner, plan_job(job_, context_.recipes), outcome_.folder);
    outcome_.processes = deployment_->processes();
    server_.emplace(*deployment_, context_.recipes.at(job_.setup.framework).service,
                    job_.setup.model);
    server_->wait_until_ready(context_.settings.start_up_seconds, [&](std::string_view log_line) {
      context_.progress.show(log_line.empty() ? "starting" : printable(log_line, 60));
    });
    outcome_.engine = server_->describe();
    heed_description(JsonField::parse(outcome_.engine, "the engine's description"));
  }

  void heed_description(const JsonField& engine) {
    if (engine["emulated"].text() == "true") {
      fail("the engine runs on an emulated GPU, whose speed is no result");
    }
    if (engine["fallbacks"].is_array()) {
      for (const JsonField& fallback : engine["fallbacks"].items()) {
        context_.progress.print(printable("warning: " + fallback.string(), 1000));
      }
    }
  }

  void warm_up() {
    outcome_.phase = "warm-up";
    const load::Measurement measurement = send(warm_up_, 0);
    if (const std::string failures = load::describe_failures(measurement); !failures.empty()) {
      check_served(measurement, failures);
      context_.progress.print(printable("warning: in the warm-up, " + failures, 1000));
    }
  }

  void measure() {
    outcome_.phase = "load";
    const load::Measurement& measurement =
        outcome_.measurement.emplace(send(outcome_.workload, warm_up_.requests));
    const std::string failures = load::describe_failures(measurement);
    if (!failures.empty()) {
      check_served(measurement, failures);
    }
    const std::vector<std::string> faults = load::find_faults(measurement);
    outcome_.status = faults.empty() ? results::Status::ok : results::Status::invalid;
    outcome_.reason = faults.empty() ? failures : join(faults, "; ");
  }

  /// Throws if requests failed because the server died, or if none succeeded.
  void check_served(const load::Measurement& measurement, const std::string& failures) {
    server_->check_alive(death_notice_seconds);
    if (!load::any_succeeded(measurement)) {
      throw Error(failures);
    }
  }

  load::Measurement send(const load::Workload& workload, int sent_before) {
    const double job_requests = warm_up_.requests + outcome_.workload.requests;
    const auto report = [&](const load::Progress& progress) {
      context_.progress.show(
          fmt::format("{} {}/{}{}", outcome_.phase, progress.finished, workload.requests,
                      progress.failed == 0 ? "" : fmt::format(" ({} failed)", progress.failed)),
          (sent_before + progress.fraction * workload.requests) / job_requests);
      return server_->alive();
    };
    return load::run_closed_loop({server_->completions_url(), job_.setup.model, vocabulary_},
                                 load::draw_requests(workload), job_.concurrency,
                                 context_.settings.deadlines, report);
  }

  matrix::Job job_;
  const JobContext& context_;
  load::Workload warm_up_;
  Outcome outcome_;
  int vocabulary_ = 0;
  std::unique_ptr<runners::Deployment> deployment_;
  std::optional<LiveServer> server_;
};

}  // namespace

plan::LaunchPlan plan_job(const matrix::Job& job, const recipes::RecipeBook& recipes) {
  const recipes::Recipe& recipe = recipes.at(job.setup.framework);
  runners::check_label(job.setup.runner);
  return recipes::plan_launch(job, recipe, program_folder());
}

Outcome run_job(const matrix::Job& job, int repetition, const fs::path& folder,
                const JobContext& context) {
  return JobRun(job, repetition, context).run(folder);
}

}  // namespace infersweep::sweep
