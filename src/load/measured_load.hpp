#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "load/record.hpp"
#include "load/validity.hpp"
#include "power/recorder.hpp"

namespace infersweep::load {

/// One measured load, with all that is needed to report it.
struct MeasuredLoad {
  Measurement measurement;
  Validity validity;
  int warm_ups = 0;
  bool prompts_were_text = false;
  bool repeated_prompts = false;  ///< Its file had fewer prompts than it sent.
  std::uint64_t prompt_seed = 0;
  std::optional<std::uint64_t> dataset_fingerprint;
  std::optional<power::Recording> power;
};

}  // namespace infersweep::load
