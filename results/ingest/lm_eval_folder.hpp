#pragma once

#include <filesystem>

#include "ingest/record.hpp"

namespace infersweep::ingest {

inline constexpr const char* eval_labels_file = "meta_env.json";

/// Visits the scores of the newest lm-eval result, for each concurrency, in the folder of `labels`.
void read_lm_eval_folder(const std::filesystem::path& labels, const Visit& visit);

}  // namespace infersweep::ingest
