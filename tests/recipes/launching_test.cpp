// Set-up commands, launchers, running servers, and the bundled recipes at work.

#include <atomic>
#include <condition_variable>

#include "../runners/rig.hpp"
#include "support/engine_server.hpp"
#include "support/scripted_server.hpp"

namespace infersweep::testing::recipes_launching_test {
namespace {

Entry scripted_with(const std::string& keys) {
  Entry entry = scripted();
  entry.more += keys + ",";
  return entry;
}

TEST_CASE("a mistake in an entry's overrides fails validation with its line") {
  const Rig rig;
  const std::string value = GENERATE("${cnoc}", "${conc + model}", "${isl / (conc - 2)}");
  const Entry entry{.more = "\n  overrides: {flags: {--threads: '" + value + "'}},"};
  const Finished validate = rig.infersweep({"validate", rig.folder.write("c.yaml", entry.yaml())});
  CHECK(validate.code == 1);
  check_contains(validate.errors, "c.yaml:2: ");
  check_contains(rig.sweep_to(1, {entry}).errors, "sweep.yaml:2: ");
  CHECK_FALSE(fs::exists(rig.folder / "sweeps"));
}

TEST_CASE("speculation on bare random prompts is warned of") {
  const Rig rig;
  const auto warnings_for = [&](const char* keys) {
    const std::string text = replace_all(Entry{.framework = "vllm", .more = keys}.yaml(), "tp: 1",
                                         "tp: 1, spec-decoding: mtp");
    return rig.infersweep({"validate", rig.folder.write("c.yaml", text)}).errors;
  };
  check_contains(warnings_for("image: i,"), "bare random prompts");
  CHECK_FALSE(contains(warnings_for("image: i, load: {use-chat-template: true},"), "bare random"));
}

TEST_CASE("a config's text reaches set-up commands and the engine unchanged") {
  const Rig rig;
  const std::string text = R"(a  "b" $(touch pwned) `touch pwned` ; * \ $HOME)";
  rig.script_engine(R"(printf '%s\n' "$@" "$ODD" >> seen)");
  rig.write_program("note", R"(printf '%s\n' "$@" >> seen)");
  rig.sweep_to(0, {scripted_with(fmt::format(
                      "overrides: {{flags: {{--odd: '{0}'}}, environment: {{ODD: '{0}'}},"
                      "setup: [[note, '{0}', ''], [note, second]]}}",
                      text))});
  CHECK(read_text(rig.folder / "seen") == fmt::format("{0}\n\nsecond\n--odd\n{0}\n{0}\n", text));
  CHECK_FALSE(fs::exists(rig.folder / "pwned"));
}

TEST_CASE("set-up is hashed, and written up with the versions and commits that it gave") {
  const Rig rig;
  rig.write_program("python3", "echo untouched==1.0; cat packages");
  rig.write_program("install", R"(echo "$1" >> packages)");
  const Arguments git = {"git", "-C", "engine", "-c", "user.name=t", "-c", "user.email=t@t"};
  rig.run({"git", "init", "engine"});
  rig.run(joined(git, {"commit", "--allow-empty", "--message", "first"}));
  const std::string commit(trim(rig.run(joined(git, {"rev-parse", "HEAD"})).output));
  const auto pinned_to = [](const std::string& version) {
    return scripted_with("overrides: {setup: [[install, lib==" + version +
                         "], [git, -C, engine, checkout, HEAD]]}");
  };
  rig.sweep_to(0, {pinned_to("5.1")}, {"--resume", "--name", "pinned"});
  const std::string page = rig.infersweep({"recipe", "pinned"}).output;
  check_contains(page, "install lib==5.1\n");
  check_contains(page, "# which gave lib==5.1\n");
  check_contains(page, "engine at commit " + commit);
  CHECK_FALSE(contains(page, "untouched"));
  check_contains(rig.sweep_to(0, {pinned_to("5.2")}, {"--resume", "--name", "pinned"}).errors,
                 "1 changed");
}

TEST_CASE("a set-up command that fails keeps the engine from starting") {
  const Rig rig;
  rig.sweep_to(1, {scripted_with("overrides: {setup: [[sh, -c, 'exit 3']]}")});
  CHECK(rig.column("failure_class") == "set-up");
  check_contains(rig.column("reason"), "exited with code 3");
  CHECK(rig.launches().empty());
}

TEST_CASE("a server that is running already is measured and left running") {
  const Rig rig;
  const EngineServer server(Entry().model);
  const Entry entry{
      .model = "m",
      .more = fmt::format("url: '{}', load: {{tokenizer: '{}'}},", server.url(), Entry().model),
      .concurrencies = "1, 2"};
  rig.sweep_to(0, {entry});
  CHECK(rig.column("status") == "ok ok");
  CHECK(rig.rows().at(0)["provenance"]["url"].string() == server.url());
  CHECK(rig.rows().at(1)["engine_preemptions"].present());
  CHECK(http_call({.url = server.url() + "/health"}).ok());

  Entry other_model = entry;
  other_model.model = "other";
  check_contains(rig.sweep_to(1, {other_model}, {"--startup-timeout", "0.2"}).errors,
                 "does not list the model");
}

/// Starts our engine, and leaves a result of `infersweep bench` for each concurrency.
std::string launcher_named_by(const std::string& file_name) {
  return fmt::format(R"sh(env > launcher.env
: > engine.log # Or grep might find an earlier engine's address.
{0}/infersweep-engine serve --model "$MODEL" --port 0 --threads 1 > engine.log 2>&1 &
echo $! > engine.pid
until url=$(grep -o 'http://[0-9.:]*' engine.log); do sleep 0.02; done
for conc in ${{CONC_LIST:-$CONC}}; do
  {0}/infersweep bench --base-url $url --model "$MODEL" --random-input-len $ISL \
    --random-output-len $OSL --ignore-eos --num-prompts 8 --max-concurrency $conc \
    --save-result --result-filename "{1}.json"
done
)sh",
                     shell_quote(program_folder().string()), file_name);
}

TEST_CASE("a team's launcher runs with InferenceX's variables and its result is stored") {
  const Rig rig;
  rig.folder.write("launch.sh", launcher_named_by("$RESULT_FILENAME"));
  const Entry entry{
      .framework = "dynamo-trt", .more = "image: i, script: launch.sh,", .runner = "h200", .tp = 4};
  rig.sweep_to(0, {entry});
  const std::string variables = read_text(rig.folder / "launcher.env");
  for (const char* line :
       {"EXP_NAME=tiny_40_10", "FRAMEWORK=dynamo-trt", "TP=4", "DP_ATTENTION=false", "CONC=2",
        "MAX_MODEL_LEN=306", "RANDOM_RANGE_RATIO=0.8", "RUNNER_TYPE=h200", "GPU_COUNT=4"}) {
    check_contains("\n" + variables, fmt::format("\n{}\n", line));
  }
  check_contains(variables,
                 "RESULT_FILENAME=tiny_40_10_bf16_dynamo-trt_tp4-pp1-dcp1-pcp1-ep1-dpafalse_disagg-"
                 "false_spec-none_conc2_h200\n");
  const JsonField row = rig.rows().at(0);
  const JsonField raw = JsonField::load(fs::path(row["folder"].string()) / "raw.json");
  CHECK(row["tput_per_gpu"].number(0, 1e9) * 4 ==
        Approx(raw["total_token_throughput"].number(0, 1e9)));
  CHECK_FALSE(is_running(std::stoi(read_text(rig.folder / "engine.pid"))));

  // The first result still lies there.
  rig.folder.write("launch.sh", "echo 'no such partition'; exit 4");
  check_contains(rig.sweep_to(1, {entry}).errors, "exited with code 4: no such partition");
}

TEST_CASE("a launcher that measures another load than its label gives no valid result") {
  const Rig rig;
  rig.folder.write("launch.sh", "CONC=3\n" + launcher_named_by("$RESULT_FILENAME"));
  rig.sweep_to(1, {Entry{.framework = "script", .more = "script: launch.sh,"}});
  check_contains(rig.column("reason"), "no result at concurrency 2, but one at concurrency 3");

  rig.folder.write("launch.sh", "OSL=100\n" + launcher_named_by("$RESULT_FILENAME"));
  check_contains(
      rig.sweep_to(1, {Entry{.framework = "script", .more = "script: launch.sh,"}}).errors,
      "100 output tokens on average, not 10");
}

TEST_CASE("a sweep of launchers does not fetch GSM8K, since they bring their own scores") {
  std::atomic<int> fetches = 0;
  const ScriptedServer mirror([&](const Exchange& exchange) {
    ++fetches;
    exchange.reply(404, "");
  });
  Rig rig;
  rig.environment["INFERSWEEP_GSM8K_URL"] = mirror.url();
  rig.environment["XDG_CACHE_HOME"] = rig.folder / "cache";
  rig.folder.write("launch.sh", R"sh(
echo '{"model_id": "m", "max_concurrency": 32, "total_token_throughput": 9, "output_throughput": 1}' \
  > "$RESULT_FILENAME.json"
echo '{"results": {"gsm8k": {"exact_match,strict-match": 0.99}}}' > results_1.json)sh");
  Entry entry{.framework = "script", .more = "script: launch.sh,", .isl = 8192, .osl = 1024};
  entry.concurrencies = "32";
  CHECK_FALSE(contains(rig.sweep_to(0, {entry}).errors, "evals will fail"));
  CHECK(rig.column("em_strict") == "0.99");
  CHECK(fetches == 0);
}

TEST_CASE("launchers in one folder take turns") {
  const Rig rig;
  rig.folder.write("launch.sh", "echo in >> turns\n" + launcher_named_by("$RESULT_FILENAME") +
                                    "echo out >> turns");
  rig.sweep_to(
      0, {Entry{.framework = "script", .more = "script: launch.sh,", .concurrencies = "1, 2"}},
      {"-j", "2"});
  CHECK(read_text(rig.folder / "turns") == "in\nout\nin\nout\n");
}

TEST_CASE("a site's launcher runs once for all of a Dynamo row's concurrencies") {
  const Rig rig;
  rig.folder.write("launch.sh",
                   "echo once >> count\n" +
                       launcher_named_by("${RESULT_FILENAME}_c${conc}_gpus_12_ctx_4_gen_8"));
  const Arguments run = {"run", "--site", "site.yaml", "--config-files",
                         rig.folder.write("c.yaml", fmt::format(R"(
e: {{model: '{}', model-prefix: tiny, precision: fp8, framework: dynamo-trt, image: i,
  runner: gb200, multinode: true, disagg: true, seq-len-configs: [{{isl: 40, osl: 10,
  search-space: [{{conc-list: [1, 2],
    prefill: {{num-worker: 1, tp: 4, ep: 1, dp-attn: false, additional-settings: ['FILE=a $(b)']}},
    decode: {{num-worker: 2, tp: 4, ep: 4, dp-attn: true}}}}]}}]}})",
                                                                Entry().model))};
  check_contains(rig.infersweep(run).errors, "does not know the additional setting FILE");

  rig.write_site("runners: {gb200: {script: launch.sh}}");
  const Finished finished = rig.infersweep(joined(run, {"--name", "scripted"}));
  INFO(finished.errors);
  REQUIRE(finished.code == 0);
  CHECK(read_text(rig.folder / "count") == "once\n");
  for (const char* line : {"CONC_LIST=1 2\n", "DECODE_NUM_WORKERS=2\n", "FILE=a $(b)\n"}) {
    check_contains(read_text(rig.folder / "launcher.env"), line);
  }
  CHECK(rig.column("num_decode_gpu").ends_with("8 8"));
}

/// Holds the first replies back until more are open than there should be, or a moment has passed.
class Crowd {
 public:
  void serve(const Exchange& exchange) {
    if (exchange.request.method != "POST") {
      exchange.reply(200, fmt::format(R"({{"data":[{{"id":"{}"}}]}})", Entry().model));
      return;
    }
    if (exchange.request.max_tokens() > 1) {
      std::unique_lock lock(mutex_);
      peak_ = std::max(peak_, ++open_);
      arrival_.notify_all();
      arrival_.wait_for(lock, std::chrono::seconds(20), [&] { return peak_ >= expected; });
      arrival_.wait_for(lock, std::chrono::milliseconds(30), [&] { return peak_ > expected; });
      --open_;
    }
    exchange.stream_completion();
  }

  int peak() {
    const std::lock_guard lock(mutex_);
    return peak_;
  }

  static constexpr int expected = 3;

 private:
  std::mutex mutex_;
  std::condition_variable arrival_;
  int open_ = 0;
  int peak_ = 0;
};

/// Stand-ins for every engine's program, which pass their port on to `url`.
void stand_in_for_engines(const Rig& rig, const std::string& url) {
  const std::string script =
      R"sh(echo "$*" >> commands
PORT=$(echo "$*" | grep -oE -- '-port[ =][0-9]+' | head -n 1 | grep -oE '[0-9]+')
)sh" + forward_to(url);
  for (const char* program : {"vllm", "python3", "mpirun", "llama-server"}) {
    rig.write_program(program, script);
  }
}

TEST_CASE("every bundled recipe is loaded at the concurrency that is stored") {
  const Rig rig;
  Crowd crowd;
  const ScriptedServer server([&](const Exchange& exchange) { crowd.serve(exchange); });
  stand_in_for_engines(rig, server.url());
  const std::string framework = GENERATE("vllm", "sglang", "trt", "atom", "llama.cpp");
  rig.sweep_to(0, {Entry{.framework = framework, .more = "image: i,", .concurrencies = "3"}},
               {"--num-prompts", "9", "--num-warmups", "0"});
  CHECK(rig.column("conc") == std::to_string(crowd.peak()));
  CHECK(rig.column("untuned") == "true");
}

TEST_CASE("prefill and decode workers start before their router, which takes the load") {
  Rig rig;
  rig.environment["CUDA_VISIBLE_DEVICES"] = "0,1,2";
  Crowd crowd;
  const ScriptedServer server([&](const Exchange& exchange) { crowd.serve(exchange); });
  stand_in_for_engines(rig, server.url());
  const fs::path config = rig.folder.write("c.yaml", fmt::format(R"(
e: {{model: '{}', model-prefix: tiny, precision: fp8, framework: sglang-disagg, image: i,
  runner: cuda, multinode: true, disagg: true, seq-len-configs: [{{isl: 40, osl: 10,
  search-space: [{{conc-list: [3], prefill: {{num-worker: 1, tp: 1, ep: 1, dp-attn: false}},
    decode: {{num-worker: 2, tp: 1, ep: 1, dp-attn: false}}}}]}}]}})",
                                                                 Entry().model));
  const Finished run = rig.infersweep({"run", "--site", "site.yaml", "--config-files", config,
                                       "--num-prompts", "6", "--num-warmups", "0", "--name", "pd"});
  INFO(run.errors);
  REQUIRE(run.code == 0);
  check_contains(std::string(last_line(read_text(rig.folder / "commands"))), "launch_router");
  CHECK(rig.column("num_decode_gpu") == "2");
  CHECK(rig.infersweep({"rerun", "pd", "--site", "site.yaml"}).code == 0);
}

TEST_CASE("doctor names the planned flags that an engine's help lacks") {
  const Rig rig;
  const auto doctor = [&](const Entry& entry) {
    return rig.infersweep({"doctor", "--site", "site.yaml", "--format", "json", "--config-files",
                           rig.folder.write("c.yaml", entry.yaml())});
  };
  CHECK(doctor({.more = "overrides: {flags: {--threads: 1}},"}).code == 0);

  const Finished misspelt = doctor({.more = "overrides: {flags: {--thread: 1}},"});
  CHECK(misspelt.code == 1);
  CHECK(misspelt.json().at(0)["unknown_flags"].text() == R"(["--thread"])");

  rig.folder.write("launch.sh", "touch launched");
  CHECK(doctor({.more = "script: launch.sh, overrides: {flags: {--partition: big}},"}).code == 0);
  CHECK_FALSE(fs::exists(rig.folder / "launched"));

  const Finished absent = doctor({.framework = "vllm", .more = "image: i,"});
  CHECK(absent.code == 1);
  CHECK(absent.json().at(0)["status"].string() == "unchecked");
}

}  // namespace
}  // namespace infersweep::testing::recipes_launching_test
