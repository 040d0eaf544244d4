#pragma once

#include <limits>
#include <string>
#include <vector>

#include "json/json.hpp"
#include "model/step_item.hpp"

namespace infersweep::server {

/// What a request gets for the fields that it leaves out.
struct SamplingDefaults {
  double temperature = 1;
  int top_k = 0;
  double top_p = 1;
  double min_p = 0;
  double repetition_penalty = 1;
  model::OutputPenalties penalties;
  int max_tokens = std::numeric_limits<int>::max();
  std::vector<std::string> stop_strings;
};

/// Reads a generation_config.json.
SamplingDefaults read_sampling_defaults(const JsonField& file);

/// Throws an Error if that file recommends a setting which the engine lacks, since every ordinary
/// request would then get other output than the model's authors meant.
void refuse_unimplemented_defaults(const JsonField& file);

/// Reads that field of a request or of a generation_config.json.
double read_repetition_penalty(const JsonField& object, double fallback);

/// Reads presence_penalty and frequency_penalty from either.
model::OutputPenalties read_output_penalties(const JsonField& object,
                                             const model::OutputPenalties& fallback);

}  // namespace infersweep::server
