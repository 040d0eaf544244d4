// Where traces come from, and what is said of those with mistakes.

#include "../load/bench_run.hpp"
#include "core/ranges.hpp"
#include "made_traces.hpp"

namespace infersweep::testing::traces_reading_test {
namespace {

const std::string sound_trace = trace_json(
    "good", {request_json(0, 1, {1}), sub_agent_json("a", 1, {request_json(1, 1, {7})})});

TEST_CASE("a malformed trace is refused with its file, line and field") {
  const TempFolder folder;
  const auto error_with = [&](std::string_view from, std::string_view to) {
    std::string text = replace_all(sound_trace, "good", "bad");
    REQUIRE(contains(text, from));
    text.replace(text.rfind(from), from.size(), to);
    return error_of([&] { read_traces(folder.write("t.jsonl", sound_trace + "\n" + text)); });
  };
  for (const auto& [from, to, message] : std::vector<std::array<const char*, 3>>{
           {R"("in":5)", R"("in":-5)", "requests[1].requests[0].in must be a whole number from 0"},
           {R"("in":5)", R"("in":"5")", R"(requests[1].requests[0].in must be a whole number)"},
           {R"("out":4,)", "", "requests[1].requests[0].out is missing"},
           {"[7]", "[7,1.5]", "requests[1].requests[0].hash_ids[1] must be a whole number"},
           {"api_time", "api_tim",
            "requests[1].requests[0].api_tim is not a known field (did you mean 'api_time'?)"},
           {R"("type":"n")", R"("type":"x")",
            "requests[1].requests[0].type must be n, s or subagent"},
           {R"("type":"n")", R"("type":"subagent")",
            "requests[1].requests[0] is a sub-agent within"},
           {R"({"t":0)", R"({"t":NaN)", "requests[0].t is missing"},
           {R"("block_size":4)", R"("block_size":0)", "block_size must be a whole number from 1"},
           {"local", "global", "hash_id_scope must be local"},
           {"bad", "good", "id is that of an earlier trace"},
           {"]}\n", "", "the JSON breaks off"}}) {
    check_contains(error_with(from, to), fmt::format("t.jsonl:3: {}", message));
  }
  check_contains(error_of([&] { read_traces(folder.write("t.jsonl", trace_json("t", {}))); }),
                 "requests has no request of the main agent");
  check_contains(error_of([&] { read_traces(folder / "absent.json"); }), "no file or folder");
}

TEST_CASE("a malformed Mooncake trace is refused with its file, line and field") {
  const TempFolder folder;
  const auto error_with = [&](const std::string& members, const char* format = "mooncake") {
    return error_of([&] { read_traces(folder.write("m.jsonl", "\n{" + members + "}"), format); });
  };
  const std::string lengths = R"("input_length":600,"output_length":1)";
  check_contains(error_with(lengths), "m.jsonl:2: timestamp is missing");
  check_contains(error_with(lengths + R"(,"timestamp":1798761600)"), "looks like Unix seconds");
  check_contains(error_with(lengths + R"(,"timestamp":0,"hash_ids":[1,2,3])"),
                 "hash_ids has 3 ids, where 600 tokens take 2 blocks of 512");
  check_contains(error_with(lengths + R"(,"timestamp":0,"session_id":1)"), "session_id would");
  check_contains(error_with(lengths, "weka"), "set dataset-name to mooncake");
  check_contains(error_with(R"("requests":[])"), "set dataset-name to weka");
}

TEST_CASE("traces read alike from lines, an array, a folder and a file that Windows saved") {
  const TempFolder folder;
  const std::string other = replace_all(sound_trace, "good", "other");
  const traces::Dataset lines = read_traces(folder.write("lines.jsonl", sound_trace + other));
  CHECK(to_vector(lines.trees, &traces::TracePlan::id) ==
        std::vector<std::string>{"good", "other"});

  make_folder(folder / "many");
  folder.write("many/2.json", replace_all(other, ",", ",\r\n  "));
  folder.write("many/1.json", "\uFEFF" + sound_trace);
  folder.write("many/._1.json", "not JSON");
  folder.write("many/README.md", "not JSON");
  std::string wide = "\xFF\xFE";
  for (const char letter : fmt::format("[{},{}]", sound_trace, other)) {
    wide += {letter, '\0'};
  }
  CHECK(read_traces(folder / "many").fingerprint == lines.fingerprint);
  CHECK(read_traces(folder.write("wide.json", wide)).fingerprint == lines.fingerprint);
  CHECK(read_traces(folder.write("one.json", sound_trace)).fingerprint != lines.fingerprint);
}

TEST_CASE("traces come from the hub by their id, and then from its cache") {
  const std::string commit(40, 'c');
  const ScriptedServer hub([&](const Exchange& exchange) {
    const std::string& path = exchange.request.path;
    if (path == "/api/datasets/own/traces/revision/main") {
      exchange.reply(200, fmt::format(R"({{"sha":"{}"}})", commit));
    } else if (path == fmt::format("/datasets/own/traces/resolve/{}/traces.jsonl", commit)) {
      exchange.reply(200, sound_trace, "ETag: \"abc\"\r\n");
    } else {
      exchange.reply(401, "");
    }
  });
  const ScriptedServer server(generating(answer_well));
  const TempFolder home;
  const auto replay = [&](const std::string& id, const char* offline) {
    return run_to_end({"infersweep", "bench", "--base-url", server.url(), "--model", "m",
                       "--format", "json", "--dataset-name", "weka", "--dataset-path", id,
                       "--duration", "0.05", "--max-send-lag", "60"},
                      home.path(),
                      {{"HF_ENDPOINT", hub.url()},
                       {"HF_HUB_CACHE", home / "hub"},
                       {"HF_HUB_OFFLINE", offline},
                       {"HF_TOKEN", ""}});
  };
  for (const char* offline : {"0", "1"}) {
    const Finished run = replay("own/traces", offline);
    INFO(run.errors);
    CHECK(run.json()["dataset"]["hf_dataset_name"].string() == "own/traces");
    CHECK(run.json()["dataset"]["hf_revision"].string() == commit);
  }
  CHECK(is_file(home / "hub/datasets--own--traces/snapshots" / commit / "traces.jsonl"));
  check_contains(replay("own/absent", "0").errors, "has no dataset 'own/absent'");
  // A path with a slip in it is not sent to the hub.
  const std::size_t asked = hub.requests().size();
  check_contains(replay("trace/mine.jsonl", "0").errors, "no file or folder of traces");
  CHECK(hub.requests().size() == asked);
}

}  // namespace
}  // namespace infersweep::testing::traces_reading_test
