#pragma once

// A run's folder is known by the file in it that describes the run.

#include <filesystem>
#include <optional>
#include <string>

#include "platform/file_lock.hpp"
#include "store/store.hpp"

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

  /// Returns the folder of the run's last sweep if that was killed, or else an empty path.
  [[nodiscard]] std::filesystem::path abandoned_folder() const;

  void note_folder(const std::filesystem::path& folder) const;

 private:
  std::filesystem::path file_;
  std::optional<FileLock> lock_;
};

/// Returns whether the folder has files of a run that goes by this name, and that is not `own`.
bool has_other_run(const std::filesystem::path& folder, const std::string& name,
                   const std::optional<results::Run>& own);

/// Returns the folder under sweeps/ that the run has. Otherwise it makes one that no other run
/// has: sweeps/NAME, or else sweeps/NAME-2 and so on.
std::filesystem::path usual_folder_of(const results::Run& run, bool is_new);

/// A failure is only a warning, since the database has it all.
void write_run_file(const std::filesystem::path& folder, const results::Store& store,
                    const std::string& name);

}  // namespace infersweep::sweep
