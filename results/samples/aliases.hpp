#pragma once

// One spelling for each name. Keys in databases rest on these, so a change needs a migration.

#include <string>
#include <string_view>

namespace infersweep::results {

/// Returns "b200" for "cluster:B200-dgxc_03". An unknown name loses only site and engine endings.
std::string canonical_hardware(std::string_view label);

/// Returns "gptoss120b" for "gptoss-fp4".
std::string canonical_model_prefix(std::string_view prefix);

/// Returns "dsr1" for "/models/DeepSeek-R1-0528-FP4", or "" if InferenceX has no table for it.
std::string prefix_of_served_model(std::string_view model);

/// Returns "trt" for "TRTLLM".
std::string canonical_framework(std::string_view framework);

/// Returns "fp4" for "NVFP4".
std::string canonical_precision(std::string_view precision);

}  // namespace infersweep::results
