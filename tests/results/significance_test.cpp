#include <cmath>
#include <numeric>
#include <random>

#include "analysis/compare.hpp"
#include "core/statistics.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::results_significance_test {
namespace {

using namespace analysis;

std::vector<double> numbers_in(const JsonField& list) {
  std::vector<double> numbers;
  for (const JsonField& item : list.items()) {
    numbers.push_back(item.number(-1, 1));
  }
  return numbers;
}

TEST_CASE("intervals and p-values agree with limma") {
  for (const JsonField& points : expected("limma")["cases"].items()) {
    std::vector<Contrast> contrasts;
    for (const JsonField& point : points.items()) {
      const std::vector<double> base = numbers_in(point["base"]);
      const std::vector<double> head = numbers_in(point["head"]);
      Contrast& contrast = contrasts.emplace_back(Contrast{
          mean(head) - mean(base),
          1.0 / static_cast<double>(base.size()) + 1.0 / static_cast<double>(head.size())});
      contrast.scatter.add_group(base);
      contrast.scatter.add_group(head);
    }
    std::vector<double> p_values;
    for (const Estimate& estimate : moderate(contrasts)) {
      const JsonField point = points.at(p_values.size());
      CHECK(estimate.change - estimate.margin == Approx(point["low"].number(-1, 1)).margin(1e-8));
      CHECK(estimate.change + estimate.margin == Approx(point["high"].number(-1, 1)).margin(1e-8));
      p_values.push_back(estimate.p_value(std::log(1.02)));
      CHECK(p_values.back() == Approx(point["p"].number(0, 1)).epsilon(1e-5));
    }
    REQUIRE(p_values.size() == points.size());
    p_values = corrected(p_values);
    for (std::size_t index = 0; index < p_values.size(); ++index) {
      CHECK(p_values[index] == Approx(points.at(index)["holm"].number(0, 1)).epsilon(1e-5));
    }
  }
}

/// Sweeps of 100 points, whose three verdict metrics have normal noise of their own.
struct Simulation {
  static constexpr int points = 100;
  static constexpr int sweeps = 200;

  double least_noise = 0.02;
  double most_noise = 0.02;
  int repeats = 5;
  std::mt19937_64 random{6};

  std::vector<results::Sample> sweep(int dropped_point = -1) {
    std::vector<results::Sample> samples;
    for (int point = 0; point < points; ++point) {
      std::normal_distribution<double> noise(
          1, std::lerp(least_noise, most_noise, point / (points - 1.0)));
      const double throughput = point == dropped_point ? 900 : 1000;
      for (int repeat = 0; repeat < repeats; ++repeat) {
        const std::array factors = {noise(random), noise(random), noise(random)};
        samples.push_back({.status = results::Status::ok,
                           .metrics = {{{"tput_per_gpu", throughput * factors[0]},
                                        {"median_ttft", 0.3 * factors[1]},
                                        {"median_intvty", 50 * factors[2]}}},
                           .key = std::to_string(point)});
      }
    }
    return samples;
  }

  /// An improvement counts as an alarm too.
  int false_alarms() {
    int alarms = 0;
    for (int number = 0; number < sweeps; ++number) {
      const auto base = sweep();
      const auto head = sweep();
      alarms += std::ranges::any_of(compare(base, head),
                                    [](const Comparison& point) {
                                      return point.verdict == Verdict::regressed ||
                                             point.verdict == Verdict::improved;
                                    })
                    ? 1
                    : 0;
    }
    fmt::print("noise {} to {}: {} of {} sweeps alarm\n", least_noise, most_noise, alarms, sweeps);
    return alarms;
  }
};

TEST_CASE("at most 5% of unchanged sweeps raise an alarm") {
  CHECK(Simulation().false_alarms() <= Simulation::sweeps / 20);
  CHECK(Simulation{0.01, 0.05}.false_alarms() <= Simulation::sweeps / 20);
}

TEST_CASE("a drop of 10% at one point is caught at least 95% of the time") {
  Simulation simulation;
  int caught = 0;
  int unchanged = 0;
  for (int number = 0; number < Simulation::sweeps; ++number) {
    const int dropped = number % Simulation::points;
    const auto base = simulation.sweep();
    const auto head = simulation.sweep(dropped);
    const std::vector<Comparison> points = compare(base, head);
    caught += points.at(dropped).verdict == Verdict::regressed ? 1 : 0;
    unchanged +=
        static_cast<int>(std::ranges::count(points, Verdict::unchanged, &Comparison::verdict));
  }
  fmt::print("caught in {} of {} sweeps\n", caught, Simulation::sweeps);
  CHECK(caught >= Simulation::sweeps * 95 / 100);
  CHECK(unchanged >= Simulation::sweeps * 98);
}

}  // namespace
}  // namespace infersweep::testing::results_significance_test
