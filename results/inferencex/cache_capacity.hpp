#pragma once

#include <filesystem>
#include <optional>
#include <vector>

namespace infersweep::results {

/// Returns how many tokens the servers' KV caches hold, going by what vLLM and SGLang log as they
/// start. A log that does not exist says nothing.
std::optional<double> cache_capacity_in(const std::vector<std::filesystem::path>& logs);

}  // namespace infersweep::results
