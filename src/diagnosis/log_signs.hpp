#pragma once

// The words in which engines and their libraries report why they failed.

#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace infersweep::sweep {

enum class Cause {
  model_memory,
  some_memory,  ///< It is the model's, unless the call that failed tells otherwise.
  host_memory,  ///< It is the model's on the same terms, but only on a CPU.
  site,
  busy_gpu,
  other  ///< The failure keeps its class.
};

struct Sign {
  const char* words;  ///< They are in lower case.
  Cause cause;
  const char* remedy = "";
};

struct Finding {
  const Sign* sign;
  std::string_view line;  ///< It points into the logs.
};

/// Returns the first line that reports a known cause, since later errors tend to follow from it.
std::optional<Finding> find_cause(std::string_view logs);

/// Returns whether a line reports a known cause or a Python exception, at a level that is not mild.
bool reports_error(std::string_view line);

/// Notices an engine that has logged an error and then fallen silent. When one of an engine's
/// workers dies, the others often wait for it for ever, so no process that we started ends.
class ErrorWatch {
 public:
  /// Reads what has been added to a log. `now` is in seconds.
  void read(const std::filesystem::path& log, double now);

  /// Returns an error among the last lines of a log, or "".
  [[nodiscard]] std::string last_error() const;

  /// Returns when a log last got a line that may show progress.
  [[nodiscard]] double last_growth() const { return last_growth_; }

 private:
  struct Log {
    std::uint64_t bytes_read = 0;
    std::deque<std::string> last_lines;
  };

  std::map<std::filesystem::path, Log> logs_;
  double last_growth_ = 0;
};

}  // namespace infersweep::sweep
