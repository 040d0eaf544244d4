#include "server/sampling_defaults.hpp"

#include <algorithm>

#include "server/request_fields.hpp"

namespace infersweep::server {

SamplingDefaults read_sampling_defaults(const JsonField& file) {
  constexpr int unlimited = std::numeric_limits<int>::max();
  SamplingDefaults defaults{.temperature = file["do_sample"].boolean_or(true)
                                               ? file["temperature"].number_or(1, 0, 100)
                                               : 0,
                            .top_k = std::max(file["top_k"].int32_or(0, -1, unlimited), 0),
                            .top_p = file["top_p"].number_or(1, 0, 1),
                            .min_p = file["min_p"].number_or(0, 0, 1),
                            .repetition_penalty = read_repetition_penalty(file, 1),
                            .penalties = read_output_penalties(file, {}),
                            .max_tokens = file["max_new_tokens"].int32_or(unlimited, 1, unlimited)};
  const JsonField stops = file["stop_strings"];
  for (const JsonField& stop : stops.is_string() ? std::vector<JsonField>{stops} : stops.items()) {
    if (!stop.string().empty()) {
      defaults.stop_strings.push_back(stop.string());
    }
  }
  return defaults;
}

void refuse_unimplemented_defaults(const JsonField& file) {
  for (const std::string& name : file.keys()) {
    if (!is_neutral_sampling(name, file[name])) {
      file[name].reject(
          "is not supported by this engine; pass --generation-config none to sample "
          "without that file's recommendations");
    }
  }
}

double read_repetition_penalty(const JsonField& object, double fallback) {
  return object["repetition_penalty"].number_or(fallback, 0.01, 100);
}

model::OutputPenalties read_output_penalties(const JsonField& object,
                                             const model::OutputPenalties& fallback) {
  return {static_cast<float>(object["presence_penalty"].number_or(fallback.presence, -2, 2)),
          static_cast<float>(object["frequency_penalty"].number_or(fallback.frequency, -2, 2))};
}

}  // namespace infersweep::server
