#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <string>

namespace infersweep::sweep {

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
