#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "platform/files.hpp"

namespace infersweep::tuning {

/// What became of one candidate for one problem.
struct Outcome {
  std::string problem;
  std::string candidate;
  double seconds = 0;
  std::string failure;    ///< It is empty if the results were right.
  bool is_fatal = false;  ///< It crashed or hung, and so is passed over for every problem.
};

/// The measurements for one chip, driver and build, as lines of JSON that are only ever appended. A
/// candidate is announced before it runs, so that the file names it if it takes its process down.
class Journal {
 public:
  /// Reads what is there. A line that was cut short or damaged counts as not measured.
  explicit Journal(fs::path path);

  void announce(const std::string& problem, const std::string& candidate);
  void record(const Outcome& outcome);

  /// Says that each of the problem's candidates has an outcome, or is passed over.
  void close(const std::string& problem);

  [[nodiscard]] bool is_closed(const std::string& problem) const {
    return closed_.contains(problem);
  }
  [[nodiscard]] bool needs(const std::string& problem, const std::string& candidate) const;

  /// Returns the candidate that the last line announces, if that is what the last line does.
  [[nodiscard]] const std::optional<Outcome>& interrupted() const { return interrupted_; }

  /// Returns the outcomes in the order of the candidates, with those failed that were fatal
  /// elsewhere.
  [[nodiscard]] std::vector<Outcome> outcomes_of(const std::string& problem) const;

  /// Returns the candidates that crashed or hung.
  [[nodiscard]] const std::map<std::string, Outcome>& fatal() const { return fatal_; }

 private:
  void read(std::string_view line);
  void append(const std::string& line);

  fs::path path_;
  bool ends_within_line_ = false;
  std::map<std::string, std::vector<Outcome>> outcomes_;
  std::map<std::string, Outcome> fatal_;
  std::set<std::string> closed_;
  std::optional<Outcome> interrupted_;
};

/// Returns the fastest of those that are right, or null. An earlier one is kept unless a later one
/// is clearly faster, so that noise seldom decides.
const Outcome* best_of(const std::vector<Outcome>& outcomes);

}  // namespace infersweep::tuning
