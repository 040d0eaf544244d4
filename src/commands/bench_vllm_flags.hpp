#pragma once

// What `bench` does for a command line that was written for `vllm bench serve`.

#include <span>
#include <string>
#include <vector>

#include "job/load_options.hpp"

namespace infersweep::cli {

/// Respells --num_prompts and the like in place, as vLLM does. Throws UsageError, with the reason,
/// for a flag of vLLM's that `bench` cannot honour.
void take_vllm_spellings(std::span<char*> arguments);

/// Says where these flags give another load here than they would in vLLM's client.
std::vector<std::string> differences_from_vllm(const LoadSettings& flags,
                                               const LoadOptions& options);

}  // namespace infersweep::cli
