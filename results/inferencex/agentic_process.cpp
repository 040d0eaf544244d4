#include "inferencex/agentic_process.hpp"

#include "core/error.hpp"
#include "core/strings.hpp"
#include "inferencex/agentic_row.hpp"
#include "inferencex/aiperf_folder.hpp"
#include "inferencex/identity.hpp"
#include "inferencex/power_validation.hpp"
#include "inferencex/result_row.hpp"
#include "platform/files.hpp"

namespace infersweep::results {
namespace {

power::BenchmarkWindow window_of_replay(const ReplayLog& log) {
  const auto span = log.span();
  if (!span) {
    return {};
  }
  const double start = static_cast<double>(span->first) / 1e9;
  const double end = static_cast<double>(span->second) / 1e9;
  return {start,
          end,
          end - start,
          std::ssize(log.requests),
          std::llround(log.total(&ReplayedRequest::input_tokens).value_or(0)),
          std::llround(log.total(&ReplayedRequest::output_tokens).value_or(0))};
}

/// Throws, naming the file, unless it holds an agentic aggregate.
std::string read_aggregate_text(const fs::path& file) {
  std::string text = read_json_text(file);
  try {
    const Fields row(text);
    if (!row.has("request_metrics")) {
      fail("it has no 'request_metrics', so it is no agentic aggregate");
    }
    check_aggregate(row);
    read_point(row);
  } catch (const Error& error) {
    fail("{}: {}", file.string(), error.what());
  }
  return text;
}

}  // namespace

ProcessedReplay process_replay(const JobVariables& variables) {
  const Job& job = variables.job;
  const AiperfResult client = read_aiperf_folder(variables.result_folder);
  Sample sample = sample_for(job);
  sample.conditions.replay =
      to_text(replay_figures_of(job, client.log, client.scraped, client.logged_capacity));
  ProcessedReplay processed{.fault = replay_fault(client.succeeded, client.failed)};
  processed.aggregate = aggregate_of(sample);
  if (variables.requires_power || (!job.roles && is_file(variables.power_log))) {
    const power::Energy energy =
        job.roles
            ? power::Energy{.reasons = {"multinode_telemetry_unsupported"}}
            : power::measure_energy(variables.power_log, window_of_replay(client.log), job.gpus());
    processed.aggregate["power_metric_schema_version"] = 2;
    power::metrics_of(energy).write_to(processed.aggregate);
    processed.power_validation = power_validation_of(energy, "profile_export.jsonl");
    processed.power_problem = join(energy.reasons, ", ");
  }
  return processed;
}

Sample sample_from_aggregate(const Job& job, const fs::path& file) {
  const std::string text = read_aggregate_text(file);
  const Fields row(text);
  Sample sample = sample_for(job);
  if (const auto counted = read_point(row).roles; counted && sample.point.roles) {
    // Its figures for each GPU rest on these.
    sample.point.roles->prefill_gpus = counted->prefill_gpus;
    sample.point.roles->decode_gpus = counted->decode_gpus;
  }
  Sample measured = sample;
  read_measurement(row, measured);
  sample.metrics = measured.metrics;
  for (const Fields::Field& field : row.all()) {
    const bool is_power =
        contains(field.key, "joules") || field.key.ends_with("_w") || field.key.ends_with("_j");
    if (is_power && field.kind == Fields::Kind::number) {
      sample.metrics.set(field.key, field.number);
    }
  }
  sample.conditions.replay = to_text(replay_figures_in(parse_in_order(text, file.string())));
  return sample;
}

std::string fault_in_aggregate(const Job& job, const fs::path& file) {
  const std::string text = read_aggregate_text(file);
  const Fields row(text);
  const auto back_end_of = [](const Topology& topology) {
    return topology.kv_offload ? topology.kv_offload->back_end : "none";
  };
  if (const std::string used = back_end_of(read_point(row).topology);
      used != back_end_of(job.topology)) {
    return fmt::format("the launcher offloaded KV to '{}', not to '{}'", used,
                       back_end_of(job.topology));
  }
  const Metrics metrics = metrics_in_aggregate(row);
  const std::string fault =
      replay_fault(metrics["completed"].value_or(0), metrics["failed"].value_or(0));
  return fault.empty() && !(metrics["tput_per_gpu"] > 0.0) ? "the launcher's load got no tokens"
                                                           : fault;
}

}  // namespace infersweep::results
