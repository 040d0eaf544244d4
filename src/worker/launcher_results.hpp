#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "channel/mailbox.hpp"
#include "outcome/outcome.hpp"

namespace infersweep::sweep {

/// The files that a launcher of InferenceX's kind leaves in its working folder.
class LauncherResults {
 public:
  /// Comes before the launcher starts, since what is there now is none of its results.
  LauncherResults(std::filesystem::path folder, std::string stem);

  [[nodiscard]] bool has_any(const Job& job) const;

  /// Copies the point's files into the outcome's folder, and gives the outcome their figures and a
  /// status. Throws if there are none.
  void take(const OrderedPoint& point, Outcome& outcome) const;

 private:
  [[nodiscard]] std::vector<std::filesystem::path> new_files() const;
  [[nodiscard]] std::vector<std::filesystem::path> raw_results() const;
  [[nodiscard]] std::filesystem::path raw_result_at(int concurrency) const;
  void take_eval(const OrderedPoint& point, Outcome& outcome) const;

  std::filesystem::path folder_;
  std::string stem_;
  std::map<std::filesystem::path, std::filesystem::file_time_type> earlier_;
};

}  // namespace infersweep::sweep
