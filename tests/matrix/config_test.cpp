#include "matrix/expand.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing {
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
  for (const auto& job :
       matrix::expand(matrix::load_configs({folder.write("c.yaml", text)}), {}).jobs) {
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
      {changed("runner: cpu", "runner: [cpu]"), "c.yaml:6: 'runner' must be text"},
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
      {changed("tp: 2, ", ""), "c.yaml:13: a single-node point needs 'tp'"},
      {changed(", conc-end: 12", ""), "a point needs 'conc-start' and 'conc-end'"},
      {changed("conc-end: 12", "conc-end: 3"), "'conc-start' (4) is above 'conc-end' (3)"},
      {changed("conc-start: 4, conc-end: 12", "conc-list: [1, x]"), "each item of 'conc-list'"},
      {changed("isl: 1024", "isl: 1k"), "c.yaml:10: 'isl' must be a whole number"},
      {changed("tiny:", "tiny*:"), "c.yaml:1: the config key 'tiny*'"},
      {changed("  runner", "\trunner"), "c.yaml:6: this line is indented with a tab"},
      {changed("runner: ", "runner:\u00A0"), "c.yaml:6: a no-break space follows"},
      {"```yaml\n" + clean_config + "```\n", "c.yaml:1: this line is a Markdown code fence"},
      {changed("12 }", "12"), "c.yaml:14:"},
      {changed("runner: cpu", "runner: *nowhere"), "c.yaml:6: the referenced anchor"},
      {clean_config + "---\nmore: 1\n", "c.yaml:15: a second document"},
      {"- a list\n", "c.yaml:1: a master config must map config keys to entries"},
      {"tiny: 3\n", "c.yaml:1: 'tiny' must be a config entry"},
      {"# nothing\n", "c.yaml: the file is empty"},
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
    matrix::load_configs({folder.write("a.yaml", replace_all(changed("1024", "0"), "cpu", "")),
                          folder / "absent.yaml", folder.write("b.yaml", clean_config)});
  });
  for (const char* part : {"5 problems", "a.yaml:6:", "a.yaml:10:", "a.yaml:11:", "absent.yaml",
                           "b.yaml:1: the config key 'tiny' is already defined at"}) {
    check_contains(problems, part);
  }
}

TEST_CASE("aliases cannot blow a config up") {
  std::string text = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1]\n";
  for (int level = 1; level < 20; ++level) {
    text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", level, level - 1);
  }
  check_contains(problems_of(text), "more than 1000000 values");
}

TEST_CASE("a model folder may lie beside its config") {
  const TempFolder folder;
  folder.write("own/tiny/config.json", "{}");
  const matrix::Setup setup =
      matrix::load_configs({folder.write("c.yaml", clean_config)}).at(0).setup;
  CHECK(setup.model == "own/tiny");
  CHECK(setup.model_path == (folder / "own/tiny").string());
}

}  // namespace
}  // namespace infersweep::testing
