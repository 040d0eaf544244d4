#include "launchers/conditions.hpp"

#include <fmt/format.h>

#include "core/ranges.hpp"
#include "core/strings.hpp"

namespace infersweep::launchers {
namespace {

using Kind = recipes::Value::Kind;

constexpr int most_tests_tried_together = 3;

/// A probe that a condition gets wrong counts for this many tests, up to a limit.
constexpr double cost_of_wrong_probe = 0.3;
constexpr double most_cost_of_probes = 0.9;

}  // namespace

struct ConditionFinder::Search {
  PointSet wanted;
  PointSet unwanted;
  std::vector<const Test*> usable;  ///< These hold for the first wanted point.
  Test best;
  std::size_t best_count = 0;
  double best_cost = 0;

  static Test both(const Test& one, const Test& other) {
    return {one.text.empty() ? other.text : one.text + " and " + other.text,
            one.holds & other.holds, one.cost + other.cost};
  }

  void consider(const Test& clause, const PointSet& real) {
    const std::size_t count = (clause.holds & wanted & real).count();
    const auto wrong =
        static_cast<double>((((clause.holds & unwanted) | (wanted - clause.holds)) - real).count());
    const double cost = clause.cost + std::min(wrong * cost_of_wrong_probe, most_cost_of_probes);
    if (count > best_count || (count == best_count && cost < best_cost)) {
      best = clause;
      best_count = count;
      best_cost = cost;
    }
  }
};

ConditionFinder::ConditionFinder(std::span<const Point> points)
    : points_(points), real_(points.size()) {
  for (std::size_t index = 0; index < points.size(); ++index) {
    real_[index] = !points[index].is_probe;
  }
  double cost = 1;
  for (const std::string& fact : fact_names()) {
    add_tests_of(fact, cost += 0.01);
  }
}

void ConditionFinder::add_test(const std::string& text, double cost,
                               const std::function<bool(const Point&)>& holds) {
  Test& test = tests_.emplace_back(Test{text, PointSet(points_.size()), cost});
  for (std::size_t index = 0; index < points_.size(); ++index) {
    test.holds[index] = holds(points_[index]);
  }
}

void ConditionFinder::add_tests_of(const std::string& fact, double cost) {
  std::set<std::pair<std::int64_t, std::string>> values;
  for (const Point& point : points_) {
    if (!point.is_probe) {
      values.emplace(point.number(fact), point.text(fact));
    }
  }
  if (values.size() < 2) {
    return;
  }
  // The small extra costs choose the plainer of two tests that hold for the same points.
  const Kind kind = points_.front().facts.at(fact).kind;
  std::int64_t previous = -1;
  for (const auto& value : values) {
    const auto& [number, text] = value;
    const auto is_equal = [&](const Point& point) { return point.text(fact) == value.second; };
    if (kind == Kind::boolean) {
      add_test((number != 0 ? "" : "not ") + fact, cost + (number != 0 ? 0 : 0.004), is_equal);
    } else if (kind == Kind::text) {
      add_test(fmt::format("{} == {}", fact, as_expression(text)), cost + 0.004, is_equal);
      add_test(fmt::format("{} != {}", fact, as_expression(text)),
               cost + (text == "none" ? 0 : 0.1), std::not_fn(is_equal));
    } else {
      add_test(fmt::format("{} == {}", fact, number), cost + 0.006, is_equal);
      add_bounds(fact, std::exchange(previous, number), number, cost);
    }
  }
}

void ConditionFinder::add_bounds(const std::string& fact, std::int64_t previous,
                                 std::int64_t number, double cost) {
  if (previous < 0) {
    return;
  }
  const auto is_at_least = [&](const Point& point) { return point.number(fact) >= number; };
  if (previous == 1 && fact != "conc") {
    add_test(fact + " > 1", cost, [&](const Point& point) { return point.number(fact) > 1; });
  }
  add_test(fmt::format("{} >= {}", fact, number), cost + 0.002, is_at_least);
  add_test(fmt::format("{} < {}", fact, number), cost + 0.008, std::not_fn(is_at_least));
}

ConditionFinder::Test ConditionFinder::concurrency_test(const PointSet& wanted,
                                                        const PointSet& unwanted) const {
  std::set<std::int64_t> listed;
  for (auto index = wanted.find_first(); index != PointSet::npos; index = wanted.find_next(index)) {
    listed.insert(points_[index].job.concurrency);
  }
  for (auto index = unwanted.find_first(); index != PointSet::npos;
       index = unwanted.find_next(index)) {
    listed.erase(points_[index].job.concurrency);
  }
  Test test{fmt::format("conc in [{}]", fmt::join(listed, ", ")), PointSet(points_.size()),
            2.5 + 0.1 * static_cast<double>(listed.size())};
  for (std::size_t index = 0; index < points_.size(); ++index) {
    test.holds[index] = listed.contains(points_[index].job.concurrency);
  }
  return test;
}

void ConditionFinder::extend(Search& search, const Test& so_far, std::size_t next,
                             int tests_left) const {
  const PointSet wanted = so_far.holds & search.wanted & real_;
  const PointSet unwanted = so_far.holds & search.unwanted & real_;
  if (wanted.count() < search.best_count) {
    return;
  }
  if (unwanted.none()) {
    search.consider(so_far, real_);
    return;
  }
  if (tests_left == 0) {
    return;
  }
  search.consider(Search::both(so_far, concurrency_test(wanted, unwanted)), real_);
  for (; next < search.usable.size(); ++next) {
    if (!unwanted.is_subset_of(search.usable[next]->holds)) {
      extend(search, Search::both(so_far, *search.usable[next]), next + 1, tests_left - 1);
    }
  }
}

ConditionFinder::Test ConditionFinder::clause_for(const PointSet& wanted,
                                                  const PointSet& unwanted) const {
  const std::size_t first = (wanted & real_).find_first();
  Search search{wanted, unwanted};
  for (const Test& test : tests_) {
    if (test.holds[first]) {
      search.usable.push_back(&test);
    }
  }
  Test clause{"", ~PointSet(points_.size())};
  extend(search, clause, 0, most_tests_tried_together);
  if (search.best_count > 0) {
    return search.best;
  }
  // No two points have the same facts, so some test always rules out more of the others.
  for (PointSet left = unwanted & real_; left.any(); left &= clause.holds) {
    clause = Search::both(clause, *std::ranges::min(search.usable, {}, [&](const Test* test) {
                            return (test->holds & left).count();
                          }));
  }
  return clause;
}

FoundCondition ConditionFinder::find(const PointSet& wanted, const PointSet& unwanted) const {
  std::vector<Test> clauses;
  FoundCondition found;
  for (PointSet left = wanted; left.intersects(real_); left -= clauses.back().holds) {
    found.cost += clauses.emplace_back(clause_for(left, unwanted)).cost;
  }
  const auto text_of = [&](const Test& clause) {
    return clauses.size() > 1 && contains(clause.text, " and ") ? "(" + clause.text + ")"
                                                                : clause.text;
  };
  found.expression = join(to_vector(clauses, text_of), " or ");
  return found;
}

}  // namespace infersweep::launchers
