#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep::results {

/// What one series of a server's metrics did while a replay was measured.
struct ScrapedSeries {
  std::string endpoint;
  std::map<std::string, std::string, std::less<>> labels;
  std::optional<double> growth;  ///< A counter or a histogram's sum rose by so much.
  std::optional<double> peak;
  std::optional<double> mean;

  /// Returns "" for a label that it lacks.
  [[nodiscard]] std::string label(std::string_view name) const;
};

/// The series of all of a job's servers. A figure is absent if no series has it.
struct ScrapedMetrics {
  using Figure = std::optional<double>;
  using Names = std::initializer_list<std::string_view>;
  using Filter = std::function<bool(const ScrapedSeries&)>;

  /// A counter's name may lack its "_total".
  std::map<std::string, std::vector<ScrapedSeries>, std::less<>> families;

  [[nodiscard]] bool has_name_starting(std::string_view start) const;
  [[nodiscard]] std::vector<const ScrapedSeries*> series_of(Names names,
                                                            const Filter& filter = {}) const;

  /// Adds up the series' growths. A gauge counts with its peak.
  [[nodiscard]] Figure sum(Names names, const Filter& filter = {}) const;

  /// Does the same for each value of a label, in the order in which the values first occur.
  [[nodiscard]] std::vector<std::pair<std::string, double>> sums_by(std::string_view name,
                                                                    std::string_view label) const;

  [[nodiscard]] Figure peak(Names names, const Filter& filter = {}) const;

  /// Returns the mean of the series' means.
  [[nodiscard]] Figure average(Names names) const;
};

}  // namespace infersweep::results
