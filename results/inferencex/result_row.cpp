#include "inferencex/result_row.hpp"

#include <cmath>

#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "inferencex/agentic_row.hpp"
#include "inferencex/identity.hpp"
#include "job/rehearsal.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::results {
namespace {

void add_texts(Json& row, std::initializer_list<std::pair<const char*, std::string_view>> texts) {
  for (const auto& [key, text] : texts) {
    if (!text.empty()) {
      row[key] = text;
    }
  }
}

void add_own_labels(Json& row, const Sample& sample) {
  add_texts(row, {{"variant", sample.point.variant}});
  if (sample.conditions.untuned) {
    row["untuned"] = true;
  }
  if (sample.conditions.extrapolated) {
    row["extrapolated"] = true;
  }
  if (!sample.conditions.rehearsal.empty()) {
    row["rehearsal"] = from_text(sample.conditions.rehearsal);
  }
}

void add_accuracy(Json& row, const Accuracy& accuracy) {
  add_texts(row, {{"eval_status", accuracy.status}, {"eval_reason", accuracy.reason}});
  if (accuracy.reason.empty()) {
    row.update({{"eval_task", accuracy.task}, {"em_strict", accuracy.strict}});
    if (accuracy.flexible) {
      row["em_flexible"] = *accuracy.flexible;
    }
    row.update({{"n_eff", accuracy.problems}, {"eval_threshold", accuracy.threshold}});
  }
}

/// The order of a row's keys is that of the columns of `results --format csv`.
void add_measurement(Json& row, const Metrics& metrics, const Conditions& conditions) {
  const auto requests = std::ranges::find(metrics.values, "completed", &Metrics::Value::first);
  Metrics{{metrics.values.begin(), requests}}.write_to(row);
  if (conditions.contention) {
    for (const auto& [key, member] : contention_keys) {
      row[key] = std::round((*conditions.contention).*member * 1e4) / 1e4;
    }
  }
  if (conditions.may_be_cached) {
    row["may_be_cached"] = true;
  }
  metrics.write_to(row);
  if (conditions.accuracy) {
    add_accuracy(row, *conditions.accuracy);
  }
  add_texts(row, {{"power_source", conditions.power_source},
                  {"weights", conditions.reported_weights},
                  {"failure_class", conditions.failure_class},
                  {quantised_key, conditions.quantised_from},
                  {"slo", conditions.slo}});
  if (!conditions.slo.empty()) {
    row["slo_met"] = conditions.meets_slo;
  }
}

/// An SLO may limit any of these.
bool is_latency_statistic(std::string_view key) {
  return !key.starts_with("std_") &&
         is_among(key.substr(key.rfind('_') + 1), {"ttft", "tpot", "itl", "e2el", "intvty"});
}

std::string describe_offload(const std::optional<KvOffload>& offload) {
  if (!offload) {
    return "";
  }
  const double gigabytes = offload->labelled_gigabytes();
  return fmt::format("{}{}{}", gigabytes > 0 ? fmt::format("{:g} GB", gigabytes) : "size unknown",
                     offload->version.empty() ? "" : ", ", offload->version);
}

Conditions read_conditions(const Fields& row) {
  const auto text = [&](const char* key) {
    const Fields::Field* field = row.find(key);
    if (field == nullptr) {
      return std::string();
    }
    return field->kind == Fields::Kind::string ? std::string(field->string) : row.json_of(*field);
  };
  const auto is_true = [&](const char* key) { return to_lower(text(key)) == "true"; };
  Conditions conditions{text("image"),
                        text("model"),
                        text("recipe_fingerprint"),
                        text("router"),
                        text("kv_p2p_transfer"),
                        is_agentic(row) ? describe_offload(read_offload(row)) : "",
                        text("rehearsal"),
                        is_true("untuned"),
                        is_true("extrapolated"),
                        is_true("may_be_cached"),
                        text(quantised_key),
                        Contention(),
                        text("failure_class"),
                        text("slo"),
                        is_true("slo_met")};
  constexpr double highest_share = 0.99;
  for (const auto& [key, member] : contention_keys) {
    const Fields::Field* field = row.find(key);
    if (field != nullptr && field->kind == Fields::Kind::number) {
      (*conditions.contention).*member = std::clamp(field->number, 0.0, highest_share);
    }
  }
  return conditions;
}

/// InferenceX divides a fixed-length row's output among the decode GPUs alone, where there are any.
void derive_ratios(const Point& point, double allocated_gpus, Metrics& metrics) {
  if (const std::optional<double> output = metrics["output_tput_per_gpu"];
      output && !metrics["output_tput_per_working_gpu"]) {
    const bool counts_decoders = point.roles && !point.workload.scenario.is_agentic();
    const auto decoders = static_cast<double>(counts_decoders ? point.roles->decode_gpus : 0);
    metrics.set("output_tput_per_working_gpu",
                decoders > 0 ? *output * decoders / point.gpus() : *output);
  }
  for (const auto& [key, from] :
       {std::pair("tput_per_allocated_gpu", "tput_per_gpu"),
        std::pair("output_tput_per_allocated_gpu", "output_tput_per_working_gpu")}) {
    if (allocated_gpus >= 1 && metrics[from] && !metrics[key]) {
      metrics.set(key, *metrics[from] * point.gpus() / allocated_gpus);
    }
  }
}

}  // namespace

Sample sample_for(const Job& job) {
  const Setup& setup = job.setup;
  Conditions conditions{.image = setup.image,
                        .model = setup.model,
                        .recipe_fingerprint = job.recipe_fingerprint,
                        .kv_transfer = job.kv_transfer,
                        .kv_offload = describe_offload(job.topology.kv_offload),
                        .untuned = setup.untuned,
                        .extrapolated = setup.extrapolated};
  if (const auto& router = job.topology.router) {
    conditions.router = to_text({{"name", router->name}, {"version", router->version}});
  }
  if (setup.miniature) {
    const Job run = as_run(job);
    conditions.rehearsal = to_text({{"shape", setup.miniature->shape},
                                    {"framework", run.setup.framework},
                                    {"hw", run.setup.runner},
                                    {"isl", run.scenario.lengths.input},
                                    {"osl", run.scenario.lengths.output},
                                    {"conc", run.concurrency}});
  }
  return {.config_key = setup.config_key, .point = point_of(job), .conditions = conditions};
}

Metrics metrics_of(const Job& job, double total, double output, const Metrics& latencies,
                   double units_per_second) {
  // Where the roles are apart, each kind of token is divided among the GPUs that handle it.
  // An agentic row divides every kind among them all.
  const bool has_roles = job.roles && !job.scenario.is_agentic();
  const auto prefill = static_cast<double>(has_roles ? job.roles->prefill_gpus : job.gpus());
  const auto decode = static_cast<double>(has_roles ? job.roles->decode_gpus : 0);
  Metrics metrics{{{"tput_per_gpu", total / (prefill + decode)},
                   {"output_tput_per_gpu", output / (decode > 0 ? decode : prefill)},
                   {"input_tput_per_gpu", (total - output) / prefill}}};
  for (const auto& [key, time] : latencies.values) {
    metrics.set(key, time / units_per_second);
    if (contains(key, "tpot") && time > 0) {
      metrics.set(replace_all(key, "tpot", "intvty"), units_per_second / time);
    }
  }
  metrics.set_all({{{"power_metric_schema_version", 2}, {"power_valid", 0}}});
  return metrics;
}

Json labels_of(const Sample& sample) {
  const Point& point = sample.point;
  const Conditions& conditions = sample.conditions;
  if (point.workload.scenario.is_agentic()) {
    Json row = aggregate_of(sample);
    add_own_labels(row, sample);
    return row;
  }
  Json row = {{"hw", point.hardware},
              {"conc", point.concurrency},
              {"image", conditions.image},
              {"model", point.model},
              {"infmax_model_prefix", point.model_prefix},
              {"framework", point.framework},
              {"precision", point.precision},
              {"spec_decoding", point.topology.spec_decoding},
              {"disagg", point.disaggregated},
              {"recipe_fingerprint", conditions.recipe_fingerprint},
              {"isl", point.workload.scenario.lengths.input},
              {"osl", point.workload.scenario.lengths.output}};
  if (!conditions.router.empty()) {
    row["router"] = from_text(conditions.router);
  }
  add_texts(row, {{"kv_p2p_transfer", conditions.kv_transfer}});
  add_own_labels(row, sample);
  row.update(from_text(topology_of(point)));
  return row;
}

std::string row_of(const Sample& sample) {
  if (!sample.source_row.empty()) {
    return sample.source_row;
  }
  Json row = labels_of(sample);
  // InferenceX has the roles' hardware between the throughputs and the latencies.
  Metrics throughputs = sample.metrics;
  std::erase_if(throughputs.values,
                [](const auto& one) { return !one.first.ends_with("tput_per_gpu"); });
  throughputs.write_to(row);
  if (const auto& roles = sample.point.roles) {
    add_texts(row,
              {{"prefill_hw", roles->prefill.hardware}, {"decode_hw", roles->decode.hardware}});
  }
  add_measurement(row, sample.metrics, sample.conditions);
  return to_text(row);
}

Json exported_row_of(const Sample& sample) {
  Json row = from_text(row_of(sample));
  if (sample.point.workload.scenario.is_agentic()) {
    sample.metrics.write_to(row);  // An imported aggregate has its figures only in nested form.
  }
  const Json identity = from_text(identity_of(sample.point));
  for (const auto& [key, value] : identity.items()) {
    if (!row.contains(key)) {
      row[key] = value;
    }
  }
  row.update({{"status", name_of(sample.status)},
              {"reason", sample.reason},
              {"phase", sample.phase},
              {"run", sample.run},
              {"config_key", sample.config_key},
              {"repetition", sample.repetition},
              {"started_at", sample.started_at},
              {"folder", sample.folder},
              {"seconds", sample.seconds},
              {"job_id", sample.job_id},
              {"attempt", sample.attempt},
              {"point", short_id_of(key_of(sample.point))},
              {"num_working_gpu", std::llround(sample.point.gpus())}});
  for (const Metric& ratio : metrics_for<use::derived>) {
    if (const std::optional<double> value = sample.metrics[ratio.key]) {
      row[ratio.key] = *value;
    }
  }
  return row;
}

void read_measurement(const Fields& row, Sample& sample) {
  sample.conditions = read_conditions(row);
  Metrics& metrics = sample.metrics = {};
  if (sample.point.workload.scenario.is_agentic()) {
    metrics = metrics_in_aggregate(row);  // Our own flat keys, which are not rounded, replace them.
  }
  metrics.values.reserve(row.all().size() * 2 / 3);
  for (const Fields::Field& field : row.all()) {
    if (field.kind != Fields::Kind::number || field.number < 0) {
      continue;
    }
    if (is_latency_statistic(field.key) || find_metric(field.key) != nullptr) {
      metrics.set(field.key, field.number);
    }
    if (field.key.ends_with("_tpot") && field.number > 0) {
      if (const std::string key = replace_all(field.key, "tpot", "intvty"); !row.has(key)) {
        metrics.set(key, 1 / field.number);
      }
    }
  }
  const Fields::Field* allocated = row.find("num_allocated_gpu");
  derive_ratios(
      sample.point,
      allocated == nullptr ? 0 : parse_number(trim(allocated->string)).value_or(allocated->number),
      metrics);
}

Sample without_secrets(Sample sample) {
  // A label is never changed for happening to equal a variable's value.
  sample.point = without_secrets(sample.point);
  if (std::string row = SecretHider().in_json(row_of(sample)); row != sample.source_row) {
    read_measurement(Fields(row), sample);
    sample.source_row = std::move(row);
  }
  return without_secrets_beside_row(std::move(sample));
}

Sample without_secrets_beside_row(Sample sample) {
  SecretHider hider = SecretHider::of_environment();
  sample.provenance.json = hider.in_json(sample.provenance.json);
  sample.log_tail = hider.in_text(sample.log_tail);
  sample.reason = hider.in_text(sample.reason);
  return sample;
}

Metrics metrics_of_raw(const Job& job, const Json& raw) {
  constexpr std::string_view unit = "_ms";
  Metrics latencies;
  for (const auto& [key, value] : raw.items()) {
    if (key.ends_with(unit) && !value.is_null()) {
      latencies.set(key.substr(0, key.size() - unit.size()), value.get<double>());
    }
  }
  return metrics_of(job, raw.at("total_token_throughput"), raw.at("output_throughput"), latencies,
                    1000);
}

}  // namespace infersweep::results
