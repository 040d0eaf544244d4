#pragma once

#include <string>

#include <fmt/core.h>

#include "results/sample.hpp"

namespace infersweep::testing {

/// A valid sample of run "r" whose only metric is its throughput.
inline results::Sample sample_at(int concurrency, double throughput,
                                 const std::string& weights = "real") {
  return {.run = "r",
          .config_key = "key",
          .status = results::Status::ok,
          .identity = fmt::format(
              R"({{"hw":"cpu","conc":{},"infmax_model_prefix":"tiny","framework":"builtin",)"
              R"("precision":"bf16","spec_decoding":"none","isl":8,"osl":4,"tp":1,"pp":1,)"
              R"("dcp_size":1,"pcp_size":1,"ep":1,"dp_attention":"false","weights":"{}",)"
              R"("random_range_ratio":0.8}})",
              concurrency, weights),
          .aggregate = fmt::format(R"({{"image":"","tput_per_gpu":{}}})", throughput),
          .provenance = "{}"};
}

}  // namespace infersweep::testing
