#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace infersweep::ci {

/// A branch of the remote 'origin' with a folder of JSON files for each run. A run only adds files,
/// so no two conflict.
class DataBranch {
 public:
  explicit DataBranch(const std::string& name);

  /// Returns false if the remote has no such branch.
  [[nodiscard]] bool fetch() const;

  /// Commits the folder's JSON files as runs/NAME, on top of whatever others push meanwhile.
  void publish(const std::string& run, const std::filesystem::path& folder) const;

  /// As last fetched. Returns how many runs there are.
  [[nodiscard]] std::size_t import_all(const std::filesystem::path& database) const;

  /// Only the newest runs of this commit and its ancestors. Returns their names, newest first.
  [[nodiscard]] std::vector<std::string> import_up_to(const std::string& commit,
                                                      const std::filesystem::path& database) const;

 private:
  /// The folder of each run, in order of time.
  [[nodiscard]] std::vector<std::filesystem::path> extract_to(
      const std::filesystem::path& folder) const;

  std::string branch_;    ///< As the remote has it.
  std::string tracking_;  ///< As we do.
};

}  // namespace infersweep::ci
