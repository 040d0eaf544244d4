#include "git/git.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "platform/process.hpp"

namespace infersweep::git {
namespace {

constexpr double git_seconds = 120;

}  // namespace

std::string run(const fs::path& repository, const std::vector<std::string>& arguments,
                const std::map<std::string, std::string>& environment) {
  constexpr double transfer_seconds = 900;
  Command command{.argv = {"git", "-C", repository}, .environment = environment};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  command.environment["GIT_TERMINAL_PROMPT"] = "0";
  Captured captured = capture(command, transfer_seconds);
  if (!captured.succeeded()) {
    fail("git {} {}", arguments.front(), captured.describe());
  }
  return std::move(captured.output);
}

std::string merge_base(const fs::path& repository, const std::string& one,
                       const std::string& other) {
  const std::vector<std::string> arguments = {"merge-base", require_commit(repository, one),
                                              require_commit(repository, other)};
  try {
    return std::string(trim(run(repository, arguments)));
  } catch (const Error&) {
    fail("'{}' and '{}' have no commit in common; in a shallow clone, run `git fetch --unshallow`",
         printable(one), printable(other));
  }
}

std::optional<std::string> file_at(const std::string& commit, const fs::path& file) {
  const fs::path folder = fs::absolute(file).parent_path();
  const std::string name = "./" + file.filename().string();
  if (run(folder, {"ls-tree", commit, "--", name}, {{"GIT_LITERAL_PATHSPECS", "1"}}).empty()) {
    return std::nullopt;
  }
  return run(folder, {"cat-file", "blob", commit + ":" + name});
}

void extract(const fs::path& repository, const std::string& commit, const fs::path& folder) {
  const TemporaryFolder scratch;
  const std::map<std::string, std::string> own_index = {{"GIT_INDEX_FILE", scratch / "index"}};
  const fs::path root = trim(run(repository, {"rev-parse", "--show-toplevel"}));
  make_folder(folder);
  run(root, {"read-tree", commit}, own_index);
  run(root,
      {"checkout-index", "--all", "--force",
       fmt::format("--prefix={}/", fs::absolute(folder).string())},
      own_index);
}

std::string require_commit(const fs::path& repository, const std::string& revision) {
  const std::optional<std::string> commit = resolve_commit(repository, revision);
  if (!commit) {
    run(repository, {"rev-parse", "--git-dir"});  // Says so, if the fault is the repository's.
    fail("git knows no commit '{}'; the clone may be shallow, or its branch rewritten",
         printable(revision));
  }
  return *commit;
}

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

}  // namespace infersweep::git
