#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "http/http_client.hpp"

namespace infersweep::text {

struct HubSettings {
  std::string endpoint;  ///< It has no trailing slash.
  std::string token;
  std::filesystem::path cache;
  bool offline = false;

  /// Reads the variables of the `huggingface_hub` library, with its defaults.
  static HubSettings from_environment();
};

/// Receives a line about a download in progress, many times a second.
using DownloadProgress = std::function<void(std::string_view)>;

bool is_commit_hash(std::string_view text);

enum class Repository { model, dataset };

/// Returns "model" or "dataset".
const char* noun_of(Repository kind);

/// One model or dataset on the hub, and its folder in the cache. The layout, locks and partial
/// files are those of `huggingface_hub`, so both can use one cache, even at the same time.
///
/// A NetworkError means that the hub could not be asked; any other Error is its answer.
class HubClient {
 public:
  HubClient(HubSettings settings, std::string name, Repository kind, DownloadProgress progress);

  [[nodiscard]] const HubSettings& settings() const { return settings_; }

  /// Returns the commit that a branch or tag had when last resolved.
  [[nodiscard]] std::optional<std::string> cached_commit(const std::string& revision) const;

  /// Asks the hub, and remembers the answer.
  [[nodiscard]] std::string resolve(const std::string& revision) const;

  [[nodiscard]] std::filesystem::path snapshot(const std::string& commit) const;

  /// Returns whether the hub has said before that the commit has no such file.
  [[nodiscard]] bool known_absent(const std::string& commit, const std::string& name) const;

  /// Brings a file into the commit's snapshot. Returns false if the commit has no such file.
  [[nodiscard]] bool fetch(const std::string& commit, const std::string& name) const;

 private:
  struct Blob {
    std::string name;
    std::string url;
    std::string etag;
    std::optional<std::int64_t> size;
  };

  /// Makes a call, and waits out the hub's rate limit a few times.
  [[nodiscard]] HttpReply call_patiently(const HttpCall& call) const;

  [[noreturn]] void refuse(const HttpReply& reply, std::string_view subject) const;
  void download(const Blob& blob, const std::filesystem::path& destination) const;
  void continue_download(const Blob& blob, const std::filesystem::path& partial) const;

  HubSettings settings_;
  std::string name_;
  Repository kind_;
  DownloadProgress progress_;
  std::filesystem::path folder_;
};

}  // namespace infersweep::text
