#include "eval/logprob_check.hpp"
#include "support/catch.hpp"
#include "support/engine_server.hpp"
#include "support/scripted_server.hpp"

namespace infersweep::testing::eval_logprob_test {
namespace {

Finished check(const std::string& url, const fs::path& baseline, const Arguments& flags = {}) {
  Arguments argv = {"infersweep", "eval", "--base-url", url,
                    "--model",    "m",    "--baseline", baseline};
  argv.insert(argv.end(), flags.begin(), flags.end());
  Finished run = run_to_end(argv);
  UNSCOPED_INFO(run.output << run.errors);
  return run;
}

TEST_CASE("log-probabilities agree across kernels and show a fault in the arithmetic") {
  const TempFolder folder;
  const fs::path baseline = folder / "b.json";
  REQUIRE(check(EngineServer(fixture("tiny-qwen3")).url(), baseline, {"--record"}).code == 0);

  const Finished portable =
      check(EngineServer(fixture("tiny-qwen3"), {"--cpu-kernels", "portable"}).url(), baseline,
            {"--format", "json", "--concurrency", "1"});
  CHECK(portable.code == 0);
  CHECK(portable.json()["positions"].int32(0, 999) > 50);

  // A wrong angle in the rotary embedding leaves text that looks no worse.
  const fs::path model = folder.copy_fixture("tiny-qwen3");
  edit_file(model / "config.json", R"("rope_theta": 1)", R"("rope_theta": 2)");
  const Finished broken = check(EngineServer(model).url(), baseline);
  CHECK(broken.code == 1);
  check_contains(broken.output, "FAILED");
}

TEST_CASE("a server that stops early differs unless its end was a near tie") {
  const auto agrees = [](double runner_up) {
    const eval::Position step{"a", {{"a", -1}, {"b", runner_up}}};
    return eval::compare_logprobs({"m", {{"p", {step, step}}}}, {"m", {{"p", {step}}}})
        .within(0.05);
  };
  CHECK(agrees(-1.01));
  CHECK_FALSE(agrees(-3));
}

TEST_CASE("a server with no log-probabilities neither passes nor makes a baseline") {
  const TempFolder folder;
  const ScriptedServer server([](const Exchange& exchange) {
    exchange.reply(200, R"({"choices":[{"text":"a","logprobs":null}]})");
  });
  check_contains(check(server.url(), folder / "b.json", {"--record"}).errors,
                 "no log-probabilities");
  CHECK_FALSE(fs::exists(folder / "b.json"));
  check_contains(check(server.url(), folder.write("x.json", "{}")).errors, "is not a baseline");
}

}  // namespace
}  // namespace infersweep::testing::eval_logprob_test
