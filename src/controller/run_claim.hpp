#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "platform/file_lock.hpp"

namespace infersweep::sweep {

/// Keeps other sweeps from a run, whatever their output folders. A database is on a local disk, so
/// a lock of this machine will do.
class RunClaim {
 public:
  /// `run` names the database too. Throws if a live sweep has it.
  explicit RunClaim(const std::string& run);
  RunClaim(const RunClaim&) = delete;
  RunClaim& operator=(const RunClaim&) = delete;
  ~RunClaim();

  /// That of the last sweep of the run, if it was killed. Else empty.
  [[nodiscard]] std::filesystem::path abandoned_folder() const;

  void note_folder(const std::filesystem::path& folder) const;

 private:
  std::filesystem::path file_;
  std::optional<FileLock> lock_;
};

}  // namespace infersweep::sweep
