// Variants, searches, and what tells why a result changed.

#include <bit>
#include <set>

#include "../runners/rig.hpp"
#include "inferencex/result_row.hpp"
#include "load/prometheus.hpp"
#include "planning/task.hpp"
#include "samples/slo.hpp"

namespace infersweep::testing::recipes_tuning_test {
namespace {

const Arguments briefly = {"--num-prompts", "2x", "--num-warmups", "0"};

TEST_CASE("a grid launches every combination, and the winner is ranked and written up") {
  const Rig rig;
  const Entry entry{.more = "variants: {flags: {--threads: [1, 2]}, environment: {MODE: [a, b]}},"};
  rig.sweep_to(0, {entry}, joined(briefly, {"--name", "grid", "--repeat", "2"}));
  CHECK(rig.column("variant").starts_with(
      "threads=1,MODE=a threads=1,MODE=b threads=2,MODE=a threads=2,MODE=b"));
  const JsonField third = rig.rows().at(2)["provenance"];
  CHECK(third["engine"]["threads"].text() == "2");
  CHECK(third["processes"].at(0)["environment"]["MODE"].string() == "a");

  const std::vector<JsonField> ranks =
      rig.infersweep({"compare", "--across", "variant", "--format", "json"}).json().items();
  REQUIRE(ranks.size() == 4);
  const std::string page = rig.infersweep({"recipe", "grid"}).output;
  // Only a section's title has the colon. On a busy machine, a note may name any variant.
  check_contains(page, ": tiny \\[" + ranks[0]["variant"].string());
  CHECK_FALSE(contains(page, ": tiny \\[" + ranks[1]["variant"].string()));

  check_contains(rig.infersweep({"compare", "--across", "variant", "--slo", "p95_ttft<2s"}).errors,
                 "no sample has p95_ttft");

  rig.sweep_to(0, {entry}, joined(briefly, {"--variant", "threads=2,MODE=b"}));
  CHECK(rig.rows().size() == 8 + 1);
}

TEST_CASE("a variant may have its own image, and too many or twins are refused") {
  const Rig rig;
  Entry entry = scripted();
  entry.more += "variants: [{name: old}, {name: new, image: some/newer}],";
  const std::string plans = rig.sweep_to(0, {entry}, {"--dry-run"}).output;
  CHECK(plans.find("some/image") < plans.find("[new]"));
  CHECK(plans.find("[new]") < plans.find("some/newer"));

  entry.more =
      "variants: {image: [a, b], variables: {n: [1, 2]}}, "
      "overrides: {environment: {N: '${min(n, 1)}'}},";
  check_contains(rig.sweep_to(0, {entry}, {"--dry-run"}).errors,
                 "the variants 'a,n=1' and 'a,n=2' are launched alike");

  entry.more = "image: i, variants: [{name: a}, {name: a}],";
  check_contains(rig.sweep_to(1, {entry}).errors, "two variants are called 'a'");
  entry.more = "image: i, variants: {flags: {-a: &x [1, 2, 3, 4, 5, 6, 7], -b: *x, -c: *x}},";
  check_contains(rig.sweep_to(1, {entry}).errors, "at most 256 variants");
}

TEST_CASE("a search finds any limit in a logarithmic number of points") {
  constexpr int highest = 600;
  for (int limit = 0; limit <= highest + 1; ++limit) {
    sweep::Bracket bracket{.highest = highest};
    std::set<int> tried;
    for (std::optional<int> next = 1; next; next = bracket.note(*next, *next <= limit)) {
      REQUIRE(tried.insert(*next).second);
    }
    REQUIRE(bracket.met == std::min(limit, highest));
    REQUIRE(tried.size() <= 2 * std::bit_width<unsigned>(limit) + 1U);
  }
}

TEST_CASE("a search stops at the engine's limit and a resumed one measures nothing again") {
  const Rig rig;
  rig.write_recipe(R"(CONC: "${conc}",)");
  rig.script_engine("[ $CONC -le 5 ] || { echo 'CUDA out of memory'; exit 1; }");
  const Arguments flags = joined(briefly, {"--slo", "p95_ttft<=1000s", "--resume", "--name", "r"});
  const Finished search = rig.sweep_to(0, {scripted("1, 64")}, flags);
  CHECK(rig.column("conc") == "1 2 4 8 6 5");
  CHECK(rig.column("slo_met") == "true true true false false true");
  check_contains(search.output, "Highest conc");
  rig.sweep_to(0, {scripted("1, 64")}, flags);
  CHECK(rig.launches().size() == 6);
}

TEST_CASE("a search keeps its server, and fails if nothing meets the SLO") {
  const Rig rig;
  rig.sweep_to(0, {scripted("1, 6")}, joined(briefly, {"--slo", "median_e2el<=1000s"}));
  CHECK(rig.column("conc") == "1 2 4 6");
  CHECK(rig.launches().size() == 1);
  check_contains(
      rig.sweep_to(1, {scripted("1, 6")}, {"--slo", "p99_ttft<1s", "--num-prompts", "4"}).errors,
      "4 prompts cannot fill 6 streams");
  check_contains(
      rig.sweep_to(1, {scripted("1, 6")}, joined(briefly, {"--slo", "p99_ttft<=0.000001ms"}))
          .output,
      "at concurrency 1, steady_state_p99_ttft");
}

TEST_CASE("an SLO has units, and a mistake in one is named") {
  const results::Slo slo("p99_ttft<=200ms, median_intvty>=30");
  const auto breach = [&](const char* row) {
    results::Sample sample;
    results::read_measurement(Fields(row), sample);
    return slo.breach_in(sample);
  };
  CHECK(breach(R"({"p99_ttft": 0.2, "median_intvty": 30})").empty());
  check_contains(breach(R"({"p99_ttft": 0.21, "median_intvty": 30})"), "p99_ttft");
  check_contains(breach(R"({"p99_ttft": 0.2})"), "median_intvty");
  for (const char* text :
       {"", "p99_ttft", "p99_tft<=2s", "p99_ttft<=2kg", "p99_ttft=2s", "p101_ttft<1s"}) {
    CHECK(Rig().sweep_to(2, {scripted()}, {"--slo", text}).output.empty());
  }
}

TEST_CASE("a metric is summed over its labels, whatever they hold") {
  const load::SeriesTotal total = load::total_of(R"(# HELP a:b 9
a:b{rank="0",name="x} 7 \"y"} 1.5 1700000000
a:b{rank="1"} 2e0
a:b{rank="2"} NaN
a:b_total 100
)",
                                                 "a:b");
  CHECK(total.sum == 3.5);
  CHECK(total.count == 2);
}

TEST_CASE("compare tells that a smaller KV cache brought preemptions") {
  const Rig rig;
  Entry entry{.isl = 20, .osl = 200, .concurrencies = "8"};
  rig.sweep_to(0, {entry}, joined(briefly, {"--name", "roomy"}));
  entry.more = "overrides: {flags: {--kv-cache-memory-bytes: 131072}},";
  rig.sweep_to(0, {entry}, joined(briefly, {"--name", "tight"}));
  const std::string comparison = rig.infersweep({"compare", "roomy", "tight"}).output;
  check_contains(comparison, "the number of preemptions moved from 0 to ");
  check_contains(comparison, "base untuned");
  const fs::path folder = rig.rows().at(1)["folder"].string();
  check_contains(read_text(folder / "metrics/server.after.txt"), "infersweep_preemptions_total");
}

TEST_CASE("a profile is a trace of ops, taken outside the statistics") {
  const Rig rig;
  rig.sweep_to(0, {Entry()}, joined(briefly, {"--profile"}));
  const JsonField row = rig.rows().at(0);
  CHECK(row["completed"].text() == "4");
  const std::vector<fs::path> traces = list_folder(fs::path(row["folder"].string()) / "trace");
  REQUIRE(traces.size() == 1);
  std::set<std::string> names;
  for (const JsonField& event : JsonField::load(traces[0])["traceEvents"].items()) {
    if (event["ph"].string() == "X") {
      CHECK(event["dur"].number(0, 1e9) >= 0);
      names.insert(event["name"].string());
    }
  }
  CHECK(names.contains("linear"));
  CHECK(names.contains("attention"));
}

}  // namespace
}  // namespace infersweep::testing::recipes_tuning_test
