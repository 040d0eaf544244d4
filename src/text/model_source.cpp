#include "text/model_source.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "json/json.hpp"
#include "platform/files.hpp"

namespace infersweep::text {
namespace {

/// Whether a name that came from outside stays below the folder that it is joined to.
bool stays_inside(std::string_view path) {
  return std::ranges::none_of(split(path, '/'), [](std::string_view part) {
    return part.empty() || part == "." || part == ".." || contains(part, {"\0", 1});
  });
}

bool is_hub_id(std::string_view model) {
  const auto parts = split(model, '/');
  return parts.size() <= 2 && std::ranges::all_of(parts, [](std::string_view part) {
           return part == safe_file_name(part);
         });
}

}  // namespace

ModelSource::ModelSource(std::string model, const std::string& revision,
                         const HubSettings& settings, DownloadProgress progress, Repository kind)
    : name_(std::move(model)), kind_(kind) {
  if (is_folder(name_)) {
    if (!revision.empty()) {
      fail("a revision applies only to a hub model, but '{}' is a folder", name_);
    }
    folder_ = name_;
    return;
  }
  if (is_file(name_)) {
    fail("the model '{}' is a file; give the folder that holds config.json", name_);
  }
  if (!is_hub_id(name_)) {
    fail("the {} '{}' is neither a folder nor a hub id such as owner/name", noun_of(kind),
         printable(name_));
  }
  hub_.emplace(settings, name_, kind, std::move(progress));
  if (settings.offline) {
    why_offline_ = "HF_HUB_OFFLINE is set";
  }
  choose_commit(revision.empty() ? "main" : revision);
  folder_ = hub_->snapshot(commit_);
}

void ModelSource::choose_commit(const std::string& revision) {
  if (is_commit_hash(revision)) {
    commit_ = revision;
    return;
  }
  if (!stays_inside(revision)) {
    fail("'{}' is not a branch, tag or commit", printable(revision));
  }
  commit_ = ask_hub(revision);
  if (commit_.empty()) {
    commit_ = hub_->cached_commit(revision).value_or("");
  }
  if (commit_.empty()) {
    fail("the {} '{}' is not a folder, revision '{}' of it is not in the cache at {}, and {}",
         noun_of(kind_), name_, revision, hub_->settings().cache.string(), why_offline_);
  }
}

std::string ModelSource::ask_hub(const std::string& revision) {
  hub_asked_ = true;
  try {
    return why_offline_.empty() ? hub_->resolve(revision) : "";
  } catch (const NetworkError& error) {
    why_offline_ = fmt::format("the hub cannot be reached ({})", error.what());
    return "";
  }
}

std::optional<fs::path> ModelSource::find(const std::string& file) {
  if (!stays_inside(file)) {
    fail("the model '{}' names a file outside its folder: {}", name_, printable(file));
  }
  fs::path path = folder_ / file;
  if (is_file(path)) {
    return path;
  }
  if (!hub_ || hub_->known_absent(commit_, file)) {
    return std::nullopt;
  }
  if (!hub_asked_) {
    ask_hub(commit_);  // A pinned commit needs the hub only once the cache lacks a file.
  }
  return why_offline_.empty() && hub_->fetch(commit_, file) ? std::optional(path) : std::nullopt;
}

fs::path ModelSource::require(const std::string& file) {
  if (auto path = find(file)) {
    return *path;
  }
  fail_without(file);
}

void ModelSource::fail_without(std::string_view what) const {
  if (!hub_) {
    fail("the folder {} has no {}", name_, what);
  }
  if (!why_offline_.empty()) {
    fail("the cache has no {} for '{}', and {}", what, name_, why_offline_);
  }
  fail("the hub has no {} for '{}' at commit {}", what, name_, commit_);
}

}  // namespace infersweep::text
