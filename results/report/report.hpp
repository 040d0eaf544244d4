#pragma once

// What a report shows, in any of its formats. A `run` is an index into its runs.

#include <span>
#include <string>
#include <vector>

#include "analysis/contests.hpp"
#include "analysis/measurement.hpp"
#include "store/store.hpp"

namespace infersweep::report {

inline constexpr const char* rehearsal_note =
    "A point marked (rehearsal) measures nothing: a miniature of its model ran a short load on the "
    "built-in engine and a CPU. Its engine, image, hardware, topology and speculation were not "
    "tried.";

inline constexpr const char* mock_note =
    "A point marked (mock) measures nothing: Dynamo's mock workers took the place of its engine. "
    "They load no weights, use no GPU and invent their timing.";

inline constexpr const char* forced_acceptance_note =
    "A point marked (forced) or synthetic_acceptance ran with its acceptance length forced, so the "
    "server's "
    "replies were not the model's own. The value 'table' stands for the model's reference figure.";

struct RunSummary {
  results::Run run;
  int ok = 0;
  int invalid = 0;
  int failed = 0;
  std::vector<results::PlannedPoint> missing;
  std::vector<results::Eval> evals;
  std::vector<results::SuccessCount> success;  ///< Each canonical hardware has one.
  std::vector<results::ChangelogEntry> changelog;
};

struct PastValues {
  std::size_t run = 0;
  VerdictValues medians;
};

struct ReportPoint {
  analysis::Measurement measurement;
  std::size_t run = 0;
  std::optional<fit::Roofline> roofline;

  /// The frontier is among the points of its model, workload, hardware, framework and precision.
  bool on_frontier = false;

  std::vector<PastValues> history;  ///< The oldest is first.

  [[nodiscard]] bool has_forced_acceptance() const {
    return measurement.sample->point.workload.find(results::forced_acceptance_trait) != nullptr;
  }
};

class Report {
 public:
  /// `runs` has the oldest first. Throws if they have too many points for one page.
  Report(const results::Store& store, std::span<const results::Run> runs,
         fit::Catalogue& catalogue);
  Report(const Report&) = delete;
  Report& operator=(const Report&) = delete;

  [[nodiscard]] std::size_t index_of(const std::string& run_name) const;

  std::vector<RunSummary> runs;
  std::vector<ReportPoint> points;        ///< Each has its newest valid measurement.
  std::vector<results::Sample> failures;  ///< Invalid ones count too. The newest run is first.
  std::vector<std::string> notes;
  analysis::Contests contests;  ///< It knows the valid points.

 private:
  void add_points(const results::Store& store, std::span<const results::Run> newest_first,
                  fit::Catalogue& catalogue);
  void mark_frontiers();
  void add_history(std::size_t run, std::span<const results::Brief> briefs,
                   const results::PointNumbers& numbers);

  std::vector<results::Sample> samples_;  ///< The points refer to these.
};

std::string rerun_command(const results::Sample& sample);

}  // namespace infersweep::report
