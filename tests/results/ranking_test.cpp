#include <cmath>

#include "ledger.hpp"

namespace infersweep::testing::results_ranking_test {
namespace {

Members variant(const char* name, const char* ttft) {
  return {{"variant", fmt::format("\"{}\"", name)}, {"median_ttft", ttft}};
}

TEST_CASE("variants are ranked by their best point within the SLO") {
  const Ledger ledger;
  ledger.ingest("grid", repeats(4, 100, variant("a", "0.1")) + repeats(8, 200, variant("a", "3")) +
                            repeats(4, 150, variant("b", "1")) +
                            repeats(4, 149.9, variant("c", "1")) +
                            repeats(4, 120, variant("d", "5")));
  const Arguments across = {"compare", "--across", "variant"};
  CHECK(listed(ledger.json(across), {"variant", "verdict"}) ==
        "a best;b slower;c slower;d slower;");

  Arguments within = across;
  within.insert(within.end(), {"--slo", "median_ttft<=2s"});
  const JsonField ranks = ledger.json(within);
  CHECK(listed(ranks, {"variant", "verdict"}) == "b best;c tied;a slower;d misses;");

  // Student's t for 4 degrees of freedom, and the deviation of the logarithms of repeats().
  const double margin = 2.7764 * 0.0079060 / std::sqrt(5);
  CHECK(std::log(ranks.at(0)["tput_per_gpu_high"].number(0, 1e9) /
                 ranks.at(0)["tput_per_gpu"].number(0, 1e9)) == Approx(margin).epsilon(0.001));
  check_contains(ledger.output({"recipe", "grid", "--slo", "median_ttft<=2s"}), "vllm \\[b\\]\n");
}

TEST_CASE("one pass of each variant ranks them, and says that it proves nothing") {
  const Ledger ledger;
  ledger.ingest("grid", {row(4, 100, variant("a", "1")), row(4, 300, variant("b", "1"))});
  CHECK(listed(ledger.json({"compare", "--across", "variant"}), {"variant", "verdict"}) ==
        "b best;a untested;");
}

TEST_CASE("a comparison shows the symptoms that moved and no others") {
  const Ledger ledger;
  ledger.ingest("base", repeats(4, 100, {{"gpu_clock_mhz", "1980"}, {"accepted_length", "2.5"}}));
  ledger.ingest("head", repeats(4, 80, {{"gpu_clock_mhz", "1500"}, {"accepted_length", "2.501"}}));
  CHECK(ledger.json({"compare", "base", "head"}).at(0)["moved"].keys() ==
        std::vector<std::string>{"gpu_clock_mhz"});
}

}  // namespace
}  // namespace infersweep::testing::results_ranking_test
