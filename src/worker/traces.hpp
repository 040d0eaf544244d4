#pragma once

#include <filesystem>
#include <map>

namespace infersweep::sweep {

/// The folder in which a launch's engine writes its traces, for the time of one profile.
class TraceFolder {
 public:
  /// Creates the folder if the engine has not, so that we may move what a container's root writes.
  explicit TraceFolder(std::filesystem::path path);

  /// Moves the traces to `destination`, and copies those that it may not move. Throws if there are
  /// none, or if one can be neither moved nor read.
  void move_to(const std::filesystem::path& destination) const;

 private:
  std::filesystem::path path_;

  /// Earlier jobs of the launch had to leave these files behind, last written at these times.
  std::map<std::filesystem::path, std::filesystem::file_time_type> earlier_;
};

}  // namespace infersweep::sweep
