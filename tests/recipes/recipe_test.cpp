#include "recipes/planner.hpp"
#include "recipes/recipe_book.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing {
namespace {

using Words = std::vector<std::string>;

const std::string recipe_text = R"(supports: {precision: [bf16], dp-attn: [no]}
processes:
  worker:
    command: [run, "${model}", "$${kept}"]
    flags: {--a: 1, --b: "${revision}", --c: true, --d: "true", --e: 5}
    environment: {PEER: "${front.host}:${front.port}"}
    overrides:
    - {when: {conc: 4, weights: real}, flags: {--a: 2, --c: false, --f: x}}
    - {when: {conc: 4, weights: synthetic}, flags: {--a: 3}}
  front:
    command: [proxy]
service: {process: front, health-path: /health}
)";

matrix::Job job_at(int concurrency) {
  return {.setup = {.model = "a b $(id) ${front.port}", .precision = "bf16", .framework = "x"},
          .concurrency = concurrency};
}

plan::LaunchPlan plan_with(const std::string& text, const matrix::Job& job) {
  const TempFolder folder;
  return recipes::plan_launch(job, recipes::load_recipe(folder.write("x.yaml", text)), {"/bin"});
}

Words argv_of(const plan::LaunchPlan& plan) {
  Words words;
  for (const plan::Text& argument : plan.processes.at(0).argv) {
    words.push_back(argument.resolve({{"server", {"h", 1}}}));
  }
  return words;
}

TEST_CASE("a recipe plans its processes and keeps config values as text") {
  const plan::LaunchPlan plan = plan_with(recipe_text, job_at(1));
  CHECK(argv_of(plan) == Words{"run", "a b $(id) ${front.port}", "${kept}", "--a", "1", "--c",
                               "--d", "true", "--e", "5"});
  CHECK(plan.processes.at(0).environment.at("PEER").resolve({{"front", {"node2", 80}}}) ==
        "node2:80");
}

TEST_CASE("an override replaces and removes and adds flags when all its conditions hold") {
  const Words argv = argv_of(plan_with(recipe_text, job_at(4)));
  CHECK(Words(argv.begin() + 3, argv.end()) ==
        Words{"--a", "2", "--d", "true", "--e", "5", "--f", "x"});
}

TEST_CASE("a mistake in a recipe is reported with its line") {
  const auto error_with = [](std::string_view from, std::string_view to) {
    return error_of([&] { plan_with(replace_all(recipe_text, from, to), job_at(1)); });
  };
  check_contains(error_with("${model}", "${modle}"), "x.yaml:4: unknown variable 'modle' (did you");
  check_contains(error_with("${model}", "${model"), "x.yaml:4: '${' has no closing '}'");
  check_contains(error_with("conc: 4", "cnoc: 4"), "x.yaml:8: unknown variable 'cnoc'");
  check_contains(error_with("flags: {--a: 3}", "flag: {}"), "x.yaml:9: unknown key 'flag'");
  check_contains(error_with("process: front", "process: back"), "x.yaml:12: there is no process");
  check_contains(error_with("  front:\n", "  front:\n    node: 2\n"), "nothing runs on node 1");
  check_contains(error_with("  front:\n", "  front:\n    files: {../x: y}\n"), "a plain name");
  check_contains(error_with("  front:\n", "  front:\n    gpus: many\n"), "'many' GPUs");
  check_contains(error_with("[bf16]", "[fp8]"), "cannot run 'precision: bf16'; it supports fp8");
}

TEST_CASE("the built-in recipe passes every setting of a job on") {
  const matrix::Job job{.setup = {.model = "own/tiny",
                                  .model_path = "/models/tiny",
                                  .revision = "v1",
                                  .precision = "int8",
                                  .synthetic = true,
                                  .allow_long_context = true},
                        .lengths = {8192, 1024},
                        .concurrency = 16};
  const recipes::RecipeBook book({});
  CHECK(join(argv_of(recipes::plan_launch(job, book.at("builtin"), {"/bin"})), " ") ==
        "/bin/infersweep-engine serve --model /models/tiny --revision v1 --served-model-name "
        "own/tiny --host h --port 1 --device cpu --precision int8 --max-model-len 9216 "
        "--max-num-seqs 64 --load-format dummy --allow-long-context");
}

}  // namespace
}  // namespace infersweep::testing
