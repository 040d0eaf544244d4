#include "outcome/provenance.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/version.hpp"
#include "job/job_load.hpp"
#include "job/rehearsal.hpp"
#include "outcome/stored_job.hpp"
#include "plan/flag_fit.hpp"
#include "platform/machine.hpp"

namespace infersweep::sweep {
namespace {

/// A whole environment would hold more that is private than is useful.
bool bears_on_speed(std::string_view variable) {
  static const std::vector<std::string_view> starts = split(
      "AITER_ AMD_ ATEN_ ATOM_ CUBLAS CUDA_ CUDNN DG_ DNNL_ DYN_ FI_ FLASHINFER_ GGML_ "
      "GLIBC_TUNABLES GLOO_ GOMP_ GPU_ HIP HSA_ INFERSWEEP_ I_MPI_ KMP_ LD_ LLAMA_ LMCACHE_ "
      "MALLOC_ MC_ MIOPEN_ MKL_ MOONCAKE_ MORI_ NCCL_ NIXL_ NVIDIA_TF32 NVSHMEM_ NVTE_ OMPI_MCA_ "
      "OMP_ ONEDNN_ OPENBLAS_ PYTHONOPTIMIZE PYTHONPATH PYTORCH_ RAYON_ RAY_ RCCL_ ROCBLAS_ ROCM_ "
      "ROCR_ SAFETENSORS_ SGLANG_ SGL_ TCMALLOC_ TLLM_ TOKENIZERS_ TORCH TRITON_ TRTLLM_ UCX_ "
      "USE_ROCM_ VLLM_",
      ' ');
  // These differ from launch to launch, and the processes' GPUs say more.
  const bool is_placement =
      variable.ends_with("_VISIBLE_DEVICES") ||
      is_among(variable, {"CUDA_DEVICE_ORDER", "GPU_DEVICE_ORDINAL", "INFERSWEEP_LOCK_DIR",
                          "INFERSWEEP_SITE", runners::launch_variable});
  return !is_placement && std::ranges::any_of(starts, [&](std::string_view start) {
    return variable.starts_with(start);
  });
}

Json load_of(const Job& job, const Outcome& outcome) {
  Json load = Json::object();
  for (const auto& [name, values] : job.setup.load) {
    load[name] = values.size() == 1 ? Json(values.front()) : Json(values);
  }
  if (const auto& measured = outcome.load) {
    // The server's speed decides how many requests a replay sends, so that is no part of a launch.
    if (!measured->replay && !load_options_of(job).replay.duration) {
      load.erase("num-prompts");
      load.erase("num-warmups");
      load.update({{"num_prompts", measured->measurement.planned_requests},
                   {"num_warmups", measured->warm_ups}});
    }
    load["prompt_form"] = measured->prompts_were_text ? "text" : "ids";
    if (measured->dataset_fingerprint) {
      load["dataset_fingerprint"] = fmt::format("{:016x}", *measured->dataset_fingerprint);
    }
  }
  return load;
}

Json process_of(const runners::StartedProcess& process, const Placement& placement) {
  Json record = {{"name", process.name},
                 {"argv", process.command.argv},
                 {"environment", process.command.environment},
                 {"port", process.endpoint.port},
                 {"address", process.endpoint.host},
                 {"host", placement.nodes.at(process.node).host},
                 {"gpus", to_vector(process.gpus, &runners::Gpu::name)}};
  if (process.seats.size() > 1) {
    record["hosts"] = to_vector(process.seats, [&](const runners::Seat& seat) {
      return placement.nodes.at(seat.node).host;
    });
  }
  if (!process.files.empty()) {
    record["files"] = process.files;
  }
  if (!process.scratch.empty()) {
    record["scratch"] = process.scratch;
  }
  if (!process.endpoint.more_ports.empty()) {
    record["more_ports"] = process.endpoint.more_ports;
  }
  if (!process.setup.empty()) {
    record.update({{"setup", process.setup}, {"installed", process.installed}});
  }
  if (!process.flag_changes.empty()) {
    record["flag_changes"] = process.flag_changes;
  }
  if (!process.home.empty()) {
    record["runs_in"] = process.home;
  }
  if (!process.image.digest.empty()) {
    record["image_digest"] = process.image.digest;
  }
  return record;
}

void add_placement(Json& provenance, const Outcome& outcome, const Placement& placement) {
  Json& record = provenance["placement"] = {
      {"launch", placement.launch}, {"turn", placement.turn}, {"folder", placement.folder}};
  if (!placement.cluster_job.id.empty()) {
    record.update(
        {{"slurm_job", placement.cluster_job.id}, {"slurm_nodes", placement.cluster_job.nodes}});
  }
  for (const runners::Survey& node : placement.nodes) {
    record["nodes"].push_back({{"host", node.host},
                               {"cpu", node.cpu},
                               {"cores", node.cpus},
                               {"os", node.system},
                               {"gpu_driver", node.gpu_driver}});
  }
  std::set<std::string> digests;
  for (const runners::StartedProcess& process : outcome.processes) {
    provenance["processes"].push_back(process_of(process, placement));
    digests.insert(process.image.digest);
    if (!process.venv.empty()) {
      provenance["venv"] = process.venv;
    }
  }
  if (digests.erase("") == 0) {
    provenance["environment"] = Json::object();  // A container inherits none of ours.
  }
  provenance["environment"].update(placement.site_variables);
  if (!digests.empty()) {
    provenance["image_digest"] = join({digests.begin(), digests.end()}, " ");
  }
}

}  // namespace

std::vector<std::string> notes_on_flags(const std::vector<runners::StartedProcess>& processes) {
  std::vector<std::string> notes;
  for (const runners::StartedProcess& process : processes) {
    for (const auto& [flag, replacement] : process.flag_changes) {
      notes.push_back(
          fmt::format("{}: {}", process.name, plan::describe_change(flag, replacement)));
    }
    if (!process.why_unchecked.empty()) {
      notes.push_back(fmt::format("{}: its flags were not checked, since {}", process.name,
                                  process.why_unchecked));
    }
  }
  return notes;
}

std::map<std::string, std::string> inherited_variables() {
  std::map<std::string, std::string> variables = environment_variables();
  std::erase_if(variables, [](const auto& variable) { return !bears_on_speed(variable.first); });
  return variables;
}

results::Provenance provenance_of_machine() {
  return {to_text({{"infersweep", version()},
                   {"infersweep_commit", source_commit()},
                   {"machine",
                    {{"host", host_name()},
                     {"cpu", cpu_name()},
                     {"cpus", usable_cpus()},
                     {"os", operating_system()},
                     {"gpu_driver", gpu_driver()}}},
                   {"environment", inherited_variables()}})};
}

results::Provenance provenance_of(const Job& job, const Outcome& outcome) {
  Job run = as_run(job);
  if (job.setup.miniature && outcome.placement) {
    run.setup.model_path = outcome.placement->folder;
  }
  Json provenance = from_text(provenance_of_machine().json);
  provenance.update({{"model_revision", outcome.model_commit},
                     {"engine", from_text(outcome.engine)},
                     {"load", load_of(run, outcome)},
                     {"notes", outcome.load ? Json(outcome.load->validity.notes) : Json::array()},
                     {"processes", Json::array()},
                     {"resume_hash", outcome.resume_hash}});
  for (const std::string& note : notes_on_flags(outcome.processes)) {
    provenance["notes"].push_back(note);
  }
  for (const std::string& note : outcome.plan.origin.notes) {
    provenance["notes"].push_back(note);
  }
  if (!outcome.served_model.empty() && outcome.served_model != run.setup.model) {
    provenance["served_model"] = outcome.served_model;
    run.setup.load.try_emplace("served-model-name", 1, outcome.served_model);
  }
  if (outcome.placement) {
    add_placement(provenance, outcome, *outcome.placement);
  }
  if (!run.setup.url.empty()) {
    provenance["url"] = run.setup.url;
  }
  if (outcome.load) {
    const load::Measurement& window = outcome.load->measurement;
    for (const auto& [worker, log] : outcome.telemetry) {
      provenance["metrics"][worker] =
          log.figures(window.start_unix, window.start_unix + window.seconds);
    }
    provenance["load_command"] =
        bench_command_of(run, outcome.server_url, outcome.load->prompt_seed);
  }
  record_job(provenance, job, outcome);
  return {to_text(provenance)};
}

}  // namespace infersweep::sweep
