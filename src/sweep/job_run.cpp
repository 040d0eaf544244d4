#include "sweep/job_run.hpp"

#include <cmath>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/json.hpp"
#include "base/machine.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "load/benchmark.hpp"
#include "matrix/load_block.hpp"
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
        repetition_(repetition),
        context_(context),
        options_(matrix::load_options_of(job_)),
        outcome_{.start_unix = unix_seconds()} {}

  Outcome run(const fs::path& folder) {
    const double start = monotonic_seconds();
    try {
      prepare();
      start_up(folder);
      measure();
      if (job_.run_eval) {
        evaluate();
      }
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
    outcome_.plan = plan_job(job_, context_.recipes);
    outcome_.service = context_.recipes.at(job_.setup.framework).service;
    load::streams_for(options_);

    outcome_.phase = "model";
    model_ = &context_.models.facts(job_.setup, options_.tokenizer, context_.progress);
    job_.setup.revision = model_->commit;
    outcome_.model_commit = model_->commit;
  }

  void start_up(const fs::path& folder) {
    outcome_.phase = "start-up";
    outcome_.folder = make_new_folder(fs::absolute(folder));
    outcome_.plan = plan_job(job_, context_.recipes);  // Now with the model's commit.
    deployment_ = runners::launch(job_.setup.runner, outcome_.plan, outcome_.folder);
    outcome_.processes = deployment_->processes();
    server_.emplace(*deployment_, outcome_.service, job_.setup.model);
    server_->wait_until_ready(context_.start_up_seconds, [&](std::string_view log_line) {
      context_.progress.show(log_line.empty() ? "starting" : printable(log_line, 60));
    });
    outcome_.server_url = options_.base_url = server_->url();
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
    std::vector<std::string> pci_addresses;
    for (const JsonField& address : engine["pci_addresses"].items()) {
      pci_addresses.push_back(address.string());
    }
    std::erase(pci_addresses, "");
    sensor_ = power::choose_sensor(job_.setup.runner, job_.topology.devices(), pci_addresses);
  }

  void measure() {
    outcome_.phase = "warm-up";
    // Every run of a job has the same prompts, for a server that has never seen them.
    const std::uint64_t prompt_seed =
        stable_hash(fmt::format("{} {} {}", job_.title(), repetition_, options_.seed.value_or(0)));
    load::Benchmark benchmark(options_, model_->text, context_.prompts, prompt_seed);
    const double warm_ups = options_.number_of(options_.warm_ups);
    const double share = warm_ups / (warm_ups + options_.number_of(*options_.prompts));
    const std::string warm_up_failures = check_served(benchmark.warm_up(reporter(0, share)));
    if (!warm_up_failures.empty()) {
      context_.progress.print(printable("warning: in the warm-up, " + warm_up_failures, 1000));
    }

    outcome_.phase = "load";
    const load::Point& point =
        outcome_.point.emplace(benchmark.measure(reporter(share, 1), sensor_));
    const std::string failures = check_served(point.measurement);
    outcome_.status = point.verdict.valid() ? results::Status::ok : results::Status::invalid;
    outcome_.reason = point.verdict.valid() ? failures : point.verdict.reasons();
  }

  void evaluate() {
    if (job_.setup.synthetic) {
      outcome_.why_no_eval = "synthetic weights cannot answer questions";
      outcome_.reason += fmt::format("{}eval skipped: {}", outcome_.reason.empty() ? "" : "; ",
                                     outcome_.why_no_eval);
      return;
    }
    outcome_.phase = "eval";
    const eval::Gsm8kOptions& task = outcome_.eval_options = context_.eval;
    const matrix::LoadOptions connection{
        .backend = model_->text.is_base_model ? "openai" : "openai-chat",
        .base_url = options_.base_url,
        .model = options_.model,
        .lora_modules = options_.lora_modules,
        .extra_body = options_.extra_body,
        .concurrency = options_.concurrency,
        .deadlines = options_.deadlines};
    const eval::Gsm8kResult& accuracy = outcome_.accuracy.emplace(
        eval::run_gsm8k(eval::load_gsm8k(task.data, task.examples), task,
                        task.threshold_for(job_.setup.model_prefix), connection, reporter(1, 1)));
    server_->check_alive(accuracy.failures.empty() ? 0 : death_notice_seconds);
    if (!accuracy.passed()) {
      throw Error(accuracy.summary());
    }
    context_.progress.print(printable(accuracy.summary(), 1000));
  }

  /// Describes the failed requests. Throws if the server died, or if none succeeded.
  std::string check_served(const load::Measurement& measurement) {
    throw_if_interrupted();
    std::string failures = load::describe_failures(measurement);
    if (!failures.empty()) {
      server_->check_alive(death_notice_seconds);
      if (!load::any_succeeded(measurement)) {
        throw Error(failures);
      }
    }
    return failures;
  }

  /// For a phase that takes the job from one fraction of its cost to another.
  load::OnProgress reporter(double from, double to) {
    return [this, from, to](const load::Progress& progress) {
      context_.progress.show(outcome_.phase + " " + progress.describe(),
                             std::lerp(from, to, progress.fraction));
      return server_->alive();
    };
  }

  matrix::Job job_;
  int repetition_;
  const JobContext& context_;
  matrix::LoadOptions options_;
  Outcome outcome_;
  const ModelFacts* model_ = nullptr;
  power::SensorChoice sensor_;
  std::unique_ptr<runners::Deployment> deployment_;
  std::optional<LiveServer> server_;
};

}  // namespace

plan::LaunchPlan plan_job(const matrix::Job& job, const recipes::RecipeBook& recipes) {
  const recipes::Recipe& recipe = recipes.at(job.setup.framework);
  runners::check_label(job.setup.runner);
  const matrix::LoadOptions load = matrix::load_options_of(job);
  matrix::check_together(load);
  if (!load.dataset_path.empty() && !is_file(load.dataset_path)) {
    fail("there is no file of prompts at {}", load.dataset_path);
  }
  return recipes::plan_launch(job, recipe, program_folder());
}

Outcome run_job(const matrix::Job& job, int repetition, const fs::path& folder,
                const JobContext& context) {
  return JobRun(job, repetition, context).run(folder);
}

}  // namespace infersweep::sweep
