#pragma once

// An entry's `load:` block.

#include <filesystem>

#include "matrix/job.hpp"
#include "matrix/schema.hpp"

namespace infersweep::matrix {

schema::ShapePointer load_block_shape();

/// The block must be sound. A path that exists beside `file` is made absolute.
LoadSettings read_load_block(const YamlNode& block, const std::filesystem::path& file);

/// A sweep's defaults, which are InferenceX's, then the job's settings and its point. The server's
/// address is left for the caller. A rehearsal has those of its shortened load.
LoadOptions load_options_of(const Job& job);

/// The `infersweep bench` command that sends that load.
std::vector<std::string> bench_command_of(const Job& job, const std::string& base_url,
                                          std::uint64_t prompt_seed);

}  // namespace infersweep::matrix
