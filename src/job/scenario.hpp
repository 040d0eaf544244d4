#pragma once

#include <string>
#include <vector>

#include "metrics/registry.hpp"

namespace infersweep {

/// The nominal numbers of tokens in a prompt and in its output.
struct Lengths {
  int input = 0;
  int output = 0;

  /// Returns "1k1k", "8k1k" or "128_32".
  [[nodiscard]] std::string tag() const;
};

/// A kind of traffic. It decides what makes a sample valid, and which metrics decide a verdict.
struct Scenario {
  enum class Kind { fixed_length, agentic };

  Lengths lengths;  ///< They are 0 for a trace, whose requests have lengths of their own.
  Kind kind = Kind::fixed_length;

  [[nodiscard]] bool is_agentic() const { return kind == Kind::agentic; }

  /// Returns its name in a config: "fixed-seq-len" or "agentic-coding".
  [[nodiscard]] const char* name() const;
  [[nodiscard]] std::string tag() const { return is_agentic() ? "agentic" : lengths.tag(); }

  /// Returns whether a sample is invalid if the server caches more than the prompts share.
  [[nodiscard]] bool limits_cache_hits() const { return !is_agentic(); }

  /// Returns whether a change in the metric decides a verdict.
  [[nodiscard]] bool gates(const Metric& metric) const { return metric.has(use::verdict); }
};

/// InferenceX draws its prompts from this share of their nominal lengths upwards.
inline constexpr double usual_range_ratio = 0.8;

/// One way in which a load departs from its scenario's usual one, such as a request rate.
struct Trait {
  std::string name;
  std::string json;  ///< This is its value, which an imported result may give in any form.

  /// Returns the value without the quotes of a string.
  [[nodiscard]] std::string text() const;
};

/// The part of a point's identity that its load decides.
struct Workload {
  Scenario scenario;
  double range_ratio = usual_range_ratio;
  std::vector<Trait> traits;

  [[nodiscard]] const Trait* find(std::string_view name) const;

  /// Returns "0.8" or "1.0".
  [[nodiscard]] std::string range_ratio_text() const;

  /// Returns "1024/1024", with whatever is unusual in the load.
  [[nodiscard]] std::string label() const;

  /// Returns why a sweep left the point out, or "".
  [[nodiscard]] std::string why_skipped() const;
  void mark_skipped(const std::string& reason);

  /// Returns the same workload with its traits sorted, and with one spelling for their values.
  [[nodiscard]] Workload canonical() const;
};

}  // namespace infersweep
