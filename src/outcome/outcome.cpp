#include "outcome/outcome.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "eval/gsm8k_files.hpp"
#include "inferencex/eval_row.hpp"
#include "inferencex/power_validation.hpp"
#include "inferencex/result_row.hpp"
#include "job/job_load.hpp"
#include "job/rehearsal.hpp"
#include "load/raw_result.hpp"
#include "load/summary.hpp"
#include "outcome/provenance.hpp"
#include "outcome/replay_figures.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "tables/listing.hpp"

namespace infersweep::sweep {
namespace {

std::optional<results::Accuracy> accuracy_of(const Outcome& outcome) {
  if (const auto& scored = outcome.accuracy) {
    return {{scored->passed() ? "passed" : "failed", "", eval::gsm8k_task,
             scored->score(&eval::Answer::strict).value,
             scored->score(&eval::Answer::flexible).value, static_cast<int>(scored->answers.size()),
             scored->threshold}};
  }
  return outcome.why_no_eval.empty()
             ? std::nullopt
             : std::optional<results::Accuracy>({"skipped", outcome.why_no_eval});
}

void add_measurement(results::Sample& sample, const Job& job, const Outcome& outcome) {
  const load::MeasuredLoad& measured = *outcome.load;
  const load::Summary summary = load::summary_of(measured.measurement, load_options_of(job));
  const double start = summary.window.start;
  const double end = summary.window.end;
  Metrics& metrics = sample.metrics = results::metrics_of(
      as_run(job), summary.total_token_throughput, summary.output_throughput, summary.latencies);
  Figures figures = engine_figures(outcome.telemetry, start, end);
  if (measured.power) {
    metrics.set_all(power::metrics_of(measured.power->energy(summary.window, job.gpus())));
    figures.merge(gpu_figures(measured.power->log, start, end));
    sample.conditions.power_source = measured.power->sensor.kind;
  }
  metrics.set_all({{figures.begin(), figures.end()}});
  for (const Metric& metric : metric_registry) {
    if (const std::optional<double> value = summary.others[metric.key]) {
      metrics.set(metric.key, *value);
    }
  }
  if (job.scenario.is_agentic()) {
    add_replay_figures(sample, job, outcome);
  }
  sample.conditions.contention = outcome.contention;
  sample.conditions.may_be_cached = outcome.may_be_cached;
}

}  // namespace

void Outcome::fail(runners::Failure cause) {
  status = results::Status::failed;
  reason = cause.reason;
  failure = std::move(cause);
}

results::Sample sample_of(const Job& job, const Outcome& outcome) {
  const bool failed = outcome.status == results::Status::failed;
  results::Sample sample = outcome.from_launcher.value_or(results::sample_for(job));
  if (outcome.load && (!failed || outcome.phase == Phase::eval)) {  // An eval spoils no figures.
    add_measurement(sample, job, outcome);
  }
  results::Conditions& conditions = sample.conditions;
  conditions.accuracy = outcome.from_launcher ? conditions.accuracy : accuracy_of(outcome);
  conditions.failure_class = outcome.failure ? runners::name_of(outcome.failure->kind) : "";
  conditions.quantised_from = outcome.quantised_from;
  sample.status = outcome.status;
  sample.phase = failed ? name_of(outcome.phase) : "";
  sample.reason = outcome.reason;
  sample.log_tail = outcome.log_tail;
  sample.started_at = format_utc(outcome.start_unix);
  sample.seconds = outcome.seconds;
  sample.folder = outcome.folder;
  sample.provenance = provenance_of(job, outcome);
  return results::without_secrets_beside_row(std::move(sample));
}

std::vector<results::RequestRow> request_rows(const Outcome& outcome) {
  std::vector<results::RequestRow> rows;
  if (outcome.load) {
    for (const load::Record& record : outcome.load->measurement.records) {
      rows.push_back({.sent = record.sent,
                      .first_token = record.first_token,
                      .last_token = record.last_token,
                      .input_tokens = record.input_tokens,
                      .output_tokens = record.output_tokens,
                      .error = record.error,
                      .scheduled = record.request.scheduled,
                      .first_byte = record.first_byte,
                      .first_answer = record.first_answer,
                      .ended = record.ended,
                      .requested_input_tokens = record.request.input_tokens,
                      .requested_output_tokens = record.request.output_tokens,
                      .cached_tokens = record.cached_tokens});
    }
  }
  return rows;
}

void write_result_file(const results::Sample& sample, const fs::path& spare_folder) {
  const fs::path folder =
      sample.folder.empty() ? make_new_folder(spare_folder) : fs::path(sample.folder);
  const results::Sample stored = results::without_secrets(sample);
  write_file(folder / "result.json", results::list_as_json(std::array{stored}));
  if (!sample.conditions.replay.empty()) {
    write_file(folder / "aggregate.json", to_text(results::exported_row_of(stored), 2) + "\n");
  }
}

void write_measured_files(const Job& job, const Outcome& outcome) {
  const fs::path& folder = outcome.folder;
  if (const auto& measured = outcome.load) {
    write_file(folder / "raw.json",
               load::raw_result(*measured, load_options_of(job), job.setup.weights()));
    write_file(folder / "requests.jsonl", load::request_lines(measured->measurement));
    write_telemetry(outcome.telemetry, folder / "metrics");
    if (measured->power) {
      const power::Energy energy =
          measured->power->energy(load::window_of(measured->measurement), job.gpus());
      write_file(folder / "gpu_metrics.csv", measured->power->to_csv());
      write_file(folder / "power_validation.json",
                 to_text(results::power_validation_of(energy, "raw.json"), 2) + "\n");
    }
  }
  if (outcome.accuracy) {
    eval::write_lm_eval_files(*outcome.accuracy, folder / "eval");
    write_file(folder / "eval/meta_env.json",
               to_text(results::eval_labels_of(results::sample_for(job)), 2) + "\n");
  }
}

std::string summarise(const results::Sample& sample) {
  if (sample.phase == name_of(Phase::skipped)) {
    return "skipped: " + sample.reason;
  }
  if (sample.status == results::Status::failed) {
    const std::string& kind = sample.conditions.failure_class;
    return fmt::format("failed in {}{}: {}", sample.phase,
                       kind == sample.phase ? "" : " (" + kind + ")", sample.reason);
  }
  const std::optional<double> throughput = sample.metrics["tput_per_gpu"];
  if (!throughput) {
    return fmt::format("{}, eval {}", results::name_of(sample.status),
                       sample.conditions.accuracy.value_or(results::Accuracy()).status);
  }
  return fmt::format("{}, {:.1f} tok/s{}", results::name_of(sample.status), *throughput,
                     sample.reason.empty() ? "" : "; " + sample.reason);
}

}  // namespace infersweep::sweep
