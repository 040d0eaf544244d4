// Loads our adapters to CUTLASS and cuDNN.

#include <stdexcept>

#include "gpu/module/driver.hpp"
#include "gpu/module/library_search.hpp"
#include "gpu/module/vendor_library.hpp"

namespace infersweep::kernels::gpu::vendor {
namespace {

/// The module's run path finds the file beside it.
template <class Work>
OpenLibrary<Work> find_adapter(const std::string& name) {
  try {
    return SharedLibrary({"libinfersweep-with-" + name + ".so"})
        .require<OpenLibrary<Work>>("infersweep_open_library_1");
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string(error.what()) +
                             "; scripts/build --gpu-libraries builds it");
  }
}

}  // namespace

std::unique_ptr<VendorLibrary<GroupedProduct>> open_expert_library(
    const LibraryPlace& place, const std::string& architecture) {
  if (architecture != "sm_90") {
    return nullptr;
  }
  return std::unique_ptr<VendorLibrary<GroupedProduct>>(
      find_adapter<GroupedProduct>("cutlass")(place));
}

std::unique_ptr<VendorLibrary<DenseAttention>> open_attention_library(
    const LibraryPlace& place, const std::string& architecture) {
  // Before Hopper, cuDNN uses the same matrix instructions as we do.
  if (!architecture.starts_with("sm_") || std::stoi(architecture.substr(3)) < 90) {
    return nullptr;
  }
  // cuDNN compiles its attention with NVRTC, which it finds only by name or already loaded.
  const SharedLibrary compiler(places_of_library({"libnvrtc.so.13", "libnvrtc.so.12"}));
  const SharedLibrary cudnn(places_of_library({"libcudnn.so.9"}), SharedLibrary::Scope::global);
  return std::unique_ptr<VendorLibrary<DenseAttention>>(
      find_adapter<DenseAttention>("cudnn")(place));
}

}  // namespace infersweep::kernels::gpu::vendor
