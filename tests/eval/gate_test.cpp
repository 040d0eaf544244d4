// `infersweep eval`, and the evals of a sweep.

#include <barrier>

#include "../cli/workspace.hpp"
#include "../load/bench_run.hpp"
#include "json/json_files.hpp"

namespace infersweep::testing::eval_gate_test {
namespace {

/// Problem n asks for the double of n.
std::string problems(int first, int count) {
  std::string lines;
  for (int number = first; number < first + count; ++number) {
    lines += fmt::format(R"({{"question": "Double {} .", "answer": "Add.\n#### {}"}})"
                         "\n",
                         number, 2 * number);
  }
  return lines;
}

int number_asked(const Exchange& exchange) {
  const std::string& body = exchange.request.body;
  return std::stoi(body.substr(body.rfind("Double ") + 7));
}

void say(const Exchange& exchange, const std::string& text, std::string_view field = "content") {
  exchange.start_stream();
  exchange.send_text(text, field);
  exchange.finish_stream(1, 1);
}

void answer_rightly(const Exchange& exchange) {
  say(exchange, fmt::format("#### {}", 2 * number_asked(exchange)));
}

struct Exam : Workspace {
  Exam() {
    folder.write("data/test.jsonl", problems(0, 10));
    folder.write("data/train.jsonl", problems(100, 8));
  }

  Finished take(const ScriptedServer& server, const Arguments& flags) const {
    Arguments argv = {"infersweep", "eval", "--base-url", server.url(),
                      "--model",    "m",    "--data",     "data"};
    argv.insert(argv.end(), flags.begin(), flags.end());
    return run(argv);
  }
};

fs::path file_in(const fs::path& folder, std::string_view start) {
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.filename().string().starts_with(start)) {
      return file;
    }
  }
  fail("{} has no {}*", folder.string(), start);
}

TEST_CASE("eval scores both ways and counts a failed request as wrong") {
  const ScriptedServer server(generating([](const Exchange& exchange) {
    switch (number_asked(exchange)) {
      case 0:
        exchange.start_stream();
        exchange.send_text("#### 0");
        exchange.socket.shut_down();
        break;
      case 1:
        say(exchange, "It is 2.");
        break;
      case 2:
        say(exchange, "#### 5");
        break;
      case 3:
        say(exchange, "#### 6", "reasoning_content");
        break;
      case 4:
        exchange.reply(200, R"({"choices":[{"message":{"content":"#### 8"}}]})");
        break;
      default:
        answer_rightly(exchange);
    }
  }));
  const Exam exam;
  const Finished failed = exam.take(server, {});
  CHECK(failed.code == 1);
  check_contains(failed.output, "0.7000 strict and 0.8000 flexible on 10 problems");
  check_contains(failed.output, "1 of 10 requests failed");

  const JsonField results = JsonField::load(file_in(exam.folder / "eval-results", "results_"));
  const JsonField scores = results["results"]["gsm8k"];
  CHECK(scores["exact_match,strict-match"].text() == "0.7");
  CHECK(scores["exact_match,flexible-extract"].text() == "0.8");
  CHECK(scores["exact_match_stderr,flexible-extract"].number(0, 1) == Approx(0.4 / 3));
  CHECK(results["n-samples"]["gsm8k"]["effective"].text() == "10");
  CHECK(results["lm_eval_version"].present());
  CHECK(JsonRecords(file_in(exam.folder / "eval-results", "samples_")).size() == 20);

  CHECK(exam.take(server, {"--threshold", "0.7"}).code == 0);
  exam.folder.write("t.yaml", "models: {easy: {gsm8k: 0.7}, hard: {gsm8k: 0.75}}");
  CHECK(exam.take(server, {"--thresholds", "t.yaml", "--model-prefix", "easy"}).code == 0);
  CHECK(exam.take(server, {"--thresholds", "t.yaml", "--model-prefix", "hard"}).code == 1);
}

TEST_CASE("eval sends five examples at the chosen concurrency") {
  std::barrier everyone_is_here(3);
  const ScriptedServer server(generating([&](const Exchange& exchange) {
    everyone_is_here.arrive_and_wait();
    answer_rightly(exchange);
  }));
  const Exam exam;
  CHECK(exam.take(server, {"--concurrency", "3", "--limit", "6"}).code == 0);
  CHECK(server.connections() == 1 + 3);  // One asks for the context's length.
  const JsonField messages = server.requests().back().json()["messages"];
  REQUIRE(messages.size() == 11);
  check_contains(messages.at(0)["content"].string(), "Question: Double 10");
  check_contains(messages.at(1)["content"].string(), "Add.\n#### 2");

  CHECK(exam.take(server, {"--backend", "openai", "--limit", "3"}).code == 0);
  CHECK(server.requests().back().json()["prompt"].string().ends_with("[number]\nAnswer:"));
}

TEST_CASE("GSM8K is downloaded once and only if it is whole") {
  std::atomic<int> training_problems{7000};
  const ScriptedServer mirror([&](const Exchange& exchange) {
    exchange.reply(200,
                   problems(0, exchange.request.path == "/test.jsonl" ? 1319 : +training_problems));
  });
  const ScriptedServer server(generating(answer_rightly));
  const TempFolder folder;
  const auto take = [&] {
    return run_to_end(
        {"infersweep", "eval", "--base-url", server.url(), "--model", "m", "--limit", "2"},
        folder.path(), {{"INFERSWEEP_GSM8K_URL", mirror.url()}, {"XDG_CACHE_HOME", folder.path()}});
  };
  check_contains(take().errors, "does not hold the 7473 problems");
  training_problems = 7473;
  CHECK(take().code == 0);
  CHECK(take().code == 0);
  CHECK(mirror.requests().size() == 3);
}

TEST_CASE("a sweep runs the eval of a marked row and a miss fails the job") {
  const Exam exam;
  const Entry marked{.more =
                         "allow-long-context: true, load: {num-prompts: 1, num-warmups: 0, "
                         "random-range-ratio: 0},",
                     .isl = 8192,
                     .osl = 1024,
                     .concurrencies = "1, 16"};
  const Arguments flags = {"--eval-data", "data", "--eval-limit", "2", "--eval-max-tokens", "4"};
  const Finished sweep = exam.sweep({marked}, flags);
  INFO(sweep.errors);
  CHECK(sweep.code == 1);
  auto rows = exam.rows();
  CHECK(rows.at(0)["status"].string() == "ok");
  CHECK_FALSE(rows.at(0)["eval_status"].present());
  CHECK(rows.at(1)["status"].string() == "failed");
  CHECK(rows.at(1)["phase"].string() == "eval");
  CHECK(rows.at(1)["em_strict"].text() == "0.0");
  CHECK(rows.at(1)["tput_per_gpu"].present());
  check_contains(rows.at(1)["reason"].string(), "on 2 problems, against a threshold of 0.9");
  const fs::path folder = fs::path(rows.at(1)["folder"].string()) / "eval";
  CHECK(JsonField::load(file_in(folder, "results_"))["gate"]["failed_requests"].text() == "0");
  CHECK(JsonField::load(folder / "meta_env.json")["conc"].text() == "16");

  Entry synthetic = marked;
  synthetic.key = "synthetic";
  synthetic.precision = "int8";
  synthetic.more += "weights: synthetic,";
  Arguments lenient = flags;
  lenient.insert(lenient.end(), {"--eval-threshold", "0", "--evals-only"});
  CHECK(exam.sweep({marked, synthetic}, lenient).code == 0);
  rows = exam.rows();
  CHECK(rows.at(2)["eval_status"].string() == "passed");
  CHECK(rows.at(3)["status"].string() == "ok");
  CHECK(rows.at(3)["eval_status"].string() == "skipped");
  check_contains(rows.at(3)["reason"].string(), "synthetic weights");

  const std::string page = exam.run({"infersweep", "recipe", "--config-keys", "tiny"}).output;
  check_contains(page, "| 16 | gsm8k | 0.0000 ± 0.0000 | 0.0000 | 2 | passed |");
  CHECK(exam.run({"infersweep", "rerun", "--config-keys", "tiny"}).code == 0);
  CHECK(exam.rows().at(4)["n_eff"].text() == "2");
}

}  // namespace
}  // namespace infersweep::testing::eval_gate_test
