// The workflow's steps from a changelog to a verdict and the data branch.

#include "../results/ledger.hpp"
#include "../slurm/cluster.hpp"
#include "repository.hpp"
#include "support/scripted_server.hpp"

namespace infersweep::testing::ci_sweep_test {
namespace {

/// Its launcher reports the throughput that its config names, so that no verdict rests on a clock.
Entry reporting(const std::string& throughput, const std::string& runner = "cpu") {
  return {.framework = "script",
          .more = fmt::format("script: launch.sh, overrides: {{environment: {{RATE: '{}'}}}},",
                              throughput),
          .runner = runner};
}

void add_launcher(Repository& repository) {
  repository.environment["LOG"] = repository.remote / "log";
  repository.append(".gitignore", "/tiny_*.json\n");
  repository.folder.write("launch.sh", R"sh([ -z "$BREAK" ] || [ "$CONC" != "$BREAK" ] || exit 1
printf '%s ' "$RATE" >> "$LOG"
case " $FAILING " in *" $(wc -w < "$LOG") "*) exit 1;; esac
rate=$RATE.$(($(wc -w < "$LOG") % 7))
echo "{\"model_id\": \"m\", \"max_concurrency\": $CONC, \"total_token_throughput\": $rate,
  \"output_throughput\": 10, \"median_ttft_ms\": 50, \"median_tpot_ms\": 20}" > "$RESULT_FILENAME.json"
)sh");
}

std::string log_of(const Repository& repository) {
  std::string log = read_tail(repository.remote / "log", 1 << 20);
  repository.remote.write("log", "");
  return log;
}

void change(const Repository& repository, const Entry& entry) {
  repository.folder.write("sweep.yaml", entry.yaml());
  repository.add_entry("tiny");
  repository.commit();
}

void propose(const Repository& repository, const Entry& before, const Entry& after) {
  repository.folder.write("sweep.yaml", before.yaml());
  repository.commit();
  repository.git({"checkout", "--quiet", "-b", "topic"});
  change(repository, after);
  repository.ci({"plan", "--base-ref", "main"});
}

/// As the workflow does for a push to main.
void sweep_push(Repository& repository) {
  repository.set_event(fmt::format(R"({{"ref": "refs/heads/main", "before": "{}"}})",
                                   repository.git({"rev-parse", "HEAD~"})));
  for (const char* step : {"plan", "shard", "collect", "metadata"}) {
    repository.ci({step});
  }
  repository.ci({"collect", "--evals"});
  repository.ci({"success-rate"});
  repository.ci({"publish"});
}

TEST_CASE("a suspicious point is measured again in turn, and then fails the gate") {
  Repository repository;
  add_launcher(repository);
  propose(repository, reporting("900"), reporting("700"));
  repository.ci({"shard"});
  CHECK(log_of(repository) == "700 900 900 700 700 900 900 700 700 900 900 700 ");
  check_contains(repository.conclude(1), "fails: 1 regressed");
  CHECK(fs::exists(repository.folder / "ci-sweep/verdict/report.html"));
  CHECK_FALSE(contains(repository.conclude(1), "WORKSPACE"));
}

TEST_CASE("launches that fail do not open the gate") {
  Repository repository;
  add_launcher(repository);
  const auto [launches, objection] =
      GENERATE(std::pair("2", "1 regressed"),
               std::pair("3 6 7 10 11", "the base could not be measured again"),
               std::pair("4 5 8 9", "more of its launches fail"));
  repository.environment["FAILING"] = launches;
  propose(repository, reporting("900"), reporting("700"));
  repository.ci({"shard"});
  check_contains(repository.conclude(1), objection);
}

TEST_CASE("a point keeps its partner through new names of its file, key or variant") {
  Repository repository;
  add_launcher(repository);
  Entry before = reporting("900");
  Entry after = reporting("700");
  if (GENERATE(true, false)) {
    before.key = "earlier";
  } else {
    before.more += "variants: [{environment: {X: a}}],";
    after.more += "variants: [{environment: {X: b}}],";
  }
  propose(repository, before, after);
  repository.git({"mv", "sweep.yaml", "moved.yaml"});
  edit_file(repository.folder / ".github/infersweep.yaml", "sweep.yaml", "moved.yaml");
  repository.ci({"plan", "--base-ref", "main"});
  repository.ci({"shard"});
  check_contains(repository.conclude(1), "fails: 1 regressed\n");
}

TEST_CASE("twins that differ only in their settings each find their own partner") {
  Repository repository;
  add_launcher(repository);
  edit_file(repository.folder / "launch.sh", "printf", "CONC=$CONC_LIST; printf");
  const auto write_twins = [&](int first, int second) {
    const auto row_at = [](int rate) {
      return fmt::format(
          "{{conc-list: [1], decode: {{num-worker: 1, {0}}},"
          "prefill: {{num-worker: 1, {0}, additional-settings: [RATE={1}]}}}}",
          "tp: 1, ep: 1, dp-attn: false", rate);
    };
    repository.folder.write(
        "sweep.yaml",
        fmt::format(
            "tiny: {{model: m, model-prefix: tiny, precision: fp8, framework: x, runner: h200,\n"
            "  script: launch.sh, multinode: true, disagg: true,\n"
            "  seq-len-configs: [{{isl: 9, osl: 9, search-space: [{}, {}]}}]}}",
            row_at(first), row_at(second)));
  };
  write_twins(900, 800);
  repository.commit();
  write_twins(400, 900);
  repository.add_entry("tiny");
  repository.ci({"plan", "--base-ref", "main"});
  repository.ci({"shard"});
  const std::string summary = repository.conclude(1);
  check_contains(summary, "1 regressed, 1 inconclusive");
  check_contains(summary, "(-50.0%");
}

TEST_CASE("a stored result of another launch than the base's is no baseline") {
  Repository repository;
  add_launcher(repository);
  repository.commit();
  change(repository, reporting("450", "h200"));
  sweep_push(repository);
  repository.ci({"baseline"});
  propose(repository, reporting("900", "h200"), reporting("450", "h200"));
  repository.ci({"shard"});
  check_contains(repository.conclude(1), "1 regressed");
}

TEST_CASE("a point that has hardly moved is measured once a side, and passes") {
  Repository repository;
  add_launcher(repository);
  propose(repository, reporting("900"), reporting("890"));
  repository.ci({"shard"});
  CHECK(log_of(repository) == "890 900 ");
  check_contains(repository.conclude(0), "within 5% of the base");
}

TEST_CASE("the base is launched with its own recipe and its own build of our engine") {
  const Repository repository;
  repository.script_engine("echo base $BIN >> " + (repository.remote / "log").string());
  repository.folder.write("sweep.yaml", scripted().yaml());
  repository.commit();
  repository.git({"checkout", "--quiet", "-b", "topic"});
  repository.script_engine("");
  change(repository, scripted());
  make_folder(repository.remote / "bin");
  fs::create_symlink(program_folder() / "infersweep-engine",
                     repository.remote / "bin/infersweep-engine");
  repository.ci({"plan", "--base-ref", "main"});
  repository.ci({"shard", "--base-programs", repository.remote / "bin"});
  CHECK(log_of(repository).starts_with("base " + (repository.remote / "bin").string()));
}

TEST_CASE("the base is pinned to the kernels that the head chose") {
  const ScriptedServer server([](const Exchange& exchange) {
    if (exchange.request.path.ends_with("completions")) {
      exchange.stream_completion();
    } else {
      exchange.reply(200, R"({"kernel_choices": {"a shape": "a kernel"}})");
    }
  });
  const Repository repository;
  repository.script_engine(fmt::format("echo \"[$(cat \"$INFERSWEEP_GPU_CHOICES\")]\" >> {}\n{}",
                                       (repository.remote / "log").string(),
                                       forward_to(server.url())));
  const std::string recipe = read_text(repository.folder / "recipes/scripted.yaml");
  repository.folder.write("recipes/scripted.yaml",
                          replace_all(recipe, "/health}", "/health, describe-path: /version}"));
  propose(repository, scripted("2"), scripted("2, 3"));
  repository.ci({"shard"});
  check_contains(log_of(repository), "[]\n[{\"a shape\":\"a kernel\"}]\n");
}

TEST_CASE("a launch that changed with no entry is listed, and fails the check") {
  const Repository repository;
  Entry same = scripted();
  same.key = "same";
  same.framework = "builtin";
  repository.folder.write("sweep.yaml", scripted().yaml() + same.yaml());
  repository.commit();
  repository.write_recipe("FASTER: 1,");
  repository.ci({"plan", "--base-ref", "main"});
  CHECK(repository.plan()["unlisted"].text() == R"(["tiny"])");
  check_contains(repository.conclude(1), "that measures them\n\n- tiny\n");

  repository.add_entry("tiny");
  repository.ci({"plan", "--base-ref", "main"});
  CHECK(repository.plan()["unlisted"].size() == 0);

  same.tp = 2;
  repository.folder.write("sweep.yaml", scripted().yaml() + same.yaml());
  repository.add_entry("same", "  evals-only: true\n");
  repository.ci({"plan", "--base-ref", "main"});
  CHECK(repository.plan()["unlisted"].text() == R"(["same"])");

  repository.add_entry("nothing");
  repository.ci({"plan", "--base-ref", "main"}, 1);
  check_contains(repository.conclude(1), "perf-changelog.yaml:15: no config key matches");
}

TEST_CASE("a launch may change with no entry where that is asked for") {
  const Repository repository;
  repository.folder.write("sweep.yaml", scripted().yaml());
  repository.commit();
  repository.write_recipe("FASTER: 1,");
  SECTION("by the commit") {
    repository.git({"commit", "--quiet", "--allow-empty", "-m", "Tune [skip-sweep]"});
  }
  SECTION("by the repository") {
    repository.append(".github/infersweep.yaml", "allow-unlisted: true\n");
  }
  repository.ci({"plan", "--base-ref", "main"});
  check_contains(repository.conclude(0), "- tiny\n");
}

TEST_CASE("missing shards are named, and a second attempt measures only what failed") {
  Repository repository;
  add_launcher(repository);
  Entry entry = reporting("900", "h200");
  entry.concurrencies = "1, 2";
  propose(repository, {.key = "earlier"}, entry);
  repository.ci({"shard", "other-lengths-001"});
  check_contains(repository.ci({"collect"}, 1).errors, "other-lengths-002 (tiny 40_10 tp1 conc2)");
  check_contains(repository.conclude(1), "A shard is missing");

  repository.environment["BREAK"] = "2";
  repository.ci({"shard"}, 1);
  check_contains(repository.conclude(1), "fails: 1 failed, 1 new");
  repository.environment["BREAK"] = "";
  repository.ci({"shard"});
  CHECK(log_of(repository) == "900 900 ");
  check_contains(repository.conclude(0), "passes: 2 new");
  repository.ci({"success-rate"});
  CHECK(JsonField::load(repository.folder / "ci-sweep/results/run_stats.json").text() ==
        R"({"h200":{"n_success":2,"total":3}})");
}

TEST_CASE("an eval's shard measures no load, and its failure fails the gate") {
  Repository repository;
  repository.folder.write("launch.sh", R"sh([ $EVAL_ONLY = true ] || exit 1
echo "{\"results\": {\"gsm8k\": {\"exact_match,strict-match\": $SCORE}}}" > results_1.json)sh");
  Entry entry = reporting("0", "h200");
  entry.isl = 8192;
  entry.osl = 1024;
  entry.concurrencies = "16";
  propose(repository, entry, entry);
  repository.ci({"plan", "--base-ref", "main", "--label", "evals-only"});
  repository.environment["SCORE"] = "0.2";
  repository.ci({"shard"}, 1);
  check_contains(repository.conclude(1), "GSM8K scored 0.200");
  repository.environment["SCORE"] = "0.95";
  repository.ci({"shard"});
  repository.conclude(0);
  check_contains(repository.infersweep({"ingest", "ci-sweep/results/agg_eval_all.json"}).errors,
                 "0 samples, 1 eval");
}

TEST_CASE("a push is published, and is then the baseline of our own machines") {
  Repository repository;
  add_launcher(repository);
  repository.commit();
  change(repository, reporting("900", "h200"));
  sweep_push(repository);
  repository.ci({"publish"});
  CHECK(log_of(repository) == "900 ");
  repository.ci({"baseline"});
  CHECK(repository.column("status") == "ok");
  CHECK(repository.git({"rev-list", "--count", "origin/benchmark-data"}) == "1");

  repository.git({"checkout", "--quiet", "-b", "topic"});
  change(repository, reporting("895", "h200"));
  repository.ci({"plan", "--base-ref", "main"});
  repository.ci({"shard"});
  CHECK(log_of(repository) == "895 ");
  check_contains(repository.conclude(0), "within 5% of the base");

  change(repository, reporting("500", "h200"));
  repository.ci({"plan", "--base-ref", "main"});
  repository.ci({"shard"});
  check_contains(repository.conclude(1), "1 regressed");
}

TEST_CASE("merges that are published at once lose nothing") {
  Repository repository;
  add_launcher(repository);
  repository.commit();
  change(repository, reporting("900"));
  repository.git({"push", "--quiet", "origin", "main"});
  sweep_push(repository);
  const std::string name = repository.plan()["name"].string();

  std::vector<std::unique_ptr<Program>> merges;
  for (const std::string clone : {"a", "b", "c", "d"}) {
    const fs::path folder = repository.remote / clone;
    repository.git(
        {"clone", "--quiet", "--branch", "main", repository.remote / "origin.git", folder});
    fs::copy(repository.folder / "ci-sweep", folder / "ci-sweep", fs::copy_options::recursive);
    for (const char* file : {"plan/plan.json", "results/run.json"}) {
      edit_file(folder / "ci-sweep" / file, name, name + clone);
    }
  }
  for (const char* clone : {"a", "b", "c", "d"}) {
    merges.push_back(std::make_unique<Program>(Arguments{"infersweep", "ci", "publish"},
                                               repository.remote / clone));
  }
  for (const auto& merge : merges) {
    Rig::finish(*merge, 0);
  }
  check_contains(repository.ci({"baseline"}).errors, "Stored 5 runs");
  CHECK(repository.rows().size() == 5);
}

TEST_CASE("under Slurm, base and head are measured again on the node that raised the suspicion",
          "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Repository repository;
  repository.prefix = cluster->rig.prefix;
  repository.write_site(read_text(cluster->rig.folder / "site.yaml"));
  repository.append(".github/infersweep.yaml", "suspicious-change: 0.0000001\n");
  repository.write_program("sbatch", "echo \"$*\" >> " + (repository.remote / "log").string() +
                                         "\nexec /usr/bin/sbatch \"$@\"");
  propose(repository, scripted("2", "nodes"), scripted("2", "nodes"));
  repository.ci({"shard"});
  const std::string log = log_of(repository);
  const std::string pin = "--nodelist=" + repository.launches().at(0).host;
  CHECK(std::ranges::count_if(split(log, '\n'), [&](auto line) { return contains(line, pin); }) ==
        10);
}

}  // namespace
}  // namespace infersweep::testing::ci_sweep_test
