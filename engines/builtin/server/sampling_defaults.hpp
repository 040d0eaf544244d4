#pragma once

#include <limits>
#include <map>
#include <string>
#include <vector>

#include "base/json.hpp"

namespace infersweep::server {

/// What a request gets for the fields that it leaves out.
struct SamplingDefaults {
  double temperature = 1;
  int top_k = 0;
  double top_p = 1;
  int max_tokens = std::numeric_limits<int>::max();
  std::vector<std::string> stop_strings;

  /// The checkpoint's recommendations that the engine lacks, with their values as JSON. Refusing
  /// them would refuse every ordinary request to such a model, so the server names them as it
  /// starts.
  std::map<std::string, std::string> unimplemented;
};

/// Reads a generation_config.json.
SamplingDefaults read_sampling_defaults(const JsonField& file);

}  // namespace infersweep::server
