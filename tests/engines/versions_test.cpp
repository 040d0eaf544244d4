// The bundled recipes against each version's own flags, answers and refusals, as records/ has them.

#include "../recipes/planning.hpp"
#include "plan/flag_fit.hpp"
#include "stand_ins.hpp"

namespace infersweep::testing::engines_versions_test {
namespace {

std::string help_of(const std::string& record) {
  const std::set<std::string> flags = recorded_flags(record);
  return "  " + join({flags.begin(), flags.end()}, "\n  ");
}

JsonField server_of(const Rig& rig) {
  return rig.rows().at(0)["provenance"]["processes"].at(0);
}

TEST_CASE("every recorded version of an engine is measured through its recipe") {
  const std::string record =
      GENERATE("sglang-0.5.16", "sglang-1.0.1", "vllm-0.25.1", "llama.cpp-b9222", "atom-2f713064",
               "atom-0.1.2", "atom-0.1.2.post", "atom-20260511", "atom-0.1.3", "atom-20260822",
               "trt-1.1.0rc6", "trt-1.3.0rc3", "trt-081a86b");
  INFO(record);
  const Rig rig;
  install_stand_ins(rig, record);
  rig.sweep_to(0, {entry_for(rig, record.substr(0, record.find('-')))});
  const JsonField provenance = rig.rows().at(0)["provenance"];
  CHECK(provenance["load"]["prompt_form"].string() ==
        (record.starts_with("atom") ? "text" : "ids"));
  CHECK_FALSE(contains(provenance["notes"].text(), "not checked"));
}

TEST_CASE("an engine is measured behind its router, in the form that the router takes") {
  const auto [engine, router, form] = GENERATE(table<std::string, std::string, std::string>(
      {{"sglang-0.5.16", "sglang-router-0.3.2", "text"},
       {"vllm-0.25.1", "vllm-router-0.1.14", "ids"}}));
  const Rig rig;
  install_stand_ins(rig, engine, router);
  const std::string framework = engine.substr(0, engine.find('-'));
  rig.sweep_to(0,
               {entry_for(rig, framework,
                          fmt::format("router: {{name: {}-router, version: '1'}},", framework))});
  CHECK(last_line(read_text(rig.folder / "started")).starts_with(router));
  CHECK(last_line(read_text(rig.folder / "requests")) == router + " " + form);
}

TEST_CASE("TensorRT-LLM's router is measured though it lists no model") {
  Rig rig;
  rig.environment["CUDA_VISIBLE_DEVICES"] = "0,1";
  install_stand_ins(rig, "trt-1.3.0rc3", "trt-router-1.3.0rc3");
  Entry entry = entry_for(rig, "trt", "disagg: true,");
  entry.runner = "cuda";
  entry.roles =
      "prefill: {num-worker: 1, tp: 1, ep: 1, dp-attn: false}, "
      "decode: {num-worker: 1, tp: 1, ep: 1, dp-attn: false}";
  rig.sweep_to(0, {entry});
  CHECK(last_line(read_text(rig.folder / "requests")) == "trt-router-1.3.0rc3 ids");
}

TEST_CASE("a recipe's flag that a version lacks is left out, recorded, and left out by rerun") {
  const Rig rig;
  install_stand_ins(rig, "atom-0.1.2.post");
  const Finished run = rig.sweep_to(0, {entry_for(rig, "atom")}, {"--name", "old"});
  check_contains(run.errors, "this version has no --served-model-name, so it is left out");
  CHECK(server_of(rig)["flag_changes"].keys() ==
        Words{"--no-enable_prefix_caching", "--served-model-name"});
  CHECK_FALSE(contains(server_of(rig)["argv"].text(), "--served-model-name"));
  CHECK(rig.rows().at(0)["provenance"]["served_model"].string() == Entry().model);
  CHECK(rig.column("model") == "maker/Model");
  CHECK(rig.infersweep({"rerun", "old", "--site", "site.yaml"}).code == 0);
}

TEST_CASE("a user's unknown flag is refused before any process starts") {
  const auto [overrides, reason] = GENERATE(table<std::string, std::string>(
      {{"{flags: {--mem-fraction-statik: 0.5}}",
        "server process has no flag --mem-fraction-statik (did you mean '--mem-fraction-static'?)"},
       {"{process: router, flags: {--polciy: random}}", "router process has no flag --polciy"},
       {"{flags: {--cuda-graph-max-bs: 8}}", "no flag --cuda-graph-max-bs"}}));
  const Rig rig;
  install_stand_ins(rig, "sglang-1.0.1", "sglang-router-0.3.2");
  rig.sweep_to(1, {entry_for(rig, "sglang",
                             "router: {name: sglang-router, version: '1'}, overrides: [" +
                                 overrides + "],")});
  CHECK(rig.column("failure_class") == "config");
  check_contains(rig.column("reason"), reason);
  CHECK_FALSE(fs::exists(rig.folder / "started"));
}

TEST_CASE("a flag that the user sets is never left out, though the recipe's would be") {
  const Rig rig;
  install_stand_ins(rig, "atom-0.1.2.post");
  rig.sweep_to(1, {entry_for(rig, "atom", "overrides: {flags: {--served-model-name: mine}},")});
  check_contains(rig.column("reason"), "no flag --served-model-name");
}

TEST_CASE("flags are fitted after the set-up, and text reaches the engine unchanged") {
  const Rig rig;
  install_stand_ins(rig, "atom-2f713064");
  const std::string newer = record_file("atom-20260822");
  const std::string text = R"(a  "b" $(touch pwned) ; * \ $HOME)";
  rig.write_program("upgrade", fmt::format("sed -i 's|{}|{}|' bin/python3",
                                           record_file("atom-2f713064").string(), newer));
  rig.sweep_to(
      0, {entry_for(rig, "atom",
                    "overrides: {setup: [[upgrade]], flags: {--request-log: '" + text + "'}},")});
  CHECK_FALSE(server_of(rig)["flag_changes"].present());
  check_contains(read_text(rig.folder / "started"), "--request-log " + text + "\n");
  CHECK_FALSE(fs::exists(rig.folder / "pwned"));
}

TEST_CASE("a sweep asks an engine for its help once, and goes on if it gives none") {
  const Rig rig;
  install_stand_ins(rig, "vllm-0.25.1");
  fs::rename(rig.folder / "bin/vllm", rig.folder / "bin/real");
  const bool has_help = GENERATE(true, false);
  rig.write_program("vllm",
                    fmt::format(R"(case $2 in --help*) echo >> asked; {};; esac; exec real "$@")",
                                has_help ? "true" : "echo no driver; exit 3"));
  Entry entry = entry_for(rig, "vllm");
  entry.concurrencies = "1, 2";
  const Finished run = rig.sweep_to(0, {entry}, {"--fresh-server"});
  CHECK(read_text(rig.folder / "asked") == (has_help ? "\n" : "\n\n"));
  CHECK(contains(run.errors, "not checked, since its help exited with code 3: no driver") ==
        !has_help);
}

TEST_CASE("cache hits make a point invalid, whether replies or only metrics report them") {
  const auto [record, overrides] = GENERATE(
      table<std::string, std::string>({{"sglang-0.5.16", "{}"},
                                       {"sglang-0.5.16", "{--enable-cache-report: false}"},
                                       {"sglang-1.0.1", "{--enable-cache-report: false}"},
                                       {"vllm-0.25.1", "{}"},
                                       {"vllm-0.25.1", "{--enable-prompt-tokens-details: false}"},
                                       {"llama.cpp-b9222", "{}"}}));
  INFO(record << overrides);
  const Rig rig;
  install_stand_ins(rig, record);
  rig.folder.write("hits", "");
  rig.sweep_to(1, {entry_for(rig, record.substr(0, record.find('-')),
                             "overrides: {flags: " + overrides + "},")});
  CHECK(rig.column("status") == "invalid");
  check_contains(rig.column("reason"), "cache hits");
  CHECK(contains(rig.column("reason"), "metrics") == (overrides != "{}"));
}

TEST_CASE("a counter that SGLang has not exported yet is stored as zero") {
  const Rig rig;
  install_stand_ins(rig, "sglang-0.5.16");
  REQUIRE_FALSE(contains(read_text(record_file("sglang-0.5.16")), "retracted"));
  rig.sweep_to(0, {entry_for(rig, "sglang")});
  CHECK(rig.rows().at(0)["engine_preemptions"].number(0, 1e9) == 0);
}

TEST_CASE("every flag of the reference configs is one that their pinned versions take") {
  // The source of two TensorRT-LLM images cannot be had. 1.3.0rc5 is from before
  // --served_model_name was merged, and 1.3.0rc14 from after.
  const std::map<std::string, Words> records = {
      {"1.3.0rc5", {"trt-1.3.0rc3"}},
      {"1.3.0rc14", {"trt-1.3.0rc3", "trt-081a86b"}},
      {"v0.25.0", {"vllm-0.25.1"}},
      {"rocm7.2.2_ubuntu24.04_py3.12_pytorch_release_2.10.0_atom0.1.2.post", {"atom-0.1.2.post"}},
      {"rocm_7.2_preview_gfx950_latest", {"atom-2f713064"}}};
  const std::string builtin_help = run_to_end({"infersweep-engine", "serve", "--help"}).output;
  std::set<std::string> seen;
  for (const fs::path& file : list_folder(source_path("configs/reference"))) {
    for (const sweep::JobPlan& plan : Planning().of(matrix::InputFiles{.configs = {file}})) {
      INFO(plan.job.title());
      const std::string& image = plan.job.setup.image;
      const std::string tag = image.substr(image.rfind(':') + 1);
      for (const std::string& record : image.empty() ? Words{""} : records.at(tag)) {
        const plan::FlagFit fit = plan::fit_flags(plan.launch.processes.at(0),
                                                  record.empty() ? builtin_help : help_of(record));
        CAPTURE(fit.unknown, fit.doubtful);
        CHECK(fit.is_checked);
        CHECK(fit.unknown.empty());
        CHECK(fit.doubtful.empty());
        CHECK(fit.changes.empty());
      }
      seen.insert(tag);
    }
  }
  CHECK(seen.size() == records.size() + 1);
}

TEST_CASE("the tuning for SGLang 0.5.16 gets the newer names of its flags on 1.0.1") {
  const std::vector<sweep::JobPlan> plans = Planning().of(R"(
e: {model: m, model-prefix: dsr1, precision: fp4, framework: sglang, image: i, runner: b200,
  multinode: false, seq-len-configs: [{isl: 1024, osl: 1024,
  search-space: [{tp: 4, conc-list: [4]}, {tp: 4, ep: 4, dp-attn: true, conc-list: [256]}]}]})");
  for (const sweep::JobPlan& plan : plans) {
    const plan::PlannedProcess& server = plan.launch.processes.at(0);
    const plan::FlagFit older = plan::fit_flags(server, help_of("sglang-0.5.16"));
    CHECK(older.unknown.empty());
    CHECK(words_of(plan::fitted_argv(server, older)) == words_of(server.argv));

    const plan::FlagFit newer = plan::fit_flags(server, help_of("sglang-1.0.1"));
    CAPTURE(older.unknown, newer.unknown);
    CHECK(newer.unknown.empty());
    const std::string argv = join(words_of(plan::fitted_argv(server, newer)), " ");
    check_contains(argv, " --cuda-graph-backend-prefill=disabled --mem-fraction-static");
    check_contains(argv, " --cuda-graph-max-bs-decode 256 --chunked");
    CHECK_FALSE(contains(argv, "--cuda-graph-max-bs "));
  }
}

TEST_CASE("a flag that only the prose of a help names is not taken for one that it has") {
  const plan::LaunchPlan plan = plan_with(
      server_with(
          "flags: {--old=: 1, --model: m, --hidden: true, --mod_el: 2, --thr: 3, -O1: true}\n"
          "    where-missing: {--old: [--gone, --new], --hidden: keep}"),
      job_at(1));
  const plan::FlagFit fit = plan::fit_flags(plan.processes.at(0), R"(usage: run [--new N]
-m,    --model, --mod-el FILE   the weights
  --new N               It replaces --gone, and
                        --old, which is removed.
  --threads N
)");
  CHECK(words_of(plan::fitted_argv(plan.processes.at(0), fit)) ==
        Words{"run", "--new=1", "--model", "m", "--hidden", "--mod_el", "2", "--thr", "3", "-O1"});
  CHECK(fit.doubtful == Words{"--mod_el", "--thr", "-O1"});
  CHECK(fit.unknown.empty());
}

TEST_CASE(
    "an engine runs a model's own code only if the entry says so, or a tuning names the model") {
  const auto trusts = [](const std::string& framework, const char* model, const char* key) {
    const std::vector<sweep::JobPlan> plans = Planning().of(fmt::format(
        "e: {{model: {}, model-prefix: dsr1, precision: fp4, framework: {}, image: i, runner: b200,"
        " {} multinode: false, seq-len-configs: [{{isl: 9, osl: 9,"
        " search-space: [{{tp: 1, conc-list: [1]}}]}}]}}",
        model, framework, key));
    return contains(replace_all(join(argv_of(plans.at(0).launch), " "), "_", "-"),
                    "--trust-remote-code");
  };
  for (const char* framework : {"vllm", "sglang", "trt", "atom"}) {
    INFO(framework);
    CHECK_FALSE(trusts(framework, "somebody/DeepSeek-R1-0528-FP4-V2", ""));
    CHECK(trusts(framework, "somebody/DeepSeek-R1-0528-FP4-V2", "trust-remote-code: true,"));
  }
  CHECK(trusts("sglang", "nvidia/DeepSeek-R1-0528-FP4-V2", ""));
  CHECK_FALSE(trusts("sglang", "nvidia/DeepSeek-R1-0528-FP4-V2", "trust-remote-code: false,"));
  CHECK_FALSE(trusts("sglang", "nvidia/DeepSeek-R1-0528-FP4-V2", "revision: refs/pr/7,"));
}

}  // namespace
}  // namespace infersweep::testing::engines_versions_test
