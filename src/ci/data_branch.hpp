#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace infersweep::ci {

/// This file in each run's folder has the hash of each point's launch, by the point's id.
inline constexpr const char* launches_file = "launches.json";

struct StoredRun {
  std::string name;
  std::string commit;
  std::map<std::string, std::string> launches;  ///< The keys are the points' ids.
};

/// A branch of 'origin' with a folder of JSON files for each run. Runs only add, so none conflict.
class DataBranch {
 public:
  explicit DataBranch(const std::string& name);

  /// Returns false if the remote has no such branch.
  [[nodiscard]] bool fetch() const;

  /// Commits the folder's JSON files as runs/NAME, on top of whatever others push meanwhile.
  void publish(const std::string& run, const std::filesystem::path& folder) const;

  /// Imports the branch as it was last fetched. Returns how many runs there are.
  [[nodiscard]] std::size_t import_all(const std::filesystem::path& database) const;

  /// Imports only the newest runs of this commit and its ancestors. Returns them, newest first.
  [[nodiscard]] std::vector<StoredRun> import_up_to(const std::string& commit,
                                                    const std::filesystem::path& database) const;

 private:
  /// Returns the folder of each run, in order of time.
  [[nodiscard]] std::vector<std::filesystem::path> extract_to(
      const std::filesystem::path& folder) const;

  std::string branch_;    ///< This is the remote's name for it.
  std::string tracking_;  ///< This is our name for it.
};

}  // namespace infersweep::ci
