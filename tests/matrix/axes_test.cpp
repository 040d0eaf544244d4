#include <algorithm>
#include <random>

#include <fmt/format.h>
#include <rapidcheck.h>

#include "matrix/inputs.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::matrix_axes_test {
namespace {

using Texts = std::vector<std::string>;

/// Takes the first three lines of a file.
const std::string defaults = R"(defaults:
  image: base
  scenarios: { fixed-seq-len: [{ isl: 1, osl: 1, search-space: [{ tp: 1, conc-list: [1] }] }] }
)";

/// "key model image" of each config.
Texts configs_of(const std::string& entries) {
  const TempFolder folder;
  Texts found;
  for (const auto& config :
       matrix::load_inputs({{folder.write("c.yaml", defaults + entries)}}).configs) {
    found.push_back(
        fmt::format("{} {} {}", config.setup.config_key, config.setup.model, config.setup.image));
  }
  return found;
}

const std::string two_by_two = R"(all:
  model: org/Big
  precision: [fp8, fp4]
  runner: [h200, "cluster:b200-dgxc"]
  framework: vllm
)";

TEST_CASE("axes make keys in InferenceX's naming") {
  CHECK(configs_of(two_by_two) ==
        Texts{"big-fp8-h200-vllm org/Big base", "big-fp8-b200-vllm org/Big base",
              "big-fp4-h200-vllm org/Big base", "big-fp4-b200-vllm org/Big base"});
  CHECK(configs_of(two_by_two + "  model-prefix: b\n  key-suffix: mtp\n  image: own\n").at(0) ==
        "b-fp8-h200-vllm-mtp org/Big own");
  CHECK(configs_of("plain: { model: m, model-prefix: m, precision: p, framework: f, runner: r,\n"
                   "  multinode: false }") == Texts{"plain m base"});
}

TEST_CASE("include rules set fields, bring back what was excluded, and add new values") {
  CHECK(configs_of(two_by_two + R"(  exclude: [{ precision: fp4 }]
  include:
    - { runner: h200, image: hopper }
    - { precision: fp4, runner: "cluster:b200-dgxc", model: org/Big-FP4 }
    - { precision: fp8, runner: mi355x, framework: atom, image: amd }
)") == Texts{"big-fp8-h200-vllm org/Big hopper", "big-fp8-b200-vllm org/Big base",
             "big-fp4-b200-vllm org/Big-FP4 base", "big-fp8-mi355x-atom org/Big amd"});
}

TEST_CASE("an axis's item may bring settings") {
  CHECK(configs_of(R"(all:
  model: [{ model: org/A, model-prefix: x }, org/B]
  framework: [{ framework: vllm, image: v }, trt]
  precision: fp8
  runner: h200
  exclude: [{ model-prefix: b, framework: [trt] }]
)") == Texts{"x-fp8-h200-vllm org/A v", "x-fp8-h200-trt org/A base", "b-fp8-h200-vllm org/B v"});
}

TEST_CASE("a mistake in the axes is reported with its line") {
  const auto changed = [](std::string_view from, std::string_view to) {
    return replace_all(two_by_two, from, to);
  };
  const std::string hundred_and_one = "[" + join(Texts(101, "a"), ", ") + "]";
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {changed("[fp8, fp4]", "[]"), "c.yaml:6: 'precision' must not be empty"},
      {changed("[fp8, fp4]", "[fp8, [fp4]]"), "c.yaml:6: each item of 'precision' must be text"},
      {changed("[fp8, fp4]", "[fp8, fp8]"), "'big-fp8-h200-vllm' is already defined"},
      {changed("org/Big", "[a/Big, b/Big]"), "tell them apart with 'model-prefix'"},
      {changed("  framework: vllm\n", ""), "needs 'framework'"},
      {two_by_two + "  exclude: [{ runner: h2000 }]",
       "c.yaml:9: no combination has the 'runner' 'h2000' (did you mean 'h200'?)"},
      {two_by_two + "  exclude: [{ runer: h200 }]",
       "c.yaml:9: unknown key 'runer' in an exclude rule (did"},
      {two_by_two + "  exclude: [{}]", "c.yaml:9: an exclude rule must name"},
      {two_by_two + "  exclude: [{ framework: vllm }]", "c.yaml:4: the 'exclude' rules leave no"},
      {two_by_two + "  include: [{ runner: h200, multinode: 3 }]", "c.yaml:9: 'multinode' must be"},
      {replace_all(changed("[fp8, fp4]", hundred_and_one), "vllm", hundred_and_one),
       "c.yaml:4: the axes make more than 10000"},
  };
  for (const auto& mistake : mistakes) {
    check_contains(error_of([&] { configs_of(mistake.first); }), mistake.second);
  }
}

/// Of model, precision, runner and framework.
using Choice = std::array<std::string, 4>;
using Axes = std::array<Texts, 4>;

std::vector<Choice> product_of(const Axes& axes) {
  std::vector<Choice> choices = {{}};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    std::vector<Choice> longer;
    for (Choice choice : choices) {
      for (const std::string& value : axes[axis]) {
        choice[axis] = value;
        longer.push_back(choice);
      }
    }
    choices = longer;
  }
  return choices;
}

TEST_CASE("axes equal their entries written out, and keys do not depend on the order") {
  CHECK(rc::check([] {
    std::mt19937 random(*rc::gen::resize(100, rc::gen::arbitrary<unsigned>()));
    Axes axes;
    for (Texts& axis : axes) {
      axis = {"a", "b", "c", "d"};
      std::ranges::shuffle(axis, random);
      axis.resize(1 + random() % 3);
    }
    axes[1].emplace_back("e");  // No rule excludes this one, so that something is left.
    const std::string excluded = axes[1][0];
    const std::string runner = axes[2][random() % axes[2].size()];
    const std::string model = axes[0][random() % axes[0].size()];
    const auto entry_of = [&](const Axes& lists) {
      return fmt::format(
          "all: {{ model: [{}], precision: [{}], runner: [{}], framework: [{}],\n"
          "  exclude: [{{ precision: {}, runner: {} }}], include: [{{ model: {}, image: own }}] }}",
          fmt::join(lists[0], ","), fmt::join(lists[1], ","), fmt::join(lists[2], ","),
          fmt::join(lists[3], ","), excluded, runner, model);
    };

    std::string written_out;
    for (const Choice& choice : product_of(axes)) {
      if (choice[1] != excluded || choice[2] != runner) {
        written_out += fmt::format(
            "{0}-{1}-{2}-{3}: {{ model: {0}, model-prefix: {0}, precision: {1}, runner: {2}, "
            "framework: {3}, multinode: false, image: {4} }}\n",
            choice[0], choice[1], choice[2], choice[3], choice[0] == model ? "own" : "base");
      }
    }
    const Texts expanded = configs_of(entry_of(axes));
    RC_ASSERT(expanded == configs_of(written_out));

    for (Texts& axis : axes) {
      axis.emplace_back("new");
      std::ranges::shuffle(axis, random);
    }
    const Texts grown = configs_of(entry_of(axes));
    for (const std::string& config : expanded) {
      RC_ASSERT(std::ranges::count(grown, config) == 1);
    }
  }));
}

}  // namespace
}  // namespace infersweep::testing::matrix_axes_test
