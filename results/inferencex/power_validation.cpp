#include "inferencex/power_validation.hpp"

#include <nlohmann/json.hpp>

namespace infersweep::results {
namespace {

Json json_of(const power::BenchmarkWindow& window) {
  return {{"start_time_unix", window.start},
          {"end_time_unix", window.end},
          {"reported_duration_s", window.reported_seconds},
          {"integration_duration_s", window.end - window.start},
          {"completed", window.requests},
          {"total_input_tokens", window.input_tokens},
          {"total_output_tokens", window.output_tokens}};
}

}  // namespace

Json power_validation_of(const power::Energy& energy, const std::string& raw_file) {
  Json names = Json::array();
  Json readings = Json::object();
  Json gaps = Json::object();
  Json joules = Json::object();
  Json issues = Json::object();
  for (const auto& [name, gpu] : energy.gpus) {
    names.push_back(name);
    readings[name] = gpu.readings;
    gaps[name] = gpu.longest_gap;
    if (gpu.joules) {
      joules[name] = *gpu.joules;
    } else {
      issues[name] = Json::array({gpu.reason});
    }
  }
  Json metrics = Json::object();
  power::metrics_of(energy, 6).write_to(metrics);
  metrics.erase("power_valid");
  return {{"schema_version", 1},
          {"power_valid", energy.reasons.empty()},
          {"reasons", energy.reasons},
          {"telemetry_source", energy.source},
          {"benchmark_result", raw_file},
          {"benchmark_window", energy.window ? json_of(*energy.window) : Json()},
          {"integration_method", "per_device_trapezoidal_with_linear_boundary_interpolation"},
          {"expected_gpu_count", energy.expected_gpus},
          {"observed_gpu_count", energy.gpus.size()},
          {"observed_gpu_ids", names},
          {"per_gpu_sample_counts", readings},
          {"per_gpu_max_sample_gap_s", gaps},
          {"per_gpu_energy_j", joules},
          {"device_issues", issues},
          {"accumulator_check", nullptr},
          {"metrics", metrics}};
}

}  // namespace infersweep::results
