#pragma once

#include <string_view>

#include "diagnosis/phase.hpp"
#include "runners/failure.hpp"

namespace infersweep::sweep {

/// This much of a log's end is shown or kept.
inline constexpr std::size_t log_tail_bytes = 4096;

/// Corrects the class of a failure from what the engine's processes logged meanwhile, and adds the
/// cause to its reason. Only the memory that holds the model makes it `out_of_memory`, which is the
/// GPUs' if the job `uses_gpus`. A limit or fault of the site makes it `allocation`.
runners::Failure diagnose(runners::Failure failure, std::string_view logs, bool uses_gpus);

/// Corrects the class of a failure that Slurm imposed while the worker was in `phase`. Slurm's
/// OUT_OF_MEMORY is about host memory, whatever used it.
runners::Failure diagnose_imposed(runners::Failure failure, Phase phase, bool uses_gpus);

}  // namespace infersweep::sweep
