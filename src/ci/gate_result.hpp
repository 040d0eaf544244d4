#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "analysis/compare.hpp"
#include "ci/first_look.hpp"
#include "ci/plan.hpp"
#include "ci/settings.hpp"

namespace infersweep::ci {

class GateResult {
 public:
  GateResult(const Settings& settings, const Plan& plan, const WorkFolder& folder);
  GateResult(const GateResult&) = delete;
  GateResult& operator=(const GateResult&) = delete;

  [[nodiscard]] bool passes() const;

  /// Writes the HTML page, if anything was measured.
  void write_report(const std::filesystem::path& file) const;

  std::vector<analysis::Comparison> comparisons;  ///< The worst is first.
  std::vector<std::string> objections;            ///< These are beside the points' verdicts.
  std::size_t measured_again = 0;

 private:
  void object_to(const analysis::Comparison& comparison, const std::string& cause);
  void object_to_uncompared_workloads(const Comparer& comparer);

  std::filesystem::path database_;

  // The comparisons refer to these.
  std::vector<results::Sample> base_;
  std::vector<results::Sample> head_;
  std::vector<results::Sample> base_again_;
  std::vector<results::Sample> head_again_;
};

/// These are GitHub's limits, in bytes, less some room.
inline constexpr std::size_t max_comment_bytes = 65'000;
inline constexpr std::size_t max_step_summary_bytes = 1'000'000;

/// Returns Markdown of at most `limit` bytes, which is some thousands at least. What does not fit
/// is the least bad. `link`, which may be empty, leads to the workflow's run.
std::string summary_of(const GateResult& verdict, const Plan& plan, const std::string& link,
                       std::size_t limit);

}  // namespace infersweep::ci
