#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace infersweep::ci {

/// In each run's folder: a JSON object with the hash of each point's launch, by its id.
inline constexpr const char* launches_file = "launches.json";

struct StoredRun {
  std::string name;
  std::string commit;
  std::map<std::string, std::string> launches;  ///< By the point's id.
};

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

  /// Only the newest runs of this commit and its ancestors. Returns them, newest first.
  [[nodiscard]] std::vector<StoredRun> import_up_to(const std::string& commit,
                                                    const std::filesystem::path& database) const;

 private:
  /// The folder of each run, in order of time.
  [[nodiscard]] std::vector<std::filesystem::path> extract_to(
      const std::filesystem::path& folder) const;

  std::string branch_;    ///< As the remote has it.
  std::string tracking_;  ///< As we do.
};

}  // namespace infersweep::ci
