// What import-launchers makes of scripts that behave, in a real sandbox.

#include "../engines/stand_ins.hpp"
#include "../recipes/planning.hpp"
#include "checkout.hpp"

namespace infersweep::testing::launchers_import_test {
namespace {

constexpr const char* sglang_script = R"(
hf download "$MODEL"
nvidia-smi
pip install -U transformers
interval=10
if ((CONC >= 16)); then interval=30; fi
sizes=(--data-parallel-size=1)
if [[ $DP_ATTENTION == true ]]; then sizes=(--data-parallel-size="$TP" --enable-dp-attention --ep "$EP_SIZE"); fi
export CUDA_VISIBLE_DEVICES=0,1 HF_TOKEN=written-in-the-script
NO_USER_SITE=1 python3 -m sglang.launch_server --model-path "$MODEL" --host 0.0.0.0 --port "$PORT" \
  --trust-remote-code --tp "$TP" "${sizes[@]}" --page-size 8 --context-length $((ISL + OSL + 20)) \
  --max-running-requests $((2 * CONC)) --scheduler-recv-interval $interval >/workspace/server.log &
await "$PORT"
pip install pandas
measure --use-chat-template
)";

constexpr const char* sglang_curves =
    "{tp: 8, conc-list: [4, 8, 16, 32]}, {tp: 8, ep: 8, dp-attn: true, conc-list: [64]}";

struct SglangTeam : Checkout {
  fs::path script = write_script("fixed_seq_len/tiny_bf16_cpu", sglang_script);
  std::string configs = entry("tiny", "sglang", sglang_curves);
  Finished imported = import(configs);

  [[nodiscard]] JsonField plan_of(const std::string& curve, const std::string& more = "") const {
    return plans(entry("tiny", "sglang", curve, more)).at(0);
  }
};

TEST_CASE("a script becomes one tuning with its own arithmetic and branches") {
  const SglangTeam team;
  REQUIRE(team.imported.code == 0);
  check_contains(team.imported.output, "5 of 5 rows carried over and checked, 0 not carried over");
  const std::string text = team.tuning("tiny_bf16_cpu");
  // The page size equals tp at every point, and the DP size equals ep, but neither follows them.
  check_contains(text, R"(
setup:
  - [pip, install, -U, transformers]
command: [python3, -m, sglang.launch_server]
environment:
  NO_USER_SITE: 1
flags:
  --model-path: ${model-path}
  --tp: ${tp}
  --data-parallel-size=: 1
  --page-size: 8
  --context-length: ${isl + osl + 20}
  --max-running-requests: ${2 * conc}
  --scheduler-recv-interval: 10
load:
  use-chat-template: true
overrides:
  - when: conc >= 16
    flags:
      --scheduler-recv-interval: 30
  - when: dp-attn
    flags:
      --data-parallel-size=: ${tp}
      --enable-dp-attention: true
      --ep: ${ep}
)");
  check_contains(text, "  sha256: " + team.run({"sha256sum", team.script}).output.substr(0, 64));
  check_contains(text, "    - {ep: 1, dp-attn: false, conc: [4, 8, 16, 32]}\n");
  CHECK_FALSE(contains(text, "written-in-the-script"));

  const std::vector<JsonField> plans = team.plans(team.configs);
  REQUIRE(plans.size() == 5);
  CHECK(plans[2]["plan"].string() == "tuned");
  CHECK_FALSE(plans[2]["extrapolated"].boolean());
  CHECK(argv_in(plans[2]) ==
        "python3 -m sglang.launch_server --model-path maker/Model --tp 8 --data-parallel-size=1 "
        "--page-size 8 --context-length 70 --max-running-requests 32 --scheduler-recv-interval 30 "
        "--host <server.host> --port <server.port> --trust-remote-code --enable-metrics "
        "--enable-cache-report");
  check_contains(plans[2]["notes"].text(), "adds --enable-metrics and --enable-cache-report");
}

TEST_CASE(
    "a point that the import did not see is labelled, or refused if its label would be false") {
  const SglangTeam team;
  const JsonField further = team.plan_of("{tp: 2, conc-list: [100]}");
  CHECK(further["plan"].string() == "tuned");
  CHECK(further["extrapolated"].boolean());
  check_contains(argv_in(further), "--tp 2 --data-parallel-size=1 --page-size 8");
  check_contains(argv_in(further), "--max-running-requests 200 --scheduler-recv-interval 30");
  check_contains(team.plan_of("{tp: 8, pp: 2, conc-list: [4]}")["reason"].string(),
                 "the row says pp 2, and the engine is launched for 1");
  const std::string unseen = Checkout::entry("other", "sglang", "{tp: 8, conc-list: [4]}");
  CHECK(team.plans(unseen).at(0)["plan"].string() == "untuned");
  check_contains(team.plans(unseen).at(0)["reason"].string(), "found no script for it");
}

TEST_CASE("an entry's own keys go over an imported tuning") {
  const SglangTeam team;
  const auto argv_with = [&](const std::string& keys) {
    return argv_in(team.plan_of("{tp: 8, conc-list: [4]}", keys));
  };
  check_contains(argv_with("kv-cache-dtype: fp8,"), "--kv-cache-dtype fp8_e4m3");
  check_contains(argv_with("weights: synthetic,"), "--load-format dummy");
  check_contains(argv_with("overrides: {flags: {--page-size: 1}},"), "--page-size 1 ");
  CHECK_FALSE(contains(argv_with("trust-remote-code: false,"), "--trust-remote-code"));
  CHECK_FALSE(contains(argv_with("revision: refs/pr/1,"), "--trust-remote-code"));
  const JsonField other_model = team.plans(replace_all(team.configs, "maker/", "stranger/")).at(0);
  CHECK(other_model["extrapolated"].boolean());
  CHECK_FALSE(contains(argv_in(other_model), "--trust-remote-code"));
}

TEST_CASE("a bundled tuning leaves an imported one alone, and a team's own goes over it") {
  const Checkout team;
  team.write_script("fixed_seq_len/dsr1_fp4_b200", sglang_script);
  const std::string configs = replace_all(
      replace_all(Checkout::entry("dsr1", "sglang", "{tp: 8, conc-list: [4]}"), "bf16", "fp4"),
      "cpu", "b200");
  REQUIRE(team.import(configs).code == 0);
  team.folder.write("out/tuned/ours.yaml",
                    "{framework: sglang, for: {hardware: b200}, flags: {--page-size: 2}}");
  const std::string argv = argv_in(team.plans(configs).at(0));
  CHECK_FALSE(contains(argv, "--quantization"));
  check_contains(argv, "--page-size 2 ");
}

TEST_CASE("validate says when a script or its library has changed since the import") {
  const SglangTeam team;
  CHECK_FALSE(contains(team.use("validate", team.configs).errors, "has changed"));
  const std::string file =
      GENERATE("benchmarks/single_node/fixed_seq_len/tiny_bf16_cpu.sh", "benchmarks/lib.sh");
  edit_file(team.folder / file, "PORT", "PORT_2");
  check_contains(team.use("validate", team.configs).errors, file + " has changed since its tuning");
  fs::remove(team.folder / file);
  CHECK_FALSE(contains(team.use("validate", team.configs).errors, "has changed"));
}

TEST_CASE("an import replaces its own tunings, and never one that was edited") {
  const SglangTeam team;
  const fs::path file = team.folder / "out/tuned/tiny_bf16_cpu.yaml";
  // A checkout on Windows changes the line ends, and that is no edit.
  write_file(file, replace_all(read_text(file), "\n", "\r\n"));
  edit_file(team.script, "--page-size 8", "--page-size 64");
  REQUIRE(team.import(team.configs).code == 0);
  check_contains(read_text(file), "--page-size: 64\n");

  const std::string edited = GENERATE(false, true)
                                 ? read_text(file) + "# Ours.\n"
                                 : replace_all(read_text(file), "size: 64", "size: 32");
  write_file(file, edited);
  check_contains(team.import(team.configs).output,
                 "kept: out/tuned/tiny_bf16_cpu.yaml was edited by hand");
  CHECK(read_text(file) == edited);
  check_contains(read_text(file.string() + ".new"), "--page-size: 64\n");
  CHECK(team.use("validate", team.configs).code == 0);
}

TEST_CASE("an import loses neither points that were seen nor an edit of its last offer") {
  const SglangTeam team;
  const std::string before = team.tuning("tiny_bf16_cpu");
  const std::string fewer = Checkout::entry("tiny", "sglang", "{tp: 8, conc-list: [4]}");
  check_contains(team.import(fewer).output, "has seen points that these configs lack");
  const fs::path offer = team.folder / "out/tuned/tiny_bf16_cpu.yaml.new";
  edit_file(offer, "--page-size: 8", "--page-size: 2");
  check_contains(team.import(fewer).output, "tiny_bf16_cpu.yaml.new.new\n");
  CHECK(team.tuning("tiny_bf16_cpu") == before);
  check_contains(read_text(offer), "--page-size: 2");
}

TEST_CASE("a newer script for the same rows is pointed out, and so is the older one's tuning") {
  const SglangTeam team;
  team.write_script("fixed_seq_len/tiny_bf16_cpu_sglang", sglang_script);
  check_contains(team.use("validate", team.configs).errors, "tiny_bf16_cpu_sglang.sh is new");
  REQUIRE(team.import(team.configs).code == 0);
  const Finished validate = team.use("validate", team.configs);
  CHECK(validate.code == 1);
  check_contains(validate.errors, "and tiny_bf16_cpu are for the same job");
}

TEST_CASE("a row whose script does not do what its labels say is refused") {
  const auto [curve, reason] = GENERATE(table<std::string, std::string>(
      {{"tp: 8", "the row says tp 8, and the engine is launched for 4"},
       {"tp: 4, pp: 2", "the row says pp 2"},
       {"tp: 4, dcp-size: 2", "the row says dcp-size 2"},
       {"tp: 4, ep: 4", "the row is with expert parallelism, and the launch is without it"},
       {"tp: 4, dp-attn: true", "the row is with DP attention"},
       {"tp: 4, spec-decoding: draft_model", "the row is with speculation"},
       {"tp: 4, router: {name: vllm-router, version: '1'}", "the row is with a router"}}));
  const Checkout team;
  team.write_script("fixed_seq_len/tiny_bf16_cpu", "vllm serve $MODEL -tp 4 &\nmeasure");
  const std::string configs =
      Checkout::entry("tiny", "vllm", "{tp: 4, conc-list: [1]}, {" + curve + ", conc-list: [1]}");
  check_contains(team.import(configs).output, "1 of 2 rows carried over");
  check_contains(team.plans(configs).at(1)["reason"].string(), reason);
}

TEST_CASE("a script's settings file, its test of the image's name and a file within a file count") {
  const Checkout team;
  team.folder.write("team.env", "SHARE=0.93\n");
  team.write_script("fixed_seq_len/tiny_bf16_cpu", R"([ -f team.env ] && . ./team.env
case $IMAGE in i) age=--old ;; esac
echo '{}' >/tmp/inner.json
echo 'inner: /tmp/inner.json' >outer.txt
vllm serve $MODEL --share ${SHARE:-0.8} $age --outer outer.txt &
measure)");
  const std::string configs = Checkout::entry("tiny", "vllm", "{tp: 1, conc-list: [1]}");
  REQUIRE(team.import(configs).code == 0);
  const JsonField plan = team.plans(configs).at(0);
  check_contains(argv_in(plan), "--share 0.93 --old --outer <folder>/outer.txt");
  CHECK(plan["processes"].items().at(0)["files"].text() ==
        R"({"inner.json":"{}\n","outer.txt":"inner: <folder>/inner.json\n"})");
  CHECK(team.plans(replace_all(configs, "image: i", "image: j")).at(0)["extrapolated"].boolean());
}

TEST_CASE("generated files, patches and further downloads are carried over") {
  const Checkout team;
  team.folder.write("benchmarks/chat.jinja", "{{ messages }} ${kept} /workspace\n");
  // Before there were scenarios, the scripts lay in this folder.
  team.folder.write("benchmarks/single_node/tiny_bf16_cpu_trt_mtp.sh", R"(source benchmarks/lib.sh
hf download maker/Draft --local-dir /data/draft
sed -i 's/a = 1/a = 2/' /opt/engine/patched.py
python3 - <<'END'
import engine
END
cat >options.yml <<END
graphs: {sizes: [$(seq -s ', ' 1 "$CONC")], version: "2"}
speculative_model: /data/draft
END
mpirun -n 1 trtllm-serve "$MODEL_PATH" --port="$PORT" --config options.yml \
  --chat_template benchmarks/chat.jinja &
await "$PORT"
PROMPTS=100 measure
)");
  const std::string configs =
      Checkout::entry("tiny", "trt", "{tp: 1, spec-decoding: mtp, conc-list: [2, 5, 20]}");
  const Finished imported = team.import(configs);
  INFO(imported.output);
  check_contains(team.tuning("tiny_bf16_cpu_trt_mtp"), "sizes: ${range(1, conc, 1)}\n");
  check_contains(team.tuning("tiny_bf16_cpu_trt_mtp"), "load:\n  num-prompts: 100\n");
  const JsonField plan = team.plans(configs).at(1);
  CHECK(argv_in(plan) ==
        "mpirun -n 1 trtllm-serve maker/Model --config <folder>/server.options.yaml "
        "--chat_template <folder>/chat.jinja --host=<server.host> --port=<server.port>");
  const JsonField server = plan["processes"].items().at(0);
  CHECK(
      server["files"]["server.options.yaml"].string() ==
      "graphs:\n  sizes: [1, 2, 3, 4, 5]\n  version: \"2\"\nspeculative_model: \"maker/Draft\"\n");
  CHECK(server["files"]["chat.jinja"].string() == "{{ messages }} ${kept} /workspace\n");
  CHECK(server["files"]["input-of-line-4"].string() == "import engine\n");
  CHECK(server["setup"].text() ==
        R"([["sed","-i","s/a = 1/a = 2/","/opt/engine/patched.py"],)"
        R"(["sh","-c","exec \"$@\" <\"$0\"","<folder>/input-of-line-4","python3","-"]])");
  check_contains(team.plans(replace_all(configs, "multinode", "draft-tokens: 2, multinode"))
                     .at(0)["reason"]
                     .string(),
                 "has no use for 'draft-tokens'");
}

constexpr const char* agentic_script = R"(set -euo pipefail
forcing=', "synthetic_acceptance_length": LENGTH'
if [[ $EVAL_ONLY == true ]]; then forcing=; fi
if [[ $KV_OFFLOAD_BACKEND == mooncake ]]; then
  export STORE=$RESULT_DIR/store.json
  echo "{\"master\": \"127.0.0.1:$((PORT + 9))\", \"size\": \"$((TOTAL_CPU_DRAM_GB / TP))GB\"}" >"$STORE"
  mooncake_master --port $((PORT + 9)) &
  sleep 2
fi
port=$PORT sizes=(-tp "$TP")
if [[ $DP_ATTENTION == true ]]; then port=$((PORT + 1)) sizes=(-dp "$TP" --kv-transfer-config {}); fi
vllm serve "$MODEL_PATH" --served-model-name "$MODEL" --port $port "${sizes[@]}" \
  --speculative-config "{\"num_speculative_tokens\": 3$forcing}" &
await $port
if [[ $DP_ATTENTION == true ]]; then
  export AIPERF_HTTP_X_SESSION_ID_FROM_CORRELATION_ID=1
  vllm-router --worker-urls "http://localhost:$port" --port "$PORT" &
  await "$PORT"
fi
if [[ $EVAL_ONLY == true ]]; then python3 -m lm_eval; else TRACES=maker/traces replay; fi
)";

TEST_CASE("an agentic script keeps its router, its store and its forced acceptance") {
  const Checkout team;
  const auto [length, label] =
      GENERATE(table<std::string, std::string>({{"2.49", "table"}, {"2.7", "2.7"}}));
  team.write_script("agentic/dsv4_bf16_cpu_vllm_mtp",
                    replace_all(agentic_script, "LENGTH", length));
  const std::string curves =
      "{tp: 8, spec-decoding: mtp, kv-offloading: none, conc-list: [2]}, "
      "{tp: 8, spec-decoding: mtp, dp-attn: true, conc-list: [8], kv-offloading: dram, "
      "kv-offload-backend: {name: mooncake}, total-cpu-dram-gb: 800}";
  const std::string configs = Checkout::entry("dsv4", "vllm", curves);
  check_contains(team.import(configs).output, "2 of 2 rows carried over");
  const std::string text = team.tuning("agentic-dsv4_bf16_cpu_vllm_mtp");
  check_contains(text, "dataset-path: maker/traces\n");
  check_contains(text, "session-header: X-Session-ID\n");
  check_contains(text, "${total-cpu-dram-gb / tp}GB");
  check_contains(text, "    inherits: true\n");

  const std::vector<JsonField> plans = team.plans(configs);
  CHECK(plans.at(0)["processes"].items().size() == 1);
  CHECK(plans.at(0)["workload"]["synthetic_acceptance"].string() == label);
  CHECK(argv_in(plans.at(1), 0) == "mooncake_master --port <mooncake-master.port>");
  CHECK(plans.at(1)["processes"].items().at(0)["files"]["store.json"].string() ==
        "{\"master\": \"<mooncake-master.host>:<mooncake-master.port>\", \"size\": \"100GB\"}\n");
  check_contains(argv_in(plans.at(1), 1), "\"synthetic_acceptance_length\": " + length);
  check_contains(argv_in(plans.at(1), 2),
                 "vllm-router --worker-urls http://<server.host>:<server.port> ");

  CHECK(plans.at(1)["processes"].items().at(2)["environment"]["STORE"].string() ==
        "<folder>/store.json");

  const auto with = [&](const char* keys) {
    return team.plans(Checkout::entry("dsv4", "vllm", curves, keys)).at(0);
  };
  check_contains(argv_in(with("acceptance-length: real,")), "{\"num_speculative_tokens\": 3} ");
  check_contains(with("acceptance-length: 2,")["reason"].string(),
                 "launches it with '" + length + "'");
}

TEST_CASE("a script's hold on the GPUs' clocks and on its engine's priority is carried over") {
  const Checkout team;
  team.write_script("fixed_seq_len/tiny_bf16_cpu",
                    "sudo nvidia-smi -lgc 1980\nnice -n 5 vllm serve $MODEL -tp 1 &\nmeasure");
  const std::string configs = Checkout::entry("tiny", "vllm", "{tp: 1, conc-list: [2]}");
  REQUIRE(team.import(configs).code == 0);
  const JsonField plan = team.plans(configs).at(0);
  CHECK(argv_in(plan).starts_with("nice -n 5 vllm serve maker/Model -tp 1 "));
  CHECK(plan["processes"].items().at(0)["setup"].text() == R"([["nvidia-smi","-lgc","1980"]])");
}

TEST_CASE("the agentic curves of June 2026 reach their scripts") {
  const Checkout team;
  team.write_script(
      "agentic/tiny_bf16_cpu",
      "vllm serve $MODEL --to $OFFLOADING --kv-offloading-size $TOTAL_CPU_DRAM_GB &\nreplay");
  const std::string configs =
      replace_all(Checkout::entry("tiny", "vllm", "{tp: 1, offloading: cpu, conc-list: [2]}"),
                  "search-space", "duration: 1800, search-space");
  REQUIRE(team.import(configs).code == 0);
  const JsonField plan = team.plans(configs).at(0);
  check_contains(argv_in(plan), "--to cpu --kv-offloading-size 600");
  CHECK(plan["workload"]["duration"].text() == "1800");
  team.write_site("runners: {cpu: {script: benchmarks/lib.sh, script-takes: all}}");
  CHECK(team.plans(configs).at(0)["processes"].items().at(0)["environment"]["DURATION"].string() ==
        "1800");
}

TEST_CASE("an offload's size labels a result only if its script follows it") {
  const auto [size, label] =
      GENERATE(table<std::string, double>({{"$TOTAL_CPU_DRAM_GB", 800}, {"2500", 0}}));
  const Checkout team;
  team.write_script("agentic/tiny_bf16_cpu",
                    "vllm serve $MODEL --kv-offloading-size " + size + " &\nreplay");
  const std::string configs =
      Checkout::entry("tiny", "vllm",
                      "{tp: 1, conc-list: [2], kv-offloading: dram, kv-offload-backend: {name: "
                      "native}, total-cpu-dram-gb: 800}");
  REQUIRE(team.import(configs).code == 0);
  const Planning planning;
  fs::copy(team.folder / "out", planning.folder / "recipes", fs::copy_options::recursive);
  CHECK(planning.of(configs)
            .at(0)
            .job.topology.kv_offload.value_or(KvOffload{.gigabytes = 1})
            .labelled_gigabytes() == label);
  check_contains(team.plans(replace_all(configs, "native", "lmcache")).at(0)["reason"].string(),
                 "has not seen its script offload to 'lmcache'");
}

TEST_CASE("an imported tuning is launched, and its results say whether it saw their points") {
  const Checkout team;
  team.write_script(
      "fixed_seq_len/tiny_bf16_cpu",
      "python3 -m sglang.launch_server --model-path $MODEL --port $PORT --tp-size $TP "
      "--max-running-requests $CONC &\nawait $PORT\nmeasure");
  REQUIRE(team.import(Checkout::entry("tiny", "sglang", "{tp: 1, conc-list: [1]}")).code == 0);
  install_stand_ins(team, "sglang-0.5.16");
  entry_for(team, "sglang");
  const Finished run =
      team.use("run", Checkout::entry("tiny", "sglang", "{tp: 1, conc-list: [1, 2]}"));
  INFO(run.errors);
  REQUIRE(run.code == 0);
  check_contains(run.errors, "labelled 'extrapolated'");
  CHECK(team.column("status") == "ok ok");
  CHECK_FALSE(team.rows().at(0)["extrapolated"].present());
  CHECK(team.rows().at(1)["extrapolated"].boolean());
  check_contains(team.infersweep({"results"}).output, "extrapolated");
}

}  // namespace
}  // namespace infersweep::testing::launchers_import_test
