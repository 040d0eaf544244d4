#pragma once

// A check of a server's arithmetic that needs no clever model: its log-probabilities on a few fixed
// prompts, against those of a server that is trusted.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "job/load_options.hpp"

namespace infersweep::eval {

/// One step of greedy decoding.
struct Position {
  std::string chosen;
  std::map<std::string, double> likeliest;  ///< It has log-probabilities by token, `chosen` too.
};

struct Continuation {
  std::string prompt;
  std::vector<Position> positions;
};

struct Baseline {
  std::string model;
  std::vector<Continuation> continuations;

  static Baseline load(const std::filesystem::path& file);
  void save(const std::filesystem::path& file) const;
};

/// Sends the prompts of `like`, or else our own. Throws if any request fails.
Baseline ask_for_logprobs(const LoadOptions& connection, const Baseline* like);

struct Agreement {
  /// A continuation counts up to and with its first different choice. After it the contexts differ.
  int positions = 0;
  int diverged = 0;  ///< It counts continuations.

  // These differences are in the log-probability of the baseline's choice.
  double mean_difference = 0;
  double largest_difference = 0;

  /// The largest difference may be ten times the mean's tolerance.
  [[nodiscard]] bool within(double tolerance) const;
};

Agreement compare_logprobs(const Baseline& baseline, const Baseline& current);

}  // namespace infersweep::eval
