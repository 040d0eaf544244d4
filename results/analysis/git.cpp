#include "analysis/git.hpp"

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
                                     const std::string& commit) {
  const std::optional<std::string> hash = resolve_commit(repository, commit);
  if (!hash) {
    return {};
  }
  const std::string lines =
      output_of({"git", "-C", repository, "rev-list", "--date-order", *hash, "--"}, git_seconds);
  const std::vector<std::string_view> hashes = split(trim(lines), '\n');
  return {hashes.begin(), hashes.end()};
}

}  // namespace infersweep::analysis
