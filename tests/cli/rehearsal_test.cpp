#include <set>

#include "workspace.hpp"

namespace infersweep::testing::cli_rehearsal_test {
namespace {

/// A cluster's entry, of a family that `configs/models` knows.
Entry on_cluster(const std::string& more = "") {
  return {.key = "big",
          .model = "Qwen/Qwen3-0.6B",
          .framework = "vllm",
          .more = "image: vllm/vllm-openai, " + more,
          .isl = 1024,
          .osl = 1024,
          .concurrencies = "64",
          .runner = "h100",
          .tp = 2};
}

/// By config key, one row of each. Every point must be ok, and unlike all the others.
std::map<std::string, JsonField> rehearse(const Arguments& configs, std::size_t points) {
  const Workspace workspace;
  Arguments argv = {"infersweep", "run", "--rehearse", "--config-files"};
  argv.insert(argv.end(), configs.begin(), configs.end());
  const Finished run =
      run_to_end(argv, workspace.folder.path(),
                 {{"HF_HUB_CACHE", workspace.folder / "empty"}, {"HF_HUB_OFFLINE", "1"}});
  INFO(run.errors);
  REQUIRE(run.code == 0);
  std::set<std::string> distinct;
  std::map<std::string, JsonField> rows;
  for (const JsonField& row : workspace.rows()) {
    CHECK(row["status"].string() == "ok");
    distinct.insert(row["point"].string());
    rows.emplace(row["config_key"].string(), row);
  }
  CHECK(distinct.size() == points);
  return rows;
}

void check_formats(const JsonField& row, std::string_view weights, std::string_view cache) {
  INFO(row["config_key"].string());
  const JsonField engine = row["provenance"]["engine"];
  check_contains(engine["weight_formats"].text(), weights);
  CHECK(engine["kv_cache_dtype"].string() == cache);
}

TEST_CASE("the reference configs rehearse") {
  Arguments files;
  for (const fs::path& file : list_folder(source_path("configs/reference"))) {
    files.push_back(file);
  }
  const auto rows = rehearse(files, 80);
  check_formats(rows.at("dsr1-fp4-b300-trt"), "nvfp4", "fp8");
  check_formats(rows.at("glm5.1-fp4-mi355x-atom"), "mxfp4", "fp8");
  check_formats(rows.at("qwen3-235b-fp8-mi355x-atom"), "fp8", "fp8");
  check_formats(rows.at("qwen3.6-fp4-rx7800xt-builtin"), "nvfp4", "bf16");
}

TEST_CASE("InferenceX's entries of four families rehearse") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  const fs::path april = *data / "2026-04";
  const auto rows =
      rehearse({april / "amd-master.yaml", april / "nvidia-master.yaml", "--runner-config",
                april / "runners.yaml", "--config-keys", "glm5.1-fp4-mi355x-atom",
                "dsr1-fp4-b200-trt", "qwen3.5-fp8-mi355x-sglang", "gptoss-fp4-h100-vllm"},
               76);
  check_formats(rows.at("qwen3.5-fp8-mi355x-sglang"), "fp8", "bf16");
  check_formats(rows.at("gptoss-fp4-h100-vllm"), "mxfp4", "bf16");
}

TEST_CASE("a Qwen3.5 text model, whose config has no vision part around it, rehearses") {
  const Workspace workspace;
  const fs::path model = fixture("qwen3.5-text");
  REQUIRE(JsonField::load(model / "config.json")["model_type"].string() == "qwen3_5_moe_text");
  Entry entry = on_cluster();
  entry.model = model;
  const Finished run =
      run_to_end(workspace.sweep_command({entry}, {"--rehearse"}), workspace.folder.path());
  INFO(run.errors);
  CHECK(run.code == 0);
  CHECK(workspace.rows().at(0)["rehearsal"]["shape"].string() == "qwen3.5-text");
}

TEST_CASE("Kimi-K2.5 rehearses in INT4, with only its routed experts in that format") {
  const Workspace workspace;
  Entry entry = on_cluster();
  entry.model = "moonshotai/Kimi-K2.5";
  entry.precision = "int4";
  const Finished run = run_to_end(workspace.sweep_command({entry}, {"--rehearse"}),
                                  workspace.folder.path(), {{"HF_HUB_OFFLINE", "1"}});
  INFO(run.errors);
  REQUIRE(run.code == 0);
  // Its one layer with experts has 16, each with three matrices of 64 by 128.
  const JsonField formats = workspace.rows().at(0)["provenance"]["engine"]["weight_formats"];
  CHECK(formats["int4"].int32(0, 1 << 30) == 16 * 3 * 64 * 128);
}

TEST_CASE("the later families rehearse from the catalogue and from a checkpoint's own config") {
  std::vector<std::string> models = {"deepseek-ai/DeepSeek-V4-Pro", "nvidia/MiniMax-M3-NVFP4",
                                     "zai-org/GLM-5.2-FP8", "nvidia/Kimi-K2.6-NVFP4",
                                     "moonshotai/Kimi-K3"};
  for (const char* name :
       {"deepseek-v4-fp4", "kimi-k3-mxfp4", "tiny-minimax-m3", "tiny-phi3", "tiny-gemma3"}) {
    models.push_back(fixture(name));
  }
  for (const std::string& model : models) {
    const Workspace workspace;
    Entry entry = on_cluster();
    entry.model = model;
    entry.precision = "fp4";
    const Finished run = run_to_end(workspace.sweep_command({entry}, {"--rehearse"}),
                                    workspace.folder.path(), {{"HF_HUB_OFFLINE", "1"}});
    INFO(model << ": " << run.errors);
    REQUIRE(run.code == 0);
    const std::string shape = workspace.rows().at(0)["rehearsal"]["shape"].string();
    check_contains(replace_all(to_lower(model), "k2.6", "k2.5"), shape);
  }
}

TEST_CASE("a disaggregated row and its variants rehearse as points of their own") {
  const TempFolder folder;
  const fs::path config = folder.write("split.yaml", R"(
split:
  { model: Qwen/Qwen3-0.6B, model-prefix: q, precision: bf16, runner: h100, framework: vllm,
    image: i, multinode: true, disagg: true, kv-p2p-transfer: nixl,
    variants: [{ name: usual }, { name: eager, flags: { --enforce-eager: true } }],
    seq-len-configs: [{ isl: 1024, osl: 1024, search-space: [{ conc-list: [64, 128],
      prefill: { num-worker: 1, tp: 2, ep: 1, dp-attn: false },
      decode: { num-worker: 2, tp: 2, ep: 1, dp-attn: false } }] }] }
)");
  const JsonField row = rehearse({config}, 4).at("split");
  CHECK(row["num_decode_gpu"].text() == "4");
  std::vector<std::string> names;
  for (const JsonField& process : row["provenance"]["processes"].items()) {
    names.push_back(process["name"].string());
  }
  CHECK(join(names, " ") == "prefill-0 decode-0 decode-1 router");
}

TEST_CASE("a rehearsal keeps its labels, and says everywhere what it is") {
  const Workspace workspace;
  const Finished run = workspace.sweep({on_cluster("kv-cache-dtype: fp8,")},
                                       {"--rehearse", "--report", "report.md"});
  INFO(run.errors);
  REQUIRE(run.code == 0);
  check_contains(run.output, "tiny (rehearsal)");
  for (const char* line : {"engine: vllm", "image: vllm/vllm-openai", "hardware: h100",
                           "topology: more than one rank"}) {
    check_contains(run.errors, line);
  }
  const JsonField row = workspace.rows().at(0);
  CHECK(row["weights"].string() == "rehearsal");
  CHECK(row["conc"].text() == "64");
  CHECK(row["rehearsal"].text() ==
        R"({"conc":4,"framework":"builtin","hw":"cpu","isl":64,"osl":16,"shape":"qwen3-0.6b"})");
  CHECK(row["completed"].text() == "8");
  CHECK(JsonField::load(fs::path(row["folder"].string()) / "raw.json")["weights"].string() ==
        "rehearsal");

  const std::string page = workspace.run({"infersweep", "recipe"}).output;
  check_contains(page, "| KV cache | fp8 |");
  check_contains(page, "Parameters by weight format");
  for (const std::string& text : {page, read_text(workspace.folder / "report.md")}) {
    check_contains(text, "measures nothing");
    CHECK_FALSE(contains(text, "Roofline"));
  }
}

TEST_CASE("a rehearsal pairs only with a rehearsal") {
  const Workspace workspace;
  const std::vector<Entry> entries = {{.more = "weights: synthetic,"}};
  REQUIRE(workspace.sweep(entries, {"--name", "measured"}).code == 0);
  REQUIRE(workspace.sweep(entries, {"--name", "tried", "--rehearse"}).code == 0);
  std::multiset<std::string> verdicts;
  for (const JsonField& point :
       workspace.run({"infersweep", "compare", "measured", "tried", "--format", "json"})
           .json()
           .items()) {
    verdicts.insert(point["verdict"].string());
  }
  CHECK(verdicts == std::multiset<std::string>{"missing", "new"});

  check_contains(workspace.sweep(entries, {"--resume", "--name", "measured"}).errors,
                 "Run measured, resumed: 0 jobs");
  check_contains(workspace.sweep(entries, {"--resume", "--name", "tried", "--rehearse"}).errors,
                 "Run tried, resumed: 0 jobs");
  check_contains(workspace.sweep(entries, {"--resume", "--name", "tried"}).errors, "cannot share");
  check_contains(workspace.sweep(entries, {"--resume", "--name", "measured", "--rehearse"}).errors,
                 "cannot share");
  CHECK(workspace.sweep(entries, {"--rehearse", "--branch", "main"}).code == 2);

  REQUIRE(workspace.run({"infersweep", "rerun", "tried", "--name", "again"}).code == 0);
  const JsonField again =
      workspace.run({"infersweep", "results", "--name", "again", "--format", "json"}).json().at(0);
  CHECK(again["weights"].string() == "rehearsal");
}

TEST_CASE("a rehearsal fails a job with no real plan, and skips one with no miniature") {
  const Workspace workspace;
  Entry unplannable = on_cluster();
  unplannable.framework = "vlm";
  Entry unknown = on_cluster();
  unknown.key = "unknown";
  unknown.model = "someone/Mystery-7B";
  Entry narrow = on_cluster();
  narrow.key = "narrow";
  narrow.precision = "fp6";
  const Finished run = workspace.sweep({unplannable, unknown, narrow}, {"--rehearse"});
  CHECK(run.code == 1);
  check_contains(run.errors,
                 "skipped: unknown: it cannot be rehearsed: the shape of 'someone/Mystery-7B'");
  check_contains(run.errors, "has no precision 'fp6'");
  REQUIRE(workspace.rows().size() == 1);
  CHECK(workspace.rows().at(0)["phase"].string() == "config");
  check_contains(workspace.rows().at(0)["reason"].string(), "vlm");

  check_contains(workspace.sweep({unknown}, {"--rehearse"}).errors, "no selected row can be");
  check_contains(
      workspace.sweep({on_cluster("overrides: {flags: {--x: '${tpp}'}},")}, {"--rehearse"}).errors,
      "unknown variable 'tpp'");
}

TEST_CASE("a rehearsal takes any load, and reaches no server of the entry's") {
  const std::string more =
      GENERATE("load: {use-chat-template: true, random-prefix-len: 4096},",
               "load: {backend: openai-chat, request-rate: 0.001, tokenizer: someone/absent},",
               "url: 'http://server.invalid',");
  const Workspace workspace;
  const Finished run = workspace.sweep(
      {on_cluster(more)}, {"--rehearse", "--repeat", "2", "--slo", "p99_ttft<=0.000001s"});
  INFO(more << run.errors);
  CHECK(run.code == 0);
  CHECK(workspace.rows().size() == 2);
  check_contains(run.errors, "search: the SLO");
}

}  // namespace
}  // namespace infersweep::testing::cli_rehearsal_test
