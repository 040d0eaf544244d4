#include "worker/job_run.hpp"

#include <random>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "http/url.hpp"
#include "job/job_load.hpp"
#include "load/benchmark.hpp"
#include "planning/sent_prompts.hpp"
#include "platform/interrupt.hpp"
#include "worker/traces.hpp"

namespace infersweep::sweep {
namespace {

using Class = runners::Failure::Class;

/// A dying server closes its sockets a moment before it can be seen to have ended.
constexpr double death_notice_seconds = 0.5;
constexpr double health_seconds = 2;

/// An eval asks an instruction model by the chat route, whichever route the load takes.
LoadOptions eval_connection_of(const LoadOptions& load, const load::ModelText& model) {
  return {.backend = model.is_base_model ? "openai" : "openai-chat",
          .base_url = load.base_url,
          .api_key = load.api_key,
          .headers = load.headers,
          .model = load.model,
          .served_model_name = load.served_model_name,
          .lora_modules = load.lora_modules,
          .input_length = load.input_length,
          .output_length = load.output_length,
          .prompt_form = "text",
          .extra_body = load.extra_body,
          .concurrency = load.concurrency,
          .deadlines = load.deadlines};
}

class JobRun {
 public:
  JobRun(const JobSpec& spec, const JobContext& context, Outcome& outcome)
      : spec_(spec),
        job_(spec.job),
        context_(context),
        options_(load_options_of(job_)),
        wants_trace_(std::exchange(options_.profile, false)),
        outcome_(outcome) {
    options_.base_url = context.server.url();
    options_.api_key = context.server.front().api_key;
    if (options_.served_model_name.empty()) {
      options_.served_model_name = outcome.served_model;
    }
  }

  void run() {
    if (job_.eval_only) {
      outcome_.status = results::Status::ok;
    } else {
      measure();
    }
    const bool will_be_retried = outcome_.failure && outcome_.failure->transient;
    if (job_.run_eval && !will_be_retried) {
      evaluate();
    }
    if (wants_trace_ && !will_be_retried) {
      try {
        trace();
      } catch (const Error& error) {
        context_.progress_sink.print(
            fmt::format("warning: {}: no trace: {}", job_.title(), error.what()));
      }
    }
  }

 private:
  /// Every run and variant of a job has the same prompts, for a server that has never seen them.
  /// One that was running already may have.
  [[nodiscard]] std::uint64_t prompt_seed() const {
    Job plain = job_;
    plain.setup.variant.clear();
    const std::uint64_t seed = stable_hash(
        fmt::format("{} {} {}", plain.title(), spec_.repetition, options_.seed.value_or(0)));
    return job_.setup.url.empty() ? seed : random_bits(seed, std::random_device()());
  }

  /// One further request on each stream, after all that is measured.
  void trace() {
    context_.progress_sink.enter(Phase::profile);
    const auto tell_workers = [&](const char* route) {
      for (const auto& [name, worker] : context_.server.workers()) {
        if (!worker.accepts(route)) {
          fail("the {} process did not accept {}", name, route);
        }
      }
    };
    LoadOptions wave = options_;
    wave.dataset = wave.is_trace() ? "random" : wave.dataset;
    wave.warm_ups = {1, true};
    load::Benchmark benchmark(wave, context_.model, context_.prompts, prompt_seed() + 1);
    const TraceFolder traces(context_.deployment.launch().folder() / "trace");
    tell_workers("/start_profile");
    benchmark.warm_up(reporter(1, 1));
    tell_workers("/stop_profile");
    traces.move_to(outcome_.folder / "trace");
  }

  /// A decode worker counts every prompt that is handed over to it as cached.
  [[nodiscard]] std::vector<load::Server> prompt_workers() const {
    std::vector<load::Server> workers;
    for (const auto& [name, worker] : context_.server.workers()) {
      if (!name.starts_with("decode-")) {
        workers.push_back(worker);
      }
    }
    return workers;
  }

  void measure() {
    context_.progress_sink.enter(Phase::warm_up);
    load::Benchmark benchmark(options_, context_.model, context_.prompts, prompt_seed(),
                              context_.dataset);
    const double warm_ups = options_.number_of(options_.warm_ups);
    // How long a replay's warm-up takes is not known.
    const double share = job_.scenario.is_agentic()
                             ? 0.1
                             : warm_ups / (warm_ups + options_.number_of(*options_.prompts));
    const std::string warm_up_failures = check_served(benchmark.warm_up(reporter(0, share)));
    if (!warm_up_failures.empty()) {
      context_.progress_sink.print("warning: in the warm-up, " + warm_up_failures);
    }

    context_.progress_sink.enter(Phase::load);
    const bool is_file_for_running_server = !job_.setup.url.empty() && options_.has_file_prompts();
    const bool was_sent =
        is_file_for_running_server &&
        note_sending(job_.setup.url, options_.dataset_path, context_.launch.sent_files);
    const Url url = *Url::parse(options_.base_url);
    context_.deployment.start_watch(!job_.setup.url.empty() && url.is_loopback() ? url.port : 0);
    Scraper scraper(context_.server.workers(), context_.server.service());
    // The energy of a rehearsal or of mock workers would be taken for that of the labelled engine.
    power::Meter* meter = job_.setup.miniature || job_.setup.mock ? nullptr : &context_.meter;
    load::MeasuredLoad& measured =
        outcome_.load.emplace(benchmark.measure(reporter(share, 1), meter, prompt_workers()));
    outcome_.telemetry = scraper.stop();
    const std::string failures = check_served(measured.measurement);
    context_.deployment.check_nodes();
    const runners::ForeignUse use_by_others = context_.deployment.stop_watch();
    outcome_.contention = use_by_others.contention;
    const bool was_disturbed =
        heed_foreign_use(use_by_others, measured.validity) ||
        std::ranges::count(measured.validity.faults, load::Fault::Kind::paused,
                           &load::Fault::kind) > 0;
    outcome_.status = measured.validity.valid() ? results::Status::ok : results::Status::invalid;
    outcome_.reason = measured.validity.valid() ? failures : measured.validity.reasons();
    if (!measured.validity.valid()) {
      outcome_.failure = {Class::validity, outcome_.reason, was_disturbed};
    } else if (!measured.validity.why_figures_are_absent.empty()) {
      add_reason(measured.validity.why_figures_are_absent);
    }
    if (measured.replay) {
      for (const std::string& remark : measured.replay->remarks) {
        add_reason(remark);
      }
    }
    if (is_file_for_running_server && (was_sent || measured.repeated_prompts)) {
      doubt_unless_cache_is_reported(measured);
    }
  }

  /// Hits that the server reports have been judged already.
  void doubt_unless_cache_is_reported(load::MeasuredLoad& measured) {
    if (!context_.has_no_cache && !reports_cache(measured.measurement)) {
      outcome_.may_be_cached = true;
      add_reason(measured.validity.notes.emplace_back(
          fmt::format("{}; it is kept out of verdicts", cache_doubt)));
    }
  }

  /// Listings show the reason of a valid sample too.
  void add_reason(const std::string& reason) {
    outcome_.reason += (outcome_.reason.empty() ? "" : "; ") + reason;
  }

  /// Returns whether it makes the sample invalid.
  bool heed_foreign_use(const runners::ForeignUse& use_by_others, load::Validity& validity) {
    if (!use_by_others.why_unknown.empty()) {
      validity.notes.push_back("other users of its devices were not seen: " +
                               use_by_others.why_unknown);
    }
    if (use_by_others.foreign_process.empty()) {
      return false;
    }
    if (context_.is_exclusive) {
      validity.faults.push_back({load::Fault::Kind::shared_device, use_by_others.foreign_process});
    } else {
      validity.notes.push_back(use_by_others.foreign_process);
      context_.progress_sink.print(
          fmt::format("warning: {}: {}", job_.title(), use_by_others.foreign_process));
    }
    return context_.is_exclusive;
  }

  void evaluate() {
    if (!job_.setup.has_real_weights() || job_.server_forces_acceptance()) {
      outcome_.why_no_eval = job_.setup.has_real_weights()
                                 ? "a server with forced acceptance cannot answer questions"
                             : job_.setup.mock ? "mock workers cannot answer questions"
                                               : "synthetic weights cannot answer questions";
      add_reason("eval skipped: " + outcome_.why_no_eval);
      return;
    }
    context_.progress_sink.enter(Phase::eval);
    const eval::Gsm8kOptions& task = outcome_.eval_options = spec_.eval;
    const LoadOptions connection = eval_connection_of(options_, context_.model);
    const eval::Gsm8kResult& accuracy = outcome_.accuracy.emplace(
        eval::run_gsm8k(eval::load_gsm8k(task.data, task.examples), task,
                        task.threshold_for(job_.setup.model_prefix), connection, reporter(1, 1)));
    context_.server.check_alive(accuracy.failures.empty() ? 0 : death_notice_seconds);
    if (!accuracy.passed()) {
      throw runners::ClassedError({Class::validity, accuracy.summary()});
    }
    context_.progress_sink.print(accuracy.summary());
  }

  /// Describes the failed requests. Throws if the server died, or if none succeeded.
  std::string check_served(const load::Measurement& measurement) {
    throw_if_interrupted();
    std::string failures = load::describe_failures(measurement);
    if (!failures.empty()) {
      context_.server.check_alive(death_notice_seconds);
      static_cast<void>(context_.server.check_health(health_seconds));
      if (!load::any_succeeded(measurement)) {
        throw Error(failures);
      }
    }
    return failures;
  }

  /// For a phase that takes the job from one fraction of its cost to another.
  load::OnProgress reporter(double from, double to) {
    return [this, from, to, health = HealthWatch(context_.server, context_.launch.silence_seconds)](
               const load::Progress& progress) mutable {
      context_.progress_sink.show(
          {fmt::format("{} {}", name_of(outcome_.phase), progress.describe()),
           std::lerp(from, to, progress.fraction)});
      if (!context_.server.alive()) {
        return false;
      }
      health.observe(progress.work);
      return true;
    };
  }

  const JobSpec& spec_;
  const Job& job_;
  const JobContext& context_;
  LoadOptions options_;
  bool wants_trace_;
  Outcome& outcome_;
};

}  // namespace

LoadOptions first_load_of(const Job& job, const load::ModelText& model) {
  const LoadOptions load = load_options_of(job);
  return job.eval_only && job.takes_eval() ? eval_connection_of(load, model) : load;
}

void measure_job(const JobSpec& spec, const JobContext& context, Outcome& outcome) {
  JobRun(spec, context, outcome).run();
}

}  // namespace infersweep::sweep
