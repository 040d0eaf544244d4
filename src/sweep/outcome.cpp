#include "sweep/outcome.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/version.hpp"
#include "load/raw_result.hpp"
#include "results/aggregate.hpp"
#include "results/listing.hpp"

namespace infersweep::sweep {
namespace {

Json raw_result_of(const matrix::Job& job, const Outcome& outcome) {
  Json raw = load::raw_result(*outcome.measurement, job.setup.framework, job.setup.model);
  raw["weights"] = job.setup.weights();
  return raw;
}

Json provenance_of(const Outcome& outcome) {
  Json processes = Json::array();
  for (const runners::StartedProcess& process : outcome.processes) {
    processes.push_back({{"name", process.name},
                         {"argv", process.command.argv},
                         {"environment", process.command.environment}});
  }
  return {{"infersweep", version()},
          {"machine",
           {{"host", host_name()},
            {"cpu", cpu_name()},
            {"cpus", usable_cpus()},
            {"os", operating_system()}}},
          {"model_revision", outcome.model_commit},
          {"engine", Json::parse(outcome.engine)},
          {"load", {{"num_prompts", outcome.workload.requests}, {"num_warmups", outcome.warm_ups}}},
          {"processes", processes}};
}

}  // namespace

results::Sample sample_of(const matrix::Job& job, const Outcome& outcome) {
  const bool failed = outcome.status == results::Status::failed;
  return {.config_key = job.setup.config_key,
          .status = outcome.status,
          .phase = failed ? outcome.phase : "",
          .reason = outcome.reason,
          .log_tail = outcome.log_tail,
          .started_at = format_utc(outcome.start_unix),
          .seconds = outcome.seconds,
          .folder = outcome.folder.string(),
          .identity = to_text(results::identity_of(job, outcome.workload.range_ratio)),
          .aggregate =
              to_text(results::aggregate_row(job, failed ? Json() : raw_result_of(job, outcome))),
          .provenance = to_text(provenance_of(outcome))};
}

std::vector<results::RequestRow> request_rows(const Outcome& outcome) {
  std::vector<results::RequestRow> rows;
  if (outcome.measurement) {
    for (const load::Record& record : outcome.measurement->records) {
      rows.push_back({record.sent, record.first_token, record.last_token, record.input_tokens,
                      record.output_tokens, record.error});
    }
  }
  return rows;
}

void write_result_files(const matrix::Job& job, const Outcome& outcome,
                        const results::Sample& sample) {
  if (outcome.folder.empty()) {
    return;
  }
  if (outcome.measurement) {
    write_file(outcome.folder / "raw.json", to_text(raw_result_of(job, outcome)) + "\n");
  }
  write_file(outcome.folder / "result.json", results::list_as_json({&sample, 1}));
}

std::string summarise(const results::Sample& sample) {
  if (sample.status == results::Status::failed) {
    return fmt::format("failed in {}: {}", sample.phase, sample.reason);
  }
  const double throughput = Json::parse(sample.aggregate).at("tput_per_gpu");
  return fmt::format("{}, {:.1f} tok/s{}", results::name_of(sample.status), throughput,
                     sample.reason.empty() ? "" : "; " + sample.reason);
}

}  // namespace infersweep::sweep
