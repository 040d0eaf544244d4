#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "eval/gsm8k_data.hpp"
#include "eval/scoring.hpp"
#include "load/client.hpp"

namespace infersweep::eval {

inline constexpr const char* gsm8k_task = "gsm8k";

struct Gsm8kOptions {
  std::filesystem::path data;
  std::filesystem::path examples;
  int shots = 5;
  std::optional<int> limit;       ///< Only this many problems are asked, from the first on.
  std::optional<int> max_tokens;  ///< By default it is what the server's context allows.
  std::filesystem::path thresholds;
  std::optional<double> threshold;  ///< It takes the place of the file's threshold.

  /// Throws if the file of thresholds is wrong.
  [[nodiscard]] double threshold_for(const std::string& model_prefix) const;
};

struct Answer {
  Problem problem;
  std::string reply;
  std::string finish_reason;
  std::string error;  ///< A failed request is a wrong answer.
  Mark strict;
  Mark flexible;
};

struct Score {
  double value = 0;
  std::optional<double> standard_error;
};

struct Gsm8kResult {
  std::vector<Answer> answers;
  std::size_t problems_in_all = 0;
  std::string data_source;
  std::string model;
  bool chat = false;
  int shots = 0;
  int concurrency = 0;
  int max_tokens = 0;
  double threshold = 0;
  double start_unix = 0;
  double seconds = 0;
  std::string failures;  ///< It describes the failed requests, if there were any.

  [[nodiscard]] Score score(Mark Answer::* filter) const;

  /// Both scores must reach the threshold.
  [[nodiscard]] bool passed() const;

  /// Returns one line with both scores, the number of problems and the threshold.
  [[nodiscard]] std::string summary() const;
};

/// `connection` gives the server, the route, the concurrency and the deadlines. Throws Interrupted.
Gsm8kResult run_gsm8k(const Gsm8kData& data, const Gsm8kOptions& options, double threshold,
                      const LoadOptions& connection, const load::OnProgress& on_progress);

}  // namespace infersweep::eval
