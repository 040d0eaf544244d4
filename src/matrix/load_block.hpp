#pragma once

// An entry's `load:` block.

#include <filesystem>

#include "job/job.hpp"
#include "yaml/schema.hpp"

namespace infersweep::matrix {

schema::ShapePointer load_block_shape();

/// The block must be sound. A path that exists beside `file` is made absolute.
LoadSettings read_load_block(const YamlNode& block, const std::filesystem::path& file);

}  // namespace infersweep::matrix
