#pragma once

#include "../runners/rig.hpp"

namespace infersweep::testing {

/// A git repository on the branch main, with a remote, in which the workflow's steps run.
struct Repository : Rig {
  Repository() {
    git({"init", "--quiet", "--initial-branch", "main"});
    git({"init", "--quiet", "--bare", remote / "origin.git"});
    git({"remote", "add", "origin", remote / "origin.git"});
    folder.write(".gitignore", "/ci-sweep\n/launches\n/locks\n/*.db*\n");
    folder.write("perf-changelog.yaml", "# Entries follow.\n");
    folder.write(".github/infersweep.yaml",
                 "config-files: [sweep.yaml]\nrecipe-dirs: [recipes]\nsite: site.yaml\n");
    for (const char* name : {"GITHUB_EVENT_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"}) {
      environment[name] = "";  // These tests may themselves run on GitHub.
    }
  }

  std::string git(const Arguments& arguments) const {
    const Finished finished =
        run(joined({"git", "-c", "user.name=t", "-c", "user.email=t@invalid"}, arguments));
    INFO(finished.errors);
    REQUIRE(finished.code == 0);
    return std::string(trim(finished.output));
  }

  std::string commit(const std::string& message = "A change") const {
    git({"add", "--all"});
    git({"commit", "--quiet", "--allow-empty", "--message", message});
    return git({"rev-parse", "HEAD"});
  }

  void append(const std::string& name, const std::string& text) const {
    folder.write(name, read_text(folder / name) + text);
  }

  /// `more` is further lines of the entry.
  void add_entry(const std::string& key, const std::string& more = "") const {
    append("perf-changelog.yaml",
           fmt::format("\n- config-keys:\n    - '{}'\n  description: [Why]\n  pr-link: XXX\n{}",
                       key, more));
  }

  /// Checks the exit code.
  Finished ci(const Arguments& arguments, int code = 0) const {
    Finished finished = infersweep(joined({"ci"}, arguments));
    INFO(finished.errors << finished.output);
    REQUIRE(finished.code == code);
    return finished;
  }

  /// Returns the summary.
  std::string conclude(int code) const {
    infersweep({"ci", "collect"});
    infersweep({"ci", "collect", "--evals"});
    return ci({"compare"}, code).output;
  }

  void set_event(const std::string& json) {
    environment["GITHUB_EVENT_PATH"] = remote.write("event.json", json);
  }

  /// `labels` is a list's JSON without its brackets.
  void set_pull_request(const std::string& from, const std::string& labels) {
    set_event(fmt::format(R"({{"pull_request": {{"number": 7, "labels": [{}],
      "base": {{"sha": "{}", "repo": {{"full_name": "own/repo"}}}},
      "head": {{"sha": "{}", "repo": {{"full_name": "{}"}}}}}}}})",
                          labels, git({"rev-parse", "main"}), git({"rev-parse", "HEAD"}), from));
  }

  [[nodiscard]] JsonField plan() const {
    return JsonField::load(folder / "ci-sweep/plan/plan.json");
  }

  TempFolder remote;
};

}  // namespace infersweep::testing
