// `bench` replaying traces against scripted servers.

#include <csignal>
#include <set>

#include "bench_run.hpp"
#include "core/ranges.hpp"
#include "json/json_files.hpp"
#include "load/client.hpp"
#include "load/replay_validity.hpp"
#include "load/request_batch.hpp"

namespace infersweep::testing::load_replay_test {
namespace {

const fs::path invented_traces = source_path("configs/traces/invented.jsonl");

/// How soon a request leaves is up to the machine, so that is no fault here.
Benched replay(const std::string& url, const std::string& format, const fs::path& traces,
               std::string_view flags = "") {
  Arguments argv = {"infersweep",     "bench", "--base-url",     url,
                    "--dataset-name", format,  "--dataset-path", traces};
  const std::string all =
      fmt::format("--model m --format json --max-client-busy 1 --max-send-lag 60 {}", flags);
  for (const std::string_view word : split(trim(all), ' ')) {
    argv.emplace_back(word);
  }
  Benched result{run_to_end(argv, {}, {{"HF_HUB_OFFLINE", "1"}})};
  UNSCOPED_INFO(result.errors);
  return result;
}

std::vector<ReceivedRequest> completions_of(const ScriptedServer& server) {
  std::vector<ReceivedRequest> requests = server.requests();
  std::erase_if(requests,
                [](const auto& request) { return !contains(request.path, "completions"); });
  return requests;
}

/// Checks that each two prompts share the blocks that their ids share, and not one token more.
void check_sharing(const JsonRecords& trace, const std::vector<ReceivedRequest>& requests,
                   std::size_t block_tokens) {
  const auto prompts = to_vector(requests, &ReceivedRequest::prompt);
  std::vector<std::vector<int>> ids;
  for (std::size_t one = 0; one < prompts.size(); ++one) {
    const JsonField line = trace.at(one);
    REQUIRE(std::ssize(prompts[one]) == line["input_length"].int32(1, 1 << 20));
    CHECK(requests[one].max_tokens() == line["output_length"].int32(1, 1 << 20));
    ids.push_back(line["hash_ids"].integers(0, 1 << 30));
    for (std::size_t other = 0; other < one; ++other) {
      const std::size_t blocks = std::ranges::mismatch(ids[one], ids[other]).in1 - ids[one].begin();
      const std::size_t tokens =
          std::ranges::mismatch(prompts[one], prompts[other]).in1 - prompts[one].begin();
      if (tokens != std::min({blocks * block_tokens, prompts[one].size(), prompts[other].size()})) {
        FAIL("requests " << other << " and " << one << " share " << tokens << " tokens");
      }
    }
  }
}

const std::string small_mooncake = R"(
{"timestamp":5000,"input_length":20,"output_length":3,"hash_ids":[0,1,2]}
{"timestamp":5000,"input_length":17,"output_length":1,"hash_ids":[0,1,3]}
{"timestamp":5400,"input_length":8,"output_length":2,"hash_ids":[4]}
{"timestamp":6000,"input_length":30,"output_length":2,"hash_ids":[0,1,2,5]}
{"timestamp":7000,"input_length":12,"output_length":2,"hash_ids":[0,6]}
)";

TEST_CASE("a Mooncake replay's prompts share exactly what the ids say, in every form") {
  const std::string form =
      GENERATE("--prompt-form ids", "--prompt-form text", "--backend openai-chat");
  const ScriptedServer server(generating(answer_well));
  const TempFolder folder;
  const fs::path file = folder.write("m.jsonl", small_mooncake);
  const Benched run = replay(server.url(), "mooncake", file,
                             form + " --trace-block-size 8 --speed-factor 100 --max-concurrency 1");
  CHECK(run.faults().empty());
  const std::vector<ReceivedRequest> requests = completions_of(server);
  REQUIRE(requests.size() == 5);
  check_sharing(JsonRecords(file), requests, 8);
  CHECK(requests[0].json()["ignore_eos"].boolean());
  CHECK(run.number("theoretical_cache_hit_rate") == Approx(6.0 / 13));
  CHECK_FALSE(run.json()["cache_hit_rate"].present());
}

TEST_CASE("Mooncake's own trace is replayed with exactly its prefixes") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  const fs::path file = data->parent_path() / "data/agentic/mooncake/conversation-first-1000.jsonl";
  const ScriptedServer server(generating(answer_well));
  const Benched run = replay(server.url(), "mooncake", file,
                             "--num-prompts 150 --speed-factor 1e6 --max-concurrency 1");
  CHECK(run.faults().empty());
  REQUIRE(completions_of(server).size() == 150);
  check_sharing(JsonRecords(file), completions_of(server), 512);
}

TEST_CASE("a Mooncake replay keeps to its schedule, whatever the replies do") {
  // No reply comes before the last request, so a loop that waited for one would never end.
  std::atomic<int> arrivals = 0;
  const ScriptedServer server(generating([&](const Exchange& exchange) {
    ++arrivals;
    wait_until("all requests have come", [&] { return arrivals == 4; });
    exchange.stream_completion();
  }));
  const TempFolder folder;
  const Benched run = replay(
      server.url(), "mooncake", folder.write("m.jsonl", small_mooncake),
      fmt::format("--trace-block-size 8 --speed-factor 4 --duration 0.4 --result-filename {}",
                  (folder / "r.json").string()));
  CHECK(run.faults().empty());
  const JsonRecords lines(folder / "r.requests.jsonl");
  const std::vector<double> schedule = {0, 0, 0.1, 0.25};
  REQUIRE(lines.size() == schedule.size());
  for (std::size_t index = 0; index < lines.size(); ++index) {
    CHECK(lines.at(index)["scheduled"].number(0, 1) == Approx(schedule[index]));
    CHECK(lines.at(index)["sent"].number(0, 100) >= schedule[index]);
  }
}

TEST_CASE("a Weka replay sends AgentX's requests, with a session for each agent") {
  const bool through_libcurl = GENERATE(false, true);
  const ScriptedServer server(generating([](const Exchange& exchange) {
    const int tokens = exchange.request.max_tokens();
    exchange.start_stream();
    for (int token = 0; token < tokens; ++token) {
      exchange.send_text();
    }
    exchange.finish_stream(2000, tokens, R"(,"prompt_tokens_details":{"cached_tokens":1500})");
  }));
  const Benched run = replay(url_of(server, through_libcurl), "weka", invented_traces,
                             "--max-concurrency 3 --duration 0.3 --speed-factor 100 "
                             "--session-header X-Dynamo-Session-ID X-SMG-Routing-Key");
  CHECK(run.faults().empty());
  CHECK(run.number("cache_hit_rate") == 0.75);
  CHECK(run.number("num_warmups") >= 33);

  std::map<std::string, std::string> markers;  // The keys are sessions.
  std::set<std::string> request_ids;
  std::size_t of_sub_agents = 0;
  const std::vector<ReceivedRequest> requests = completions_of(server);
  for (ReceivedRequest request : requests) {
    const JsonField body = request.json();
    REQUIRE(body.keys() == std::vector<std::string>{"ignore_eos", "max_completion_tokens",
                                                    "messages", "model", "stream",
                                                    "stream_options"});
    REQUIRE(request.path == "/v1/chat/completions");
    const std::string marker = body["messages"].at(0)["content"].string().substr(0, 20);
    REQUIRE((marker.starts_with("[rid:") && marker.ends_with("]\n\n")));
    const std::string session = request.headers["x-correlation-id"];
    REQUIRE(session.size() == 36);
    REQUIRE(request.headers["x-dynamo-session-id"] == session);
    REQUIRE(request.headers["x-smg-routing-key"] == session);
    REQUIRE(markers.try_emplace(session, marker).first->second == marker);
    if (const std::string parent = request.headers["x-dynamo-parent-session-id"]; !parent.empty()) {
      REQUIRE(markers.try_emplace(parent, marker).first->second == marker);
      ++of_sub_agents;
    }
    request_ids.insert(request.headers["x-request-id"]);
  }
  CHECK(request_ids.size() == requests.size());
  CHECK(of_sub_agents > 0);
  CHECK(static_cast<double>(requests.size()) ==
        run.number("num_warmups") + run.number("completed"));
}

TEST_CASE("a second replay sends no prompt that the first has left in the server's cache") {
  const TempFolder folder;
  const bool is_weka = GENERATE(true, false);
  const auto first_prompt = [&](const std::string& flags) {
    const ScriptedServer server(generating(answer_well));
    if (is_weka) {
      replay(server.url(), "weka", invented_traces, "--num-warmups 0 --duration 0.01 " + flags);
    } else {
      replay(server.url(), "mooncake", folder.write("m.jsonl", small_mooncake),
             "--trace-block-size 8 --num-prompts 1 " + flags);
    }
    return completions_of(server).at(0).body;
  };
  CHECK(first_prompt("--seed 1") != first_prompt("--seed 1"));
  CHECK(first_prompt("--prompt-seed 1") == first_prompt("--prompt-seed 1"));
}

TEST_CASE("a Weka replay sends a temperature of 0 if it is asked to") {
  const ScriptedServer server(generating(answer_well));
  replay(server.url(), "weka", invented_traces, "--temperature 0 --num-warmups 0 --duration 0.01");
  CHECK(completions_of(server).at(0).json()["temperature"].number(0, 1) == 0);
}

TEST_CASE("prompts that the server's context cannot hold are counted, and never pass as cut") {
  const TempFolder folder;
  const fs::path file = folder.write("m.jsonl", small_mooncake);
  const std::string flags = "--trace-block-size 8 --speed-factor 100";
  const ScriptedServer refusing([](const Exchange& exchange) {
    if (exchange.request.path == "/v1/models") {
      exchange.reply(200, R"({"data":[{"id":"m","max_model_len":25}]})");
    } else if (exchange.request.prompt().size() > 25) {
      exchange.reply(400, R"({"error":{"message":"This model's maximum context length is 25."}})");
    } else {
      exchange.stream_completion();
    }
  });
  const Benched run = replay(refusing.url(), "mooncake", file, flags);
  CHECK(run.faults() == "overflows");
  CHECK(run.number("context_overflows") == 1);
  CHECK(run.number("failed") == 0);
  check_contains(run.errors, "1 of 5 requests were too long for the server");
  check_contains(run.errors, "has 1 request longer than the server's context of 25 tokens");

  const Benched filtered =
      replay(refusing.url(), "mooncake", file, flags + " --max-context-length 25");
  CHECK(filtered.faults().empty());
  check_contains(filtered.errors, "left out as longer than max-context-length: 1 request");

  const ScriptedServer cutting(generating([](const Exchange& exchange) {
    exchange.start_stream();
    for (int token = 0; token < exchange.request.max_tokens(); ++token) {
      exchange.send_text();
    }
    exchange.finish_stream(std::min<std::size_t>(exchange.request.prompt().size(), 25),
                           exchange.request.max_tokens());
  }));
  CHECK(replay(cutting.url(), "mooncake", file, flags + " --backend openai-chat").faults() ==
        "prompt_drift");
}

TEST_CASE("a server that hangs in a replay makes it invalid, though no request fails") {
  std::atomic<int> measured = 0;
  const ScriptedServer server(generating([&](const Exchange& exchange) {
    exchange.request.max_tokens() > 1 && ++measured > 2 ? exchange.hang()
                                                        : exchange.stream_completion();
  }));
  const Benched run =
      replay(server.url(), "weka", invented_traces,
             "--num-warmups 0 --speed-factor 1000 --duration 1 --grace-period 0.01");
  CHECK(run.faults() == "stalled");
  CHECK(run.number("completed") == 2);
  CHECK(run.number("failed") == 0);
  check_contains(run.errors, "left out as unfinished after the grace period");
}

TEST_CASE("Ctrl-C keeps what a replay has measured") {
  std::atomic<int> measured = 0;
  const ScriptedServer server(generating([&](const Exchange& exchange) {
    exchange.request.max_tokens() > 1 && ++measured > 2 ? exchange.hang()
                                                        : exchange.stream_completion();
  }));
  const TempFolder folder;
  Program program({"infersweep", "bench", "--base-url", server.url(), "--model", "m",
                   "--dataset-name", "weka", "--dataset-path", invented_traces, "--num-warmups",
                   "0", "--speed-factor", "1000", "--result-filename", folder / "r.json"});
  wait_until("a third request hangs", [&] { return measured > 2; });
  program.process().signal(SIGINT);
  CHECK(program.finish().code == exit_interrupted);
  CHECK(JsonField::load(folder / "r.json")["completed"].int32(0, 2) > 0);
}

TEST_CASE("a limit that holds scheduled requests back is noted") {
  const ScriptedServer server(generating([](const Exchange& exchange) {
    sleep_seconds(0.02);
    exchange.stream_completion();
  }));
  const TempFolder folder;
  check_contains(
      replay(server.url(), "mooncake", folder.write("m.jsonl", small_mooncake),
             "--trace-block-size 8 --speed-factor 1e6 --max-concurrency 1 --max-send-lag 0.01")
          .errors,
      "the limit of 1 in flight held");
}

TEST_CASE("a failed warm-up ends a replay before it measures") {
  const ScriptedServer server([](const Exchange& exchange) { exchange.reply(500, "no memory"); });
  const Benched run = replay(server.url(), "weka", invented_traces);
  CHECK(run.code == 1);
  check_contains(run.errors,
                 "the warm-up was cut short: a main agent's request failed: HTTP 500: no memory");
}

TEST_CASE("a replay in which the client fell behind is invalid") {
  const ScriptedServer server(answer_well);
  load::RequestBatch batch{.requests = std::vector(3, load::Request{1, 1})};
  batch.body_of = [](std::size_t /*index*/) {
    sleep_seconds(0.06);
    return R"({"prompt":"a","max_tokens":1})";
  };
  for (load::Request& request : batch.requests) {
    request.scheduled = 0;
  }
  load::Measurement measurement =
      load::Client(load::Server::from({.base_url = server.url()}), {}, 3).send(batch);
  load::ReplayFacts facts;
  check_contains(load::settle_replay(measurement, facts, {}).reasons(), "fell behind");
}

TEST_CASE("options that a trace cannot take are refused before anything is sent") {
  const ScriptedServer server(answer_well);
  for (const auto& [format, flags, message] : std::vector<std::array<const char*, 3>>{
           {"weka", "--request-rate 2", "use 'speed-factor'"},
           {"weka", "--output-len 2", "'output-len' does nothing"},
           {"weka", "--backend openai", "must be openai-chat"},
           {"weka", "--num-prompts 5", "ends after its 'duration'"},
           {"weka", "--session-header Content-Length", "Content-Length"},
           {"weka", "--speed-factor 0", "speed-factor must be a number"},
           {"mooncake", "--idle-limit 3", "'idle-limit' does nothing without"},
           {"sharegpt", "--multi-turn", "needs the chat route"}}) {
    const Benched run = replay(server.url(), format, invented_traces, flags);
    CHECK(run.code == exit_usage);
    check_contains(run.errors, message);
  }
  CHECK(server.requests().empty());
}

}  // namespace
}  // namespace infersweep::testing::load_replay_test
