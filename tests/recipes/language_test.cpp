#include <random>

#include "planning.hpp"
#include "support/program.hpp"

namespace infersweep::testing::recipes_language_test {
namespace {

std::string recipe_for(const std::string& expression) {
  return server_with("environment:\n      X: ${" + expression + "}");
}

std::string value_of(const std::string& expression) {
  return plan_with(recipe_for(expression), job_at(12)).processes[0].environment.at("X").symbolic();
}

TEST_CASE("expressions have arithmetic, logic, lists and text") {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"round-up(4 * conc + isl + 64, 64)", "1152"},
      {"min(conc, 5) + max(conc, 5)", "17"},
      {"conc-ceiling - conc", "52"},
      {"conc in [4, 12] and not dp-attn or false", "true"},
      {"if(precision == 'bf16', 'half', 'other')", "half"},
      {"distinct(doublings(1, 8) + range(4, conc, 4) + [conc])", "[1, 2, 4, 8, 12]"},
      {"count(range(1, 0, 1))", "0"},
      {"join([1, 2], 'x') + left(precision, 2)", "1x2bf"},
      {"matches(lengths, '?k1k')", "true"},
      {"json('\"' + text(conc))", R"("\"12")"},
      {"if(tp > 1, conc / (tp - 1), 0)", "0"}};
  for (const auto& [expression, expected] : cases) {
    CHECK(value_of(expression) == expected);
  }
}

std::string random_sum(std::mt19937& random, int depth) {
  const auto digit = [&] { return std::to_string(random() % 9 + 1); };
  if (depth == 0) {
    return digit();
  }
  const std::string left = random_sum(random, depth - 1);
  const char sign = "+-*/%"[random() % 5];
  const std::string right = sign == '/' || sign == '%' ? digit() : random_sum(random, depth - 1);
  const std::string sum = fmt::format("{} {} {}", left, sign, right);
  return random() % 3 == 0 ? "(" + sum + ")" : sum;
}

TEST_CASE("random sums come out as in Python") {
  std::mt19937 random(8);
  Words sums(300);
  std::ranges::generate(sums, [&] { return random_sum(random, 4); });
  const Finished python = run_to_end(
      {test_python(), "-c", "print('run', " + replace_all(join(sums, ", "), "/", "//") + ")"});
  const std::string recipe =
      replace_all(server_with(""), "[run]", "[run, '${" + join(sums, "}', '${") + "}']");
  CHECK(join(argv_of(plan_with(recipe, job_at(1))), " ") + "\n" == python.output);
}

TEST_CASE("a wrong expression is refused with its file and line") {
  const std::vector<std::pair<std::string, const char*>> cases = {
      {"cnoc", "unknown variable 'cnoc' (did you mean 'conc'?)"},
      {"conc-1", "a minus needs spaces around it"},
      {"if(false, nothing, 1)", "unknown variable 'nothing'"},
      {"conc * model", "'*' needs a whole number, and gets text"},
      {"tp == '1'", "a whole number cannot be compared with text"},
      {"if(dp-attn, 1, 'one')", "if() gives"},
      {"conc and true", "'and' needs true or false"},
      {"1 / 0", "division by zero"},
      {"isl % (conc - 12)", "division by zero"},
      {"4611686018427387904 * conc", "does not fit in 64 bits"},
      {"range(1, 1000000000, 1)", "range() makes more than"},
      {"system('id')", "there is no function 'system'"},
      {"min(1)", "min() takes 2 arguments"},
      {"(1 + 2", ""},
      {std::string(5000, '(') + "1" + std::string(5000, ')'), ""}};
  for (const auto& [expression, cause] : cases) {
    const std::string error = error_of([&, &text = expression] { value_of(text); });
    check_contains(error, "x.yaml:5: ");
    check_contains(error, cause);
  }
}

TEST_CASE("a mistake is found in an override that no job reaches") {
  const std::string recipe =
      server_with("overrides:\n    - {when: tp > 64, flags: {--a: '${tq}'}}");
  check_contains(error_of([&] { plan_with(recipe, job_at(1)); }), "x.yaml:5: unknown variable");
}

TEST_CASE("variables follow their last definition, and never themselves") {
  const std::string recipe = server_with(R"(variables: {batch: "${conc}", tokens: "${2 * batch}"}
    flags: {--tokens: "${tokens}"}
    overrides: [{when: conc > 4, variables: {batch: 4}}])");
  CHECK(argv_of(plan_with(recipe, job_at(3))).back() == "6");
  CHECK(argv_of(plan_with(recipe, job_at(9))).back() == "8");
  const auto error_with = [&](const char* definition) {
    return error_of([&] { plan_with(replace_all(recipe, "batch: 4", definition), job_at(9)); });
  };
  check_contains(error_with("batch: '${tokens}'"), "is defined by itself");
  check_contains(error_with("conc: 4"), "x.yaml:6: 'conc' comes from the job");
}

}  // namespace
}  // namespace infersweep::testing::recipes_language_test
