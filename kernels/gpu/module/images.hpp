#pragma once

#include <vector>

namespace infersweep::kernels::gpu::vendor {

/// The two builds of the kernels for one target, as ELF files in the module's own memory.
struct Images {
  const char* target;
  const void* native;
  const void* portable;
};

/// Returns the images, the oldest target first. The build writes the definition from images.cpp.in.
std::vector<Images> embedded_images();

}  // namespace infersweep::kernels::gpu::vendor
