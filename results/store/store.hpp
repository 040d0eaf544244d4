#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "metrics/metrics.hpp"
#include "samples/records.hpp"
#include "samples/sample.hpp"
#include "store/sqlite.hpp"

namespace infersweep::results {

/// What the index holds of a sample, for reading many runs quickly.
struct Brief {
  std::int64_t id = 0;
  std::int64_t point_id = 0;
  std::string config_key;
  std::string launch_hash;
  Status status = Status::failed;
  VerdictValues values;
};

/// Numbers for the points, from 0. All spellings of a point have one number.
struct PointNumbers {
  std::vector<std::string> keys;  ///< A point's number is its index here.
  std::unordered_map<std::int64_t, std::size_t> by_id;
};

/// A file of prompts that a running server has been sent.
struct SentFile {
  std::string url;
  std::string fingerprint;
};

/// The results database. Several processes may use one at a time.
class Store {
 public:
  static Store open_or_create(const std::filesystem::path& path);

  /// Opens the database for reading only.
  static Store open(const std::filesystem::path& path);

  [[nodiscard]] const sqlite::Database& database() const { return database_; }

  /// Returns false if the name is taken.
  [[nodiscard]] bool begin_run(const Run& run, std::span<const PlannedPoint> plan = {}) const;

  /// Marks a run as running again, and adds to its plan. Throws for another branch or commit.
  void reopen_run(const Run& wanted, std::span<const PlannedPoint> plan) const;

  /// `state` is "finished" or "interrupted". A run that never gets here stays "running".
  void end_run(const std::string& name, std::string_view state) const;

  /// Commits a sample of a begun run with its requests. Returns it as stored, without secrets.
  Sample add_sample(const Sample& sample, std::span<const RequestRow> requests) const;

  /// Returns the oldest first.
  [[nodiscard]] std::vector<Run> runs() const;
  [[nodiscard]] std::optional<Run> find_run(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> run_with_origin(std::int64_t origin) const;

  /// Throws, naming the runs that there are, for an unknown one.
  [[nodiscard]] Run run(const std::string& name) const;

  /// Returns the attempts that count, of one run or of all, in the order of storing.
  [[nodiscard]] std::vector<Sample> samples(const std::optional<std::string>& name) const;
  [[nodiscard]] std::vector<Sample> samples_with(std::span<const std::int64_t> ids) const;
  [[nodiscard]] std::vector<Brief> briefs(const Run& run) const;

  /// Visits what samples() returns, but holds only one at a time.
  void for_each_sample(const Run& run, const std::function<void(Sample)>& visit) const;

  /// Returns the number of each job's last attempt, by the job's id.
  [[nodiscard]] std::map<std::string, int> last_attempts(const Run& run) const;

  /// Also visits the attempts that a later one has replaced.
  void for_each_attempt(const Run& run, const std::function<void(Sample)>& visit) const;

  [[nodiscard]] std::vector<RequestRow> requests(const Sample& sample) const;

  [[nodiscard]] std::vector<SentFile> sent_files() const;
  [[nodiscard]] PointNumbers point_numbers() const;

  [[nodiscard]] std::vector<PlannedPoint> plan(const Run& run) const;

  /// Returns the planned points that have no sample.
  [[nodiscard]] std::vector<PlannedPoint> missing(const Run& run) const;

  [[nodiscard]] std::vector<Eval> evals(const Run& run) const;
  [[nodiscard]] std::vector<ChangelogEntry> changelog(const Run& run) const;

  /// Returns the counts that were imported.
  [[nodiscard]] std::vector<SuccessCount> success_counts(const Run& run) const;

  /// Counts every attempt that is stored, by canonical hardware.
  [[nodiscard]] std::vector<SuccessCount> attempt_counts(const Run& run) const;

 private:
  explicit Store(sqlite::Database database) : database_(std::move(database)) {}

  sqlite::Database database_;
};

}  // namespace infersweep::results
