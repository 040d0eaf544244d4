// GitHub's events, its limits and its comments.

#include <set>

#include "../results/ledger.hpp"
#include "ci/checkout.hpp"
#include "ci/sharding.hpp"
#include "repository.hpp"
#include "support/scripted_server.hpp"

namespace infersweep::testing::ci_github_test {
namespace {

std::string label(const std::string& name) {
  return fmt::format(R"({{"name": "{}"}})", name);
}

std::string ids_of(const Repository& repository) {
  return listed(repository.plan()["shards"], {"id"});
}

void propose(const Repository& repository, const std::string& configs, const std::string& key) {
  repository.folder.write("sweep.yaml", configs);
  repository.commit();
  repository.git({"checkout", "--quiet", "-b", "topic"});
  repository.add_entry(key);
  repository.commit();
}

TEST_CASE("1820 rows land exactly once in shards within GitHub's limits") {
  Repository repository;
  repository.write_recipe(R"(CONC: "${conc}",)");
  std::string configs;
  for (int number = 0; number < 260; ++number) {
    Entry entry = scripted("1, 2, 3, 4, 5, 6, 7", fmt::format("gpu{}", number % 9));
    entry.key = fmt::format("{}-{}", std::string(200, 'k'), number);
    entry.more = fmt::format("image: i{},", number);
    entry.isl = number % 2 == 0 ? 1024 : 77;
    entry.osl = 1024;
    configs += entry.yaml();
  }
  repository.append(".github/infersweep.yaml", "hosted:\n");
  for (int number = 0; number < 9; ++number) {
    repository.append(".github/infersweep.yaml", fmt::format("  gpu{}: large\n", number));
  }
  propose(repository, configs, "*");
  repository.environment["GITHUB_OUTPUT"] = repository.remote / "outputs";
  repository.ci({"plan", "--base-ref", "main", "--label", "full-sweep-enabled"});

  std::multiset<std::string> points;
  const std::vector<JsonField> shards = repository.plan()["shards"].items();
  const std::string outputs = read_text(repository.remote / "outputs");
  for (const JsonField& shard : shards) {
    check_contains(outputs, shard["id"].text());
    CHECK(shard["points"].size() <= 10);
    for (const JsonField& point : shard["points"].items()) {
      points.insert(point.text());
    }
  }
  CHECK(points.size() == 1820);
  CHECK(std::set(points.begin(), points.end()).size() == 1820);
  CHECK(shards.size() == 240);
  CHECK(2 * outputs.size() < 1'000'000);  // GitHub counts them as UTF-16.
  check_contains(repository.conclude(1), "- and ");
  CHECK(fs::file_size(repository.folder / "ci-sweep/verdict/comment.md") < 65'536);
}

TEST_CASE("a sweep too long for GitHub's queue has one shard for each self-hosted runner") {
  Repository repository;
  repository.append(".github/infersweep.yaml", "runner-config: runners.yaml\n");
  repository.folder.write("runners.yaml", "box: [a]\npair: [b, c]\nidle: [d]\n");
  std::string configs;
  for (const auto& [runner, launches] : {std::pair("box", 7), {"pair", 13}, {"idle", 6}}) {
    for (int number = 0; number < launches; ++number) {
      Entry entry = scripted("2", runner);
      entry.key = fmt::format("{}-{}", runner, number);
      entry.more = fmt::format("image: i{},", number);
      entry.isl = number % 2 == 0 ? 1024 : 77;
      entry.osl = 1024;
      configs += entry.yaml();
    }
  }
  propose(repository, configs, "*");
  repository.ci({"plan", "--base-ref", "main"});
  std::map<std::string, std::multiset<std::size_t>> sizes;
  for (const JsonField& shard : repository.plan()["shards"].items()) {
    sizes[shard["label"].string()].insert(shard["points"].size());
  }
  CHECK(sizes["box"] == std::multiset<std::size_t>{7});
  CHECK(sizes["pair"].size() == 2);
  CHECK(*sizes["pair"].begin() + *sizes["pair"].rbegin() == 13);
  CHECK(sizes["idle"].size() == 6);
}

TEST_CASE("a long sweep's canary and evals keep shards of their own") {
  std::vector<ci::Candidate> candidates;
  candidates.reserve(ci::buckets.size());
  for (const char* bucket : ci::buckets) {
    candidates.push_back(
        {.bucket = bucket, .label = "box", .launch_hash = candidates.size(), .runners = 1});
  }
  std::string shards;
  for (const ci::Shard& shard : ci::make_shards(candidates)) {
    shards += fmt::format("{} has {}; ", shard.bucket, shard.points.size());
  }
  CHECK(shards == "canary has 1; single-node-1k1k has 5; eval has 2; ");
}

TEST_CASE("the project's own settings name configs that go together") {
  const ci::InFolder in_source(source_path(""));
  const ci::Settings settings = ci::read_settings(".github/infersweep.yaml");
  CHECK(ci::Checkout::of_head(settings).inputs.configs.size() >= settings.files.configs.size());
  CHECK_FALSE(settings.files.configs.empty());
}

TEST_CASE("a comment keeps the worst points that fit") {
  Repository repository;
  propose(repository, scripted().yaml(), "tiny");
  repository.ci({"plan", "--base-ref", "main"});
  repository.infersweep({"ci", "collect"});
  repository.ci({"collect", "--evals"});
  Rows before;
  Rows after;
  for (int concurrency = 1; concurrency <= 1820; ++concurrency) {
    std::ranges::move(repeats(concurrency, 100), std::back_inserter(before));
    std::ranges::move(repeats(concurrency, concurrency == 1700 ? 20 : 80),
                      std::back_inserter(after));
  }
  for (const auto& [run, rows] :
       {std::pair("base-again", &before), std::pair("head-again", &after)}) {
    repository.infersweep({"ingest", repository.remote.write("rows.json", array_of(*rows)),
                           "--name", run, "--db", "ci-sweep/results/results.db"});
  }
  repository.environment["GITHUB_STEP_SUMMARY"] = repository.remote / "summary";
  const std::string comment = repository.ci({"compare"}, 1).output;
  CHECK(comment.size() < 65'536 - 100);
  check_contains(comment, "1820 regressed");
  CHECK(comment.find("| 1700 |") < comment.find("| 1 |"));
  const std::size_t summary = fs::file_size(repository.remote / "summary");
  CHECK((summary > comment.size() && summary < 1 << 20));
}

TEST_CASE("labels choose the sweep, and a pull request without one does not pass") {
  Repository repository;
  Entry entry = scripted("4, 16, 32");
  entry.isl = 8192;
  entry.osl = 1024;
  propose(repository, entry.yaml(), "tiny");
  const auto plan_with = [&](const std::string& labels, int code = 0) {
    repository.set_pull_request("own/repo", labels);
    return repository.ci({"plan"}, code);
  };
  plan_with("");
  check_contains(repository.conclude(1), "needs a label");

  plan_with(label("sweep-enabled"));
  CHECK(ids_of(repository) == "single-node-8k1k-001;eval-002;");
  CHECK(repository.plan()["shards"].at(0)["points"].size() == 2);
  plan_with(label("full-sweep-fail-fast"));
  CHECK(ids_of(repository) == "canary-001;single-node-8k1k-002;eval-003;");
  CHECK(repository.plan()["fail_fast"].boolean());
  plan_with(label("full-sweep-enabled") + "," + label("evals-only"));
  CHECK(ids_of(repository) == "eval-001;");
  check_contains(plan_with(label("sweep-enabled") + "," + label("full-sweep-enabled"), 1).errors,
                 "one sweep label");

  repository.commit("Only a typo [skip-sweep]");
  plan_with(label("sweep-enabled"));
  check_contains(repository.conclude(0), "skip-sweep");
}

TEST_CASE("a fork reaches our machines only with an approval of its very commit") {
  Repository repository;
  Entry on_gpu = scripted("2", "h200");
  on_gpu.key = "gpu";
  propose(repository, scripted().yaml() + on_gpu.yaml(), "*");
  const std::string approved =
      label("sweep-enabled") + "," + label("approve:" + repository.git({"rev-parse", "HEAD"}));
  repository.set_pull_request("fork/repo", approved);
  repository.ci({"admit"});
  repository.ci({"plan"});
  CHECK(listed(repository.plan()["shards"], {"label", "hosted_on"}) == "cpu ubuntu-latest;h200 ;");

  const std::string later = repository.commit();
  repository.set_pull_request("fork/repo", approved);
  repository.ci({"admit"}, 1);
  repository.ci({"plan"});
  CHECK(listed(repository.plan()["shards"], {"label"}) == "cpu;");
  check_contains(repository.conclude(1), "approve:" + later);
}

TEST_CASE("our one comment is made, and later edited, and nobody else's is") {
  Repository repository;
  const bool is_there = GENERATE(false, true);
  const ScriptedServer github([&](const Exchange& exchange) {
    const std::string& path = exchange.request.path;
    const auto comment = [](int id, const char* type) {
      return fmt::format(
          R"({{"id": {}, "user": {{"type": "{}"}}, "body": "<!-- infersweep -->\n"}})", id, type);
    };
    if (contains(path, "/pulls?head=fork%3Atopic")) {
      exchange.reply(
          200, R"([{"number": 6, "head": {"sha": "old"}}, {"number": 7, "head": {"sha": "new"}}])");
    } else if (path.ends_with("&page=1")) {
      exchange.reply(200, array_of(Rows(100, comment(1, "User"))));
    } else {
      exchange.reply(200, is_there ? array_of({comment(5, "Bot")}) : "[]");
    }
  });
  repository.environment.insert({{"GITHUB_API_URL", github.url()},
                                 {"GITHUB_REPOSITORY", "own/repo"},
                                 {"GITHUB_TOKEN", "key"}});
  repository.set_event(R"({"workflow_run": {"head_sha": "new", "head_branch": "topic",
                           "head_repository": {"owner": {"login": "fork"}}}})");
  repository.folder.write("ci-sweep/verdict/comment.md", "\"Text\"");
  repository.ci({"comment"});
  const ReceivedRequest last = github.requests().back();
  CHECK(last.method + " " + last.path == (is_there ? "PATCH /repos/own/repo/issues/comments/5"
                                                   : "POST /repos/own/repo/issues/7/comments"));
  CHECK(last.json()["body"].string().ends_with("\n\"Text\""));
  CHECK(last.headers.at("authorization") == "Bearer key");
}

}  // namespace
}  // namespace infersweep::testing::ci_github_test
