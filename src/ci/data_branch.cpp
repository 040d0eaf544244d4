#include "ci/data_branch.hpp"

#include <random>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "git/git.hpp"
#include "ingest/ingest.hpp"
#include "json/json.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "store/run_file.hpp"

namespace infersweep::ci {
namespace {

constexpr int most_pushes = 12;

/// A point whose last result is older has its base measured.
constexpr std::size_t most_baseline_runs = 200;

results::Run run_in(const fs::path& folder) {
  return results::read_run_file(read_json_text(folder / "run.json")).run;
}

std::map<std::string, std::string> launches_in(const fs::path& folder) {
  const JsonField hashes = JsonField::load(folder / launches_file);
  std::map<std::string, std::string> launches;
  for (const std::string& id : hashes.keys()) {
    launches[id] = hashes[id].string();
  }
  return launches;
}

void import_run(const fs::path& folder, const fs::path& database) {
  ingest::ingest({{folder}, database, run_in(folder)});
}

/// Returns the commit, which is `parent` if that has the files already.
std::string commit_files(const std::optional<std::string>& parent, const std::string& run,
                         const fs::path& folder) {
  const TemporaryFolder scratch;
  const std::map<std::string, std::string> variables = {
      {"GIT_INDEX_FILE", scratch / "index"},
      {"GIT_AUTHOR_NAME", "infersweep"},
      {"GIT_AUTHOR_EMAIL", "infersweep@invalid"},
      {"GIT_COMMITTER_NAME", "infersweep"},
      {"GIT_COMMITTER_EMAIL", "infersweep@invalid"}};
  const auto git = [&](const std::vector<std::string>& arguments) {
    return std::string(trim(git::run(".", arguments, variables)));
  };
  git({"read-tree", parent.value_or("--empty")});
  const std::string old_tree = git({"write-tree"});
  for (const fs::path& file : list_folder(folder)) {
    if (file.extension() == ".json") {
      git({"update-index", "--add", "--cacheinfo", "100644",
           git({"hash-object", "-w", "--no-filters", file}),
           fmt::format("runs/{}/{}", run, file.filename().string())});
    }
  }
  std::vector<std::string> commit = {"commit-tree", git({"write-tree"}), "-m",
                                     "Add the run " + run};
  if (parent) {
    commit.insert(commit.end(), {"-p", *parent});
  }
  return parent && commit[1] == old_tree ? *parent : git(commit);
}

}  // namespace

DataBranch::DataBranch(const std::string& name)
    : branch_("refs/heads/" + name), tracking_("refs/remotes/origin/" + name) {}

bool DataBranch::fetch() const {
  if (git::run(".", {"ls-remote", "origin", branch_}).empty()) {
    return false;
  }
  git::run(".", {"fetch", "--no-tags", "origin", fmt::format("+{}:{}", branch_, tracking_)});
  return true;
}

void DataBranch::publish(const std::string& run, const fs::path& folder) const {
  std::random_device random;
  for (int attempt = 1;; ++attempt) {
    try {
      const auto parent = fetch() ? git::resolve_commit(".", tracking_) : std::nullopt;
      // Never forced, so the remote refuses it if another run has come between.
      git::run(".", {"push", "origin",
                     fmt::format("{}:{}", commit_files(parent, run, folder), branch_)});
      return;
    } catch (const Error&) {
      if (attempt == most_pushes) {
        throw;
      }
    }
    sleep_seconds(std::uniform_real_distribution(0.0, 0.3 * attempt)(random));
  }
}

std::vector<fs::path> DataBranch::extract_to(const fs::path& folder) const {
  if (const std::optional<std::string> commit = git::resolve_commit(".", tracking_)) {
    git::extract(".", *commit, folder);
  }
  return list_folder(folder / "runs");
}

std::size_t DataBranch::import_all(const fs::path& database) const {
  const TemporaryFolder scratch;
  const std::vector<fs::path> runs = extract_to(scratch.path());
  for (const fs::path& run : runs) {
    import_run(run, database);
  }
  return runs.size();
}

std::vector<StoredRun> DataBranch::import_up_to(const std::string& commit,
                                                const fs::path& database) const {
  const TemporaryFolder scratch;
  std::map<std::string, std::vector<fs::path>> by_commit;
  for (const fs::path& run : extract_to(scratch.path())) {
    std::vector<fs::path>& runs = by_commit[run_in(run).commit];
    runs.insert(runs.begin(), run);
  }
  std::vector<StoredRun> imported;
  for (const std::string& ancestor : git::ancestry_of(".", {commit})) {
    for (const fs::path& run : by_commit[ancestor]) {
      if (imported.size() < most_baseline_runs) {
        import_run(run, database);
        imported.push_back({run_in(run).name, ancestor, launches_in(run)});
      }
    }
  }
  return imported;
}

}  // namespace infersweep::ci
