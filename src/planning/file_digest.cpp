#include "planning/file_digest.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "crypto/sha256.hpp"
#include "job/replay_options.hpp"
#include "json/json_files.hpp"
#include "platform/files.hpp"

namespace infersweep::sweep {
namespace {

bool is_weights_file(const fs::path& file) {
  return is_among(file.extension().native(), {".safetensors", ".gguf", ".bin", ".pt", ".pth"});
}

/// Takes only the weights from a model's inner folders, since anything may lie there.
std::vector<fs::path> files_of(const fs::path& path) {
  std::vector<fs::path> files;
  for (const fs::path& entry : is_folder(path) ? list_folder(path) : std::vector{path}) {
    if (entry != path && entry.filename().native().starts_with('.')) {
      continue;
    }
    files.push_back(entry);
    std::ranges::copy_if(list_folder(entry), std::back_inserter(files), is_weights_file);
  }
  std::erase_if(files, std::not_fn(is_file));
  return files;
}

/// Every job of a sweep asks for the same few files.
std::string contents_of(const fs::path& file, const std::string& stamp) {
  static std::mutex mutex;
  static std::map<std::string, std::string> digests;
  const std::lock_guard lock(mutex);
  std::string& digest = digests[file.native() + stamp];
  try {
    digest = digest.empty() ? sha256_of(file) : digest;
  } catch (const Error&) {
    digest = stamp;  // Its engine may be allowed to read what we are not.
  }
  return digest;
}

}  // namespace

std::string digest_of_files(const fs::path& path) {
  std::multimap<std::uint64_t, fs::path> by_size;
  for (const fs::path& file : files_of(path)) {
    std::error_code is_gone;
    by_size.emplace(fs::file_size(file, is_gone), file);
  }
  std::string text;
  std::uint64_t total = 0;
  for (const auto& [size, file] : by_size) {
    total += size;
    const std::string stamp = change_stamp_of(file);
    text += fmt::format("{} {}\n", file.lexically_relative(path).string(),
                        total <= JsonRecords::max_bytes ? contents_of(file, stamp) : stamp);
  }
  return text;
}

std::string digest_of_dataset(const std::string& path) {
  return names_hub_dataset(path) ? path : digest_of_files(path);
}

bool holds_weights(const fs::path& path) {
  return is_weights_file(path)
             ? is_file(path)
             : is_file(path / "config.json") || is_file(path / "adapter_config.json");
}

}  // namespace infersweep::sweep
