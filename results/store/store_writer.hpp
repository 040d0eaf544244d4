#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "samples/records.hpp"
#include "samples/sample.hpp"
#include "store/sqlite.hpp"

namespace infersweep::results {

/// A sample without its secrets, and with what can be worked out before the database is at hand.
struct PreparedSample {
  explicit PreparedSample(Sample original);

  Sample sample;
  std::uint64_t values_digest = 0;
};

/// Adds records within a transaction that the caller holds. Each `add` returns false if the run
/// has that record already. Secrets are taken out on the way.
class StoreWriter {
 public:
  explicit StoreWriter(const sqlite::Database& database);

  /// Returns the run's id, or nothing if the name is taken.
  [[nodiscard]] std::optional<std::int64_t> add_run(const Run& run) const;

  /// Gives a run the branch, commit and end that it lacks. Throws for another branch or commit.
  void update_run(const Run& stored, const Run& wanted) const;

  /// Marks an imported run with a hash of what it came from.
  void set_origin(std::int64_t run_id, std::int64_t origin) const;

  bool add(std::int64_t run_id, PreparedSample prepared, std::span<const RequestRow> requests);
  bool add(std::int64_t run_id, const PlannedPoint& planned);
  bool add(std::int64_t run_id, const Eval& eval);
  bool add(std::int64_t run_id, const ChangelogEntry& entry);

  /// Replaces an earlier count for that hardware.
  bool add(std::int64_t run_id, const SuccessCount& count);

 private:
  /// An origin of 0 says only that the run holds something from elsewhere.
  void mark_imported(std::int64_t run_id) const;

  /// Throws if the run has this client's result already, since it would then count twice.
  void refuse_relabelling(std::int64_t run_id, const Sample& sample) const;

  struct StoredPoint {
    std::int64_t id = 0;
    std::string key;
  };

  const StoredPoint& stored_point(const Point& wanted);
  void add_requests(std::int64_t sample_id, std::span<const RequestRow> requests);
  void add_eval_of(std::int64_t run_id, const Sample& sample);

  const sqlite::Database& database_;
  std::unordered_map<std::string, StoredPoint> points_;  ///< The keys are identities.
  sqlite::Statement find_point_;
  sqlite::Statement insert_point_;
  sqlite::Statement find_attempt_;
  sqlite::Statement insert_attempt_;
  sqlite::Statement choose_attempt_;
  sqlite::Statement insert_request_;
};

}  // namespace infersweep::results
