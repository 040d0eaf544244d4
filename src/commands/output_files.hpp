#pragma once

// No output may take the place of an input.

#include <filesystem>
#include <vector>

namespace infersweep::cli {

/// Throws if `output` is one of `inputs` under any name, or is a file in one that is a folder.
void refuse_overwriting(const std::filesystem::path& output,
                        const std::vector<std::filesystem::path>& inputs);

/// Throws unless a report or a recipe can be written to `output`. It may not be one of `inputs` or
/// a part of the database, and it may not replace a file of a kind that is never a page.
void check_page_file(const std::filesystem::path& output, const std::filesystem::path& database,
                     const std::vector<std::filesystem::path>& inputs);

}  // namespace infersweep::cli
