#include "load/raw_result.hpp"

#include <cmath>

#include <fmt/core.h>

#include "core/ranges.hpp"
#include "json/json_values.hpp"
#include "load/latencies.hpp"
#include "load/summary.hpp"
#include "platform/clock.hpp"

namespace infersweep::load {
namespace {

/// JSON has no infinity.
Json or_inf(double value) {
  return std::isinf(value) ? Json("inf") : Json(value);
}

void add_their_totals(Json& result, const Measurement& measurement, const Summary& summary,
                      const LoadOptions& options) {
  result.update({
      {"request_rate", or_inf(options.rate.value_or(INFINITY))},
      {"burstiness", or_inf(options.burstiness)},
      {"max_concurrency", or_null(options.concurrency)},
      {"duration", summary.window.reported_seconds},
      {"benchmark_start_time_unix", summary.window.start},
      {"benchmark_end_time_unix", summary.window.end},
      {"completed", summary.window.requests},
      {"total_input_tokens", summary.window.input_tokens},
      {"total_output_tokens", summary.window.output_tokens},
      {"request_throughput", summary.request_throughput},
      {"request_goodput:",
       or_null(summary.others["request_goodput"])},  // The colon is InferenceX's.
      {"output_throughput", summary.output_throughput},
      {"total_token_throughput", summary.total_token_throughput},
      {"input_lens", to_vector(measurement.records, &Record::input_tokens)},
      {"output_lens",
       to_vector(measurement.records,
                 [](const Record& record) { return record.ok() ? record.output_tokens : 0; })},
  });
}

void add_details(Json& result, const Measurement& measurement) {
  result["ttfts"] = to_vector(measurement.records, [](const Record& record) {
    return or_null(latency_of(record, "ttft"));
  });
  result["itls"] = to_vector(measurement.records, &Record::gaps);
  result["generated_texts"] = to_vector(
      measurement.records, [](const Record& record) { return record.reasoning + record.answer; });
  result["errors"] = to_vector(measurement.records, &Record::error);
}

/// Null if nothing tells. The server's metrics tell only if they have counted no other client.
Json cached_tokens_of(const Measurement& measurement) {
  const std::int64_t sent =
      total(measurement, [](const Record& record) { return record.input_tokens; });
  if (const std::optional<CountedTokens>& counted = measurement.from_metrics;
      counted && counted->all <= static_cast<double>(sent)) {
    return static_cast<std::int64_t>(counted->cached);
  }
  if (total(measurement, [](const Record& record) { return record.cached_tokens.has_value(); }) ==
      0) {
    return nullptr;
  }
  return total(measurement, [](const Record& record) { return record.cached_tokens.value_or(0); });
}

void add_counts(Json& result, const Measurement& measurement) {
  const std::int64_t completed = total(measurement, &Record::ok);
  result.update({
      {"token_count_source",
       total(measurement, &Record::counted_by_server) == completed ? "usage" : "estimated"},
      {"requested_input_tokens",
       total(measurement, [](const Record& record) { return record.request.input_tokens; })},
      {"requested_output_tokens",
       total(measurement, [](const Record& record) { return record.request.output_tokens; })},
      {"cached_input_tokens", cached_tokens_of(measurement)},
      {"peak_concurrency", measurement.peak_in_flight},
      {"ramp_seconds", measurement.ramp_seconds},
      {"client_threads", measurement.client.threads},
      {"client_cpu_seconds", measurement.client.cpu_seconds},
      {"client_busy_share", measurement.client.busy_share},
      {"client_loop_lag_seconds", measurement.client.longest_turn},
  });
}

void add_workload(Json& result, const MeasuredLoad& measured, const LoadOptions& options) {
  result.update({{"num_warmups", measured.warm_ups},
                 {"dataset_name", options.dataset},
                 {"use_chat_template", options.chat_template || options.is_chat()},
                 {"ignore_eos", options.ignore_eos},
                 {"prompt_form", measured.prompts_were_text ? "text" : "ids"},
                 {"seed", options.seed.value_or(0)},
                 {"prompt_seed", measured.prompt_seed}});
  if (const auto given = options.request_fields.find("temperature");
      given != options.request_fields.end()) {
    const Json extra = from_text(options.extra_body.empty() ? "{}" : options.extra_body);
    result["temperature"] = extra.value("temperature", from_text(given->second));
  }
  if (!options.label.empty()) {
    result["label"] = options.label;
  }
  if (measured.dataset_fingerprint) {
    result["dataset_fingerprint"] = fmt::format("{:016x}", *measured.dataset_fingerprint);
  } else {
    result.update({{"random_input_len", options.input_length},
                   {"random_output_len", options.output_length},
                   {"random_range_ratio", options.range_ratio},
                   {"random_prefix_len", options.prefix_length}});
  }
}

void add_replay(Json& result, const ReplayFacts& facts, const LoadOptions& options) {
  result.update({{"dataset", from_text(facts.dataset)},
                 {"speed_factor", options.replay.speed},
                 {"cache_hit_rate", or_null(facts.hit_rate)},
                 {"theoretical_cache_hit_rate", or_null(facts.ideal_hit_rate)},
                 {"context_overflows", facts.overflows}});
}

void add_verdict(Json& result, const Validity& validity) {
  result["valid"] = validity.valid();
  Json& reasons = result["invalid_reasons"] = Json::array();
  for (const Fault& fault : validity.faults) {
    reasons.push_back({{"kind", name_of(fault.kind)}, {"message", fault.message}});
  }
  result["notes"] = validity.notes;
}

}  // namespace

std::string raw_result(const MeasuredLoad& measured, const LoadOptions& options,
                       const std::string& weights, const Metrics& power) {
  const Measurement& measurement = measured.measurement;
  Json result = {
      {"date", format_utc(measurement.start_unix + measurement.seconds, "%Y%m%d-%H%M%S")},
      {"backend", options.backend},
      {"model_id", options.model},
      {"tokenizer_id", options.tokenizer.empty() ? options.model : options.tokenizer},
      {"best_of", 1},
      {"num_prompts", measurement.planned_requests}};
  for (const auto& [key, value] : options.metadata) {
    result.emplace(key, value);
  }
  const Summary summary = summary_of(measurement, options);
  add_their_totals(result, measurement, summary, options);
  if (options.save_detailed) {
    add_details(result, measurement);
  }
  for (const auto& [key, seconds] : summary.latencies.values) {
    result[key + "_ms"] = 1000 * seconds;
  }
  result["request_goodput"] = nullptr;
  summary.others.write_to(result);
  add_counts(result, measurement);
  add_workload(result, measured, options);
  if (measured.replay) {
    add_replay(result, *measured.replay, options);
  }
  add_verdict(result, measured.validity);
  if (!weights.empty()) {
    result["weights"] = weights;
  }
  if (measured.power && !power.values.empty()) {
    power.write_to(result);
    result["power_source"] = measured.power->sensor.kind;
  }
  return to_text(result) + "\n";
}

std::string request_lines(const Measurement& measurement) {
  std::string lines;
  for (const Record& record : measurement.records) {
    const Request& request = record.request;
    Json line = {{"scheduled", or_null(request.scheduled)},
                 {"sent", record.sent},
                 {"first_byte", or_null(record.first_byte)},
                 {"first_token", or_null(record.first_token)},
                 {"first_answer", or_null(record.first_answer)},
                 {"last_token", or_null(record.last_token)},
                 {"ended", record.ended},
                 {"requested_input_tokens", request.input_tokens},
                 {"requested_output_tokens", request.output_tokens},
                 {"input_tokens", record.input_tokens},
                 {"output_tokens", record.output_tokens},
                 {"cached_tokens", or_null(record.cached_tokens)},
                 {"token_events", record.first_token ? record.gaps.size() + 1 : 0},
                 {"counted_by_server", record.counted_by_server},
                 {"has_unstreamed_tokens", record.has_unstreamed_tokens},
                 {"was_held_back", record.was_held_back},
                 {"finish_reason", record.finish_reason},
                 {"status", record.status},
                 {"resends", record.resends},
                 {"error", record.error}};
    if (request.turn && !request.turn->agent.empty()) {
      line.update({{"agent", request.turn->agent}, {"turn", request.turn->number}});
    }
    lines += to_text(line) + '\n';
  }
  return lines;
}

}  // namespace infersweep::load
