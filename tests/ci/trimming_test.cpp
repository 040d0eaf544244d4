// Which points a pull request measures, and what each is set against.

#include <set>

#include "repository.hpp"

namespace infersweep::testing::ci_trimming_test {
namespace {

/// Its launcher reports the throughput that `rate`, an expression of the job, gives.
Entry reporting(const std::string& rate, const std::string& concurrencies, int isl = 40) {
  return {.framework = "script",
          .more = fmt::format("script: launch.sh, overrides: {{environment: {{RATE: '${{{}}}'}}}},",
                              rate),
          .isl = isl,
          .concurrencies = concurrencies};
}

/// Returns the verdict of a trimmed sweep, once its exit code has been checked.
std::string propose(Repository& repository, const Entry& before, const Entry& after, int code) {
  repository.environment["LOG"] = repository.remote / "log";
  repository.append(".gitignore", "/tiny_*.json\n");
  repository.folder.write("launch.sh", R"sh([ "$RATE" != 0 ] || exit 1
echo "$ISL/$CONC" >> "$LOG"
echo "{\"model_id\": \"m\", \"max_concurrency\": $CONC, \"total_token_throughput\": $RATE.$(($(wc -l < "$LOG") % 7)),
  \"output_throughput\": 10, \"median_ttft_ms\": 50, \"median_tpot_ms\": 20}" > "$RESULT_FILENAME.json"
)sh");
  repository.folder.write("sweep.yaml", before.yaml());
  repository.commit();
  repository.git({"checkout", "--quiet", "-b", "topic"});
  repository.folder.write("sweep.yaml", after.yaml());
  repository.add_entry(after.key);
  repository.commit();
  repository.ci({"plan", "--base-ref", "main", "--label", "sweep-enabled"});
  repository.ci({"shard"});
  return repository.conclude(code);
}

/// Returns each "ISL/CONC" that either side measured, once.
std::string measured(const Repository& repository) {
  const std::string log = read_text(repository.remote / "log");
  std::set<std::string> points;
  for (const std::string_view line : split(trim(log), '\n')) {
    points.emplace(line);
  }
  return join({points.begin(), points.end()}, " ");
}

TEST_CASE("a trimmed sweep measures the ends of what both sides have") {
  Repository repository;
  const std::string verdict =
      propose(repository, reporting("900", "2, 3, 4"), reporting("90", "1, 2, 3, 4, 5"), 1);

  CHECK(measured(repository) == "40/2 40/4");
  check_contains(verdict, "fails: 2 regressed");
  check_contains(verdict, "3 points went unmeasured: 3 that the trimmed sweep leaves out.");
}

TEST_CASE("a slowdown under load fails a trimmed sweep, even if the highest concurrency is new") {
  Repository repository;
  const std::string highest = GENERATE("8", "9");
  const std::string verdict = propose(repository, reporting("900", "1, 8"),
                                      reporting("if(conc > 4, 450, 900)", "1, " + highest), 1);

  CHECK(measured(repository) == "40/1 40/" + highest);
  check_contains(verdict, "fails: 1 regressed");
}

TEST_CASE("a model under another name keeps its partner") {
  Repository repository;
  Entry renamed = reporting("90", "2");
  renamed.model = "someone/Renamed";
  check_contains(propose(repository, reporting("900", "2"), renamed, 1), "fails: 1 regressed");
}

TEST_CASE("a point that replaces another launch of its config is compared with that") {
  Repository repository;
  const Entry before = reporting("900", "2");
  SECTION("another precision does not hide a slowdown") {
    Entry after = reporting("90", GENERATE("2", "3"));
    after.precision = "fp8";
    const std::string verdict = propose(repository, before, after, 1);
    check_contains(verdict, "fails: 1 regressed");
    check_contains(verdict, "the base has another topology, precision or framework");
  }
  SECTION("nor does a key that changes with the precision") {
    Entry after = reporting("90", "2");
    after.key = "tiny-fp8";
    after.precision = "fp8";
    check_contains(propose(repository, before, after, 1), "fails: 1 regressed");
  }
}

TEST_CASE("a point with another number of GPUs is compared at the same concurrency for each") {
  Repository repository;
  const Entry before = reporting("100 * conc", "1, 8");
  const auto on_four_gpus = [](const std::string& rate, const std::string& concurrencies) {
    Entry entry = reporting(rate, concurrencies);
    entry.tp = 4;
    return entry;
  };
  SECTION("one that four copies of the base would beat is a regression") {
    check_contains(propose(repository, before, on_four_gpus("50 * conc", "8"), 1),
                   "fails: 1 regressed");
    CHECK(measured(repository) == "40/2 40/8");
  }
  SECTION("one that matches them passes") {
    propose(repository, before, on_four_gpus("100 * conc", "8"), 0);
    CHECK(measured(repository) == "40/2 40/8");
  }
  SECTION("a load that the base cannot share out may cost throughput per GPU in proportion") {
    check_contains(propose(repository, before, on_four_gpus("100 * conc", "1"), 0),
                   "fewer streams for each GPU");
  }
  SECTION("but no more than that") {
    check_contains(propose(repository, before, on_four_gpus("50 * conc", "1"), 1),
                   "fails: 1 regressed");
  }
}

TEST_CASE("a changed workload is set against the base's launch under that workload") {
  Repository repository;
  SECTION("a slower launch fails, though the longer prompts make its figure higher") {
    const std::string verdict =
        propose(repository, reporting("10 * isl", "2"), reporting("5 * isl", "2", 400), 1);
    CHECK(measured(repository) == "400/2");
    check_contains(verdict, "fails: 1 regressed");
    check_contains(verdict, "1 that only the base has");
  }
  SECTION("the same launch passes") {
    propose(repository, reporting("10 * isl", "2", 400), reporting("10 * isl", "2"), 0);
    CHECK(measured(repository) == "40/2");
  }
  SECTION("a base that cannot serve it does not excuse it") {
    check_contains(
        propose(repository, reporting("if(isl > 40, 0, 900)", "2"), reporting("90", "2", 400), 1),
        "nothing of it was compared");
  }
}

}  // namespace
}  // namespace infersweep::testing::ci_trimming_test
