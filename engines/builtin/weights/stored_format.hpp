#pragma once

#include <string>

#include "text/model_source.hpp"

namespace infersweep::weights {

/// Returns "bf16", "fp16" or "fp32": the type that most of a plain checkpoint's numbers have.
std::string stored_format_of(text::ModelSource& model);

}  // namespace infersweep::weights
