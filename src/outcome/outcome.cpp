#include "outcome/outcome.hpp"

#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "eval/gsm8k_files.hpp"
#include "inferencex/aggregate.hpp"
#include "job/job_load.hpp"
#include "load/raw_result.hpp"
#include "outcome/provenance.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "samples/conditions.hpp"
#include "tables/listing.hpp"

namespace infersweep::sweep {
namespace {

Json raw_result_of(const Job& job, const load::Point& point) {
  Json raw = load::raw_result(point, load_options_of(job));
  raw["weights"] = job.setup.weights();
  return raw;
}

void add_accuracy(Json& row, const Outcome& outcome) {
  if (!outcome.why_no_eval.empty()) {
    row.update({{"eval_status", "skipped"}, {"eval_reason", outcome.why_no_eval}});
  } else if (const auto& accuracy = outcome.accuracy) {
    row.update({{"eval_status", accuracy->passed() ? "passed" : "failed"},
                {"eval_task", eval::gsm8k_task},
                {"em_strict", accuracy->score(&eval::Answer::strict).value},
                {"em_flexible", accuracy->score(&eval::Answer::flexible).value},
                {"n_eff", accuracy->answers.size()},
                {"eval_threshold", accuracy->threshold}});
  }
}

/// A job that failed only in its eval keeps its figures.
Json aggregate_of(const Job& job, const Outcome& outcome) {
  if (!outcome.launchers_row.empty()) {
    return Json::parse(outcome.launchers_row);
  }
  if (!outcome.point || (outcome.status == results::Status::failed && outcome.phase != "eval")) {
    Json labels = results::aggregate_row(job, Json());
    add_accuracy(labels, outcome);
    return labels;
  }
  const load::Point& point = *outcome.point;
  const Json raw = raw_result_of(job, point);
  const double start = point.measurement.start_unix;
  const double end = start + point.measurement.seconds;
  Json row = results::aggregate_row(job, raw);
  if (point.power) {
    power::add_power(row, point.power->energy(raw, job.gpus()));
    row["power_source"] = point.power->sensor.kind;
    row.update(gpu_figures(point.power->log, start, end));
  }
  row.update(engine_figures(outcome.telemetry, start, end));
  if (outcome.contention) {
    for (const auto& [key, member] : results::contention_keys) {
      row[key] = std::round((*outcome.contention).*member * 1e4) / 1e4;
    }
  }
  if (outcome.may_be_cached) {
    row[results::may_be_cached_key] = true;
  }
  row["completed"] = raw["completed"];
  row["failed"] = raw["failed"];
  for (const char* key : {"request_goodput", "steady_state_output_throughput",
                          "steady_state_total_token_throughput"}) {
    if (raw.contains(key) && !raw[key].is_null()) {
      row[key] = raw[key];
    }
  }
  add_accuracy(row, outcome);
  return row;
}

/// InferenceX's collector finds an eval by this file, and labels it from it.
Json eval_labels_of(const Job& job) {
  const Json row = results::aggregate_row(job, Json());
  Json labels;
  for (const char* key : {"is_multinode",
                          "framework",
                          "precision",
                          "spec_decoding",
                          "tp",
                          "ep",
                          "prefill_tp",
                          "prefill_ep",
                          "prefill_dp_attention",
                          "prefill_num_workers",
                          "decode_tp",
                          "decode_ep",
                          "decode_dp_attention",
                          "decode_num_workers",
                          "conc",
                          "model",
                          "infmax_model_prefix",
                          "hw",
                          "isl",
                          "osl"}) {
    if (row.contains(key)) {
      labels[key] = row.at(key);
    }
  }
  labels["dp_attention"] = job.topology.dp_attention;
  return labels;
}

/// A launcher's own count of its GPUs goes before the config's.
std::string identity_of(Job job, const Json& aggregate) {
  if (job.roles) {
    job.roles->prefill_gpus = aggregate.at("num_prefill_gpu");
    job.roles->decode_gpus = aggregate.at("num_decode_gpu");
  }
  return results::identity_of(job);
}

}  // namespace

void Outcome::fail(runners::Failure cause) {
  status = results::Status::failed;
  reason = cause.reason;
  failure = std::move(cause);
}

results::Sample sample_of(const Job& job, const Outcome& outcome) {
  Json aggregate = aggregate_of(job, outcome);
  if (outcome.failure) {
    aggregate["failure_class"] = runners::name_of(outcome.failure->kind);
  }
  if (!outcome.quantised_from.empty()) {
    aggregate[results::quantised_key] = outcome.quantised_from;
  }
  const bool failed = outcome.status == results::Status::failed;
  return results::without_secrets({.config_key = job.setup.config_key,
                                   .status = outcome.status,
                                   .phase = failed ? outcome.phase : "",
                                   .reason = outcome.reason,
                                   .log_tail = outcome.log_tail,
                                   .started_at = format_utc(outcome.start_unix),
                                   .seconds = outcome.seconds,
                                   .folder = outcome.folder.string(),
                                   .identity = identity_of(job, aggregate),
                                   .aggregate = to_text(aggregate),
                                   .provenance = to_text(provenance_of(job, outcome))});
}

std::vector<results::RequestRow> request_rows(const Outcome& outcome) {
  std::vector<results::RequestRow> rows;
  if (outcome.point) {
    for (const load::Record& record : outcome.point->measurement.records) {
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
  write_file(folder / "result.json", results::list_as_json({&sample, 1}));
}

void write_measured_files(const Job& job, const Outcome& outcome) {
  const fs::path& folder = outcome.folder;
  if (const auto& point = outcome.point) {
    const Json raw = raw_result_of(job, *point);
    write_file(folder / "raw.json", to_text(raw) + "\n");
    write_file(folder / "requests.jsonl", load::request_lines(point->measurement));
    write_telemetry(outcome.telemetry, folder / "metrics");
    if (point->power) {
      const power::Energy energy = point->power->energy(raw, job.gpus());
      write_file(folder / "gpu_metrics.csv", point->power->to_csv());
      write_file(folder / "power_validation.json",
                 to_text(power::validation_of(energy, "raw.json"), 2) + "\n");
    }
  }
  if (outcome.accuracy) {
    eval::write_lm_eval_files(*outcome.accuracy, folder / "eval");
    write_file(folder / "eval/meta_env.json", to_text(eval_labels_of(job), 2) + "\n");
  }
}

std::string summarise(const results::Sample& sample) {
  const Json row = Json::parse(sample.aggregate);
  if (sample.phase == skipped_phase) {
    return "skipped: " + sample.reason;
  }
  if (sample.status == results::Status::failed) {
    const std::string kind = row.value("failure_class", sample.phase);
    return fmt::format("failed in {}{}: {}", sample.phase,
                       kind == sample.phase ? "" : " (" + kind + ")", sample.reason);
  }
  if (!row.contains("tput_per_gpu")) {
    return fmt::format("{}, eval {}", results::name_of(sample.status),
                       row.value("eval_status", ""));
  }
  const double throughput = row.at("tput_per_gpu");
  return fmt::format("{}, {:.1f} tok/s{}", results::name_of(sample.status), throughput,
                     sample.reason.empty() ? "" : "; " + sample.reason);
}

}  // namespace infersweep::sweep
