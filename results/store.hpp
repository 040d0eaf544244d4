#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "results/sample.hpp"
#include "results/sqlite.hpp"

namespace infersweep::results {

/// The results database. Several processes may use one at a time.
class Store {
 public:
  /// Makes the file and its folder if they are missing.
  static Store open_or_create(const std::filesystem::path& path);
  static Store open(const std::filesystem::path& path);

  /// False if the name is taken.
  [[nodiscard]] bool begin_run(const std::string& name) const;

  /// `state` is "finished" or "interrupted". A run that never gets here stays "running".
  void end_run(const std::string& name, std::string_view state) const;

  /// Commits a sample of a run that has begun, together with its requests.
  void add_sample(const Sample& sample, std::span<const RequestRow> requests) const;

  /// The samples of one run, or of all, in the order of storing. Throws for an unknown run.
  [[nodiscard]] std::vector<Sample> samples(const std::optional<std::string>& run) const;

 private:
  explicit Store(sqlite::Database database);

  [[nodiscard]] std::int64_t run_id(const std::string& name) const;

  sqlite::Database database_;
};

}  // namespace infersweep::results
