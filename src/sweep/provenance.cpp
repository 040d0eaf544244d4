#include "sweep/provenance.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/strings.hpp"
#include "base/version.hpp"
#include "matrix/load_block.hpp"
#include "sweep/stored_job.hpp"

namespace infersweep::sweep {
namespace {

/// A whole environment would hold more that is private than is useful.
bool bears_on_speed(std::string_view variable) {
  constexpr std::array starts = {"AITER_", "ATOM_",  "CUBLAS",      "CUDA_", "GGML_",   "GPU_",
                                 "HIP_",   "HSA_",   "INFERSWEEP_", "LD_",   "MALLOC_", "MKL_",
                                 "NCCL_",  "OMP_",   "PYTORCH_",    "RCCL_", "ROCR_",   "SGLANG_",
                                 "TLLM_",  "TORCH_", "TRTLLM_",     "UCX_",  "VLLM_"};
  return std::ranges::any_of(starts,
                             [&](const char* start) { return variable.starts_with(start); });
}

std::string gpu_driver() {
  std::vector<std::string> drivers;
  for (const char* module : {"nvidia", "amdgpu"}) {
    if (const fs::path file = fs::path("/sys/module") / module / "version"; is_file(file)) {
      drivers.push_back(fmt::format("{} {}", module, last_line(read_head(file, 256))));
    }
  }
  return join(drivers, ", ");
}

Json load_of(const matrix::Job& job, const Outcome& outcome) {
  Json load = Json::object();
  for (const auto& [name, values] : job.setup.load) {
    load[name] = values.size() == 1 ? Json(values.front()) : Json(values);
  }
  if (const auto& point = outcome.point) {
    load.erase("num-prompts");
    load.erase("num-warmups");
    load.update({{"num_prompts", point->measurement.planned_requests},
                 {"num_warmups", point->warm_ups},
                 {"prompt_form", point->prompts_were_text ? "text" : "ids"}});
    if (point->dataset_fingerprint) {
      load["dataset_fingerprint"] = fmt::format("{:016x}", *point->dataset_fingerprint);
    }
  }
  return load;
}

}  // namespace

Json provenance_of_machine() {
  Json inherited = Json::object();
  for (const auto& [name, value] : environment_variables()) {
    if (bears_on_speed(name)) {
      inherited[name] = value;
    }
  }
  return {{"infersweep", version()},
          {"infersweep_commit", source_commit()},
          {"machine",
           {{"host", host_name()},
            {"cpu", cpu_name()},
            {"cpus", usable_cpus()},
            {"os", operating_system()},
            {"gpu_driver", gpu_driver()}}},
          {"environment", inherited}};
}

Json provenance_of(const matrix::Job& job, const Outcome& outcome) {
  Json processes = Json::array();
  for (const runners::StartedProcess& process : outcome.processes) {
    processes.push_back({{"name", process.name},
                         {"argv", process.command.argv},
                         {"environment", process.command.environment},
                         {"port", process.endpoint.port}});
  }
  Json provenance = provenance_of_machine();
  provenance.update({{"model_revision", outcome.model_commit},
                     {"engine", Json::parse(outcome.engine)},
                     {"load", load_of(job, outcome)},
                     {"notes", outcome.point ? Json(outcome.point->verdict.notes) : Json::array()},
                     {"processes", processes}});
  if (outcome.point) {
    provenance["load_command"] =
        matrix::bench_command_of(job, outcome.server_url, outcome.point->prompt_seed);
  }
  record_job(provenance, job, outcome);
  return provenance;
}

}  // namespace infersweep::sweep
