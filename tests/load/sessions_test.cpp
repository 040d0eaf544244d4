// Files of prompts that have timestamps and sessions, and ShareGPT's whole conversations.

#include "bench_run.hpp"
#include "core/ranges.hpp"
#include "json/json_files.hpp"

namespace infersweep::testing::load_sessions_test {
namespace {

struct FileLoad {
  TempFolder folder;

  /// It answers each question with that question in capitals.
  ScriptedServer server{generating([](const Exchange& exchange) {
    std::string answer = replace_all(exchange.request.prompt().back(), "\n", "");
    std::ranges::transform(answer, answer.begin(),
                           [](char letter) { return std::toupper(letter); });
    if (answer == "LONG") {
      exchange.reply(400, "The prompt is too long.");
      return;
    }
    exchange.start_stream();
    exchange.send_text(answer);
    exchange.finish_stream(exchange.request.prompt().size(), 1);
  })};

  Benched send(std::string_view records, std::string_view flags) const {
    return bench(
        server.url(),
        fmt::format(
            "--dataset-name custom --dataset-path {} --random-output-len 1 --max-send-lag 60 "
            "--num-prompts 10 --result-filename {} {}",
            folder.write("p.jsonl", records).string(), (folder / "r.json").string(), flags));
  }

  [[nodiscard]] std::vector<ReceivedRequest> requests() const {
    std::vector<ReceivedRequest> all = server.requests();
    std::erase_if(all, [](const auto& request) { return !contains(request.path, "completions"); });
    return all;
  }

  [[nodiscard]] std::vector<std::string> prompts() const {
    return to_vector(requests(), [](const auto& request) { return join(request.prompt(), " "); });
  }

  [[nodiscard]] double time_of(std::size_t request, const char* key) const {
    return JsonRecords(folder / "r.requests.jsonl").at(request)[key].number(0, 100);
  }
};

TEST_CASE("a custom file's records are sent at their timestamps") {
  const FileLoad load;
  const Benched run = load.send(R"({"prompt":"late","timestamp":1798761600900}
{"prompt":"first","timestamp":1798761600000}
{"prompt":"never","timestamp":1798761609000}
{"prompt":"second","timestamp":1798761600500})",
                                "--speed-factor 10 --duration 0.5");
  CHECK(run.faults().empty());
  CHECK(load.prompts() == std::vector<std::string>{"first", "second", "late"});
  CHECK(load.time_of(1, "scheduled") == Approx(0.05));
  CHECK(load.time_of(2, "sent") >= 0.09);
}

TEST_CASE("a session's turns go in order, after their delays, with the server's replies") {
  const FileLoad load;
  const Benched run = load.send(
      R"({"session_id":"s","messages":[{"role":"system","content":"rules"},{"role":"user","content":"one"}]}
{"session_id":7,"prompt":"apart"}
{"session_id":"s","prompt":"two","delay":50}
{"session_id":"s","prompt":"three"}
{"session_id":"s","messages":[{"role":"user","content":"afresh"}]})",
      "--backend openai-chat --max-concurrency 4 --session-header X-Session-ID");
  CHECK(run.faults().empty());
  std::vector<std::string> prompts = load.prompts();
  CHECK(std::erase(prompts, "apart") == 1);
  CHECK(prompts == std::vector<std::string>{"rules one", "rules one ONE two",
                                            "rules one ONE two TWO three", "afresh"});
  CHECK(load.time_of(2, "sent") >= load.time_of(0, "ended") + 0.05);
  CHECK(to_set(load.requests(), [](const auto& request) {
          return request.headers.at("x-session-id");
        }).size() == 2);
}

TEST_CASE("a question that overflows is counted, and left out of its session") {
  const FileLoad load;
  const Benched run = load.send(R"({"session_id":1,"prompt":"one"}
{"session_id":1,"prompt":"long"}
{"session_id":1,"prompt":"two"})",
                                "--backend openai-chat");
  CHECK(run.faults() == "overflows");
  CHECK(load.prompts().back() == "one ONE two");
}

TEST_CASE("a turn that waited for a slow reply is not taken for late") {
  const FileLoad load;
  load.send(R"({"session_id":1,"prompt":"one","timestamp":0}
{"session_id":1,"prompt":"two","timestamp":0,"delay":50})",
            "");
  CHECK(load.prompts() == std::vector<std::string>{"one", "two"});
  CHECK(load.time_of(1, "scheduled") == Approx(load.time_of(0, "ended") + 0.05));
}

TEST_CASE("ShareGPT is played as whole conversations") {
  const FileLoad load;
  const Benched run = load.send(R"([{"conversations":[{"from":"gpt","value":"hello"},
{"from":"human","value":"one"},{"from":"gpt","value":"x"},{"from":"human","value":"two"},
{"from":"gpt","value":"y"},{"from":"human","value":"unanswered"}]},
{"conversations":[{"from":"system","value":"rules"},{"from":"human","value":"first"},
{"from":"human","value":"other"},{"from":"gpt","value":"z"}]}])",
                                "--dataset-name sharegpt --multi-turn --backend openai-chat "
                                "--disable-shuffle --sharegpt-output-len 1");
  CHECK(run.faults().empty());
  CHECK(load.prompts() == std::vector<std::string>{"one", "one ONE two", "rules first\n\nother"});
}

TEST_CASE("pacing that cannot be followed is refused with its line") {
  const FileLoad load;
  const std::string timed = R"({"prompt":"a","timestamp":0})"
                            "\n";
  const std::string plain = R"({"prompt":"a"})"
                            "\n";
  check_contains(load.send(timed + plain, "").errors, "p.jsonl:2: timestamp must be a number");
  check_contains(load.send(plain + timed, "").errors, "p.jsonl:2: timestamp is set, and the first");
  check_contains(load.send(timed, "--request-rate 1").errors, "so request-rate cannot");
  check_contains(load.send(plain, "--duration 1").errors, "'duration' goes by it");
  check_contains(load.send(R"({"prompt":"a","delay":5})", "").errors, "needs a session_id");
  check_contains(load.send(R"({"prompt":"a","timestamp":1798761600.5})", "").errors,
                 "Unix seconds");
  check_contains(load.send(R"({"prompt":"a","timestamp":"5"})", "--speed-factor 2").errors,
                 "'speed-factor' goes by it");
  CHECK(load.requests().empty());
}

}  // namespace
}  // namespace infersweep::testing::load_sessions_test
