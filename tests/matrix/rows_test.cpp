#include <algorithm>

#include <rapidcheck.h>

#include "matrix/evals.hpp"
#include "matrix/expand.hpp"
#include "support/catch.hpp"

namespace infersweep::testing::matrix_rows_test {
namespace {

using namespace matrix;

int draw(int lowest, int highest) {
  return *rc::gen::resize(100, rc::gen::inRange(lowest, highest + 1));
}

Curve any_curve() {
  Curve curve{.scenario = {.kind = draw(0, 3) == 0 ? Scenario::Kind::agentic
                                                   : Scenario::Kind::fixed_length},
              .topology = {.tp = 1 << draw(0, 3), .ep = 1 << draw(0, 3)}};
  curve.scenario.lengths =
      curve.scenario.is_agentic() ? Lengths{} : Lengths{draw(0, 1) == 0 ? 1024 : 8192, 1024};
  curve.is_range = draw(0, 1) == 0;
  curve.listed = {draw(1, 64), draw(1, 300)};
  if (curve.is_range) {
    std::ranges::sort(curve.listed);
  }
  return curve;
}

std::vector<Config> any_configs() {
  std::vector<Config> configs(draw(1, 6));
  for (Config& config : configs) {
    config.setup = {.config_key = fmt::format("m{}-{}", draw(0, 2), &config - configs.data()),
                    .precision = draw(0, 1) == 0 ? "fp8" : "fp4",
                    .framework = draw(0, 1) == 0 ? "vllm" : "sglang",
                    .runner = draw(0, 1) == 0 ? "h200" : "b200"};
    config.dialect = Dialect::april;
    config.multinode = draw(0, 2) == 0;
    std::generate_n(std::back_inserter(config.curves), draw(1, 3), any_curve);
  }
  return configs;
}

using Point = std::pair<const Curve*, int>;

std::vector<Point> points_of(const std::vector<Row>& rows,
                             const std::function<bool(const Row&, int)>& keeps = {}) {
  std::vector<Point> points;
  for (const Row& row : rows) {
    for (const int value : row.concurrencies) {
      if (!keeps || keeps(row, value)) {
        points.emplace_back(row.curve, value);
      }
    }
  }
  return points;
}

TEST_CASE("the ladder multiplies and ends on its last value") {
  CHECK(concurrency_ladder(4, 48) == std::vector<int>{4, 8, 16, 32, 48});
  CHECK(concurrency_ladder(1000, 1 << 20, 2'000'000'000) == std::vector<int>{1000, 1 << 20});
  CHECK(rc::check([] {
    const int start = draw(1, 1000);
    const int end = draw(start, 100'000);
    const int step = draw(2, 5);
    const std::vector<int> ladder = concurrency_ladder(start, end, step);
    RC_ASSERT(ladder.front() == start && ladder.back() == end);
    for (std::size_t index = 1; index < ladder.size(); ++index) {
      const int full_step = step * ladder[index - 1];
      RC_ASSERT(ladder[index] > ladder[index - 1] && ladder[index] <= full_step);
      RC_ASSERT(ladder[index] == full_step || index + 1 == ladder.size());
    }
  }));
}

TEST_CASE("filters keep just the matching points, in their order") {
  CHECK(rc::check([] {
    const std::vector<Config> configs = any_configs();
    const auto maybe = [](const char* value) {
      return draw(0, 2) == 0 ? std::vector<std::string>{value} : std::vector<std::string>{};
    };
    const Filters filters{
        .length_tags = maybe("8k1k"),
        .concurrencies = draw(0, 3) == 0 ? configs[0].curves[0].listed : std::vector<int>{},
        .key_prefixes = maybe("m1"),
        .precisions = maybe("fp8"),
        .frameworks = maybe("vllm"),
        .runner_types = maybe("h200"),
        .scenario_types = maybe("fixed-seq-len"),
        .single_node = draw(0, 3) == 0,
        .multi_node = draw(0, 3) == 0,
        .max_tp = 1 << draw(0, 4)};
    const auto keeps = [&](const Row& row, int value) {
      const Setup& setup = row.config->setup;
      const bool agentic = row.curve->scenario.is_agentic();
      const bool multinode = row.config->multinode;
      const std::array reasons_to_drop = {
          !filters.length_tags.empty() && row.curve->scenario.lengths.input == 1024,
          !filters.concurrencies.empty() && std::ranges::count(filters.concurrencies, value) == 0,
          !filters.key_prefixes.empty() && setup.config_key[1] != '1',
          !filters.precisions.empty() && setup.precision == "fp4",
          !filters.frameworks.empty() && setup.framework == "sglang",
          !filters.runner_types.empty() && setup.runner == "b200",
          !filters.scenario_types.empty() && agentic,
          filters.single_node && !filters.multi_node && multinode,
          filters.multi_node && !filters.single_node && !multinode,
          !multinode && !agentic && row.curve->topology.tp > *filters.max_tp};
      return std::ranges::count(reasons_to_drop, true) == 0;
    };
    RC_ASSERT(points_of(select_rows(configs, {}, filters)) ==
              points_of(select_rows(configs, {}, {}), keeps));
  }));
}

TEST_CASE("bounds hold for every point, and keep each fixed curve that reaches the lower one") {
  CHECK(rc::check([] {
    const std::vector<Config> configs = any_configs();
    const int low = draw(1, 100);
    const int high = draw(low, 200);
    const std::vector<Row> rows =
        select_rows(configs, {}, {.min_concurrency = low, .max_concurrency = high, .max_ep = 2});
    for (const auto& [curve, value] : points_of(rows)) {
      RC_ASSERT(value >= low && value <= high);
    }
    for (const Config& config : configs) {
      for (const Curve& curve : config.curves) {
        const auto row = std::ranges::find(rows, &curve, &Row::curve);
        RC_ASSERT(curve.scenario.is_agentic() ||
                  (row != rows.end()) == (std::ranges::max(curve.listed) >= low));
        if (!curve.scenario.is_agentic() && row != rows.end()) {
          RC_ASSERT(row->ep == std::min(curve.topology.ep, 2));
        }
      }
    }
  }));
}

TEST_CASE("a node filter repeats each point on each matching node") {
  const Runners runners{.file = "r", .nodes = {{"h200", {"a_0", "b_0", "a_1"}}, {"b200", {"b_1"}}}};
  CHECK(rc::check([&] {
    const std::vector<Config> configs = any_configs();
    const std::vector<Row> rows = select_rows(configs, runners, {.node_part = "a_"});
    const std::vector<Point> plain =
        points_of(select_rows(configs, runners, {.runner_types = {"h200"}}));
    RC_ASSERT(points_of(rows).size() == 2 * plain.size());
    RC_ASSERT(points_of(rows, [](const Row& row, int) { return row.runner == "a_1"; }) == plain);
  }));
}

TEST_CASE("marking evals changes no point, and marks only 8k1k from concurrency 16") {
  CHECK(rc::check([] {
    const std::vector<Config> configs = any_configs();
    std::vector<Row> rows = select_rows(configs, {}, {});
    const auto may_be_marked = [](const Row& row, int value) {
      return row.curve->scenario.lengths.input == 8192 && value >= 16;
    };
    const std::vector<Point> before = points_of(rows);
    select_evals(rows, Evals::some);
    RC_ASSERT(points_of(rows) == before);
    const std::vector<Point> eligible = points_of(rows, may_be_marked);
    const std::vector<Point> marked = points_of(rows, [](const Row& row, int value) {
      return *row.run_eval && row.eval_concurrency.value_or(value) == value;
    });
    RC_ASSERT(marked.empty() == eligible.empty());
    for (const Point& point : marked) {
      RC_ASSERT(std::ranges::count(eligible, point) > 0);
    }
  }));
}

Config config_named(const std::string& key) {
  return {.setup = {.config_key = key},
          .curves = {{.scenario = {{1024, 1024}}, .listed = {8, 4}},
                     {.scenario = {{128, 32}}, .listed = {4}}}};
}

std::vector<std::string> titles(const Filters& filters) {
  const std::vector configs = {config_named("a-bf16"), config_named("b-bf16"),
                               config_named("a-int8")};
  std::vector<std::string> found;
  for (const Job& job : to_jobs(require_rows(configs, {}, filters)).jobs) {
    found.push_back(job.title());
  }
  return found;
}

TEST_CASE("config keys choose jobs pattern by pattern") {
  using Titles = std::vector<std::string>;
  CHECK(titles({}).size() == 9);
  CHECK(titles({.config_keys = {"b-bf16"}}) ==
        Titles{"b-bf16 1k1k tp1 conc8", "b-bf16 1k1k tp1 conc4", "b-bf16 128_32 tp1 conc4"});
  CHECK(titles({.config_keys = {"a-int8", "?-bf*", "a-*"}, .length_tags = {"128_32"}}) ==
        Titles{"a-int8 128_32 tp1 conc4", "a-bf16 128_32 tp1 conc4", "b-bf16 128_32 tp1 conc4"});
  CHECK(titles({.config_keys = {"b*"}, .concurrencies = {8, 64}}) ==
        Titles{"b-bf16 1k1k tp1 conc8"});
}

TEST_CASE("filters that match nothing say what there is") {
  check_contains(error_of([] { titles({.config_keys = {"a-bf61"}}); }), "did you mean 'a-bf16'");
  check_contains(error_of([] { titles({.config_keys = {"a-bf16", "z*"}}); }), "matches 'z*'");
  check_contains(error_of([] { titles({.concurrencies = {3}}); }), "1k1k at conc 8 4");
}

}  // namespace
}  // namespace infersweep::testing::matrix_rows_test
