#include "ledger.hpp"

namespace infersweep::testing::results_across_test {
namespace {

std::string on(const std::string& hardware, int concurrency, double interactivity,
               double throughput, Members members = {}) {
  members.insert({{"hw", '"' + hardware + '"'},
                  {"median_intvty", fmt::format("{}", interactivity)},
                  {"output_tput_per_gpu", fmt::format("{}", throughput / 2)}});
  return row(concurrency, throughput, members);
}

Members with_joules(const char* joules) {
  return {{"power_valid", "1"}, {"joules_per_total_token", joules}};
}

TEST_CASE("hardware is compared on its frontier at equal interactivity") {
  const Ledger ledger;
  ledger.ingest("all", {on("h200", 64, 20, 1000, with_joules("1")), on("h200", 32, 40, 100),
                        on("h200", 16, 50, 5000, {{"status", R"("invalid")"}}),
                        on("h200", 4, 60, 600, with_joules("3")),
                        on("mi355x", 64, 30, 2000, {{"framework", R"("atom")"}}),
                        on("mi355x", 4, 80, 1000), on("mi355x", 8, 40, 9000, {{"isl", "8192"}})});
  const JsonField offers = ledger.json({"compare", "--across", "hardware", "--interactivity",
                                        "40,70", "--price", "H200=2.88", "--price", "mi355x=6.48"});
  check_contains(listed(offers, {"workload", "interactivity", "hw", "tput_per_gpu"}),
                 "1024/1024 40.0 h200 800.0;1024/1024 40.0 mi355x 1800.0;"
                 "1024/1024 70.0 h200 null;1024/1024 70.0 mi355x 1200.0;");
  const auto figure = [&](std::size_t offer, const char* key) {
    return offers.at(offer)[key].number(0, 1e9);
  };
  CHECK(figure(0, "cost_per_million_tokens") == Approx(1));
  CHECK(figure(0, "cost_per_million_output_tokens") == Approx(2));
  CHECK(figure(0, "joules_per_total_token") == Approx(2));
  CHECK(figure(3, "cost_per_million_tokens") == Approx(1.5));
  CHECK_FALSE(offers.at(1)["joules_per_total_token"].present());
  CHECK(listed(offers.at(0)["from"], {"conc"}) == "64;4;");

  check_contains(listed(ledger.json({"compare", "--across", "hardware"}), {"interactivity"}),
                 "30.0;30.0;40.0;40.0;50.0;50.0;60.0;60.0;");
  check_contains(ledger.output({"compare", "--across", "framework", "--interactivity", "80"}),
                 "not measured: its frontier spans 30.0 to 30.0");
  CHECK(ledger.call({"compare", "--across", "hardware", "--price", "h200"}).code == 2);
}

TEST_CASE("each ratio names its GPUs and the working ones rank") {
  const Ledger ledger;
  // 2,400 output tokens a second from 4 prefill and 20 decode GPUs, on 32 allocated.
  ledger.ingest(
      "run",
      {row(8, 200,
           disaggregated(1, 5, {{"output_tput_per_gpu", "120"}, {"num_allocated_gpu", "32"}})),
       row(8, 100,
           disaggregated(4, 0,
                         {{"decode_tp", "0"}, {"disagg", "false"}, {"num_prefill_gpu", ""}}))});
  CHECK(listed(ledger.json({"results"}),
               {"num_working_gpu", "output_tput_per_working_gpu", "output_tput_per_gpu",
                "output_tput_per_allocated_gpu"}) == "24 100.0 120 75.0;16 null null null;");
  CHECK(listed(ledger.json({"compare", "--across", "precision"}),
               {"output_tput_per_working_gpu"}) == "100.0;");
}

TEST_CASE("a point has its share of the roofline and one that beats physics is flagged") {
  const Ledger ledger;
  const auto llama = [](const char* hardware, int concurrency, double speed, Members members = {}) {
    members.insert(
        {{"model", R"("meta-llama/Llama-3.1-8B")"}, {"precision", R"("bf16")"}, {"tp", "1"}});
    return on(hardware, concurrency, speed, 2 * speed * concurrency, members);
  };
  ledger.ingest("run", {llama("h100", 1, 110), llama("h100", 2, 300),
                        llama("h100", 3, 300, {{"spec_decoding", R"("mtp")"}}),
                        llama("h100", 4096, 10), llama("abacus", 1, 110)});
  const JsonField points = ledger.json({"compare", "run", "run"});
  // A step reads 7.5 billion weights of two bytes, and 1,382 tokens' 65,536 cached values.
  CHECK(points.at(0)["roofline"]["share"].number(0, 9) ==
        Approx(110 * (15.01e9 + 1382 * 65536.0) / 3350e9).epsilon(0.001));
  std::string findings;
  for (const JsonField& point : points.items()) {
    findings += point["roofline"]["limit"].string_or("-") + " " +
                point["roofline"]["beats_physics"].text() + ";";
  }
  CHECK(findings == "memory false;memory true;compute false;compute true;- null;");
  check_contains(ledger.output({"compare", "run", "run"}), "conc2: (!) faster than the hardware");
}

}  // namespace
}  // namespace infersweep::testing::results_across_test
