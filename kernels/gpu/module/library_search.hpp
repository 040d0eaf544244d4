#pragma once

#include <string>
#include <vector>

namespace infersweep::kernels::gpu::vendor {

/// Returns the names and paths under which to try a vendor's library, in order: the system's search
/// path, the vendor's toolkit, and then the places where conda and pip put it. `files` are the
/// library's file names, the most wanted first.
std::vector<std::string> places_of_library(const std::vector<std::string>& files);

}  // namespace infersweep::kernels::gpu::vendor
