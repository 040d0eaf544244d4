#include "planning.hpp"

namespace infersweep::testing::recipes_recipe_test {
namespace {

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

TEST_CASE("flags take lists, repeat, and join their values") {
  const Words argv = argv_of(plan_with(server_with(R"y(flags:
      --sizes: ${range(1, conc, 2)}
      --peer: {each: ["${['a', 'b']}", "${[1, 2]}"]}
      --joined=: ${conc}
      --switch: ${conc > 4}
      --no-switch: ${conc > 5}
      --value: ${dp-attn})y"),
                                       job_at(5)));
  CHECK(join(argv, " ") ==
        "run --sizes 1 3 5 --peer a 1 --peer b 2 --joined=5 --switch --value false");
}

TEST_CASE("generated YAML is merged deeply and keeps a config's text as text") {
  Job job = job_at(8);
  job.setup.model = "x: \"y\"\n- $(id) # \\";
  const plan::LaunchPlan plan = plan_with(server_with(R"y(yaml:
      o.yaml: {cache: {share: 0.8, reuse: false, old: 1}, sizes: [9], name: "${model}"}
    overrides:
    - when: conc >= 8
      yaml: {o.yaml: {cache: {share: 0.5, old: null, word: "no"}, sizes: "${doublings(2, conc)}"}})y"),
                                          job);
  const YamlPointer written = parse_yaml(plan.processes.at(0).files.at("server.o.yaml").symbolic());
  CHECK(canonical((*written)["cache"]) == "{reuse: false, share: 0.5, word: no}");
  CHECK((*written)["cache"]["word"].quoted);
  CHECK(canonical((*written)["sizes"]) == "[2, 4, 8]");
  CHECK((*written)["name"].text == job.setup.model);
}

TEST_CASE("tunings apply by hardware, then model, then key, and the entry goes last") {
  const Planning planning;
  const auto tune = [&](const char* name, const char* target, const char* flags) {
    planning.folder.write(fmt::format("recipes/tuned/{}.yaml", name),
                          fmt::format("framework: own\nfor: {}\nflags: {}\n", target, flags));
  };
  planning.folder.write(
      "recipes/own.yaml",
      server_with("flags: {--a: generic, --gone: 1}\n    environment: {PORT: '${server.port}'}"));
  tune("1-key", "{config-key: tuned}", "{--c: key, --d: key}");
  tune("2-model", "{model: 'org/*'}", "{--b: model, --c: model, --gone: false}");
  tune("3-hardware", "{hardware: [h100, h200]}", "{--a: hardware, --b: hardware}");
  const std::vector<sweep::JobPlan> plans = planning.of(R"(
defaults: {framework: own, multinode: false, image: i, precision: fp8, model-prefix: m,
           seq-len-configs: [{isl: 8, osl: 8, search-space: [{tp: 1, conc-list: [1]}]}]}
tuned: {model: org/m, runner: "cluster:h200-east", overrides: {flags: {--d: entry}}}
plain: {model: other/m, runner: b200}
)");
  CHECK(join(argv_of(plans.at(0).launch), " ") == "run --a hardware --b model --c key --d entry");
  CHECK_FALSE(plans.at(0).job.setup.untuned);
  CHECK(join(argv_of(plans.at(1).launch), " ") == "run --a generic --gone 1");
  CHECK(plans.at(1).job.setup.untuned);
}

TEST_CASE("the built-in recipe passes every setting of a job on") {
  const Job job{.setup = {.model = "own/tiny",
                          .model_path = "/models/tiny",
                          .revision = "v1",
                          .precision = "int8",
                          .synthetic = true,
                          .allow_long_context = true},
                .scenario = {{8192, 1024}},
                .concurrency = 16};
  const recipes::RecipeBook book({});
  CHECK(join(argv_of(recipes::plan_launch(job, book.at("builtin"), {"/bin"}).launch), " ") ==
        "/bin/infersweep-engine serve --model /models/tiny --revision v1 --served-model-name "
        "own/tiny --host <server.host> --port <server.port> --device cpu --precision int8 "
        "--max-model-len 9216 "
        "--max-num-seqs 64 --load-format dummy --allow-long-context");
}

}  // namespace
}  // namespace infersweep::testing::recipes_recipe_test
