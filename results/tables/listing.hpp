#pragma once

#include <span>
#include <string>

#include "samples/sample.hpp"
#include "tables/table.hpp"

namespace infersweep::results {

/// A table for people, with the main metrics and then the reason of each sample that has one.
class SampleTable {
 public:
  explicit SampleTable(bool names_runs);

  /// Keeps only what it shows.
  void add(const Sample& sample);
  [[nodiscard]] std::string text() const;

 private:
  bool names_runs_;
  Table table_;
  std::string reasons_;
};

std::string list_as_table(std::span<const Sample> samples);

/// Returns an array with the result row of each sample, followed by our own keys.
std::string list_as_json(std::span<const Sample> samples);

/// Returns the same rows without their log tails and provenance.
std::string list_as_csv(std::span<const Sample> samples);

}  // namespace infersweep::results
