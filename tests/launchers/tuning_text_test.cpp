// Whatever a script's points launch, their tuning must launch the same.

#include "launchers/tuning_text.hpp"

#include <random>

#include "../recipes/planning.hpp"

namespace infersweep::testing::launchers_tuning_text_test {
namespace {

using launchers::Section;

/// Each of these is trouble for YAML, for a template or for the search for numbers.
const Words& awkward_texts() {
  static const Words texts = {"",
                              " ",
                              "true",
                              "False",
                              "null",
                              "~",
                              "010",
                              "1.50",
                              "-1",
                              "a: b",
                              "a #b",
                              "[1, 2]",
                              "{x}",
                              "${conc}",
                              "$HOME",
                              "it's",
                              "\"q\" 'q'",
                              "*a",
                              "a\nb",
                              "a\n\n b\n",
                              " a\nb",
                              "a\tb",
                              "a\\nb",
                              "\u00e9\u2028\u0085\x7f",
                              "x:",
                              "%x",
                              "1,2,3,4,5,6,7,8,9,10,11,12,13,14",
                              "99999999999999999999"};
  return texts;
}

/// Returns one of the ways in which scripts choose a value. An empty result leaves the flag out.
std::function<std::optional<std::string>(const Job&)> random_rule(std::mt19937& random) {
  const auto pick = [&] { return awkward_texts().at(random() % awkward_texts().size()); };
  const std::string one = pick();
  const std::string other = pick();
  const auto number = static_cast<int>(1 + random() % 40);
  const unsigned kind = random() % 6;
  return [=](const Job& job) -> std::optional<std::string> {
    const int conc = job.concurrency;
    switch (kind) {
      case 0:
        return one;
      case 1:
        return conc > number && job.topology.tp == 4 ? one : other;
      case 2:
        return job.topology.dp_attention || conc % 3 == 0 ? std::optional(one) : std::nullopt;
      case 3:
        return fmt::format("{} {} {}", one, std::max(16, number * conc / job.topology.tp), other);
      case 4:
        return std::to_string((conc * 7919 + job.topology.tp * number) % 13);
      default:
        std::string list = "[1";
        for (int size = 2; size <= conc; size += number) {
          list += fmt::format(",{}", size);
        }
        return list + "]";
    }
  };
}

TEST_CASE("a tuning gives every point just the flags and variables that it had") {
  std::mt19937 random(GENERATE(1, 2, 3, 4, 5, 6, 7, 8));
  std::vector<decltype(random_rule(random))> rules(12);
  std::ranges::generate(rules, [&] { return random_rule(random); });
  launchers::Script script{"s.sh", "atom"};
  for (int index = 0; index < 24; ++index) {
    const Job job{.setup = {.model = "a/b",
                            .model_prefix = "m",
                            .precision = "fp8",
                            .framework = "atom",
                            .runner = "g"},
                  .topology = {.tp = index % 2 == 0 ? 4 : 8, .dp_attention = random() % 2 == 0},
                  .scenario = {{1024, 1024}},
                  .concurrency = static_cast<int>(1 + 3 * index + random() % 3)};
    launchers::Launch& launch =
        script.points.emplace_back(launchers::Point::of(job)).launch.emplace();
    launch.add_argv("server", {"serve", "-tp", std::to_string(job.topology.tp)});
    if (job.topology.dp_attention) {
      launch.set({"server", Section::flags, {"--enable-dp-attention"}}, "");
    }
    for (std::size_t rule = 0; rule < rules.size(); ++rule) {
      if (const std::optional<std::string> value = rules[rule](job)) {
        const std::string text = launchers::as_template(*value);
        launch.set({"server", Section::flags, {fmt::format("--f{}", rule)}},
                   launchers::marked_words({text}));
        launch.set({"server", Section::environment, {fmt::format("V{}", rule)}}, text);
      }
    }
  }
  const TempFolder folder;
  const std::string text =
      launchers::tuning_text_of(script, {"s.sh", "2026-01-01", {{"s.sh", "0"}}});
  INFO(text);
  folder.write("tuned/s.yaml", text);
  const recipes::RecipeBook book({folder.path()});
  const runners::Site site(folder.write("site/site.yaml", "runners: {}"));
  for (const launchers::Point& point : script.points) {
    const plan::PlannedProcess server =
        sweep::plan_job(point.job, book, site).launch.processes.at(0);
    const Words argv = words_of(server.argv);
    for (std::size_t rule = 0; rule < rules.size(); ++rule) {
      INFO(point.job.title() << ", rule " << rule);
      const auto flag = std::ranges::find(argv, fmt::format("--f{}", rule));
      const auto variable = server.environment.find(fmt::format("V{}", rule));
      const std::optional<std::string> expected = rules[rule](point.job);
      REQUIRE((flag != argv.end()) == expected.has_value());
      REQUIRE((variable != server.environment.end()) == expected.has_value());
      if (expected) {
        REQUIRE(*std::next(flag) == *expected);
        REQUIRE(variable->second.symbolic() == *expected);
      }
    }
  }
}

}  // namespace
}  // namespace infersweep::testing::launchers_tuning_text_test
