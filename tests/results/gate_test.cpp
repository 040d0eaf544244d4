// What `compare --fail-on-regression` lets through, and what contention does to a verdict.

#include "ledger.hpp"

namespace infersweep::testing::results_gate_test {
namespace {

/// Returns what the gate said, once its exit code has been checked.
std::string gate(const Ledger& ledger, int code, const std::string& head,
                 const Arguments& flags = {}, const std::string& base = "base") {
  const Finished finished =
      ledger.call(joined({"compare", base, head, "--fail-on-regression"}, flags));
  INFO(finished.errors << finished.output);
  CHECK(finished.code == code);
  return finished.errors + finished.output;
}

Members contended(double loss, const std::string& cause = "contention_other_processes") {
  return {{cause, fmt::format("{}", loss / 2)}, {"contention_loss", fmt::format("{}", loss)}};
}

TEST_CASE("one sample a side fails the gate if it is over a tenth worse") {
  const Ledger ledger;
  ledger.ingest("base", {row(4, 100)});
  ledger.ingest("slower", {row(4, 89)});
  ledger.ingest("later", {row(4, 100, {{"median_ttft", "0.34"}})});
  ledger.ingest("near", {row(4, 90)});
  ledger.ingest("faster", {row(4, 300)});

  check_contains(gate(ledger, 1, "slower"),
                 "a drop of 11.0% in tput_per_gpu, whose noise is unknown");
  check_contains(gate(ledger, 1, "later"), "a rise of 13.3% in median_ttft");
  check_contains(gate(ledger, 0, "near"), "passes 1 point without a test");
  gate(ledger, 0, "faster");
  gate(ledger, 0, "slower", {"--allow", "unproven"});
  gate(ledger, 1, "slower", {"--allow", "missing,failures,unpaired"});
}

TEST_CASE("the gate fails when points are missing or nothing pairs") {
  const Ledger ledger;
  const Members other_model = {{"infmax_model_prefix", R"("other")"}};
  ledger.ingest("base", repeats(4, 100) + repeats(8, 200), {"--branch", "main"});
  ledger.ingest("more", repeats(4, 100, other_model), {"--branch", "main"});
  ledger.ingest("part", repeats(4, 100));
  ledger.ingest("whole", repeats(4, 100) + repeats(8, 200) + repeats(16, 300));
  ledger.ingest("apart", repeats(4, 100, {{"isl", "8192"}}));

  check_contains(gate(ledger, 1, "part"), "conc8: it is missing from the head");
  gate(ledger, 0, "part", {"--allow", "missing"});
  gate(ledger, 0, "whole");
  check_contains(gate(ledger, 1, "apart", {"--allow", "missing"}), "nothing pairs");

  // A branch has other configs too, which no head has to measure.
  gate(ledger, 0, "whole", {}, "main");
  check_contains(gate(ledger, 1, "part", {}, "main"), "conc8: it is missing");
}

TEST_CASE("the gate fails when the head loses more launches or requests") {
  const Ledger ledger;
  const Members none_failed = {{"completed", "100"}, {"failed", "0"}};
  ledger.ingest("base", repeats(4, 100, none_failed));
  ledger.ingest("requests", repeats(4, 100, {{"completed", "97"}, {"failed", "3"}}));
  ledger.ingest("launches",
                repeats(4, 100, none_failed) + Rows{row(4, 0, {{"status", R"("failed")"}})});

  check_contains(gate(ledger, 1, "requests"), "it lost 0 of 5 launches and 15 of 500 requests");
  check_contains(gate(ledger, 1, "launches"), "it lost 1 of 6 launches");
  gate(ledger, 0, "launches", {"--allow", "failures"});
  gate(ledger, 0, "base", {}, "requests");
}

TEST_CASE("a wide interval around no change passes, and says what it cannot rule out") {
  const Ledger ledger;
  ledger.ingest("base", {row(4, 80), row(4, 100), row(4, 125)});
  ledger.ingest("head", {row(4, 68), row(4, 85), row(4, 106.25)});

  // The change is ln 0.85, the deviation is ln 1.25, and Student's t for 4 degrees is 2.776.
  check_contains(gate(ledger, 0, "head"), "cannot rule out a drop of 48.7% in tput_per_gpu");
  CHECK(ledger.json({"compare", "base", "head"}).at(0)["possible_drop_percent"].number(48.7, 48.8) >
        0);
}

TEST_CASE("a change that contention could explain is inconclusive, and a larger one is not") {
  const std::string cause =
      GENERATE("contention_other_processes", "contention_stolen_time", "contention_throttling");
  const Ledger ledger;
  ledger.ingest("quiet", repeats(4, 100, contended(0.01, cause)));
  ledger.ingest("halved", repeats(4, 50, contended(0.01, cause)));
  ledger.ingest("busy", repeats(4, 50, contended(0.6, cause)));
  ledger.ingest("busy-and-broken", repeats(4, 10, contended(0.6, cause)));

  CHECK(ledger.verdicts("quiet", "halved") == "4 regressed;");
  CHECK(ledger.verdicts("quiet", "busy") == "4 inconclusive;");
  CHECK(ledger.verdicts("busy", "quiet") == "4 inconclusive;");
  CHECK(ledger.verdicts("quiet", "busy-and-broken") == "4 regressed;");
  CHECK(ledger.verdicts("busy", "halved") == "4 inconclusive;");  // It could hide this one.

  const char* why = "took 30% of its cores, which can have cost up to 60% of its speed";
  check_contains(gate(ledger, 0, "busy", {}, "quiet"), why);
  check_contains(ledger.output({"report", "busy", "--format", "markdown"}), why);
  check_contains(ledger.output({"report", "busy", "-o", "-"}), why);
  check_contains(ledger.output({"recipe", "busy"}), why);
}

TEST_CASE("a cache that may have flattered the head excuses no loss") {
  const Ledger ledger;
  const Members cached = {{"may_be_cached", "true"}};
  ledger.ingest("plain", repeats(1, 100) + repeats(2, 100));
  ledger.ingest("slow", repeats(1, 6, cached) + repeats(2, 100));
  ledger.ingest("fast", repeats(1, 900, cached) + repeats(2, 100));

  check_contains(ledger.call({"compare", "plain", "slow", "--fail-on-regression"}).errors,
                 "although its prompts may have been cached");
  CHECK(ledger.call({"compare", "plain", "fast", "--fail-on-regression"}).code == 0);
  CHECK(ledger.call({"compare", "fast", "plain", "--fail-on-regression"}).code == 0);
}

TEST_CASE("a GPU that was throttled explains as much as its clock fell") {
  const Ledger ledger;
  const Members throttled = {{"gpu_clock_mhz", "1400"}, {"gpu_throttled_share", "0.9"}};
  ledger.ingest("cool", repeats(4, 100, {{"gpu_clock_mhz", "2000"}, {"gpu_throttled_share", "0"}}));
  ledger.ingest("hot", repeats(4, 75, throttled));
  ledger.ingest("hot-and-halved", repeats(4, 40, throttled));

  CHECK(ledger.verdicts("cool", "hot") == "4 inconclusive;");
  check_contains(ledger.output({"compare", "cool", "hot"}), "lowered its GPUs' clock by 30%");
  CHECK(ledger.verdicts("cool", "hot-and-halved") == "4 regressed;");
}

TEST_CASE("a contender whose whole frontier beats the target wins by its nearest point") {
  const Ledger ledger;
  const auto at = [](const char* hardware, int concurrency, double throughput, int interactivity) {
    return row(concurrency, throughput,
               {{"hw", fmt::format("\"{}\"", hardware)},
                {"median_intvty", std::to_string(interactivity)}});
  };
  ledger.ingest("all", {at("b200", 4, 500, 120), at("b200", 8, 900, 80), at("h200", 4, 200, 60),
                        at("h200", 8, 400, 20)});

  const JsonField offers = ledger.json({"compare", "--across", "hardware", "--interactivity",
                                        "40,100", "--price", "b200=3.24,h200=1.08", "all"});
  CHECK(listed(offers, {"hw", "tput_per_gpu", "is_bound"}) ==
        "b200 900.0 true;h200 300.0 false;b200 700.0 false;h200 null false;");
  CHECK(offers.at(0)["share_of_best"].number(0, 1) == 1);
  CHECK(std::abs(offers.at(0)["cost_per_million_tokens"].number(0, 9) - 1) < 1e-9);
  check_contains(ledger.output({"compare", "--across", "hardware", "--interactivity", "40", "all"}),
                 ">= 900.0");
}

TEST_CASE("a ranking holds an SLO against the steady state") {
  const Ledger ledger;
  ledger.ingest(
      "grid",
      {row(4, 100,
           {{"variant", R"("calm")"}, {"p99_ttft", "0.4"}, {"steady_state_p99_ttft", "0.4"}}),
       row(4, 200,
           {{"variant", R"("eager")"}, {"p99_ttft", "1.2"}, {"steady_state_p99_ttft", "0.3"}}),
       row(4, 300, {{"variant", R"("late")"}, {"p99_ttft", "0.9"}})});

  CHECK(listed(ledger.json({"compare", "--across", "variant", "--slo", "p99_ttft<=500ms"}),
               {"variant", "verdict"}) == "eager best;calm untested;late misses;");
}

TEST_CASE("importing a folder that has grown adds only what is new") {
  const Ledger ledger;
  const auto import_as = [&](const std::string& commit) {
    ledger.output({"ingest", "artifacts", "--branch", "main", "--commit", commit});
    return listed(ledger.json({"results"}), {"conc", "tput_per_gpu"});
  };
  const std::string failure = row(64, 0, {{"status", R"("failed")"}});
  ledger.folder.write("artifacts/agg_a.json", array_of({row(4, 100), failure}));
  CHECK(import_as("1111") == "4 100;64 0;");
  CHECK(import_as("1111") == "4 100;64 0;");

  ledger.folder.write("artifacts/agg_b.json", row(8, 200));
  CHECK(import_as("1111") == "4 100;64 0;8 200;");
  ledger.folder.write("artifacts/agg_b.json", array_of({row(8, 200), row(4, 50)}));
  CHECK(import_as("2222") == "4 100;64 0;8 200;4 50;");
  CHECK(listed(ledger.json({"compare", "1111", "2222"}), {"conc", "verdict"})
            .starts_with("4 inconclusive;"));

  // A new night's files may well have the same failure.
  fs::remove(ledger.folder / "artifacts/agg_b.json");
  ledger.folder.write("artifacts/agg_a.json", array_of({row(4, 101), failure}));
  CHECK(import_as("3333") == "4 100;64 0;8 200;4 50;4 101;64 0;");
}

TEST_CASE("copies of one measurement are no history of its noise") {
  const Ledger ledger;
  for (int night = 0; night < 6; ++night) {
    ledger.ingest(fmt::format("night-{}", night), {row(4, 100)}, {"--branch", "main"});
  }
  ledger.ingest("change", {row(4, 97)});
  CHECK(ledger.verdicts("main", "change") == "4 inconclusive;");
}

}  // namespace
}  // namespace infersweep::testing::results_gate_test
