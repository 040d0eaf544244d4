#include "analysis/git.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/strings.hpp"

namespace infersweep::analysis {
namespace {

constexpr double git_seconds = 120;

}  // namespace

std::optional<std::string> resolve_commit(const std::filesystem::path& repository,
                                          const std::string& revision) {
  if (revision.empty() || revision.starts_with('-')) {
    return std::nullopt;
  }
  try {
    return std::string(trim(output_of(
        {"git", "-C", repository, "rev-parse", "--verify", "--quiet", revision + "^{commit}"},
        git_seconds)));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<std::string> ancestry_of(const std::filesystem::path& repository,
                                     const std::vector<std::string>& commits) {
  std::vector<std::string> argv = {"git",      "-C",           repository,
                                   "rev-list", "--date-order", "--ignore-missing"};
  const std::size_t without_commits = argv.size();
  std::ranges::copy_if(commits, std::back_inserter(argv), [](const std::string& commit) {
    return !commit.empty() &&
           commit.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
  });
  if (argv.size() == without_commits || !resolve_commit(repository, "HEAD")) {
    return {};
  }
  argv.emplace_back("--");
  const std::string lines = output_of(argv, git_seconds);
  std::vector<std::string_view> hashes = split(lines, '\n');
  std::erase(hashes, "");
  return {hashes.begin(), hashes.end()};
}

}  // namespace infersweep::analysis
