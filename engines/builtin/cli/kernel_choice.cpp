#include "engine_cli/kernel_choice.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/version.hpp"
#include "gpu/modules.hpp"
#include "platform/machine.hpp"
#include "tuning/measuring.hpp"

namespace infersweep::engine_cli {
namespace {

/// The module's bytes tell apart builds from edited sources, which share a commit.
std::string identity_of(const DeviceFlags& flags, const kernels::DeviceInfo& device) {
  return join(
      std::vector<std::string>{
          summarise(device), kernels::gpu::load_module(flags.device).driver(), gpu_driver(),
          version(), source_commit(),
          std::to_string(stable_hash(read_file(module_path(flags.device), 1024 * mebibyte)))},
      "\n");
}

}  // namespace

tuning::Chosen choose_kernels(const DeviceFlags& flags, int gpu, kernels::Device& device,
                              const std::vector<tuning::Request>& requests,
                              const std::function<void(std::string_view)>& log) {
  if (!flags.tunes()) {
    return {};
  }
  tuning::Chosen chosen = tuning::choose_kernels(
      requests, {.identity = identity_of(flags, device.info()),
                 .child = {program_folder() / "infersweep-engine", "tune", "--device", flags.device,
                           "--gpu-tiles", flags.gpu_tiles, "--gpu-library", flags.gpu_library,
                           "--gpu", std::to_string(gpu)},
                 .pinned = flags.gpu_choices,
                 .log = log});
  device.choose(chosen.choices);
  for (const std::string& fallback : chosen.fallbacks) {
    log("warning: " + fallback);
  }
  return chosen;
}

void add_choices(const tuning::Chosen& chosen, Json& facts) {
  if (!chosen.choices.empty()) {
    facts["kernel_choices"] = chosen.choices;
  }
  for (const std::string& fallback : chosen.fallbacks) {
    facts["fallbacks"].push_back(fallback);
  }
}

int run_tune(const DeviceFlags& device_flags, const TuneFlags& flags) {
  tuning::Journal journal(flags.journal);
  tuning::measure_candidates(*open_device(device_flags, flags.gpu),
                             tuning::request_from_bytes(read_file(flags.request, mebibyte)),
                             journal);
  return 0;
}

}  // namespace infersweep::engine_cli
