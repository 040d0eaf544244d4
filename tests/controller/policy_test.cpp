#include <cstdlib>

#include "controller/sweep.hpp"
#include "fake_runner.hpp"
#include "planning/prepare.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::controller_policy_test {
namespace {

using Class = runners::Failure::Class;
using Launches = std::vector<std::string>;

const Fate transient{.failure = {{Class::allocation, "a node was lost", true}}};
const Fate broken{.failure = {{Class::load, "the engine broke"}}};

/// The configs "a" and "b" each have concurrencies 1, 2 and 4, which share a server.
struct FakeSweep {
  FakeSweep() {
    setenv("XDG_STATE_HOME", folder.path().c_str(), 1);
    setenv("INFERSWEEP_LOCK_DIR", folder.path().c_str(), 1);
    for (const auto& [key, input] : {std::pair("a", 64), std::pair("b", 16)}) {
      for (const int concurrency : {1, 2, 4}) {
        jobs.push_back({.setup = {.config_key = key,
                                  .model = "tiny",
                                  .model_path = fixture("tiny-qwen3"),
                                  .model_prefix = "tiny",
                                  .precision = "bf16",
                                  .framework = "builtin",
                                  .runner = "cpu"},
                        .scenario = {{input, 8}},
                        .concurrency = concurrency});
        jobs.back().setup.model = key;
      }
    }
  }

  /// Gives one job that fate, in its first attempts.
  void doom(const std::string& key, int concurrency, const Fate& fate, int attempts = 100) {
    cluster.decide = [=](const Job& job, int attempt) {
      const bool is_it = job.setup.config_key == key && job.concurrency == concurrency;
      return is_it && attempt <= attempts ? fate : Fate();
    };
  }

  sweep::SweepResult run(sweep::Policy policy = {}) {
    policy.first_retry_pause = 0;
    cluster.launches.clear();
    const runners::Site site(folder.write("site.yaml", "runners: {}"));
    sweep::JobGroup group{{jobs}, &recipes, &eval};
    const auto tasks =
        sweep::prepare_sweep({&group, 1}, site, {.has_slo = policy.slo.has_value()}).tasks;
    sweep::Fleet fleet(site, tasks, policy, [&](const runners::Settings&, std::optional<int>) {
      return std::make_unique<FakeRunner>(cluster);
    });
    sweep::Sweep sweep{{"run"}, folder / "out", policy};
    const sweep::SweepResult result = sweep::run_sweep(sweep, fleet, store);
    CHECK(cluster.live == 0);
    return result;
  }

  /// Lists the attempts that count and are not ok, as "a2 load".
  [[nodiscard]] std::string failures() const {
    std::vector<std::string> lines;
    for (const results::Sample& sample : store.samples("run")) {
      if (!sample.valid()) {
        lines.push_back(
            fmt::format("{}{} {}", sample.config_key, sample.point.concurrency, sample.phase));
      }
    }
    return join(lines, ", ");
  }

  TempFolder folder;
  results::Store store = results::Store::open_or_create(folder / "r.db");
  recipes::RecipeBook recipes{{}};
  eval::Gsm8kOptions eval;
  std::vector<Job> jobs;
  FakeCluster cluster;
};

TEST_CASE("the controller retries a transient failure on a new launch, and keeps each attempt") {
  FakeSweep sweep;
  sweep.doom("a", 2, transient, 2);
  CHECK(sweep.run().all_ok);
  CHECK(sweep.cluster.launches == Launches{"a1 a2", "a2", "a2 a4", "b1 b2 b4"});
  int attempts = 0;
  sweep.store.for_each_attempt(sweep.store.run("run"), [&](const results::Sample&) { ++attempts; });
  CHECK(attempts == 8);
  CHECK(sweep.failures().empty());
}

TEST_CASE("the controller gives a job up after its retries, or at once for a lasting failure") {
  FakeSweep sweep;
  const bool is_transient = GENERATE(true, false);
  sweep.doom("a", 2, is_transient ? transient : broken);
  CHECK_FALSE(sweep.run({.retries = 1}).all_ok);
  CHECK(sweep.cluster.attempts["a2"] == (is_transient ? 2 : 1));
  CHECK(sweep.cluster.attempts["a4"] == 1);
  CHECK(sweep.failures() == "a2 load");
}

TEST_CASE("a server that never came up fails all its jobs with one launch") {
  FakeSweep sweep;
  sweep.doom("a", 1, {.failure = {{Class::start_up, "no"}}, .phase = sweep::Phase::start_up});
  sweep.run();
  CHECK(sweep.cluster.launches == Launches{"a1", "b1 b2 b4"});
  CHECK(sweep.failures() == "a1 start-up, a2 start-up, a4 start-up");
}

TEST_CASE("a time limit is retried only if earlier jobs used the time, whatever its words") {
  FakeSweep sweep;
  const auto [concurrency, is_time_limit, attempts] =
      GENERATE(table<int, bool, int>({{2, true, 2}, {1, true, 1}, {2, false, 1}}));
  const runners::Failure imposed{Class::allocation,
                                 is_time_limit ? "it is over" : "it ended as TIMEOUT"};
  sweep.doom("a", concurrency, {.ending = {{"", imposed, is_time_limit}}});
  sweep.run();
  CHECK(sweep.cluster.attempts[fmt::format("a{}", concurrency)] == attempts);
}

TEST_CASE("the cheapest job is the canary, and nothing else starts if it fails") {
  FakeSweep sweep;
  sweep.cluster.lanes = 2;
  sweep.doom("b", 1, broken);
  CHECK(sweep.run({.canary = true}).why_stopped == "the canary failed");
  CHECK(sweep.cluster.launches == Launches{"b1"});

  sweep.doom("b", 1, {});
  CHECK(sweep.run({.canary = true, .resume = true}).all_ok);
  CHECK(sweep.cluster.launches == Launches{"b1 b2 b4", "a1 a2 a4"});
}

TEST_CASE("failing fast gives back a launch in flight, and a resumed run does only the rest") {
  FakeSweep sweep;
  sweep.cluster.lanes = 2;
  sweep.cluster.decide = [](const Job& job, int /*attempt*/) {
    return job.setup.config_key == "b" ? Fate{.hangs = true}
           : job.concurrency == 2      ? broken
                                       : Fate();
  };
  CHECK(sweep.run({.fail_fast = true}).why_stopped == "a job failed");
  CHECK(sweep.store.run("run").state == "interrupted");
  CHECK(sweep.store.missing(sweep.store.run("run")).size() == 4);

  sweep.cluster.lanes = 1;
  sweep.doom("a", 2, {});
  CHECK(sweep.run({.resume = true}).all_ok);
  CHECK(sweep.cluster.launches == Launches{"a2 a4", "b1 b2 b4"});
  CHECK(sweep.store.samples("run").size() == 6);
  CHECK(sweep.failures().empty());
}

TEST_CASE("a resumed run measures a changed job again, and not one that ran out of memory") {
  FakeSweep sweep;
  sweep.doom("a", 2, {.failure = {{Class::out_of_memory, "full"}}});
  sweep.run();
  CHECK(sweep.failures() == "a2 load, a4 skipped");

  sweep.jobs.back().setup.load["seed"] = {"7"};
  CHECK_FALSE(sweep.run({.resume = true}).all_ok);
  CHECK(sweep.cluster.launches == Launches{"b4"});
}

TEST_CASE("a search adds its jobs to the launch through the channel") {
  FakeSweep sweep;
  CHECK(sweep.run({.slo = results::Slo("median_ttft<=2.5s")}).all_ok);
  CHECK(sweep.cluster.launches == Launches{"a1 a2 a4 a3", "b1 b2 b4 b3"});
}

}  // namespace
}  // namespace infersweep::testing::controller_policy_test
