#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/launches.hpp"
#include "fit/roofline.hpp"
#include "metrics/metrics.hpp"
#include "samples/point.hpp"

namespace infersweep::analysis {

/// What the repeats of one point and launch add up to.
struct Measurement {
  const results::Sample* sample =
      nullptr;  ///< It is a typical one, or null for a side that lacks the point.
  int valid_samples = 0;
  int other_samples = 0;
  /// These valid samples may have had their prompts cached. Beside any other valid sample they are
  /// left out of everything else here.
  int cached_samples = 0;
  bool may_be_cached = false;  ///< It has no other valid sample.
  Contention contention;       ///< Each share is a mean, and the loss is that of the mean slowdown.
  double requests = 0;         ///< It counts those of the valid samples, where they say.
  double failed_requests = 0;
  std::string reason;  ///< It comes from the first sample that has one.

  /// It has any contention, and the first reason of a valid sample, as for an absent figure.
  std::string remark;

  /// For each metric of the registry, these are the values of the valid samples, sorted.
  std::array<std::vector<double>, metric_registry.size()> series;

  [[nodiscard]] const std::vector<double>& values(std::string_view metric) const;
  [[nodiscard]] std::optional<double> median(std::string_view metric) const;

  [[nodiscard]] results::Point point() const { return canonical(sample->point); }
};

Measurement measure(const Repeats& repeats);

/// Returns nothing unless the catalogue knows the model, its precision and the hardware.
std::optional<fit::Roofline> roofline_of(const Measurement& measurement, fit::Catalogue& catalogue);

/// Returns "43%", "130% (!)" for a result that beats physics, or "-".
std::string roofline_cell(const std::optional<fit::Roofline>& roofline);

// How much of a difference between two measurements the machine could explain.

/// Returns the logarithm of the factor by which contention and the throttling of GPUs can have made
/// `slower` slower than `faster`. It is 0 for two measurements on a quiet machine.
double contention_allowance(const Measurement& slower, const Measurement& faster);

/// Says in words what held `side` back, compared with `other`, or returns "".
std::string describe_contention(const Measurement& side, const Measurement& other);

}  // namespace infersweep::analysis
