#pragma once

#include <memory>
#include <string>

#include "gpu/libraries.hpp"

namespace infersweep::kernels::gpu::vendor {

/// What a library works with. All libraries share the stream, and so can share the workspace.
struct LibraryPlace {
  void* stream;
  void* workspace;
  std::size_t workspace_bytes;
  int compute_units;
};

/// The GPU's context must be current for every call. Failures throw std::runtime_error. Until run()
/// is called, a library only tells its version, so one that is passed over can do no harm.
template <class Work>
class VendorLibrary {
 public:
  virtual ~VendorLibrary() = default;
  [[nodiscard]] virtual std::string name() const = 0;

  /// Returns false, having done nothing, if the library has no kernel for this shape.
  virtual bool run(const Work& work) = 0;
};

/// CUTLASS and cuDNN need headers that a build may lack, so each has a file of its own beside the
/// module. That exports a function of this type, whose result the caller owns. The number in the
/// function's name changes with this file and with libraries.hpp.
template <class Work>
using OpenLibrary = VendorLibrary<Work>* (*)(const LibraryPlace& place);

// These throw if the library is missing. The last two return null if the chip has no use for it.

std::unique_ptr<VendorLibrary<DenseProduct>> open_product_library(const LibraryPlace& place);
std::unique_ptr<VendorLibrary<GroupedProduct>> open_expert_library(const LibraryPlace& place,
                                                                   const std::string& architecture);
std::unique_ptr<VendorLibrary<DenseAttention>> open_attention_library(
    const LibraryPlace& place, const std::string& architecture);

/// Returns whether the product library, which must be open, takes FP8 on this chip.
bool has_fp8_products(const std::string& architecture);

}  // namespace infersweep::kernels::gpu::vendor
