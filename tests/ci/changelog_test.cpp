#include "matrix/changelog.hpp"

#include "repository.hpp"

namespace infersweep::testing::ci_changelog_test {
namespace {

const std::string old_entries = R"(# A comment
- config-keys: [old]
  description: [First]
  a-key-of-long-ago: 1
  pr-link: one
)";

const std::string new_entry = R"(
- config-keys: [new]
  description: [Second]
  pr-link: two
)";

Finished matrix_since_main(const Repository& repository, const Arguments& flags = {}) {
  return repository.infersweep(
      joined({"matrix", "changelog", "--base-ref", "main", "--config-files", "sweep.yaml"}, flags));
}

TEST_CASE("InferenceX's changelogs give its own bucketed matrices") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  const std::vector<JsonField> cases = JsonField::load(*data / "changelog-cases.json").items();
  REQUIRE(cases.size() == 8);
  for (const JsonField& each : cases) {
    const Repository repository;
    const auto commit_as = [&](const char* tag, const JsonField& changelog,
                               const JsonField& configs) {
      const auto copy = [&](const JsonField& file, const char* name) {
        repository.folder.write(name, read_text(*data / file.string()));
      };
      copy(changelog, "perf-changelog.yaml");
      copy(configs.at(0), "configs/amd-master.yaml");
      copy(configs.at(1), "configs/nvidia-master.yaml");
      copy(each["runner_config"], "configs/runners.yaml");
      repository.git({"tag", tag, repository.commit()});
    };
    commit_as("base", each["before"], each["base_config_files"].or_else(each["config_files"]));
    commit_as("head", each["after"], each["config_files"]);
    Arguments argv = {"matrix", "changelog", "--base-ref", "base", "--head-ref", "head"};
    for (const JsonField& flag : each["flags"].items()) {
      argv.push_back(flag.string());
    }
    const Finished ours = repository.infersweep(argv);
    INFO(each["name"].string() << ": " << ours.errors);
    CHECK(ours.code == each["exit_code"].int32(0, 1));
    const std::string theirs =
        each["expected"].present() ? read_text(*data / each["expected"].string()) : "";
    CHECK((ours.output == theirs));  // The brackets keep megabytes out of the report.
  }
}

TEST_CASE("only new entries are read, wherever they stand and however they were saved") {
  const auto keys_in = [](const std::string& text) {
    std::string keys;
    for (const auto& entry : matrix::changelog_between("c.yaml", old_entries, text).entries) {
      keys += fmt::format("{}@{} ", entry.config_keys.at(0), entry.line);
    }
    return keys;
  };
  CHECK(keys_in(old_entries + new_entry) == "new@7 ");
  CHECK(keys_in(new_entry + old_entries) == "new@2 ");
  CHECK(keys_in("\xEF\xBB\xBF" + replace_all(old_entries + new_entry, "\n", " \r\n")) == "new@7 ");
  CHECK(keys_in(old_entries + "\n# Only a remark\n").empty());
  CHECK(keys_in(replace_all(old_entries, "link: one", "link: 1")).empty());
}

TEST_CASE("a mistake in a changelog is named with its line") {
  const auto error_with = [](std::string_view from, std::string_view to) {
    const std::string text = replace_all(old_entries + new_entry, from, to);
    return error_of([&] { matrix::changelog_between("c.yaml", old_entries, text); });
  };
  check_contains(error_with("First", "1st"), "c.yaml:3: a changelog only grows");
  check_contains(error_with("# A comment\n", ""), "c.yaml:1: a changelog only grows");
  check_contains(error_with("one\n", "one\n  evals-only: true\n"),
                 "c.yaml:6: a changelog only grows");
  check_contains(error_with("two\n", "two"), "c.yaml:9: the file must end in a newline");
  check_contains(error_with("two\n", "two\n  eval-only: true\n"),
                 "c.yaml:10: unknown key 'eval-only'");
  check_contains(error_with("  pr-link: two\n", ""), "c.yaml:7: ");
  check_contains(error_with("two\n", "two\n  append-only: true\n  all-evals: true\n"),
                 "c.yaml:10: ");
}

TEST_CASE("entries count from the merge base, and a key must match") {
  const Repository repository;
  repository.folder.write("sweep.yaml", Entry{.concurrencies = "4, 2"}.yaml());
  repository.commit();
  repository.git({"branch", "topic"});
  repository.add_entry("merged-meanwhile");
  repository.commit();
  repository.git({"checkout", "--quiet", "topic"});
  check_contains(matrix_since_main(repository).errors, "no new entry");

  repository.add_entry("t*");
  CHECK(matrix_since_main(repository).json()["single_node"]["40_10"].size() == 2);
  const JsonField trimmed =
      matrix_since_main(repository, {"--trim-conc"}).json()["single_node"]["40_10"];
  CHECK(trimmed.size() == 1);
  CHECK(trimmed.at(0)["conc"].text() == "2");

  repository.add_entry("tin?");
  check_contains(matrix_since_main(repository).errors,
                 "perf-changelog.yaml:9: no config key matches");
}

TEST_CASE("an append-only entry gives just the new points, and may change no others") {
  const Repository repository;
  const Entry other{.key = "other"};
  repository.folder.write("sweep.yaml", Entry().yaml() + other.yaml());
  repository.commit();
  repository.add_entry("tiny", "  append-only: true\n");
  const auto matrix_with = [&](const Entry& changed, const Entry& unnamed) {
    repository.folder.write("sweep.yaml", changed.yaml() + unnamed.yaml());
    return matrix_since_main(repository);
  };
  const JsonField added =
      matrix_with({.concurrencies = "2, 8"}, other).json()["single_node"]["40_10"];
  CHECK(added.size() == 1);
  CHECK(added.at(0)["conc"].text() == "8");
  check_contains(matrix_with({}, other).errors, "no point is new");
  check_contains(matrix_with({.concurrencies = "8"}, other).errors, "concurrency 2 has changed");
  check_contains(matrix_with({.concurrencies = "2, 8"}, {.key = "other", .osl = 9}).errors,
                 "of other has changed");
}

}  // namespace
}  // namespace infersweep::testing::ci_changelog_test
