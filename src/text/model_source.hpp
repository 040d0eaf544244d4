#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "text/hub_client.hpp"

namespace infersweep::text {

/// A model's files, from a folder or one commit on the hub, which are downloaded on first use.
/// It serves for a dataset's files too.
class ModelSource {
 public:
  /// `model` is a folder, or else a hub id. An empty `revision` means "main". When the hub cannot
  /// be reached, the cache serves whatever it has.
  ModelSource(std::string model, const std::string& revision, const HubSettings& settings,
              DownloadProgress progress, Repository kind = Repository::model);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  /// Returns "" if the model is a local folder.
  [[nodiscard]] const std::string& commit() const { return commit_; }

  /// Returns nothing if the model has no such file.
  std::optional<std::filesystem::path> find(const std::string& file);
  std::filesystem::path require(const std::string& file);

  /// Throws an Error that says why `what` is not there.
  [[noreturn]] void fail_without(std::string_view what) const;

 private:
  void choose_commit(const std::string& revision);

  /// Returns the commit that the hub gives for a revision, or "" if the hub cannot be reached.
  std::string ask_hub(const std::string& revision);

  std::string name_;
  Repository kind_;
  std::string commit_;
  std::filesystem::path folder_;
  std::optional<HubClient> hub_;
  std::string why_offline_;  ///< It is empty while the hub may be asked.
  bool hub_asked_ = false;
};

}  // namespace infersweep::text
