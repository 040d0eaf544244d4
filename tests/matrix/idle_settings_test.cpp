// Settings that would do nothing, and files that would take too much.

#include "../results/ledger.hpp"
#include "eval/thresholds.hpp"
#include "matrix/expand.hpp"
#include "matrix/inputs.hpp"

namespace infersweep::testing::matrix_idle_settings_test {
namespace {

Entry overridden(const std::string& fields, const std::string& concurrencies = "1, 8") {
  return {.framework = "vllm",
          .more = "image: i, " + fields + ",",
          .concurrencies = concurrencies,
          .runner = "h200"};
}

Finished validate(const Ledger& ledger, const std::string& text) {
  return ledger.call({"validate", ledger.folder.write("sweep.yaml", text)});
}

TEST_CASE("removing what none of an entry's jobs has is an error") {
  const Ledger ledger;
  const Entry misspelt = overridden("overrides: {flags: {--no-enable-prefix-cache: false}}");
  for (const Finished& refusal :
       {validate(ledger, misspelt.yaml()), ledger.sweep({misspelt}, {"--dry-run"})}) {
    CHECK(refusal.code == 1);
    check_contains(refusal.errors, "sweep.yaml:1: removing the flag '--no-enable-prefix-cache'");
  }
  for (const char* idle :
       {"overrides: {flags: {--enable-expert-parallel: false}}",
        "overrides: {flags: {--polcy: ''}}", "overrides: {yaml: {options.yaml: {a: null}}}",
        "variants: [{flags: {--eager: false}}]"}) {
    INFO(idle);
    check_contains(validate(ledger, overridden(idle).yaml()).errors, "does nothing");
  }
}

TEST_CASE("a removal stands if any job of the entry has the flag, selected or not") {
  const Ledger ledger;
  for (const char* fields :
       {"overrides: {flags: {--no-enable-prefix-caching: false}}",
        "overrides: [{when: conc > 4, flags: {--a: 1}}, {flags: {--a: false}}]",
        "overrides: {flags: {--a: '${conc > 100}'}}",
        "variants: {flags: {--enforce-eager: [true, false]}}"}) {
    const Finished finished = ledger.sweep({overridden(fields)}, {"--dry-run", "--conc", "1"});
    INFO(fields << finished.errors);
    CHECK(finished.code == 0);
  }
}

TEST_CASE("an override, a variable or an option that no job takes up is an error") {
  const Ledger ledger;
  for (const auto& [fields, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"overrides: {when: {framework: vlm}, flags: {--a: 1}}", "did you mean 'vllm'"},
           {"overrides: {when: {role: decod, tp: 1}, flags: {--a: 1}}", "the role 'decod'"},
           {"overrides: {when: \"conc > 0 and hardware == 'H200'\", flags: {--a: 1}}",
            "the hardware 'H200'"},
           {"overrides: {when: \"lengths in ['8k1K']\", flags: {--a: 1}}", "the lengths '8k1K'"},
           {"overrides: {process: router, flags: {--a: 1}}", "has a router process"},
           {"overrides: {variables: {kv-cache-dtpye: fp8}}", "did you mean 'kv-cache-dtype'"},
           {"kv-cache-dtype: fp8, overrides: {variables: {kv-cache-dtype: bf16}}", "goes first"},
           {"variants: {variables: {draft-tokens: [1, 2]}}", "the variable 'draft-tokens'"},
           {"overrides: {yaml: {config.yaml: {a: 1}}}", "the YAML file 'config.yaml'"},
           {"overrides: {when: {device: rocm}, flags: {--a: 1}}", "the device 'rocm'"},
           {"overrides: {flags: {--a: 1}, where-missing: {--b: omit}}", "for the flag '--b'"},
           {"load: {seed: 1}, variants: [{name: v, load: {seed: 2}}]", "own 'load' goes first"},
           {"draft-tokens: 2", "'draft-tokens' does nothing"},
           {"draft-model: m", "'draft-model' does nothing"},
           {"load: {burstiness: 2}", "without a 'request-rate'"},
           {"load: {random-prefix-count: 2}", "without a 'random-prefix-len'"},
           {"load: {sharegpt-output-len: 77}", "without a file of prompts"}}) {
    INFO(fields);
    const Finished refusal = validate(ledger, overridden(fields).yaml());
    CHECK(refusal.code == 1);
    check_contains(refusal.errors, "sweep.yaml:1: ");
    check_contains(refusal.errors, complaint);
  }
  check_contains(ledger.call({"bench", "--model", "m", "--port", "1", "--burstiness", "2"}).errors,
                 "does nothing");
  check_contains(ledger.sweep({Entry()}, {"--dry-run", "--burstiness", "2"}).errors,
                 "does nothing");
}

TEST_CASE("a setting stands if another job, entry, site or command line can take it up") {
  const Ledger ledger;
  for (const char* fields :
       {"overrides: {when: conc > 100, flags: {--a: 1}}",
        "overrides: {when: {framework: vllm, profile: true}, flags: {--a: 1}}",
        "overrides: {when: {device: hip}, flags: {--a: 1}}",
        "overrides: {flags: {--revision: false, --served-model-name: false}}",
        "overrides: {when: profile, flags: {--profiler-config: false}}",
        "variants: [{name: v, load: {seed: 2}}]",
        "overrides: {when: {hardware: [b200, 'h*']}, flags: {--a: 1}}",
        "overrides: {when: \"framework == 'trt' or conc == 8\", flags: {--a: 1}}",
        "overrides: [{variables: {n: 2}}, {when: conc > 100, flags: {--a: '${n}'}}]",
        "overrides: {variables: {kv-cache-dtype: fp8}}",
        "draft-tokens: 2, overrides: {flags: {--a: '${draft-tokens}'}}",
        "overrides: {yaml: {c.yaml: {a: 1}}, flags: {--config: '${folder}/${process}.c.yaml'}}",
        "load: {burstiness: 2}"}) {
    const Finished finished =
        ledger.sweep({overridden(fields)}, {"--dry-run", "--conc", "1", "--request-rate", "3"});
    INFO(fields << finished.errors);
    CHECK(finished.code == 0);
  }

  Entry other = overridden("overrides: *shared");
  other.key = "other";
  other.framework = GENERATE("sglang", "an-engine-with-no-recipe");
  const Entry first = overridden(fmt::format(
      "overrides: &shared {{when: {{framework: {}}}, flags: {{--a: 1}}}}", other.framework));
  const Finished finished = ledger.sweep({first, other}, {"--dry-run", "--config-keys", "tiny"});
  INFO(finished.errors);
  CHECK(finished.code == 0);
}

TEST_CASE("a script may share an override, and is not labelled with a load that it never got") {
  const Ledger ledger;
  ledger.folder.write("launch.sh", "");
  Entry script = overridden("script: launch.sh, overrides: *shared");
  script.key = "script";
  const Entry first = overridden("overrides: &shared {flags: {--max-num-seqs: false}}");
  CHECK(ledger.sweep({first, script}, {"--dry-run", "--num-prompts", "4"}).code == 0);

  const Finished refusal = ledger.sweep({first, script}, {"--dry-run", "--request-rate", "3"});
  CHECK(refusal.code == 1);
  check_contains(refusal.errors, "a script makes its own load");
}

TEST_CASE("a filter's value that no config has is an error, also beside a right one") {
  const Ledger ledger;
  const Entry wide{.key = "wide", .concurrencies = "48"};
  const Entry narrow{.concurrencies = "1, 2"};
  for (const Arguments& filter : {Arguments{"--conc", "1", "48"},
                                  {"--precision", "bf16", "fp88"},
                                  {"--model-prefix", "tiny", "wdie"}}) {
    const Finished refusal = ledger.sweep({narrow}, joined({"--dry-run"}, filter));
    CHECK(refusal.code == 1);
    check_contains(refusal.errors, filter.back() + " selects nothing");
  }
  CHECK(ledger.sweep({narrow, wide}, {"--dry-run", "--config-keys", "tiny", "--conc", "1", "48"})
            .code == 0);
}

TEST_CASE("a price for nothing is an error only while some hardware lacks one") {
  const Ledger ledger;
  ledger.ingest("run", {row(1, 100), row(1, 200, {{"hw", R"("b200")"}})});
  const auto with_prices = [&](const std::string& prices) {
    return ledger.call({"compare", "--across", "hardware", "--price", prices});
  };
  CHECK(with_prices("h200=2,b200=3,mi355x=3").code == 0);
  CHECK(with_prices("h200=2").code == 0);
  check_contains(with_prices("h200=2,b2000=3").errors, "the price for 'b2000' does nothing");
}

TEST_CASE("a thousands separator in a list is an error") {
  const Ledger ledger;
  for (const char* list : {"1,024", "512, 1,024", "512,2,048", "4096, 8,192"}) {
    const Finished finished = validate(ledger, Entry{.concurrencies = list}.yaml());
    INFO(list);
    CHECK(finished.code == 1);
    check_contains(finished.errors, "is two numbers");
  }
  for (const char* list : {"64,128,256", "1,2,4, 64,128", "1, 024"}) {
    INFO(list);
    CHECK(validate(ledger, Entry{.concurrencies = list}.yaml()).code == 0);
  }
}

TEST_CASE("top-level keys that only hold anchors are no entries") {
  const Ledger ledger;
  const std::string text =
      ".base: &base {revision: main}\nx-loads: {short: &short {num-prompts: 2}}\n" +
      Entry{.more = "<<: *base, load: *short,"}.yaml() + Entry{.key = "x-large"}.yaml();
  CHECK(validate(ledger, text).output == "valid: 2 configs, 2 jobs\n");
}

TEST_CASE("a threshold is found in any letter case, and its absence is an error") {
  const TempFolder folder;
  const fs::path file =
      folder.write("a.yaml", "Default: {GSM8K: 0.95, gpqa: 0.3}\nmodels: {DSR1: {Gsm8k: 0.97}}");
  CHECK(eval::find_threshold(file, "dsr1", "gsm8k") == 0.97);
  CHECK(eval::find_threshold(file, "other", "gsm8k") == 0.95);

  const fs::path narrow =
      folder.write("b.yaml", "default: {gpqa: 0.3}\nmodels: {dsr1: {gsm8k: 0.97}}");
  CHECK(eval::find_threshold(narrow, "", "gsm8k") == 0.97);
  CHECK_THROWS_WITH(
      eval::find_threshold(narrow, "other", "gsm8k"),
      narrow.string() +
          " has no score for the task gsm8k and the model 'other'; add one under 'default'");
}

TEST_CASE("a row's jobs share its concurrencies, and copies of its settings have a limit") {
  const Ledger ledger;
  const auto wide_row = [](int points, const std::string& settings) {
    Entry entry = overridden("disagg: true, kv-p2p-transfer: nixl", "1");
    for (int concurrency = 2; concurrency <= points; ++concurrency) {
      entry.concurrencies += fmt::format(", {}", concurrency);
    }
    entry.roles = fmt::format(
        "prefill: {{num-worker: 1, tp: 8, ep: 1, dp-attn: false, additional-settings: [{}]}}, "
        "decode: {{num-worker: 1, tp: 8, ep: 1, dp-attn: false}}",
        settings);
    return entry.yaml();
  };
  const matrix::Inputs inputs =
      matrix::load_inputs({{ledger.folder.write("three.yaml", wide_row(3, ""))}});
  const matrix::Matrix jobs =
      matrix::to_jobs(matrix::select_rows(inputs.configs, inputs.runners, {}));
  CHECK(jobs.jobs.at(0).row_concurrencies == jobs.jobs.at(2).row_concurrencies);

  std::vector<std::string> settings(100);
  for (std::size_t index = 0; index < settings.size(); ++index) {
    settings[index] = fmt::format("S{}={}", index, std::string(4000, 'x'));
  }
  check_contains(validate(ledger, wide_row(2000, join(settings, ", "))).errors,
                 "pass the limit of 512");
}

TEST_CASE("an oversized file of prompts is refused by its size") {
  const Ledger ledger;
  fs::resize_file(ledger.folder.write("prompts.jsonl", ""), std::uint64_t{1} << 40U);
  const Arguments flags = {"--dataset-name", "custom", "--dataset-path", "prompts.jsonl"};
  for (const Finished& finished :
       {ledger.call(joined({"bench", "--model", "m", "--port", "1"}, flags)),
        ledger.sweep({Entry()}, flags)}) {
    CHECK(finished.code == 1);
    check_contains(finished.errors, "prompts.jsonl is larger than the limit of 2");
  }
}

}  // namespace
}  // namespace infersweep::testing::matrix_idle_settings_test
