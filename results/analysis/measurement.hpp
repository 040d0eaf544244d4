#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/launches.hpp"
#include "core/contention.hpp"
#include "fit/roofline.hpp"
#include "samples/metrics.hpp"
#include "samples/point.hpp"

namespace infersweep::analysis {

/// Those that a measurement has after the compared ones.
inline constexpr std::array further_metrics = {"output_tput_per_working_gpu",
                                               "joules_per_total_token", "joules_per_output_token"};

/// What the repeats of one point and launch add up to.
struct Measurement {
  const results::Sample* sample =
      nullptr;  ///< A typical one. Null for a side that lacks the point.
  int valid_samples = 0;
  int other_samples = 0;
  /// These valid samples may have had their prompts cached. Beside any other valid sample they are
  /// left out of everything else here.
  int cached_samples = 0;
  bool may_be_cached = false;  ///< It has no other valid sample.
  Contention contention;       ///< Each share is a mean, and the loss is that of the mean slowdown.
  double requests = 0;         ///< Of the valid samples, where they say.
  double failed_requests = 0;
  std::string reason;  ///< Of the first sample that has one.

  /// The reason of the first valid sample that has one, such as why a figure is absent, and any
  /// contention.
  std::string remark;

  /// Of the valid samples, sorted.
  std::array<std::vector<double>, results::compared_metrics.size() + further_metrics.size()> series;
  std::map<std::string_view, std::vector<double>> symptoms;  ///< Only those that it has.

  [[nodiscard]] const std::vector<double>& values(std::string_view metric) const;
  [[nodiscard]] std::optional<double> median(std::string_view metric) const;

  /// With the canonical spelling of each name.
  [[nodiscard]] results::Point point() const { return results::read_point(sample->key); }
};

Measurement measure(const Repeats& repeats);

/// Nothing unless the catalogue knows the model, its precision and the hardware.
std::optional<fit::Roofline> roofline_of(const Measurement& measurement, fit::Catalogue& catalogue);

/// "43%", "130% (!)" for one that beats physics, or "-".
std::string roofline_cell(const std::optional<fit::Roofline>& roofline);

}  // namespace infersweep::analysis
