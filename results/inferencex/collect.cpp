#include "inferencex/collect.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "platform/files.hpp"
#include "yaml/problems.hpp"

namespace infersweep::results {
namespace {

std::vector<fs::path> json_files_below(const fs::path& folder) {
  std::vector<fs::path> files;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      // macOS puts a file of attributes, named with "._", beside each one in an archive.
      const std::string name = entry.path().filename();
      if (name.ends_with(".json") && !name.starts_with("._") && !is_folder(entry.path())) {
        files.push_back(entry.path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    fail("cannot list {}: {}", (error.path1().empty() ? folder : error.path1()).string(),
         error.code().message());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

Json collect(const fs::path& folder, const fs::path& output) {
  Json collected = Json::array();
  Problems problems;
  for (const fs::path& file : json_files_below(folder)) {
    if (std::error_code absent; fs::equivalent(file, output, absent)) {
      continue;
    }
    try {
      if (!is_file(file)) {
        fail("{} is not a regular file", file.string());
      }
      collected.push_back(parse_in_order(read_json_text(file), file.string()));
    } catch (const Error& error) {
      problems.add_located(error.what());
    }
  }
  problems.throw_if_any();
  return collected;
}

}  // namespace infersweep::results
