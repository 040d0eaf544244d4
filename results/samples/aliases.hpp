#pragma once

// One spelling for each name. Keys in databases rest on these, so a change needs a migration.

#include <string>
#include <string_view>

namespace infersweep::results {

/// "b200" of "cluster:B200-dgxc_03". An unknown name loses only its site's and engine's endings.
std::string canonical_hardware(std::string_view label);

/// "gptoss120b" of "gptoss-fp4"
std::string canonical_model_prefix(std::string_view prefix);

/// "dsr1" of "/models/DeepSeek-R1-0528-FP4". Empty for a model that InferenceX has no table for.
std::string prefix_of_served_model(std::string_view model);

/// "trt" of "TRTLLM"
std::string canonical_framework(std::string_view framework);

/// "fp4" of "NVFP4"
std::string canonical_precision(std::string_view precision);

}  // namespace infersweep::results
