#include <random>
#include <set>

#include "job/job_load.hpp"
#include "planning.hpp"
#include "planning/job_hashes.hpp"
#include "planning/row_jobs.hpp"
#include "support/program.hpp"

namespace infersweep::testing::recipes_srt_test {
namespace {

// Tests name its lines.
constexpr const char* sound = R"(model: {path: weights, container: any}
resources:
  gpu_type: gb200
  prefill_nodes: 1
  prefill_workers: 2
  decode_nodes: 2
  decode_workers: 1
backend:
  sglang_config:
    prefill: {tp_size: 2}
    decode: {tp_size: 8, mem-fraction-static: 0.90}
dynamo: {install: false}
benchmark: {type: sa-bench, isl: 8192, osl: 1024, concurrencies: 4x8}
)";

constexpr const char* entry = R"(e:
  image: engine
  model: org/name
  model-prefix: dsv4
  runner: gb200
  precision: fp8
  framework: dynamo-sglang
  multinode: true
  disagg: true
  kv-p2p-transfer: nixl
  scenarios:
    fixed-seq-len:
      - isl: 8192
        osl: 1024
        search-space:
          - conc-list: [4, 8]
            prefill: {num-worker: 2, tp: 2, ep: 1, dp-attn: false,
              additional-settings: ["CONFIG_FILE=recipes/a/r.yaml"]}
            decode: {num-worker: 1, tp: 8, ep: 1, dp-attn: false}
)";

/// A folder with that recipe and that entry, which a test changes.
struct Case {
  TempFolder folder;
  fs::path recipe = folder.write("dir/recipes/a/r.yaml", sound);
  fs::path config = folder.write("c.yaml", entry);
  fs::path site = folder.write("site.yaml", "runners: {}");

  void add(const std::string& lines) const { write_file(recipe, read_text(recipe) + lines + "\n"); }

  void make_agentic(const std::string& variables) const {
    edit_file(config, "fixed-seq-len:\n      - isl: 8192\n        osl: 1024\n        search",
              "agentic-coding:\n      - search");
    edit_file(config, "conc-list: [4, 8]", "conc-list: [4]\n            kv-offloading: none");
    edit_file(recipe, "type: sa-bench, isl: 8192, osl: 1024, concurrencies: 4x8",
              "type: custom, command: bash /x/agentic_srt.sh, env: {" + variables + "}");
  }

  [[nodiscard]] std::vector<sweep::JobPlan> plans(const matrix::Filters& filters = {}) const {
    const recipes::RecipeBook book({folder / "dir"});
    const matrix::Inputs inputs = matrix::load_inputs({.configs = {config}});
    const runners::Site machines(site, inputs.runners);
    std::vector<sweep::JobPlan> all;
    for (Job& job :
         sweep::jobs_of_rows(matrix::require_rows(inputs.configs, inputs.runners, filters), book,
                             machines, filters)
             .jobs) {
      sweep::adopt_tunings(job, book, machines);
      all.push_back(sweep::plan_job(job, book, machines));
    }
    return all;
  }

  [[nodiscard]] sweep::JobPlan plan() const { return plans().at(0); }

  [[nodiscard]] Finished command(const Arguments& words) const {
    return run_to_end(joined(joined({"infersweep"}, words), {"--config-files", "c.yaml", "--site",
                                                             "site.yaml", "--recipe-dir", "dir"}),
                      folder.path());
  }
};

plan::PlannedProcess process_of(const sweep::JobPlan& plan, const std::string& name) {
  const auto found = std::ranges::find(plan.launch.processes, name, &plan::PlannedProcess::name);
  REQUIRE(found != plan.launch.processes.end());
  return *found;
}

std::string line_of(const sweep::JobPlan& plan, const std::string& name) {
  return join(words_of(process_of(plan, name).argv), " ");
}

TEST_CASE("a recipe becomes services, workers and front ends on their nodes") {
  const Case one;
  const sweep::JobPlan plan = one.plan();
  CHECK(layout_of(plan.launch) ==
        "etcd@0x0 nats@0x0 nginx@0x0 frontend-0@1x0 frontend-1@2x0 prefill-0@0x2 prefill-1@0x2 "
        "decode-0@1x4 decode-0-node1@2x4");
  CHECK_FALSE(plan.job.setup.untuned);
  CHECK(plan.job.corrections.empty());
  CHECK(process_of(plan, "prefill-1").environment.at("CUDA_VISIBLE_DEVICES").symbolic() == "2,3");
  check_contains(line_of(plan, "decode-0-node1"), "--nnodes 2 --node-rank 1");
  check_contains(line_of(plan, "decode-0"), "--mem-fraction-static 0.9 --tp-size 8");
  const std::vector<plan::ProbeCount> counts = process_of(plan, "frontend-1").probe.counts;
  CHECK(std::pair(counts.at(0).least, counts.at(1).least) == std::pair(2, 1));
  CHECK(load_options_of(plan.job).chat_template);

  one.add(
      "infra: {etcd_nats_dedicated_node: true}\nfrontend: {enable_multiple_frontends: false, "
      "orchestrator_placement: first_decode}");
  CHECK(
      layout_of(one.plan().launch) ==
      "etcd@0x0 nats@0x0 frontend@2x0 prefill-0@1x2 prefill-1@1x2 decode-0@2x4 decode-0-node1@3x4");
  CHECK(one.plan().launch.load_node == 1);
}

TEST_CASE("every layout that is accepted gives each worker its GPUs, and no GPU twice") {
  std::mt19937 random(GENERATE(1, 2));
  const auto pick = [&](std::vector<int> values) { return values[random() % values.size()]; };
  const TempFolder folder;
  int accepted = 0;
  for (int round = 0; round < 150; ++round) {
    const int node_gpus = pick({2, 4, 8});
    const int prefill_nodes = pick({1, 2, 4});
    const int decode_nodes = pick({0, 1, 3, 6});
    const std::string text = fmt::format(
        "model: {{path: p, container: c}}\nbenchmark: {{type: sa-bench}}\nresources: {{gpu_type: "
        "g, gpus_per_node: {}, prefill_nodes: {}, "
        "decode_nodes: {}, prefill_workers: {}, decode_workers: {}, gpus_per_prefill: {}, "
        "gpus_per_decode: {}, spread_workers: {}}}",
        node_gpus, prefill_nodes, decode_nodes, pick({1, 2, 3}), pick({1, 2, 3}),
        pick({1, 2, 3, 4, 8}), pick({1, 2, 4, 16}), pick({0, 0, 1}) == 1);
    INFO(text);
    srt::Recipe recipe;
    try {
      recipe = srt::read_recipe(folder.write("r.yaml", text), "");
    } catch (const srt::Mistake& mistake) {
      check_contains(mistake.what(), "r.yaml:3: ");
      continue;
    }
    ++accepted;
    std::set<std::pair<int, int>> taken;
    for (const srt::Role& role : recipe.roles) {
      CHECK(role.gpus() == std::int64_t{role.workers} * role.worker_gpus);
      for (const srt::WorkerPlace& place : role.places) {
        CHECK(place.first_node + place.nodes <= prefill_nodes + decode_nodes);
        CHECK(place.first_gpu + place.gpus <= node_gpus);
        for (int gpu = 0; gpu < place.nodes * place.gpus; ++gpu) {
          CHECK(
              taken.emplace(place.first_node + gpu / place.gpus, place.first_gpu + gpu % place.gpus)
                  .second);
        }
      }
    }
  }
  CHECK(accepted > 30);
}

TEST_CASE("a selector merges its variant over the base, and a zip takes one item of each list") {
  const Case one;
  write_file(one.recipe, "base:\n  " + replace_all(sound, "\n", "\n  ") + R"(
override_big:
  backend: {sglang_config: {decode: {mem-fraction-static: null, a: [1, 2]}}}
zip_override_z:
  backend: {sglang_config: {decode: {a: [x, y], b: [same], c: [[1, 2], [3, 4]]}}}
)");
  const auto select = [&](const std::string& selector) {
    write_file(one.config, replace_all(entry, "r.yaml", "r.yaml" + selector));
    return line_of(one.plan(), "decode-0");
  };
  check_contains(select(":base"), "tcp --mem-fraction-static 0.9 --tp-size 8");
  check_contains(select(":override_big"), "tcp --a 1 2 --tp-size 8");
  check_contains(select(":zip_override_z[1]"), "tcp --a y --b same --c 3 4 --mem");
  CHECK_THROWS_WITH(select(""), Catch::Contains("r.yaml:1: CONFIG_FILE needs a selector"));
  CHECK_THROWS_WITH(
      select(":override_bi"),
      Catch::Contains(
          "r.yaml:1: there is no variant 'override_bi' (did you mean 'override_big'?)"));
  for (const char* index : {"", "[2]", "[-1]", "[", "[]"}) {
    CHECK_THROWS_WITH(select(std::string(":zip_override_z") + index),
                      Catch::Contains("r.yaml:18: 'zip_override_z' has 2 recipes"));
  }
}

TEST_CASE("a wrong recipe is refused with its file and line") {
  const auto [from, to, error] = GENERATE(table<std::string, std::string, std::string>(
      {{"decode_nodes", "decode_node", "r.yaml:6: unknown key 'decode_node'"},
       {"decode_workers: 1", "decode_workers: 1\n  gpus_per_decode: 12",
        "r.yaml:7: the workers do not fit 3 nodes of 4 GPUs"},
       {"decode_workers: 1", "decode_workers: 1\n  gpus_per_decode: 6",
        "r.yaml:7: each decode worker would have 6 GPUs"},
       {"decode_workers: 1", "decode_workers: 0", "r.yaml:7: 'decode_workers' must be at least 1"},
       {"sglang_config", "vllm_config", "r.yaml:9: the back end 'sglang' takes no 'vllm_config'"},
       {"4x8", "4x", "r.yaml:13: 'concurrencies' must be"},
       {"4x8", "4, req_rate: fast", "r.yaml:13: 'request-rate'"},
       {"type: sa-bench", "type: custom, command: ./mine.sh",
        "r.yaml:13: infersweep measures with its own load"},
       {"type: sa-bench", "type: custom, command: a/agentic_srt.sh",
        "r.yaml:13: the recipe's benchmark is an agentic replay"},
       {"dynamo: {install: false}", "frontend: {type: vllm}",
        "r.yaml:12: the front end 'vllm' needs the back end 'vllm'"},
       {"dynamo: {install: false}", "sbatch_directives: {wra: id}",
        "r.yaml:12: a recipe cannot set Slurm's --wrap"},
       {"dynamo: {install: false}", "setup_script: ../x.sh",
        "r.yaml:12: 'setup_script' must be a plain name"},
       {"dynamo: {install: false}", "frontend: {nginx_session_affinity_header: 'a; b'}",
        "r.yaml:12: 'nginx_session_affinity_header' must be"},
       {"dynamo: {install: false}", "environment: {A=B: c}", "r.yaml:12: a name must not"},
       {"dynamo: {install: false}", "extra_mount: [here]", "r.yaml:12: the mount 'here' is not"}}));
  const Case one;
  edit_file(one.recipe, from, to);
  CHECK_THROWS_WITH(one.plan(), Catch::Contains(error));
}

TEST_CASE("a wrong recipe stops validate and run, and a dry run lists it as refused") {
  const Case one;
  one.add("telemetri: {}");
  for (const char* command : {"validate", "run"}) {
    const Finished run = one.command({command});
    CHECK(run.code == 1);
    check_contains(run.errors, "r.yaml:14: unknown key 'telemetri'");
  }
  const Finished dry = one.command({"run", "--dry-run", "--format", "json"});
  CHECK(dry.code == 0);
  CHECK(dry.json().at(0)["plan"].string() == "refused");
}

TEST_CASE("a recipe is found under a recipe folder, and then in InferenceX's own") {
  const Case one;
  one.folder.write("dir/srtslurm.yaml", "default_account: a");
  one.folder.write("dir/loose.yaml", sound);
  one.folder.write("benchmarks/multi_node/srt-slurm-recipes/a/r.yaml",
                   replace_all(sound, "0.90", "0.5"));
  const auto plan = [&] { return one.command({"run", "--dry-run"}).output; };
  check_contains(plan(), "static 0.9");
  fs::rename(one.folder / "dir/recipes/a", one.folder / "dir/a");
  check_contains(plan(), "static 0.9");
  fs::remove_all(one.folder / "dir/a");
  check_contains(plan(), "static 0.5");
  fs::remove_all(one.folder / "benchmarks");
  check_contains(plan(), "c.yaml:18: there is no srt-slurm recipe recipes/a/r.yaml");
}

TEST_CASE("a layout that the runner's nodes cannot hold is refused with its line") {
  const Case one;
  write_file(one.site, "runners: {gb200: {slurm: {}, gpus-per-node: 2}}");
  CHECK_THROWS_WITH(
      one.plan(),
      Catch::Contains("r.yaml:3: the recipe uses 4 GPUs of a node, and the runner's nodes have 2"));
}

TEST_CASE("labels follow what the recipe launches, and validate names each disagreement") {
  const Case one;
  edit_file(one.config, "num-worker: 2, tp: 2", "num-worker: 1, tp: 1");
  edit_file(one.config, "[4, 8]", "[256]");
  const std::vector<sweep::JobPlan> plans = one.plans();
  REQUIRE(plans.size() == 2);
  CHECK(plans[0].job.title() == "e 8k1k p2x2 d1x8 conc4");
  CHECK(plans[1].job.concurrency == 8);
  CHECK(plans[0].job.gpus() == 12);
  CHECK(one.plans({.concurrencies = {256}}).at(0).job.concurrency == 256);

  CHECK(one.plans({.min_concurrency = 5}).at(0).job.concurrency == 8);

  const Finished run = one.command({"validate"});
  CHECK(run.code == 0);
  for (const char* text :
       {"r.yaml:13: the row says concurrency 256, but its recipe has 4 8",
        "r.yaml:2: the row says 9 GPUs (1 + 8), but its recipe launches 12 GPUs (4 + 8)",
        "the row says 1 prefill and 1 decode workers, but its recipe launches 2 prefill"}) {
    check_contains(run.errors, text);
  }
}

TEST_CASE("an engine's own sizes and weights label its results, or are refused") {
  const Case one;
  edit_file(one.recipe, "{tp_size: 2}", "{tp_size: 1, load-format: dummy}\n    aggregated: {a: b}");
  edit_file(one.recipe, "gb200", "h100");
  const Job job = one.plan().job;
  CHECK(job.roles->prefill.topology.tp == 1);
  CHECK(job.gpus() == 12);
  CHECK(job.setup.synthetic);
  for (const char* text :
       {"r.yaml:10: the parallel sizes of a prefill worker come to 1 rank",
        "r.yaml:11: the recipe has no aggregated worker", "its recipe is for h100"}) {
    check_contains(join(job.corrections, "\n"), text);
  }
  edit_file(one.recipe, "tp_size: 1", "tp_size: 2, dp-size: 2");
  CHECK_THROWS_WITH(
      one.plan(),
      Catch::Contains(
          "r.yaml:10: the parallel sizes of a prefill worker come to 4 ranks, and it has 2 GPUs"));
}

TEST_CASE("an entry's key that a recipe would leave without effect is refused") {
  const std::string key = GENERATE("kv-cache-dtype: fp8", "trust-remote-code: false",
                                   "weights: synthetic", "overrides: {flags: {--tp-size: 1}}");
  const Case one;
  edit_file(one.config, "  scenarios:", "  " + key + "\n  scenarios:");
  CHECK_THROWS_WITH(one.plan(), Catch::Contains("its srt-slurm recipe"));
}

TEST_CASE("rows that share out a recipe's concurrencies measure each of them once") {
  const Case one;
  const std::string text = entry;
  const std::string curve = text.substr(text.find("          - conc-list"));
  write_file(one.config, replace_all(text, "[4, 8]", "[4]") + replace_all(curve, "[4, 8]", "[8]"));
  const std::vector<sweep::JobPlan> plans = one.plans();
  REQUIRE(plans.size() == 2);
  CHECK(plans[0].job.concurrency + plans[1].job.concurrency == 12);
}

TEST_CASE("a recipe's values stay text, and an entry's overrides go over them") {
  const Case one;
  edit_file(one.recipe, "tp_size: 8,",
            "tp_size: 8, a: '${conc} $(id); `b`', on: yes, off: no, none: None, "
            "disaggregation-mode: decode, host: 0.0.0.0,");
  one.add("environment: {A: '${conc} $HOME', B: 'x-{node_id}', DYN_SYSTEM_PORT: '1'}");
  const plan::PlannedProcess decode = process_of(one.plan(), "decode-0");
  CHECK(std::ranges::count(words_of(decode.argv), "${conc} $(id); `b`") == 1);
  check_contains(line_of(one.plan(), "decode-0"),
                 "--host <decode-0.host> --mem-fraction-static 0.9 --none None --on --tp-size");
  CHECK(decode.environment.at("A").symbolic() == "${conc} $HOME");
  CHECK(decode.environment.at("B").symbolic() == "x-1");
  CHECK(decode.environment.at("DYN_SYSTEM_PORT").symbolic() == "<decode-0.port>");

  edit_file(one.config, "  scenarios:",
            "  overrides: {flags: {--mem-fraction-static: 0.7, --disaggregation-mode: false}}\n  "
            "scenarios:");
  const std::string line = line_of(one.plan(), "decode-0");
  check_contains(line, "--mem-fraction-static 0.7 --none");
  CHECK_FALSE(contains(line, "--disaggregation-mode"));
}

TEST_CASE("a missing set-up script is named by a dry run, and refused by a real one") {
  const Case one;
  one.add("setup_script: fix.sh");
  write_file(one.site, "srt-slurm: {configs: configs}\nrunners: {gb200: {device: cpu}}");
  const JsonField point = one.command({"run", "--dry-run", "--format", "json"}).json().at(0);
  CHECK(point["plan"].string() == "tuned");
  check_contains(point["reason"].string(), "the set-up script fix.sh");
  const Finished run = one.command({"run"});
  CHECK(run.code == 1);
  check_contains(run.output + run.errors, "the set-up script fix.sh");

  const fs::path script = one.folder.write("configs/patches/fix.sh", "true");
  CHECK(one.plan().missing.empty());
  CHECK(words_of(process_of(one.plan(), "frontend-0").setup.at(0)) == Words{"bash", script});
  const std::string hash = sweep::resume_hash_of(one.plan(), {}, 1);
  write_file(script, "false");
  CHECK(sweep::resume_hash_of(one.plan(), {}, 1) != hash);
}

TEST_CASE("Dynamo is installed only within containers, and a commit must have been built") {
  const Case one;
  edit_file(one.recipe, "install: false", "version: 1.3.1");
  check_contains(join(words_of(process_of(one.plan(), "decode-0").setup.at(0)), " "),
                 "ai-dynamo==1.3.1");
  edit_file(one.recipe, "version: 1.3.1", "hash: abc");
  check_contains(one.plan().missing, "dynamo-wheels/abc/");
  write_file(one.site, "runners: {gb200: {slurm: {}}}");
  CHECK(one.plan().missing.empty());
  CHECK(process_of(one.plan(), "decode-0").setup.empty());
}

TEST_CASE("the resume hash goes by what a recipe says, and not by its comments") {
  const Case one;
  const auto hash = [&] { return sweep::resume_hash_of(one.plan(), {}, 1); };
  const std::string first = hash();
  one.add("# A remark.");
  CHECK(hash() == first);
  one.add("slurm: {time_limit: '8:00:00'}\nsbatch_directives: {comment: \"'a b'\", exclusive: ''}");
  CHECK(hash() != first);
  CHECK(one.plan().launch.batch_options == Words{"--comment=a b", "--exclusive", "--time=8:00:00"});
}

TEST_CASE("a repeated key counts with its last value, as it does for srt-slurm") {
  const Case one;
  edit_file(one.recipe, "0.90}", "0.90, tp_size: 4}");
  check_contains(line_of(one.plan(), "decode-0"), "0.9 --tp-size 4");
  check_contains(join(one.plan().job.corrections, "\n"),
                 "r.yaml:11: the key 'tp_size' is repeated");
}

TEST_CASE("acceptance is forced where the row or the recipe says so, and never for an eval") {
  const Case one;
  one.make_agentic("");
  edit_file(one.recipe, "tp_size: 8,", "tp_size: 8, speculative-algorithm: EAGLE,");
  const auto forced = [&] {
    const sweep::JobPlan plan = one.plan();
    const auto variables = process_of(plan, "decode-0").environment;
    const auto found = variables.find("SGLANG_SIMULATE_ACC_LEN");
    CHECK(plan.job.has_forced_acceptance() == (found != variables.end()));
    return found == variables.end() ? "" : found->second.symbolic();
  };
  edit_file(one.config, "conc-list: [4]", "conc-list: [4]\n            spec-decoding: mtp");
  CHECK(forced().empty());
  edit_file(one.recipe,
            "backend:", "backend:\n  decode_environment: {SGLANG_SIMULATE_ACC_LEN: '1.75'}");
  CHECK(forced() == "1.75");
  CHECK(one.plan().job.acceptance->label() == "1.75");
  edit_file(one.config, "r.yaml\"",
            "r.yaml\", SYNTHETIC_ACCEPTANCE=true, SYNTHETIC_ACCEPTANCE_LENGTH=2.25");
  CHECK(forced() == "2.25");
  edit_file(one.config, "  scenarios:", "  acceptance-length: real\n  scenarios:");
  CHECK(forced().empty());
}

TEST_CASE("a replay takes the recipe's traces, headers and body") {
  const Case one;
  one.make_agentic(
      "WEKA_LOADER_OVERRIDE: semianalysis_cc_traces_weka_062126_256k, AIPERF_EXTRA_INPUTS: "
      "'thinking:true', "
      "AIPERF_HTTP_X_DYNAMO_SESSION_ID_FROM_CORRELATION_ID: 'true'");
  const LoadOptions load = load_options_of(one.plan().job);
  CHECK(load.dataset_path == "semianalysisai/cc-traces-weka-062126-256k");
  CHECK(load.extra_body == R"({"thinking":true})");
  CHECK(load.replay.session_headers == Words{"X-Dynamo-Session-ID"});
}

TEST_CASE("vLLM's DP ranks get a process each, and TensorRT-LLM's worker is one MPI job") {
  const Case one;
  edit_file(one.recipe, "sglang_config:", "type: vllm\n  vllm_config:");
  edit_file(one.recipe, "tp_size: 8", "data-parallel-size: 4, tensor-parallel-size: 2");
  check_contains(layout_of(one.plan().launch),
                 "decode-0@1x2 decode-0-rank1@1x2 decode-0-rank2@2x2 decode-0-rank3@2x2");
  check_contains(line_of(one.plan(), "decode-0-rank3"), "--device-ids 2,3 --data-parallel-rank 3");
  CHECK(process_of(one.plan(), "frontend-0").probe.counts.at(1).least == 4);
  edit_file(one.recipe, "data-parallel-size: 4", "data-parallel-size: 8");
  CHECK_THROWS_WITH(one.plan(), Catch::Contains("r.yaml:12: 'data-parallel-size' is '8'"));

  write_file(one.recipe, replace_all(sound, "sglang_config:", "type: trtllm\n  trtllm_config:"));
  edit_file(one.recipe, "tp_size: 8", "graphs: null, name: '${conc}'");
  CHECK(one.plan().job.setup.framework == "dynamo-trt");
  const plan::PlannedProcess decode = process_of(one.plan(), "decode-0");
  CHECK(std::pair(decode.mpi_nodes, *decode.gpus) == std::pair(2, 4));
  CHECK(decode.files.at("decode-0.options.yaml").symbolic() ==
        "graphs: null\nname: \"${conc}\"\nmem-fraction-static: 0.90\n");
}

TEST_CASE("a site's launcher keeps the rows that name a recipe") {
  const Case one;
  one.folder.write("launch.sh", "true");
  write_file(one.site, "runners: {gb200: {script: launch.sh}}");
  edit_file(one.config, "[4, 8]", "[256]");
  CHECK(one.plan().launch.is_elsewhere);
  CHECK(one.plan().job.concurrency == 256);
}

}  // namespace
}  // namespace infersweep::testing::recipes_srt_test
