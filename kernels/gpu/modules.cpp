#include "gpu/modules.hpp"

#include "core/error.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "platform/shared_library.hpp"

namespace infersweep::kernels::gpu {

const Module& load_module(std::string_view back_end) {
  const fs::path path = module_path(back_end);
  if (!is_file(path)) {
    fail(
        "there is no {} module at {}; scripts/build makes one where it finds {} and a GPU, or with "
        "--all-gpus",
        back_end, path.string(),
        back_end == "cuda" ? "nvcc" : "ROCm (or the packages of scripts/install-hip)");
  }
  const Module* module = nullptr;
  try {
    module = SharedLibrary({path.string()}).require<const Module* (*)()>(Module::entry_point)();
  } catch (const std::runtime_error& error) {
    fail("the {} module cannot be loaded: {}", back_end, error.what());
  }
  if (module->interface != Module::current_interface) {
    fail("{} belongs to another version of infersweep; build it again", path.string());
  }
  return *module;
}

std::unique_ptr<Device> open_device(std::string_view back_end, int index, const Options& options) {
  try {
    return make_device(load_module(back_end).open(index), options);
  } catch (const std::runtime_error& error) {
    fail("cannot use the {} device: {}", back_end, error.what());
  }
}

}  // namespace infersweep::kernels::gpu
