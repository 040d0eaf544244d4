#include "matrix/expand.hpp"
#include "matrix/inputs.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::matrix_config_test {
namespace {

const std::string clean_config = R"(tiny:
  model: own/tiny
  model-prefix: tiny
  precision: bf16
  framework: builtin
  runner: cpu
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - { tp: 2, conc-start: 4, conc-end: 12 }
)";

std::string changed(std::string_view from, std::string_view to) {
  REQUIRE(contains(clean_config, from));
  return replace_all(clean_config, from, to);
}

std::string titles_of(const std::string& text) {
  const TempFolder folder;
  std::string titles;
  const matrix::Inputs inputs = matrix::load_inputs({{folder.write("c.yaml", text)}});
  for (const auto& job : matrix::to_jobs(matrix::select_rows(inputs.configs, {}, {})).jobs) {
    titles += fmt::format("{} {} {};", job.title(), job.setup.model, job.setup.precision);
  }
  return titles;
}

std::string problems_of(const std::string& text) {
  return error_of([&] { titles_of(text); });
}

std::string as_utf16(const std::string& ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char letter : ascii) {
    bytes.append({letter, '\0'});
  }
  return bytes;
}

TEST_CASE("a config as people save it gives the clean result") {
  const std::string clean = titles_of(clean_config);
  REQUIRE(clean.starts_with("tiny 1k1k tp2 conc4 own/tiny bf16;tiny 1k1k tp2 conc8"));
  for (const std::string& text : {
           "\xEF\xBB\xBF" + clean_config,
           changed("\n", "\r\n"),
           changed("\n", "\r"),
           changed("\n", "  # caf\xE9\n\n"),
           changed("\n", "\n\t\n"),
           as_utf16(changed("\n", "\r\n")),
           "%YAML 1.2\n---\n" + clean_config + "...\n",
           "---\n" + clean_config + "---\n",
           std::string(trim(clean_config)),
           changed("false", "No"),
           changed("isl: 1024", "isl:\t1_024\t# tokens"),
           changed("tp: 2", R"(tp: "2", ep: null, dp-attn: ~, conc-list: [])"),
           changed("conc-end: 12", "conc-end: 012"),
           changed("conc-start: 4, conc-end: 12", "conc-list: [4, 8, 12,]"),
           changed("  scenarios:\n    fixed-seq-len:", "  seq-len-configs:"),
           changed("  scenarios:", "  scenarios:\n    agentic-coding: null"),
           changed("  precision: bf16", "  <<: [{precision: bf16}, {precision: fp4, model: x}]"),
       }) {
    INFO(text);
    CHECK(titles_of(text) == clean);
  }
}

TEST_CASE("a mistake in a config is reported with its line and field") {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {changed("precision", "precison"),
       "c.yaml:4: unknown key 'precison' in a config entry (did you mean 'precision'?)"},
      {changed("  runner: cpu\n", ""), "c.yaml:1: 'tiny' needs 'runner'"},
      {changed("runner: cpu", "runner:"), "c.yaml:6: 'runner' must be text, but it is empty"},
      {changed("runner: cpu", "runner: {cpu: 1}"), "c.yaml:6: 'runner' must be text"},
      {changed("runner: cpu", "model: again"), "c.yaml:6: the key 'model' is repeated"},
      {changed("runner: cpu", "runner: \"c\\0pu\""), "c.yaml:6: 'runner' must be one line"},
      {changed("runner: cpu", "runner: caf\xE9"), "c.yaml:6: 'caf\uFFFD' is not UTF-8"},
      {changed("builtin", "biultin"), "needs an 'image' (did you mean 'builtin'?)"},
      {changed("false", "maybe"), "c.yaml:7: 'multinode' must be true or false"},
      {changed("false", "false\n  weights: dummy"), "must be one of real, synthetic"},
      {changed("false", "false\n  disagg: true"), "c.yaml:8: 'disagg: true' needs"},
      {changed("tp: 2", "tp: 0"), "c.yaml:13: 'tp' must be a whole number from 1"},
      {changed("tp: 2", "tp: -2"), "'tp' must be a whole number"},
      {changed("tp: 2", "tp: 1.5"), "'tp' must be a whole number"},
      {changed("tp: 2", "tp: 99999999999999999999"), "'tp' must be a whole number"},
      {changed("tp: 2", "tp: 2, dp_attn: true"), "(did you mean 'dp-attn'?)"},
      {changed("tp: 2", "tp: 2, dcp-size: 3"), "must be a multiple of 'dcp-size'"},
      {changed("tp: 2", "tp: 2, conc-list: [1]"), "not both"},
      {changed("tp: 2, ", ""), "c.yaml:13: a single-node curve needs 'tp'"},
      {changed(", conc-end: 12", ""), "a curve needs 'conc-start' and 'conc-end'"},
      {changed("conc-end: 12", "conc-end: 3"), "'conc-start' (4) is above 'conc-end' (3)"},
      {changed("conc-start: 4, conc-end: 12", "conc-list: [1, x]"), "each item of 'conc-list'"},
      {changed("isl: 1024", "isl: 1k"), "c.yaml:10: 'isl' must be a whole number"},
      {changed("tiny:", "tiny*:"), "c.yaml:1: the config key 'tiny*'"},
      {changed("  runner", "\trunner"), "c.yaml:6: this line is indented with a tab"},
      {changed("runner: ", "runner:\u00A0"), "c.yaml:6: a no-break space follows"},
      {"```yaml\n" + clean_config + "```\n", "c.yaml:1: this line is a Markdown code fence"},
      {changed("12 }", "12"), "a flow mapping that starts on line 13"},
      {changed("runner: cpu", "runner: *nowhere"), "c.yaml:6: no anchor '&nowhere'"},
      {clean_config + "---\nmore: 1\n", "c.yaml:15: a second document"},
      {"- a list\n", "c.yaml:1: a master config must map config keys to entries"},
      {"tiny: 3\n", "c.yaml:1: 'tiny' must be a config entry"},
      {"# nothing\n", "c.yaml:1: the file is empty"},
      {",", "c.yaml:1:"},
      {"a: &a [*a]\n", "c.yaml:1: this alias refers to a value that contains it"},
      {"a: " + std::string(100, '[') + std::string(100, ']'), "nested over 32 deep"},
  };
  for (const auto& [text, message] : mistakes) {
    check_contains(problems_of(text), message);
  }
}

TEST_CASE("all problems of all files come in one pass") {
  const TempFolder folder;
  const std::string problems = error_of([&] {
    matrix::load_inputs({{folder.write("a.yaml", replace_all(changed("1024", "0"), "cpu", "")),
                          folder / "absent.yaml", folder.write("b.yaml", clean_config)},
                         folder.write("r.yaml", "labels:\n  cpu: []\n")});
  });
  for (const char* part :
       {"6 problems", "r.yaml:2:", "a.yaml:6:", "a.yaml:10:", "a.yaml:11:", "absent.yaml",
        "b.yaml:1: the config key 'tiny' is already defined at"}) {
    check_contains(problems, part);
  }
}

TEST_CASE("aliases cannot blow a config up") {
  std::string text = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1]\n";
  for (int level = 1; level < 20; ++level) {
    text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", level, level - 1);
  }
  check_contains(problems_of(text), "c.yaml:8: the file holds more than 600000 values");
}

TEST_CASE("a file's size and a matrix's rows have limits") {
  check_contains(problems_of("a: 1\nb: " + std::string(9 << 20, 'x')),
                 "c.yaml:2: the file passes its limit of 8.0 MiB");
  std::string text = changed("- { tp: 2, conc-start: 4, conc-end: 12",
                             "- &p { tp: 2, conc-start: 1, conc-end: 524288");
  for (int copy = 0; copy < 5000; ++copy) {
    text += "      - *p\n";
  }
  check_contains(problems_of(text), "c.yaml:13: the matrix passes its limit of 100000 rows");
}

TEST_CASE("a mistake in a multi-node or agentic entry is reported with its line") {
  const std::string sound = read_text(source_path("tests/matrix/august.yaml"));
  REQUIRE(problems_of(sound) == "(no error)");
  const std::vector<std::array<std::string, 3>> mistakes = {
      {"num-worker: 2", "num-worker: -1", "c.yaml:32: 'num-worker' must be a whole number from 0"},
      {"num-worker: 2", "num_worker: 2", "c.yaml:32: unknown key 'num_worker' in a worker (did"},
      {"num-worker: 2", "num-worker: 2, tp: 1", "c.yaml:32: the key 'tp' is repeated"},
      {"num-worker: 2", "num-worker: 2, hardware: b200", "c.yaml:31: set 'hardware' on both"},
      {"[A=1]", "[A]", "c.yaml:32: each item of 'additional-settings' must be NAME=value"},
      {"- conc-list: [8, 64]", "- tp: 2\n          conc-list: [8]", "c.yaml:31: unknown key 'tp'"},
      {"- conc-list: [8, 64]", "- kv-p2p-transfer: a\n          conc-list: [8]",
       "c.yaml:31: set 'kv-p2p-transfer' on the entry or"},
      {"version: '1.0'", "version: 'image:a'", "c.yaml:25: 'version' must not begin"},
      {"dram-utilization: 0.7", "dram-utilization: 70", "c.yaml:13: 'dram-utilization' must be"},
      {"dram-utilization: 0.7", "dram-utilization:", "c.yaml:13: a block with 'kv-offloading"},
      {"kv-offloading: dram", "kv-offloading: drm", "(did you mean 'dram'?)"},
      {"kv-offloading: dram", "kv-offloading: none", "c.yaml:15: 'kv-offloading: dram' and"},
  };
  for (const auto& [from, to, message] : mistakes) {
    check_contains(problems_of(replace_all(sound, from, to)), message);
  }
}

TEST_CASE("a model folder may lie beside its config") {
  const TempFolder folder;
  folder.write("own/tiny/config.json", "{}");
  const Setup setup =
      matrix::load_inputs({{folder.write("c.yaml", clean_config)}}).configs.at(0).setup;
  CHECK(setup.model == "own/tiny");
  CHECK(setup.model_path == (folder / "own/tiny").string());
}

}  // namespace
}  // namespace infersweep::testing::matrix_config_test
