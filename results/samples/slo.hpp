#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "samples/sample.hpp"

namespace infersweep::results {

/// Limits on the metrics of a sample, such as "p99_ttft<=2s,median_intvty>=30".
class Slo {
 public:
  /// Throws UsageError for a mistake in the text.
  explicit Slo(std::string_view text);

  [[nodiscard]] const std::string& text() const { return text_; }

  /// Returns the percentiles that its metrics are made from.
  [[nodiscard]] std::vector<double> percentiles() const;

  /// Throws if there are valid samples, and none has one of its metrics.
  void require_metrics_in(std::span<const Sample> samples) const;

  /// Returns the first limit that the sample breaks, in words, or "". One that it has no figure for
  /// is broken. A latency is that of the steady state, where the sample has it.
  [[nodiscard]] std::string breach_in(const Sample& sample) const;

 private:
  struct Limit {
    std::string metric;
    std::optional<double> percentile;
    bool is_ceiling = true;
    bool allows_equal = true;
    double bound = 0;  ///< It is in the result row's unit.
  };

  static Limit read_limit(std::string_view text);

  std::string text_;
  std::vector<Limit> limits_;
};

}  // namespace infersweep::results
