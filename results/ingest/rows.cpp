#include "ingest/rows.hpp"

#include <algorithm>
#include <unordered_set>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "inferencex/eval_row.hpp"
#include "inferencex/identity.hpp"
#include "inferencex/result_row.hpp"
#include "inferencex/run_records.hpp"
#include "job/load_options.hpp"
#include "json/json.hpp"
#include "store/run_file.hpp"

namespace infersweep::ingest {
namespace {

using results::Status;

bool has_any(const Fields& row, std::initializer_list<std::string_view> keys) {
  return std::ranges::any_of(keys, [&](std::string_view key) { return row.has(key); });
}

/// Our keys are those that `results` adds to a result row, and that the store keeps elsewhere.
bool is_our_key(const Fields::Field& field) {
  static const std::unordered_set<std::string_view> keys = {"status",
                                                            "reason",
                                                            "phase",
                                                            "run",
                                                            "config_key",
                                                            "repetition",
                                                            "started_at",
                                                            "folder",
                                                            "seconds",
                                                            "job_id",
                                                            "attempt",
                                                            "run_attempt",
                                                            "point",
                                                            "log_tail",
                                                            "provenance",
                                                            "weights",
                                                            "workload",
                                                            "error",
                                                            "random_range_ratio",
                                                            "num_working_gpu"};
  return keys.contains(field.key) ||
         std::ranges::any_of(metrics_for<use::derived>,
                             [&](const Metric& metric) { return metric.key == field.key; });
}

std::string result_row_of(const Fields& row, std::string_view json) {
  if (std::ranges::none_of(row.all(), is_our_key)) {
    return std::string(json);
  }
  ObjectWriter result_row;
  for (const Fields::Field& field : row.all()) {
    if (!is_our_key(field)) {
      result_row.add_json(field.key, row.json_of(field));
    }
  }
  return result_row.json();
}

/// GitHub's and Slurm's are numbers.
std::string job_id_of(const Fields& row) {
  const Fields::Field* id = row.find("job_id");
  const bool is_number = id != nullptr && id->kind == Fields::Kind::number;
  return is_number ? row.json_of(*id) : std::string(row.text_or("job_id", ""));
}

void check_figures(const Fields& row, results::Sample& sample) {
  for (const Metric& metric : metric_registry) {
    if (!metric.has(use::symptom) && !row.amount(metric.key) && contains(metric.key, "intvty")) {
      static_cast<void>(row.amount(replace_all(metric.key, "intvty", "tpot")));
    }
  }
  static_cast<void>(row.whole_or("num_allocated_gpu", 1, 1));
  if (sample.valid() && !row.has("tput_per_gpu")) {
    row.expected("tput_per_gpu", "a finite number");
  }
  if (sample.valid() && row.amount("tput_per_gpu") == 0.0) {
    sample.status = Status::invalid;
    sample.reason = "it served no tokens";
  }
}

/// A sweep has judged its own rows already, by a limit that its config may have changed.
void judge_failures(const Fields& row, results::Sample& sample) {
  const std::optional<double> completed = row.amount("completed");
  if (!sample.valid() || !sample.provenance.empty() || (!completed && !row.has("failed"))) {
    return;
  }
  const std::optional<double> prompts = row.amount("num_prompts");
  const double failed =
      std::max(row.amount("failed").value_or(0), prompts && completed ? *prompts - *completed : 0);
  const double sent = completed ? *completed + failed : prompts.value_or(failed);
  if (failed > Tolerances().failures * sent) {
    sample.status = Status::invalid;
    sample.reason = fmt::format("{} of {} requests failed", failed, sent);
  }
}

results::Sample read_sample(const Fields& row, std::string_view json) {
  const auto text = [&](std::string_view key) { return std::string(row.text_or(key, "")); };
  const std::string error = text("error");
  const std::string provenance = row.object("provenance");
  results::Sample sample{
      .config_key = text("config_key"),
      .repetition = row.whole_or("repetition", 1, 1),
      .job_id = job_id_of(row),
      .attempt = row.whole_or(row.has("attempt") ? "attempt" : "run_attempt", 1, 0),
      .status = results::status_named(row.text_or("status", error.empty() ? "ok" : "failed")),
      .phase = text("phase"),
      .reason = std::string(row.text_or("reason", error)),
      .log_tail = text("log_tail"),
      .started_at = text("started_at"),
      .seconds = row.amount("seconds").value_or(0),
      .folder = text("folder"),
      .point = results::read_point(row),
      .provenance = {provenance.empty() ? "{}" : provenance},
      .source_row = result_row_of(row, json)};
  results::read_measurement(row, sample);
  check_figures(row, sample);
  judge_failures(row, sample);
  if (row.has("eval_task")) {
    results::eval_in_row(sample.source_row);  // Checks its fields.
  }
  return sample;
}

results::Run run_of(const Fields& row) {
  const std::string_view start = row.text_or("started_at", "");
  const bool is_utc =
      start.size() == std::string_view("2026-04-24T18:30:00Z").size() && start.ends_with('Z');
  return {.name = std::string(row.text_or("run", "")),
          .started_at = is_utc ? std::string(start) : ""};
}

bool is_success_counts(const Fields& row) {
  return std::ranges::any_of(row.all(), [&](const Fields::Field& field) {
    return field.kind == Fields::Kind::object && Fields(row.json_of(field)).has("n_success");
  });
}

void read_success_counts(const Fields& row, const Visit& visit) {
  for (const Fields::Field& hardware : row.all()) {
    const std::string json = row.object(hardware.key);
    const Fields counts(json.empty() ? "{}" : json);
    const int succeeded = counts.whole("n_success", 0);
    visit({}, results::SuccessCount{to_lower(hardware.key), succeeded,
                                    counts.whole("total", succeeded)});
  }
}

void read_changelog(const Fields& row, std::string_view json, const Visit& visit) {
  for (const JsonField& entry : JsonField::parse(json, "the changelog")["entries"].items()) {
    if (!entry.is_object()) {
      entry.reject("must be an object");
    }
    visit({}, results::read_changelog_entry(row.text_or("base_ref", ""),
                                            row.text_or("head_ref", ""), entry));
  }
}

void read_run(std::string_view json, const Visit& visit) {
  const auto [run, plan] = results::read_run_file(json);
  visit(run, RunAlone());
  for (const results::PlannedPoint& planned : plan) {
    visit(run, planned);
  }
}

}  // namespace

bool read_row(std::string_view json, const Visit& visit) {
  const Fields row(json);
  const bool is_labelled = has_any(row, {"hw", "infmax_model_prefix"});
  if (row.has("eval_task") && !row.has("tput_per_gpu")) {
    visit(run_of(row), results::eval_in_row(json).value());
  } else if (row.has("tput_per_gpu") ||
             (is_labelled && has_any(row, {"image", "status", "error", "median_ttft"}) &&
              !row.has("task"))) {
    if (results::is_agentic(row)) {
      visit({}, PassedOver::agentic_row);
    } else {
      visit(run_of(row), Attempt{read_sample(row, json)});
    }
  } else if (has_any(row, {"em_strict", "score"}) ? row.has("task") || is_labelled
                                                  : row.has("task") && is_labelled) {
    visit({}, results::read_eval_row(json));
  } else if (row.has(results::run_file_key)) {
    read_run(json, visit);
  } else if (row.has("entries") && has_any(row, {"base_ref", "head_ref"})) {
    read_changelog(row, json, visit);
  } else if (is_success_counts(row)) {
    read_success_counts(row, visit);
  } else if (is_labelled ||
             has_any(row, {"total_token_throughput", "power_valid", "lm_eval_version"})) {
    visit({}, PassedOver::side_file);  // `collect` gathers these too.
  } else {
    return false;
  }
  return true;
}

results::RequestRow read_request(std::string_view json) {
  const Fields line(json);
  const auto time = [&](std::string_view key) -> std::optional<double> {
    const Fields::Field* field = line.find(key);
    if (field != nullptr && field->kind != Fields::Kind::number) {
      line.expected(key, "a number");
    }
    return field == nullptr ? std::nullopt : std::optional(field->number);
  };
  return {.sent = time("sent").value_or(0),
          .first_token = time("first_token"),
          .last_token = time("last_token"),
          .input_tokens = line.whole("input_tokens", 0),
          .output_tokens = line.whole("output_tokens", 0),
          .error = std::string(line.text_or("error", "")),
          .scheduled = time("scheduled"),
          .first_byte = time("first_byte"),
          .first_answer = time("first_answer"),
          .ended = time("ended").value_or(0),
          .requested_input_tokens = line.whole("requested_input_tokens", 0),
          .requested_output_tokens = line.whole("requested_output_tokens", 0),
          .cached_tokens = line.has("cached_tokens") ? std::optional(line.whole("cached_tokens", 0))
                                                     : std::nullopt};
}

}  // namespace infersweep::ingest
