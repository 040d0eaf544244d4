#pragma once

#include <string_view>

namespace infersweep::plan {

enum class SlurmProgram { sbatch, srun };

/// A plan may not give an option that runs a command, or without which its job could not be
/// followed or its processes placed. Returns the one that `name`, such as "--nodes", is or
/// abbreviates, or "".
std::string_view reserved_option_for(SlurmProgram program, std::string_view name);

}  // namespace infersweep::plan
