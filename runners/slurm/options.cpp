#include "runners/slurm/options.hpp"

#include <algorithm>
#include <map>

#include "core/ranges.hpp"
#include "core/strings.hpp"

namespace infersweep::runners::slurm {
namespace {

/// Options that exclude each other have the same subject. Those that add up have none.
std::string subject_of_option(std::string_view word) {
  static const std::map<std::string, std::string> subjects = {
      {"--cpus-per-gpu", "--cpus-per-task"},
      {"--mem-per-cpu", "--mem"},
      {"--mem-per-gpu", "--mem"},
      {"--container-readonly", "--container-writable"},
      {"--container-env", ""},
      {"--container-mounts", ""}};
  const std::string name = replace_all(name_of_option(word), "--no-container-", "--container-");
  return subjects.contains(name) ? subjects.at(name) : name;
}

}  // namespace

std::string name_of_option(std::string_view word) {
  static const std::map<std::string_view, std::string> long_names = {
      {"-c", "--cpus-per-task"}, {"-C", "--constraint"}, {"-p", "--partition"}};
  if (word.starts_with("--")) {
    return std::string(word.substr(0, word.find('=')));
  }
  const auto found = long_names.find(word.substr(0, 2));
  return found == long_names.end() ? "" : found->second;
}

std::string value_of_option(const Options& options, std::string_view name) {
  std::string value;
  for (std::size_t index = 0; index < options.size(); ++index) {
    const std::string& word = options[index];
    if (name_of_option(word) != name) {
      continue;
    }
    const std::size_t start = word.starts_with("--") ? name.size() + 1 : 2;
    if (word.size() > start) {
      value = trim(std::string_view(word).substr(start));
    } else {
      value = !word.ends_with('=') && index + 1 < options.size() ? options[index + 1] : "";
    }
  }
  return value;
}

Options overlaid(const Options& earlier, const Options& later) {
  auto subjects = to_set(later, subject_of_option);
  subjects.erase("");
  Options all;
  bool is_kept = true;
  for (const std::string& word : earlier) {
    // Any other word is the value of the option before it.
    is_kept = word.starts_with('-') ? !subjects.contains(subject_of_option(word)) : is_kept;
    if (is_kept) {
      all.push_back(word);
    }
  }
  all.insert(all.end(), later.begin(), later.end());
  return all;
}

}  // namespace infersweep::runners::slurm
