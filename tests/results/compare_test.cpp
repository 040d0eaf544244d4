#include "ledger.hpp"

namespace infersweep::testing::results_compare_test {
namespace {

Members failed_with(const std::string& status) {
  return {{"status", '"' + status + '"'}, {"reason", R"("the cause")"}};
}

TEST_CASE("each point gets its delta and its verdict") {
  const Ledger ledger;
  ledger.ingest("base", {row(1, 200), row(2, 1), row(4, 1), row(8, 1, failed_with("failed"))});
  ledger.ingest("head", {row(1, 150), row(2, 9, failed_with("invalid")), row(8, 1), row(16, 1)});
  CHECK(ledger.verdicts("base", "head") == "1 inconclusive;2 failed;8 new;16 new;4 missing;");
  const JsonField points = ledger.json({"compare", "base", "head"});
  CHECK(points.at(0)["metrics"]["tput_per_gpu"].text() ==
        R"({"base":200.0,"delta":-50.0,"delta_percent":-25.0,"head":150.0})");
  CHECK_FALSE(points.at(1)["metrics"]["tput_per_gpu"]["delta"].present());

  for (const char* format : {"table", "markdown"}) {
    const std::string text = ledger.output({"compare", "base", "head", "--format", format});
    check_contains(text, "150.0 (-25.0%)");
    check_contains(text, "conc2: in the head run, the cause");
  }
  CHECK(ledger.call({"compare", "base", "head", "--fail-on-regression"}).code == 1);
  CHECK(ledger.call({"compare", "base"}).code == 2);
}

TEST_CASE("repeats give verdicts and intervals") {
  const Ledger ledger;
  const Rows base = repeats(1, 100) + repeats(2, 100) + repeats(3, 100) + repeats(4, 100) +
                    repeats(5, 100) + repeats(6, 100);
  ledger.ingest("base", base);
  ledger.ingest("same", base);
  ledger.ingest("head", repeats(1, 100) + repeats(2, 90) + repeats(3, 110) + repeats(4, 98.5) +
                            repeats(5, 110, {{"median_ttft", "0.4"}}) +
                            repeats(6, 100, {{"median_intvty", "60"}}));
  CHECK(ledger.verdicts("base", "head") ==
        "1 unchanged;2 regressed;3 improved;4 unchanged;5 regressed;6 improved;");
  const JsonField drop = ledger.json({"compare", "base", "head"}).at(1)["metrics"]["tput_per_gpu"];
  CHECK(drop["change_percent"].number(-100, 100) == Approx(-10));
  CHECK(drop["low_percent"].number(-100, 100) == Approx(-10.9).margin(0.1));
  CHECK(drop["high_percent"].number(-100, 100) == Approx(-9.1).margin(0.1));
  CHECK(ledger.call({"compare", "base", "head", "--fail-on-regression"}).code == 1);
  CHECK(ledger.call({"compare", "base", "same", "--fail-on-regression"}).code == 0);
  CHECK(
      ledger.call({"compare", "base", "head", "--fail-on-regression", "--min-effect", "40"}).code ==
      0);
}

TEST_CASE("a noisy point is not called unchanged") {
  const Ledger ledger;
  ledger.ingest("base", {row(1, 80), row(1, 100), row(1, 120)});
  ledger.ingest("head",
                {row(1, 11), row(1, 900), row(1, 100), row(1, 9999, failed_with("invalid"))});
  ledger.ingest("clean", {row(1, 70), row(1, 100), row(1, 130)});
  CHECK(ledger.json({"compare", "base", "head"}).at(0)["metrics"]["tput_per_gpu"]["head"].text() ==
        "100.0");
  CHECK(listed(ledger.json({"compare", "base", "clean"}), {"verdict", "why"}) ==
        "inconclusive too much noise in tput_per_gpu;");
}

TEST_CASE("more failures never read as an improvement") {
  const Ledger ledger;
  const Members all_served = {{"completed", "100"}, {"failed", "0"}};
  const Members slowest_refused = {{"completed", "96"}, {"failed", "4"}, {"median_ttft", "0.1"}};
  ledger.ingest("base",
                repeats(1, 100, all_served) + repeats(2, 100) + repeats(3, 100, all_served));
  ledger.ingest("head", repeats(1, 120, slowest_refused) + repeats(2, 120) +
                            Rows{row(2, 1, failed_with("failed"))} +
                            repeats(3, 80, slowest_refused));
  CHECK(ledger.verdicts("base", "head") == "1 inconclusive;2 inconclusive;3 regressed;");
  check_contains(ledger.output({"compare", "base", "head"}), "5, 5 (4% failed)");
}

TEST_CASE("only the whole topology and workload pair") {
  const Ledger ledger;
  const Members glm = {{"infmax_model_prefix", R"("glm5")"}};
  const auto with = [&](Members members) {
    members.insert(glm.begin(), glm.end());
    return disaggregated(1, 1, members);
  };
  const Arguments on_main = {"--branch", "main"};
  ledger.ingest("first", {row(4, 100, with({}))}, on_main);
  ledger.ingest("others",
                {row(4, 1, disaggregated(1, 2, glm)),
                 row(4, 2, with({{"infmax_model_prefix", R"("glm5.1")"}})),
                 row(4, 3, with({{"decode_hw", R"("h100")"}, {"prefill_hw", R"("h200")"}})),
                 row(4, 4, with({{"decode_pp", "2"}})), row(4, 5, with({{"prefill_ep", "4"}})),
                 row(4, 6, with({{"decode_dp_attention", "true"}})),
                 row(4, 7, with({{"weights", R"("synthetic")"}})),
                 row(4, 8, with({{"random_range_ratio", "1.0"}})),
                 row(4, 9, with({{"workload", R"({"chat_template": true})"}})),
                 row(4, 10, with({{"model", R"("org/Other")"}}))},
                on_main);
  ledger.ingest("candidate", {row(4, 100, with({}))});
  const JsonField points = ledger.json({"compare", "main", "candidate"});
  CHECK(points.size() == 11);
  CHECK(points.at(0)["base"]["run"].string() == "first");
  check_contains(ledger.output({"compare", "others", "candidate"}), "conc4: not paired");
}

TEST_CASE("aliases and both eras pair") {
  const Ledger ledger;
  ledger.ingest(
      "april",
      {row(1, 1,
           {{"hw", R"("B200-dgxc-slurm_3")"},
            {"framework", R"("trtllm")"},
            {"precision", R"("NVFP4")"},
            {"infmax_model_prefix", R"("gptoss")"},
            {"model", R"("/models/gpt-oss-120b")"},
            {"spec_decoding", R"("")"}}),
       row(2, 1,
           disaggregated(1, 1, {{"framework", R"("sglang-disagg")"}, {"disagg", R"("False")"}})),
       row(3, 1, {{"hw", R"("rtx_4090")"}})});
  ledger.ingest("august", {row(1, 1,
                               {{"hw", R"("cluster:b200-nv")"},
                                {"framework", R"("trt")"},
                                {"precision", R"("fp4")"},
                                {"infmax_model_prefix", ""},
                                {"model", R"("openai/gpt-oss-120b")"},
                                {"pp", "1"},
                                {"tp", R"("8")"}}),
                           row(2, 1,
                               disaggregated(1, 1,
                                             {{"framework", R"("mori-sglang")"},
                                              {"kv_p2p_transfer", R"("mori")"},
                                              {"router", R"({"name": "r", "version": "1"})"}})),
                           row(3, 1, {{"hw", R"("rtx_5090")"}})});
  CHECK(ledger.verdicts("april", "august") == "1 inconclusive;2 inconclusive;3 new;3 missing;");
  check_contains(ledger.output({"compare", "april", "august"}),
                 "model differs: /models/gpt-oss-120b -> openai/gpt-oss-120b");
}

TEST_CASE("different launches are never pooled") {
  const Ledger ledger;
  const auto launched_with = [](const std::string& flag) {
    return Members{
        {"provenance",
         fmt::format(R"({{"processes": [{{"name": "server", "argv": ["x", "--size", "{}"]}}]}})",
                     flag)}};
  };
  const Members second_image = {{"image", R"("engine:2")"}};
  ledger.ingest("base", repeats(1, 100) + repeats(2, 100, launched_with("1")) +
                            repeats(2, 200, launched_with("2")) +
                            repeats(3, 100, launched_with("1")));
  ledger.ingest("head", repeats(1, 100) + repeats(1, 50, second_image) +
                            repeats(1, 150, {{"recipe_fingerprint", R"("abc")"}}) +
                            repeats(2, 200, launched_with("2")) +
                            repeats(2, 50, launched_with("1")) +
                            repeats(3, 100, launched_with("9")));
  CHECK(ledger.verdicts("base", "head") ==
        "1 unchanged;1 regressed;1 improved;2 unchanged;2 regressed;3 unchanged;");
  const std::string table = ledger.output({"compare", "base", "head"});
  check_contains(table, "image differs: engine:1 -> engine:2");
  check_contains(table, "launch.server.--size differs: 1 -> 9");
}

TEST_CASE("a renamed config pairs but two configs of one point are not pooled") {
  const Ledger ledger;
  const std::string first = row(1, 1, {{"config_key", R"("a")"}});
  const std::string second = row(1, 1, {{"config_key", R"("b")"}});
  ledger.ingest("a", {first});
  ledger.ingest("b", {second});
  ledger.ingest("both", {first, second});
  CHECK(ledger.verdicts("a", "b") == "1 inconclusive;");
  CHECK(ledger.verdicts("a", "both") == "1 inconclusive;1 new;");
}

TEST_CASE("one sample a side is judged by the point's history if there is enough") {
  const Ledger ledger;
  int night = 0;
  for (const std::string& sample : repeats(1, 100)) {
    const double drift = ++night / 10.0;
    const Members nightly_image = {{"image", fmt::format(R"("nightly:{}")", night)}};
    Rows rows = {sample, row(2, 100 + drift), row(3, 100 + drift, nightly_image)};
    if (night > 2) {
      rows.push_back(row(4, 100 + drift));
    }
    ledger.ingest(fmt::format("night-{}", night), rows, {"--branch", "main"});
  }
  ledger.ingest("change", {row(1, 80), row(2, 100), row(3, 80), row(4, 80)});
  for (const char* base : {"main", "night-5"}) {
    CHECK(listed(ledger.json({"compare", base, "change"}), {"verdict", "noise_from"}) ==
          "regressed history;unchanged history;regressed history;inconclusive null;");
  }
  CHECK(ledger.verdicts("night-3", "change").starts_with("1 inconclusive;"));
  ledger.ingest("twice", {row(1, 79), row(1, 81)});
  CHECK(ledger.verdicts("main", "twice").starts_with("1 regressed;"));
}

TEST_CASE("a lasting step in a history is no noise but a spike is") {
  const Ledger ledger;
  for (int night = 0; night < 8; ++night) {
    const double level = 100 + night % 3;
    ledger.ingest(
        std::to_string(night),
        {row(1, night < 4 ? level : 1.5 * level), row(2, night == 4 ? 0.6 * level : level)},
        {"--branch", "main"});
  }
  ledger.ingest("change", {row(1, 120), row(2, 80)});
  CHECK(ledger.verdicts("main", "change") == "1 regressed;2 inconclusive;");
}

TEST_CASE("a branch keeps the recipes that its newest run left out") {
  const Ledger ledger;
  const auto recipe = [](const char* name) {
    return Members{{"recipe_fingerprint", fmt::format(R"("{}")", name)}};
  };
  const Arguments on_main = {"--branch", "main"};
  ledger.ingest(
      "both",
      repeats(1, 100, recipe("a")) + repeats(1, 60, recipe("b")) + repeats(2, 500, recipe("old")),
      on_main);
  ledger.ingest("one", repeats(1, 60, recipe("b")) + repeats(2, 100, recipe("new")), on_main);
  ledger.ingest("change", repeats(1, 70, recipe("a")) + repeats(2, 100, recipe("old")));
  CHECK(ledger.verdicts("main", "change") == "1 regressed;2 unchanged;1 missing;");
  ledger.ingest("unknown", repeats(1, 70, recipe("c")));
  CHECK(ledger.verdicts("main", "unknown").starts_with("1 new;"));
  check_contains(ledger.call({"compare", "main", "unknown", "--fail-on-regression"}).errors,
                 "nothing pairs");
}

TEST_CASE("a metric that one side lacks is not called unchanged") {
  const Ledger ledger;
  ledger.ingest("base", repeats(1, 100) + repeats(2, 100) + repeats(3, 100));
  ledger.ingest("head", repeats(1, 100, {{"median_ttft", ""}}) +
                            repeats(2, 100, {{"median_ttft", "0.9"}}) +
                            Rows{row(2, 100, {{"median_ttft", "0"}})} + repeats(3, 82));
  CHECK(ledger.verdicts("base", "head") == "1 inconclusive;2 regressed;3 regressed;");
  CHECK(ledger.json({"compare", "base", "head", "--min-effect", "20"}).at(2)["verdict"].string() !=
        "regressed");
}

TEST_CASE("a branch means its newest valid samples at or before the merge base") {
  const Ledger ledger;
  const auto git = [&](Arguments argv) {
    argv.insert(argv.begin(), {"git", "-c", "user.name=test", "-c", "user.email=test@example.com",
                               "-c", "commit.gpgsign=false"});
    const Finished finished = ledger.run(argv);
    REQUIRE(finished.code == 0);
    return std::string(trim(finished.output));
  };
  const auto commit = [&](const std::string& message) {
    git({"commit", "--allow-empty", "-m", message});
    return git({"rev-parse", "HEAD"});
  };
  git({"init", "--initial-branch", "main"});
  const std::string old_commit = commit("old");
  const std::string fork = commit("fork");
  const std::string later = commit("later");
  git({"checkout", "-b", "topic", fork});
  commit("change");

  ledger.ingest("at-fork", {row(1, 20), row(2, 20, failed_with("failed"))},
                {"--branch", "main", "--commit", fork});
  ledger.ingest("after-fork", {row(1, 30), row(2, 30)}, {"--branch", "main", "--commit", later});
  ledger.ingest("backfilled", {row(1, 10), row(2, 10)},
                {"--branch", "main", "--commit", old_commit});
  ledger.ingest("first-try", {row(1, 1), row(2, 1)}, {"--branch", "topic", "--commit", "HEAD"});
  const auto base_runs = [&](const std::string& base, const std::string& head) {
    const JsonField points = ledger.json({"compare", base, head});
    return points.at(0)["base"]["run"].string() + " " + points.at(1)["base"]["run"].string();
  };
  CHECK(base_runs("main", "first-try") == "at-fork backfilled");
  CHECK(base_runs("main", "topic") == "at-fork backfilled");
  CHECK(base_runs(later.substr(0, 8), "HEAD") == "after-fork after-fork");

  ledger.ingest("second-try", {row(1, 1, failed_with("failed"))},
                {"--branch", "topic", "--commit", "HEAD"});
  CHECK(ledger.verdicts("main", "topic") == "1 failed;2 inconclusive;");
  const std::string broken = git({"rev-parse", "HEAD"});
  ledger.ingest("mended", {row(1, 2)}, {"--branch", "topic", "--commit", commit("mend")});
  ledger.ingest("late", {row(1, 3), row(9, 1, failed_with("failed"))},
                {"--branch", "topic", "--commit", broken});
  CHECK(ledger.verdicts("main", "topic") == "1 inconclusive;2 inconclusive;");
  CHECK(ledger.json({"compare", "main", "topic"}).at(0)["head"]["run"].string() == "mended");
  CHECK_FALSE(contains(ledger.output({"report", "main", "--format", "csv"}), "backfilled"));

  git({"checkout", "--orphan", "apart"});
  ledger.ingest("apart", {row(1, 1)}, {"--commit", commit("unrelated")});
  check_contains(ledger.call({"compare", "main", "apart"}).errors, "at or before its merge base");
  fs::remove_all(ledger.folder / ".git");
  check_contains(ledger.output({"compare", "main", "first-try"}), "merge base is not known");
}

}  // namespace
}  // namespace infersweep::testing::results_compare_test
