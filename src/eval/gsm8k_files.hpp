#pragma once

#include <filesystem>

#include "eval/gsm8k.hpp"
#include "json/json.hpp"

namespace infersweep::eval {

/// Returns the result in the shape of lm-eval's, with our verdict under "gate".
Json to_lm_eval_results(const Gsm8kResult& result);

/// Writes results_TIME.json and samples_gsm8k_TIME.jsonl, as lm-eval does. Returns the first.
std::filesystem::path write_lm_eval_files(const Gsm8kResult& result,
                                          const std::filesystem::path& folder);

struct ReportedScore {
  double strict = 0;
  int problems = 0;  ///< It is 0 if the file does not say.
};

/// Reads a results file of lm-eval's. Returns nothing if it has no GSM8K score.
std::optional<ReportedScore> read_lm_eval_score(const std::filesystem::path& file);

}  // namespace infersweep::eval
